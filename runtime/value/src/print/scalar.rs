//! Prints numbers, strings and other values without parts, following Python's format specs.

use std::fmt::{self, LowerExp, Write};

use smallvec::SmallVec;
use spmd_abi::{ErrorCode, Format, Kind};

use super::Sink;
use crate::{Complex, Error, FunctionValue, Range, Result, ValueRef, with_number};

/// A string that is `nested` in a container gets quotes.
pub fn print(value: ValueRef<'_>, format: Format, nested: bool, sink: &mut dyn Sink) -> Result<()> {
    if let Some(text) = value.get::<&str>() {
        return string(text, format, nested, sink);
    }
    let mut out = DigitBuffer::default();
    match value.ty().kind {
        Kind::Number(number) => with_number!(number,
            integer N => integer(value.get::<N>().map_or(0, i128::from), format, &mut out)?,
            float N => float(value.get::<N>().unwrap_or(0.0), format, &mut out)?
        ),
        Kind::Complex => {
            let Complex { re, im } = value.get().unwrap_or_default();
            float(re, format, &mut out)?;
            float(im, Format { sign: Some(b'+'), ..format }, &mut out)?;
            out.push("i");
        }
        Kind::Unit => return word("()", format, sink),
        Kind::Bool => return word(if value.get() == Some(true) { "true" } else { "false" }, format, sink),
        _ if let Some(range) = value.get::<Range>() => return word(&range.to_string(), format, sink),
        _ if let Some(name) = value.get().and_then(FunctionValue::name) => return word(name, format, sink),
        _ => return word(&format!("<{}>", value.ty().name), format, sink),
    }
    if format.kind == Some(b'E') {
        // The `i` of a complex number stays as it is.
        let end = out.0.len() - usize::from(matches!(value.ty().kind, Kind::Complex));
        out.0[..end].make_ascii_uppercase();
    }
    let text = out.as_str();
    if format.zero && format.align.is_none() {
        let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-', ' '])));
        sink.put(sign)?;
        return pad(
            digits,
            Format { width: format.width.saturating_sub(sign.len() as u16), ..format },
            b'>',
            sink,
        );
    }
    pad(text, format, b'>', sink)
}

/// Text that only a width and an alignment affect.
pub fn word(text: &str, format: Format, sink: &mut dyn Sink) -> Result<()> {
    pad(text, Format { zero: false, ..format }, b'<', sink)
}

/// As a string is written in a program.
pub fn quoted(text: &str, sink: &mut dyn Sink) -> Result<()> {
    let needs_escape = |character: char| character.is_control() || matches!(character, '"' | '\\');
    sink.put("\"")?;
    let mut start = 0;
    for (at, character) in text.char_indices().filter(|&(_, character)| needs_escape(character)) {
        sink.put(&text[start..at])?;
        // Rust's escapes are the language's.
        sink.put(&character.escape_default().to_string())?;
        start = at + character.len_utf8();
    }
    sink.put(&text[start..])?;
    sink.put("\"")
}

fn string(mut text: &str, format: Format, nested: bool, sink: &mut dyn Sink) -> Result<()> {
    // With another kind, the precision is meant for the numbers that lie beside this string in a container.
    if let (Some(most), None | Some(b's')) = (format.precision, format.kind) {
        text = text.char_indices().nth(most.into()).map_or(text, |(end, _)| &text[..end]);
    }
    if !nested {
        pad(text, format, b'<', sink)
    } else if text.len() >= 4 * usize::from(format.width) {
        quoted(text, sink)
    } else {
        let mut whole = String::new();
        quoted(text, &mut whole)?;
        word(&whole, format, sink)
    }
}

fn pad(text: &str, format: Format, natural: u8, sink: &mut dyn Sink) -> Result<()> {
    if format.width == 0 {
        return sink.put(text);
    }
    let width = usize::from(format.width);
    let missing = width - text.chars().take(width).count();
    let before = match format.align.unwrap_or(natural) {
        b'<' => 0,
        b'^' => missing / 2,
        _ => missing,
    };
    let fill = if format.zero { "0" } else { " " };
    (0..before).try_for_each(|_| sink.put(fill))?;
    sink.put(text)?;
    (before..missing).try_for_each(|_| sink.put(fill))
}

fn sign(negative: bool, format: Format) -> &'static str {
    match format.sign {
        _ if negative => "-",
        Some(b'+') => "+",
        Some(b' ') => " ",
        _ => "",
    }
}

fn integer(int: i128, format: Format, out: &mut DigitBuffer) -> Result<()> {
    let (sign, magnitude) = (sign(int < 0, format), int.unsigned_abs() as u64);
    match (format.kind, format.precision) {
        (Some(b'd'), _) | (None, None) => {
            out.push(sign);
            out.push(itoa::Buffer::new().format(magnitude));
            out.group_thousands(sign.len(), format);
        }
        (Some(b'x'), _) => out.format(format_args!("{sign}{magnitude:x}")),
        (Some(b'b'), _) => out.format(format_args!("{sign}{magnitude:b}")),
        _ => float(int as f64, format, out)?,
    }
    Ok(())
}

fn float<F: Copy + Into<f64> + LowerExp>(number: F, format: Format, out: &mut DigitBuffer) -> Result<()> {
    if let Some(kind @ (b'd' | b'x' | b'b')) = format.kind {
        let message = format!("the format `{}` is for integers, but the value is a float", char::from(kind));
        return Err(
            Error::new(ErrorCode::InvalidArgument, message).with_help("use `.0f`, or convert with `int(…)`")
        );
    }
    let wide = number.into() * if format.kind == Some(b'%') { 100.0 } else { 1.0 };
    let unit = if format.kind == Some(b'%') { "%" } else { "" };
    out.push(sign(wide.is_sign_negative() && !wide.is_nan(), format));
    if !wide.is_finite() {
        out.push(if wide.is_nan() { "nan" } else { "inf" });
        out.push(unit);
        return Ok(());
    }
    let precision = format.precision.map_or(6, usize::from);
    let significant = |digits: usize| Decimal::new(format_args!("{wide:.*e}", digits.max(1) - 1));
    let (limit, start) = (precision.max(1) as i32, out.0.len());
    match (format.kind, format.precision) {
        (Some(b'f' | b'%'), _) => out.format(format_args!("{:.precision$}{unit}", wide.abs())),
        (Some(b'e' | b'E'), _) => significant(precision + 1).scientific(out),
        (Some(_), _) => significant(precision).general(limit, "", out),
        (None, Some(_)) => significant(precision).general(limit - 1, ".0", out),
        (None, None) => Decimal::new(format_args!("{number:e}")).general(16, ".0", out),
    }
    out.group_thousands(start, format);
    Ok(())
}

/// A magnitude as `d.ddd × 10^exponent`.
struct Decimal {
    digits: DigitBuffer,
    exponent: i32,
}

impl Decimal {
    /// From Rust's scientific notation.
    fn new(scientific: fmt::Arguments<'_>) -> Decimal {
        let mut digits = DigitBuffer::default();
        digits.format(scientific);
        let (mantissa, exponent) = digits.as_str().split_once('e').expect("there is an exponent");
        let (length, exponent) = (mantissa.len(), exponent.parse().expect("the exponent is a number"));
        digits.0.truncate(length);
        digits.0.retain(|byte| byte.is_ascii_digit());
        Decimal { digits, exponent }
    }

    fn scientific(&self, out: &mut DigitBuffer) {
        let (first, rest) = self.digits.as_str().split_at(1);
        let point = if rest.is_empty() { "" } else { "." };
        out.format(format_args!("{first}{point}{rest}e{:+03}", self.exponent));
    }

    /// Without trailing zeros, and scientific from the exponent `limit` on. A whole number ends in `whole`.
    fn general(mut self, limit: i32, whole: &str, out: &mut DigitBuffer) {
        self.digits.0.truncate(self.digits.as_str().trim_end_matches('0').len().max(1));
        if !(-4..limit).contains(&self.exponent) {
            return self.scientific(out);
        }
        let digits = self.digits.as_str();
        match usize::try_from(self.exponent + 1) {
            Ok(0) | Err(_) => {
                out.format(format_args!("{}{digits}", &"0.000"[..(1 - self.exponent) as usize]))
            }
            Ok(point) if point >= digits.len() => out.format(format_args!("{digits:0<point$}{whole}")),
            Ok(point) => out.format(format_args!("{}.{}", &digits[..point], &digits[point..])),
        }
    }
}

/// A string that is on the stack while it is short.
#[derive(Default)]
struct DigitBuffer(SmallVec<[u8; 64]>);

impl DigitBuffer {
    fn push(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }

    fn format(&mut self, arguments: fmt::Arguments<'_>) {
        self.write_fmt(arguments).expect("a buffer takes anything");
    }

    /// Puts commas among the digits at `start`, if the format asks for them. The zeros that pad a number get them too.
    fn group_thousands(&mut self, start: usize, format: Format) {
        if !format.is_grouped {
            return;
        }
        let mut digits = self.0[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        if format.zero && format.align.is_none() {
            let room = usize::from(format.width).saturating_sub(self.0.len() - digits);
            let zeros = (room - room.saturating_sub(1) / 4).saturating_sub(digits);
            self.0.insert_many(start, std::iter::repeat_n(b'0', zeros));
            digits += zeros;
        }
        for before in (1..digits).rev().filter(|before| (digits - before) % 3 == 0) {
            self.0.insert(start + before, b',');
        }
    }

    fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("numbers are ASCII")
    }
}

impl Write for DigitBuffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}
