//! Between byte offsets and the protocol's positions, which count the units of an encoding and also end a line at a lone CR.

use lsp_types::{Position, Range};
use spmd_syntax::Span;

pub struct LineIndex<'a> {
    text: &'a str,
    encoding: Encoding,
    /// The start of each line, and further places within long ones, so that no search goes far.
    marks: Vec<(usize, Position)>,
}

/// What the column of a position counts.
#[derive(Clone, Copy, strum::Display, strum::EnumString)]
pub enum Encoding {
    #[strum(serialize = "utf-8")]
    Utf8,
    #[strum(serialize = "utf-16")]
    Utf16,
    #[strum(serialize = "utf-32")]
    Utf32,
}

const MARK_DISTANCE: usize = 256;

impl Encoding {
    fn units(self, character: char) -> u32 {
        match self {
            Encoding::Utf8 => character.len_utf8() as u32,
            Encoding::Utf16 => character.len_utf16() as u32,
            Encoding::Utf32 => 1,
        }
    }
}

impl<'a> LineIndex<'a> {
    /// `is_marked` says that the editor counts a byte-order mark before the text.
    pub fn new(text: &'a str, encoding: Encoding, is_marked: bool) -> LineIndex<'a> {
        let hidden = if is_marked { encoding.units('\u{feff}') } else { 0 };
        let mut marks = vec![(0, Position::new(0, hidden))];
        for (offset, position) in places(text, encoding, marks[0]) {
            let (last_offset, last) = marks[marks.len() - 1];
            if position.line != last.line || offset - last_offset >= MARK_DISTANCE {
                marks.push((offset, position));
            }
        }
        LineIndex { text, encoding, marks }
    }

    /// The nearest place at or before a position, which may be past the end of its line or of the text.
    pub fn offset(&self, position: Position) -> u32 {
        let mark = self.marks[self.marks.partition_point(|(_, each)| *each <= position).saturating_sub(1)];
        let before = places(self.text, self.encoding, mark).take_while(|(_, each)| *each <= position);
        before.last().unwrap_or(mark).0 as u32
    }

    pub fn position(&self, offset: u32) -> Position {
        let offset = offset as usize;
        let mark = self.marks[self.marks.partition_point(|(each, _)| *each <= offset) - 1];
        let before = places(self.text, self.encoding, mark).take_while(|(each, _)| *each <= offset);
        before.last().unwrap_or(mark).1
    }

    pub fn range(&self, span: Span) -> Range {
        Range::new(self.position(span.start), self.position(span.end))
    }
}

/// The places after `from` at which a cursor can stand, which leaves out the middle of a CRLF.
fn places(
    text: &str,
    encoding: Encoding,
    from: (usize, Position),
) -> impl Iterator<Item = (usize, Position)> {
    let (start, mut position) = from;
    text[start..].char_indices().filter_map(move |(offset, character)| {
        let end = start + offset + character.len_utf8();
        match character {
            '\r' if text[end..].starts_with('\n') => return None,
            '\r' | '\n' => position = Position::new(position.line + 1, 0),
            _ => position.character += encoding.units(character),
        }
        Some((end, position))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_utf16_units_and_are_clamped() {
        let lines = LineIndex::new("é😀x\r\nab\rc", Encoding::Utf16, false);
        let at = |line, character| lines.offset(Position::new(line, character));
        assert_eq!(
            [at(0, 1), at(0, 2), at(0, 3), at(0, 99), at(1, 0), at(2, 0), at(9, 9)],
            [2, 2, 6, 7, 9, 12, 13]
        );
        assert_eq!(
            [6, 9, 13, 99].map(|offset| lines.position(offset)),
            [(0, 3), (1, 0), (2, 1), (2, 1)].map(|(l, c)| Position::new(l, c))
        );
    }

    #[test]
    fn every_place_of_a_long_line_goes_there_and_back() {
        let text = "aé😀".repeat(300);
        let lines = LineIndex::new(&text, Encoding::Utf16, true);
        assert!(
            text.char_indices()
                .all(|(offset, _)| lines.offset(lines.position(offset as u32)) == offset as u32)
        );
        assert_eq!(lines.position(text.len() as u32), Position::new(0, 1201));
    }
}
