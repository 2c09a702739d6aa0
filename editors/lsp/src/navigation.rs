//! Follows a name to its declaration and to its other mentions, and renames it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use lsp_types::{
    DocumentHighlight, DocumentHighlightParams, GotoDefinitionParams, GotoDefinitionResponse, Location,
    PrepareRenameResponse, ReferenceParams, RenameParams, TextDocumentPositionParams, TextEdit,
    WorkspaceEdit,
};
use spmd_check::index::{Description, Symbol, SymbolKind};
use spmd_syntax::{FileId, SourceKind, Span, ast};

use crate::workspace::{CheckedFile, Cursor, Rejection, Workspace};

/// The mentions of one symbol in the main file of one view.
struct Mentions {
    path: PathBuf,
    view: Rc<CheckedFile>,
    spans: Vec<Span>,
    /// The one of them that declares it.
    declaration: Option<Span>,
}

pub fn definition(
    workspace: &mut Workspace,
    params: GotoDefinitionParams,
) -> Result<Option<GotoDefinitionResponse>, Rejection> {
    let Some(cursor) = workspace.cursor(&params.text_document_position_params) else { return Ok(None) };
    let Some(span) = describe(&cursor).and_then(|description| description.span) else { return Ok(None) };
    let source = &cursor.view.sources[span.file];
    let path = match &source.path {
        Some(path) => path.clone(),
        None => (workspace.library.path(&source.name, &source.text))
            .map_err(|error| format!("cannot write a copy of the library's `{}`: {error}", source.name))?,
    };
    let range = workspace.lines(&cursor.view, span.file).range(span);
    Ok(workspace.uri(&path).map(|uri| Location::new(uri, range).into()))
}

pub fn references(workspace: &mut Workspace, params: ReferenceParams) -> Option<Vec<Location>> {
    let cursor = workspace.cursor(&params.text_document_position)?;
    let mut locations = Vec::new();
    for Mentions { path, view, spans, declaration } in mentions(workspace, &cursor)? {
        let (uri, lines) = (workspace.uri(&path)?, workspace.lines(&view, view.main().file));
        let wanted =
            spans.into_iter().filter(|&span| params.context.include_declaration || Some(span) != declaration);
        locations.extend(wanted.map(|span| Location::new(uri.clone(), lines.range(span))));
    }
    Some(locations)
}

pub fn highlights(
    workspace: &mut Workspace,
    params: DocumentHighlightParams,
) -> Option<Vec<DocumentHighlight>> {
    let cursor = workspace.cursor(&params.text_document_position_params)?;
    let lines = workspace.lines(&cursor.view, cursor.file());
    let spans = spans_in_main(&cursor.view, cursor.symbol()?.1);
    Some(spans.into_iter().map(|span| DocumentHighlight { range: lines.range(span), kind: None }).collect())
}

pub fn prepare_rename(
    workspace: &mut Workspace,
    params: TextDocumentPositionParams,
) -> Result<Option<PrepareRenameResponse>, Rejection> {
    let Some(cursor) = workspace.cursor(&params) else { return Ok(None) };
    let span = renameable(&cursor)?;
    Ok(Some(PrepareRenameResponse::Range(workspace.lines(&cursor.view, cursor.file()).range(span))))
}

/// Refuses a new name that would change what any name in the files concerned means.
pub fn rename(workspace: &mut Workspace, params: RenameParams) -> Result<Option<WorkspaceEdit>, Rejection> {
    let Some(cursor) = workspace.cursor(&params.text_document_position) else { return Ok(None) };
    renameable(&cursor)?;
    let name = params.new_name;
    if !is_name(&name) {
        return Err(format!("`{name}` cannot be a name"));
    }
    let all = mentions(workspace, &cursor).unwrap_or_default();
    let texts: BTreeMap<_, _> = all.iter().map(|each| (each.path.clone(), each.renamed(&name))).collect();
    let mut changes = Vec::new();
    for Mentions { path, view, spans, .. } in &all {
        if workspace.view_with(path, &texts).is_none_or(|after| !means_the_same(view, &after)) {
            let file = path.file_name().unwrap_or_default().display();
            return Err(format!("`{name}` would clash with another name in {file}"));
        }
        let lines = workspace.lines(view, view.main().file);
        let edits = spans.iter().map(|&span| TextEdit::new(lines.range(span), name.clone()));
        if !spans.is_empty() {
            changes.extend(workspace.uri(path).map(|uri| (uri, edits.collect())));
        }
    }
    Ok(Some(WorkspaceEdit::new(changes.into_iter().collect())))
}

impl Mentions {
    fn renamed(&self, name: &str) -> String {
        let (text, mut renamed, mut done) = (self.view.text(), String::new(), 0);
        for span in &self.spans {
            renamed.extend([&text[done..span.range().start], name]);
            done = span.range().end;
        }
        renamed + &text[done..]
    }
}

fn describe(cursor: &Cursor) -> Option<Description> {
    cursor.view.index().describe(cursor.symbol()?.1)
}

/// The name at the cursor.
fn renameable(cursor: &Cursor) -> Result<Span, Rejection> {
    match cursor.symbol().zip(describe(cursor)) {
        Some((_, Description { name, in_library: true, .. })) => {
            Err(format!("`{name}` is part of the standard library"))
        }
        Some((_, Description { name, kind: SymbolKind::Module, .. })) => {
            Err(format!("`{name}` is named by its file"))
        }
        Some(((span, _), Description { name, .. })) if is_name(&name) => Ok(span),
        _ => Err("there is no name here that can be changed".into()),
    }
}

fn is_name(text: &str) -> bool {
    let parsed = spmd_syntax::parse(FileId::default(), text, SourceKind::User);
    let first = parsed.module.statements().next().map(|statement| &statement.kind);
    let is_whole = matches!(first, Some(ast::StmtKind::Expr(ast::Expr { kind: ast::ExprKind::Name(name), .. })) if name == text);
    is_whole && parsed.diagnostics.is_empty() && !["_", "self"].contains(&text)
}

/// The mentions in each file that may have some. Only files beside a module can import it, so those are searched.
fn mentions(workspace: &mut Workspace, cursor: &Cursor) -> Option<Vec<Mentions>> {
    let (_, symbol) = cursor.symbol()?;
    let description = describe(cursor)?;
    let is_shared = !description.in_library && description.kind != SymbolKind::Module;
    let declaring = description.span.and_then(|span| Some((span, cursor.view.path(span.file)?)));
    let (Some((declared, declaring)), true) = (declaring, is_shared) else {
        let (path, spans) = (cursor.view.path(cursor.file())?.into(), spans_in_main(&cursor.view, symbol));
        return Some(vec![Mentions {
            path,
            view: Rc::clone(&cursor.view),
            spans,
            declaration: description.span,
        }]);
    };
    let paths = neighbours(workspace, declaring, &description.name);
    let in_file = |path: PathBuf| {
        let view = workspace.view(&path)?;
        let (file, _) = view.own_files().find(|(_, each)| *each == declaring)?;
        let (declaration, symbol) = view.index().symbol_at(file, declared.start)?;
        Some(Mentions { spans: spans_in_main(&view, symbol), path, view, declaration: Some(declaration) })
    };
    Some(paths.into_iter().filter_map(in_file).collect())
}

/// The source files in the folder of `declaring` that are open or have `name` in their text.
fn neighbours(workspace: &Workspace, declaring: &Path, name: &str) -> BTreeSet<PathBuf> {
    let entries = declaring.parent().and_then(|folder| folder.read_dir().ok());
    let saved = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    let has_name = |path: &PathBuf| {
        let is_source = path.extension().is_some_and(|extension| extension == "spmd") && path.is_file();
        is_source && spmd_project::read(path).is_ok_and(|file| file.text.contains(name))
    };
    let open = workspace.open_paths().into_iter().filter(|path| path.parent() == declaring.parent());
    saved.filter(has_name).chain(open).collect()
}

fn spans_in_main(view: &CheckedFile, symbol: Symbol) -> Vec<Span> {
    view.index().references(symbol).into_iter().filter(|span| span.file == view.main().file).collect()
}

/// Whether the main files have the same names in the same order, paired up with their meanings in the same way.
fn means_the_same(before: &CheckedFile, after: &CheckedFile) -> bool {
    let pattern = |view: &CheckedFile| {
        let mut numbers = HashMap::new();
        let mentions = view.index().mentions(view.main().file).into_iter().enumerate();
        mentions.map(|(position, (_, symbol))| *numbers.entry(symbol).or_insert(position)).collect::<Vec<_>>()
    };
    let errors = |view: &CheckedFile| view.diagnostics.iter().filter(|report| report.is_error()).count();
    pattern(before) == pattern(after) && errors(after) <= errors(before)
}
