//! What the editor has said that it understands. What it leaves unsaid has the protocol's default.

use lsp_types::{CompletionItemKind, DiagnosticTag, MarkupKind, SymbolKind};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::lines::Encoding;

// Where it says so among its capabilities.
pub const LABEL_OFFSETS: &str =
    "/textDocument/signatureHelp/signatureInformation/parameterInformation/labelOffsetSupport";
pub const NESTED_SYMBOLS: &str = "/textDocument/documentSymbol/hierarchicalDocumentSymbolSupport";
pub const RELATED_INFORMATION: &str = "/textDocument/publishDiagnostics/relatedInformation";
pub const DIAGNOSTIC_VERSIONS: &str = "/textDocument/publishDiagnostics/versionSupport";
pub const PREFERRED_ACTIONS: &str = "/textDocument/codeAction/isPreferredSupport";
pub const PREPARED_RENAMES: &str = "/textDocument/rename/prepareSupport";
pub const HOVER_FORMAT: &str = "/textDocument/hover/contentFormat";
pub const COMPLETION_FORMAT: &str = "/textDocument/completion/completionItem/documentationFormat";
pub const SIGNATURE_FORMAT: &str = "/textDocument/signatureHelp/signatureInformation/documentationFormat";

/// The client's capabilities. Each is read by itself, so that one which is unknown or malformed spoils no other.
#[derive(Default)]
pub struct Client(pub Value);

impl Client {
    pub fn encoding(&self) -> Encoding {
        let offered = self.list::<String>("/general/positionEncodings");

        offered.iter().find_map(|name| name.parse().ok()).unwrap_or(Encoding::Utf16)
    }

    pub fn takes_tag(&self, tag: DiagnosticTag) -> bool {
        self.list("/textDocument/publishDiagnostics/tagSupport/valueSet").contains(&tag)
    }

    /// Without this it takes only commands, which cannot carry an edit.
    pub fn takes_code_actions(&self) -> bool {
        self.0.pointer("/textDocument/codeAction/codeActionLiteralSupport").is_some_and(Value::is_object)
    }

    /// `kind`, or else the nearest from the first version of the protocol, which every client knows.
    pub fn symbol_kind(&self, kind: SymbolKind) -> SymbolKind {
        match kind {
            _ if self.list("/textDocument/documentSymbol/symbolKind/valueSet").contains(&kind) => kind,
            SymbolKind::STRUCT | SymbolKind::OBJECT => SymbolKind::CLASS,
            SymbolKind::EVENT => SymbolKind::FUNCTION,
            _ => kind,
        }
    }

    /// As [`Client::symbol_kind`].
    pub fn completion_kind(&self, kind: CompletionItemKind) -> CompletionItemKind {
        match kind {
            _ if self.list("/textDocument/completion/completionItemKind/valueSet").contains(&kind) => kind,
            CompletionItemKind::STRUCT | CompletionItemKind::TYPE_PARAMETER => CompletionItemKind::CLASS,
            CompletionItemKind::CONSTANT => CompletionItemKind::VARIABLE,
            _ => kind,
        }
    }

    /// The one that it prefers.
    pub fn markup(&self, path: &str) -> MarkupKind {
        self.list(path).into_iter().next().unwrap_or(MarkupKind::PlainText)
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.pointer(path) == Some(&Value::Bool(true))
    }

    fn list<T: DeserializeOwned>(&self, path: &str) -> Vec<T> {
        let items = self.0.pointer(path).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(|item| T::deserialize(item).ok()).collect()
    }
}
