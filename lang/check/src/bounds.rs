//! The bounds on type parameters, and which types meet them.

use spmd_syntax::Span;

use crate::items::Items;
use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
pub(crate) enum Bound {
    Data,
    Ordered,
    Number,
    Integer,
    Real,
    Arithmetic,
    Scalar,
    Setting,
    Key,
    Summable,
    Comparable,
    Bits,
    Located,
    Plain,
    Additive,
    /// A number, or a tuple or one of the program's structs that is made of them.
    Numbers,
    /// Likewise, of floats.
    Floats,
    Dimensions,
}

/// A type parameter.
#[derive(Clone, Debug)]
pub(crate) struct TypeParameter {
    pub name: String,
    pub span: Span,
    pub bounds: Vec<Bound>,
    /// Only for `Self`: the handle that it is or extends.
    pub extends: Option<Type>,
}

impl TypeParameter {
    pub fn has(&self, bound: Bound) -> bool {
        self.bounds.iter().any(|own| own.implies(bound))
    }
}

impl Bound {
    /// Those that the language reference offers. The rest are for the library's signatures.
    pub const DOCUMENTED: [Bound; 6] =
        [Bound::Data, Bound::Key, Bound::Ordered, Bound::Number, Bound::Integer, Bound::Real];

    /// Those that a struct can meet by its fields.
    pub const STRUCTURAL: [Bound; 5] = [Bound::Data, Bound::Key, Bound::Plain, Bound::Numbers, Bound::Floats];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What a type has to be, to follow "needs".
    pub fn meaning(self) -> &'static str {
        match self {
            Bound::Data => "data, with no handle or function in it",
            Bound::Ordered => "a number, a string or a tuple of those",
            Bound::Number => "a number",
            Bound::Integer => "an integer",
            Bound::Real => "a `float` or an `f32`",
            Bound::Arithmetic => "a number or a `complex`",
            Bound::Scalar => "a number, a `complex` or a `bool`",
            Bound::Setting => "a number, a string or a `bool`",
            Bound::Key => "data without floats",
            Bound::Summable => "a number, or an array, tuple or struct of numbers",
            Bound::Comparable => "a number, a string, a tuple of those, or an array of any of them",
            Bound::Bits => "a `bool`, an integer or an array of those",
            Bound::Located => "a pair `(value, int)` or an array of such pairs",
            Bound::Plain => "plain data: a number, a `complex`, a `bool`, or a tuple or struct of those",
            Bound::Additive => "a number, a `complex`, or a tuple or struct of numbers",
            Bound::Numbers => "a number, or a tuple or struct of numbers",
            Bound::Floats => "a float, or a tuple or struct of floats",
            Bound::Dimensions => "a number of dimensions",
        }
    }

    /// Whether every type that meets this bound meets the other.
    pub fn implies(self, other: Bound) -> bool {
        use Bound::*;
        let next: &[Bound] = match self {
            Data | Dimensions => &[],
            Ordered | Located => &[Comparable],
            Number => &[Ordered, Arithmetic, Setting, Numbers],
            Integer => &[Number, Bits],
            Real => &[Number, Floats],
            Floats => &[Numbers],
            Arithmetic => &[Additive, Scalar],
            Numbers => &[Additive],
            Scalar => &[Plain],
            Additive => &[Summable, Plain],
            Setting | Key | Summable | Comparable | Plain => &[Data],
            Bits => &[Key],
        };
        self == other || next.iter().any(|bound| bound.implies(other))
    }
}

impl Items {
    /// Whether `ty`, whose parameters are `generics`, meets the bound. What is still unknown may yet.
    pub fn meets(&self, ty: &Type, bound: Bound, generics: &[TypeParameter]) -> bool {
        use Bound::*;
        let meets = |part: &Type, bound| self.meets(part, bound, generics);
        match ty {
            Type::Unknown(_) | Type::Error | Type::Never => true,
            Type::Parameter(position) => generics[*position as usize].has(bound),
            Type::Dimensions(_) => bound == Dimensions,
            Type::Function(..) => false,
            Type::Unit => Key.implies(bound),
            Type::Bool => Bits.implies(bound) || Scalar.implies(bound) || bound == Setting,
            Type::Number(number) => if number.is_float() { Real } else { Integer }.implies(bound),
            Type::Complex => Arithmetic.implies(bound),
            Type::Str => Ordered.implies(bound) || matches!(bound, Key | Setting),
            Type::Optional(payload) => Key.implies(bound) && meets(payload, bound),
            Type::Array(element, _) => match bound {
                Data | Key | Summable | Comparable | Bits | Located => meets(element, bound),
                _ => false,
            },
            Type::Tuple(parts) => match bound {
                Data | Key | Summable | Ordered | Plain | Numbers | Floats => {
                    parts.iter().all(|part| meets(part, bound))
                }
                Comparable => meets(ty, Ordered),
                Additive => meets(ty, Numbers),
                Located => {
                    matches!(&**parts, [value, Type::INT | Type::Unknown(_) | Type::Error] if meets(value, Ordered))
                }
                _ => false,
            },
            Type::Named(id, arguments) => {
                let bound = if matches!(bound, Summable | Additive) { Numbers } else { bound };
                self.definition(*id).bounds.contains(&bound)
                    && arguments
                        .iter()
                        .all(|argument| matches!(argument, Type::Dimensions(_)) || meets(argument, bound))
            }
        }
    }
}
