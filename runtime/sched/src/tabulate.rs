//! Makes a table with an entry for each of very many fibers on several threads, since most of that time goes to first touches of memory.

use std::ops::Range;
use std::thread;

use parking_lot::Mutex;

/// The entries that a thread makes at once. Fewer are not worth a thread.
const BATCH: usize = 1 << 14;

/// `make` gives the entries at a range of positions, and is asked for each position once.
pub fn tabulate<T: Send, I: Iterator<Item = T>>(
    count: usize,
    threads: usize,
    make: impl Fn(Range<usize>) -> I + Sync,
) -> Box<[T]> {
    let mut table = Box::new_uninit_slice(count);
    let batches = Mutex::new(table.chunks_mut(BATCH).zip((0..).step_by(BATCH)));
    let next_batch = || batches.lock().next();
    let work = || {
        while let Some((places, first)) = next_batch() {
            let mut entries = make(first..first + places.len());
            places
                .iter_mut()
                .for_each(|place| _ = place.write(entries.next().expect("each position has one")));
        }
    };
    thread::scope(|scope| {
        // The others take over the share of one that cannot be started.
        (1..threads.min(count / BATCH)).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
        work();
    });
    // SAFETY: every batch has been filled.
    unsafe { table.assume_init() }
}

#[test]
fn entries_are_in_the_order_of_their_positions() {
    for count in [0, 1, BATCH, 5 * BATCH + 3] {
        assert!(tabulate(count, 3, |positions| positions).into_iter().eq(0..count));
    }
}
