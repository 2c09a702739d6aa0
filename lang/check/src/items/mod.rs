//! What modules declare: their scopes, and the signatures of their functions, structs and constants.

mod annotation;
mod attributes;
mod declare;
mod definitions;
mod external;
mod functions;
mod members;

use std::path::Path;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use spmd_syntax::{FileId, Span, ast};

pub(crate) use self::annotation::{Annotations, BUILTIN_TYPES, builtin_type, too_large};
use self::attributes::AttributeName;
pub(crate) use self::declare::Declared;
use self::members::TypeHead;
use crate::bounds::{Bound, TypeParameter};
use crate::index::Symbol;
use crate::library::{Attributes, LangItems};
use crate::tree::{ConstantId, Field, FunctionId};
use crate::types::{DefinitionId, Type};

/// A module, the whole prelude, or all that has been typed at a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScopeId(u32);
entity_impl!(ScopeId);

#[derive(Clone, Default)]
pub(crate) struct Items {
    pub lang: LangItems,
    scopes: PrimaryMap<ScopeId, Scope>,
    /// The scope of each text that has been declared.
    pub files: FxHashMap<FileId, ScopeId>,
    definitions: PrimaryMap<DefinitionId, DeclaredType>,
    signatures: FxHashMap<FunctionId, FnSignature>,
    constants: PrimaryMap<ConstantId, ItemSyntax>,
    /// The methods and getters of each kind of type, by name, in the order in which they are tried.
    members: FxHashMap<TypeHead, FxHashMap<String, Vec<FunctionId>>>,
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
    /// By [`Namespace`].
    pub names: [FxHashMap<String, NameBinding>; 2],
    /// The variables of the top level, which functions cannot see and reports can explain.
    pub variables: FxHashMap<String, Span>,
}

#[derive(Clone, Copy)]
pub(crate) struct NameBinding {
    pub symbol: Symbol,
    pub public: bool,
    pub span: Span,
}

/// A struct, an enum or a handle.
#[derive(Clone)]
pub(crate) struct DeclaredType {
    pub name: String,
    pub span: Span,
    pub origin: ItemSyntax,
    pub generics: Vec<TypeParameter>,
    /// `None` for a handle.
    pub fields: Option<Vec<Field>>,
    /// If so, the fields are its variants.
    pub is_enum: bool,
    pub parent: Option<Type>,
    /// What builds a struct where a field is left to its default.
    pub constructor: Option<FunctionId>,
    /// Those of [`Bound::STRUCTURAL`] that it meets when its type arguments do.
    pub bounds: Vec<Bound>,
    /// For each type parameter, whether a value holds one directly, and not behind an array or a function.
    inline: Vec<bool>,
}

#[derive(Clone)]
pub(crate) struct FnSignature {
    pub origin: ItemSyntax,
    /// Its position in an `impl`, and the type that this is for.
    pub method: Option<(usize, Type)>,
    /// The declaration that a struct's constructor would have, if it were written.
    implied: Option<Arc<ast::Function>>,
    /// The `impl`'s, then `Self` if the signature names it, then its own.
    pub generics: Vec<TypeParameter>,
    /// For `...D`, the `D`.
    pub parameters: Vec<Type>,
    pub result: Type,
    pub attributes: Attributes,
}

/// Where the syntax of an item is.
#[derive(Clone)]
pub(crate) struct ItemSyntax {
    pub scope: ScopeId,
    folder: Arc<Path>,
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
    Name(ScopeId, Namespace, String, Option<NameBinding>),
    /// A method was put before the others of its name.
    Member(TypeHead, String),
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
        let mut items = Items::default();
        items.add_scope(Scope { in_library: true, ..Scope::default() });
        items
    }

    pub fn add_scope(&mut self, scope: Scope) -> ScopeId {
        self.scopes.push(scope)
    }

    pub fn scope(&self, id: ScopeId) -> &Scope {
        &self.scopes[id]
    }

    pub fn scopes(&self) -> impl Iterator<Item = (ScopeId, &Scope)> {
        self.scopes.iter()
    }

    pub fn definition(&self, id: DefinitionId) -> &DeclaredType {
        &self.definitions[id]
    }

    /// The fields of one of an enum's variants, in terms of its type parameters.
    pub fn variant_fields(&self, id: DefinitionId, position: usize) -> &[Type] {
        match self.variants(id).get(position) {
            Some(Field { ty: Type::Tuple(parts), .. }) => parts,
            _ => &[],
        }
    }

    /// There are none unless it is an enum.
    pub fn variants(&self, id: DefinitionId) -> &[Field] {
        let definition = self.definition(id);
        definition.fields.as_deref().filter(|_| definition.is_enum).unwrap_or_default()
    }

    /// Of a named function; the top level, a test and a constant's value have none.
    pub fn signature(&self, id: FunctionId) -> &FnSignature {
        &self.signatures[&id]
    }

    pub fn try_signature(&self, id: FunctionId) -> Option<&FnSignature> {
        self.signatures.get(&id)
    }

    pub fn generics(&self, id: FunctionId) -> &[TypeParameter] {
        self.try_signature(id).map_or(&[], |signature| &signature.generics)
    }

    /// Where a constant is declared, and how.
    pub fn constant(&self, id: ConstantId) -> (&ItemSyntax, &ast::Constant) {
        let origin = &self.constants[id];
        (origin, origin.item().try_as_constant_ref().expect("a constant is made from one"))
    }

    pub fn in_library(&self, origin: &ItemSyntax) -> bool {
        self.scope(origin.scope).in_library
    }

    /// What `name` means in a scope: its own item, or else the prelude's.
    pub fn lookup(&self, scope: ScopeId, namespace: Namespace, name: &str) -> Option<Symbol> {
        let scope = self.scope(scope);
        let mut binding = scope.names(namespace).get(name);
        if binding.is_none() && (scope.in_library || !is_hidden(name)) {
            binding = self.scope(ScopeId::PRELUDE).names(namespace).get(name);
        }
        binding.map(|binding| binding.symbol)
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

    /// The library's functions that stand for MPI functions, each with one such name, in the order declared.
    pub fn mpi_names(&self) -> Vec<(FunctionId, &str)> {
        let names = self.signatures.iter().flat_map(|(&id, each)| each.mpi().map(move |name| (id, name)));
        names.sorted().collect()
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
                    let names = &mut self.scopes[scope].names[namespace as usize];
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
    pub fn names(&self, namespace: Namespace) -> &FxHashMap<String, NameBinding> {
        &self.names[namespace as usize]
    }
}

impl ItemSyntax {
    pub fn item(&self) -> &ast::ItemKind {
        &self.module.entries[self.entry].try_as_item_ref().expect("an origin is made from an item").kind
    }
}

impl FnSignature {
    pub fn syntax(&self) -> &ast::Function {
        match (self.origin.item(), &self.method) {
            _ if let Some(implied) = &self.implied => implied,
            (ast::ItemKind::Function(function), _) => function,
            (ast::ItemKind::Impl(block), Some((position, _))) => &block.methods[*position],
            _ => unreachable!("a signature is made from a function or a method"),
        }
    }

    pub fn name(&self) -> &str {
        &self.syntax().name.text
    }

    /// The MPI functions that it stands for.
    pub fn mpi(&self) -> impl Iterator<Item = &str> {
        let is_mpi = |attribute: &&ast::Attribute| attribute.name.text.parse() == Ok(AttributeName::Mpi);
        let attributes = self.syntax().attributes.iter().filter(is_mpi);
        attributes.flat_map(|attribute| &attribute.arguments).map(|name| name.text.as_str())
    }

    pub fn is_constructor(&self) -> bool {
        self.implied.is_some()
    }

    pub fn owner(&self) -> Option<&Type> {
        self.method.as_ref().map(|(_, owner)| owner)
    }
}
