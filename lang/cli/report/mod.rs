//! Shows diagnostics on standard error, for people or as JSON.

mod excerpt;
mod human;
mod json;

use std::io;

use spmd_driver::Sources;
use spmd_syntax::Diagnostic;

/// Past this many, the first reports would have scrolled away, and they are the ones to read.
const MOST_SHOWN: usize = 20;

#[derive(Clone, Copy, Default, clap::Args)]
pub struct Reporter {
    /// How errors and warnings are written to standard error
    #[arg(long = "error-format", value_name = "FORMAT", default_value = "human")]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// With the lines of source that they are about
    #[default]
    Human,
    /// One object on each line
    Json,
}

impl Reporter {
    pub fn report(self, sources: &Sources, diagnostics: &[Diagnostic]) {
        crate::output::write_error(&self.render(sources, diagnostics));
    }

    pub fn render(self, sources: &Sources, diagnostics: &[Diagnostic]) -> String {
        match self.format {
            Format::Human => for_people(sources, diagnostics),
            Format::Json => diagnostics.iter().map(|report| json::render(sources, report) + "\n").collect(),
        }
    }
}

/// Text that cannot steer a terminal, with its lines kept.
pub fn harmless(text: &str) -> String {
    text.chars()
        .map(|character| if character == '\n' { character } else { excerpt::harmless(character) })
        .collect()
}

fn for_people(sources: &Sources, diagnostics: &[Diagnostic]) -> String {
    let colour = crate::output::shows_colour(&io::stderr());
    // Warnings give way to errors where not all can be shown.
    let errors = diagnostics.iter().filter(|report| report.is_error()).count();
    let mut room_for_warnings = 0..MOST_SHOWN.saturating_sub(errors);
    let shown = diagnostics.iter().filter(|report| report.is_error() || room_for_warnings.next().is_some());
    let mut parts: Vec<_> =
        shown.take(MOST_SHOWN).map(|report| human::render(sources, report, colour)).collect();
    if let hidden @ 1.. = diagnostics.len() - parts.len() {
        parts.push(format!("… and {hidden} more, which `--error-format json` lists\n"));
    }
    parts.join("\n")
}
