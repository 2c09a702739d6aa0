//! A queue of frames in shared memory, which any number of processes write and one reads.
//!
//! A frame takes whole cache lines, and its first word announces it. So the reader watches one line, and a short
//! frame costs the move of that line alone. A frame never wraps round: it runs on into spare lines after the last.

use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::frame::LONGEST;

/// The memory that a ring needs, at any alignment.
pub const BYTES: usize = LINES_START + (LINES + MOST_LINES) as usize * LINE + APART;

const LINE: usize = 64;
/// Processors fetch lines in pairs.
const APART: usize = 2 * LINE;
/// After the two counters.
const LINES_START: usize = 2 * APART;
/// 128 KiB: a burst of 2,000 numbers or 30 of the longest frames, and only 16 MiB for a node of 128 ranks.
const LINES: u64 = 2048;
const STAMP: usize = size_of::<u64>();
const MOST_LINES: u64 = lines_for(LONGEST);

/// Positions count lines from the start of the job, and never go back.
#[derive(Clone, Copy)]
struct Ring(*mut u8);

pub struct RingWriter {
    ring: Ring,
    /// Where the reader was last seen. It is looked up only when the ring seems full, so its line stays with it.
    read: u64,
}

pub struct RingReader {
    ring: Ring,
    position: u64,
}

// SAFETY: the memory is the process's, and the ring is made for several threads.
unsafe impl Send for Ring {}

impl RingReader {
    /// Makes an empty ring.
    ///
    /// # Safety
    /// `memory` has [`BYTES`], stays in place while the reader is used, and is reached only by this ring's writers.
    pub unsafe fn new(memory: *mut u8) -> RingReader {
        // SAFETY: the caller's promise.
        unsafe { memory.write_bytes(0, BYTES) };
        RingReader { ring: Ring::within(memory), position: 0 }
    }

    /// Lends the oldest frame to `open`, and then gives its room back.
    #[inline(always)]
    pub fn take<T>(&mut self, open: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let line = self.ring.line(self.position);
        // SAFETY: the line is inside the ring, and is written atomically while it is the next to be read.
        let stamp = unsafe { AtomicU64::from_ptr(line.cast()) }.load(Acquire);
        let length = stamp ^ stamp_for(self.position, 0);
        if !(1..=LONGEST as u64).contains(&length) {
            return None;
        }
        // SAFETY: the stamp follows the frame's bytes, which nobody writes until `read` has passed them.
        let result = open(unsafe { slice::from_raw_parts(line.add(STAMP), length as usize) });
        let lines = lines_for(length as usize);
        for later in 1..lines as usize {
            // SAFETY: it is one of the frame's lines, whose bytes could pass for a stamp on the next lap.
            unsafe { line.add(later * LINE).cast::<u64>().write(0) };
        }
        self.position += lines;
        self.ring.read().store(self.position, Release);
        Some(result)
    }
}

impl RingWriter {
    /// # Safety
    /// `memory` is where a [`RingReader`] has been made, at the same offset in its page, and stays in place while the
    /// writer is used.
    pub unsafe fn new(memory: *mut u8) -> RingWriter {
        RingWriter { ring: Ring::within(memory), read: 0 }
    }

    /// Says whether there was room. It asks for as much whatever the length, so short frames cannot starve long ones.
    #[inline]
    pub fn offer(&mut self, frame: &[u8]) -> bool {
        assert!((1..=LONGEST).contains(&frame.len()));
        let RingWriter { ring, read } = self;
        let reserve = |start: u64| {
            if start + MOST_LINES > *read + LINES {
                *read = ring.read().load(Acquire);
            }
            (start + MOST_LINES <= *read + LINES).then(|| start + lines_for(frame.len()))
        };
        let Ok(start) = ring.reserved().fetch_update(Relaxed, Relaxed, reserve) else { return false };
        let line = ring.line(start);
        // SAFETY: the reader is done with these lines, spare ones too, and no other writer has reserved them.
        unsafe {
            line.add(STAMP).copy_from_nonoverlapping(frame.as_ptr(), frame.len());
            AtomicU64::from_ptr(line.cast()).store(stamp_for(start, frame.len()), Release);
        }
        true
    }
}

impl Ring {
    fn within(memory: *mut u8) -> Ring {
        Ring(memory.map_addr(|address| address.next_multiple_of(APART)))
    }

    /// The position up to which writers have taken lines.
    #[inline]
    fn reserved(&self) -> &AtomicU64 {
        // SAFETY: the word is inside the ring, aligned, and only used atomically.
        unsafe { AtomicU64::from_ptr(self.0.cast()) }
    }

    /// The position up to which the reader is done.
    #[inline]
    fn read(&self) -> &AtomicU64 {
        // SAFETY: the word is inside the ring, aligned, and only used atomically.
        unsafe { AtomicU64::from_ptr(self.0.add(APART).cast()) }
    }

    #[inline]
    fn line(&self, position: u64) -> *mut u8 {
        self.0.wrapping_add(LINES_START + (position % LINES) as usize * LINE)
    }
}

/// The position tells it from the stamps of earlier laps.
#[inline]
fn stamp_for(position: u64, length: usize) -> u64 {
    position << 16 | length as u64
}

#[inline]
const fn lines_for(length: usize) -> u64 {
    (STAMP + length).div_ceil(LINE) as u64
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn with_ring(writers: usize, test: impl FnOnce(RingReader, Vec<RingWriter>)) {
        let mut memory = vec![0xff; BYTES + 1];
        let start = memory[1..].as_mut_ptr();
        // SAFETY: the memory outlives the test.
        unsafe { test(RingReader::new(start), (0..writers).map(|_| RingWriter::new(start)).collect()) }
    }

    #[test]
    fn each_writers_frames_arrive_whole_and_in_order() {
        const FRAMES: usize = 3000;
        let frame = |writer: usize, count: usize| {
            let length = if count.is_multiple_of(3) { 1 + count * 37 % LONGEST } else { 1 + count % 130 };
            let mut frame = vec![count as u8; length];
            frame[0] = writer as u8;
            frame
        };
        with_ring(3, |mut reader, writers| {
            thread::scope(|scope| {
                for (index, mut writer) in writers.into_iter().enumerate() {
                    scope.spawn(move || {
                        for count in 0..FRAMES {
                            while !writer.offer(&frame(index, count)) {
                                thread::yield_now();
                            }
                        }
                    });
                }
                let mut all = [const { Vec::new() }; 3];
                while all.iter().any(|frames| frames.len() < FRAMES) {
                    if reader.take(|bytes| all[bytes[0] as usize].push(bytes.to_vec())).is_none() {
                        thread::yield_now();
                    }
                }
                for (writer, frames) in all.into_iter().enumerate() {
                    assert!(frames.into_iter().eq((0..FRAMES).map(|count| frame(writer, count))));
                }
            })
        });
    }

    #[test]
    fn a_full_ring_refuses_until_it_is_read() {
        with_ring(1, |mut reader, mut writers| {
            let taken = (0..).take_while(|_| writers[0].offer(&[1])).count();
            assert_eq!(taken as u64, LINES - MOST_LINES + 1);
            assert_eq!(reader.take(<[u8]>::to_vec), Some(vec![1]));
            assert!(writers[0].offer(&[2; LONGEST]) && !writers[0].offer(&[3]));
        });
    }

    #[test]
    fn a_frames_bytes_never_pass_for_a_stamp() {
        with_ring(1, |mut reader, mut writers| {
            let mut frame = [0; LINE];
            frame[LINE - STAMP..].copy_from_slice(&stamp_for(LINES + 1, 1).to_ne_bytes());
            for frame in [&frame[..]].into_iter().chain([&[1][..]; LINES as usize - 1]) {
                assert!(writers[0].offer(frame) && reader.take(|_| ()).is_some());
            }
            assert_eq!((reader.position, reader.take(|_| ())), (LINES + 1, None));
        });
    }
}
