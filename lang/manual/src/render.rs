//! Lays topics out for a terminal.

use ariadne::{Color, Fmt};
use itertools::Itertools;
use spmd_syntax::Highlight;
use textwrap::WordSplitter;

use crate::Topic;

/// Narrow enough for any terminal.
const WIDTH: usize = 80;

pub fn render(topics: &[Topic], has_colour: bool) -> String {
    topics.iter().map(|each| topic(each, has_colour)).join("\n")
}

/// Source text in colour.
pub fn highlight(code: &str) -> String {
    let (mut painted, mut end) = (String::new(), 0);
    for (range, highlight) in spmd_syntax::sketch(code).highlights {
        let colour = match highlight {
            Highlight::Keyword => Color::Magenta,
            Highlight::Literal => Color::Cyan,
            Highlight::Text => Color::Green,
            Highlight::Comment => Color::BrightBlack,
        };
        painted += &format!("{}{}", &code[end..range.start], (&code[range.clone()]).fg(colour));
        end = range.end;
    }
    painted + &code[end..]
}

fn topic(Topic { title, declaration, text }: &Topic, has_colour: bool) -> String {
    let code = |code: &str, indent: &str| -> String {
        let painted = if has_colour { highlight(code) } else { code.into() };
        painted.lines().map(|line| format!("{indent}{line}").trim_end().to_owned() + "\n").collect()
    };
    let title = if has_colour { format!("\x1b[1m{title}\x1b[0m\n") } else { format!("{title}\n") };
    let mut parts = vec![title + &code(declaration.as_deref().unwrap_or_default(), "  ")];
    // Fences part the text, so every second piece is code, after the rest of its fence's line.
    for (position, piece) in text.split("```").enumerate() {
        if position % 2 == 1 {
            parts.push(code(piece.split_once('\n').map_or(piece, |(_, program)| program), "      "));
        } else {
            parts.extend(piece.split("\n\n").filter(|paragraph| !paragraph.trim().is_empty()).map(prose));
        }
    }
    parts.join("\n")
}

/// Fills the lines of a paragraph, or of each item of a list.
fn prose(paragraph: &str) -> String {
    let fill = |(position, item): (usize, &str)| {
        let is_listed = position > 0 || item.starts_with("- ");
        let words = item.trim_start_matches("- ").split_whitespace().join(" ");
        let (first, later) = if is_listed { ("  - ", "    ") } else { ("  ", "  ") };
        let options = textwrap::Options::new(WIDTH).initial_indent(first).subsequent_indent(later);
        textwrap::fill(&words, options.break_words(false).word_splitter(WordSplitter::NoHyphenation)) + "\n"
    };
    paragraph.trim_matches('\n').split("\n- ").enumerate().map(fill).collect()
}
