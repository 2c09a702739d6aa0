//! Answers what editors, the prompt and the manual ask: what a name means, what a type has, what stands where.

mod description;
mod records;

use itertools::Itertools;
use spmd_syntax::{FileId, Span};

pub use self::description::{Description, SymbolKind};
pub(crate) use self::records::{DotBase, IndexRecords, LocalKind, LocalRecord};
use crate::bounds::TypeParameter;
pub use crate::items::ScopeId;
use crate::items::{BUILTIN_TYPES, Items, Namespace, is_hidden};
use crate::tree::{ConstantId, FunctionId, Program};
use crate::types::{DefinitionId, Type};
use crate::unify::Unifier;

#[derive(Clone, Copy)]
pub struct SymbolIndex<'a> {
    items: &'a Items,
    program: &'a Program,
    records: &'a IndexRecords,
}

/// Anything that a name can mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Function(FunctionId),
    Constant(ConstantId),
    Definition(DefinitionId),
    /// Of a struct, or a variant of an enum.
    Field(DefinitionId, usize),
    /// `None` for one that could not be loaded.
    Module(Option<ScopeId>),
    /// A variable, a parameter or a type parameter, by where it is declared.
    Local(Span),
}

#[derive(Clone)]
pub struct CallRecord {
    pub callee: Symbol,
    pub brackets: Span,
    /// Each with its name, if it is given by one.
    pub arguments: Vec<(Span, Option<String>)>,
}

impl<'a> SymbolIndex<'a> {
    pub(crate) fn new(items: &'a Items, program: &'a Program, records: &'a IndexRecords) -> SymbolIndex<'a> {
        SymbolIndex { items, program, records }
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
        let exports = self.items.exported(module, Namespace::Values).sorted_by_key(|(name, _)| *name);
        self.describe_all(exports.map(|(_, symbol)| symbol))
    }

    /// The types, constants, functions and methods that a file of the library offers to users, in order.
    pub fn declarations(&self, file: FileId) -> Vec<(Symbol, Description)> {
        let Some(scope) = self.scope(file) else { return Vec::new() };
        let names = |namespace| match scope {
            ScopeId::PRELUDE => Vec::from_iter(self.items.visible(scope, namespace)),
            _ => Vec::from_iter(self.items.exported(scope, namespace)),
        };
        let methods = self.program.functions.keys().filter(|&id| {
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

    /// A type without type parameters, as it would be written.
    pub fn type_text(&self, ty: &Type) -> String {
        self.items.type_text(ty, &[])
    }

    /// The name that touches a position, and what it means.
    pub fn symbol_at(&self, file: FileId, offset: u32) -> Option<(Span, Symbol)> {
        innermost(&self.records.references, file, offset, |record| record.0).copied()
    }

    /// Every mention of a symbol, its declaration included, in order.
    pub fn references(&self, symbol: Symbol) -> Vec<Span> {
        let mentions = self.records.references.iter().filter(|(_, each)| *each == symbol);
        mentions.map(|(span, _)| *span).sorted().dedup().collect()
    }

    /// Every name in a file that means something, in order.
    pub fn mentions(&self, file: FileId) -> Vec<(Span, Symbol)> {
        let mentions = self.records.references.iter().filter(|(span, _)| span.file == file);
        mentions.copied().sorted_by_key(|(span, _)| *span).dedup().collect()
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
            DotBase::Value(ty, function) => {
                self.members_within(ty, self.items.generics(*function), from_library)
            }
            DotBase::Module(module) => self.exports(*module),
            DotBase::Enum(id) => self.describe_all(
                (0..self.items.variants(*id).len()).map(|position| Symbol::Field(*id, position)),
            ),
        })
    }

    /// The variables and type parameters that a position sees, the latest first.
    pub fn locals_at(&self, file: FileId, offset: u32) -> Vec<Description> {
        let item = self.records.items.iter().find(|item| touches(**item, file, offset));
        let is_in_item = |span: Span| item.is_none_or(|item| touches(*item, span.file, span.start));
        let locals = self.records.locals.iter().rev().filter(|(span, _)| is_in_item(**span));
        let visible = locals.filter(|(_, local)| touches(local.visible, file, offset));
        self.describe_all(visible.unique_by(|(_, local)| &local.name).map(|(span, _)| Symbol::Local(*span)))
    }

    /// The calls of named functions and structs whose brackets touch a position, the innermost first.
    pub fn calls_at(&self, file: FileId, offset: u32) -> Vec<&'a CallRecord> {
        let calls = self.records.calls.iter().filter(|call| touches(call.brackets, file, offset));
        calls.sorted_by_key(|call| call.brackets.range().len()).collect()
    }

    /// The name and the type of each variable in a file whose type is not written, in order.
    pub fn inferred_types(&self, file: FileId) -> impl Iterator<Item = (Span, &'a str)> + use<'a> {
        let locals = self.records.locals.iter().filter(move |(span, _)| span.file == file);
        locals.filter_map(|(span, local)| Some((*span, local.inferred.as_deref()?)))
    }

    fn describe_all(&self, symbols: impl Iterator<Item = Symbol>) -> Vec<Description> {
        symbols.filter_map(|symbol| self.describe(symbol)).collect()
    }

    fn members_within(&self, ty: &Type, generics: &[TypeParameter], from_library: bool) -> Vec<Description> {
        let mut members = match ty {
            Type::Named(id, _) => {
                let fields = self.items.visible_fields(*id, from_library);
                self.describe_all(fields.map(|(position, _)| Symbol::Field(*id, position)))
            }
            Type::Complex => ["re", "im"]
                .map(|name| Description::new(name, SymbolKind::Field, None, format!("{name}: float")))
                .into(),
            _ => Vec::new(),
        };
        let methods = self.items.methods(ty, &mut Unifier::new(generics), from_library);
        members.extend(methods.into_iter().map(|(_, id)| self.function(id)));
        members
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
