//! Where the members of a collective meet. Each posts what it gives, and then reads what it needs of the others'.
//!
//! ```text
//!           top             the last member to arrive at a node merges its children, and climbs on
//!        /   |   \
//!    node  node  node
//!    /|\    /|\   /|
//!    members' cells
//! ```
//!
//! On a [board](super::board) nobody climbs: each sees for itself that all have posted, which takes one move of a cache line.

use std::mem;
use std::ops::Range;

use super::FAN;
use super::sync::UnsafeCell;
use super::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use super::sync::atomic::{AtomicU64, AtomicUsize, fence};

/// Only one thread at a time acts as any one member.
pub struct Round<T> {
    size: usize,
    /// 1 if a member may post again before the others have left, and else 0. Two cells for each place are then enough: a member cannot begin the turn
    /// after next before all have begun the next, and so have left this one.
    parity: usize,
    /// For each parity, the members' places and then the nodes' level after level.
    cells: Box<[PostingCell<T>]>,
    /// One for each node.
    counters: Box<[Counters]>,
}

/// What goes with a posting. A node's sums up its members'.
#[derive(Clone, Copy, Default)]
pub struct PostingHeader {
    pub digest: u64,
    pub is_mismatch: bool,
    /// Whether the contents hold memory, which the last member to leave has to release.
    pub is_heavy: bool,
    /// Whether a member had too much to post.
    pub is_overfull: bool,
    /// Whether a node's contents stand for an error.
    pub has_failed: bool,
    /// Whether the top's contents are work that the members share.
    pub is_shared: bool,
}

/// One member's visit, from its posting until it leaves.
pub struct RoundVisit<'a, T> {
    round: &'a Round<T>,
    /// Those of its parity.
    cells: &'a [PostingCell<T>],
    pub member: usize,
    number: u64,
}

/// The right of the last member to arrive at a node to all that is below it.
pub struct Subtree<'a, T> {
    turn: &'a RoundVisit<'a, T>,
    pub header: PostingHeader,
    pub members: Range<usize>,
    /// The members below each child.
    pub width: usize,
    /// The place of the first child.
    first_child: usize,
}

/// The right to read a turn's cells.
pub struct Postings<'a, T> {
    turn: &'a RoundVisit<'a, T>,
    pub header: PostingHeader,
}

#[repr(C, align(64))]
#[derive(Default)]
struct PostingCell<T> {
    /// The number of the turn that the rest belongs to.
    turn: AtomicU64,
    header: UnsafeCell<PostingHeader>,
    contents: UnsafeCell<T>,
}

#[repr(align(64))]
#[derive(Default)]
struct Counters {
    arrived: AtomicUsize,
    left: AtomicUsize,
}

// SAFETY: the turns and the counters give each cell one writer, or any number of readers.
unsafe impl<T: Send + Sync> Sync for Round<T> {}

impl<T: Default> Round<T> {
    pub fn new(size: usize, turns_overlap: bool) -> Round<T> {
        let (nodes, parity) =
            (levels(size).map(|count| count.div_ceil(FAN)).sum(), usize::from(turns_overlap));
        let cells = (0..(size + nodes) << parity).map(|_| PostingCell::default()).collect();
        Round { size, parity, cells, counters: (0..nodes).map(|_| Counters::default()).collect() }
    }

    /// The member has left its last turn.
    #[inline(always)]
    pub fn post(&self, member: usize, header: PostingHeader, contents: T) -> RoundVisit<'_, T> {
        self.post_with(member, |place| {
            *place = contents;
            header
        })
    }

    /// As [`post`](Self::post), for contents that are written in place.
    #[inline(always)]
    pub fn post_with(&self, member: usize, write: impl FnOnce(&mut T) -> PostingHeader) -> RoundVisit<'_, T> {
        let turn = self.visit(member, self.last_number(member) + 1);
        turn.publish(member, write);
        turn
    }

    /// The turn in which a member has last posted.
    #[inline(always)]
    pub fn last_turn(&self, member: usize) -> RoundVisit<'_, T> {
        self.visit(member, self.last_number(member))
    }

    /// # Safety
    /// No member is active.
    pub unsafe fn reset(&self) {
        for cell in &self.cells {
            cell.turn.store(0, Relaxed);
            // SAFETY: the caller's promise.
            cell.contents.with_mut(|place| unsafe { *place = T::default() });
        }
        for Counters { arrived, left } in &self.counters {
            arrived.store(0, Relaxed);
            left.store(0, Relaxed);
        }
    }

    /// That of the turn in which a member has last posted.
    #[inline(always)]
    pub fn last_number(&self, member: usize) -> u64 {
        let [even, odd] = [self.visit(member, 0).cells, self.visit(member, 1).cells];
        even[member].turn.load(Relaxed).max(odd[member].turn.load(Relaxed))
    }

    /// The member has posted in the turn with this number, or is about to.
    #[inline(always)]
    pub fn visit(&self, member: usize, number: u64) -> RoundVisit<'_, T> {
        let places = self.size + self.counters.len();
        let first = (number as usize & self.parity) * places;
        // SAFETY: there are so many cells for each parity.
        let cells = unsafe { self.cells.get_unchecked(first..first + places) };
        RoundVisit { round: self, cells, member, number }
    }

    #[inline]
    fn top(&self) -> usize {
        self.size + self.counters.len() - 1
    }
}

impl<'a, T: Default> RoundVisit<'a, T> {
    #[inline]
    pub fn size(&self) -> usize {
        self.round.size
    }

    /// As [`is_full`](Self::is_full), after a `SeqCst` fence. So of the members that ask once they have posted, at least one hears yes.
    #[inline(always)]
    pub fn is_full_after_fence(&self) -> bool {
        fence(SeqCst);
        self.is_full()
    }

    /// Whether all have posted.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        // `all` is not inlined here, and the call costs as much as the looks.
        for cell in self.cells(0..self.size()) {
            if cell.turn.load(Acquire) != self.number {
                return false;
            }
        }
        true
    }

    /// Sums up the members' headers, in a turn that [is full](Self::is_full).
    #[inline(always)]
    pub fn header_of_all(&self) -> PostingHeader {
        debug_assert!(self.is_full());
        self.sum_up(0..self.size())
    }

    /// What a member has posted.
    ///
    /// # Safety
    /// The turn [is full](Self::is_full), and nobody climbs in it.
    #[inline(always)]
    pub unsafe fn posting(&self, member: usize) -> &T {
        // SAFETY: the caller's promise.
        unsafe { self.contents(member) }
    }

    /// Merges each node at which this member is the last to arrive, unless its members disagree. If it reaches the top, it
    /// gives the header there, and the turn is concluded unless that is of a mismatch.
    #[inline]
    pub fn climb(&mut self, mut merge: impl FnMut(&mut Subtree<T>) -> T) -> Option<PostingHeader> {
        let mut top = None;
        self.ascend(
            |counters| &counters.arrived,
            |node, children, width, members| {
                let (first_child, header) = (children.start, self.sum_up(children));
                let mut block = Subtree { turn: self, header, members, width, first_child };
                let contents = if header.is_mismatch { T::default() } else { merge(&mut block) };
                if block.is_top() {
                    top = Some(block.header);
                }
                if !(block.is_top() && header.is_mismatch) {
                    self.publish(node, |place| {
                        *place = contents;
                        block.header
                    });
                }
            },
        );
        top
    }

    #[inline]
    pub fn is_concluded(&self) -> bool {
        self.has(self.round.top())
    }

    /// The cells as the climbers have left them.
    #[inline]
    pub fn conclusion(&self) -> Postings<'_, T> {
        assert!(self.is_concluded());
        Postings { turn: self, header: self.header(self.round.top()) }
    }

    /// Counts this member up the tree. Where it is the last, it `visit`s the node's place, its children's places, the
    /// members below each child, and all its members.
    #[inline(always)]
    fn ascend(
        &self,
        counter: impl Fn(&Counters) -> &AtomicUsize,
        mut visit: impl FnMut(usize, Range<usize>, usize, Range<usize>),
    ) {
        let (size, mut position, mut level_start, mut width) = (self.size(), self.member, 0, 1);
        for count in levels(size) {
            position /= FAN;
            let children = level_start + position * FAN..level_start + count.min((position + 1) * FAN);
            level_start += count;
            let counter = counter(&self.round.counters[level_start + position - size]);
            if counter.fetch_add(1, AcqRel) + 1 < children.len() {
                return;
            }
            counter.store(0, Relaxed);
            let members = position * width * FAN..size.min((position + 1) * width * FAN);
            visit(level_start + position, children, width, members);
            width *= FAN;
        }
    }

    #[inline(always)]
    fn publish(&self, place: usize, write: impl FnOnce(&mut T) -> PostingHeader) {
        let cell = self.cell(place);
        // SAFETY: all who read the cell in its last turn have left that, and none reads it in this one before it is stamped.
        let header = cell.contents.with_mut(
            #[inline(always)]
            |place| write(unsafe { &mut *place }),
        );
        // SAFETY: as above.
        cell.header.with_mut(|place| unsafe { *place = header });
        cell.turn.store(self.number, Release);
    }

    #[inline(always)]
    fn sum_up(&self, places: Range<usize>) -> PostingHeader {
        let mut sum = self.header(places.start);
        for cell in self.cells(places.start + 1..places.end) {
            // SAFETY: as in `header`.
            let header = cell.header.with(|header| unsafe { *header });
            sum.is_mismatch |= header.is_mismatch | (header.digest != sum.digest);
            sum.is_heavy |= header.is_heavy;
            sum.is_overfull |= header.is_overfull;
            sum.has_failed |= header.has_failed;
        }
        sum
    }

    /// The place has been published in this turn.
    #[inline(always)]
    fn header(&self, place: usize) -> PostingHeader {
        // SAFETY: a header is written only before its cell is stamped.
        self.cell(place).header.with(|header| unsafe { *header })
    }

    #[inline(always)]
    fn has(&self, place: usize) -> bool {
        self.cell(place).turn.load(Acquire) == self.number
    }

    /// # Safety
    /// Nobody else uses the contents.
    #[inline(always)]
    unsafe fn replace(&self, place: usize, contents: T) -> T {
        // SAFETY: the caller's promise.
        self.cell(place).contents.with_mut(|place| mem::replace(unsafe { &mut *place }, contents))
    }

    /// # Safety
    /// Nobody writes the contents while they are borrowed.
    #[inline(always)]
    unsafe fn contents(&self, place: usize) -> &'a T {
        // SAFETY: the caller's promise.
        self.cell(place).contents.with(|contents| unsafe { &*contents })
    }

    #[inline(always)]
    fn cell(&self, place: usize) -> &'a PostingCell<T> {
        #[cfg(test)]
        super::sync::count_access();
        &self.cells[place]
    }

    #[inline(always)]
    fn cells(&self, places: Range<usize>) -> &'a [PostingCell<T>] {
        #[cfg(test)]
        places.clone().for_each(|_| super::sync::count_access());
        &self.cells[places]
    }
}

impl<T: Default> Subtree<'_, T> {
    /// How many members the whole round has.
    pub fn size(&self) -> usize {
        self.turn.size()
    }

    pub fn is_top(&self) -> bool {
        self.members.len() == self.size()
    }

    /// The members below each child.
    pub fn children(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + use<T> {
        let (Range { start, end }, width) = (self.members.clone(), self.width);
        (start..end).step_by(width).map(move |first| first..end.min(first + width))
    }

    /// Takes what the merge of a child gave, which for a member is its posting.
    pub fn take_child(&mut self, child: usize) -> T {
        assert!(child < self.children().len());
        // SAFETY: the child is complete, and only its parent's merge uses it.
        unsafe { self.turn.replace(self.first_child + child, T::default()) }
    }

    pub fn has_failed(&self, child: usize) -> bool {
        self.turn.header(self.first_child + child).has_failed
    }

    #[inline]
    pub fn get(&self, member: usize) -> &T {
        assert!(self.members.contains(&member));
        // SAFETY: the block's members have all arrived, and read nothing until the turn is concluded.
        unsafe { self.turn.contents(member) }
    }

    #[inline]
    pub fn replace(&mut self, member: usize, contents: T) -> T {
        assert!(self.members.contains(&member));
        // SAFETY: as above.
        unsafe { self.turn.replace(member, contents) }
    }

    #[inline]
    pub fn take(&mut self, member: usize) -> T {
        self.replace(member, T::default())
    }
}

impl<T: Default> Postings<'_, T> {
    #[inline]
    pub fn size(&self) -> usize {
        self.turn.size()
    }

    /// The reader's own index.
    #[inline]
    pub fn member(&self) -> usize {
        self.turn.member
    }

    /// The place of what the top's merge gave.
    #[inline]
    pub fn top(&self) -> usize {
        self.turn.round.top()
    }

    /// `place` is a member or the [top](Self::top).
    #[inline(always)]
    pub fn get(&self, place: usize) -> &T {
        // SAFETY: nobody writes while members read, except by `take`.
        unsafe { self.turn.contents(place) }
    }

    /// # Safety
    /// No other member reads this place, unless it has left.
    #[inline]
    pub unsafe fn take(&self, place: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.turn.replace(place, T::default()) }
    }

    /// Calls `release` for each node that this member is the last to leave, with the members below each of its children and
    /// all its members. Either all members of a turn call this, or none.
    #[inline]
    pub fn leave(self, mut release: impl FnMut(&Self, usize, Range<usize>)) {
        self.turn.ascend(|counters| &counters.left, |_, _, width, members| release(&self, width, members));
    }
}

/// How many children each level of the tree has.
#[inline(always)]
fn levels(size: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(size), |&count| (count > FAN).then(|| count.div_ceil(FAN)))
}
