//! `spmd fmt`: rewrites source files in the one style.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use spmd_project::{FileText, Sources};
use spmd_report::render::harmless;
use spmd_syntax::Diagnostic;

use crate::arguments::{STANDARD_INPUT, files};
use crate::reporter::Reporter;
use crate::{output, status};

const EXAMPLES: &str = "\
Examples:
  spmd fmt heat.spmd
  spmd fmt --check .       List the untidy files in and below this folder
  spmd fmt - < heat.spmd   Print the tidy text, as editors need it

Exit status: 0 for success, 1 if --check finds an untidy file, 2 if a file cannot be read, parsed or replaced.";

/// Format source files in place
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct FmtArgs {
    /// Change nothing, and list the files that would change
    #[arg(long)]
    check: bool,

    #[command(flatten)]
    reporter: Reporter,

    /// Files, folders to search for .spmd files, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

pub fn run(FmtArgs { check, reporter, paths }: FmtArgs) -> ExitCode {
    let mut worst = 0;
    for file in paths.iter().flat_map(|path| files(path)) {
        let sources = Sources::default();
        match file.map_err(|report| vec![*report]).and_then(|file| format(&file, check, &sources)) {
            Ok(status) => worst = worst.max(status),
            Err(reports) => {
                reporter.report(&sources, &reports);
                worst = status::REFUSED;
            }
        }
    }
    worst.into()
}

/// Formats one file, and gives the exit status that it calls for.
fn format(path: &Path, check: bool, sources: &Sources) -> Result<u8, Vec<Diagnostic>> {
    let is_piped = path == STANDARD_INPUT;
    let name = if is_piped { Path::new("standard input") } else { path };
    let read = if is_piped { spmd_project::read_from(io::stdin(), name) } else { spmd_project::read(path) };
    let FileText { text, has_byte_order_mark } = read.map_err(|report| vec![*report])?;
    let file = sources.add(name.display().to_string(), None, text);
    let text = &sources[file].text;
    let tidy = spmd_project::on_large_stack(|| spmd_syntax::format(file, text))
        .map_err(|report| vec![*report])??;
    let is_untidy = tidy != *text;
    let contents = FileText { text: tidy, has_byte_order_mark }.contents();
    let printed = match (check, is_piped) {
        (true, _) if is_untidy => output::try_write(&(harmless(&name.to_string_lossy()) + "\n")),
        (false, true) => output::try_write(&contents),
        (false, false) if is_untidy => {
            return replace(path, &contents)
                .map(|()| 0)
                .map_err(|message| vec![Diagnostic::error("io", message)]);
        }
        _ => Ok(()),
    };
    match printed {
        Err(error) if !output::is_closed_pipe(&error) => Err(vec![output::unwritable(&error)]),
        _ => Ok(if check && is_untidy { status::FAILED } else { 0 }),
    }
}

fn replace(path: &Path, contents: &str) -> Result<(), String> {
    // The system lets root write any file, but a folder is formatted without a look at each.
    if path.metadata().is_ok_and(|file| file.permissions().readonly()) {
        return Err(format!("cannot replace `{}`: it is read-only", path.display()));
    }
    spmd_files::replace_file(path, contents).map_err(|error| error.message)
}
