//! Reads the editor's messages, and hands each to what answers it.

use std::error::Error;
use std::panic::{self, AssertUnwindSafe};

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::CodeActionKind;
use lsp_types::notification::{self as told, Notification as _};
use lsp_types::request::{self as asked, Request as _};
use serde_json::{Value, json};

use crate::client::{self, Client};
use crate::diagnostics::{self, Publisher};
use crate::uri::Spellings;
use crate::workspace::{Rejection, Workspace};
use crate::{completion, hover, navigation, outline};

type RpcResult = Result<Value, (ErrorCode, String)>;

pub fn run(connection: Connection) -> Result<(), Box<dyn Error + Send + Sync>> {
    let (id, mut params) = connection.initialize_start()?;
    let client = Client(params.get_mut("capabilities").map(Value::take).unwrap_or_default());
    let server = json!({ "name": "spmd", "version": env!("CARGO_PKG_VERSION") });
    connection
        .initialize_finish(id, json!({ "capabilities": capabilities(&client), "serverInfo": server }))?;
    let (mut workspace, mut publisher) = (Workspace::new(client), Publisher::default());
    let mut spellings = Spellings::default();
    let mut is_stale = false;
    for message in &connection.receiver {
        match message {
            Message::Request(request) if request.method == asked::Shutdown::METHOD => {
                connection.sender.send(Response::new_ok(request.id, ()).into())?;
                return await_exit(&connection);
            }
            Message::Request(Request { id, method, mut params }) => {
                spellings.escape(&mut params);
                let failed = || {
                    Err((ErrorCode::InternalError, format!("spmd failed on `{method}`; this is a bug in it")))
                };
                let response =
                    match guarded(|| answer(&mut workspace, &method, params)).unwrap_or_else(failed) {
                        Ok(result) => Response::new_ok(id, spellings.restore(result)),
                        Err((code, message)) => Response::new_err(id, code as i32, message),
                    };
                connection.sender.send(response.into())?;
            }
            Message::Notification(notification) if notification.method == told::Exit::METHOD => break,
            Message::Notification(mut notification) => {
                spellings.escape(&mut notification.params);
                is_stale |= take_note(&mut workspace, notification).is_some()
            }
            Message::Response(_) => {}
        }
        // While more is waiting, the text that would be checked may be out of date already.
        if is_stale && connection.receiver.is_empty() {
            is_stale = false;
            for update in guarded(|| publisher.updates(&mut workspace)).unwrap_or_default() {
                let params = spellings.restore(json!(update));
                connection
                    .sender
                    .send(Notification::new(told::PublishDiagnostics::METHOD.into(), params).into())?;
            }
        }
    }
    Err("the editor left without asking for a shutdown".into())
}

/// After a `shutdown` the protocol has every request refused, and every notification but `exit` ignored.
fn await_exit(connection: &Connection) -> Result<(), Box<dyn Error + Send + Sync>> {
    for message in &connection.receiver {
        match message {
            Message::Request(Request { id, .. }) => {
                let message = "the server has been shut down".into();
                let refusal = Response::new_err(id, ErrorCode::InvalidRequest as i32, message);
                connection.sender.send(refusal.into())?;
            }
            Message::Notification(notification) if notification.method == told::Exit::METHOD => break,
            Message::Notification(_) | Message::Response(_) => {}
        }
    }
    Ok(())
}

fn capabilities(client: &Client) -> Value {
    let rename =
        if client.has(client::PREPARED_RENAMES) { json!({ "prepareProvider": true }) } else { json!(true) };
    let actions = if client.takes_code_actions() {
        json!({ "codeActionKinds": [CodeActionKind::QUICKFIX] })
    } else {
        json!(false)
    };
    json!({
        "positionEncoding": client.encoding().to_string(),
        "textDocumentSync": { "openClose": true, "change": lsp_types::TextDocumentSyncKind::FULL, "save": true },
        "hoverProvider": true,
        "completionProvider": { "triggerCharacters": ["."] },
        "signatureHelpProvider": { "triggerCharacters": ["(", ","] },
        "definitionProvider": true,
        "referencesProvider": true,
        "documentHighlightProvider": true,
        "renameProvider": rename,
        "documentSymbolProvider": true,
        "inlayHintProvider": true,
        "documentFormattingProvider": true,
        "codeActionProvider": actions,
    })
}

/// A bug in one answer should not cost the user the session.
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

fn answer(workspace: &mut Workspace, method: &str, params: Value) -> RpcResult {
    /// Calls the handler that is listed for the method. One that cannot refuse has its answer put in `Ok`.
    macro_rules! dispatch {
        ($($request:ident => $($ok:ident)? ($handler:path),)*) => {
            match method {
                $(asked::$request::METHOD => call::<asked::$request>(params, |it| $($ok)?($handler(workspace, it))),)*
                asked::Initialize::METHOD => Err((ErrorCode::InvalidRequest, "the server has been initialised".into())),
                _ => Err((ErrorCode::MethodNotFound, format!("spmd does not answer `{method}`"))),
            }
        };
    }
    dispatch! {
        HoverRequest => Ok(hover::hover),
        SignatureHelpRequest => Ok(hover::signature),
        InlayHintRequest => Ok(hover::hints),
        Completion => Ok(completion::complete),
        GotoDefinition => (navigation::definition),
        References => Ok(navigation::references),
        DocumentHighlightRequest => Ok(navigation::highlights),
        PrepareRenameRequest => (navigation::prepare_rename),
        Rename => (navigation::rename),
        DocumentSymbolRequest => Ok(outline::symbols),
        Formatting => Ok(outline::format),
        CodeActionRequest => Ok(diagnostics::fixes),
    }
}

fn call<R: asked::Request>(
    params: Value,
    handler: impl FnOnce(R::Params) -> Result<R::Result, Rejection>,
) -> RpcResult {
    let params =
        serde_json::from_value(params).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))?;
    handler(params).map(|result| json!(result)).map_err(|refusal| (ErrorCode::RequestFailed, refusal))
}

/// Gives `None` for a notification that changes nothing, or cannot be read.
fn take_note(workspace: &mut Workspace, Notification { method, params }: Notification) -> Option<()> {
    fn read<N: told::Notification>(params: Value) -> Option<N::Params> {
        serde_json::from_value(params).ok()
    }
    match method.as_str() {
        told::DidOpenTextDocument::METHOD => {
            let document = read::<told::DidOpenTextDocument>(params)?.text_document;
            workspace.open(document.uri, document.version, document.text);
        }
        told::DidChangeTextDocument::METHOD => {
            let mut params = read::<told::DidChangeTextDocument>(params)?;
            let whole = params.content_changes.pop().filter(|change| change.range.is_none())?;
            workspace.open(params.text_document.uri, params.text_document.version, whole.text);
        }
        told::DidCloseTextDocument::METHOD => {
            workspace.close(&read::<told::DidCloseTextDocument>(params)?.text_document.uri)
        }
        told::DidSaveTextDocument::METHOD | told::DidChangeWatchedFiles::METHOD => workspace.forget_results(),
        _ => return None,
    }
    Some(())
}
