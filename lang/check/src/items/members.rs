//! Finds the fields, methods and getters of a type.

use itertools::Itertools;
use spmd_abi::Number;

use super::{DeclaredType, Items, is_hidden};
use crate::bounds::TypeParameter;
use crate::tree::{Field, FunctionId};
use crate::types::{DefinitionId, Type};
use crate::unify::Unifier;

/// The outermost layer of a type, under which its members are filed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum TypeHead {
    Bool,
    Number(Number),
    Complex,
    Str,
    Array,
    Tuple,
    Optional,
    Named(DefinitionId),
}

/// How a receiver compares with the pattern of an `impl`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    Exact,
    /// The receiver has the right form, but misses a bound.
    FormOnly,
    No,
}

impl TypeHead {
    pub fn of(ty: &Type) -> Option<TypeHead> {
        Some(match ty {
            Type::Bool => TypeHead::Bool,
            Type::Number(number) => TypeHead::Number(*number),
            Type::Complex => TypeHead::Complex,
            Type::Str => TypeHead::Str,
            Type::Array(..) => TypeHead::Array,
            Type::Tuple(_) => TypeHead::Tuple,
            Type::Optional(_) => TypeHead::Optional,
            Type::Named(id, _) => TypeHead::Named(*id),
            _ => return None,
        })
    }
}

impl Items {
    /// The type itself, and then the handles that it extends, nearest first.
    pub fn lineage<'a>(
        &'a self,
        ty: &Type,
        generics: &'a [TypeParameter],
    ) -> impl Iterator<Item = Type> + use<'a> {
        std::iter::successors(Some(ty.clone()), |ty| match ty {
            Type::Named(id, arguments) => Some(self.definition(*id).parent.as_ref()?.substitute(arguments)),
            Type::Parameter(position) => generics[*position as usize].extends.clone(),
            _ => None,
        })
    }

    pub fn visible_fields(
        &self,
        id: DefinitionId,
        from_library: bool,
    ) -> impl Iterator<Item = (usize, &Field)> {
        let definition = self.definition(id);
        let hides = self.in_library(&definition.origin) && !from_library;
        let fields = definition.fields.iter().flatten().enumerate();
        fields.filter(move |(_, field)| !(definition.is_enum || hides && is_hidden(&field.name)))
    }

    /// The members of this name that some type of the receiver's kind has, in the order in which they are tried.
    pub fn candidates(
        &self,
        receiver: &Type,
        name: &str,
        generics: &[TypeParameter],
        from_library: bool,
    ) -> Vec<FunctionId> {
        let tables = self.lineage(receiver, generics).filter_map(|ty| self.members.get(&TypeHead::of(&ty)?));
        let all = tables.filter_map(|table| table.get(name)).flatten().copied();
        all.filter(|&id| from_library || !is_hidden(name) || !self.in_library(&self.signature(id).origin))
            .collect()
    }

    /// The first candidate that fits. Failing that, the first that only misses a bound, so that the call can say which.
    pub fn choose(
        &self,
        candidates: &[FunctionId],
        receiver: &Type,
        types: &mut Unifier,
    ) -> Option<FunctionId> {
        [Fit::Exact, Fit::FormOnly]
            .into_iter()
            .find_map(|wanted| candidates.iter().copied().find(|&id| self.fit(id, receiver, types) == wanted))
    }

    /// Every method and getter that the receiver has, sorted by name.
    pub fn methods(
        &self,
        receiver: &Type,
        types: &mut Unifier,
        from_library: bool,
    ) -> Vec<(&str, FunctionId)> {
        let generics = types.generics();
        let tables = self.lineage(receiver, generics).filter_map(|ty| self.members.get(&TypeHead::of(&ty)?));
        let names = tables.flat_map(|table| table.keys().map(String::as_str)).sorted().dedup();
        let first_fit = |name| {
            let mut candidates = self.candidates(receiver, name, generics, from_library).into_iter();
            Some((name, candidates.find(|&id| self.fit(id, receiver, types) == Fit::Exact)?))
        };
        names.filter_map(first_fit).collect()
    }

    pub fn is_hidden_type(&self, ty: &Type) -> bool {
        matches!(ty, Type::Named(id, _) if is_hidden(&self.definition(*id).name) && self.in_library(&self.definition(*id).origin))
    }

    /// A hidden handle goes by the name of the first that extends it and that users know.
    pub fn shown_name(&self, id: DefinitionId) -> &str {
        let ty = Type::Named(id, [].into());
        let extends = |each: &&DeclaredType| each.parent.as_ref() == Some(&ty) && !is_hidden(&each.name);
        let shown = if self.is_hidden_type(&ty) { self.definitions.values().find(extends) } else { None };
        &shown.unwrap_or(self.definition(id)).name
    }

    /// The name of a handle that extends `ty` and has a member that users can name.
    pub fn extension_with(&self, ty: &Type, name: &str) -> Option<&str> {
        let mut extensions =
            self.definitions.iter().filter(|(_, definition)| definition.parent.as_ref() == Some(ty));
        let has_member =
            |id| self.members.get(&TypeHead::Named(id)).is_some_and(|table| table.contains_key(name));
        let (_, definition) =
            extensions.find(|&(id, definition)| has_member(id) && !is_hidden(&definition.name))?;
        (!is_hidden(name)).then_some(&definition.name)
    }

    fn fit(&self, id: FunctionId, receiver: &Type, types: &mut Unifier) -> Fit {
        let signature = self.signature(id);
        let Some(owner) = signature.owner() else { return Fit::No };
        let snapshot = types.snapshot();
        let arguments = types.instantiate(&signature.generics);
        let pattern = owner.substitute(&arguments);
        let generics = types.generics();
        let fit = if self.lineage(receiver, generics).any(|ty| types.unify(&ty, &pattern)) {
            let meets_bounds = |(generic, argument): (&TypeParameter, &Type)| {
                generic.bounds.iter().all(|&bound| self.meets(&types.resolve(argument), bound, generics))
            };
            if signature.generics.iter().zip(&arguments).all(meets_bounds) {
                Fit::Exact
            } else {
                Fit::FormOnly
            }
        } else {
            Fit::No
        };
        types.roll_back(snapshot);
        fit
    }
}
