//! The tokens, and the patterns that match them.

use logos::Logos;

use crate::operator::{BinaryOp, Comparison};

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    /// Whether this is a later character of `>>`, `>=`, `>>=` or `??`. Those come as one token for each
    /// character, since a type may end in the middle of them. The first has the kind of the whole.
    pub tail: bool,
    /// From 0.
    pub line: u32,
    pub start: u32,
    /// Equal to `start` for a closing bracket that the text lacks.
    pub end: u32,
}

/// Declares the tokens together with the lists of keywords, so that they cannot drift apart.
macro_rules! tokens {
    (
        keywords { $($keyword:ident = $word:literal,)* }
        contextual { $($contextual:ident = $name:literal,)* }
        $($others:tt)*
    ) => {
        /// The reserved words.
        pub const KEYWORDS: &[&str] = &[$($word,)*];

        /// The words that are keywords only before certain tokens on their line, and names elsewhere.
        pub const CONTEXTUAL_WORDS: &[&str] = &[$($name,)*];

        #[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
        #[logos(skip r"[ \t\r]+")]
        pub enum TokenKind {
            $(#[token($word)] $keyword,)*
            $($contextual,)*
            $($others)*
        }

        impl TokenKind {
            pub fn is_keyword(self) -> bool {
                matches!(self, $(TokenKind::$keyword)|*)
            }

            pub fn is_contextual(self) -> bool {
                matches!(self, $(TokenKind::$contextual)|*)
            }

            /// What a name is where it counts as a keyword.
            pub fn contextual(name: &str) -> Option<TokenKind> {
                match name { $($name => Some(TokenKind::$contextual),)* _ => Option::None }
            }
        }
    };
}

tokens! {
    keywords {
        And = "and",
        Break = "break",
        Const = "const",
        Continue = "continue",
        Else = "else",
        False = "false",
        Fn = "fn",
        For = "for",
        If = "if",
        Impl = "impl",
        Import = "import",
        In = "in",
        Inout = "inout",
        Lazy = "lazy",
        Let = "let",
        None = "none",
        Not = "not",
        Or = "or",
        Pub = "pub",
        Return = "return",
        SelfValue = "self",
        Struct = "struct",
        True = "true",
        Var = "var",
        While = "while",
        With = "with",
    }

    contextual {
        Test = "test",
        Enum = "enum",
        Match = "match",
        Extern = "extern",
        Native = "native",
        Intrinsic = "intrinsic",
        Get = "get",
        Handle = "handle",
        Owned = "owned",
    }

    /// The scanner extends it over letters of other scripts.
    #[regex("[A-Za-z_][A-Za-z0-9_]*")]
    Name,
    /// Anything that starts as a number, so that `2x` is reported as a whole.
    #[regex(r"[0-9][0-9A-Za-z_]*(\.[0-9][0-9A-Za-z_]*)?")]
    #[regex(r"[0-9][0-9_]*(\.[0-9][0-9_]*)?[eE][+-][0-9][0-9A-Za-z_]*")]
    Number,
    /// The `.0` of `t.0`.
    #[regex(r"\.[0-9]+")]
    Part,

    #[token("\"")]
    #[token("\"\"\"")]
    OpenString,
    /// Characters of a string, not yet decoded.
    Text,
    /// The `{` of a value in a string.
    OpenInsert,
    /// From the `:` of `{value:spec}` to before the `}`. An inserted width or precision cuts it in two.
    Spec,
    CloseInsert,
    CloseString,

    #[token("(")]
    OpenRound,
    #[token(")")]
    CloseRound,
    #[token("[")]
    OpenSquare,
    #[token("]")]
    CloseSquare,
    #[token("{")]
    OpenCurly,
    #[token("}")]
    CloseCurly,

    #[token("+", |_| BinaryOp::Add)]
    #[token("-", |_| BinaryOp::Subtract)]
    #[token("*", |_| BinaryOp::Multiply)]
    #[token("/", |_| BinaryOp::Divide)]
    #[token("//", |_| BinaryOp::FloorDivide)]
    #[token("%", |_| BinaryOp::Remainder)]
    #[token("**", |_| BinaryOp::Power)]
    #[token("@", |_| BinaryOp::MatrixProduct)]
    #[token("&", |_| BinaryOp::BitAnd)]
    #[token("|", |_| BinaryOp::BitOr)]
    #[token("^", |_| BinaryOp::BitXor)]
    #[token("<<", |_| BinaryOp::ShiftLeft)]
    #[token(">>", |_| BinaryOp::ShiftRight)]
    Binary(BinaryOp),

    #[token("+=", |_| BinaryOp::Add)]
    #[token("-=", |_| BinaryOp::Subtract)]
    #[token("*=", |_| BinaryOp::Multiply)]
    #[token("/=", |_| BinaryOp::Divide)]
    #[token("//=", |_| BinaryOp::FloorDivide)]
    #[token("%=", |_| BinaryOp::Remainder)]
    #[token("**=", |_| BinaryOp::Power)]
    #[token("@=", |_| BinaryOp::MatrixProduct)]
    #[token("&=", |_| BinaryOp::BitAnd)]
    #[token("|=", |_| BinaryOp::BitOr)]
    #[token("^=", |_| BinaryOp::BitXor)]
    #[token("<<=", |_| BinaryOp::ShiftLeft)]
    #[token(">>=", |_| BinaryOp::ShiftRight)]
    Update(BinaryOp),

    #[token("==", |_| Comparison::Equal)]
    #[token("!=", |_| Comparison::NotEqual)]
    #[token("<", |_| Comparison::Less)]
    #[token("<=", |_| Comparison::LessOrEqual)]
    #[token(">", |_| Comparison::Greater)]
    #[token(">=", |_| Comparison::GreaterOrEqual)]
    Compare(Comparison),

    #[token("=")]
    Assign,
    #[token("??")]
    Coalesce,
    #[token("?")]
    Question,
    #[token("!")]
    Bang,
    #[token("~")]
    Tilde,
    #[token(".")]
    Dot,
    #[token("..")]
    Until,
    #[token("..=")]
    Through,
    #[token("...")]
    Ellipsis,
    #[token("->")]
    Arrow,
    #[token("=>")]
    FatArrow,
    #[token(",")]
    Comma,
    #[token(":")]
    Colon,
    #[token(";")]
    Semicolon,
    /// One token stands for a whole run of them.
    #[token("\n")]
    Newline,
    /// The scanner takes the rest of the line with it, and passes no token on.
    #[token("#")]
    Comment,

    /// An operator of another language. The scanner reports it and passes on what it stands for.
    #[token("&&")]
    #[token("||")]
    #[token("++")]
    #[token("===")]
    #[token("!==")]
    #[token("<>")]
    #[token("::")]
    #[token("/*")]
    Foreign,

    /// Something that has been reported.
    Error,
    /// The last token of every text.
    End,
}

/// The tokens of a string, outside its inserted values.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
pub enum StringPiece {
    #[regex(r#"([^"\\{\n]|\\[^\n]|\\u\{|\{\{)+"#)]
    Text,
    #[token("{")]
    OpenInsert,
    #[token("\"")]
    Close,
}

/// Likewise, in a string between [`LONG_QUOTE`]s.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
pub enum LongStringPiece {
    #[regex(r#"([^"\\{]|\\[^\r\n]|\\u\{|\{\{)+"#)]
    #[token("\\")]
    Text,
    #[token("{")]
    OpenInsert,
    /// The last three of them close the string, if there are that many.
    #[regex("\"+")]
    Quotes,
}

/// What a string over several lines starts and ends with.
pub const LONG_QUOTE: &str = "\"\"\"";

impl TokenKind {
    pub const MINUS: TokenKind = TokenKind::Binary(BinaryOp::Subtract);
    pub const PLUS: TokenKind = TokenKind::Binary(BinaryOp::Add);
    pub const AT: TokenKind = TokenKind::Binary(BinaryOp::MatrixProduct);
    pub const AMPERSAND: TokenKind = TokenKind::Binary(BinaryOp::BitAnd);
    pub const LESS: TokenKind = TokenKind::Compare(Comparison::Less);
    pub const GREATER: TokenKind = TokenKind::Compare(Comparison::Greater);

    pub fn opens(self) -> bool {
        use TokenKind::*;
        matches!(self, OpenRound | OpenSquare | OpenCurly | OpenString | OpenInsert)
    }

    pub fn closes(self) -> bool {
        use TokenKind::*;
        matches!(self, CloseRound | CloseSquare | CloseCurly | CloseString | CloseInsert)
    }

    /// Whether an operand can end in this token.
    pub fn ends_operand(self) -> bool {
        use TokenKind::*;
        matches!(self, Name | Number | Part | True | False | None | SelfValue | Bang | Error) || self.closes()
    }
}
