//! How the server fits itself to an editor: its capabilities, its spelling of URIs, and its way of leaving.

use lsp_server::{Message, Request};
use serde_json::{Value, json};

use super::{Editor, each, items, range};

#[test]
fn requests_after_a_shutdown_are_invalid() {
    let mut editor = Editor::new();
    editor.request("shutdown", Value::Null).unwrap();
    editor.open("main.spmd", "print(typo)");
    for method in ["textDocument/hover", "shutdown"] {
        editor.connection.sender.send(Request::new(9.into(), method.into(), json!({})).into()).unwrap();
        let Ok(Message::Response(response)) = editor.connection.receiver.recv() else {
            panic!("no response")
        };
        assert_eq!(response.response_result.unwrap_err().code, -32600);
    }
    assert!(editor.quit(false));
}

#[test]
fn a_document_keeps_the_editors_spelling_of_its_uri() {
    let mut editor = Editor::new();
    let signs = if cfg!(windows) { ["{x}^`", "c#"] } else { ["{x}|^`\"<>\\", "c#?"] };
    for folder in ["run[1]", "a b", "größe", "50%"].into_iter().chain(signs) {
        let path = editor.folder.path().join(folder);
        std::fs::create_dir(&path).unwrap();
        std::fs::write(path.join("beside.spmd"), "pub const A = 1").unwrap();
        let parts = path.to_str().unwrap().split(std::path::is_separator).filter(|part| !part.is_empty());
        let uri = format!("file:///{}/main.spmd", Vec::from_iter(parts).join("/"));
        let mut at = editor.open(&uri, "import beside\nlet ‸x = beside.A\nprint(x, typo)");
        editor.expect_diagnostics(&uri, &["`typo` is not defined"]);
        assert_eq!(editor.request("textDocument/definition", at.clone()).unwrap()["uri"], uri);
        at["newName"] = json!("y");
        assert_eq!(items(&editor.request("textDocument/rename", at).unwrap()["changes"][&uri]).len(), 2);
    }
}

#[test]
fn positions_are_in_the_first_encoding_that_both_know() {
    for (offered, chosen, start) in [
        (json!(["utf-8", "utf-16"]), "utf-8", 19),
        (json!(["ebcdic", "utf-32"]), "utf-32", 13),
        (json!(7), "utf-16", 14),
    ] {
        let mut editor = Editor::with(json!({ "general": { "positionEncodings": offered } }));
        assert_eq!(editor.offered["positionEncoding"], chosen);
        let mut at = editor.open("main.spmd", "\u{feff}print(\"é😀\", x, PI)");
        let shown = editor.expect_diagnostics("main.spmd", &["`x` is not defined"]);
        assert_eq!(shown[0]["range"], range(0, start, start + 1));
        at["position"]["character"] = json!(start + 3);
        assert_eq!(
            editor.request("textDocument/hover", at).unwrap()["range"],
            range(0, start + 3, start + 5)
        );
    }
}

#[test]
fn an_editor_without_capabilities_gets_the_plainest_answers() {
    let mut editor = Editor::with(json!({}));
    assert_eq!(
        (&editor.offered["renameProvider"], &editor.offered["codeActionProvider"]),
        (&json!(true), &json!(false))
    );

    let hover = editor.ask("hover", "world.‸barrier()", Value::Null).unwrap();
    assert_eq!(hover["contents"]["kind"], "plaintext");
    assert!(!hover["contents"]["value"].as_str().unwrap().contains("```"));

    let help = editor.ask("signatureHelp", "sleep(‸)", Value::Null).unwrap();
    assert_eq!(each(&help["signatures"][0]["parameters"], "label"), ["seconds: float"]);
    assert!(help["signatures"][0]["documentation"].is_string());

    for item in items(&editor.ask("completion", "‸", Value::Null).unwrap()) {
        assert!(item["kind"].as_u64().unwrap() <= 18 && !item["documentation"].is_object(), "{item}");
    }

    let symbols = editor.ask("documentSymbol", "struct Body { mass: float }", Value::Null).unwrap();
    assert_eq!(each(&symbols, "name"), ["Body", "mass"]);
    assert_eq!((&symbols[0]["kind"], &symbols[1]["containerName"]), (&json!(5), &json!("Body")));
    assert_eq!(symbols[1]["location"]["range"], range(0, 14, 25));

    let asked = json!({ "range": range(0, 0, 11), "context": { "diagnostics": [] } });
    assert_eq!(editor.ask("codeAction", "print(True)", asked), Ok(json!([])));

    editor.change("main.spmd", "fail(\"stop\")\nprint(1)");
    let shown = &editor.expect_diagnostics("main.spmd", &["this code never runs"])[0];
    assert_eq!(shown["message"], "this code never runs\nmain.spmd:1: nothing goes on past here");
    assert!(shown["relatedInformation"].is_null() && shown["tags"].is_null());
}

#[test]
fn markup_follows_the_editors_preference() {
    let mut editor =
        Editor::with(json!({ "textDocument": { "hover": { "contentFormat": ["plaintext", "markdown"] } } }));
    assert_eq!(editor.ask("hover", "print(‸PI)", Value::Null).unwrap()["contents"]["kind"], "plaintext");
}

#[test]
fn only_the_kinds_of_action_that_are_asked_for_are_offered() {
    let mut editor = Editor::new();
    for (only, count) in [("quickfix", 1), ("source.organizeImports", 0)] {
        let asked = json!({ "range": range(0, 0, 11), "context": { "diagnostics": [], "only": [only] } });
        assert_eq!(items(&editor.ask("codeAction", "print(True)", asked).unwrap()).len(), count);
    }
}
