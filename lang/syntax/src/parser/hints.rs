//! Words the report for a token that the grammar did not want, with a guess at what was meant.

use crate::lexer::{KEYWORDS, Token, TokenKind, TokenKind as K};
use crate::operator::BinaryOp;
use crate::reports::{error, quoted};
use crate::{Diagnostic, FileId, Span, look_alike};

/// What the grammar wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    Statement,
    StatementEnd,
    Method,
    Field,
    FieldEnd,
    Variant,
    Arm,
    FatArrow,
    Library,
    Declaration,
    Expression,
    /// An expression after an operator or `=`.
    Operand,
    Type,
    Pattern,
    Name,
    Member,
    Block,
    Members,
    Value,
    In,
    Fn,
    Parameters,
    FieldType,
    CloseRound,
    CloseSquare,
    CloseIndex,
    CloseAngle,
    CloseInsert,
    CloseDimensions,
    SecondPart,
}

impl Expected {
    /// What has to come after one of a block's lines, which are of this kind.
    pub fn after(self) -> Expected {
        if matches!(self, Expected::Field | Expected::Variant | Expected::Arm) {
            Expected::FieldEnd
        } else {
            Expected::StatementEnd
        }
    }

    /// Whether the fault lies with the line before, if the token that was found starts a new one.
    pub fn is_part_of_a_statement(self) -> bool {
        matches!(self, Expected::Operand | Expected::Member)
    }

    fn words(self) -> &'static str {
        match self {
            Expected::Statement => "a statement",
            Expected::StatementEnd => "the end of the statement",
            Expected::Method => "a method, which starts with `fn`",
            Expected::Field => "a field, such as `mass: float`",
            Expected::FieldEnd => "`,` or a new line",
            Expected::Variant => "a variant, such as `Stop` or `Work(int)`",
            Expected::Arm => "an arm, such as `_ => 0`",
            Expected::FatArrow => "`=>`",
            Expected::Library => "the name of a library, as in `extern \"m\" fn`",
            Expected::Declaration => "`fn`, `struct`, `enum` or `const`",
            Expected::Expression | Expected::Operand => "a value",
            Expected::Type => "a type",
            Expected::Pattern | Expected::Name => "a name",
            Expected::Member => "the name of a field or a method",
            Expected::Block | Expected::Members => "`{`",
            Expected::Value => "`=` and a value",
            Expected::In => "`in`",
            Expected::Fn => "`fn`",
            Expected::Parameters => "`(`",
            Expected::FieldType => "`:` and a type",
            Expected::CloseRound => "`,` or `)`",
            Expected::CloseSquare | Expected::CloseIndex | Expected::CloseDimensions => "`,` or `]`",
            Expected::CloseAngle => "`,` or `>`",
            Expected::CloseInsert => "`}`",
            Expected::SecondPart => "a second part",
        }
    }
}

/// A token that was not wanted.
pub struct Unexpected<'a> {
    pub file: FileId,
    pub text: &'a str,
    pub tokens: &'a [Token],
    pub at: usize,
    /// Whether the line ended too soon, so that the report belongs at its last token.
    pub is_cut_short: bool,
}

impl Unexpected<'_> {
    pub fn report(&self, what: Expected) -> Diagnostic {
        let found = self.tokens[self.at];
        if let Some(report) = self.misplaced(what) {
            return report;
        }
        let last = self.tokens[..self.at].iter().rev().find(|token| token.kind != K::Newline);
        let report = match last {
            Some(&last) if self.is_cut_short => {
                error(format!("expected {} after {}", what.words(), quoted(self.text(last))))
                    .label(self.span(last), "the line ends here")
            }
            _ => error(format!("expected {}, found {}", what.words(), self.describe(found)))
                .label(self.span(found), "unexpected here"),
        };
        if let Some((span, keyword, help)) = self.look_alike_keyword() {
            return report.help(help).fix(span, keyword);
        }
        match self.foreign_statement().or_else(|| self.help(what)) {
            Some(help) => report.help(help),
            None => report,
        }
    }

    /// A declaration inside a block, or an `else` without its `if`.
    fn misplaced(&self, what: Expected) -> Option<Diagnostic> {
        let found = self.tokens[self.at];
        let (message, help) = match (what, found.kind) {
            (Expected::Statement | Expected::StatementEnd, K::Else) => {
                ("this `else` follows no `if`", "it comes right after the `}` of an `if`")
            }
            (Expected::Statement, K::Fn) => (
                "a named function stands at top level",
                "move it out, or make it a closure: `let name = fn(x) { … }`",
            ),
            (Expected::Statement, K::Const) => ("a `const` stands at top level", "inside a block, use `let`"),
            (
                Expected::Statement,
                K::Struct | K::Enum | K::Extern | K::Impl | K::Import | K::Test | K::Pub,
            ) => (&*format!("`{}` stands at top level", self.text(found)), "move it out of this block"),
            _ => return None,
        };
        Some(error(message).label(self.span(found), "not allowed here").help(help))
    }

    /// A name on this line that only looks like a keyword.
    fn look_alike_keyword(&self) -> Option<(Span, &'static str, String)> {
        let line = self.tokens[self.at].line;
        let before = self.tokens[..=self.at].iter().rev().take_while(|token| token.line == line);
        before.filter(|token| token.kind == K::Name).find_map(|&name| {
            let advise = |&keyword| Some((self.span(name), keyword, look_alike(self.text(name), keyword)?));
            KEYWORDS.iter().find_map(advise)
        })
    }

    /// Advice for a line that starts as a statement of another language does.
    fn foreign_statement(&self) -> Option<&'static str> {
        let line = self.tokens[self.at].line;
        let start = self.tokens.partition_point(|token| token.line < line);
        let [first, second] = [start, start + 1].map(|index| self.tokens.get(index).copied());
        let (first, second) = (first?, second?);
        let is_unread = self.at == start + 1;
        Some(match (self.text(first), second.kind) {
            ("for", K::OpenRound) if self.rest_of_line().any(|kind| kind == K::Semicolon) => {
                "a counted loop is written `for i in 0..n { … }`"
            }
            ("from" | "use" | "using" | "include", _) if is_unread => {
                "write `import grid` for `grid.spmd` beside this file, or `import std.linalg` for a standard module"
            }
            ("import", _) => "write `import grid` or `import std.linalg`; then its items are `grid.name`",
            ("class", K::Name) => "declare a `struct`, and its methods in an `impl`",
            ("int" | "float" | "double" | "long" | "bool" | "char" | "str" | "auto" | "void", K::Name) => {
                "a variable is declared as `var x = 0` or `let x: float = 0`, and a function as `fn f(x: int) -> int`"
            }
            ("switch", _) => "choose with `match n { 0 => …, 1 => …, _ => … }`",
            ("case" | "default", _) if is_unread => {
                "an arm is written `0 => …`, and the one for all other cases `_ => …`"
            }
            ("loop" | "do", K::OpenCurly) => "write `while true { … }`, and leave it with `break`",
            ("print" | "eprint" | "assert", _) if is_unread => "the arguments of a call go in round brackets",
            _ => return None,
        })
    }

    fn help(&self, what: Expected) -> Option<&'static str> {
        use Expected as E;
        let found = self.tokens[self.at];
        let before = self.at.checked_sub(1).map(|index| self.tokens[index].kind);
        let after = self.tokens.get(self.at + 1).map(|token| token.kind);
        let follows_value = before.is_some_and(K::ends_operand);
        Some(match (what, found.kind) {
            (E::Pattern | E::Name | E::Member | E::Field, kind)
                if kind.is_keyword() && !self.is_cut_short =>
            {
                "a keyword cannot be a name"
            }
            (E::Block | E::Members, K::Colon) if after == Some(K::Newline) => {
                "a block goes in braces, with no colon: `if ready { … }`"
            }
            (E::Block, K::Colon) => "a block goes in braces, and a function's result type comes after `->`",
            (E::Block | E::Members, K::Newline) if after == Some(K::OpenCurly) => {
                "move the `{` up to the end of this line"
            }
            (E::Value, K::Newline | K::End | K::Semicolon) => "a name gets its value where it is declared",
            (E::Value | E::In, K::Comma) => "several names go in round brackets: `(a, b)`",
            (E::StatementEnd, K::Comma) => "a tuple goes in round brackets: `(a, b) = (b, a)`",
            (E::FatArrow, K::Binary(BinaryOp::BitOr) | K::Comma | K::Or | K::Until | K::Through) => {
                "an arm has one pattern: write an arm for each, or a guard, as in `n if n < 3 => …`"
            }
            (E::SecondPart, _) => "a tuple has two or more parts; remove the comma",
            (E::Type, K::OpenSquare) => "an array's type is written `int[]`",
            (E::Type | E::CloseRound, K::AMPERSAND) => {
                "a parameter that is changed is declared `inout x: T`, and its argument is written `&x`"
            }
            (E::CloseDimensions, _) => {
                "a type gives no lengths: `float[]` has one dimension and `float[,]` two"
            }
            (E::CloseIndex | E::Expression, K::Colon) => "a slice is written `a[1..4]`, `a[1..]` or `a[..]`",
            (E::CloseRound, K::Colon) => "an argument is given by name as `name = value`",
            (E::CloseRound, K::For) => "a comprehension goes in square brackets: `[x * x for x in items]`",
            (E::StatementEnd, K::Colon) => "a variable is declared with `let` or `var`: `let x: int = 1`",
            (E::StatementEnd, K::Assign) => "an assignment has no value, so each needs its own statement",
            (E::StatementEnd | E::CloseRound, K::OpenCurly) if before == Some(K::Name) => {
                "a struct is built as a call: `Body(mass = 1.0, at = [0, 0])`"
            }
            (E::CloseInsert | E::Expression, K::CloseInsert | K::Spec) => {
                "the value goes inside the braces, as in `\"{x}\"`; a brace itself is written `{{` or `}}`"
            }
            (E::Operand, _) if matches!(before, Some(K::Until)) => OPEN_RANGE,
            (_, K::Until) => OPEN_RANGE,
            (_, K::Ellipsis) => "a range is `a..b`, which leaves out `b`, or `a..=b`",
            (E::Operand | E::CloseRound | E::CloseSquare, K::OpenCurly) => {
                "an array is written `[1, 2]`, and a map starts as `Map()`"
            }
            (E::Arm, K::None) => "take an optional apart with `if let x = … { } else { }`",
            (E::Arm, K::Else) => "the arm for all other cases is `_ => …`",
            (E::FieldEnd, K::Assign) => {
                "a variant stands for no number: give it one with a method and a `match`"
            }
            (_, K::FatArrow) => CLOSURE,
            (E::CloseRound | E::Operand, K::Binary(BinaryOp::BitOr)) => CLOSURE,
            (E::Statement, K::OpenCurly) => {
                "a block follows `if`, `for`, `while`, `with` or `fn` on the same line"
            }
            (E::Statement, K::Binary(_) | K::Compare(_) | K::And | K::Or | K::Coalesce) => {
                "to continue a statement, put the operator at the end of the line before"
            }
            (_, K::If | K::Question) if follows_value => "choose a value with `if c { a } else { b }`",
            (_, K::In | K::Not) if follows_value => "to look for a value, write `items.contains(x)`",
            (_, K::Name) if follows_value && self.text(found) == "is" => "compare with `==` or `!=`",
            (_, K::Name) if follows_value && self.text(found) == "as" => "convert with a call: `float(x)`",
            (_, K::Name) if self.at > 0 && self.text(self.tokens[self.at - 1]) == "lambda" => CLOSURE,
            _ => return None,
        })
    }

    fn rest_of_line(&self) -> impl Iterator<Item = TokenKind> {
        let line = self.tokens[self.at].line;
        self.tokens[self.at..].iter().take_while(move |token| token.line == line).map(|token| token.kind)
    }

    fn describe(&self, token: Token) -> String {
        match token.kind {
            K::OpenString => "a string".into(),
            K::Newline | K::End => "the end of the line".into(),
            _ => quoted(self.text(token)),
        }
    }

    fn text(&self, token: Token) -> &str {
        &self.text[self.span(token).range()]
    }

    fn span(&self, token: Token) -> Span {
        Span { file: self.file, start: token.start, end: token.end }
    }
}

const OPEN_RANGE: &str = "a range may leave out an end only inside an index, as in `a[1..]`";
const CLOSURE: &str = "a closure is written `fn(x) { x + 1 }`";
