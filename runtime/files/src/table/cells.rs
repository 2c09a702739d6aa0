//! Splits a row into cells, and reads the number in a cell.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Separator {
    Tab,
    Semicolon,
    Comma,
    /// Any run of them.
    Spaces,
}

impl Separator {
    /// The first of the kinds above that stands outside quotes in the row.
    pub fn of(row: &str) -> Separator {
        let marks = [Separator::Tab, Separator::Semicolon, Separator::Comma];
        marks.into_iter().find(|mark| mark.find(row).is_some()).unwrap_or(Separator::Spaces)
    }

    /// The cells, trimmed and without quotes. Empty ones at the end are dropped.
    pub fn split(self, row: &str) -> impl Iterator<Item = &str> {
        let mut rest = Some(row);
        let is_filler = move |character: char| {
            character.is_whitespace()
                || character == '"'
                || u8::try_from(character).is_ok_and(|byte| self.is(byte))
        };
        // A cell is empty, and so are all after it, if it starts among this many bytes at the end.
        let filler = row.len() - row.trim_end_matches(is_filler).len();
        std::iter::from_fn(move || {
            let text = rest.filter(|text| text.len() > filler)?;
            let text = if self == Separator::Spaces { text.trim_start() } else { text };
            let end = self.find(text);
            rest = end.map(|end| &text[end + 1..]);
            let cell = text[..end.unwrap_or(text.len())].trim();
            Some(cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).map_or(cell, str::trim))
        })
    }

    fn is(self, byte: u8) -> bool {
        match self {
            Separator::Tab => byte == b'\t',
            Separator::Semicolon => byte == b';',
            Separator::Comma => byte == b',',
            Separator::Spaces => matches!(byte, b' ' | b'\t'),
        }
    }

    fn find(self, text: &str) -> Option<usize> {
        let mut quoted = false;
        text.bytes().position(|byte| {
            quoted ^= byte == b'"';
            !quoted && self.is(byte)
        })
    }
}

impl fmt::Display for Separator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Separator::Tab => "tabs",
            Separator::Semicolon => "`;`",
            Separator::Comma => "`,`",
            Separator::Spaces => "spaces",
        })
    }
}

/// A comma counts as a point, Fortran's `D` as `e`, and a typeset minus as `-`.
pub fn number(cell: &str) -> Option<f64> {
    let plain = |character| match character {
        ',' => '.',
        'D' | 'd' => 'e',
        '\u{2212}' | '\u{2013}' => '-',
        other => other,
    };
    let number: f64 = cell.parse().or_else(|_| cell.chars().map(plain).collect::<String>().parse()).ok()?;
    let overflowed = number.is_infinite() && cell.bytes().any(|byte| byte.is_ascii_digit());
    (!overflowed).then_some(number)
}

pub fn is_number(cell: &str) -> bool {
    number(cell).is_some()
}

/// Whether text is nothing but numbers, however they are separated or grouped.
pub fn is_only_numbers(text: &str) -> bool {
    let is_gap = |character: char| {
        character.is_whitespace() || matches!(character, ',' | ';' | '"' | '\'' | '’' | '|')
    };
    text.split(is_gap).all(|piece| piece.is_empty() || is_number(piece))
}

/// Whether a cell is a number but for one slip, such as `O.25` or `1.5x`. A name such as `x1` is not.
pub fn is_mistyped_number(cell: &str) -> bool {
    let strays =
        cell.chars().filter(|character| !matches!(character, '0'..='9' | '.' | ',' | '+' | '-' | 'e' | 'E'));
    let named = cell.starts_with(|first: char| first.is_alphabetic() && !"OolI".contains(first));
    let digits = cell.bytes().filter(u8::is_ascii_digit).count();
    digits > 1 && !named && strays.count() <= 1
}

/// Whether a cell stands for a value rather than names a column: a missing one, or a number with a sign or a unit
/// around it, as in `NA`, `$5`, `(1.5)` and `2 kg`.
pub fn stands_for_number(cell: &str) -> bool {
    const MISSING: [&str; 9] = ["", "na", "n/a", "null", "none", "missing", "-", "--", "?"];
    let core = cell
        .trim_start_matches(|character: char| !character.is_alphanumeric())
        .trim_end_matches(|character: char| !character.is_numeric());
    let is_foreign = core.chars().all(|character| character.is_numeric() || character == '.');
    MISSING.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
        || is_number(core)
        || (!core.is_empty() && is_foreign)
}

/// Whether a row's first cell is what a spreadsheet saves for a failed formula, in any language: `#DIV/0!`,
/// `#NAME?`, `#N/A`. Such a row is no comment.
pub fn starts_with_spreadsheet_error(row: &str) -> bool {
    let cell = row.trim_start().split([' ', '\t', ';', ',']).next().unwrap_or_default();
    let Some(name) = cell.strip_prefix('#') else { return false };
    let marked = name.ends_with(['!', '?']) || name.contains('/') || name == "NV";
    marked && name.contains(char::is_uppercase) && !name.contains(char::is_lowercase)
}
