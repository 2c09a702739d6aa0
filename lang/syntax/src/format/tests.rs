//! Pins the style with examples, and checks on random programs that formatting is idempotent and loses nothing.

use fastrand::Rng;

use crate::{FileId, SourceKind, parse};

/// Formats a text, and checks what has to hold for every text.
fn format(text: &str) -> String {
    let tidy = super::format(FileId(0), text).unwrap_or_else(|errors| panic!("{text}\n{errors:?}"));
    let again =
        super::format(FileId(0), &tidy).unwrap_or_else(|errors| panic!("{text}\n=>\n{tidy}\n{errors:?}"));
    assert!(again == tidy, "not idempotent:\n{text}\n=>\n{tidy}\n=>\n{again}");
    assert!(meaning(text) == meaning(&tidy), "the tree or the comments changed:\n{text}\n=>\n{tidy}");
    tidy
}

/// The tree without its spans, and the comments.
fn meaning(text: &str) -> (String, Vec<&str>) {
    let parsed = parse(FileId(0), text, SourceKind::Library);
    let tree = format!("{:?}", parsed.module);
    let tree =
        tree.split("Span {").map(|piece| piece.split_once('}').map_or(piece, |(_, after)| after)).collect();
    (tree, parsed.comments.iter().map(|comment| text[comment.range()].trim_end()).collect())
}

#[test]
fn style() {
    let untidy = include_str!("untidy.txt");
    insta::with_settings!({ omit_expression => true }, {
        insta::assert_snapshot!(format!("{untidy}\n=== becomes ===\n\n{}", format(untidy)));
    });
}

#[test]
fn line_ends_follow_the_first_line() {
    assert_eq!(format("a  # one \r\n\r\n\r\nb\nc"), "a  # one\r\n\r\nb\r\nc\r\n");
    assert_eq!(format("\n\n# only\n\n"), "# only\n");
    assert_eq!(format(" \n"), "");
}

#[test]
fn random_programs_keep_their_meaning() {
    for seed in 0..600 {
        let mut writer = Writer { random: Rng::with_seed(seed), text: String::new() };
        writer.expand("MODULE", 0, false);
        format(&writer.text);
    }
}

/// Each rule's alternatives, of which the first two end the recursion soon. Upper-case words are rules. `NL` ends a
/// statement, and `BREAK` is where a new line may come in a statement; in round and square brackets that is anywhere.
const GRAMMAR: &[(&str, &[&str])] = &[
    ("MODULE", &["ENTRY", "NL ENTRY NL ENTRY NL"]),
    (
        "ENTRY",
        &[
            "STATEMENT",
            "STATEMENT",
            "STATEMENT",
            "import std . io",
            "pub const NAME : TYPE = BREAK EXPR",
            "struct S < T : A + B > { BREAK a : TYPE , BREAK NAME : TYPE BREAK }",
            "impl < T > TYPE { BREAK FUNCTION NL get fn f ( self ) BLOCK }",
            "@ mpi ( A , NAME ) BREAK @ op BREAK pub FUNCTION",
            "native fn _f < T > ( owned\ta : TYPE , b : ... str )",
            "handle H < A > : TYPE",
            "test \"a\" BLOCK",
        ],
    ),
    ("FUNCTION", &["fn f ( ) BLOCK", "fn NAME ( inout NAME : TYPE , NAME : TYPE = EXPR , ) -> TYPE BLOCK"]),
    (
        "BLOCK",
        &["{ BREAK }", "{ EXPR }", "{ BREAK STATEMENT NL STATEMENT BREAK }", "{ STATEMENT ; STATEMENT }"],
    ),
    (
        "STATEMENT",
        &[
            "EXPR",
            "let PATTERN = BREAK EXPR",
            "var NAME : TYPE = EXPR",
            "OPERAND >>= BREAK EXPR",
            "for PATTERN in EXPR BLOCK",
            "while CONDITION BLOCK",
            "return EXPR",
        ],
    ),
    ("CONDITION", &["EXPR", "let PATTERN = BREAK EXPR"]),
    ("EXPR", &["OPERAND", "SUM", "not SUM >= BREAK SUM and BREAK SUM", "SUM .. SUM ?? BREAK SUM"]),
    ("SUM", &["OPERAND", "- OPERAND", "OPERAND OPERATOR BREAK SUM"]),
    ("OPERATOR", &["+", "-", "*", "**", "%", ">>", "&", "@"]),
    (
        "OPERAND",
        &[
            "NAME",
            "LITERAL",
            "( EXPR )",
            "( EXPR , EXPR )",
            "[ EXPR , EXPR , ]",
            "[ 1 , - 2.5 , 1000000000000000 , 1000000000000000 , - 1000000000000000 , 1000000000000000 ]",
            "[ EXPR for PATTERN in EXPR if EXPR ]",
            "[ EXPR for i in NAME , j in EXPR ]",
            "OPERAND BREAK . NAME",
            "OPERAND .0 !",
            "OPERAND [ .. , EXPR ]",
            "OPERAND ( )",
            "NAME ( EXPR )",
            "NAME ( & NAME , EXPR , a = EXPR )",
            "NAME ( EXPR , CLOSURE )",
            "NAME . NAME ( CLOSURE )",
            "if CONDITION BLOCK BREAK else if CONDITION BLOCK BREAK else BLOCK",
            "with EXPR BLOCK",
        ],
    ),
    ("CLOSURE", &["fn ( a ) BLOCK", "fn ( NAME : TYPE , NAME ) -> TYPE BLOCK"]),
    ("LITERAL", &["1", "0xf_f", "1e-9", "none", "( )", "[ ]", "\"#{f(\"a\"):>5}{{\""]),
    ("NAME", &["x", "größe", "a_rather_long_name", "a_name_that_takes_up_a_third_of_a_line"]),
    ("PATTERN", &["NAME", "_", "( PATTERN , [ PATTERN ] )"]),
    ("TYPE", &["int", "m . T ?", "TYPE [ , ]", "Map < TYPE , BREAK TYPE >", "( fn ( TYPE ) -> TYPE )"]),
];

/// Writes a random valid program with random layout.
struct Writer {
    random: Rng,
    text: String,
}

impl Writer {
    fn expand(&mut self, rule: &str, depth: usize, in_list: bool) {
        let Some((_, alternatives)) = GRAMMAR.iter().find(|(name, _)| *name == rule) else {
            match rule {
                "NL" => self.new_line(),
                "BREAK" if self.random.u8(..5) == 0 => self.new_line(),
                "BREAK" => {}
                // With a space after it, this would be refused as the rest of the line before.
                "-" if !in_list && self.text.ends_with('\n') => self.text.push('-'),
                word => self.text.extend([word, " "]),
            }
            return;
        };
        let choices =
            if depth > self.random.usize(5..12) { 1 + usize::from(depth < 14) } else { alternatives.len() };
        let mut lists = vec![in_list];
        for word in alternatives[self.random.usize(..choices)].split(' ') {
            if lists.last() == Some(&true) && self.random.u8(..40) == 0 {
                self.new_line();
            }
            self.expand(word, depth + 1, lists.last() == Some(&true));
            match word {
                "(" | "[" | "{" => lists.push(word != "{"),
                ")" | "]" | "}" => drop(lists.pop()),
                _ => {}
            }
        }
    }

    fn new_line(&mut self) {
        loop {
            if self.random.u8(..4) == 0 {
                self.text += &format!(" # comment {}", self.text.len());
            }
            self.text += "\n";
            if self.random.u8(..3) > 0 {
                return;
            }
        }
    }
}
