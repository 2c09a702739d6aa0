//! The reduction of some consecutive members, as far as the fixed tree lets it be made without the others.
//!
//! A process need not hold a whole subtree. It keeps one partial result for each largest subtree that it does hold, and two forests
//! that meet are joined where their subtrees are siblings. So processes may be combined in any grouping, with the same bits.

use std::iter::successors;
use std::ops::Range;

use smallvec::SmallVec;

use crate::tree::Node;

/// There are at most 2 log p parts.
#[derive(Clone)]
pub struct Forest<T> {
    /// Each part with its first member.
    parts: SmallVec<[(usize, T); 1]>,
    end: usize,
    /// How many members the whole tree has.
    size: usize,
}

/// The largest subtrees among some members of `size`.
#[inline]
pub fn subtrees(Range { start, end }: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let from = move |start: usize| {
        let widest = if start == 0 { size } else { 1 << start.trailing_zeros() };
        match end.checked_sub(start).filter(|&left| left > 0)? {
            left if end == size && left <= widest => Some(start..end),
            left => Some(
                start..start + if start == 0 { 1 << left.ilog2() } else { widest.min(1 << left.ilog2()) },
            ),
        }
    };
    successors(from(start), move |last| from(last.end))
}

impl<T> Forest<T> {
    /// One without members, which is to begin at `start`.
    #[inline]
    pub fn new(start: usize, size: usize) -> Forest<T> {
        Forest { parts: SmallVec::new(), end: start, size }
    }

    /// From a part for each of the members' [`subtrees`].
    #[inline]
    pub fn of(members: Range<usize>, size: usize, parts: impl IntoIterator<Item = T>) -> Forest<T> {
        let parts = subtrees(members.clone(), size).map(|subtree| subtree.start).zip(parts).collect();
        Forest { parts, end: members.end, size }
    }

    #[inline]
    pub fn members(&self) -> Range<usize> {
        self.parts.first().map_or(self.end, |&(start, _)| start)..self.end
    }

    #[inline]
    pub fn parts(&self) -> impl ExactSizeIterator<Item = &T> + DoubleEndedIterator {
        self.parts.iter().map(|(_, part)| part)
    }

    /// Adds the operand of the next member.
    #[inline]
    pub fn push<E>(&mut self, operand: T, combine: impl FnMut(Node, T, T) -> Result<T, E>) -> Result<(), E> {
        self.push_subtree(self.end + 1, operand, combine)
    }

    /// Adds a forest that begins where this one ends.
    #[inline]
    pub fn append<E>(
        &mut self,
        right: Forest<T>,
        mut combine: impl FnMut(Node, T, T) -> Result<T, E>,
    ) -> Result<(), E> {
        let mut parts = right.parts.into_iter().peekable();
        while let Some((_, part)) = parts.next() {
            self.push_subtree(parts.peek().map_or(right.end, |&(start, _)| start), part, &mut combine)?;
        }
        Ok(())
    }

    /// The reduction of a forest that begins with member 0, as if there were no later members.
    #[inline]
    pub fn fold<E>(mut self, mut combine: impl FnMut(Node, T, T) -> Result<T, E>) -> Result<Option<T>, E> {
        let Some((mut middle, mut right)) = self.parts.pop() else { return Ok(None) };
        while let Some((start, left)) = self.parts.pop() {
            (middle, right) = (start, combine(Node { start, middle, end: self.end }, left, right)?);
        }
        Ok(Some(right))
    }

    #[inline]
    fn push_subtree<E>(
        &mut self,
        end: usize,
        mut part: T,
        mut combine: impl FnMut(Node, T, T) -> Result<T, E>,
    ) -> Result<(), E> {
        let mut middle = self.end;
        while let Some(&(start, _)) = self.parts.last() {
            let width = middle - start;
            if !start.is_multiple_of(2 * width) || end != self.size.min(middle + width) {
                break;
            }
            let Some((_, left)) = self.parts.pop() else { break };
            (middle, part) = (start, combine(Node { start, middle, end }, left, part)?);
        }
        self.parts.push((middle, part));
        self.end = end;
        Ok(())
    }
}
