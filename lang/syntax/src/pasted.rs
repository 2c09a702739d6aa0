//! Recognises a whole program in another language, for which one report is of more use than one for each line.

use crate::reports::error;
use crate::{Diagnostic, FileId, Span};

/// The report on a text that has syntax errors, if that is because it is not spmd at all.
pub fn report(file: FileId, text: &str) -> Option<Diagnostic> {
    let lines = || text.lines().map(str::trim);
    // Someone who has begun to translate a program needs the reports on single lines.
    if lines().any(|line| ["let ", "var ", "fn ", "pub "].iter().any(|keyword| line.starts_with(keyword))) {
        return None;
    }
    let has_semicolons = lines().any(|line| line.ends_with(';'));
    let (line, language) = lines().find_map(|line| Some((line, language(line, has_semicolons)?)))?;
    let start = (line.as_ptr().addr() - text.as_ptr().addr()) as u32;
    let report = error(format!("this is a {language} program, and spmd is a language of its own"))
        .label(Span { file, start, end: start + line.len() as u32 }, format!("this line is {language}"))
        .note("`spmd doc MPI_Send` says what takes the place of that MPI function, or of any other")
        .help("Coming from MPI, in docs/coming-from-mpi.md, shows MPI programs beside their twins in spmd");
    Some(report)
}

/// The language that a line gives away.
fn language(line: &str, has_semicolons: bool) -> Option<&'static str> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix));
    let code = line.split('#').next().unwrap_or_default();
    let calls_mpi = starts(&["MPI_"]) && code.contains(");");
    if starts(&["int main(", "int main ("]) || calls_mpi || (starts(&["#include"]) && has_semicolons) {
        return Some("C");
    }
    if starts(&["from mpi4py", "import mpi4py", "import numpy as", "if __name__"])
        || code.contains("MPI.COMM_WORLD")
    {
        return Some("Python");
    }
    let words = code.to_ascii_lowercase();
    let is_fortran = ["use mpi", "call mpi_", "implicit none"].iter().any(|prefix| words.starts_with(prefix));
    is_fortran.then_some("Fortran")
}
