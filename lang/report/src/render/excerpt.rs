//! A stand-in for a source text that is safe to print: only the labelled lines, cut short, without control characters.

use std::ops::Range;

use spmd_project::{LineColumn, Sources};
use spmd_syntax::Label;

/// The most bytes of a line that are shown, and how many of them come before the first label of a longer line.
const WIDTH: usize = 200;
const LEAD: usize = 60;

pub struct SourceExcerpt {
    pub id: Id,
    /// Other lines are there but empty, so that line numbers stay true.
    pub text: String,
    /// The characters of `text` that each label covers. One that spans lines is cut at the end of its first.
    pub ranges: Vec<Range<usize>>,
    /// Where the first label is in the source, and its column in `text`.
    start: (LineColumn, usize),
}

/// Tells two excerpts of one file apart, and shows as the file's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, derive_more::Display)]
#[display("{_1}")]
pub struct Id(usize, String);

impl SourceExcerpt {
    /// There is at least one label. All are in one file, and none is on an earlier line than the one before it.
    pub fn new(index: usize, sources: &Sources, labels: &[Label]) -> SourceExcerpt {
        let source = &sources[labels[0].span.file];
        let line_of = |label: &Label| source.line(label.span.start);
        let (mut text, mut ranges, mut column) = (String::new(), Vec::new(), None);
        let (mut lines, mut characters) = (0, 0);
        for on_line in labels.chunk_by(|first, next| line_of(first) == line_of(next)) {
            let line = line_of(&on_line[0]);
            let whole = source.line_range(line);
            let window = window(&source.text, &whole, on_line[0].span.start as usize);
            let [before, after] = [window.start > whole.start, window.end < whole.end]
                .map(|is_cut| if is_cut { "…" } else { "" });
            let shown_column = |offset: u32| {
                let offset = (offset as usize).clamp(window.start, window.end);
                before.chars().count() + source.text[window.start..offset].chars().count()
            };
            column.get_or_insert(shown_column(on_line[0].span.start) + 1);

            text += &"\n".repeat(line - 1 - lines);
            characters += line - 1 - lines;
            ranges.extend(on_line.iter().map(|label| {
                let start = characters + shown_column(label.span.start);
                start..(characters + shown_column(label.span.end)).max(start + 1)
            }));
            // The last space gives a label at the end of the line something to point at.
            let visible: String = source.text[window].chars().map(harmless).collect();
            let shown = format!("{before}{visible}{after} \n");
            characters += shown.chars().count();
            text += &shown;
            lines = line;
        }
        let start = (source.position(labels[0].span.start), column.unwrap_or(1));
        SourceExcerpt { id: Id(index, source.name.chars().map(harmless).collect()), text, ranges, start }
    }

    /// Puts the true column into the heading that ariadne has drawn, which counts from where the line was cut.
    pub fn restore_position(&self, drawn: &str) -> String {
        let (LineColumn { line, column }, shown) = self.start;
        drawn.replacen(&format!(" {}:{line}:{shown} ", self.id), &format!(" {}:{line}:{column} ", self.id), 1)
    }
}

/// The character itself, or a visible stand-in if it could move the cursor, end the line or reorder the text.
pub fn harmless(character: char) -> char {
    const CONTROL_PICTURES: u32 = 0x2400;
    match character {
        '\t' => character,
        '\0'..' ' => {
            char::from_u32(CONTROL_PICTURES + u32::from(character)).unwrap_or(char::REPLACEMENT_CHARACTER)
        }
        '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            char::REPLACEMENT_CHARACTER
        }
        _ => character,
    }
}

/// The part of a line to show, so that `focus` is in it.
fn window(text: &str, line: &Range<usize>, focus: usize) -> Range<usize> {
    let start = focus.saturating_sub(LEAD).min(line.end.saturating_sub(WIDTH)).max(line.start);
    text.floor_char_boundary(start)..text.ceil_char_boundary(line.end.min(start + WIDTH))
}
