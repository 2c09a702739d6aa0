//! Builds, takes apart and parses strings.

use std::num::IntErrorKind;
use std::str::FromStr;

use spmd_abi::{ErrorCode, Format, Kind, Number, Primitive};
use spmd_value::{Array, Error, Range, Result, Sink, Text, Value, ValueRef, print, quote_text, with_number};

use crate::Fallible;
use crate::bind::ResultType;
use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    append,
    append_str = Text::push_str,
    append_int,
    append_formatted,
    size_format,
    equal_text,
    compare_text,
    parse_number,
    parse_int,
    parse_float,
    text_join,
    text_len,
    text_chars,
    text_bytes = str::as_bytes,
    text_split,
    text_words,
    text_lines,
    text_trim = str::trim,
    text_lower,
    text_upper,
    text_contains,
    text_starts_with,
    text_ends_with,
    text_find,
    text_slice,
    text_strip_prefix,
    text_strip_suffix,
    text_replace,
    text_repeat,
];

/// Appends to a text for as long as the run goes on. An array that holds another many times can print for hours.
struct Stoppable<'a> {
    text: &'a mut Text,
    go_on: &'a dyn Fn() -> bool,
}

impl Sink for Stoppable<'_> {
    fn put(&mut self, more: &str) -> Result<()> {
        if (self.go_on)() {
            self.text.push_str(more)
        } else {
            Err(Error::new(ErrorCode::Io, "the run has been stopped"))
        }
    }
}

fn append(rank: &Rank, text: &mut Text, value: ValueRef<'_>) -> Fallible<()> {
    match value.get() {
        Some(more) => Ok(text.push_str(more)?),
        None if let Some(int) = value.get::<i64>() => Ok(append_int(text, int)?),
        None if matches!(value.ty().kind, Kind::Number(_)) => Ok(print(value, Format::default(), text)?),
        None => append_formatted(rank, text, value, Format::default().pack()),
    }
}

#[inline]
fn append_int(text: &mut Text, int: i64) -> Result<()> {
    text.push_str(itoa::Buffer::new().format(int))
}

fn append_formatted(rank: &Rank, text: &mut Text, value: ValueRef<'_>, format: i64) -> Fallible<()> {
    rank.stoppable(|go_on| print(value, Format::unpack(format), &mut Stoppable { text, go_on }))
}

fn size_format(format: i64, width: i64, precision: i64) -> Result<i64> {
    let columns = |what: &str, count: i64| {
        u16::try_from(count).ok().filter(|&count| count <= Format::MOST_COLUMNS).ok_or_else(|| {
            Error::new(ErrorCode::InvalidArgument, format!("a format cannot have the {what} {count}"))
                .with_help(format!("it has to be from 0 to {}", Format::MOST_COLUMNS))
        })
    };
    let (format, width, precision) =
        (Format::unpack(format), columns("width", width)?, columns("precision", precision)?);
    Ok(Format { width, precision: format.precision.and(Some(precision)), ..format }.pack())
}

fn equal_text(left: &str, right: &str) -> bool {
    left == right
}

fn compare_text(left: &str, right: &str) -> i64 {
    left.cmp(right) as i64
}

pub fn parse_number(ResultType(ty): ResultType, text: &str) -> Result<Value> {
    let Kind::Number(number) = ty.kind else { panic!("{ty:?} is not a number") };
    let parsed = with_number!(number,
        integer N => integer::<N>(text).map(|int| Value::new(ty, int)),
        float N => float::<N>(text).map(|float| Value::new(ty, float))
    );
    parsed.unwrap_or_else(|flaw| Err(flaw.explain(text, number)))
}

fn parse_int(text: &str) -> Option<i64> {
    integer(text).ok()
}

fn parse_float(text: &str) -> Option<f64> {
    float(text).ok()
}

fn text_join(rank: &Rank, items: &Array, separator: &str) -> Fallible<Text> {
    let mut text = Text::new("")?;
    for (index, item) in items.iter().enumerate() {
        text.push_str(if index == 0 { "" } else { separator })?;
        append(rank, &mut text, item)?;
    }
    Ok(text)
}

fn text_len(text: &Text) -> usize {
    text.count_characters()
}

fn text_chars(ResultType(ty): ResultType, text: &str) -> Result<Array> {
    Text::collect(ty, text.matches(|_| true))
}

fn text_split(ResultType(ty): ResultType, text: &str, separator: &str) -> Result<Array> {
    if separator.is_empty() {
        return Err(Error::new(ErrorCode::InvalidArgument, "cannot split at an empty separator")
            .with_help("`.chars()` gives the characters, and `.words()` splits at spaces"));
    }
    match separator.parse::<char>() {
        // A search for a string first studies it, which takes longer than splitting a line.
        Ok(character) if character.is_ascii() => Text::collect(ty, split_at_byte(text, character as u8)),
        _ => Text::collect(ty, text.split(separator)),
    }
}

/// The byte is ASCII.
#[inline]
fn split_at_byte(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let pieces = text.as_bytes().split(move |&byte| byte == separator);
    // SAFETY: no ASCII byte is a part of another character.
    pieces.map(|piece| unsafe { str::from_utf8_unchecked(piece) })
}

fn text_words(ResultType(ty): ResultType, text: &str) -> Result<Array> {
    match text.is_ascii() && !text.contains('\x0b') {
        true => Text::collect(ty, text.split_ascii_whitespace()),
        false => Text::collect(ty, text.split_whitespace()),
    }
}

pub fn text_lines(ResultType(ty): ResultType, text: &str) -> Result<Array> {
    if !text.contains('\r') {
        return Text::collect(ty, text.split_terminator('\n'));
    }
    // `str::lines` does not end a line at a lone CR.
    Text::collect(
        ty,
        text.split_terminator('\n').flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r')),
    )
}

fn text_lower(text: &str) -> Result<Text> {
    recase(text, str::to_lowercase)
}

fn text_upper(text: &str) -> Result<Text> {
    recase(text, str::to_uppercase)
}

fn text_contains(text: &str, part: &str) -> bool {
    text.contains(part)
}

fn text_starts_with(text: &str, prefix: &str) -> bool {
    text.starts_with(prefix)
}

fn text_ends_with(text: &str, suffix: &str) -> bool {
    text.ends_with(suffix)
}

fn text_find(text: &str, part: &str) -> Option<usize> {
    text.find(part).map(|at| text[..at].chars().count())
}

fn text_slice(text: &Text, range: Range) -> Result<Text> {
    let Some(last) = range.iter().next_back() else { return Text::new("") };
    let (low, high, length) = (range.start.min(last), range.start.max(last), text.count_characters());
    if low < 0 || high as usize >= length {
        let message = format!("the range {range} is outside a string of length {length}");
        return Err(Error::new(ErrorCode::Index, message)
            .with_help("characters count from 0, and never from the end"));
    }
    let span = &text[text.byte_offset(low as usize)..text.byte_offset(high as usize + 1)];
    if range.step == 1 {
        return Text::new(span);
    }
    let (mut picked, mut characters) = (Text::new("")?, span.matches(|_| true));
    let in_order =
        std::iter::from_fn(|| if range.step > 0 { characters.next() } else { characters.next_back() });
    for character in in_order.step_by(range.step.unsigned_abs() as usize) {
        picked.push_str(character)?;
    }
    Ok(picked)
}

fn text_strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.strip_prefix(prefix)
}

fn text_strip_suffix<'a>(text: &'a str, suffix: &str) -> Option<&'a str> {
    text.strip_suffix(suffix)
}

fn text_replace(text: &str, old: &str, new: &str) -> Result<Text> {
    let mut replaced = Text::with_capacity(text.len())?;
    for (index, piece) in text.split(old).enumerate() {
        replaced.push_str(if index == 0 { "" } else { new })?;
        replaced.push_str(piece)?;
    }
    Ok(replaced)
}

fn text_repeat(text: &str, times: i64) -> Result<Text> {
    let Ok(times) = usize::try_from(times) else {
        return Err(Error::new(ErrorCode::InvalidArgument, format!("cannot repeat a string {times} times")));
    };
    let length = text.len().saturating_mul(times);
    let mut repeated = Text::with_capacity(length).map_err(|_| {
        Error::new(
            ErrorCode::OutOfMemory,
            format!("there is not enough memory to repeat a string {times} times"),
        )
    })?;
    let run = text.repeat(times.min(4096 / text.len().max(1)).max(1));
    while repeated.len() < length {
        repeated.push_str(&run[..run.len().min(length - repeated.len())])?;
    }
    Ok(repeated)
}

/// Converts a piece at a time, so that only the result can run out of memory. A piece ends at a space where
/// there is one, because the lower case of a sigma depends on its place in the word.
fn recase(mut text: &str, convert: fn(&str) -> String) -> Result<Text> {
    let mut converted = Text::with_capacity(text.len())?;
    while !text.is_empty() {
        let most = text.floor_char_boundary(1 << 16);
        let space = if most < text.len() { text[..most].rfind([' ', '\n']) } else { None };
        let (piece, rest) = text.split_at(space.map_or(most, |at| at + 1));
        converted.push_str(&convert(piece))?;
        text = rest;
    }
    Ok(converted)
}

/// Why a string is not a number of some type.
enum Flaw {
    Malformed,
    OutOfRange,
}

fn integer<N: TryFrom<i128>>(text: &str) -> std::result::Result<N, Flaw> {
    // Most numbers stand alone and fit an `int`, which is much quicker to parse.
    match text.parse::<i64>().map(i128::from).or_else(|_| text.trim().parse()) {
        Ok(int) => N::try_from(int).map_err(|_| Flaw::OutOfRange),
        Err(error) if matches!(error.kind(), IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => {
            Err(Flaw::OutOfRange)
        }
        Err(_) => Err(Flaw::Malformed),
    }
}

fn float<F: FromStr + Copy + Into<f64>>(text: &str) -> std::result::Result<F, Flaw> {
    let float: F = text.parse().or_else(|_| text.trim().parse()).map_err(|_| Flaw::Malformed)?;
    let overflowed =
        float.into().is_infinite() && text.contains(|character: char| character.is_ascii_digit());
    if overflowed { Err(Flaw::OutOfRange) } else { Ok(float) }
}

impl Flaw {
    fn explain(self, text: &str, number: Number) -> Error {
        let (quoted, name) = (quote_text(text), number.name());
        let (problem, help) = match self {
            Flaw::OutOfRange => (format!("does not fit in `{name}`"), String::new()),
            Flaw::Malformed if parse_float(text).is_some() => {
                ("is not written as an integer".into(), format!("`{name}(float(…))` drops a fraction"))
            }
            Flaw::Malformed => {
                let parser = if number.is_float() { "parse_float" } else { "parse_int" };
                ("is not a number".into(), format!("`{parser}` gives `none` for text that may not be one"))
            }
        };
        Error::new(ErrorCode::Conversion, format!("{quoted} {problem}")).with_help(help)
    }
}
