//! Checks the shape of trees, recovery, and the limits. The wording of reports has snapshots in `tests/spmd`.

use crate::ast::*;
use crate::{FileId, MAX_DEPTH, Parsed, STACK_SIZE, SourceKind};

fn parse(text: &str) -> Parsed {
    crate::parse(FileId(0), text, SourceKind::Library)
}

fn valid(text: &str) -> Module {
    let parsed = parse(text);
    assert_eq!(parsed.diagnostics, [], "{text}");
    parsed.module
}

/// The statements of a text, with brackets around every operation and `?` for what is missing.
fn outline(module: &Module, text: &str) -> String {
    let statement = |statement: &Stmt| match &statement.kind {
        StmtKind::Expr(value) => grouping(value, text),
        StmtKind::Let { pattern, value, .. } => {
            format!("let {} {}", &text[pattern.span.range()], grouping(value, text))
        }
        _ => text[statement.span.range()].to_string(),
    };
    module.statements().map(statement).collect::<Vec<_>>().join("; ")
}

fn grouping(expr: &Expr, text: &str) -> String {
    let show = |expr: &Expr| grouping(expr, text);
    let infix =
        |left: &Expr, symbol: &str, right: &Expr| format!("({} {symbol} {})", show(left), show(right));
    match &expr.kind {
        ExprKind::Integer(value) => value.to_string(),
        ExprKind::Unary(operator, operand) => format!("({} {})", operator.symbol(), show(operand)),
        ExprKind::Binary(operator, left, right) => infix(left, operator.symbol(), right),
        ExprKind::Compare(comparison, left, right) => infix(left, comparison.symbol(), right),
        ExprKind::And(left, right) => infix(left, "and", right),
        ExprKind::Or(left, right) => infix(left, "or", right),
        ExprKind::Coalesce(left, right) => infix(left, "??", right),
        ExprKind::Range { start, end, .. } => {
            let [start, end] = [start, end].map(|end| end.as_deref().map(show).unwrap_or_default());
            format!("({start}..{end})")
        }
        ExprKind::Member(value, name) => {
            format!("{}.{}", show(value), if name.is_missing() { "?" } else { &name.text })
        }
        ExprKind::Part(value, part, _) => format!("({} part {part})", show(value)),
        ExprKind::Call(callee, arguments, _) => {
            let arguments: Vec<_> = arguments.iter().map(|argument| show(&argument.value)).collect();
            format!("{}({})", show(callee), arguments.join(", "))
        }
        ExprKind::Index(value, indexes) => {
            format!("{}[{}]", show(value), indexes.iter().map(show).collect::<Vec<_>>().join(", "))
        }
        ExprKind::Error => "?".into(),
        _ => text[expr.span.range()].to_string(),
    }
}

#[test]
fn operators_group_as_the_manual_says() {
    for (text, wanted) in [
        ("a or b and not c == d", "(a or (b and (not (c == d))))"),
        ("a < b ?? c ?? 0..n", "(a < (b ?? (c ?? (0..n))))"),
        ("1..a | b ^ c & d << 1 + 2 * 3", "(1..(a | (b ^ (c & (d << (1 + (2 * 3)))))))"),
        ("a - b - c // d @ e", "((a - b) - ((c // d) @ e))"),
        ("-2 ** 2 ** -1 * ~x", "((- (2 ** (2 ** -1))) * (~ x))"),
        ("a >> 1 >= b--1", "((a >> 1) >= (b - -1))"),
        ("--1; -1.abs(); -9223372036854775808", "(- -1); (- 1.abs()); -9223372036854775808"),
        ("0xff + 0b1_01 + 1_000", "((255 + 5) + 1000)"),
        ("t.0.1[.., 1.., ..n + 1, ..=2]", "((t part 0) part 1)[(..), (1..), (..(n + 1)), (..2)]"),
    ] {
        assert_eq!(outline(&valid(text), text), wanted);
    }
}

#[test]
fn a_newline_ends_a_statement_unless_it_plainly_goes_on() {
    for (text, wanted) in [
        ("a +\n\n b\n-c", "(a + b); (- c)"),
        ("a >\n b ??\n c", "(a > (b ?? c))"),
        ("f\n(a)", "f; (a)"),
        ("f(a\n - b,\n)", "f((a - b))"),
        ("a # one\n # two\n .b\n .c()", "a.b.c()"),
        ("let x =\r\n 1\r\nx", "let x 1; x"),
        ("f(fn() { a\n b })", "f(fn() { a\n b })"),
        ("if a {}\nelse {}", "if a {}\nelse {}"),
    ] {
        assert_eq!(outline(&valid(text), text), wanted);
    }
}

#[test]
fn a_line_that_is_meant_to_continue_the_last_is_refused() {
    for lines in [
        "return a\n    - b",
        "return a\n- b",
        "return a # first\n\n# second\n  -1",
        "return f\n  (a)",
        "return a\r\n  [0] + 1",
        "return a\n    not b",
        "return \"a\"\n  \"b\"",
        "return\n    a",
        "let y = a\n    -b",
        "let y = a\n- b",
        "let y = rows\n\t[1].index_of(3)",
        "let y = if c { 1 } else { 2 }\n  - b",
        "let x = 1; var y = f\n    ()",
        "let x = 3 * x\n    - 2 * x",
        "table.get(key)\n    - 1",
        "if c { 1 } else { 2 }\n    - b",
        "y = a\n    -y",
        "y[i] += a\n- i",
        "a * b\n- c",
        "f\n  (a)",
    ] {
        for text in [lines.to_owned(), format!("fn f() {{\n{lines}\n}}"), format!("g(fn() {{\n{lines} }})")] {
            let messages: Vec<_> = parse(&text).diagnostics.into_iter().map(|each| each.message).collect();
            assert_eq!(messages, ["this line does not continue the one before"], "{text}");
        }
    }
    assert_eq!(parse("const A = 1\n    - 2\n    - 3\nprint(A)").diagnostics.len(), 2);
}

#[test]
fn a_value_may_stand_on_a_line_of_its_own() {
    for lines in [
        "let y = a\n-b",
        "let y = a\n(a, b)",
        "let y = a\n[a, b]",
        "let y = a\n    -y",
        "let y = a\n- y",
        "let y = a +\n    b\n-c",
        "let y = a;\n    - b",
        "let y = a ?? return 0\n-b",
        "y += a\n- y",
        "y = a\n    (a, b) = (b, a)",
        "if a { return 1 }\n    -1",
        "for i in a { }\n    [b]",
        "print(a)\n    -b",
        "return a\nprint(b)",
        "\tlet y = a\n        -b",
        "if c { let y = a\n       -b }",
    ] {
        valid(&format!("fn f() {{\n{lines}\n}}"));
    }
}

#[test]
fn a_type_may_end_inside_an_operator() {
    valid("let a: Map<int, Map<int, int>>= b\nlet c: int??= d\nlet e: P<int>= f\ng >>= 1");
    valid("struct S {\n a: int??\n b: P<P<int>>\n c: (fn(int) -> int)[,]?, d: m.T,\n}");
}

#[test]
fn words_of_the_library_and_of_other_languages_are_free_as_names() {
    let text =
        "let (test, get, handle, owned, native, def, mut, f, größe, 日本) = r.test()\nif a {}\nelif = inλ";
    assert_eq!(crate::parse(FileId(0), text, SourceKind::User).diagnostics, []);
}

#[test]
fn strings_are_decoded_and_nest() {
    let module = valid(r#""\u{1F600}\t{{\"}} {f("{x:>+08.3f}", if a { 1 } else { 2 }):5}""#);
    let Some(Stmt { kind: StmtKind::Expr(Expr { kind: ExprKind::Text(parts), .. }), .. }) =
        module.statements().next()
    else {
        panic!("{module:?}")
    };
    let [TextPart::Literal(text), TextPart::Value(_, Some(spec))] = &parts[..] else { panic!("{parts:?}") };
    assert_eq!((text.as_str(), spec.format.width), ("😀\t{\"} ", 5));
}

#[test]
fn doc_comments_belong_to_the_declaration_below() {
    let text = "## Loose.\n\n## One.\n##\n##  Two.\n@op\npub native fn f()\nx ## Trailing.\nfn g() {}\n\
                impl S {\n    ## Method.\n    get fn m(self) {}\n}\nstruct S {\n    ## Field.\n    a: int, b: int\n}";
    let module = valid(text);
    let docs = module.items().flat_map(|item| match &item.kind {
        ItemKind::Function(function) => vec![function.doc.as_deref()],
        ItemKind::Impl(block) => block.methods.iter().map(|method| method.doc.as_deref()).collect(),
        ItemKind::Struct(declared) => declared.fields.iter().map(|field| field.doc.as_deref()).collect(),
        _ => Vec::new(),
    });
    assert_eq!(
        docs.collect::<Vec<_>>(),
        [Some("One.\n\n Two."), None, Some("Method."), Some("Field."), None]
    );
    assert_eq!(module.items().map(|item| item.public).collect::<Vec<_>>(), [true, false, false, false]);
}

#[test]
fn a_half_typed_line_gives_one_error_and_a_useful_tree() {
    for (text, wanted) in [
        ("world.\nlet x = 1", "world.?; let x 1"),
        ("f(a, \nlet x = 1", "f(a); let x 1"),
        ("f(g(a.\nlet x = 1", "f(g(a.?)); let x 1"),
        ("let y =\nlet x = 1", "let y ?; let x 1"),
        ("a[] + f(b c)", "(a[?] + f(b))"),
        ("f(\"a)\nlet x = 1", "f(?); let x 1"),
    ] {
        let parsed = parse(text);
        assert_eq!((outline(&parsed.module, text).as_str(), parsed.diagnostics.len()), (wanted, 1));
    }
}

#[test]
fn an_unfinished_text_is_told_from_a_wrong_one() {
    for text in ["fn f() {", "if a {\nb\n", "f(1,\n", "let x =", "1 +\n", "[[1],", "a and # more"] {
        assert!(parse(text).unfinished, "{text}");
    }
    for text in ["", "f(1)", "f(1))", "f(\"a", "[1)", "let x", "world.", "1 + * 2", "if a {}"] {
        assert!(!parse(text).unfinished, "{text}");
    }
}

#[test]
fn carriage_returns_for_line_ends_are_one_mistake() {
    for text in ["# a\rf(1)\r", "let x = 1\rif x > 0 {\r    f(x)\r}\rf(\"a\")\r", "f(1)\nif a { # b\r}\r"] {
        let messages: Vec<_> = parse(text).diagnostics.into_iter().map(|error| error.message).collect();
        assert_eq!(messages, ["a carriage return that no line feed follows"], "{text:?}");
    }
}

#[test]
fn depth_is_limited_in_every_direction() {
    let shapes = [
        ("", "(", "1", ")"),
        ("", "[", "1", "]"),
        ("", "f(", "1", ")"),
        ("", "\"{", "1", "}\""),
        ("", "-", "x", ""),
        ("", "1 + ", "1", ""),
        ("", "2 ** ", "1", ""),
        ("", "", "x", ".y"),
        ("", "return ", "1", ""),
        ("", "if a {} else ", "{}", ""),
        ("", "while a {", "", "}"),
        ("", "fn() {", "", "}"),
        ("", "with ", "a", " {}"),
        ("let f: ", "fn() -> ", "int = f", ""),
        ("const A: int", "?", " = 1", ""),
    ];
    let check = move || {
        for (start, open, middle, close) in shapes {
            let text = |depth: usize| [start, &open.repeat(depth), middle, &close.repeat(depth)].concat();
            valid(&text(MAX_DEPTH / 2 - 2));
            for depth in [MAX_DEPTH + 1, 20 * MAX_DEPTH] {
                let messages: Vec<_> =
                    parse(&text(depth)).diagnostics.into_iter().map(|error| error.message).collect();
                assert_eq!(messages, ["this is nested or chained too deeply"], "{open}{middle}{close}");
            }
        }
        // Chains that are each short enough still add up, and items side by side do not.
        let chain = "+ 1".repeat(MAX_DEPTH / 2);
        assert_eq!(parse(&format!("((1 {chain}) {chain}) {chain}")).diagnostics.len(), 1);
        valid(&format!("[{}]", "a.b + c[1], ".repeat(2 * MAX_DEPTH)));
    };
    std::thread::Builder::new().stack_size(STACK_SIZE).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_token_may_be_of_any_length() {
    let [text, name, zeros, spaces] = ["é\\n{{", "aé", "0_", " "].map(|piece| piece.repeat(50_000));
    valid(&format!("\"{text}\" + {name} + 1.{zeros}{spaces}"));
}

#[test]
fn any_text_gives_a_tree_and_reports_that_point_into_it() {
    let others = r#"( ) [ ] { } ( ) { } " " {{ \ \u{ ' “ é x y f 1 1. .5 0x 9223372036854775808 . .. ..= ... , , : :: ; = += >>= >= >> < > ?? ? ! - -- ++ // /* */ && & @ -> # ## test get native handle owned def elif mut std $"#;
    let pieces: Vec<_> = others
        .split(' ')
        .chain(crate::KEYWORDS.iter().copied())
        .chain(["\n", "\n  ", "\r\n", "\r"])
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10_000 {
        let mut text = String::new();
        for _ in 0..random.usize(..14) {
            text += pieces[random.usize(..pieces.len())];
            text += if random.u8(..3) == 0 { "" } else { " " };
        }
        for report in crate::parse(FileId(0), &text, SourceKind::User).diagnostics {
            let mut spans =
                report.labels.iter().map(|label| label.span).chain(report.fix.map(|fix| fix.span));
            assert!(
                !report.labels.is_empty() && spans.all(|span| text.get(span.range()).is_some()),
                "{text:?}"
            );
        }
    }
}
