//! Reads a real matrix in the Matrix Market format. Memory grows with the entries that are there, whatever the file claims.

mod banner;

use std::fmt::Display;

use spmd_value::{Array, Error, Result, descriptors, quote_text, reserve};

use self::banner::{Banner, Symmetry};
use crate::failure::unreadable;
use crate::source::{Pass, Source};
use crate::table::cells;

/// The entries in the file's order, and then the mirror images that a symmetric file leaves out.
pub struct Triplets {
    pub rows: i64,
    pub columns: i64,
    /// An `int[]`, which counts from 0, as `column` does.
    pub row: Array,
    pub column: Array,
    /// A `float[]`.
    pub value: Array,
}

pub fn read_mtx(path: &str) -> Result<Triplets> {
    let source = Source::open(path, 0)?;
    let mut lines = source.pass()?;
    let banner = read_banner(&mut lines)?;
    let (mut entries, count) = read_sizes(&mut lines, banner)?;
    let (mut next_dense, mut batch) = ((banner.first_row(0), 0), Batch::default());
    // In a symmetric file, the entries above the diagonal, each with its line.
    let mut upper = Vec::new();
    while let Some((line, text)) = lines.next()? {
        let Some(mut words) = LineRest::of(text) else { continue };
        if (entries.value.len() + batch.value.len()) as i128 == count {
            return Err(flawed(
                path,
                line,
                format_args!("is past the {count} entries that the file announces"),
            ));
        }
        let place = if banner.has_coordinates { words.index().zip(words.index()) } else { Some(next_dense) };
        let value = if banner.has_values { words.value() } else { Some(1.0) };
        let (Some((row, column)), Some(value), true) = (place, value, words.is_empty()) else {
            return Err(malformed(path, line, text, banner));
        };
        if !(0..entries.rows).contains(&row) || !(0..entries.columns).contains(&column) {
            let (shape, place) = ((entries.rows, entries.columns), (row + 1, column + 1));
            let flaw = format_args!("has the entry {place:?}, outside a matrix of {} × {}", shape.0, shape.1);
            return Err(flawed(path, line, flaw).with_help("in the file, rows and columns count from 1"));
        }
        if row < column && banner.symmetry != Symmetry::General {
            reserve(&mut upper, 1)?;
            upper.push(((column, row), line));
        }
        batch.push(row, column, value, &mut entries)?;
        next_dense = if row + 1 < entries.rows {
            (row + 1, column)
        } else {
            (banner.first_row(column + 1), column + 1)
        };
    }
    batch.flush(&mut entries)?;
    if (entries.value.len() as i128) < count {
        let cause = format_args!("it announces {count} entries, but has only {}", entries.value.len());
        return Err(unreadable(path, cause).with_help("the file was cut short or is damaged"));
    }
    if banner.symmetry != Symmetry::General {
        entries.refuse_both_halves(path, upper)?;
        entries.mirror(if banner.symmetry == Symmetry::Skew { -1.0 } else { 1.0 })?;
    }
    Ok(entries)
}

fn read_banner(lines: &mut Pass) -> Result<Banner> {
    let path = lines.path;
    while let Some((line, text)) = lines.next()? {
        if !text.trim().is_empty() {
            let help = if crate::extension(path) == "gz" { "unpack the file with `gunzip`" } else { "" };
            return Banner::parse(text).map_err(|flaw| flawed(path, line, flaw).with_help(help));
        }
    }
    Err(unreadable(path, "it is empty"))
}

/// A matrix without entries, and how many the file announces.
fn read_sizes(lines: &mut Pass, banner: Banner) -> Result<(Triplets, i128)> {
    let path = lines.path;
    while let Some((line, text)) = lines.next()? {
        let Some(mut words) = LineRest::of(text) else { continue };
        let shape = words.count().zip(words.count());
        let count = match shape {
            Some((rows, columns)) if !banner.has_coordinates => Some(banner.dense_count(rows, columns)),
            _ => words.count().map(i128::from),
        };
        let (Some((rows, columns)), Some(count), true) = (shape, count, words.is_empty()) else {
            let wanted =
                if banner.has_coordinates { "rows, columns and entries" } else { "rows and columns" };
            return Err(flawed(
                path,
                line,
                format_args!("is {}, and not the numbers of {wanted}", quote_text(text)),
            ));
        };
        if rows != columns && banner.symmetry != Symmetry::General {
            return Err(flawed(path, line, format_args!("makes a symmetric matrix {rows} × {columns}")));
        }
        let empty = |ty| Array::with_capacity(ty, 0);
        let (row, column) = (empty(descriptors::ints())?, empty(descriptors::ints())?);
        return Ok((Triplets { rows, columns, row, column, value: empty(descriptors::floats())? }, count));
    }
    Err(unreadable(path, "it ends before the matrix's size"))
}

impl Triplets {
    fn get(&self, index: usize) -> (i64, i64, f64) {
        let parts = (self.row.get(index).get(), self.column.get(index).get(), self.value.get(index).get());
        let (Some(row), Some(column), Some(value)) = parts else {
            unreachable!("the arrays have these types")
        };
        (row, column, value)
    }

    fn mirror(&mut self, sign: f64) -> Result<()> {
        let mut batch = Batch::default();
        for index in 0..self.value.len() {
            let (row, column, value) = self.get(index);
            if row != column {
                batch.push(column, row, sign * value, self)?;
            }
        }
        batch.flush(self)
    }

    /// Mirroring an entry that is there on both sides of the diagonal would double it. `upper` has the place of the
    /// mirror image, and the line, of each entry above the diagonal.
    fn refuse_both_halves(&self, path: &str, mut upper: Vec<((i64, i64), usize)>) -> Result<()> {
        if upper.is_empty() {
            return Ok(());
        }
        upper.sort_unstable();
        for (row, column, _) in (0..self.value.len()).map(|index| self.get(index)) {
            if let Ok(found) = upper.binary_search_by_key(&(row, column), |(image, _)| *image) {
                let flaw = format_args!(
                    "has the mirror image of the entry {:?}, which is there too",
                    (row + 1, column + 1)
                );
                return Err(flawed(path, upper[found].1, flaw).with_help(
                    "a symmetric file holds one half; if it holds both, its banner has to say `general`",
                ));
            }
        }
        Ok(())
    }
}

/// The latest entries. Appending them to the arrays one by one would take a fifth of the time of reading.
#[derive(Default)]
struct Batch {
    row: Vec<i64>,
    column: Vec<i64>,
    value: Vec<f64>,
}

impl Batch {
    #[inline(always)]
    fn push(&mut self, row: i64, column: i64, value: f64, entries: &mut Triplets) -> Result<()> {
        const MOST: usize = 512;
        self.row.push(row);
        self.column.push(column);
        self.value.push(value);
        if self.value.len() == MOST { self.flush(entries) } else { Ok(()) }
    }

    fn flush(&mut self, entries: &mut Triplets) -> Result<()> {
        entries.row.extend_from_slice(self.row.drain(..).as_slice())?;
        entries.column.extend_from_slice(self.column.drain(..).as_slice())?;
        entries.value.extend_from_slice(self.value.drain(..).as_slice())
    }
}

/// What is left of a line, which starts with a word unless it is empty.
struct LineRest<'a>(&'a str);

impl<'a> LineRest<'a> {
    /// `None` for a comment or a blank line.
    #[inline]
    fn of(line: &'a str) -> Option<LineRest<'a>> {
        let line = line.trim_ascii();
        (!line.is_empty() && !line.starts_with('%')).then_some(LineRest(line))
    }

    /// Digits that make less than 10¹⁸.
    #[inline(always)]
    fn count(&mut self) -> Option<i64> {
        let (mut count, mut length) = (0i64, 0);
        for digit in self.0.bytes().take_while(u8::is_ascii_digit) {
            (count, length) = (count.wrapping_mul(10).wrapping_add((digit - b'0').into()), length + 1);
        }
        let rest = &self.0[length..];
        self.0 = rest.trim_ascii_start();
        ((1..=18).contains(&length) && (self.0.len() < rest.len() || rest.is_empty())).then_some(count)
    }

    /// From 0.
    #[inline]
    fn index(&mut self) -> Option<i64> {
        Some(self.count()? - 1)
    }

    /// All the rest. A comma could be a decimal mark or group thousands, and the format has neither.
    #[inline]
    fn value(&mut self) -> Option<f64> {
        let text = std::mem::take(&mut self.0);
        let plain = cells::leading_number(text).filter(|(_, length)| *length == text.len());
        plain.map(|(number, _)| number).or_else(|| cells::number(text).filter(|_| !text.contains(',')))
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn flawed(path: &str, line: usize, flaw: impl Display) -> Error {
    unreadable(path, format_args!("line {line} {flaw}"))
}

fn malformed(path: &str, line: usize, text: &str, banner: Banner) -> Error {
    let wanted = match (banner.has_coordinates, banner.has_values) {
        (true, true) => "a row, a column and a number",
        (true, false) => "a row and a column",
        (false, _) => "one number",
    };
    flawed(path, line, format_args!("is {}, and not {wanted}", quote_text(text)))
}

#[cfg(test)]
mod tests;
