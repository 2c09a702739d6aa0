//! What separates the cells of a table, and how to tell it from the file.

use std::fmt;

use spmd_abi::ErrorCode;
use spmd_value::{Error, Result, quote_text};

use super::cells::{is_only_numbers, without_comment};
use crate::source::Source;

/// An ASCII character. A space stands for any run of spaces and tabs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Separator(pub u8);

impl Separator {
    pub const SEMICOLON: Separator = Separator(b';');
    pub const TAB: Separator = Separator(b'\t');
    pub const COMMA: Separator = Separator(b',');
    pub const SPACES: Separator = Separator(b' ');

    /// Each of these may stand inside the cells of a table that an earlier one separates.
    const PRECEDENCE: [Separator; 4] = [Self::SEMICOLON, Self::TAB, Self::COMMA, Self::SPACES];

    pub fn parse(text: &str) -> Result<Separator> {
        match *text.as_bytes() {
            [byte @ (b' ' | b'\t')] => Ok(Separator(byte)),
            [byte] if byte.is_ascii_punctuation() && !b"\".+-#".contains(&byte) => Ok(Separator(byte)),
            _ => {
                let message = format!("{} cannot separate the cells of a table", quote_text(text));
                Err(Error::new(ErrorCode::InvalidArgument, message).with_help(
                    r#"give one character, such as ",", ";", "|" or "\t", or " " for runs of spaces"#,
                ))
            }
        }
    }

    /// What a first line such as `sep=;` declares, as spreadsheets read it. The source skips that line from then on.
    pub fn declared(source: &mut Source) -> Result<Option<Separator>> {
        let mut lines = source.pass()?;
        let name = lines.next()?.and_then(|(_, line)| line.strip_prefix("sep="));
        let declared = name.and_then(|name| Separator::parse(name).ok());
        drop(lines);
        source.skip += usize::from(declared.is_some());
        Ok(declared)
    }

    /// The first in precedence that a line of numbers shows. Without such lines, the last line decides.
    pub fn detect(source: &Source) -> Result<Separator> {
        let (mut lines, mut found, mut last) = (source.pass()?, None, Separator::SPACES);
        while let Some((_, line)) = lines.next()? {
            // Once a separator is found, few lines have a character that could overrule it.
            if found.is_some_and(|found: Separator| !found.superiors().any(|mark| mark.is_in(line))) {
                continue;
            }
            let line = without_comment(line).trim();
            if !line.contains(char::is_alphanumeric) {
                continue;
            }
            last = Separator::of(line);
            let overrules = found.is_none_or(|found| found.superiors().any(|mark| mark == last));
            if overrules && is_only_numbers(line) && last.splits_cleanly(line) {
                found = Some(last);
            }
            if found == Some(Separator::SEMICOLON) {
                break;
            }
        }
        Ok(found.unwrap_or(last))
    }

    /// Whether the byte is dropped from the start of a cell.
    pub fn is_padding(self, byte: u8) -> bool {
        byte == b' ' || (byte == b'\t' && self != Separator::TAB)
    }

    /// The first in precedence that stands outside quotes. A tab after a comma is only padding.
    fn of(line: &str) -> Separator {
        let shows = |mark: &Separator| {
            let is_padding = *mark == Separator::TAB && line.contains(",\t");
            !is_padding && line.split('"').step_by(2).any(|unquoted| mark.is_in(unquoted))
        };
        Separator::PRECEDENCE.into_iter().find(shows).unwrap_or(Separator::SPACES)
    }

    /// Commas do not split `1,5 2` into numbers, and a line from inside a quoted cell shows nothing.
    fn splits_cleanly(self, line: &str) -> bool {
        line.matches('"').count().is_multiple_of(2)
            && (self != Separator::COMMA || line.split(',').all(|cell| !cell.trim().contains(' ')))
    }

    fn superiors(self) -> impl Iterator<Item = Separator> {
        Separator::PRECEDENCE.into_iter().take_while(move |&mark| mark != self)
    }

    fn is_in(self, text: &str) -> bool {
        memchr::memchr(self.0, text.as_bytes()).is_some()
    }
}

impl fmt::Display for Separator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Separator::TAB => f.write_str("tabs"),
            Separator::SPACES => f.write_str("spaces"),
            Separator(byte) => write!(f, "`{}`", char::from(byte)),
        }
    }
}
