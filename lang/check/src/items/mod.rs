//! What modules declare: their scopes, and the signatures of their functions, structs and constants.

mod annotation;
mod declare;
mod definitions;
mod functions;
mod members;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spmd_syntax::{FileId, Span, ast};

pub(crate) use self::annotation::{Annotations, BUILTIN_TYPES, builtin_type, too_large};
pub(crate) use self::declare::Declared;
use self::members::Head;
use crate::bounds::{Bound, Generic};
use crate::index::Symbol;
use crate::tree::{ConstantId, Field, FunctionId, Math};
use crate::types::{DefinitionId, Type};

/// A module, the whole prelude, or all that has been typed at a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScopeId(usize);

#[derive(Clone)]
pub(crate) struct Items {
    scopes: Vec<Scope>,
    /// The scope of each text that has been declared.
    pub files: FxHashMap<FileId, ScopeId>,
    definitions: Vec<Definition>,
    signatures: FxHashMap<FunctionId, Signature>,
    constants: Vec<Constant>,
    /// The methods and getters of each kind of type, by name, in the order in which they are tried.
    members: FxHashMap<Head, FxHashMap<String, Vec<FunctionId>>>,
    /// What the prompt's latest entry has replaced.
    changes: Vec<Change>,
}

#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub name: String,
    /// The first text that it holds.
    pub file: FileId,
    pub in_library: bool,
    /// Whether a later text may declare a name again.
    pub interactive: bool,
    pub values: FxHashMap<String, Binding>,
    pub types: FxHashMap<String, Binding>,
    /// The variables of the top level, which functions cannot see and reports can explain.
    pub variables: FxHashMap<String, Span>,
}

#[derive(Clone, Copy)]
pub(crate) struct Binding {
    pub symbol: Symbol,
    pub public: bool,
    pub span: Span,
}

/// A struct or a handle.
#[derive(Clone)]
pub(crate) struct Definition {
    pub name: String,
    pub span: Span,
    pub origin: Origin,
    pub generics: Vec<Generic>,
    /// `None` for a handle.
    pub fields: Option<Vec<Field>>,
    pub parent: Option<Type>,
    /// The strongest of `Key` and `Data` that it meets when its type arguments do.
    pub at_best: Option<Bound>,
    /// For each type parameter, whether a value holds one directly, and not behind an array or a function.
    inline: Vec<bool>,
}

#[derive(Clone)]
pub(crate) struct Signature {
    pub origin: Origin,
    /// Its position in an `impl`, and the type that this is for.
    pub method: Option<(usize, Type)>,
    /// The `impl`'s, then `Self` if the signature names it, then its own.
    pub generics: Vec<Generic>,
    /// For `...D`, the `D`.
    pub parameters: Vec<Type>,
    pub result: Type,
    /// What an `@elementwise` function computes.
    pub math: Option<Math>,
}

#[derive(Clone)]
pub(crate) struct Constant {
    pub origin: Origin,
}

/// Where the syntax of an item is.
#[derive(Clone)]
pub(crate) struct Origin {
    pub scope: ScopeId,
    module: Arc<ast::Module>,
    entry: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Namespace {
    Values,
    Types,
}

#[derive(Clone)]
enum Change {
    Name(ScopeId, Namespace, String, Option<Binding>),
    /// A method was put before the others of its name.
    Member(Head, String),
}

/// Whether a name of the library is kept from users.
pub(crate) fn is_hidden(name: &str) -> bool {
    name.starts_with('_')
}

impl ScopeId {
    pub(crate) const PRELUDE: ScopeId = ScopeId(0);
}

impl Items {
    pub fn new() -> Items {
        Items {
            scopes: vec![Scope { in_library: true, ..Scope::default() }],
            files: FxHashMap::default(),
            definitions: Vec::new(),
            signatures: FxHashMap::default(),
            constants: Vec::new(),
            members: FxHashMap::default(),
            changes: Vec::new(),
        }
    }

    pub fn add_scope(&mut self, scope: Scope) -> ScopeId {
        self.scopes.push(scope);
        ScopeId(self.scopes.len() - 1)
    }

    pub fn scope(&self, id: ScopeId) -> &Scope {
        &self.scopes[id.0]
    }

    pub fn scopes(&self) -> impl Iterator<Item = (ScopeId, &Scope)> {
        self.scopes.iter().enumerate().map(|(position, scope)| (ScopeId(position), scope))
    }

    pub fn definition(&self, id: DefinitionId) -> &Definition {
        &self.definitions[id.0 as usize]
    }

    /// Of a named function; the top level, a test and a constant's value have none.
    pub fn signature(&self, id: FunctionId) -> &Signature {
        &self.signatures[&id]
    }

    pub fn try_signature(&self, id: FunctionId) -> Option<&Signature> {
        self.signatures.get(&id)
    }

    pub fn generics(&self, id: FunctionId) -> &[Generic] {
        self.try_signature(id).map_or(&[], |signature| &signature.generics)
    }

    pub fn constant(&self, id: ConstantId) -> &Constant {
        &self.constants[id.0 as usize]
    }

    pub fn in_library(&self, origin: &Origin) -> bool {
        self.scope(origin.scope).in_library
    }

    /// What `name` means in a scope: its own item, or else the prelude's.
    pub fn lookup(&self, scope: ScopeId, namespace: Namespace, name: &str) -> Option<Symbol> {
        let scope = self.scope(scope);
        let from_prelude = || {
            let prelude = self.scope(ScopeId::PRELUDE).names(namespace);
            prelude.get(name).filter(|_| scope.in_library || !is_hidden(name))
        };
        scope.names(namespace).get(name).or_else(from_prelude).map(|binding| binding.symbol)
    }

    /// Every name that `lookup` finds.
    pub fn visible(&self, id: ScopeId, namespace: Namespace) -> impl Iterator<Item = (&str, Symbol)> {
        let scope = self.scope(id);
        let own = scope.names(namespace);
        let prelude = self.scope(ScopeId::PRELUDE).names(namespace).iter();
        let inherited = prelude
            .filter(move |(name, _)| !own.contains_key(*name) && (scope.in_library || !is_hidden(name)));
        own.iter().chain(inherited).map(|(name, binding)| (name.as_str(), binding.symbol))
    }

    /// What other modules can name.
    pub fn exported(&self, id: ScopeId, namespace: Namespace) -> impl Iterator<Item = (&str, Symbol)> {
        let names = self.scope(id).names(namespace).iter();
        names.filter(|(_, binding)| binding.public).map(|(name, binding)| (name.as_str(), binding.symbol))
    }

    /// A type of the prelude that the compiler knows by name.
    pub fn known(&self, name: &str) -> Option<DefinitionId> {
        match self.lookup(ScopeId::PRELUDE, Namespace::Types, name) {
            Some(Symbol::Definition(id)) => Some(id),
            _ => None,
        }
    }

    /// The type arguments of `ty`, if it is the prelude's type of this name.
    pub fn as_known<'t>(&self, ty: &'t Type, name: &str) -> Option<&'t [Type]> {
        let Type::Named(id, arguments) = ty else { return None };
        let definition = self.definition(*id);
        (definition.origin.scope == ScopeId::PRELUDE && definition.name == name).then_some(arguments)
    }

    /// The library's functions that stand for MPI functions, each with one such name, in the order declared.
    pub fn mpi_names(&self) -> Vec<(FunctionId, &str)> {
        let functions = self.signatures.iter();
        let mut names: Vec<_> =
            functions.flat_map(|(&id, signature)| signature.mpi().map(move |name| (id, name))).collect();
        names.sort_unstable();
        names
    }

    /// The names that the prompt's latest entry has declared.
    pub fn latest_names(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().filter_map(|change| match change {
            Change::Name(_, _, name, _) => Some(name.as_str()),
            Change::Member(..) => None,
        })
    }

    /// Makes the prompt's latest entry final.
    pub fn keep_changes(&mut self) {
        self.changes.clear();
    }

    /// Forgets the names that the prompt's latest entry declared.
    pub fn undo_changes(&mut self) {
        while let Some(change) = self.changes.pop() {
            match change {
                Change::Name(scope, namespace, name, before) => {
                    let names = self.scopes[scope.0].names_mut(namespace);
                    match before {
                        Some(binding) => names.insert(name, binding),
                        None => names.remove(&name),
                    };
                }
                Change::Member(head, name) => {
                    self.members.entry(head).or_default().entry(name).or_default().remove(0);
                }
            }
        }
    }
}

impl Scope {
    pub fn names(&self, namespace: Namespace) -> &FxHashMap<String, Binding> {
        match namespace {
            Namespace::Values => &self.values,
            Namespace::Types => &self.types,
        }
    }

    fn names_mut(&mut self, namespace: Namespace) -> &mut FxHashMap<String, Binding> {
        match namespace {
            Namespace::Values => &mut self.values,
            Namespace::Types => &mut self.types,
        }
    }
}

impl Origin {
    pub fn item(&self) -> &ast::ItemKind {
        match &self.module.entries[self.entry] {
            ast::Entry::Item(item) => &item.kind,
            ast::Entry::Statement(_) => unreachable!("an origin is made from an item"),
        }
    }
}

impl Signature {
    pub fn syntax(&self) -> &ast::Function {
        match (self.origin.item(), &self.method) {
            (ast::ItemKind::Function(function), _) => function,
            (ast::ItemKind::Impl(block), Some((position, _))) => &block.methods[*position],
            _ => unreachable!("a signature is made from a function or a method"),
        }
    }

    pub fn name(&self) -> &str {
        &self.syntax().name.text
    }

    pub fn has_attribute(&self, name: &str) -> bool {
        self.syntax().attributes.iter().any(|attribute| attribute.name.text == name)
    }

    /// The MPI functions that it stands for.
    pub fn mpi(&self) -> impl Iterator<Item = &str> {
        let attributes = self.syntax().attributes.iter().filter(|attribute| attribute.name.text == "mpi");
        attributes.flat_map(|attribute| &attribute.arguments).map(|name| name.text.as_str())
    }

    pub fn owner(&self) -> Option<&Type> {
        self.method.as_ref().map(|(_, owner)| owner)
    }
}

impl Constant {
    pub fn syntax(&self) -> &ast::Constant {
        match self.origin.item() {
            ast::ItemKind::Constant(constant) => constant,
            _ => unreachable!("a constant is made from one"),
        }
    }
}
