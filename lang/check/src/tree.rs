//! The typed tree: a program with every name resolved, every type known and every conversion written out.
//!
//! Generic functions are still generic. Only a program without errors is lowered, and the rules stated here
//! hold only for such a program. Wherever a type is required, an expression of type `Never` may stand.

use cranelift_entity::{PrimaryMap, entity_impl};
use spmd_abi::Format;
use spmd_syntax::Span;
pub use spmd_syntax::ast::{BinaryOp, Comparison, PassingMode, UnaryOp};

pub use crate::library::Math;
use crate::library::{Attributes, Intrinsic, LangItems};
use crate::types::{DefinitionId, Type};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(u32);
entity_impl!(FunctionId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConstantId(u32);
entity_impl!(ConstantId);

/// Indexes the `locals` of the enclosing [`Function`]. Closures share their function's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LocalId(u32);
entity_impl!(LocalId);

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub definitions: PrimaryMap<DefinitionId, Definition>,
    pub functions: PrimaryMap<FunctionId, Function>,
    pub constants: PrimaryMap<ConstantId, Constant>,
    /// The constants to set before the first statement, in order: all of the user's, and those of the library
    /// that are used, after the address of each `extern`. None is read before it is set.
    pub initialisation: Vec<ConstantId>,
    /// The main file's top-level statements, as a function without parameters or a result.
    pub main: FunctionId,
    /// The main file's `test` blocks.
    pub tests: Vec<Test>,
    pub lang: LangItems,
}

/// A struct, an enum or a handle.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub span: Span,
    /// `None` for a handle. A struct contains itself only through an array or a function.
    pub fields: Option<Vec<Field>>,
    /// If so, it has a field for each variant, whose type is a tuple of any number of parts.
    pub is_enum: bool,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub span: Span,
    pub ty: Type,
    /// Whether only the library may see it.
    pub is_hidden: bool,
}

#[derive(Clone, Debug)]
pub struct Constant {
    pub name: String,
    pub span: Span,
    /// A function without parameters, whose result is the constant's value.
    pub value: FunctionId,
}

#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    pub span: Span,
    pub function: FunctionId,
}

#[derive(Clone, Debug)]
pub struct Function {
    /// Without its module or type.
    pub name: String,
    pub span: Span,
    /// Whether it is part of the standard library, into which no report points.
    pub in_library: bool,
    /// Equal for functions that are written alike. The library's have none.
    pub fingerprint: u64,
    pub attributes: Attributes,
    /// `self` is the first, where there is one.
    pub parameters: Vec<Parameter>,
    pub result: Type,
    pub locals: PrimaryMap<LocalId, Local>,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub enum Body {
    /// Its type is the function's result.
    Code(Expr),
    /// A primitive of the runtime, whose name is the function's without the leading underscore.
    Native,
    Intrinsic(Intrinsic),
    /// A function in C, whose address is this constant.
    Extern(ConstantId),
    /// The value of such a constant: the address, as a `u64`, of the symbol that has this function's name.
    Link {
        library: String,
        folder: String,
    },
    /// A library function that the program does not reach.
    Unchecked,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub local: LocalId,
    /// A `Lazy` argument holds no `return`, nor a `break` or `continue` that leaves it. `Owned` is only on a native
    /// function, which takes over the argument's references.
    pub mode: PassingMode,
    /// Evaluated at the call, after the given arguments. It may read earlier parameters that are not lazy.
    pub default: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Local {
    pub name: String,
    pub span: Span,
    pub ty: Type,
    /// Whether it is a `var` or `inout`.
    pub mutable: bool,
}

/// A function, with a type for each of its type parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instance {
    pub function: FunctionId,
    pub types: Vec<Type>,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub span: Span,
}

/// Statements are expressions of type `()` or `Never`.
#[derive(Clone, Debug)]
pub enum ExprKind {
    Unit,
    Bool(bool),
    /// Of any number type, `complex`, or a type parameter that is a number. A `-` in front is folded in.
    Integer(i128),
    /// Of type `float`, `f32` or `complex`.
    Float(f64),
    /// A string literal, with or without inserted values. `str(x)` and the arguments of `print` are one too.
    Text(Vec<TextPart>),
    None,
    Local(LocalId),
    Constant(ConstantId),
    /// A named function as a value. It has code or is native, and no `inout` or `lazy` parameter.
    Function(Instance),
    Closure(Box<Closure>),
    /// A tuple, a struct (`a..b` too) or a `complex`: every field by its position, in the order of evaluation.
    Construct(Vec<(usize, Expr)>),
    /// A value of an enum: the position of its variant, and that one's fields.
    Variant(usize, Vec<Expr>),
    /// A part of a tuple, a struct or a `complex`.
    Field(Box<Expr>, usize),
    /// `[a, b, c]`.
    Array(Vec<Expr>),
    Comprehension(Box<Comprehension>),
    /// Of an array, a `Segment` or a `Remote`, with one index for each dimension. Reading a map is a call.
    Index(Box<Expr>, Vec<Index>),
    /// `T` to `T?`.
    Wrap(Box<Expr>),
    /// `x!`.
    Unwrap(Box<Expr>),
    /// `x ?? fallback`. The fallback has this expression's type, which is `x`'s payload or `x`'s own type.
    Coalesce(Box<Expr>, Box<Expr>),
    /// `x == none`, for any optional.
    IsNone(Box<Expr>),
    /// To this expression's type, written or not: a number or `bool` to a number or `complex`, a `str` to a
    /// number, an array of those element by element, or a handle to one that it extends.
    Convert(Box<Expr>),
    /// The operand has this expression's type.
    Unary(UnaryOp, Box<Expr>),
    /// The operands have one element type, which is the result's: `/` on integers has converted them. Either
    /// or both may be arrays. `+` also joins two `str`, and the count of a shift is any integer.
    /// Beside a tuple or a struct of numbers may stand a number that converts to the type of each part.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// The operands have one type.
    Compare(Comparison, Box<Expr>, Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    /// A call of an `@elementwise` function. Operands are as for `Binary`, and are floats where it needs that.
    Math(Math, Vec<Expr>),
    /// The arguments are in the order of evaluation; a parameter without one has a default.
    Call(Instance, Vec<Argument>),
    CallValue(Box<Expr>, Vec<Expr>),
    /// The value is the last expression's, or `()` if this block's type is `()`. Other values are dropped.
    Block(Vec<Expr>),
    /// Both branches have this expression's type. Without `else` that is `()`, and any value is dropped.
    If(Box<Condition>, Box<Expr>, Option<Box<Expr>>),
    /// The arms without a guard cover every value. Their bodies are as the branches of `If`.
    Match(Box<Expr>, Vec<Arm>),
    While(Box<Condition>, Box<Expr>),
    /// Over a `Range`, a 1-D array, or a `Map`, whose items are `(K, V)`. Each generator is a loop inside the one
    /// before, and `Break` leaves them all.
    For(Vec<Generator>, Box<Expr>),
    With(Box<With>),
    /// The value has the pattern's type.
    Let(Pattern, Box<Expr>),
    Assign(Assignee, Box<Expr>),
    /// `place += value`. The operands are as for `Binary`, and the result has the place's type.
    Update(Box<Place>, BinaryOp, Box<Expr>),
    Break,
    Continue,
    /// Leaves the innermost closure or function.
    Return(Option<Box<Expr>>),
    /// Stands for something that has been reported.
    Error,
}

#[derive(Clone, Debug)]
pub enum TextPart {
    Literal(String),
    Value(Expr, Option<Box<Spec>>),
}

/// A width or a precision that is an `int` takes the place of the format's own.
#[derive(Clone, Debug)]
pub struct Spec {
    pub format: Format,
    pub width: Option<Expr>,
    pub precision: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Closure {
    pub parameters: Vec<LocalId>,
    /// The outer locals that the body, or a closure inside it, reads.
    pub captures: Vec<LocalId>,
    pub body: Expr,
    /// Equal for closures that are written alike, wherever they stand.
    pub fingerprint: u64,
}

/// With one generator, over anything that `for` takes, it gives a 1-D array. With more, each is over a
/// `Range` and gives a dimension, and there is no filter.
#[derive(Clone, Debug)]
pub struct Comprehension {
    pub element: Expr,
    pub generators: Vec<Generator>,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Generator {
    pub pattern: Pattern,
    pub items: Expr,
}

#[derive(Clone, Debug)]
pub enum Index {
    /// An integer of any type, which drops the dimension.
    At(Expr),
    /// A `Range`.
    Range(Expr),
    /// `a..`, `..b` or `..`, with `int` ends. `..=b` arrives as `..b + 1`.
    Open(Option<Expr>, Option<Expr>),
}

#[derive(Clone, Debug)]
pub struct Argument {
    /// The position of the parameter.
    pub parameter: usize,
    pub value: ArgumentValue,
}

#[derive(Clone, Debug)]
pub enum ArgumentValue {
    Value(Expr),
    /// For an `inout` parameter.
    Place(Place),
}

#[derive(Clone, Debug)]
pub enum Condition {
    Bool(Expr),
    /// `let pattern = value`. The pattern is for the payload of an optional, and else for the value itself.
    Let(Pattern, Expr),
}

/// `with epoch { body }`. `open` and `close` take the epoch and give `()`.
#[derive(Clone, Debug)]
pub struct With {
    pub epoch: Expr,
    pub open: Instance,
    pub close: Instance,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub enum Pattern {
    Bind(LocalId),
    Ignore,
    Tuple(Vec<Pattern>),
    Array(Vec<Pattern>, Span),
    /// This and the literals stand only in an arm or a condition.
    Variant(DefinitionId, usize, Vec<Pattern>),
    Integer(i128),
    Bool(bool),
    Text(String),
}

#[derive(Clone, Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

/// The left side of `=`. Its indexes are evaluated first, then the value; then the places are written in order.
#[derive(Clone, Debug)]
pub enum Assignee {
    /// The value has the place's type. For a slice it may instead have the element's, and is repeated.
    Place(Box<Place>),
    /// `(a, b) = …`.
    Tuple(Vec<Assignee>),
    /// `_`.
    Ignore,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub root: Root,
    pub steps: Vec<Projection>,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Root {
    Local(LocalId),
    /// Any expression that gives a `Segment`. The first step indexes it.
    Segment(Expr),
}

#[derive(Clone, Debug)]
pub enum Projection {
    /// Of a tuple, a struct or a `complex`.
    Field(usize),
    Index(Vec<Index>),
    /// The value of a map's key. `position` is `Map._position`, which fails on a missing key; `set` is
    /// `Map._set`, for when this is the last step of an `Assign`.
    Key {
        key: Expr,
        position: Instance,
        set: Instance,
    },
}

impl Pattern {
    /// The patterns directly inside this one.
    pub fn parts(&self) -> &[Pattern] {
        match self {
            Pattern::Tuple(parts) | Pattern::Array(parts, _) | Pattern::Variant(.., parts) => parts,
            _ => &[],
        }
    }

    /// Whether it holds a variant or a literal, and so may not fit a value of its type.
    pub fn is_refutable(&self) -> bool {
        match self {
            Pattern::Bind(_) | Pattern::Ignore | Pattern::Tuple(_) | Pattern::Array(..) => {
                self.parts().iter().any(Pattern::is_refutable)
            }
            Pattern::Variant(..) | Pattern::Integer(_) | Pattern::Bool(_) | Pattern::Text(_) => true,
        }
    }
}

impl Argument {
    /// What it lends with `&`.
    pub fn place(&self) -> Option<&Place> {
        if let ArgumentValue::Place(place) = &self.value { Some(place) } else { None }
    }
}
