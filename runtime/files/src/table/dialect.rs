//! Finds the separator and the header of a table whose cells may be any text, from its first rows.

use spmd_value::Result;

use super::cells::is_number;
use super::records::{Record, Records};
use super::separator::Separator;
use crate::failure::unreadable;
use crate::source::Source;

pub struct Dialect {
    pub separator: Separator,
    /// The line on which the header starts.
    pub header: usize,
    /// Whether each row starts with a name that has no column in the header, as R writes them.
    pub has_row_names: bool,
}

/// The first rows of a table, as one separator cuts them.
struct FirstRows {
    separator: Separator,
    rows: Vec<RowOutline>,
    /// The number of cells in a comment above the first row.
    comment_len: Option<usize>,
}

struct RowOutline {
    line: usize,
    len: usize,
    /// Without the empty cells at its end.
    width: usize,
    numbers: usize,
    starts_with_word: bool,
    /// How many cells are quoted, from the first on.
    quoted: usize,
}

const SAMPLED_ROWS: usize = 100;

impl Dialect {
    pub fn find(source: &Source, given: Option<Separator>) -> Result<Dialect> {
        let sample = given.map_or_else(|| FirstRows::best(source), |given| FirstRows::take(source, given))?;
        let [header, rows @ ..] = &sample.rows[sample.titles()..] else {
            return Err(unreadable(source.path, "it holds no header"));
        };
        if header.numbers == header.len && sample.comment_len == Some(header.len) && source.skip == 0 {
            let cause = format_args!(
                "line {} has only numbers, below a comment that could be the header",
                header.line
            );
            return Err(unreadable(source.path, cause).with_help(format!(
                "remove the header's `#`, or quote its first name; if the numbers are names, pass `skip = {}`",
                header.line - 1
            )));
        }
        let is_named = |row: &RowOutline| row.quoted > 0 && row.len == header.len + 1;
        let has_row_names = header.quoted == header.len
            && rows.iter().all(is_named)
            && rows.iter().any(|row| row.width > header.len);
        Ok(Dialect { separator: sample.separator, header: header.line, has_row_names })
    }
}

/// Empties a line that is a comment wherever it stands: one that starts with `#` or `%` as a word of its own.
pub fn without_comment(line: &str) -> &str {
    let start = line.trim_ascii_start();
    let rest = start.trim_start_matches(['#', '%']);
    let is_word = rest.starts_with(' ') || (rest.is_empty() && start.len() < 3);
    if rest.len() < start.len() && is_word { "" } else { line }
}

/// Whether a record starts with `#` or `%`, and not with a cell that is only that sign.
pub fn is_marked(record: &Record) -> bool {
    !record.is_quoted(0) && record.cell(0).starts_with(['#', '%']) && record.cell(0).len() > 1
}

impl FirstRows {
    /// Of the separators that fit, the one that cuts most rows alike. Without any, the table is one column.
    fn best(source: &Source) -> Result<FirstRows> {
        let mut best: Option<(usize, FirstRows)> = None;
        for separator in [Separator::SEMICOLON, Separator::TAB, Separator::COMMA, Separator(b'|')] {
            // A quote that one separator leaves open may lie inside another's cell.
            let Ok(sample) = FirstRows::take(source, separator) else { continue };
            if let Some(score) =
                sample.score().filter(|score| best.as_ref().is_none_or(|best| *score > best.0))
            {
                best = Some((score, sample));
            }
        }
        if let Some((_, sample)) = best {
            return Ok(sample);
        }
        match FirstRows::take(source, Separator::SPACES) {
            Ok(spaced) if spaced.has_columns(source)? => Ok(spaced),
            _ => FirstRows::take(source, Separator::COMMA),
        }
    }

    fn take(source: &Source, separator: Separator) -> Result<FirstRows> {
        let (mut records, mut rows) = (Records::new(source, separator, without_comment)?, Vec::new());
        while let Some(record) = records.next()?.filter(|_| rows.len() < SAMPLED_ROWS) {
            if !is_marked(record) || (!rows.is_empty() && record.len() > 1) {
                rows.push(RowOutline {
                    line: record.line,
                    len: record.len(),
                    width: record.width(),
                    numbers: record.cells().filter(|cell| *cell != "NA" && is_number(cell)).count(),
                    starts_with_word: record.cell(0).starts_with(char::is_alphanumeric),
                    quoted: (0..record.len()).take_while(|&index| record.is_quoted(index)).count(),
                });
            }
        }
        drop(records);
        let comment_len = rows.first().map(|first| comment_len(source, first.line, separator)).transpose()?;
        Ok(FirstRows { separator, rows, comment_len: comment_len.flatten() })
    }

    /// How many rows are as long as the first that has several cells, if that one is the first or most are.
    fn score(&self) -> Option<usize> {
        let first = self.rows.iter().position(|row| row.len > 1)?;
        let alike = self.rows.iter().filter(|row| row.len == self.rows[first].len).count();
        (first == 0 || (alike > 1 && 2 * alike >= self.rows.len())).then_some(alike)
    }

    /// Whether spaces separate columns, and not the words of a single one.
    fn has_columns(&self, source: &Source) -> Result<bool> {
        let [header, rows @ ..] = &self.rows[self.titles()..] else { return Ok(false) };
        let is_tabular = |row: &&RowOutline| row.len > 1 && (row.numbers > 0 || row.quoted > 0);
        if header.len == 1 || rows.is_empty() {
            return Ok(header.quoted > 1);
        }
        if 2 * rows.iter().filter(is_tabular).count() >= rows.len() {
            return Ok(true);
        }
        if rows.iter().all(|row| row.len == header.len) {
            let cause = format_args!("line {} could name one column or {}", header.line, header.len);
            return Err(unreadable(source.path, cause)
                .with_help(r#"pass `separator = " "` for several, or `separator = ","` for one"#));
        }
        Ok(false)
    }

    /// How many rows are titles: single cells of words above a row of names, below which there are numbers.
    fn titles(&self) -> usize {
        let count = self.rows.iter().take_while(|row| row.width == 1 && row.starts_with_word).count();
        match &self.rows[count..] {
            [names, first, ..] if names.numbers == 0 && first.numbers > 0 && first.width <= names.len => {
                count
            }
            _ => 0,
        }
    }
}

/// The number of cells in the comment on the line above `line`, if there is one.
fn comment_len(source: &Source, line: usize, separator: Separator) -> Result<Option<usize>> {
    let mut lines = source.pass()?;
    while let Some((number, text)) = lines.next()?.filter(|(number, _)| *number < line) {
        if number + 1 == line && text.trim_start().starts_with(['#', '%']) {
            let names = text.trim().trim_start_matches(['#', '%']).split(char::from(separator.0));
            return Ok(Some(names.filter(|name| !name.is_empty()).count()));
        }
    }
    Ok(None)
}
