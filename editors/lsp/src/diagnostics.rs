//! Shows errors and warnings, and offers their fixes.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, CodeActionResponse, DiagnosticRelatedInformation,
    DiagnosticSeverity, DiagnosticTag, Location, NumberOrString, PublishDiagnosticsParams, TextEdit, Uri,
    WorkspaceEdit,
};
use spmd_syntax::{Diagnostic, FileId, Fix, Span};

use crate::client::{self, Client};
use crate::lines::LineIndex;
use crate::uri;
use crate::workspace::{CheckedFile, Workspace};

/// Remembers what the editor shows, so as to tell it only of changes.
#[derive(Default)]
pub struct Publisher {
    shown: BTreeMap<PathBuf, PublishDiagnosticsParams>,
}

/// The files of one view that a report can point into.
struct ReportFiles<'v> {
    main: FileId,
    all: HashMap<FileId, (Uri, LineIndex<'v>)>,
}

impl Publisher {
    /// An open file's reports come from checking it as a main file, and another's from a file that imports it.
    pub fn updates(&mut self, workspace: &mut Workspace) -> Vec<PublishDiagnosticsParams> {
        let mut current = BTreeMap::new();
        for path in workspace.open_paths() {
            let Some(view) = workspace.view(&path) else { continue };
            let files = ReportFiles::new(workspace, &view);
            for (file, path) in view
                .own_files()
                .filter(|&(file, path)| file == files.main || workspace.document(path).is_none())
            {
                let reports = view.diagnostics.iter().filter(|report| files.place(report).file == file);
                let diagnostics: Vec<_> =
                    reports.map(|report| files.convert(report, &workspace.client)).collect();
                let version = workspace.document(path).map(|document| document.version);
                if let Some(uri) = workspace.uri(path)
                    && (file == files.main || !diagnostics.is_empty())
                {
                    current.insert(path.to_owned(), PublishDiagnosticsParams { uri, diagnostics, version });
                }
            }
        }
        let gone = self.shown.iter().filter(|(path, _)| !current.contains_key(*path));
        let cleared =
            gone.map(|(_, shown)| PublishDiagnosticsParams::new(shown.uri.clone(), Vec::new(), None));
        let changed =
            current.iter().filter(|&(path, now)| self.shown.get(path) != Some(now)).map(|(_, now)| {
                PublishDiagnosticsParams {
                    version: if workspace.client.has(client::DIAGNOSTIC_VERSIONS) {
                        now.version
                    } else {
                        None
                    },
                    ..now.clone()
                }
            });
        let updates = cleared.chain(changed).collect();
        self.shown = current;
        updates
    }
}

pub fn fixes(workspace: &mut Workspace, params: CodeActionParams) -> Option<CodeActionResponse> {
    let covers_fixes =
        |kind: &CodeActionKind| [CodeActionKind::EMPTY, CodeActionKind::QUICKFIX].contains(kind);
    let is_wanted = params.context.only.is_none_or(|kinds| kinds.iter().any(covers_fixes));
    if !is_wanted || !workspace.client.takes_code_actions() {
        return Some(Vec::new());
    }
    let view = workspace.view(&uri::to_path(&params.text_document.uri))?;
    let files = ReportFiles::new(workspace, &view);
    let (_, lines) = files.all.get(&files.main)?;
    let (start, end) = (lines.offset(params.range.start), lines.offset(params.range.end));
    let action = |report: &Diagnostic| {
        let (place, fix) = (files.place(report), report.fix.as_ref()?);
        if place.file != files.main || end < place.start || place.end < start {
            return None;
        }
        let Location { uri, range } = files.locate(fix.span)?;
        let text = &view.sources[fix.span.file].text;
        let title = match (&text[fix.span.range()], fix.replacement.as_str()) {
            (old, new) if old.contains('\n') || new.contains('\n') => report.help.clone()?,
            ("", new) => format!("Insert `{new}`"),
            (old, "") => format!("Remove `{old}`"),
            (old, new) => format!("Change `{old}` to `{new}`"),
        };
        let action = CodeAction {
            title,
            kind: Some(CodeActionKind::QUICKFIX),
            diagnostics: Some(vec![files.convert(report, &workspace.client)]),
            edit: Some(WorkspaceEdit::new([(uri, vec![TextEdit::new(range, indented(text, fix))])].into())),
            is_preferred: workspace.client.has(client::PREFERRED_ACTIONS).then(|| report.is_error()),
            ..CodeAction::default()
        };
        Some(action.into())
    };
    Some(view.diagnostics.iter().filter_map(action).collect())
}

/// A fix that adds lines has no indentation of its own. They get that of the line before, or more inside its braces.
fn indented(text: &str, fix: &Fix) -> String {
    if !fix.span.range().is_empty() {
        return fix.replacement.clone();
    }
    let (before, after) = text.split_at(fix.span.start as usize);
    let line = before.rsplit('\n').next().unwrap_or_default();
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let margin = format!("{line_end}{}", &line[..line.len() - line.trim_start().len()]);
    if line.matches('{').count() <= line.matches('}').count() || !fix.replacement.contains('\n') {
        return fix.replacement.replace('\n', &margin);
    }
    let closes = after.trim_start_matches(' ').starts_with('}');
    fix.replacement.replace('\n', &format!("{margin}    ")) + if closes { &margin } else { "" }
}

impl<'v> ReportFiles<'v> {
    fn new(workspace: &Workspace, view: &'v CheckedFile) -> ReportFiles<'v> {
        let describe = |(file, path)| Some((file, (workspace.uri(path)?, workspace.lines(view, file))));
        ReportFiles { main: view.main().file, all: view.own_files().filter_map(describe).collect() }
    }

    /// A report with no place in these files is shown at the start of the main one.
    fn place(&self, report: &Diagnostic) -> Span {
        let first =
            report.labels.first().map(|label| label.span).filter(|span| self.all.contains_key(&span.file));
        first.unwrap_or(Span { file: self.main, start: 0, end: 0 })
    }

    fn locate(&self, span: Span) -> Option<Location> {
        let (uri, lines) = self.all.get(&span.file)?;
        Some(Location::new(uri.clone(), lines.range(span)))
    }

    fn convert(&self, report: &Diagnostic, client: &Client) -> lsp_types::Diagnostic {
        let related = report.labels.iter().skip(1).filter_map(|label| {
            Some(DiagnosticRelatedInformation {
                location: self.locate(label.span)?,
                message: label.message.clone(),
            })
        });
        let (related, in_message): (Vec<_>, Vec<_>) =
            related.partition(|_| client.has(client::RELATED_INFORMATION));
        let in_message = in_message.into_iter().map(|DiagnosticRelatedInformation { location, message }| {
            let path = uri::to_path(&location.uri);
            let file = path.file_name().unwrap_or_default().display();
            format!("{file}:{}: {message}", location.range.start.line + 1)
        });
        let label =
            report.labels.first().map(|label| label.message.clone()).filter(|message| !message.is_empty());
        let notes = report.notes.iter().map(|note| format!("note: {note}"));
        let help = report.help.iter().map(|help| format!("help: {help}"));
        let mut message = vec![report.message.clone()];
        message.extend(label.into_iter().chain(in_message).chain(notes).chain(help));
        let is_faded =
            matches!(report.code, "unused" | "unreachable") && client.takes_tag(DiagnosticTag::UNNECESSARY);
        lsp_types::Diagnostic {
            range: self.locate(self.place(report)).map(|location| location.range).unwrap_or_default(),
            severity: Some(if report.is_error() {
                DiagnosticSeverity::ERROR
            } else {
                DiagnosticSeverity::WARNING
            }),
            code: Some(NumberOrString::String(report.code.into())),
            source: Some("spmd".into()),
            message: message.join("\n"),
            related_information: Some(related).filter(|related| !related.is_empty()),
            tags: is_faded.then(|| vec![DiagnosticTag::UNNECESSARY]),
            ..lsp_types::Diagnostic::default()
        }
    }
}
