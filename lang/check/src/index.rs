//! Answers what editors, the prompt and the manual ask: what a name means, what a type has, what stands where.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use spmd_syntax::{FileId, Span, ast};

use crate::bounds::{Bound, Generic};
pub use crate::items::ScopeId;
use crate::items::{BUILTIN_TYPES, Items, Namespace, is_hidden};
use crate::tree::{Body, ConstantId, FunctionId, Program};
use crate::types::{DefinitionId, Type};
use crate::unify::Unifier;

#[derive(Clone, Copy)]
pub struct Index<'a> {
    items: &'a Items,
    program: &'a Program,
    records: &'a Records,
}

/// Anything that a name can mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Function(FunctionId),
    Constant(ConstantId),
    Definition(DefinitionId),
    Field(DefinitionId, usize),
    /// `None` for one that could not be loaded.
    Module(Option<ScopeId>),
    /// A variable, a parameter or a type parameter, by where it is declared.
    Local(Span),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Function,
    Method,
    /// A field, or a getter of a type.
    Field,
    /// A constant, or a getter such as `rank`.
    Constant,
    Type,
    Module,
    Variable,
    TypeParameter,
}

/// What there is to say about a symbol.
#[derive(Clone, Debug)]
pub struct Description {
    pub name: String,
    pub kind: SymbolKind,
    /// Its name in its declaration; for a module, the start of its file. `None` for what is built in.
    pub span: Option<Span>,
    /// Its declaration without a body, on one line.
    pub declaration: String,
    /// The type that it is a member of.
    pub owner: Option<String>,
    /// What a call of it takes, without `self`: each name, and how the declaration writes that parameter.
    pub parameters: Vec<(String, String)>,
    pub doc: Option<String>,
    /// The MPI functions that it stands for.
    pub mpi: Vec<String>,
    /// Whether the library says that every member has to call it.
    pub is_collective: bool,
    pub in_library: bool,
}

pub struct Call {
    pub callee: Symbol,
    pub brackets: Span,
    /// Each with its name, if it is given by one.
    pub arguments: Vec<(Span, Option<String>)>,
}

/// What was seen in the files that someone is working on.
#[derive(Default)]
pub(crate) struct Records {
    /// Every name that means something, declarations included.
    pub references: Vec<(Span, Symbol)>,
    /// The type of each expression, in terms of its function's type parameters.
    pub types: Vec<(Span, Type, FunctionId)>,
    /// What stands before the dot, by the span of the name after it.
    pub receivers: Vec<(Span, Receiver)>,
    pub calls: Vec<Call>,
    pub locals: BTreeMap<Span, LocalRecord>,
    /// The declarations, inside which the variables of the top level are not seen.
    pub items: Vec<Span>,
}

pub(crate) enum Receiver {
    Value(Type, FunctionId),
    Module(ScopeId),
}

pub(crate) struct LocalRecord {
    pub name: String,
    pub kind: LocalKind,
    pub declaration: String,
    /// Its type, where that is not written.
    pub inferred: Option<String>,
    pub visible: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LocalKind {
    /// Declared by `let` or `var`.
    Variable,
    /// Declared by `if let` or `while let`.
    Payload,
    /// Declared by `for`.
    Item,
    Parameter,
    LazyParameter,
    ClosureParameter,
    TypeParameter,
    /// Made by the checker.
    Temporary,
}

impl<'a> Index<'a> {
    pub(crate) fn new(items: &'a Items, program: &'a Program, records: &'a Records) -> Index<'a> {
        Index { items, program, records }
    }

    pub fn scope(&self, file: FileId) -> Option<ScopeId> {
        self.items.files.get(&file).copied()
    }

    /// What a name means at the top level of a scope.
    pub fn lookup(&self, scope: ScopeId, name: &str) -> Option<Symbol> {
        self.items.lookup(scope, Namespace::Values, name)
    }

    /// The functions, types, constants and modules that a scope sees, sorted by name.
    pub fn names(&self, scope: ScopeId) -> Vec<Description> {
        let mut names =
            self.describe_all(self.items.visible(scope, Namespace::Values).map(|(_, symbol)| symbol));
        let builtin = BUILTIN_TYPES.into_iter().filter(|(name, _)| self.lookup(scope, name).is_none());
        names.extend(builtin.map(|(name, _)| Description::new(name, SymbolKind::Type, None, name.into())));
        names.sort_by(|a, b| a.name.cmp(&b.name));
        names
    }

    /// The public items of a module, sorted by name.
    pub fn exports(&self, module: ScopeId) -> Vec<Description> {
        let mut exports =
            self.describe_all(self.items.exported(module, Namespace::Values).map(|(_, symbol)| symbol));
        exports.sort_by(|a, b| a.name.cmp(&b.name));
        exports
    }

    /// The types, constants, functions and methods that a file of the library offers to users, in order.
    pub fn declarations(&self, file: FileId) -> Vec<(Symbol, Description)> {
        let Some(scope) = self.scope(file) else { return Vec::new() };
        let names = |namespace| match scope {
            ScopeId::PRELUDE => Vec::from_iter(self.items.visible(scope, namespace)),
            _ => Vec::from_iter(self.items.exported(scope, namespace)),
        };
        let methods = (0..self.program.functions.len() as u32).map(FunctionId).filter(|&id| {
            let signature = self.items.try_signature(id);
            signature.is_some_and(|each| each.owner().is_some() && each.syntax().name.span.file == file)
        });
        let named =
            [Namespace::Types, Namespace::Values].into_iter().flat_map(names).map(|(_, symbol)| symbol);
        let symbols = named.chain(methods.map(Symbol::Function));
        let mut found: Vec<_> = symbols.filter_map(|symbol| Some((symbol, self.describe(symbol)?))).collect();
        found.retain(|(_, each)| each.span.is_some_and(|span| span.file == file) && !is_hidden(&each.name));
        found.sort_by_key(|(_, each)| each.span);
        found.dedup_by_key(|(symbol, _)| *symbol);
        found
    }

    /// The fields, and then the getters and methods, of a type without type parameters.
    pub fn members(&self, ty: &Type) -> Vec<Description> {
        self.members_within(ty, &[], false)
    }

    /// The library's functions that stand for an MPI function, whose name may be in any case.
    pub fn mpi_equivalents(&self, name: &str) -> Vec<Description> {
        let matching = self.items.mpi_names().into_iter().filter(|(_, mpi)| mpi.eq_ignore_ascii_case(name));
        self.describe_all(matching.map(|(id, _)| Symbol::Function(id)))
    }

    /// A type without type parameters, as it would be written.
    pub fn type_text(&self, ty: &Type) -> String {
        self.items.type_text(ty, &[])
    }

    /// Whether values of a type without type parameters can be printed.
    pub fn is_data(&self, ty: &Type) -> bool {
        self.items.meets(ty, Bound::Data, &[])
    }

    /// The name that touches a position, and what it means.
    pub fn symbol_at(&self, file: FileId, offset: u32) -> Option<(Span, Symbol)> {
        innermost(&self.records.references, file, offset, |record| record.0).copied()
    }

    /// Every mention of a symbol, its declaration included, in order.
    pub fn references(&self, symbol: Symbol) -> Vec<Span> {
        let mentions = self.records.references.iter().filter(|(_, each)| *each == symbol);
        let mut spans: Vec<_> = mentions.map(|(span, _)| *span).collect();
        spans.sort_unstable();
        spans.dedup();
        spans
    }

    /// Every name in a file that means something, in order.
    pub fn mentions(&self, file: FileId) -> Vec<(Span, Symbol)> {
        let mut mentions: Vec<_> =
            self.records.references.iter().filter(|(span, _)| span.file == file).copied().collect();
        mentions.sort_by_key(|(span, _)| *span);
        mentions.dedup();
        mentions
    }

    /// The smallest expression around a position, and its type.
    pub fn type_at(&self, file: FileId, offset: u32) -> Option<(Span, String)> {
        let (span, ty, function) = innermost(&self.records.types, file, offset, |record| record.0)?;
        (*ty != Type::Error).then(|| (*span, self.items.type_text(ty, self.items.generics(*function))))
    }

    /// What could stand at a position that is after a dot, and `None` at any other.
    pub fn members_at(&self, file: FileId, offset: u32) -> Option<Vec<Description>> {
        let from_library = self.items.scope(self.scope(file)?).in_library;
        Some(match &innermost(&self.records.receivers, file, offset, |record| record.0)?.1 {
            Receiver::Value(ty, function) => {
                self.members_within(ty, self.items.generics(*function), from_library)
            }
            Receiver::Module(module) => self.exports(*module),
        })
    }

    /// The variables and type parameters that a position sees, the latest first.
    pub fn locals_at(&self, file: FileId, offset: u32) -> Vec<Description> {
        let item = self.records.items.iter().find(|item| touches(**item, file, offset));
        let locals = self
            .records
            .locals
            .iter()
            .rev()
            .filter(|(span, _)| item.is_none_or(|item| touches(*item, span.file, span.start)));
        let visible = locals.filter(|(_, local)| touches(local.visible, file, offset));
        let mut seen = FxHashSet::default();
        self.describe_all(
            visible.filter(|(_, local)| seen.insert(&local.name)).map(|(span, _)| Symbol::Local(*span)),
        )
    }

    /// The calls of named functions and structs whose brackets touch a position, the innermost first.
    pub fn calls_at(&self, file: FileId, offset: u32) -> Vec<&'a Call> {
        let mut calls: Vec<_> =
            self.records.calls.iter().filter(|call| touches(call.brackets, file, offset)).collect();
        calls.sort_by_key(|call| call.brackets.range().len());
        calls
    }

    /// The name and the type of each variable in a file whose type is not written, in order.
    pub fn inferred_types(&self, file: FileId) -> impl Iterator<Item = (Span, &'a str)> + use<'a> {
        let locals = self.records.locals.iter().filter(move |(span, _)| span.file == file);
        locals.filter_map(|(span, local)| Some((*span, local.inferred.as_deref()?)))
    }

    pub fn describe(&self, symbol: Symbol) -> Option<Description> {
        Some(match symbol {
            Symbol::Function(id) => self.function(id),
            Symbol::Constant(id) => self.constant(id),
            Symbol::Definition(id) => self.definition(id),
            Symbol::Field(id, position) => self.field(id, position)?,
            Symbol::Module(module) => {
                let scope = self.items.scope(module?);
                let name = scope.name.strip_prefix("std.").unwrap_or(&scope.name);
                let span = Some(Span { file: scope.file, start: 0, end: 0 });
                let description =
                    Description::new(name, SymbolKind::Module, span, format!("import {}", scope.name));
                Description { in_library: scope.in_library, ..description }
            }
            Symbol::Local(span) => match self.records.locals.get(&span) {
                Some(local) => {
                    let is_type = local.kind == LocalKind::TypeParameter;
                    let kind = if is_type { SymbolKind::TypeParameter } else { SymbolKind::Variable };
                    let in_library = self.items.scope(self.scope(span.file)?).in_library;
                    Description {
                        in_library,
                        ..Description::new(&local.name, kind, Some(span), local.declaration.clone())
                    }
                }
                None => self.library_parameter(span)?,
            },
        })
    }

    fn describe_all(&self, symbols: impl Iterator<Item = Symbol>) -> Vec<Description> {
        symbols.filter_map(|symbol| self.describe(symbol)).collect()
    }

    fn members_within(&self, ty: &Type, generics: &[Generic], from_library: bool) -> Vec<Description> {
        let mut members = match ty {
            Type::Named(id, _) => self.describe_all(
                self.items
                    .visible_fields(*id, from_library)
                    .map(|(position, _)| Symbol::Field(*id, position)),
            ),
            Type::Complex => ["re", "im"]
                .map(|name| Description::new(name, SymbolKind::Field, None, format!("{name}: float")))
                .into(),
            _ => Vec::new(),
        };
        let methods = self.items.methods(ty, &mut Unifier::new(generics), from_library);
        members.extend(methods.into_iter().map(|(_, id)| self.function(id)));
        members
    }

    fn function(&self, id: FunctionId) -> Description {
        let signature = self.items.signature(id);
        let syntax = signature.syntax();
        let kind = match (syntax.getter, signature.owner()) {
            (false, None) => SymbolKind::Function,
            (false, Some(_)) => SymbolKind::Method,
            (true, None) => SymbolKind::Constant,
            (true, Some(_)) => SymbolKind::Field,
        };
        let parameters = syntax.parameters.iter().zip(self.items.parameter_texts(signature));
        Description {
            owner: signature.owner().map(|owner| self.items.type_text(owner, &signature.generics)),
            parameters: parameters
                .filter(|(each, _)| !each.is_self())
                .map(|(each, text)| (each.name.text.clone(), text))
                .collect(),
            doc: syntax.doc.clone(),
            mpi: signature.mpi().map(String::from).collect(),
            is_collective: signature.has_attribute("collective"),
            in_library: self.items.in_library(&signature.origin),
            ..Description::new(
                &syntax.name.text,
                kind,
                Some(syntax.name.span),
                self.items.signature_text(signature),
            )
        }
    }

    fn constant(&self, id: ConstantId) -> Description {
        let syntax = self.items.constant(id).syntax();
        let value = &self.program.functions[self.program.constants[id.0 as usize].value.0 as usize];
        let declaration = match value.body {
            Body::Unchecked => format!("const {}", value.name),
            _ => format!("const {}: {}", value.name, self.type_text(&value.result)),
        };
        let description = Description::new(&value.name, SymbolKind::Constant, Some(value.span), declaration);
        Description { doc: syntax.doc.clone(), in_library: value.in_library, ..description }
    }

    fn definition(&self, id: DefinitionId) -> Description {
        let definition = self.items.definition(id);
        let fields =
            self.items.visible_fields(id, false).filter_map(|(position, _)| self.field(id, position));
        Description {
            parameters: fields.map(|field| (field.name, field.declaration)).collect(),
            doc: match definition.origin.item() {
                ast::ItemKind::Struct(ast::Struct { doc, .. })
                | ast::ItemKind::Handle(ast::Handle { doc, .. }) => doc.clone(),
                _ => None,
            },
            in_library: self.items.in_library(&definition.origin),
            ..Description::new(
                &definition.name,
                SymbolKind::Type,
                Some(definition.span),
                self.items.definition_text(id),
            )
        }
    }

    fn field(&self, id: DefinitionId, position: usize) -> Option<Description> {
        let definition = self.items.definition(id);
        let ast::ItemKind::Struct(syntax) = definition.origin.item() else { return None };
        let field = definition.fields.as_ref()?.get(position)?;
        let declaration =
            format!("{}: {}", field.name, self.items.type_text(&field.ty, &definition.generics));
        Some(Description {
            owner: Some(definition.name.clone()),
            doc: syntax.fields[position].doc.clone(),
            in_library: self.items.in_library(&definition.origin),
            ..Description::new(&field.name, SymbolKind::Field, Some(field.span), declaration)
        })
    }

    /// A parameter that an argument names, in a file that has no records of its own.
    fn library_parameter(&self, span: Span) -> Option<Description> {
        let mut signatures = (0..self.program.functions.len() as u32)
            .filter_map(|id| self.items.try_signature(FunctionId(id)));
        signatures.find_map(|signature| {
            let parameters = &signature.syntax().parameters;
            let position = parameters.iter().position(|parameter| parameter.name.span == span)?;
            let declaration = self.items.parameter_texts(signature).swap_remove(position);
            Some(Description::new(
                &parameters[position].name.text,
                SymbolKind::Variable,
                Some(span),
                declaration,
            ))
        })
    }
}

impl Description {
    fn new(name: &str, kind: SymbolKind, span: Option<Span>, declaration: String) -> Description {
        let (parameters, mpi) = (Vec::new(), Vec::new());
        Description {
            name: name.into(),
            kind,
            span,
            declaration,
            owner: None,
            parameters,
            doc: None,
            mpi,
            is_collective: false,
            in_library: true,
        }
    }
}

fn touches(span: Span, file: FileId, offset: u32) -> bool {
    span.file == file && (span.start..=span.end).contains(&offset)
}

/// Of the records around a position the shortest, and one that merely ends there only if there is no other as near.
fn innermost<T>(records: &[T], file: FileId, offset: u32, span_of: impl Fn(&T) -> Span) -> Option<&T> {
    let around = records.iter().filter(|record| touches(span_of(record), file, offset));
    around.min_by_key(|record| (span_of(record).end == offset, span_of(record).range().len()))
}
