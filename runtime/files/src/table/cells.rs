//! Reads the number in a cell, and tells what else a cell may be: a stand-in for a number, or a comment.

/// A comma counts as a point, Fortran's `D` as `e`, and a typeset minus as `-`. R's `NA` is NaN.
#[inline]
pub fn number(cell: &str) -> Option<f64> {
    let number = fast_float2::parse(cell).ok().or_else(|| respelled_number(cell))?;
    let overflowed = number.is_infinite() && has_digit(cell);
    (!overflowed).then_some(number)
}

/// The finite number in its usual spelling with which text starts, and its length.
#[inline]
pub fn leading_number(text: &str) -> Option<(f64, usize)> {
    // The sign is taken without a branch, which in measured data would be mispredicted half of the time.
    let minus = usize::from(text.starts_with('-'));
    let digits =
        text.as_bytes().get(minus..).filter(|digits| digits.first().is_some_and(u8::is_ascii_digit))?;
    let (size, length): (f64, _) = fast_float2::parse_partial(digits).ok()?;
    size.is_finite().then_some((f64::from_bits(size.to_bits() | (minus as u64) << 63), minus + length))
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

/// Whether `mark` could be grouping the thousands of a whole number, as in `-12,345,678`.
pub fn is_grouped(text: &str, mark: char) -> bool {
    let Some((first, rest)) = text.trim_start_matches(['-', '+', '\u{2212}']).split_once(mark) else {
        return false;
    };
    is_whole(first)
        && first.len() <= 3
        && !first.starts_with('0')
        && rest.split(mark).all(|group| group.len() == 3 && is_whole(group))
}

pub fn is_whole(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a cell says that there is no value, as `n/a`, `<LOD`, `Err:502` and `1.#INF` do.
pub fn is_missing(cell: &str) -> bool {
    const WORDS: &str = "n/a n.a. n.d. null nil none missing";
    // `Na` and `nA` are an element and a unit.
    matches!(cell, "NA" | "na" | "ND" | "nd" | "<NA>")
        || WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(cell))
        || (cell.starts_with(['<', '>', '≤', '≥']) && !cell.ends_with('>'))
        || cell.starts_with("Err:")
        || cell.contains("1.#")
        || is_spreadsheet_error(cell)
}

/// Whether a cell is a word that is as often a column's name as its value.
pub fn is_verdict(cell: &str) -> bool {
    ["error", "failed", "true", "false"].iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// Whether a cell could be a value: a missing or mistyped one, or a number with a sign or a unit around it, as in
/// `?`, `O.25`, `$5`, `(1.5)` and `2 kg`.
pub fn stands_for_number(cell: &str) -> bool {
    let core = cell
        .trim_start_matches(|character: char| !character.is_alphanumeric())
        .trim_end_matches(|character: char| !character.is_numeric());
    let is_mistyped = core.len() > 2 && is_number(&core.replace(['O', 'o', 'l', 'I'], "0"));
    let has_no_words = cell.contains(char::is_numeric) && !core.contains(char::is_alphabetic);
    matches!(cell, "-" | "--" | "–" | "—" | "?" | ".")
        || is_missing(cell)
        || is_number(cell)
        || is_number(core)
        || is_mistyped
        || has_no_words
}

/// Whether a cell that [stands for a number](stands_for_number) is as likely to name a column or a file, as `25%`,
/// `450nm`, `D1`, `0-10` and `2024-01-15` are.
pub fn is_label(cell: &str) -> bool {
    let groups = cell.split('.').map(str::len);
    let is_date = matches!(groups.take(4).collect::<Vec<_>>()[..], [1 | 2, 1 | 2, 2 | 4] | [4, 1 | 2, 1 | 2]);
    cell.starts_with(|first: char| first.is_ascii_alphanumeric())
        && has_digit(cell)
        && !is_number(cell)
        && !is_missing(cell)
        && (!cell.contains('.') || cell.ends_with('%') || is_date)
}

/// Whether a cell is what a spreadsheet saves for a failed formula in any language, as `#DIV/0!` and `#SAKNAS` are,
/// or for a number that does not fit, `#####`.
pub fn is_spreadsheet_error(cell: &str) -> bool {
    let Some(name) = cell.strip_prefix('#') else { return false };
    let is_name = name.starts_with(|first: char| first.is_alphabetic() || matches!(first, '¡' | '¿'))
        && name.contains(char::is_uppercase)
        && !name.contains(|character: char| character.is_lowercase() || character.is_whitespace());
    name.chars().nth(1).is_some() && (is_name || name.bytes().all(|byte| byte == b'#'))
}

/// Whether it is a [spreadsheet's error](is_spreadsheet_error) that nobody would write as a comment.
pub fn is_plain_spreadsheet_error(cell: &str) -> bool {
    is_spreadsheet_error(cell) && (cell.ends_with(['!', '?']) || cell.contains('/') || cell == "#NV")
}

/// A comment is a line that starts with `%` or `#`, or follows a row's last number from a `#` after a space.
/// What could be cells, the first of them a spreadsheet's error, is left for the reader to judge.
pub fn without_comment(line: &str) -> &str {
    if line.trim_start().starts_with('%') {
        return "";
    }
    let Some(at) = memchr::memchr(b'#', line.as_bytes()) else { return line };
    let (before, comment) = (line[..at].trim_end(), &line[at..]);
    let mut words = comment.split(GAPS).filter(|word| !word.is_empty());
    let first = words.next().unwrap_or_default();
    let could_be_cells =
        is_plain_spreadsheet_error(first) || (is_spreadsheet_error(first) && words.all(stands_for_number));
    let last = before.trim_end_matches(GAPS).rsplit(GAPS).next().unwrap_or_default();
    let follows_row = before.len() < at
        && before.matches('"').count().is_multiple_of(2)
        && stands_for_number(last.trim_matches('"'));
    if !could_be_cells && (before.is_empty() || follows_row) { before } else { line }
}

/// What may stand between two cells, whatever the table's separator is.
pub const GAPS: [char; 5] = [' ', '\t', ',', ';', '|'];

fn respelled_number(cell: &str) -> Option<f64> {
    // The C library of Windows prints `-nan(ind)`.
    if cell == "NA" || (cell.trim_start_matches('-').starts_with("nan(") && cell.ends_with(')')) {
        return Some(f64::NAN);
    }
    let plain = |character| match character {
        ',' => '.',
        'D' | 'd' => 'e',
        '\u{2212}' | '\u{2013}' => '-',
        other => other,
    };
    cell.chars().map(plain).collect::<String>().parse().ok()
}

fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}
