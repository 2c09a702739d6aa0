//! Declares functions and methods.

use std::sync::Arc;

use spmd_syntax::{ast, error};

use super::declare::{Declarer, declared_twice};
use super::members::TypeHead;
use super::{Change, FnSignature, ItemSyntax, Namespace};
use crate::bounds::TypeParameter;
use crate::index::Symbol;
use crate::library::{Attributes, Intrinsic};
use crate::tree::FunctionId;
use crate::types::{DefinitionId, Type};

impl Declarer<'_> {
    pub fn function(&mut self, origin: ItemSyntax, syntax: &ast::Function, public: bool) {
        let id = self.signature(origin, syntax, Vec::new(), None);
        self.bind(Namespace::Values, &syntax.name, Symbol::Function(id), public);
    }

    pub fn methods(&mut self, origin: &ItemSyntax, block: &ast::Impl) {
        let mut generics = self.generics(&block.generics, block.target.span.to(block.braces));
        self.inherit_bounds(&mut generics, &block.target);
        let mut owner = self.annotations(&generics, None).resolve(&block.target);
        let allowed = match &owner {
            Type::Error => true,
            _ if self.in_library() => TypeHead::of(&owner).is_some(),
            Type::Named(id, _) => self.items.definition(*id).origin.scope == self.scope,
            _ => false,
        };
        if !allowed {
            let name = self.items.type_text(&owner, &generics);
            let diagnostic = error!("type", "`{name}` cannot be given methods here")
                .label(block.target.span, "`impl` is for the structs and enums of this file")
                .help(format!("write a function that takes a `{name}`"));
            self.report(diagnostic);
            owner = Type::Error;
        }
        for (position, syntax) in block.methods.iter().enumerate() {
            let id =
                self.signature(origin.clone(), syntax, generics.clone(), Some((position, owner.clone())));
            if !syntax.parameters.first().is_some_and(ast::Parameter::is_self) {
                let diagnostic = error!("type", "the method `{}` has no `self`", syntax.name.text)
                    .at(syntax.name.span)
                    .help("make `self` or `inout self` its first parameter, or move it out of the `impl`");
                self.report(diagnostic);
            } else if let Some(head) = TypeHead::of(&owner) {
                self.add_member(head, &owner, &syntax.name, id);
            }
        }
    }

    /// Declares a function whose parameters are a struct's fields, so that their defaults are those of any function.
    pub fn constructor(&mut self, definition: DefinitionId, syntax: &ast::Struct) {
        let parameter = |ast::Field { name, ty, default, .. }: &ast::Field| ast::Parameter {
            mode: ast::PassingMode::Value,
            name: name.clone(),
            rest: false,
            ty: Some(ty.clone()),
            default: default.clone(),
            span: name.span.to(ty.span),
        };
        let span = syntax.name.span.to(syntax.braces);
        let implied = ast::Function {
            doc: None,
            attributes: Vec::new(),
            getter: false,
            name: syntax.name.clone(),
            generics: Vec::new(),
            parameters: syntax.fields.iter().map(parameter).collect(),
            result: None,
            body: ast::Body::Intrinsic,
            signature: span,
            span,
            fingerprint: 0,
        };
        let id = self.output.add_function(&syntax.name.text, syntax.name.span, self.in_library());
        let declared = &mut self.items.definitions[definition];
        declared.constructor = Some(id);
        let signature = FnSignature {
            origin: declared.origin.clone(),
            method: None,
            implied: Some(Arc::new(implied)),
            generics: declared.generics.clone(),
            parameters: declared.fields.iter().flatten().map(|field| field.ty.clone()).collect(),
            result: Type::Named(
                definition,
                (0..declared.generics.len() as u32).map(Type::Parameter).collect(),
            ),
            attributes: Attributes { intrinsic: Some(Intrinsic::Construct), ..Attributes::default() },
        };
        self.items.signatures.insert(id, signature);
        self.declared.functions.push(id);
    }

    /// `impl<K, V> Map<K, V>` need not repeat what `Map` asks of `K`.
    fn inherit_bounds(&self, generics: &mut [TypeParameter], target: &ast::Type) {
        let ast::TypeKind::Named { module: None, name, arguments } = &target.kind else { return };
        let Some(Symbol::Definition(id)) = self.items.lookup(self.scope, Namespace::Types, &name.text) else {
            return;
        };
        for (declared, argument) in self.items.definition(id).generics.iter().zip(arguments) {
            if let ast::TypeKind::Named { name, .. } = &argument.kind
                && let Some(generic) = generics.iter_mut().find(|generic| generic.name == name.text)
            {
                let missing: Vec<_> = declared.bounds.iter().filter(|&&bound| !generic.has(bound)).collect();
                generic.bounds.extend(missing);
            }
        }
    }

    fn add_member(&mut self, head: TypeHead, owner: &Type, name: &ast::Name, id: FunctionId) {
        let interactive = self.items.scope(self.scope).interactive;
        let field = match owner {
            Type::Named(definition, _) => {
                self.items.visible_fields(*definition, true).find(|(_, field)| field.name == name.text)
            }
            _ => None,
        };
        let others =
            self.items.members.get(&head).and_then(|table| table.get(&name.text)).into_iter().flatten();
        let method = others
            .map(|&other| self.items.signature(other))
            .take_while(|other| !interactive || other.syntax().name.span.file == name.span.file)
            .find(|other| !self.in_library() && other.owner() == Some(owner));
        if let Some(first) =
            field.map(|(_, field)| field.span).or(method.map(|other| other.syntax().name.span))
        {
            return self.report(declared_twice(name, first));
        }
        let all = self.items.members.entry(head).or_default().entry(name.text.clone()).or_default();
        if interactive {
            all.insert(0, id);
            self.items.changes.push(Change::Member(head, name.text.clone()));
        } else {
            all.push(id);
        }
    }

    fn signature(
        &mut self,
        origin: ItemSyntax,
        syntax: &ast::Function,
        mut generics: Vec<TypeParameter>,
        method: Option<(usize, Type)>,
    ) -> FunctionId {
        let id = self.output.add_function(&syntax.name.text, syntax.name.span, self.in_library());
        self.output.findings.refer(syntax.name.span, Symbol::Function(id));
        self.declared.functions.push(id);

        let mut receiver = method.as_ref().map(|(_, owner)| owner.clone());
        let is_handle =
            matches!(&receiver, Some(Type::Named(id, _)) if self.items.definition(*id).fields.is_none());
        // A method that never says `Self` needs no copy for each handle that extends its own.
        let mut written =
            syntax.parameters.iter().filter_map(|parameter| parameter.ty.as_ref()).chain(&syntax.result);
        if is_handle && written.any(mentions_self) {
            let extends = receiver.replace(Type::Parameter(generics.len() as u32));
            generics.push(TypeParameter {
                name: "Self".into(),
                span: syntax.signature,
                bounds: Vec::new(),
                extends,
            });
        }
        generics.extend(self.generics(&syntax.generics, syntax.span));

        self.distinct(syntax.parameters.iter().map(|parameter| &parameter.name), "parameters");
        let parameters = syntax.parameters.iter().enumerate();
        let parameters: Vec<_> = parameters
            .map(|(position, parameter)| self.parameter(position, parameter, &generics, receiver.as_ref()))
            .collect();
        let result = self.annotations(&generics, receiver.as_ref()).result(syntax.result.as_ref());
        let mut attributes = self.attributes(syntax);
        if let ast::Body::Extern(library) = &syntax.body {
            self.refuse_foreign_types(syntax, &generics, &parameters, &result);
            attributes.address = Some(self.address(&origin, &syntax.name, library));
        }
        self.output.program.functions[id].attributes = attributes;
        self.output.program.functions[id].fingerprint = syntax.fingerprint;
        self.items.signatures.insert(
            id,
            FnSignature { origin, method, implied: None, generics, parameters, result, attributes },
        );
        id
    }

    fn parameter(
        &mut self,
        position: usize,
        syntax: &ast::Parameter,
        generics: &[TypeParameter],
        receiver: Option<&Type>,
    ) -> Type {
        if let (ast::PassingMode::Inout, Some(default)) = (syntax.mode, &syntax.default) {
            let diagnostic = error!("mutability", "an `inout` parameter cannot have a default");
            self.report(diagnostic.label(default.span, "this is a value, and not a variable to change"));
        }
        match (&syntax.ty, receiver) {
            (_, Some(receiver)) if syntax.is_self() && position == 0 => receiver.clone(),
            _ if syntax.is_self() => {
                let diagnostic = error!("name", "`self` can only be the first parameter of a method");
                self.report(diagnostic.at(syntax.span).help("methods stand inside `impl Name { … }`"));
                Type::Error
            }
            (Some(ty), _) if syntax.rest => self.annotations(generics, receiver).rest(ty),
            (Some(ty), _) => self.annotations(generics, receiver).resolve(ty),
            (None, _) => Type::Error,
        }
    }
}

fn mentions_self(ty: &ast::Type) -> bool {
    match &ty.kind {
        ast::TypeKind::Named { name, arguments, .. } => {
            name.text == "Self" || arguments.iter().any(mentions_self)
        }
        ast::TypeKind::Tuple(parts) => parts.iter().any(mentions_self),
        ast::TypeKind::Parenthesised(inner)
        | ast::TypeKind::Array(inner, _)
        | ast::TypeKind::Optional(inner) => mentions_self(inner),
        ast::TypeKind::Function(parameters, result) => {
            parameters.iter().chain(result.as_deref()).any(mentions_self)
        }
        ast::TypeKind::Error => false,
    }
}
