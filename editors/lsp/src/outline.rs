//! The answers that need only a file's syntax: its outline, and its tidy form.

use itertools::Itertools;
use lsp_types::{
    DocumentFormattingParams, DocumentSymbol, DocumentSymbolParams, DocumentSymbolResponse, Location,
    SymbolInformation, SymbolKind, TextEdit, Uri,
};
use spmd_syntax::{Span, ast};

use crate::client::{self, Client};
use crate::lines::LineIndex;
use crate::uri;
use crate::workspace::{CheckedFile, Workspace};

struct SymbolCollector<'v> {
    client: &'v Client,
    view: &'v CheckedFile,
    lines: LineIndex<'v>,
}

pub fn symbols(workspace: &mut Workspace, params: DocumentSymbolParams) -> Option<DocumentSymbolResponse> {
    let view = workspace.view(&uri::to_path(&params.text_document.uri))?;
    let outline = SymbolCollector {
        client: &workspace.client,
        view: &view,
        lines: workspace.lines(&view, view.main().file),
    };
    let mut symbols = Vec::new();
    for entry in &view.main().ast.entries {
        match entry {
            ast::TopLevel::Item(item) => symbols.extend(outline.item(item)),
            ast::TopLevel::Statement(ast::Stmt { kind: ast::StmtKind::Let { pattern, .. }, span }) => {
                outline.variables(pattern, *span, &mut symbols)
            }
            ast::TopLevel::Statement(_) => {}
        }
    }
    if workspace.client.has(client::NESTED_SYMBOLS) {
        return Some(symbols.into());
    }
    Some(flatten(&symbols, None, &params.text_document.uri).into())
}

#[expect(deprecated, reason = "the field has to be filled in")]
fn flatten(symbols: &[DocumentSymbol], container: Option<&str>, uri: &Uri) -> Vec<SymbolInformation> {
    let mut flat = Vec::new();
    for DocumentSymbol { name, kind, range, children, .. } in symbols {
        flat.push(SymbolInformation {
            name: name.clone(),
            kind: *kind,
            tags: None,
            deprecated: None,
            location: Location::new(uri.clone(), *range),
            container_name: container.map(String::from),
        });
        flat.extend(flatten(children.as_deref().unwrap_or_default(), Some(name), uri));
    }
    flat
}

/// A text that does not parse is left as it is.
pub fn format(workspace: &mut Workspace, params: DocumentFormattingParams) -> Option<Vec<TextEdit>> {
    let view = workspace.view(&uri::to_path(&params.text_document.uri))?;
    let (file, text) = (view.main().file, view.text());
    let tidy = spmd_syntax::format(file, text).ok()?;
    let whole = workspace.lines(&view, file).range(Span { file, start: 0, end: text.len() as u32 });
    Some((tidy != text).then(|| TextEdit::new(whole, tidy)).into_iter().collect())
}

impl SymbolCollector<'_> {
    fn item(&self, item: &ast::Item) -> Option<DocumentSymbol> {
        let (name, kind, children): (Span, _, Vec<_>) = match &item.kind {
            ast::ItemKind::Import(_) => return None,
            ast::ItemKind::Constant(constant) => (constant.name.span, SymbolKind::CONSTANT, Vec::new()),
            ast::ItemKind::Function(function) => return self.function(function, SymbolKind::FUNCTION),
            ast::ItemKind::Handle(handle) => (handle.name.span, SymbolKind::CLASS, Vec::new()),
            ast::ItemKind::Test(test) => (test.name.span, SymbolKind::EVENT, Vec::new()),
            ast::ItemKind::Struct(syntax) => {
                let field = |field: &ast::Field| {
                    self.symbol(field.name.span, SymbolKind::FIELD, field.name.span.to(field.ty.span))
                };
                (syntax.name.span, SymbolKind::STRUCT, syntax.fields.iter().filter_map(field).collect())
            }
            ast::ItemKind::Enum(syntax) => {
                let variant =
                    |each: &ast::Variant| self.symbol(each.name.span, SymbolKind::ENUM_MEMBER, each.span);
                (syntax.name.span, SymbolKind::ENUM, syntax.variants.iter().filter_map(variant).collect())
            }
            ast::ItemKind::Impl(block) => {
                let methods =
                    block.methods.iter().filter_map(|method| self.function(method, SymbolKind::METHOD));
                (block.target.span, SymbolKind::OBJECT, methods.collect())
            }
        };
        Some(DocumentSymbol { children: Some(children), ..self.symbol(name, kind, item.span)? })
    }

    fn function(&self, function: &ast::Function, kind: SymbolKind) -> Option<DocumentSymbol> {
        let signature = self.view.text()[function.signature.range()].split_whitespace().join(" ");
        Some(DocumentSymbol {
            detail: Some(signature),
            ..self.symbol(function.name.span, kind, function.span)?
        })
    }

    fn variables(&self, pattern: &ast::Pattern, statement: Span, symbols: &mut Vec<DocumentSymbol>) {
        match &pattern.kind {
            ast::PatternKind::Name(_) => {
                symbols.extend(self.symbol(pattern.span, SymbolKind::VARIABLE, statement))
            }
            ast::PatternKind::Tuple(parts) | ast::PatternKind::Array(parts) => {
                parts.iter().for_each(|part| self.variables(part, statement, symbols));
            }
            _ => {}
        }
    }

    /// Editors refuse a symbol without a name, and one whose name lies outside it.
    #[expect(deprecated, reason = "the field has to be filled in")]
    fn symbol(&self, name: Span, kind: SymbolKind, whole: Span) -> Option<DocumentSymbol> {
        let whole = Span { start: whole.start.min(name.start), end: whole.end.max(name.end), ..whole };
        Some(DocumentSymbol {
            name: Some(self.view.text()[name.range()].trim()).filter(|name| !name.is_empty())?.into(),
            detail: None,
            kind: self.client.symbol_kind(kind),
            tags: None,
            deprecated: None,
            range: self.lines.range(whole),
            selection_range: self.lines.range(name),
            children: None,
        })
    }
}
