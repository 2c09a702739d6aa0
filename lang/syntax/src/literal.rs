//! Decodes numbers, the text of strings and format specs.

use spmd_abi::Format;

use crate::reports::{error, quoted};
use crate::{Diagnostic, Span};

/// What stands for an inserted width or precision in the text of a spec.
pub const INSERTED: &str = "{}";

const SPEC_HELP: &str =
    "a spec is `[<>^][+- ][0][width][,][.precision][d|f|e|E|g|%|x|b|s]`, as in `{x:8.3f}` or `{n:>5}`";

pub enum NumberLiteral {
    Integer(u64),
    Float(f64),
}

pub fn number(text: &str, span: Span) -> Result<NumberLiteral, Box<Diagnostic>> {
    let plain = text.replace('_', "");
    let (radix, digits) = match plain.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, plain.as_str()),
    };
    if !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix)) {
        return u64::from_str_radix(digits, radix)
            .map(NumberLiteral::Integer)
            .map_err(|_| too_large(span).into());
    }
    match plain.parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(NumberLiteral::Float(value)),
        Ok(_) => Err(error("this number is too large for a `float`")
            .label(span, "the largest is about 1.8e308")
            .help("infinity is `INF`")
            .into()),
        Err(_) => Err(malformed(text, span).into()),
    }
}

fn too_large(span: Span) -> Diagnostic {
    error("this number is too large for an integer")
        .label(span, format!("the largest `u64` is {}", u64::MAX))
        .help("a `float` holds larger numbers, rounded: write one with a point or an exponent, as in `1e20`")
}

fn malformed(text: &str, span: Span) -> Diagnostic {
    let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_' || c == '.');
    let value = &text[..text.len() - suffix.len()];
    let help = match suffix {
        "i" | "j" => "an imaginary number is written `complex(0, 2)`",
        "f" | "F" | "L" | "l" | "u" | "U" | "f32" | "f64" | "i8" | "i16" | "i32" | "i64" | "u8" | "u16"
        | "u32" | "u64" => "numbers take no suffix; convert with `f32(x)`, `i32(x)` or `u8(x)`",
        _ if value == "0" || suffix.starts_with(['e', 'E']) => {
            "numbers look like `42`, `1_000`, `0xff`, `0b101`, `1.5` and `1e-9`"
        }
        _ => "a name cannot start with a digit, and a product needs its `*`",
    };
    error(format!("{} is not a number", quoted(text))).label(span, "this starts as one").help(help)
}

/// The value of a run of a string's characters. A mistake is passed to `report` and left out.
pub fn text(source: &str, span: Span, mut report: impl FnMut(Diagnostic)) -> String {
    let mut value = String::with_capacity(source.len());
    let mut rest = source;
    while let Some(found) = rest.find(['\\', '{', '}']) {
        value.push_str(&rest[..found]);
        rest = &rest[found..];
        let (length, decoded) = special(rest);
        let start = span.end - rest.len() as u32;
        match decoded {
            Some(character) => value.push(character),
            None => report(bad_special(&rest[..length], Span { start, end: start + length as u32, ..span })),
        }
        rest = &rest[length..];
    }
    value + rest
}

/// The length and the meaning of the escape or brace at the start of `rest`.
fn special(rest: &str) -> (usize, Option<char>) {
    match rest.as_bytes() {
        [b'{', b'{', ..] => (2, Some('{')),
        [b'}', b'}', ..] => (2, Some('}')),
        [b'\\', b'n', ..] => (2, Some('\n')),
        [b'\\', b't', ..] => (2, Some('\t')),
        [b'\\', b'r', ..] => (2, Some('\r')),
        [b'\\', b'\\', ..] => (2, Some('\\')),
        [b'\\', b'"', ..] => (2, Some('"')),
        [b'\\', b'u', b'{', after @ ..] => {
            let digits = after.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
            let closed = after.get(digits) == Some(&b'}');
            let code = if closed { u32::from_str_radix(&rest[3..3 + digits], 16).ok() } else { None };
            (3 + digits + usize::from(closed), code.and_then(char::from_u32))
        }
        [b'\\', ..] => (1 + rest[1..].chars().next().map_or(0, char::len_utf8), None),
        _ => (1, None),
    }
}

fn bad_special(written: &str, span: Span) -> Diagnostic {
    if !written.starts_with('\\') {
        return error(format!("a single `{written}` in a string"))
            .label(span, "this has no partner")
            .help("a brace itself is written twice: `{{` or `}}`")
            .fix(span, written.repeat(2));
    }
    if written.starts_with("\\u") {
        return error(format!("{} is not a character", quoted(written)))
            .label(span, "in this string")
            .help("give the hexadecimal number of a Unicode character in braces, as in `\\u{1F600}`");
    }
    error(format!("unknown escape {}", quoted(written)))
        .label(span, "in this string")
        .help(r#"the escapes are `\n`, `\t`, `\r`, `\"`, `\u{…}`, and `\\` for a backslash itself"#)
}

/// Reads what follows the `:` of `{value:spec}`.
pub fn format(spec: &str, span: Span) -> Result<Format, Box<Diagnostic>> {
    let invalid = |why: String| {
        Box::new(error(format!("{} is not a format spec", quoted(spec))).label(span, why).help(SPEC_HELP))
    };
    let too_wide = || invalid(format!("a width or a precision is at most {}", Format::MOST_COLUMNS));
    let mut rest = spec;
    let align = one_of(&mut rest, b"<>^");
    let sign = one_of(&mut rest, b"+- ");
    let zero = one_of(&mut rest, b"0").is_some();
    let width = count(&mut rest).unwrap_or(Some(0)).ok_or_else(too_wide)?;
    let is_grouped = one_of(&mut rest, b",").is_some();
    let precision = match one_of(&mut rest, b".").map(|_| count(&mut rest)) {
        None => None,
        Some(None) => return Err(invalid("the `.` needs a number of digits after it".into())),
        Some(Some(precision)) => Some(precision.ok_or_else(too_wide)?),
    };
    let kind = one_of(&mut rest, b"dfeEg%xbs");
    if let Some(stray) = rest.chars().next() {
        return Err(invalid(format!("`{stray}` does not belong here")));
    }
    if let (Some(_), Some(kind @ (b'd' | b'x' | b'b'))) = (precision, kind) {
        return Err(invalid(format!("`{}` shows whole numbers, so it takes no precision", char::from(kind))));
    }
    if let (true, Some(kind @ (b'x' | b'b' | b's'))) = (is_grouped, kind) {
        return Err(invalid(format!("`,` is for decimal numbers, and not for `{}`", char::from(kind))));
    }
    Ok(Format { align, sign, zero, width, is_grouped, precision, kind })
}

fn one_of(rest: &mut &str, choices: &[u8]) -> Option<u8> {
    let first = rest.bytes().next().filter(|first| choices.contains(first))?;
    *rest = &rest[1..];
    Some(first)
}

/// Takes the digits at the start, if there are any, and gives their value, if it is small enough.
fn count(rest: &mut &str) -> Option<Option<u16>> {
    if let Some(after) = rest.strip_prefix(INSERTED) {
        *rest = after;
        return Some(Some(0));
    }
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    (!digits.is_empty()).then(|| digits.parse().ok().filter(|&count| count <= Format::MOST_COLUMNS))
}
