//! `--test`: which of a file's `test` blocks a run is of, by its name or its line.

use spmd_check::tree::{Program, Test};
use spmd_driver::Sources;
use spmd_syntax::Diagnostic;

pub fn find<'a>(choice: &str, program: &'a Program, sources: &Sources) -> Result<&'a Test, Box<Diagnostic>> {
    let mut found = Vec::from_iter(program.tests.iter().filter(|test| test.name == choice));
    if found.is_empty() {
        found.extend(program.tests.iter().filter(|test| line(test, sources) == choice));
    }
    let message = match found[..] {
        [only] => return Ok(only),
        [] => format!("there is no test {choice:?}"),
        _ => format!("there is more than one test {choice:?}"),
    };
    let help =
        "give `--test` the whole name of one `test` block, or the number of the line that it starts on";
    Err(Diagnostic::error("invalid-argument", message).help(help).into())
}

/// What to give `--test` for this test: its name, if that is its own and can be typed.
pub fn name(test: &Test, program: &Program, sources: &Sources) -> String {
    if test.name.contains(char::is_control) || find(&test.name, program, sources).is_err() {
        line(test, sources)
    } else {
        test.name.clone()
    }
}

fn line(test: &Test, sources: &Sources) -> String {
    sources[test.span.file].line(test.span.start).to_string()
}
