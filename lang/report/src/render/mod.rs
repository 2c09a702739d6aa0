//! Renders diagnostics, for people or as JSON.

mod excerpt;
mod human;
mod json;

use spmd_project::Sources;
use spmd_syntax::Diagnostic;

/// Past this many, the first reports would have scrolled away, and they are the ones to read.
const MOST_SHOWN: usize = 20;

/// What the place where a report is read can show. The default is plain text, as for a file.
#[derive(Clone, Copy, Default)]
pub struct Look {
    pub has_colour: bool,
    /// In columns. Messages are broken between words to fit.
    pub width: Option<usize>,
}

/// One object on each line.
pub fn as_json(sources: &Sources, diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(|report| json::render(sources, report) + "\n").collect()
}

/// Text that cannot steer a terminal, with its lines kept.
pub fn harmless(text: &str) -> String {
    text.chars()
        .map(|character| if character == '\n' { character } else { excerpt::harmless(character) })
        .collect()
}

pub fn for_people(sources: &Sources, diagnostics: &[Diagnostic], look: Look) -> String {
    // Warnings give way to errors where not all can be shown.
    let errors = diagnostics.iter().filter(|report| report.is_error()).count();
    let mut room_for_warnings = 0..MOST_SHOWN.saturating_sub(errors);
    let shown = diagnostics.iter().filter(|report| report.is_error() || room_for_warnings.next().is_some());
    let mut parts: Vec<_> =
        shown.take(MOST_SHOWN).map(|report| human::render(sources, report, look)).collect();
    if let hidden @ 1.. = diagnostics.len() - parts.len() {
        parts.push(format!("… and {hidden} more, which `--error-format json` lists\n"));
    }
    parts.join("\n")
}
