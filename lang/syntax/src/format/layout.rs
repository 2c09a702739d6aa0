//! Lays out lines and lists, and puts the comments back between their items.

use std::borrow::Cow;

use pretty::{Arena, DocAllocator, DocBuilder};

use crate::Span;

pub const WIDTH: usize = 100;
pub const INDENT: isize = 4;

pub type PrettyDoc<'a> = DocBuilder<'a, Arena<'a>>;

/// The printer has to visit the tree in the order of the text, since it hands out each comment once, at the first break after it.
pub struct TreePrinter<'a> {
    pub arena: &'a Arena<'a>,
    pub source: &'a str,
    /// Those not yet handed out.
    pub comments: &'a [Span],
}

/// What stands between two items of a sequence.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ItemSeparator {
    /// A new line, or this much if all are on one.
    Line(&'static str),
    Comma,
    /// A comma, with as many items on each line as fit.
    Filled,
}

impl<'a> TreePrinter<'a> {
    pub fn text(&self, text: impl Into<Cow<'a, str>>) -> PrettyDoc<'a> {
        self.arena.text(text)
    }

    pub fn verbatim(&self, span: Span) -> PrettyDoc<'a> {
        let text = &self.source[span.range()];
        let Some((first, _)) = text.split_once('\n') else { return self.text(text) };
        // A string over several lines takes only the room of its first.
        let whole = self.arena.alloc(pretty::Doc::BorrowedText(text));
        DocBuilder(self.arena, pretty::Doc::RenderLen(first.chars().count(), whole).into())
    }

    pub fn is_one_line(&self, span: Span) -> bool {
        !self.source[span.range()].contains('\n')
    }

    /// Whether only indentation comes before a position on its line.
    pub fn starts_line(&self, position: u32) -> bool {
        let before = self.source[..position as usize].trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with('\n')
    }

    pub fn has_comments_before(&self, position: u32) -> bool {
        self.comments.first().is_some_and(|comment| comment.start < position)
    }

    /// The comments before `next` and a new line, or, if there are none, `otherwise`.
    pub fn break_before(&mut self, next: u32, otherwise: PrettyDoc<'a>) -> PrettyDoc<'a> {
        if self.has_comments_before(next) {
            self.comments_before(next, false) + self.arena.hardline()
        } else {
            otherwise
        }
    }

    /// The whole text, which has no brackets around it.
    pub fn top_level<T>(
        &mut self,
        items: &'a [T],
        start: fn(&T) -> u32,
        print: fn(&mut Self, &'a T) -> PrettyDoc<'a>,
    ) -> PrettyDoc<'a> {
        let end = self.source.len() as u32;
        let first = items.first().map_or(end, start);
        let mut lines = self.arena.nil();
        let is_commented = self.has_comments_before(first);
        if let (true, [comment, rest @ ..]) = (is_commented, self.comments) {
            lines += self.verbatim(*comment);
            self.comments = rest;
        }
        for (index, item) in items.iter().enumerate() {
            if index > 0 || is_commented {
                lines += self.comments_before(start(item), true) + self.new_line(start(item), true);
            }
            lines += print(self, item);
        }
        if items.is_empty() && !is_commented {
            return lines;
        }
        lines + self.comments_before(end, true) + self.arena.hardline()
    }

    /// What stands between two brackets, of which the second is at `end`. The caller makes it a group, whose items
    /// are then on the brackets' line or each on its own; `broken` asks for the latter.
    pub fn sequence<T>(
        &mut self,
        items: &'a [T],
        end: u32,
        separator: ItemSeparator,
        broken: bool,
        start: fn(&T) -> u32,
        print: fn(&mut Self, &'a T) -> PrettyDoc<'a>,
    ) -> PrettyDoc<'a> {
        let arena = self.arena;
        let (edge, between, comma) = match separator {
            ItemSeparator::Line(inline) => (arena.line(), arena.hardline().flat_alt(inline), ""),
            ItemSeparator::Comma | ItemSeparator::Filled => (arena.line_(), arena.line(), ","),
        };
        let mut inside = arena.nil();
        for (index, item) in items.iter().enumerate() {
            let (position, is_first) = (start(item), index == 0);
            let is_commented = self.has_comments_before(position);
            let keeps_break = match separator {
                ItemSeparator::Filled if !is_first => self.starts_line(position),
                _ => broken,
            };
            inside += if is_first { "" } else { comma };
            if is_commented || keeps_break {
                inside += self.comments_before(position, !is_first)
                    + self.new_line(position, is_commented || !is_first);
                inside += print(self, item);
            } else if separator == ItemSeparator::Filled && !is_first {
                inside += (arena.line() + print(self, item)).group();
            } else {
                inside += if is_first { edge.clone() } else { between.clone() } + print(self, item);
            }
        }
        if !items.is_empty() {
            inside += arena.text(comma).flat_alt(arena.nil());
        }
        let last = match (self.has_comments_before(end), items.is_empty()) {
            (true, _) => arena.hardline(),
            (false, true) => arena.nil(),
            (false, false) => edge,
        };
        (inside + self.comments_before(end, !items.is_empty())).nest(INDENT) + last
    }

    /// Items with commas between them, for which the caller supplies the brackets.
    pub fn list<T>(
        &mut self,
        items: &'a [T],
        end: u32,
        start: fn(&T) -> u32,
        print: fn(&mut Self, &'a T) -> PrettyDoc<'a>,
    ) -> PrettyDoc<'a> {
        let broken = items.first().is_some_and(|first| self.starts_line(start(first)));
        self.sequence(items, end, ItemSeparator::Comma, broken, start, print).group()
    }

    /// Hands out the comments before a position. One that followed code stays on the current line, and each other gets
    /// a line of its own. A new line has to come next.
    pub fn comments_before(&mut self, position: u32, mut may_skip_line: bool) -> PrettyDoc<'a> {
        let mut comments = self.arena.nil();
        let mut line_is_free = true;
        while let [comment, rest @ ..] = self.comments
            && comment.start < position
        {
            self.comments = rest;
            if line_is_free && !self.starts_line(comment.start) {
                comments += self.trailing(*comment);
            } else {
                comments += self.new_line(comment.start, may_skip_line) + self.verbatim(*comment);
            }
            (line_is_free, may_skip_line) = (false, true);
        }
        comments
    }

    /// A comment at the end of a line, as far from the code as it was. It has no width, so it never breaks the code.
    fn trailing(&self, comment: Span) -> PrettyDoc<'a> {
        let before = &self.source[..comment.start as usize];
        let spaces = " ".repeat((before.len() - before.trim_end_matches([' ', '\t']).len()).max(1));
        let text = self.arena.alloc(pretty::Doc::OwnedText((spaces + &self.source[comment.range()]).into()));
        DocBuilder(self.arena, pretty::Doc::RenderLen(0, text).into())
    }

    /// A new line for what is at `position`, after a blank one if it had that.
    fn new_line(&self, position: u32, may_skip_line: bool) -> PrettyDoc<'a> {
        let before = &self.source[..position as usize];
        let space = &before[before.trim_end_matches([' ', '\t', '\r', '\n']).len()..];
        let skips_line = may_skip_line && space.matches('\n').nth(1).is_some();
        self.arena.hardline() + skips_line.then(|| self.arena.hardline())
    }
}
