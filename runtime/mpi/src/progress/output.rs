//! Takes standard output to the first process, which writes all lines whole and in causal order. No rank waits for that.
//!
//! Each line is stamped by a hybrid clock: the time of day, but later than any line that this process has heard of in a frame. A
//! sweep goes down the tree and brings all lines up. It also moves every clock past the latest stamp of the sweep before, so when it is
//! back, no line up to that stamp is still to come.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::{Link, waves};
use crate::wire::Packet;

/// Takes standard output in the first process, and says whether it can still be written.
pub type OutputWriter = Box<dyn Fn(&[u8]) -> bool + Send>;

/// The lines of one process that no sweep has taken yet.
#[derive(Default)]
pub struct Spool {
    /// The latest stamp that the process knows of, and the latest of its own.
    clock: AtomicU64,
    latest: AtomicU64,
    /// Each text follows its stamp and its length.
    records: Mutex<Vec<u8>>,
}

#[derive(Default)]
pub struct Sweeps {
    /// Only the first process has one.
    pub writer: Option<OutputWriter>,
    /// All lines up to this stamp have been written.
    written: u64,
    /// Whether this process has asked for a sweep since the last passed it.
    has_asked: bool,
    /// How many children have yet to answer the sweep that is here, and the records so far.
    awaited: usize,
    records: Vec<u8>,
    /// In the first process: the floor of the sweep that is under way, and the latest stamp that has come up.
    floor: u64,
    latest: u64,
}

impl Spool {
    pub fn push(&self, text: &[u8]) {
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64);
        let mut records = self.records.lock();
        let stamp = now.max(self.clock() + 1);
        self.hear(stamp);
        self.latest.store(stamp, Relaxed);
        append(&mut records, stamp, text);
    }

    /// In bytes.
    pub fn length(&self) -> usize {
        self.records.lock().len()
    }

    #[inline]
    pub fn clock(&self) -> u64 {
        self.clock.load(Relaxed)
    }

    #[inline]
    pub fn hear(&self, stamp: u64) {
        if stamp > self.clock() {
            self.clock.fetch_max(stamp, Relaxed);
        }
    }

    fn take(&self, floor: u64) -> Vec<u8> {
        let mut records = self.records.lock();
        self.hear(floor);
        std::mem::take(&mut records)
    }
}

impl Link {
    /// Whether all that this process has printed has been written. If not, it asks for a sweep.
    pub fn has_written(&mut self) -> bool {
        let has_written = self.spool.latest.load(Relaxed) <= self.sweeps.written;
        if !has_written {
            self.ask_for_sweep();
        }
        has_written
    }

    pub fn ask_for_sweep(&mut self) {
        match (std::mem::replace(&mut self.sweeps.has_asked, true), waves::parent(self.mpi.process)) {
            (false, Some(parent)) => self.send(parent, &Packet::WantSweep, &[]),
            (_, None) if self.sweeps.awaited == 0 => self.sweep(self.sweeps.latest, self.sweeps.written),
            _ => {}
        }
    }

    pub(super) fn sweep(&mut self, floor: u64, written: u64) {
        let children = waves::children(self.mpi.process, self.mpi.size);
        let sweeps = &mut self.sweeps;
        (sweeps.floor, sweeps.written, sweeps.has_asked, sweeps.awaited) =
            (floor, written, false, children.len() + 1);
        children.for_each(|child| self.send(child, &Packet::Sweep { floor, written }, &[]));
        self.add_lines(&self.spool.take(floor));
    }

    /// Those of a child, or this process's own.
    pub(super) fn add_lines(&mut self, records: &[u8]) {
        self.sweeps.records.extend_from_slice(records);
        self.sweeps.awaited -= 1;
        if self.sweeps.awaited > 0 {
            return;
        }
        let records = std::mem::take(&mut self.sweeps.records);
        match waves::parent(self.mpi.process) {
            Some(parent) => self.send(parent, &Packet::Lines, &[self.bytes(&records)]),
            None => self.write(&records),
        }
    }

    /// Writes the lines up to the floor, and keeps the others for the next sweep.
    fn write(&mut self, mut records: &[u8]) {
        let (sweeps, mut lines, mut text) = (&mut self.sweeps, Vec::new(), Vec::new());
        while let Some(([stamp, length], rest)) = take_words(records) {
            lines.push((stamp, &rest[..length as usize]));
            records = &rest[length as usize..];
        }
        lines.sort_by_key(|&(stamp, _)| stamp);
        for (stamp, line) in lines {
            sweeps.latest = sweeps.latest.max(stamp);
            if stamp <= sweeps.floor {
                text.extend_from_slice(line)
            } else {
                append(&mut sweeps.records, stamp, line)
            }
        }
        sweeps.written = sweeps.floor;
        if sweeps.writer.as_ref().is_some_and(|write| !text.is_empty() && !write(&text)) {
            self.stop();
        }
        if self.sweeps.has_asked || !self.sweeps.records.is_empty() {
            self.ask_for_sweep();
        }
    }
}

fn append(records: &mut Vec<u8>, stamp: u64, text: &[u8]) {
    records.extend([stamp, text.len() as u64].into_iter().flat_map(u64::to_ne_bytes));
    records.extend_from_slice(text);
}

fn take_words(records: &[u8]) -> Option<([u64; 2], &[u8])> {
    let (stamp, rest) = records.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    Some(([*stamp, *length].map(u64::from_ne_bytes), rest))
}
