//! `--test`: which of a file's `test` blocks a run is of, by its name or its line.

use spmd_check::tree::Test;
use spmd_project::Runnable;
use spmd_syntax::Diagnostic;

pub fn find<'a>(
    choice: &str,
    Runnable { program, sources }: Runnable<'a>,
) -> Result<&'a Test, Box<Diagnostic>> {
    let mut found = Vec::from_iter(program.tests.iter().filter(|test| test.name == choice));
    if found.is_empty() {
        found.extend(program.tests.iter().filter(|test| sources.line(test.span).to_string() == choice));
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
pub fn name(test: &Test, source: Runnable) -> String {
    if test.name.contains(char::is_control) || find(&test.name, source).is_err() {
        source.sources.line(test.span).to_string()
    } else {
        test.name.clone()
    }
}
