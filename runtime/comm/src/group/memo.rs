//! Remembers the last few results that a thread has worked out from large groups.
//!
//! In an SPMD program all ranks derive the same group. Without this each would take time and memory for every member.

use std::cell::RefCell;
use std::collections::VecDeque;

use spmd_value::Range;

use super::{Group, Likeness};
use crate::Result;

/// Work on up to so many members is done again, which keeps it from displacing what is worth remembering.
pub const FEW: usize = 64;

/// More than a rank is likely to derive between two waits.
const CAPACITY: usize = 16;

/// What is done to a group.
pub enum Derivation {
    Include(Vec<i64>),
    IncludeRanges(Vec<Range>),
    Union(Group),
    Intersection(Group),
    Difference(Group),
    Compare(Group),
}

/// The latest result is first.
type Memo<T> = RefCell<VecDeque<(Group, Derivation, T)>>;

thread_local! {
    static GROUPS: Memo<Result<Group>> = const { RefCell::new(VecDeque::new()) };
    static LIKENESSES: Memo<Likeness> = const { RefCell::new(VecDeque::new()) };
}

/// What `make` gives, which goes through so many `members`.
///
/// Never inlined, since the address of a thread-local must not be kept across a fiber's switch.
#[inline(never)]
pub fn group(of: &Group, how: Derivation, members: usize, make: impl Fn() -> Result<Group>) -> Result<Group> {
    if members <= FEW { make() } else { GROUPS.with(|memo| recall(memo, of, how, make)) }
}

/// As [`group`].
#[inline(never)]
pub fn likeness(of: &Group, other: &Group, make: impl Fn() -> Likeness) -> Likeness {
    LIKENESSES.with(|memo| recall(memo, of, Derivation::Compare(other.clone()), make))
}

fn recall<T: Clone>(memo: &Memo<T>, of: &Group, how: Derivation, make: impl Fn() -> T) -> T {
    let position = memo.borrow().iter().position(|entry| entry.0.is_plainly(of) && entry.1.is_plainly(&how));
    let known = position.and_then(|position| memo.borrow_mut().remove(position));
    let entry = known.unwrap_or_else(|| (of.clone(), how, make()));
    let (result, mut entries) = (entry.2.clone(), memo.borrow_mut());
    entries.truncate(CAPACITY - 1);
    entries.push_front(entry);
    result
}

impl Derivation {
    /// As [`Group::is_plainly`].
    fn is_plainly(&self, other: &Derivation) -> bool {
        use Derivation::*;
        match (self, other) {
            (Include(a), Include(b)) => a == b,
            (IncludeRanges(a), IncludeRanges(b)) => a == b,
            (Union(a), Union(b))
            | (Intersection(a), Intersection(b))
            | (Difference(a), Difference(b))
            | (Compare(a), Compare(b)) => a.is_plainly(b),
            _ => false,
        }
    }
}
