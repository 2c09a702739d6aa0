//! Offers what could be typed at the cursor.

use lsp_types::{CompletionItem, CompletionItemKind, CompletionParams, CompletionResponse};
use spmd_check::index::{Description, SymbolKind};
use spmd_project::completion::{self, Suggestion};
use spmd_syntax::SourceKind;

use crate::client::{self, Client};
use crate::hover::{OpenCall, documentation};
use crate::workspace::{Cursor, Workspace};

pub fn complete(workspace: &mut Workspace, params: CompletionParams) -> Option<CompletionResponse> {
    let cursor = workspace.cursor(&params.text_document_position)?;
    let mut items = if is_in_prose(&cursor) { Vec::new() } else { candidates(&cursor, &workspace.client) };
    // Editors sort by this, and the nearest candidates were found first.
    items.iter_mut().enumerate().for_each(|(position, item)| item.sort_text = Some(format!("{position:06}")));
    Some(items.into())
}

fn candidates(cursor: &Cursor, client: &Client) -> Vec<CompletionItem> {
    let mut items = Vec::new();
    if completion::before_word(cursor.before()).trim_end().ends_with(['(', ','])
        && let Some(call) = OpenCall::at(cursor)
    {
        items.extend(call.nameable().filter(|(name, _)| !name.is_empty()).map(|(name, written)| {
            CompletionItem {
                detail: Some(written.clone()),
                insert_text: Some(format!("{name} = ")),
                filter_text: Some(name.clone()),
                ..plain(&format!("{name} ="), CompletionItemKind::PROPERTY)
            }
        }));
    }
    let found = completion::candidates(cursor.view.index(), cursor.file(), cursor.before(), Vec::new());
    items.extend(found.into_iter().map(|each| match each {
        Suggestion::Symbol(description) => described(*description, client),
        Suggestion::Module(name) => plain(name, CompletionItemKind::MODULE),
        Suggestion::Keyword(word) => plain(word, CompletionItemKind::KEYWORD),
    }));
    items
}

/// Whether the cursor is in a comment, or in a string and outside its braces.
fn is_in_prose(cursor: &Cursor) -> bool {
    let (text, offset) = (cursor.view.text(), cursor.offset);
    let line = cursor.before().rsplit('\n').next().unwrap_or_default();
    let in_comment = || {
        let comments = spmd_syntax::parse(cursor.file(), text, SourceKind::Library).comments;
        comments.iter().any(|comment| comment.start < offset && offset <= comment.end)
    };
    let in_string = || {
        let around = cursor.view.index().type_at(cursor.file(), offset).map(|(span, _)| span);
        around.is_some_and(|span| {
            span.start < offset
                && text[span.range()].starts_with('"')
                && !line.ends_with('{')
                && !line.ends_with('.')
        })
    };
    (line.contains('#') && in_comment()) || in_string()
}

fn described(description: Description, client: &Client) -> CompletionItem {
    let kind = match description.kind {
        SymbolKind::Function => CompletionItemKind::FUNCTION,
        SymbolKind::Method => CompletionItemKind::METHOD,
        SymbolKind::Field => CompletionItemKind::FIELD,
        SymbolKind::Variant => CompletionItemKind::ENUM_MEMBER,
        SymbolKind::Constant => CompletionItemKind::CONSTANT,
        SymbolKind::Type => CompletionItemKind::STRUCT,
        SymbolKind::Module => CompletionItemKind::MODULE,
        SymbolKind::Variable => CompletionItemKind::VARIABLE,
        SymbolKind::TypeParameter => CompletionItemKind::TYPE_PARAMETER,
    };
    CompletionItem {
        documentation: documentation(&description, client.markup(client::COMPLETION_FORMAT)),
        detail: Some(description.declaration),
        ..plain(&description.name, client.completion_kind(kind))
    }
}

fn plain(label: &str, kind: CompletionItemKind) -> CompletionItem {
    CompletionItem { label: label.into(), kind: Some(kind), ..CompletionItem::default() }
}
