//! Standard output, for the commands that write to it themselves.

use std::env;
use std::io::{self, IsTerminal, Write};

use ariadne::{Color, Fmt};
use spmd_syntax::Highlight;

/// Nothing more can be written, as when the reader of a pipe has had enough.
pub struct Closed;

/// A failure other than a closed pipe is reported, and ends the process.
pub fn write(text: &str) -> Result<(), Closed> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_err(|error| {
        if error.kind() != io::ErrorKind::BrokenPipe {
            let report =
                spmd_syntax::Diagnostic::error("io", format!("cannot write to standard output: {error}"));
            crate::report::Reporter::default().report(&Default::default(), &[report]);
            std::process::exit(crate::status::FAILED.into());
        }
        Closed
    })
}

/// Whether someone is typing and reading.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

pub fn has_colour() -> bool {
    shows_colour(&io::stdout())
}

pub fn shows_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|terminal| terminal != "dumb")
}

/// Source text in colour.
pub fn highlight(code: &str) -> String {
    let (mut painted, mut end) = (String::new(), 0);
    for (range, highlight) in spmd_syntax::sketch(code).highlights {
        let colour = match highlight {
            Highlight::Keyword => Color::Magenta,
            Highlight::Literal => Color::Cyan,
            Highlight::Text => Color::Green,
            Highlight::Comment => Color::BrightBlack,
        };
        painted += &format!("{}{}", &code[end..range.start], (&code[range.clone()]).fg(colour));
        end = range.end;
    }
    painted + &code[end..]
}
