//! What a whole program is tested by: the `.out` and `.in` files beside it, and its leading comments.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use spmd_syntax::wording::clip;
use spmd_syntax::{Diagnostic, error};

/// How much of a line that differs is shown, in characters.
const LONGEST_LINE: usize = 400;

pub struct ExpectedOutput {
    /// Of the `.out` file, without its folder.
    pub name: String,
    pub output: String,
    /// Whether every line starts with a rank, as under `--label`.
    pub is_labelled: bool,
    pub input: Arc<[u8]>,
    pub ranks: Option<Vec<NonZeroUsize>>,
    pub args: Vec<String>,
}

impl ExpectedOutput {
    /// `None` for a program without a `.out` file.
    pub fn beside(program: &Path, source: &str) -> Result<Option<ExpectedOutput>, Box<Diagnostic>> {
        let [output_path, input_path] = ["out", "in"].map(|extension| program.with_extension(extension));
        if !output_path.exists() {
            return Ok(None);
        }
        let output = spmd_files::read_text(&output_path.to_string_lossy());
        let output = output.map_err(|error| Diagnostic::error("io", error.message))?.to_string();
        let input = match input_path.exists() {
            true => fs::read(&input_path)
                .map_err(|cause| error!("io", "cannot read `{}`: {cause}", input_path.display()))?,
            false => Vec::new(),
        };
        let wrong = |key: &str, cause: &str| {
            Box::new(error!(
                "invalid-argument",
                "the `# {key}:` line of `{}` is wrong: {cause}",
                program.display()
            ))
        };
        let counts =
            |list: &str| list.split(',').map(|count| spmd_driver::parse_ranks(count.trim())).collect();
        let ranks: Option<Result<_, String>> = setting(source, "ranks").map(counts);
        let args = shlex::split(setting(source, "args").unwrap_or_default());
        let is_labelled = lines(&output).all(|line| without_label(line).is_some());
        Ok(Some(ExpectedOutput {
            name: output_path.file_name().unwrap_or_default().display().to_string(),
            is_labelled,
            output,
            input: input.into(),
            ranks: ranks.transpose().map_err(|cause| wrong("ranks", &cause))?,
            args: args.ok_or_else(|| wrong("args", "a quote is not closed"))?,
        }))
    }

    /// The report on an output that is not the one expected.
    pub fn compare(&self, printed: &str) -> Option<Diagnostic> {
        // The labels in the file may be ones that the program prints itself.
        let unlabelled = lines(printed).map(|line| without_label(line).unwrap_or(line));
        if self.is_labelled && unlabelled.eq(lines(&self.output)) {
            return None;
        }
        let (mut expected, mut found) = (lines(&self.output), lines(printed));
        let pairs = (1..).map(|number: usize| (number, expected.next(), found.next()));
        let (number, expected, found) = pairs
            .take_while(|(_, expected, found)| expected.is_some() || found.is_some())
            .find(|(_, expected, found)| expected != found)?;
        let pairs = expected.unwrap_or_default().char_indices().zip(found.unwrap_or_default().chars());
        let same = Vec::from_iter(pairs.take_while(|((_, a), b)| a == b).map(|((at, _), _)| at));
        let start = same.len().checked_sub(LONGEST_LINE / 2).map_or(0, |skipped| same[skipped]);
        let show = |line: Option<&str>| match line {
            Some(line) => {
                format!("{}{:?}", if start > 0 { "…" } else { "" }, clip(&line[start..], LONGEST_LINE))
            }
            None => "no more lines".into(),
        };
        let report = error!("wrong-output", "the output differs from `{}` on line {number}", self.name);
        Some(report.note(format!("expected {}\nprinted  {}", show(expected), show(found))))
    }
}

/// What follows `# key:` among the comments that a program starts with.
fn setting<'a>(source: &'a str, key: &str) -> Option<&'a str> {
    let lines = source.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut comments = lines.map_while(|line| line.strip_prefix('#'));
    comments.find_map(|comment| Some(comment.trim().strip_prefix(key)?.trim().strip_prefix(':')?.trim()))
}

/// Editors differ on how lines end, and on how a file does.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_end_matches(['\r', '\n']).lines()
}

fn without_label(line: &str) -> Option<&str> {
    let (rank, rest) = line.strip_prefix('[')?.split_once("] ")?;
    (!rank.is_empty() && rank.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')).then_some(rest)
}
