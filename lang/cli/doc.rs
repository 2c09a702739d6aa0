//! `spmd doc`: explains a name, from the standard library's own text.

use std::process::ExitCode;

use spmd_driver::Sources;
use spmd_driver::manual::{Manual, Topic};
use textwrap::WordSplitter;

use crate::report::Reporter;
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

/// Narrow enough for any terminal.
const WIDTH: usize = 80;

/// Explain a name, an MPI function or an error code
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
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

pub fn run(Arguments { name, markdown }: Arguments) -> ExitCode {
    let text = spmd_driver::on_large_stack(|| {
        let manual = Manual::new();
        Ok(match (markdown, name) {
            (Some(Page::Library), _) => manual.library_page(),
            (Some(Page::MpiNames), _) => manual.mpi_page(),
            (None, Some(name)) => render(&manual.find(&name)?),
            (None, None) => render(&manual.contents()),
        })
    });
    match text.flatten() {
        Ok(text) => {
            let (Ok(()) | Err(output::Closed)) = output::write(&text);
            ExitCode::SUCCESS
        }
        Err(report) => {
            Reporter::default().report(&Sources::default(), &[*report]);
            status::FAILED.into()
        }
    }
}

pub fn render(topics: &[Topic]) -> String {
    topics.iter().map(topic).collect::<Vec<_>>().join("\n")
}

fn topic(Topic { title, declaration, text }: &Topic) -> String {
    let has_colour = output::has_colour();
    let code = |code: &str, indent: &str| -> String {
        let painted = if has_colour { output::highlight(code) } else { code.into() };
        painted.lines().map(|line| format!("{indent}{line}").trim_end().to_owned() + "\n").collect()
    };
    let title = if has_colour { format!("\x1b[1m{title}\x1b[0m\n") } else { format!("{title}\n") };
    let mut parts = vec![title + &code(declaration.as_deref().unwrap_or_default(), "  ")];
    // Fences part the text, so every second piece is code, after the rest of its fence's line.
    for (position, piece) in text.split("```").enumerate() {
        if position % 2 == 1 {
            parts.push(code(piece.split_once('\n').map_or(piece, |(_, program)| program), "      "));
        } else {
            parts.extend(piece.split("\n\n").filter(|paragraph| !paragraph.trim().is_empty()).map(prose));
        }
    }
    parts.join("\n")
}

/// Fills the lines of a paragraph, or of each item of a list.
fn prose(paragraph: &str) -> String {
    let fill = |(position, item): (usize, &str)| {
        let is_listed = position > 0 || item.starts_with("- ");
        let words = item.trim_start_matches("- ").split_whitespace().collect::<Vec<_>>().join(" ");
        let (first, later) = if is_listed { ("  - ", "    ") } else { ("  ", "  ") };
        let options = textwrap::Options::new(WIDTH).initial_indent(first).subsequent_indent(later);
        textwrap::fill(&words, options.break_words(false).word_splitter(WordSplitter::NoHyphenation)) + "\n"
    };
    paragraph.trim_matches('\n').split("\n- ").enumerate().map(fill).collect()
}
