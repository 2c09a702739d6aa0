//! Tests of the server through the protocol, over a connection in memory.

mod protocol;
mod requests;

use std::collections::BTreeMap;
use std::fs;
use std::thread::{self, JoinHandle};

use lsp_server::{Connection, Message, Notification, Request};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::lines::{Encoding, LineIndex};
use crate::uri;

/// Marks the cursor in a text.
const CURSOR: char = '‸';

/// An editor with a folder of its own.
struct Editor {
    connection: Connection,
    server: JoinHandle<bool>,
    folder: TempDir,
    /// The server's capabilities.
    offered: Value,
    requests: i32,
    texts: BTreeMap<String, String>,
    /// The latest diagnostics of each file.
    shown: BTreeMap<String, Value>,
}

impl Editor {
    /// One that takes all that the server can send.
    fn new() -> Editor {
        let (markdown, kinds) =
            (json!(["markdown", "plaintext"]), json!({ "valueSet": Vec::from_iter(1..=26) }));
        let signature = json!({ "documentationFormat": markdown, "parameterInformation": { "labelOffsetSupport": true } });
        Editor::with(json!({ "textDocument": {
            "hover": { "contentFormat": markdown },
            "completion": { "completionItem": { "documentationFormat": markdown }, "completionItemKind": kinds },
            "signatureHelp": { "signatureInformation": signature },
            "documentSymbol": { "hierarchicalDocumentSymbolSupport": true, "symbolKind": kinds },
            "publishDiagnostics": { "relatedInformation": true, "tagSupport": { "valueSet": [1, 2] } },
            "codeAction": { "codeActionLiteralSupport": { "codeActionKind": { "valueSet": ["quickfix"] } } },
            "rename": { "prepareSupport": true },
        } }))
    }

    fn with(capabilities: Value) -> Editor {
        let (connection, other_end) = Connection::memory();
        let server = thread::spawn(|| crate::serve(other_end).is_ok());
        let folder = TempDir::with_prefix("a földer #").unwrap();
        let mut editor = Editor {
            connection,
            server,
            folder,
            offered: Value::Null,
            requests: 0,
            texts: BTreeMap::new(),
            shown: BTreeMap::new(),
        };
        let answer = editor.request("initialize", json!({ "capabilities": capabilities })).unwrap();
        assert_eq!(answer["serverInfo"]["name"], "spmd");
        editor.offered = answer["capabilities"].clone();
        editor.notify("initialized", json!({}));
        editor
    }

    /// Whether the server ended well.
    fn quit(mut self, shut_down: bool) -> bool {
        if shut_down {
            self.request("shutdown", Value::Null).unwrap();
        }
        self.notify("exit", Value::Null);
        self.server.join().unwrap()
    }

    fn uri(&self, name: &str) -> String {
        if name.contains(':') {
            name.into()
        } else {
            uri::from_path(&self.folder.path().join(name)).unwrap().to_string()
        }
    }

    /// Writes a file without opening it.
    fn save(&mut self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
        self.texts.insert(self.uri(name), text.into());
    }

    /// Opens a file with this text, and gives the parameters of a request at its cursor.
    fn open(&mut self, name: &str, marked: &str) -> Value {
        let (uri, text) = (self.uri(name), marked.replace(CURSOR, ""));
        let position =
            LineIndex::new(&text, Encoding::Utf16, false).position(marked.find(CURSOR).unwrap_or(0) as u32);
        self.notify(
            "textDocument/didOpen",
            json!({ "textDocument": { "uri": uri, "languageId": "spmd", "version": 1, "text": text } }),
        );
        self.texts.insert(uri.clone(), text);
        json!({ "textDocument": { "uri": uri }, "position": position })
    }

    fn change(&mut self, name: &str, text: &str) {
        let document = json!({ "uri": self.uri(name), "version": 2 });
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": [{ "text": text }] }),
        );
        self.texts.insert(self.uri(name), text.into());
    }

    fn notify(&self, method: &str, params: Value) {
        self.connection.sender.send(Notification::new(method.into(), params).into()).unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.requests += 1;
        self.connection
            .sender
            .send(Request::new(self.requests.into(), method.into(), params).into())
            .unwrap();
        loop {
            match self.connection.receiver.recv().unwrap() {
                Message::Response(response) => {
                    return response.response_result.map_err(|error| error.message);
                }
                message => self.show(message),
            }
        }
    }

    /// Asks about the cursor in a new text of `main.spmd`.
    fn ask(&mut self, method: &str, marked: &str, more: Value) -> Result<Value, String> {
        let mut params = self.open("main.spmd", marked);
        params.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        self.request(&format!("textDocument/{method}"), params)
    }

    /// Reads on until the diagnostics of a file have these first lines, and gives them.
    fn expect_diagnostics(&mut self, name: &str, messages: &[&str]) -> Value {
        let uri = self.uri(name);
        loop {
            let first_line =
                |each: &Value| each["message"].as_str().unwrap().lines().next().unwrap().to_owned();
            if let Some(shown) =
                self.shown.get(&uri).filter(|shown| items(shown).map(first_line).eq(messages.iter().copied()))
            {
                return shown.clone();
            }
            // The limit only keeps a failure from hanging.
            let message = self.connection.receiver.recv_timeout(std::time::Duration::from_secs(120));
            self.show(message.unwrap_or_else(|_| panic!("wanted {messages:?}, and have {:#?}", self.shown)));
        }
    }

    fn show(&mut self, message: Message) {
        let Message::Notification(Notification { params, .. }) = message else {
            panic!("{message:?} is out of turn")
        };
        self.shown.insert(params["uri"].as_str().unwrap().into(), params["diagnostics"].clone());
    }

    /// The text of a file after these edits.
    fn edited(&self, name: &str, edits: &Value) -> String {
        let text = &self.texts[&self.uri(name)];
        let offset = |position: &Value| {
            LineIndex::new(text, Encoding::Utf16, false)
                .offset(serde_json::from_value(position.clone()).unwrap()) as usize
        };
        let mut edited = text.clone();
        for edit in items(edits).rev() {
            edited.replace_range(
                offset(&edit["range"]["start"])..offset(&edit["range"]["end"]),
                edit["newText"].as_str().unwrap(),
            );
        }
        edited
    }
}

fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().unwrap_or_else(|| panic!("{list} is not a list")).iter()
}

/// One string field of each item.
fn each<'v>(list: &'v Value, field: &str) -> Vec<&'v str> {
    items(list).map(|item| item[field].as_str().unwrap()).collect()
}

fn range(line: u32, start: u32, end: u32) -> Value {
    json!({ "start": { "line": line, "character": start }, "end": { "line": line, "character": end } })
}
