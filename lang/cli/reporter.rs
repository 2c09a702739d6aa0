//! Shows diagnostics on standard error, in the format that the command line asks for.

use std::path::Path;
use std::process::ExitCode;

use spmd_check::CheckOptions;
use spmd_project::{Overlay, Runnable, Sources};
use spmd_report::render;
use spmd_syntax::Diagnostic;

use crate::{output, status};

#[derive(Clone, Copy, Default, clap::Args)]
pub struct Reporter {
    /// How errors and warnings are written to standard error
    #[arg(long = "error-format", value_name = "FORMAT", default_value = "human")]
    format: ErrorFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum ErrorFormat {
    /// With the lines of source that they are about
    #[default]
    Human,
    /// One object on each line
    Json,
}

impl Reporter {
    pub fn report(self, sources: &Sources, diagnostics: &[Diagnostic]) {
        output::write_error(&self.render(sources, diagnostics));
    }

    /// Shows a report that points into no source, and gives back the `status`.
    pub fn fail(self, report: Diagnostic, status: u8) -> ExitCode {
        self.report(&Sources::default(), &[report]);
        status.into()
    }

    pub fn render(self, sources: &Sources, diagnostics: &[Diagnostic]) -> String {
        match self.format {
            ErrorFormat::Human => output::for_people(sources, diagnostics),
            ErrorFormat::Json => render::as_json(sources, diagnostics),
        }
    }

    /// Checks a file and reports on it. If it has no errors, `command` gives the exit status or refuses.
    pub fn with_program(
        self,
        file: &Path,
        options: CheckOptions,
        command: impl FnOnce(Runnable) -> Result<u8, Box<Diagnostic>>,
    ) -> u8 {
        let analysis = spmd_project::analyse(file, &Overlay::default(), options);
        self.report(&analysis.sources, &analysis.diagnostics);
        analysis.runnable().map_or(Ok(status::REFUSED), command).unwrap_or_else(|refusal| {
            self.report(&analysis.sources, &[*refusal]);
            status::REFUSED
        })
    }
}
