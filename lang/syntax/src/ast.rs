//! The syntax tree: a source text as it was written, with the span of every node.
//!
//! Nothing is resolved or desugared. Brackets are kept, and the spelling of a literal is the text at its span.
//! A node called `Error`, and a [`Name`] that is missing, stand for something that the parser has reported.
//! No tree is deeper than [`MAX_DEPTH`](crate::MAX_DEPTH), so passes over it may recurse.

use spmd_abi::Format;
use strum::EnumTryAs;

use crate::Span;
pub use crate::operator::{BinaryOp, Comparison, UnaryOp};

/// One source text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// In the order written.
    pub entries: Vec<TopLevel>,
}

#[derive(Clone, Debug, PartialEq, EnumTryAs)]
pub enum TopLevel {
    Item(Box<Item>),
    Statement(Stmt),
}

impl Module {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.entries.iter().filter_map(TopLevel::try_as_item_ref).map(Box::as_ref)
    }

    pub fn statements(&self) -> impl Iterator<Item = &Stmt> {
        self.entries.iter().filter_map(TopLevel::try_as_statement_ref)
    }

    pub fn imports(&self) -> impl Iterator<Item = &Import> {
        self.items().filter_map(|item| item.kind.try_as_import_ref())
    }
}

/// A name as written. `self`, `Self` and `_` are names like any other.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
#[display("{text}")]
pub struct Name {
    pub text: String,
    pub span: Span,
}

impl Name {
    /// Whether the name has yet to be typed, as in `world.`. Its span is then empty, and where it would start.
    pub fn is_missing(&self) -> bool {
        self.text.is_empty()
    }
}

/// A declaration. Items stand only at top level.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub kind: ItemKind,
    pub public: bool,
    /// From the first attribute or keyword to the end; the doc comment is outside it.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, EnumTryAs)]
pub enum ItemKind {
    Import(Import),
    Constant(Constant),
    Function(Function),
    Struct(Struct),
    Enum(Enum),
    Handle(HandleDeclaration),
    Impl(Impl),
    Test(Test),
}

/// The `##` lines directly above a declaration, without the marks and one space after them, joined by `\n`.
pub type Doc = Option<String>;

/// `import grid` or `import std.linalg`.
#[derive(Clone, Debug, PartialEq)]
pub struct Import {
    /// Whether `std.` comes before the name.
    pub standard: bool,
    pub name: Name,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    pub doc: Doc,
    pub name: Name,
    pub ty: Option<Type>,
    pub value: Expr,
    /// As a function's.
    pub fingerprint: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub doc: Doc,
    /// Library only.
    pub attributes: Vec<Attribute>,
    /// `get fn`. Library only.
    pub getter: bool,
    pub name: Name,
    pub generics: Vec<Generic>,
    /// The receiver of a method is the first, and is named `self`.
    pub parameters: Vec<Parameter>,
    pub result: Option<Type>,
    pub body: Body,
    /// From `fn` to the end of the result type.
    pub signature: Span,
    /// From the first attribute or keyword to the end.
    pub span: Span,
    /// As a closure's. It is 0 in the library, whose functions are told apart by name.
    pub fingerprint: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Block(Block),
    /// Only from [`parse_declarations`](crate::parse_declarations).
    Deferred(crate::DeferredBlock),
    /// `extern "library" fn`: the string's value, with the span of the literal.
    Extern(Name),
    /// Library only.
    Native,
    /// Library only.
    Intrinsic,
}

/// `@collective` or `@mpi(MPI_Send, MPI_Bsend)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub name: Name,
    pub arguments: Vec<Name>,
    pub span: Span,
}

/// `T` or `T: A + B`.
#[derive(Clone, Debug, PartialEq)]
pub struct Generic {
    pub name: Name,
    pub bounds: Vec<Name>,
}

/// A parameter of a function or a closure. Those of a closure have only a name and perhaps a type.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub mode: PassingMode,
    pub name: Name,
    /// `name: ...T`. Library only.
    pub rest: bool,
    /// In a named function, only `self` has none.
    pub ty: Option<Type>,
    pub default: Option<Expr>,
    pub span: Span,
}

impl Parameter {
    pub fn is_self(&self) -> bool {
        self.name.text == "self"
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PassingMode {
    Value,
    Inout,
    Lazy,
    /// Library only.
    Owned,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Struct {
    pub doc: Doc,
    pub name: Name,
    pub generics: Vec<Generic>,
    pub fields: Vec<Field>,
    /// From `{` to `}`.
    pub braces: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub doc: Doc,
    pub name: Name,
    pub ty: Type,
    pub default: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Enum {
    pub doc: Doc,
    pub name: Name,
    pub generics: Vec<Generic>,
    pub variants: Vec<Variant>,
    /// From `{` to `}`.
    pub braces: Span,
}

/// `Steal` or `Bound(int, str)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Variant {
    pub doc: Doc,
    pub name: Name,
    pub fields: Vec<Type>,
    pub span: Span,
}

/// `handle Cart: Comm` or `handle Segment<A>`. Library only.
#[derive(Clone, Debug, PartialEq)]
pub struct HandleDeclaration {
    pub doc: Doc,
    pub name: Name,
    pub generics: Vec<Generic>,
    pub parent: Option<Type>,
}

/// `impl<T> Pair<T> { … }`. The parser takes any type as the target, in either dialect.
#[derive(Clone, Debug, PartialEq)]
pub struct Impl {
    pub generics: Vec<Generic>,
    pub target: Type,
    pub methods: Vec<Function>,
    /// From `{` to `}`.
    pub braces: Span,
}

/// `test "name" { … }`.
#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    /// The string's value, with the span of the literal.
    pub name: Name,
    pub body: Block,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TypeKind {
    /// `int`, `Map<K, V>` or `grid.Cell`; also `Self` and `never`.
    Named {
        module: Option<Name>,
        name: Name,
        arguments: Vec<Type>,
    },
    /// `()`, or two or more parts.
    Tuple(Vec<Type>),
    Parenthesised(Box<Type>),
    Array(Box<Type>, Dimensions),
    Optional(Box<Type>),
    /// `fn(A, B) -> R`.
    Function(Vec<Type>, Option<Box<Type>>),
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Dimensions {
    /// From 1, for `[]`, to 4, for `[,,,]`.
    Count(u8),
    /// `[D]`. Library only.
    Variable(Name),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PatternKind {
    Name(String),
    /// `_`.
    Ignore,
    /// `()`, or two or more parts. The brackets of `(a)` are dropped.
    Tuple(Vec<Pattern>),
    Array(Vec<Pattern>),
    /// `Enum.Variant` or `module.Enum.Variant`, with any patterns in brackets after it. The path may be of any length.
    Variant(Box<[Name]>, Option<Box<[Pattern]>>),
    /// An integer, a `bool` or a string without insertions, and how that is written.
    Literal(Box<Expr>, String),
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// The block's value is that of the last, if it is an expression; a `;` after it changes nothing.
    pub statements: Vec<Stmt>,
    /// From `{` to `}`.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StmtKind {
    /// `let`, or `var` if it is mutable.
    Let {
        mutable: bool,
        pattern: Pattern,
        ty: Option<Box<Type>>,
        value: Expr,
    },
    /// `target = value`, or `target += value` with an operator. The target is any expression: the checker
    /// decides whether it is a place, `_` or a tuple of those.
    Assign {
        target: Expr,
        operator: Option<BinaryOp>,
        value: Expr,
    },
    While(Condition, Block),
    /// With one generator for each of the nested loops.
    For(Vec<Generator>, Block),
    /// Also what could not be parsed at all, as [`ExprKind::Error`].
    Expr(Expr),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

impl Expr {
    /// The expression inside any round brackets.
    pub fn unparenthesised(&self) -> &Expr {
        match &self.kind {
            ExprKind::Parenthesised(inner) => inner.unparenthesised(),
            _ => self,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Bool(bool),
    /// A `-` directly in front is folded in, unless the literal is the base of `**` or has a suffix such as `.x`.
    Integer(i128),
    /// Finite and not negative: a `-` in front is a [`ExprKind::Unary`].
    Float(f64),
    /// A string literal. The empty one has no parts.
    Text(Vec<TextPart>),
    None,
    /// Also `self` and `_`.
    Name(String),
    /// `()`, or two or more parts.
    Tuple(Vec<Expr>),
    Parenthesised(Box<Expr>),
    Array(Vec<Expr>),
    Comprehension(Box<Comprehension>),
    Closure(Box<Closure>),
    /// `x.name`: a field, a getter, an item of a module, or, as the callee of a call, a method.
    Member(Box<Expr>, Name),
    /// `t.0`, with the span of the number.
    Part(Box<Expr>, usize, Span),
    /// Arguments by position come first; the parser reports any other order. The span is from `(` to `)`.
    Call(Box<Expr>, Vec<Argument>, Span),
    /// There is at least one index.
    Index(Box<Expr>, Vec<Expr>),
    /// `x!`.
    Unwrap(Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    /// `x ?? fallback`.
    Coalesce(Box<Expr>, Box<Expr>),
    /// An end is left out only where the range is itself an index of an [`ExprKind::Index`]. `..=` has an end.
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    If(Box<If>),
    Match(Box<Match>),
    With(Box<Expr>, Block),
    Break,
    Continue,
    Return(Option<Box<Expr>>),
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TextPart {
    /// With its escapes and doubled braces decoded.
    Literal(String),
    /// `{value}` or `{value:spec}`.
    Value(Expr, Option<Box<Spec>>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    /// It has 0 for a width or a precision that is inserted.
    pub format: Format,
    pub width: Option<Expr>,
    pub precision: Option<Expr>,
    pub span: Span,
}

/// `value`, `&place`, `name = value` or `name = &place`.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub name: Option<Name>,
    /// Whether `&` comes before the value.
    pub inout: bool,
    pub value: Expr,
    pub span: Span,
}

/// `[element for p in items, q in others if filter]`. The parser allows one to four generators, and a filter
/// only beside one.
#[derive(Clone, Debug, PartialEq)]
pub struct Comprehension {
    pub element: Expr,
    pub generators: Vec<Generator>,
    pub filter: Option<Expr>,
}

/// `pattern in items`.
#[derive(Clone, Debug, PartialEq)]
pub struct Generator {
    pub pattern: Pattern,
    pub items: Expr,
}

/// `fn(a, b: int) -> int { … }`.
#[derive(Clone, Debug, PartialEq)]
pub struct Closure {
    pub parameters: Vec<Parameter>,
    pub result: Option<Type>,
    pub body: Block,
    /// Equal for closures that are written alike, wherever they stand.
    pub fingerprint: u64,
}

/// `if a { … } else if b { … } else { … }`.
#[derive(Clone, Debug, PartialEq)]
pub struct If {
    /// The `if` and each `else if`. Each counts as one more level of depth.
    pub branches: Vec<(Condition, Block)>,
    pub otherwise: Option<Block>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Match {
    pub subject: Expr,
    pub arms: Vec<Arm>,
    /// From `{` to `}`.
    pub braces: Span,
}

/// `pattern if guard => body`.
#[derive(Clone, Debug, PartialEq)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    /// Without braces it is one expression or assignment, and has its span.
    pub body: Block,
    pub has_braces: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Bool(Expr),
    /// `let pattern = value`, or `let pattern: type = value`, where the type is the pattern's.
    Let(Pattern, Option<Box<Type>>, Expr),
}
