//! What the editor has said that it understands. What it leaves unsaid has the protocol's default.

use lsp_types::{CompletionItemKind, DiagnosticTag, MarkupKind, SymbolKind};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::lines::Encoding;

/// The client's capabilities. Each is read by itself, so that one which is unknown or malformed spoils no other.
pub struct Client(Value);

impl Client {
    pub fn new(capabilities: Value) -> Client {
        Client(capabilities)
    }

    pub fn encoding(&self) -> Encoding {
        let offered = self.list::<String>("/general/positionEncodings");
        let known = |name: &String| Encoding::ALL.into_iter().find(|each| each.name() == name);
        offered.iter().find_map(known).unwrap_or(Encoding::Utf16)
    }

    pub fn hover_markup(&self) -> MarkupKind {
        self.markup("/textDocument/hover/contentFormat")
    }

    pub fn completion_markup(&self) -> MarkupKind {
        self.markup("/textDocument/completion/completionItem/documentationFormat")
    }

    pub fn signature_markup(&self) -> MarkupKind {
        self.markup("/textDocument/signatureHelp/signatureInformation/documentationFormat")
    }

    pub fn takes_label_offsets(&self) -> bool {
        self.has("/textDocument/signatureHelp/signatureInformation/parameterInformation/labelOffsetSupport")
    }

    pub fn takes_nested_symbols(&self) -> bool {
        self.has("/textDocument/documentSymbol/hierarchicalDocumentSymbolSupport")
    }

    pub fn takes_related_information(&self) -> bool {
        self.has("/textDocument/publishDiagnostics/relatedInformation")
    }

    pub fn takes_diagnostic_versions(&self) -> bool {
        self.has("/textDocument/publishDiagnostics/versionSupport")
    }

    pub fn takes_tag(&self, tag: DiagnosticTag) -> bool {
        self.list("/textDocument/publishDiagnostics/tagSupport/valueSet").contains(&tag)
    }

    /// Without this it takes only commands, which cannot carry an edit.
    pub fn takes_code_actions(&self) -> bool {
        self.0.pointer("/textDocument/codeAction/codeActionLiteralSupport").is_some_and(Value::is_object)
    }

    pub fn takes_preferred_actions(&self) -> bool {
        self.has("/textDocument/codeAction/isPreferredSupport")
    }

    pub fn prepares_renames(&self) -> bool {
        self.has("/textDocument/rename/prepareSupport")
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
    fn markup(&self, path: &str) -> MarkupKind {
        self.list(path).into_iter().next().unwrap_or(MarkupKind::PlainText)
    }

    fn has(&self, path: &str) -> bool {
        self.0.pointer(path) == Some(&Value::Bool(true))
    }

    fn list<T: DeserializeOwned>(&self, path: &str) -> Vec<T> {
        let items = self.0.pointer(path).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(|item| T::deserialize(item).ok()).collect()
    }
}
