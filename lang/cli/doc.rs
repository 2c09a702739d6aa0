//! `spmd doc`: explains a name, from the standard library's own text.

use std::process::ExitCode;

use spmd_manual::{Manual, render};

use crate::reporter::Reporter;
use crate::{output, status};

const EXAMPLES: &str = "\
Examples:
  spmd doc allreduce         A function or method, with its signature and an example
  spmd doc Cart              A type and its members; `Cart.shift` is one of them
  spmd doc std.linalg        A standard module
  spmd doc MPI_Cart_shift    What stands for an MPI function, or what to do instead
  spmd doc deadlock          An error code, with a wrong and a right program
  spmd doc lazy              A keyword or a built-in type
  spmd doc                   Every name";

/// Explain a name, an MPI function or an error code
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct DocArgs {
    /// What to explain
    #[arg(allow_hyphen_values = true)]
    name: Option<String>,

    /// Write a page of the reference as Markdown
    #[arg(long, value_name = "PAGE", conflicts_with = "name")]
    markdown: Option<Page>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Page {
    /// Every function, type and constant of the library
    Library,
    /// Every MPI name, and what stands for it
    MpiNames,
}

pub fn run(DocArgs { name, markdown }: DocArgs) -> ExitCode {
    let text = spmd_project::on_large_stack(|| {
        let manual = Manual::default();
        Ok(match (markdown, name) {
            (Some(Page::Library), _) => manual.library_page(),
            (Some(Page::MpiNames), _) => manual.mpi_page(),
            (None, Some(name)) => render(&manual.find(&name)?, output::has_colour()),
            (None, None) => render(&manual.contents(), output::has_colour()),
        })
    });
    match text.flatten() {
        Ok(text) => {
            let (Ok(()) | Err(output::Closed)) = output::write(&text);
            ExitCode::SUCCESS
        }
        Err(report) => Reporter::default().fail(*report, status::FAILED),
    }
}
