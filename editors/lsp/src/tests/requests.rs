//! One test for each thing that an editor can ask.

use serde_json::{Value, json};

use super::{Editor, each, items, range};

const SHAPES: &str =
    "pub struct Box { width: float }\n## Its area.\npub fn area(box: Box) -> float { box.width ** 2 }\n";

#[test]
fn the_server_ends_well_only_after_a_shutdown() {
    assert!(Editor::new().quit(true));
    assert!(!Editor::new().quit(false));
}

#[test]
fn diagnostics_follow_the_unsaved_text_at_utf16_columns() {
    let mut editor = Editor::new();
    editor.open("main.spmd", "let größe = 1\r\nprint(\"😀\", grösse, größe)");
    let shown = editor.expect_diagnostics("main.spmd", &["`grösse` is not defined"]);
    assert_eq!(
        (&shown[0]["range"], &shown[0]["code"], &shown[0]["severity"]),
        (&range(1, 12, 18), &json!("name"), &json!(1))
    );

    editor.change("main.spmd", "\u{feff}if rank == 0 { world.barrier() }");
    let shown = editor.expect_diagnostics("main.spmd", &["only some ranks reach the collective `barrier`"]);
    assert_eq!((&shown[0]["range"], &shown[0]["severity"]), (&range(0, 16, 31), &json!(2)));
    assert_eq!(shown[0]["relatedInformation"][0]["location"]["range"], range(0, 4, 13));

    editor.notify("textDocument/didClose", json!({ "textDocument": { "uri": editor.uri("main.spmd") } }));
    editor.expect_diagnostics("main.spmd", &[]);
    editor.open("untitled:Untitled-1", "print(1 +)");
    editor
        .request("textDocument/documentSymbol", json!({ "textDocument": { "uri": "untitled:Untitled-1" } }))
        .unwrap();
    editor.change("untitled:Untitled-1", "print(typo)");
    editor.expect_diagnostics("untitled:Untitled-1", &["`typo` is not defined"]);
}

#[test]
fn diagnostics_cross_imports() {
    let mut editor = Editor::new();
    editor.save("shapes.spmd", "pub fn area() -> float { true }");
    editor.open("main.spmd", "import shapes\nprint(shapes.area())");
    editor.expect_diagnostics("shapes.spmd", &["expected `float`, found `bool`"]);
    editor.open("shapes.spmd", "pub fn volume() -> float { 1 }");
    editor.expect_diagnostics("shapes.spmd", &[]);
    editor.expect_diagnostics("main.spmd", &["the module `shapes` has no item `area`"]);
}

#[test]
fn hover() {
    let mut editor = Editor::new();
    let mut hover = |marked| {
        editor.ask("hover", marked, Value::Null).unwrap()["contents"]["value"]
            .as_str()
            .unwrap_or("")
            .to_owned()
    };
    let send = hover("world.se‸nd(1, 0)");
    assert!(
        send.contains("fn send<T: Data>(self, value: T, dest: int?, tag: int = 0)")
            && send.contains("`MPI_Send`"),
        "{send}"
    );
    assert_eq!(hover("var parts = []\npar‸ts.push(0.5)"), "```spmd\nvar parts: float[]\n```\n");
    assert_eq!(
        hover("## Twice `x`.\nfn twice(x: int) -> int { 2 * x }\nprint(‸twice(1))"),
        "```spmd\nfn twice(x: int) -> int\n```\n\nTwice `x`."
    );
    assert_eq!(hover("print(rank ‸/ 2)"), "```spmd\nfloat\n```\n");
    assert_eq!(hover("# a com‸ment"), "");
}

#[test]
fn completion() {
    let mut editor = Editor::new();
    editor.save("shapes.spmd", SHAPES);
    let mut offered = |marked| -> Vec<String> {
        each(&editor.ask("completion", marked, Value::Null).unwrap(), "label")
            .into_iter()
            .map(String::from)
            .collect()
    };
    let has = |labels: &[String], label: &str| labels.iter().any(|each| each == label);

    for marked in [
        "world.‸",
        "world.‸\nprint(1)",
        "if rank == 0 {\n    let x = world.all‸",
        "print(\"{world.‸}\")",
        "print(1, world.‸",
    ] {
        let labels = offered(marked);
        assert!(
            has(&labels, "allreduce")
                && !has(&labels, "coords")
                && !labels.iter().any(|label| label.starts_with('_')),
            "{marked}"
        );
    }
    let labels = offered("let words = [\"a\"]\nwords.‸");
    assert!(has(&labels, "sorted") && !has(&labels, "sum") && !has(&labels, "rows"));
    assert_eq!(offered("import shapes\nshapes.‸"), ["Box", "area"]);
    assert_eq!(offered("import shapes\nlet box = shapes.Box(1)\nprint(box.w‸)"), ["width"]);
    assert!(has(&offered("import std.‸"), "linalg"));

    let labels = offered(
        "let outside = 1\nfn f(count: int) {\n    if true { let gone = 1 }\n    let total = 2\n    to‸\n    let later = 3\n}",
    );
    assert_eq!(labels[..3], ["total", "count", "f"]);
    assert!(
        has(&labels, "zeros")
            && has(&labels, "while")
            && !["outside", "gone", "later", "_fault"].iter().any(|name| has(&labels, name))
    );
    assert_eq!(offered("world.send(1, ‸")[..2], ["dest =", "tag ="]);
    assert_eq!(offered("world.send(1, tag = 2, de‸)")[0], "dest =");
    for marked in ["# wor‸", "print(\"wor‸\")", "print(\"end.‸\")", "let x = 1.‸"] {
        assert_eq!(offered(marked), [""; 0], "{marked}");
    }
}

#[test]
fn signature_help() {
    let mut editor = Editor::new();
    let mut active = |marked| {
        let help = editor.ask("signatureHelp", marked, Value::Null).unwrap();
        let signature = &help["signatures"][0];
        let bounds = &signature["parameters"][help["activeParameter"].as_u64()? as usize]["label"];
        Some(
            signature["label"].as_str()?[bounds[0].as_u64()? as usize..bounds[1].as_u64()? as usize]
                .to_owned(),
        )
    };
    for (marked, parameter) in [
        ("world.send(‸", Some("value: T")),
        ("world.send([1, 2], ‸", Some("dest: int?")),
        ("world.send(abs(1)‸, 0)", Some("value: T")),
        ("world.send(block(9, ‸), 0)", Some("parts: int")),
        ("world.send(1, tag = ‸)", Some("tag: int = 0")),
        ("print(zeros(1, 2, ‸", Some("extents: ...int")),
        ("struct Body { mass: float, at: float[] }\nBody(1, ‸)", Some("at: float[]")),
        ("world.send(1, 0)‸", None),
    ] {
        assert_eq!(active(marked).as_deref(), parameter, "{marked}");
    }
}

#[test]
fn definition() {
    let mut editor = Editor::new();
    editor.save("shapes.spmd", SHAPES);
    for (marked, file, wanted) in [
        ("let x = 1\nlet x = 2\nprint(x‸)", "main.spmd", range(1, 4, 5)),
        ("import shapes\nprint(shapes.Box(wid‸th = 1))", "shapes.spmd", range(0, 17, 22)),
        ("import sha‸pes", "shapes.spmd", range(0, 0, 0)),
    ] {
        assert_eq!(
            editor.ask("definition", marked, Value::Null).unwrap(),
            json!({ "uri": editor.uri(file), "range": wanted })
        );
    }
}

#[test]
fn definition_leads_into_the_library_which_can_be_opened() {
    let mut editor = Editor::new();
    for (marked, declaration) in
        [("print([1].sor‸ted())", "fn sorted("), ("import std.linalg\nlinalg.no‸rm", "fn norm")]
    {
        let found = editor.ask("definition", marked, Value::Null).unwrap();
        let uri = found["uri"].as_str().unwrap();
        let text = std::fs::read_to_string(crate::uri::to_path(&uri.parse().unwrap())).unwrap();
        assert!(
            text.lines()
                .nth(found["range"]["start"]["line"].as_u64().unwrap() as usize)
                .unwrap()
                .contains(declaration)
        );
        let mut params = editor.open(uri, &text);
        editor.expect_diagnostics(uri, &[]);
        params["position"] = found["range"]["start"].clone();
        assert!(
            editor.request("textDocument/hover", params).unwrap()["contents"]["value"]
                .as_str()
                .unwrap()
                .contains(declaration)
        );
    }
}

#[test]
fn references_and_highlights() {
    let mut editor = Editor::new();
    editor.save("shapes.spmd", SHAPES);
    editor.save("other.spmd", "import shapes\nfn area() { }\nprint(shapes.area(shapes.Box(2)))");
    let marked = "import shapes\nprint([shapes.Box(1)].map(shapes.ar‸ea))";
    let place = |editor: &Editor, name, range| json!({ "uri": editor.uri(name), "range": range });
    let mut wanted =
        vec![place(&editor, "main.spmd", range(1, 33, 37)), place(&editor, "other.spmd", range(2, 13, 17))];
    assert_eq!(
        editor.ask("references", marked, json!({ "context": { "includeDeclaration": false } })).unwrap(),
        json!(wanted)
    );
    wanted.push(place(&editor, "shapes.spmd", range(2, 7, 11)));
    assert_eq!(
        editor.ask("references", marked, json!({ "context": { "includeDeclaration": true } })).unwrap(),
        json!(wanted)
    );

    let highlights =
        editor.ask("documentHighlight", "print(ra‸nk, \"{rank}\", world.rank)", Value::Null).unwrap();
    assert_eq!(highlights, json!([{ "range": range(0, 6, 10) }, { "range": range(0, 14, 18) }]));
}

#[test]
fn rename() {
    let mut editor = Editor::new();
    editor.save("shapes.spmd", SHAPES);
    let marked = "import shapes\nlet width = 1\nprint(\"{shapes.Box(width = width).wid‸th}\")";
    assert_eq!(editor.ask("prepareRename", marked, Value::Null).unwrap(), range(2, 34, 39));
    let changes = &editor.ask("rename", marked, json!({ "newName": "größe" })).unwrap()["changes"];
    let edited = |name| editor.edited(name, &changes[editor.uri(name)]);
    assert_eq!(
        edited("main.spmd"),
        "import shapes\nlet width = 1\nprint(\"{shapes.Box(größe = width).größe}\")"
    );
    assert_eq!(edited("shapes.spmd"), SHAPES.replace("width", "größe"));

    for (marked, name, refusal) in [
        ("let a‸ = 1\nlet b = 2\nprint(a + b)", "b", "`b` would clash with another name in main.spmd"),
        ("let a‸ = 1\nprint(a + rank)", "rank", "`rank` would clash with another name in main.spmd"),
        ("fn f‸() { }\nfn g() { }", "g", "`g` would clash with another name in main.spmd"),
        ("let a‸ = 1", "while", "`while` cannot be a name"),
        ("let a‸ = 1", "b c", "`b c` cannot be a name"),
        ("pri‸nt(1)", "say", "`print` is part of the standard library"),
        ("print(1‸2)", "twelve", "there is no name here that can be changed"),
    ] {
        assert_eq!(editor.ask("rename", marked, json!({ "newName": name })), Err(refusal.into()));
    }
}

#[test]
fn document_symbols() {
    let text = "const N = 1\nstruct P { x: int }\nimpl P { fn get(self) { } }\nfn f(a: int) { }\nlet (u, _) = (1, 2)\ntest \"t\" { }\nfn";
    let symbols = Editor::new().ask("documentSymbol", text, Value::Null).unwrap();
    assert_eq!(each(&symbols, "name"), ["N", "P", "P", "f", "u", "\"t\""]);
    assert_eq!(
        [each(&symbols[1]["children"], "name"), each(&symbols[2]["children"], "detail")],
        [["x"], ["fn get(self)"]]
    );
    assert_eq!((&symbols[3]["range"], &symbols[3]["selectionRange"]), (&range(3, 0, 16), &range(3, 3, 4)));
}

#[test]
fn inlay_hints() {
    let text = "let (π, n) = (3.1, 1)\nlet written: int = 1\nfor i in [[n].map(fn(x) { x > 0 })] { }\nlet beyond = 1";
    let shown =
        json!({ "range": { "start": { "line": 0, "character": 0 }, "end": { "line": 3, "character": 0 } } });
    let hints = Editor::new().ask("inlayHint", text, shown).unwrap();
    assert_eq!(each(&hints, "label"), [": float", ": int", ": bool[]", ": int"]);
    assert_eq!(hints[1]["position"], json!({ "line": 0, "character": 9 }));
}

#[test]
fn formatting() {
    let mut editor = Editor::new();
    let options = json!({ "options": { "tabSize": 4, "insertSpaces": true } });
    let edits = editor.ask("formatting", "print( \"é\",1 )  # kept", options.clone()).unwrap();
    assert_eq!(editor.edited("main.spmd", &edits), "print(\"é\", 1)  # kept\n");
    assert_eq!(editor.ask("formatting", "print(1)\n", options.clone()).unwrap(), json!([]));
    assert_eq!(editor.ask("formatting", "print( 1 +", options).unwrap(), Value::Null);
}

#[test]
fn quick_fixes() {
    let mut editor = Editor::new();
    let text = "let total = [1]\nprint(totla)\ntotal.push(2)";
    for (line, title, fixed) in [
        (1, "Change `totla` to `total`", text.replace("totla", "total")),
        (2, "Change `let` to `var`", text.replace("let", "var")),
    ] {
        let actions = editor
            .ask("codeAction", text, json!({ "range": range(line, 0, 8), "context": { "diagnostics": [] } }))
            .unwrap();
        assert_eq!(each(&actions, "title"), [title]);
        assert_eq!(
            editor.edited("main.spmd", &actions[0]["edit"]["changes"][editor.uri("main.spmd")]),
            fixed
        );
    }
}

#[test]
fn a_quick_fix_fills_in_a_match() {
    let mut editor = Editor::new();
    let head = "enum E { A, B(int), C }\nfn f(e: E) {\n";
    let arm = |case: &str| format!("\n        {case} => fail(\"not written yet\")");
    for (written, filled) in [
        (
            "    match e {}\n}",
            format!("    match e {{{}{}{}\n    }}\n}}", arm("E.A"), arm("E.B(_)"), arm("E.C")),
        ),
        (
            "    match e {\n        E.B(_) => {}\n    }\n}",
            format!("    match e {{\n        E.B(_) => {{}}{}{}\n    }}\n}}", arm("E.A"), arm("E.C")),
        ),
    ] {
        let params = json!({ "range": range(2, 10, 11), "context": { "diagnostics": [] } });
        let actions = editor.ask("codeAction", &format!("{head}{written}"), params).unwrap();
        assert_eq!(
            editor.edited("main.spmd", &actions[0]["edit"]["changes"][editor.uri("main.spmd")]),
            format!("{head}{filled}")
        );
    }
}

#[test]
fn the_variants_of_an_enum_are_completed() {
    let mut editor = Editor::new();
    for code in ["let e = E.‸", "match E.Stop {\nE.‸\n}", "if let E.W‸ = world.recv() {}"] {
        let found =
            editor.ask("completion", &format!("enum E {{ Stop, Work(int) }}\n{code}"), json!({})).unwrap();
        assert_eq!(each(&found, "detail"), ["E.Stop", "E.Work(int)"], "{code}");
    }
}

#[test]
fn any_text_and_any_position_get_an_answer() {
    let mut editor = Editor::new();
    let program = "struct P<T> { é: T }\r\nimpl<T> P<T> { fn f(self, k: int = 1) { } }\nP(\"😀{[1].map(fn(x) { x.y })}\").f(k = &a) # c";
    let texts = program.char_indices().step_by(3).map(|(end, _)| format!("{}‸", &program[..end]));
    let others = ["\0\u{feff}\r".into(), "(".repeat(5000), format!("{}‸", "1+".repeat(5000))];
    for (number, marked) in texts.chain(others).enumerate() {
        let mut params = editor.open("main.spmd", &marked);
        if number % 4 == 0 {
            params["position"] = json!({ "line": number % 3, "character": u32::MAX });
        }
        params["range"] = json!({ "start": { "line": u32::MAX, "character": 0 }, "end": params["position"] });
        params["context"] =
            json!({ "includeDeclaration": true, "diagnostics": [], "triggerKind": 1, "isRetrigger": false });
        params["options"] = json!({ "tabSize": 4, "insertSpaces": true });
        for method in [
            "hover",
            "completion",
            "signatureHelp",
            "definition",
            "references",
            "documentSymbol",
            "inlayHint",
            "formatting",
            "codeAction",
        ] {
            editor
                .request(&format!("textDocument/{method}"), params.clone())
                .unwrap_or_else(|error| panic!("{marked}: {error}"));
        }
    }
    let missing = json!({ "textDocument": { "uri": editor.uri("missing.spmd") }, "position": { "line": 0, "character": 0 } });
    assert_eq!(editor.request("textDocument/hover", missing), Ok(Value::Null));
    assert!(editor.request("textDocument/hover", json!(7)).is_err());
    assert!(editor.request("workspace/unheardOf", Value::Null).is_err());
    editor.notify("textDocument/didChange", json!("nonsense"));
    assert!(
        items(&editor.ask("documentSymbol", "const N = 1", Value::Null).unwrap()).len() == 1
            && editor.quit(true)
    );
}
