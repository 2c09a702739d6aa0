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

/// The right to take from an inbox.
pub struct InboxReader {
    cells: usize,
}

#[repr(align(64))]
struct RingCell<T> {
    /// One more than the ticket of the last item that was written here.
    stamp: AtomicUsize,
    item: UnsafeCell<MaybeUninit<T>>,
}

#[repr(align(128))]
struct Senders<T> {
    /// The next ticket.
    tail: AtomicUsize,
    /// Some earlier value of the head.
    known_head: AtomicUsize,
    list: Mutex<Vec<T>>,
}

#[repr(align(128))]
struct Receiver {
    /// The ticket of the next item to take.
    head: AtomicUsize,
    spilled: AtomicBool,
}

// SAFETY: a cell's item belongs to the holder of its ticket until it is stamped, and then to the one reader.
unsafe impl<T: Send> Sync for Inbox<T> {}

const POISONED: &str = "nothing panics while it holds an inbox's list";

impl<T> Inbox<T> {
    pub fn new(capacity: usize) -> (Inbox<T>, InboxReader) {
        assert!(capacity.is_power_of_two());
        let zero = || AtomicUsize::new(0);
        let cell = |_| RingCell { stamp: zero(), item: UnsafeCell::new(MaybeUninit::uninit()) };
        let inbox = Inbox {
            cells: (0..capacity).map(cell).collect(),
            senders: Senders { tail: zero(), known_head: zero(), list: Mutex::new(Vec::new()) },
            receiver: Receiver { head: zero(), spilled: AtomicBool::new(false) },
        };
        let reader = InboxReader { cells: inbox.cells.as_ptr() as usize };
        (inbox, reader)
    }

    /// Gives the item back if it has to be [spilled](Self::spill).
    #[inline]
    pub fn try_push(&self, item: T) -> Result<(), T> {
        let Senders { tail, known_head, .. } = &self.senders;
        let mut ticket = tail.load(Relaxed);
        loop {
            if ticket >= known_head.load(Acquire) + self.cells.len() {
                let head = self.receiver.head.load(Acquire);
                if ticket >= head + self.cells.len() {
                    return Err(item);
                }
                known_head.store(head, Release);
            }
            match tail.compare_exchange(ticket, ticket + 1, Relaxed, Relaxed) {
                Ok(_) => break,
                Err(now) => ticket = now,
            }
        }
        let cell = self.cell(ticket);
        // SAFETY: the ticket is ours, and the head has passed the cell's last item.
        cell.item.with_mut(|place| unsafe { place.write(MaybeUninit::new(item)) });
        cell.stamp.store(ticket + 1, Release);
        Ok(())
    }

    pub fn spill(&self, item: T) {
        let mut list = self.senders.list.lock().expect(POISONED);
        if list.is_empty() {
            self.senders.tail.fetch_or(SPILLING, Relaxed);
            self.receiver.spilled.store(true, Release);
        }
        list.push(item);
    }

    /// Hands over items in order, at most a ring's worth and the list.
    ///
    /// An item that is still being written holds up those behind it. Its sender will wake the receiver, but a
    /// `thorough` reader waits for it, and so gets everything that was pushed before the call.
    #[inline]
    pub fn drain(&self, reader: &mut InboxReader, thorough: bool, deliver: &mut dyn FnMut(T)) {
        assert_eq!(reader.cells, self.cells.as_ptr() as usize);
        let spilled = self.receiver.spilled.load(Acquire);
        let awaited = if thorough || spilled { self.senders.tail.load(Relaxed) & !SPILLING } else { 0 };
        let first = self.receiver.head.load(Relaxed);
        for ticket in first..first + self.cells.len() {
            let cell = self.cell(ticket);
            while cell.stamp.load(Acquire) != ticket + 1 {
                if ticket >= awaited {
                    return if spilled {
                        self.drain_list(deliver)
                    };
                }
                yield_now();
            }
            // SAFETY: the stamp says that the item is there, and only the reader moves the head past it.
            let item = cell.item.with_mut(|place| unsafe { place.read().assume_init() });
            self.receiver.head.store(ticket + 1, Release);
            deliver(item);
        }
        if spilled {
            self.drain_list(deliver);
        }
    }

    /// The ring is closed and empty.
    fn drain_list(&self, deliver: &mut dyn FnMut(T)) {
        let mut list = self.senders.list.lock().expect(POISONED);
        let items = mem::take(&mut *list);
        self.receiver.spilled.store(false, Relaxed);
        self.senders.tail.fetch_and(!SPILLING, Relaxed);
        drop(list);
        items.into_iter().for_each(deliver);
    }

    fn cell(&self, ticket: usize) -> &RingCell<T> {
        &self.cells[ticket & (self.cells.len() - 1)]
    }
}

impl<T> Drop for Inbox<T> {
    fn drop(&mut self) {
        self.drain(&mut InboxReader { cells: self.cells.as_ptr() as usize }, true, &mut drop);
    }
}
