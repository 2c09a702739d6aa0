//! Reads the editor's messages, and hands each to what answers it.

use std::error::Error;
use std::panic::{self, AssertUnwindSafe};

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{self as told, Notification as _};
use lsp_types::request::{self as asked, Request as _};
use serde_json::{Value, json};

use crate::diagnostics::{self, Publisher};
use crate::workspace::Workspace;
use crate::{completion, hover, navigation, outline};

/// Why a request has no answer, in words for the user.
pub type Refusal = String;

type Answer = Result<Value, (ErrorCode, String)>;

pub fn run(connection: Connection) -> Result<(), Box<dyn Error + Send + Sync>> {
    let (id, _) = connection.initialize_start()?;
    let server = json!({ "name": "spmd", "version": env!("CARGO_PKG_VERSION") });
    connection.initialize_finish(id, json!({ "capabilities": capabilities(), "serverInfo": server }))?;
    let (mut workspace, mut publisher) = (Workspace::default(), Publisher::default());
    let mut is_stale = false;
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => return Ok(()),
            Message::Request(Request { id, method, params }) => {
                let failed = || {
                    Err((ErrorCode::InternalError, format!("spmd failed on `{method}`; this is a bug in it")))
                };
                let response =
                    match guarded(|| answer(&mut workspace, &method, params)).unwrap_or_else(failed) {
                        Ok(result) => Response::new_ok(id, result),
                        Err((code, message)) => Response::new_err(id, code as i32, message),
                    };
                connection.sender.send(response.into())?;
            }
            Message::Notification(notification) if notification.method == told::Exit::METHOD => break,
            Message::Notification(notification) => {
                is_stale |= take_note(&mut workspace, notification).is_some()
            }
            Message::Response(_) => {}
        }
        // While more is waiting, the text that would be checked may be out of date already.
        if is_stale && connection.receiver.is_empty() {
            is_stale = false;
            for update in guarded(|| publisher.updates(&mut workspace)).unwrap_or_default() {
                connection
                    .sender
                    .send(Notification::new(told::PublishDiagnostics::METHOD.into(), update).into())?;
            }
        }
    }
    Err("the editor left without asking for a shutdown".into())
}

fn capabilities() -> Value {
    json!({
        "textDocumentSync": { "openClose": true, "change": lsp_types::TextDocumentSyncKind::FULL, "save": true },
        "hoverProvider": true,
        "completionProvider": { "triggerCharacters": ["."] },
        "signatureHelpProvider": { "triggerCharacters": ["(", ","] },
        "definitionProvider": true,
        "referencesProvider": true,
        "documentHighlightProvider": true,
        "renameProvider": { "prepareProvider": true },
        "documentSymbolProvider": true,
        "inlayHintProvider": true,
        "documentFormattingProvider": true,
        "codeActionProvider": { "codeActionKinds": [lsp_types::CodeActionKind::QUICKFIX] },
    })
}

/// A bug in one answer should not cost the user the session.
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

fn answer(workspace: &mut Workspace, method: &str, params: Value) -> Answer {
    match method {
        asked::HoverRequest::METHOD => {
            call::<asked::HoverRequest>(params, |params| Ok(hover::hover(workspace, params)))
        }
        asked::SignatureHelpRequest::METHOD => {
            call::<asked::SignatureHelpRequest>(params, |params| Ok(hover::signature(workspace, params)))
        }
        asked::InlayHintRequest::METHOD => {
            call::<asked::InlayHintRequest>(params, |params| Ok(hover::hints(workspace, params)))
        }
        asked::Completion::METHOD => {
            call::<asked::Completion>(params, |params| Ok(completion::complete(workspace, params)))
        }
        asked::GotoDefinition::METHOD => {
            call::<asked::GotoDefinition>(params, |params| navigation::definition(workspace, params))
        }
        asked::References::METHOD => {
            call::<asked::References>(params, |params| Ok(navigation::references(workspace, params)))
        }
        asked::DocumentHighlightRequest::METHOD => {
            call::<asked::DocumentHighlightRequest>(params, |params| {
                Ok(navigation::highlights(workspace, params))
            })
        }
        asked::PrepareRenameRequest::METHOD => call::<asked::PrepareRenameRequest>(params, |params| {
            navigation::prepare_rename(workspace, params)
        }),
        asked::Rename::METHOD => {
            call::<asked::Rename>(params, |params| navigation::rename(workspace, params))
        }
        asked::DocumentSymbolRequest::METHOD => {
            call::<asked::DocumentSymbolRequest>(params, |params| Ok(outline::symbols(workspace, params)))
        }
        asked::Formatting::METHOD => {
            call::<asked::Formatting>(params, |params| Ok(outline::format(workspace, params)))
        }
        asked::CodeActionRequest::METHOD => {
            call::<asked::CodeActionRequest>(params, |params| Ok(diagnostics::fixes(workspace, params)))
        }
        _ => Err((ErrorCode::MethodNotFound, format!("spmd does not answer `{method}`"))),
    }
}

fn call<R: asked::Request>(
    params: Value,
    handler: impl FnOnce(R::Params) -> Result<R::Result, Refusal>,
) -> Answer {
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
