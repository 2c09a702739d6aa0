//! The types of the language.

use std::sync::Arc;

use cranelift_entity::entity_impl;
use spmd_abi::Number;

/// Indexes [`Program::definitions`](crate::tree::Program).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DefinitionId(u32);
entity_impl!(DefinitionId);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Unit,
    /// The type of an expression that gives no value: `return`, `fail(…)`. It fits wherever any type is asked.
    Never,
    Bool,
    Number(Number),
    Complex,
    Str,
    /// The element type, and a [`Type::Dimensions`] or a parameter that stands for one.
    Array(Arc<Type>, Arc<Type>),
    /// Not the type of a value: the `D` of `T[D]`, from 1 to 4.
    Dimensions(u8),
    /// Two or more parts, unless they are the fields of a variant.
    Tuple(Arc<[Type]>),
    Optional(Arc<Type>),
    Function(Arc<[Type]>, Arc<Type>),
    /// A struct, an enum or a handle, with its type arguments.
    Named(DefinitionId, Arc<[Type]>),
    /// A type parameter of the enclosing function or struct, by position. A method counts its `impl`'s first.
    Parameter(u32),
    /// Still being inferred. A program without errors has none.
    Unknown(u32),
    /// The type of something that has been reported. A program without errors has none.
    Error,
}

impl Type {
    pub const INT: Type = Type::Number(Number::Int);
    pub const FLOAT: Type = Type::Number(Number::Float);

    pub fn array(element: Type, dimensions: u8) -> Type {
        Type::Array(Arc::new(element), Arc::new(Type::Dimensions(dimensions)))
    }

    pub fn optional(payload: Type) -> Type {
        Type::Optional(Arc::new(payload))
    }

    /// The types that this one is directly made of.
    pub fn parts(&self) -> impl Iterator<Item = &Type> {
        let (list, first, second): (&[Type], Option<&Type>, Option<&Type>) = match self {
            Type::Array(element, dimensions) => (&[], Some(element), Some(dimensions)),
            Type::Tuple(parts) | Type::Named(_, parts) => (parts, None, None),
            Type::Optional(payload) => (&[], Some(payload), None),
            Type::Function(parameters, result) => (parameters, Some(result), None),
            _ => (&[], None, None),
        };
        list.iter().chain(first).chain(second)
    }

    /// Whether this type, or a part of it at any depth, passes the test.
    pub fn contains(&self, test: &impl Fn(&Type) -> bool) -> bool {
        test(self) || self.parts().any(|part| part.contains(test))
    }

    /// Visits this type and its parts at every depth.
    pub fn visit(&self, visit: &mut impl FnMut(&Type)) {
        visit(self);
        self.parts().for_each(|part| part.visit(visit));
    }

    /// This type with each of its direct parts replaced.
    pub fn map_parts(&self, mut replace: impl FnMut(&Type) -> Type) -> Type {
        match self {
            Type::Array(element, dimensions) => {
                Type::Array(Arc::new(replace(element)), Arc::new(replace(dimensions)))
            }
            Type::Tuple(parts) => Type::Tuple(parts.iter().map(replace).collect()),
            Type::Optional(payload) => Type::optional(replace(payload)),
            Type::Function(parameters, result) => {
                Type::Function(parameters.iter().map(&mut replace).collect(), Arc::new(replace(result)))
            }
            Type::Named(id, arguments) => Type::Named(*id, arguments.iter().map(replace).collect()),
            _ => self.clone(),
        }
    }

    /// This type with `arguments` in the place of its type parameters.
    pub fn substitute(&self, arguments: &[Type]) -> Type {
        match self {
            Type::Parameter(position) => arguments[*position as usize].clone(),
            _ => self.map_parts(|part| part.substitute(arguments)),
        }
    }
}
