//! The queue through which all ranks send to one: a small ring, and a list for when that is full.
//!
//! While the ring has room, a message costs one cache line that moves from the sender to the receiver. The
//! receiver never reads the senders' counters, and the senders read the receiver's only once a lap.

use std::mem::{self, MaybeUninit};

use super::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use super::sync::atomic::{AtomicBool, AtomicUsize};
use super::sync::{Mutex, UnsafeCell, yield_now};

/// Set in the tail while the list is in use. It closes the ring, so that nothing overtakes what is listed.
const SPILLING: usize = 1 << (usize::BITS - 1);

pub struct Inbox<T> {
    /// A power of two. The item with ticket t lies in cell t modulo the length.
    cells: Box<[RingCell<T>]>,
    senders: Senders<T>,
    receiver: Receiver,
}

/// The right and the duty to fill one cell.
#[must_use]
pub struct Claim<'a, T> {
    inbox: &'a Inbox<T>,
    ticket: usize,
}

#[repr(align(64))]
struct RingCell<T> {
    /// One more than the ticket of the last item that was written here.
    stamp: AtomicUsize,
    item: UnsafeCell<MaybeUninit<T>>,
}

#[repr(align(64))]
struct Senders<T> {
    /// The next ticket.
    tail: AtomicUsize,
    /// Some earlier value of the head.
    known_head: AtomicUsize,
    list: Mutex<Vec<T>>,
}

#[repr(align(64))]
struct Receiver {
    /// The ticket of the next item to take.
    head: AtomicUsize,
    spilled: AtomicBool,
}

// SAFETY: a cell's item belongs to the holder of its ticket until it is stamped, and then to the one reader.
unsafe impl<T: Send> Sync for Inbox<T> {}

const POISONED: &str = "nothing panics while it holds an inbox's list";

impl<T> Inbox<T> {
    pub fn new(capacity: usize) -> Inbox<T> {
        assert!(capacity.is_power_of_two());
        let zero = || AtomicUsize::new(0);
        let cell = |_| RingCell { stamp: zero(), item: UnsafeCell::new(MaybeUninit::uninit()) };
        Inbox {
            cells: (0..capacity).map(cell).collect(),
            senders: Senders { tail: zero(), known_head: zero(), list: Mutex::new(Vec::new()) },
            receiver: Receiver { head: zero(), spilled: AtomicBool::new(false) },
        }
    }

    #[inline(always)]
    pub fn push(&self, item: T) {
        match self.claim() {
            // SAFETY: it writes an item.
            Some(claim) => unsafe { claim.fill(|place| place.write(item)) },
            None => self.spill(item),
        }
    }

    /// A cell of the ring, if that has room. Until it is filled it holds up the receiver.
    #[inline(always)]
    pub fn claim(&self) -> Option<Claim<'_, T>> {
        let Senders { tail, known_head, .. } = &self.senders;
        let mut ticket = tail.load(Relaxed);
        loop {
            if ticket >= known_head.load(Acquire) + self.cells.len() {
                let head = self.receiver.head.load(Acquire);
                if ticket >= head + self.cells.len() {
                    return None;
                }
                known_head.store(head, Release);
            }
            match tail.compare_exchange(ticket, ticket + 1, Relaxed, Relaxed) {
                Ok(_) => return Some(Claim { inbox: self, ticket }),
                Err(now) => ticket = now,
            }
        }
    }

    /// Whether the receiver has something to take.
    #[inline(always)]
    pub fn has_news(&self) -> bool {
        let ticket = self.receiver.head.load(Relaxed);
        self.cell(ticket).stamp.load(Relaxed) == ticket + 1 || self.receiver.spilled.load(Relaxed)
    }

    /// Lends the next item in the ring, if there is one. If `take` gives something, it has moved the item out.
    ///
    /// # Safety
    /// Only one thread at a time takes from an inbox.
    #[inline(always)]
    pub unsafe fn take_next_with<R>(&self, take: impl FnOnce(&mut T) -> Option<R>) -> Option<R> {
        let ticket = self.receiver.head.load(Relaxed);
        let cell = self.cell(ticket);
        if cell.stamp.load(Acquire) != ticket + 1 {
            return None;
        }
        // SAFETY: the stamp says that the item is there, and only the reader moves the head past it.
        let taken = cell.item.with_mut(
            #[inline(always)]
            |place| take(unsafe { (*place).assume_init_mut() }),
        )?;
        self.receiver.head.store(ticket + 1, Release);
        Some(taken)
    }

    /// Hands over the next item in the ring if it is `wanted`, and says whether it has.
    ///
    /// # Safety
    /// As for [`take_next_with`](Self::take_next_with).
    #[inline(always)]
    pub unsafe fn take_next_if(&self, wanted: impl FnOnce(&T) -> bool, deliver: impl FnOnce(T)) -> bool {
        // An `Option` would move the item in pieces around its tag, which stalls its next move.
        let mut item = MaybeUninit::uninit();
        // SAFETY: the caller's promise, and the item is moved out exactly if something is given.
        unsafe {
            let taken =
                self.take_next_with(|next| wanted(next).then(|| _ = item.write(std::ptr::read(next))));
            if taken.is_some() {
                deliver(item.assume_init());
            }
            taken.is_some()
        }
    }

    /// Hands over items in order, at most a ring's worth and the list.
    ///
    /// An item that is still being written holds up those behind it. Its sender will wake the receiver, but a
    /// `thorough` reader waits for it, and so gets everything that was pushed before the call.
    ///
    /// # Safety
    /// As for [`take_next_with`](Self::take_next_with).
    #[inline(always)]
    #[expect(clippy::redundant_closure, reason = "a reference to the closure would not be inlined")]
    pub unsafe fn drain(&self, thorough: bool, mut deliver: impl FnMut(T)) {
        let spilled = self.receiver.spilled.load(Acquire);
        let awaited = if thorough || spilled { self.senders.tail.load(Relaxed) & !SPILLING } else { 0 };
        let first = self.receiver.head.load(Relaxed);
        let mut ticket = first;
        while ticket < first + self.cells.len() {
            // SAFETY: the caller's promise.
            match unsafe {
                self.take_next_if(
                    |_| true,
                    #[inline(always)]
                    |item| deliver(item),
                )
            } {
                true => ticket += 1,
                false if ticket >= awaited => break,
                false => yield_now(),
            }
        }
        if spilled {
            self.drain_list(&mut deliver);
        }
    }

    #[cold]
    fn spill(&self, item: T) {
        let mut list = self.senders.list.lock().expect(POISONED);
        if list.is_empty() {
            self.senders.tail.fetch_or(SPILLING, Relaxed);
            self.receiver.spilled.store(true, Release);
        }
        list.push(item);
    }

    /// The ring is closed and empty.
    #[cold]
    fn drain_list(&self, deliver: &mut dyn FnMut(T)) {
        let mut list = self.senders.list.lock().expect(POISONED);
        let items = mem::take(&mut *list);
        self.receiver.spilled.store(false, Relaxed);
        self.senders.tail.fetch_and(!SPILLING, Relaxed);
        drop(list);
        items.into_iter().for_each(deliver);
    }

    #[inline(always)]
    fn cell(&self, ticket: usize) -> &RingCell<T> {
        // SAFETY: the length is a power of two.
        unsafe { self.cells.get_unchecked(ticket & (self.cells.len() - 1)) }
    }
}

impl<T> Claim<'_, T> {
    /// # Safety
    /// `write` leaves an item at the address that it is given.
    #[inline(always)]
    pub unsafe fn fill(self, write: impl FnOnce(*mut T)) {
        let Claim { inbox, ticket } = self;
        let cell = inbox.cell(ticket);
        // The ticket is ours, and the head has passed the cell's last item.
        cell.item.with_mut(
            #[inline(always)]
            |place| write(place.cast()),
        );
        cell.stamp.store(ticket + 1, Release);
        // The receiver is looking at the next cell at most, so this spares a burst its waits for the lines after that.
        spmd_os::prefetch_for_writing(inbox.cell(ticket + 3));
    }
}

impl<T> Drop for Inbox<T> {
    fn drop(&mut self) {
        // SAFETY: nobody else has the inbox.
        unsafe { self.drain(true, drop) }
    }
}
