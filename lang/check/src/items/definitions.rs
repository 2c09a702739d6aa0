//! Declares structs, enums and handles, and refuses those that would have no end.

use cranelift_entity::EntityRef;
use spmd_syntax::{Span, ast, error};

use super::declare::Declarer;
use super::{Annotations, DeclaredType, ItemSyntax, Namespace};
use crate::bounds::Bound;
use crate::dependencies::{Instantiation, first_growing};
use crate::graph::{Components, reachable};
use crate::index::Symbol;
use crate::library::LangItem;
use crate::tree::{self, Field};
use crate::types::{DefinitionId, Type};

impl Declarer<'_> {
    pub fn definitions(&mut self, all: &[(ItemSyntax, &ast::Item)]) {
        let first = self.items.definitions.len();
        let mut added = Vec::new();
        for (origin, item) in all {
            let (name, generics) = match &item.kind {
                ast::ItemKind::Struct(syntax) => (&syntax.name, &syntax.generics),
                ast::ItemKind::Enum(syntax) => (&syntax.name, &syntax.generics),
                ast::ItemKind::Handle(syntax) => (&syntax.name, &syntax.generics),
                _ => continue,
            };
            added.push((self.add(origin, item, name, generics), &item.kind));
        }
        // Whether a field's `Map<K, V>` is allowed depends on the fields of `K`, so they are read once in silence.
        let findings = std::mem::take(&mut self.output.findings);
        for (id, syntax) in &added {
            match syntax {
                ast::ItemKind::Struct(syntax) => self.fields(*id, syntax),
                ast::ItemKind::Enum(syntax) => self.variants(*id, syntax),
                _ => {}
            }
        }
        self.output.findings = findings;
        self.classify(first);
        for (id, syntax) in &added {
            match syntax {
                ast::ItemKind::Struct(syntax) => {
                    self.distinct(syntax.fields.iter().map(|field| &field.name), "fields");
                    self.fields(*id, syntax);
                }
                ast::ItemKind::Enum(syntax) => {
                    self.distinct(syntax.variants.iter().map(|variant| &variant.name), "variants");
                    self.variants(*id, syntax);
                }
                ast::ItemKind::Handle(ast::HandleDeclaration { parent: Some(parent), .. }) => {
                    self.parent(*id, parent)
                }
                _ => {}
            }
        }
        for (id, syntax) in &added {
            if let ast::ItemKind::Struct(syntax) = syntax
                && syntax.fields.iter().any(|field| field.default.is_some())
            {
                self.constructor(*id, syntax);
            }
        }
        self.refuse_containing_itself(first);
        self.refuse_growing(first);
        for DeclaredType { name, span, fields, is_enum, .. } in self.items.definitions.values().skip(first) {
            let definition = tree::Definition {
                name: name.clone(),
                span: *span,
                fields: fields.clone(),
                is_enum: *is_enum,
            };
            self.output.program.definitions.push(definition);
        }
    }

    fn add(
        &mut self,
        origin: &ItemSyntax,
        item: &ast::Item,
        name: &ast::Name,
        generics: &[ast::Generic],
    ) -> DefinitionId {
        let id = self.items.definitions.next_key();
        let is_handle = matches!(item.kind, ast::ItemKind::Handle(_));
        let generics = self.generics(generics, item.span);
        let bounds = self.possible_bounds(&item.kind);
        self.items.definitions.push(DeclaredType {
            name: name.text.clone(),
            span: name.span,
            origin: origin.clone(),
            inline: vec![false; generics.len()],
            generics,
            fields: (!is_handle).then(Vec::new),
            is_enum: matches!(item.kind, ast::ItemKind::Enum(_)),
            parent: None,
            constructor: None,
            bounds,
        });
        self.output.findings.refer(name.span, Symbol::Definition(id));
        for namespace in [Namespace::Types, Namespace::Values] {
            self.bind(namespace, name, Symbol::Definition(id), item.public);
        }
        id
    }

    /// The bounds that a type meets unless one of its fields does not.
    fn possible_bounds(&self, syntax: &ast::ItemKind) -> Vec<Bound> {
        match syntax {
            ast::ItemKind::Handle(_) => Vec::new(),
            // Not all bits make a range, since its step is never 0.
            ast::ItemKind::Struct(ast::Struct { name, .. })
                if self.in_library() && name.text == <&str>::from(LangItem::Range) =>
            {
                vec![Bound::Data, Bound::Key]
            }
            ast::ItemKind::Struct(_) if self.in_library() => vec![Bound::Data, Bound::Key, Bound::Plain],
            ast::ItemKind::Struct(syntax) if !syntax.fields.is_empty() => Bound::STRUCTURAL.into(),
            _ => vec![Bound::Data, Bound::Key],
        }
    }

    fn within(&mut self, id: DefinitionId) -> Annotations<'_> {
        let findings = &mut self.output.findings;
        let generics = &self.items.definition(id).generics;
        Annotations { items: self.items, findings, scope: self.scope, generics, owner: None }
    }

    fn fields(&mut self, id: DefinitionId, syntax: &ast::Struct) {
        let in_library = self.in_library();
        let mut annotations = self.within(id);
        let fields = syntax.fields.iter().enumerate().map(|(position, field)| {
            annotations.findings.refer(field.name.span, Symbol::Field(id, position));
            Field {
                name: field.name.text.clone(),
                span: field.name.span,
                ty: annotations.resolve(&field.ty),
                is_hidden: in_library && super::is_hidden(&field.name.text),
            }
        });
        self.items.definitions[id].fields = Some(fields.collect());
    }

    fn variants(&mut self, id: DefinitionId, syntax: &ast::Enum) {
        if syntax.variants.is_empty() && syntax.braces.start < syntax.braces.end {
            let diagnostic = error!("type", "the enum `{}` has no variants", syntax.name.text);
            self.report(diagnostic.label(syntax.braces, "so it could have no value"));
        }
        let mut annotations = self.within(id);
        let variants =
            syntax.variants.iter().enumerate().map(|(position, ast::Variant { name, fields, .. })| {
                annotations.findings.refer(name.span, Symbol::Field(id, position));
                let ty = Type::Tuple(fields.iter().map(|ty| annotations.resolve(ty)).collect());
                Field { name: name.text.clone(), span: name.span, ty, is_hidden: false }
            });
        self.items.definitions[id].fields = Some(variants.collect());
    }

    fn parent(&mut self, id: DefinitionId, syntax: &ast::Type) {
        let parent = self.within(id).resolve(syntax);
        let is_other_handle = |ty| matches!(ty, Type::Named(other, _) if other != id && self.items.definition(other).fields.is_none());
        if matches!(parent, Type::Named(..)) && self.items.lineage(&parent, &[]).all(is_other_handle) {
            self.items.definitions[id].parent = Some(parent);
        } else if parent != Type::Error {
            self.report(error!("type", "a handle can only extend another handle").at(syntax.span));
        }
    }

    /// The fields of the definitions from `first` on, each with its definition's number counted from there.
    fn fields_from(&self, first: usize) -> impl Iterator<Item = (usize, &Field)> {
        let definitions = self.items.definitions.values().skip(first).enumerate();
        definitions
            .flat_map(|(node, definition)| definition.fields.iter().flatten().map(move |field| (node, field)))
    }

    /// For each new definition, the new structs whose fields mention it.
    fn holders(&self, first: usize) -> Vec<Vec<usize>> {
        let mut holders = vec![Vec::new(); self.items.definitions.len() - first];
        for (node, field) in self.fields_from(first) {
            field.ty.visit(&mut |part| {
                if let Some(held) = node_of(part, first) {
                    holders[held].push(node);
                }
            });
        }
        holders.iter_mut().for_each(Vec::dedup);
        holders
    }

    /// Works out which bounds the new structs meet.
    fn classify(&mut self, first: usize) {
        let holders = self.holders(first);
        for bound in Bound::STRUCTURAL {
            let breaks = |part: &Type| match part {
                Type::Named(id, _) => !self.items.definition(*id).bounds.contains(&bound),
                Type::Tuple(_) | Type::Parameter(_) | Type::Dimensions(_) => false,
                Type::Array(..) | Type::Optional(_) => !matches!(bound, Bound::Data | Bound::Key),
                _ => !self.items.meets(part, bound, &[]),
            };
            let culprits = self.fields_from(first).filter(|(_, field)| field.ty.contains(&breaks));
            let culprits = culprits.map(|(node, _)| node).collect();
            for node in reachable(&holders, culprits) {
                self.items.definitions[DefinitionId::new(first + node)].bounds.retain(|&each| each != bound);
            }
        }
    }

    fn refuse_containing_itself(&mut self, first: usize) {
        self.mark_inline_parameters(first);
        let mut edges: Vec<(usize, usize, Span)> = Vec::new();
        for (node, field) in self.fields_from(first) {
            self.held_inline(&field.ty, &mut |part| {
                edges.extend(node_of(part, first).map(|held| (node, held, field.span)))
            });
        }
        let count = self.items.definitions.len() - first;
        let components = Components::new(count, edges.iter().map(|&(from, to, _)| (from, to)));
        let mut reported = vec![false; count];
        for (from, to, span) in edges {
            if components.on_cycle(from, to)
                && !std::mem::replace(&mut reported[components.number(from)], true)
            {
                let [outer, inner] =
                    [from, to].map(|node| &self.items.definitions[DefinitionId::new(first + node)]);
                let (kind, part) = if outer.is_enum { ("enum", "variant") } else { ("struct", "field") };
                let (outer, inner) = (&outer.name, &inner.name);
                let diagnostic = error!("type", "the {kind} `{outer}` contains itself")
                    .label(span, format!("through this {part}, so it would have no end"))
                    .help(format!("hold it in an array, which can be empty: `{inner}[]`"));
                self.report(diagnostic);
            }
        }
    }

    /// Finds the type parameters that each new struct holds directly, looking again at those that mention it.
    fn mark_inline_parameters(&mut self, first: usize) {
        let holders = self.holders(first);
        let mut pending: Vec<usize> = (0..holders.len()).collect();
        while let Some(node) = pending.pop() {
            let definition = &self.items.definitions[DefinitionId::new(first + node)];
            if definition.generics.is_empty() {
                continue;
            }
            let mut inline = definition.inline.clone();
            for field in definition.fields.iter().flatten() {
                self.held_inline(&field.ty, &mut |part| {
                    if let Type::Parameter(position) = part {
                        inline[*position as usize] = true;
                    }
                });
            }
            if inline != definition.inline {
                self.items.definitions[DefinitionId::new(first + node)].inline = inline;
                pending.extend(&holders[node]);
            }
        }
    }

    /// Visits the parts of a value of this type that are not behind an array, a function or a handle.
    fn held_inline(&self, ty: &Type, visit: &mut impl FnMut(&Type)) {
        visit(ty);
        match ty {
            Type::Array(..) | Type::Function(..) => {}
            Type::Named(id, arguments) => {
                let held =
                    arguments.iter().zip(&self.items.definition(*id).inline).filter(|(_, inline)| **inline);
                held.for_each(|(argument, _)| self.held_inline(argument, visit));
            }
            _ => ty.parts().for_each(|part| self.held_inline(part, visit)),
        }
    }

    fn refuse_growing(&mut self, first: usize) {
        let mut applications = Vec::new();
        for (from, field) in self.fields_from(first) {
            field.ty.visit(&mut |part| {
                if let (Some(to), Type::Named(_, arguments)) = (node_of(part, first), part) {
                    applications.push(Instantiation {
                        from,
                        to,
                        arguments: arguments.to_vec(),
                        span: field.span,
                    });
                }
            });
        }
        if let Some(application) = first_growing(&applications) {
            let DeclaredType { name, is_enum, .. } =
                &self.items.definitions[DefinitionId::new(first + application.from)];
            let kind = if *is_enum { "enum" } else { "struct" };
            let diagnostic = error!("type", "the {kind} `{name}` holds ever larger types of itself")
                .label(application.span, "each level wraps the type arguments once more")
                .help("pass the type parameters on unchanged");
            self.report(diagnostic);
        }
    }
}

/// The number, counted from `first`, of the definition that the type names.
fn node_of(ty: &Type, first: usize) -> Option<usize> {
    match ty {
        Type::Named(id, _) => id.index().checked_sub(first),
        _ => None,
    }
}
