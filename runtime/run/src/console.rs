//! Standard input and output, as all ranks share them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use spmd_abi::ErrorCode;
use spmd_comm::WorldRank;
use spmd_comm::report::Wait;
use spmd_files::{Decoder, Lines};
use spmd_mpi::Job;
use spmd_sched::{Fiber, Stopped};

use crate::progress_bar::ProgressBar;
use crate::{Exit, Fault};

/// The size of one write: what a pipe holds.
const CHUNK: usize = 64 << 10;

/// All lines pass through one lock and one buffer, which is what keeps them whole and in causal order. The buffer
/// is written when it is full and every few milliseconds, so a pipe is fast and a terminal is prompt.
pub struct Output {
    label: bool,
    ordered: bool,
    has_terminal: bool,
    /// Takes the lines, and in its first process hands back those of all in order.
    job: Option<Arc<Job>>,
    streams: Mutex<Streams>,
}

/// A read that a stopped rank leaves behind keeps `source` locked, so what has arrived has a lock of its own.
pub struct Input {
    source: Mutex<Decoder<Box<dyn Read + Send>>>,
    unread: Mutex<Lines>,
    /// Whether some bytes were not text, so that a U+FFFD in a line is not the input's own.
    has_replaced: AtomicBool,
}

struct Streams {
    stdout: Box<dyn Write + Send>,
    stderr: Box<dyn Write + Send>,
    pending: Vec<u8>,
    /// By rank, when the output is ordered.
    held: BTreeMap<WorldRank, Vec<u8>>,
    /// A failure to write, which the next rank to print is told of.
    failure: Option<Fault>,
    bar: ProgressBar,
}

impl Output {
    pub fn new(
        stdout: Box<dyn Write + Send>,
        stderr: Box<dyn Write + Send>,
        job: Option<Arc<Job>>,
        label: bool,
        ordered: bool,
        has_terminal: bool,
    ) -> Output {
        let streams = Streams {
            stdout,
            stderr,
            pending: Vec::new(),
            held: BTreeMap::new(),
            failure: None,
            bar: ProgressBar::default(),
        };
        Output { label, ordered, has_terminal, job, streams: Mutex::new(streams) }
    }

    pub fn print(&self, rank: WorldRank, line: &str) -> Result<(), Fault> {
        self.add(rank, |buffer| self.append(buffer, rank, line))
    }

    /// The bytes get no label.
    pub fn print_bytes(&self, rank: WorldRank, bytes: &[u8]) -> Result<(), Fault> {
        self.add(rank, |buffer| {
            spmd_value::reserve(buffer, bytes.len())?;
            buffer.extend_from_slice(bytes);
            Ok(())
        })
    }

    pub fn eprint(&self, rank: WorldRank, line: &str) -> Result<(), Fault> {
        let mut bytes = Vec::new();
        self.append(&mut bytes, rank, line)?;
        self.eprint_bytes(&bytes)
    }

    pub fn eprint_bytes(&self, bytes: &[u8]) -> Result<(), Fault> {
        let streams = &mut *self.streams.lock();
        // Both may lead to one terminal or file.
        streams.flush();
        streams.erase_bar();
        write(&mut streams.stderr, bytes, "standard error")
    }

    pub fn progress(&self, done: i64, total: i64) -> Result<(), Fault> {
        if !self.has_terminal {
            return Ok(());
        }
        let streams = &mut *self.streams.lock();
        // Lines that were printed earlier go above the bar.
        streams.flush();
        let Some(text) = streams.bar.update(done, total, Instant::now()) else { return Ok(()) };
        write(&mut streams.stderr, text.as_bytes(), "standard error")
    }

    /// Writes lines that the job has put in order, and says whether it could.
    pub fn write_relayed(&self, lines: &[u8]) -> bool {
        let streams = &mut *self.streams.lock();
        streams.pending.extend_from_slice(lines);
        streams.flush();
        streams.failure.is_none()
    }

    pub fn is_ordered(&self) -> bool {
        self.ordered
    }

    /// Whether the lines go through a job.
    pub fn is_relayed(&self) -> bool {
        self.job.is_some()
    }

    /// Follows a print. A job may have to catch up.
    pub fn await_room(&self, fiber: Option<&Fiber>) {
        self.job.iter().for_each(|job| job.await_room_to_print(fiber));
    }

    /// The worlds whose ranks have lines that are held for their order, by their spawns' numbers.
    pub fn held_worlds(&self) -> BTreeSet<usize> {
        self.streams.lock().held.keys().map(|rank| rank.spawn()).collect()
    }

    /// Hands a job those of one world.
    pub fn relay_held(&self, job: &Job, spawn: usize) {
        let world = WorldRank::first_of(spawn)..WorldRank::first_of(spawn + 1);
        let held = Vec::from_iter(self.streams.lock().held.extract_if(world, |_, _| true));
        for (_, lines) in held {
            job.print(&lines);
            job.await_room_to_print(None);
        }
    }

    /// Writes what is pending, unless a rank is printing.
    pub fn tick(&self) {
        if let Some(mut streams) = self.streams.try_lock() {
            streams.flush();
        }
    }

    /// Writes all that can be written, since rank 0 waits for an answer to it. Its lines come first in any order.
    pub fn flush(&self) {
        let streams = &mut *self.streams.lock();
        streams.pending.extend(streams.held.remove(&WorldRank(0)).unwrap_or_default());
        self.hand_over(streams);
        streams.flush();
    }

    /// Writes all that a program printed, and says whether any of it was lost.
    pub fn finish(&self) -> Result<(), Fault> {
        let streams = &mut *self.streams.lock();
        for mut lines in std::mem::take(&mut streams.held).into_values() {
            if lines.len() >= CHUNK || streams.pending.len() >= CHUNK {
                streams.flush();
                streams.pending = lines;
            } else {
                streams.pending.append(&mut lines);
            }
        }
        streams.flush();
        streams.erase_bar();
        streams.failure.take().map_or(Ok(()), Err)
    }

    fn add(
        &self,
        rank: WorldRank,
        fill: impl FnOnce(&mut Vec<u8>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let streams = &mut *self.streams.lock();
        fill(if self.ordered { streams.held.entry(rank).or_default() } else { &mut streams.pending })?;
        self.hand_over(streams);
        if streams.pending.len() >= CHUNK {
            streams.flush();
        }
        streams.failure.clone().map_or(Ok(()), Err)
    }

    fn hand_over(&self, streams: &mut Streams) {
        if let Some(job) = self.job.as_ref().filter(|_| !streams.pending.is_empty()) {
            job.print(&streams.pending);
            streams.pending.clear();
        }
    }

    fn append(&self, buffer: &mut Vec<u8>, rank: WorldRank, text: &str) -> Result<(), Fault> {
        let label = if self.label { format!("[{rank}] ") } else { String::new() };
        for line in text.split('\n') {
            spmd_value::reserve(buffer, label.len() + line.len() + 1)?;
            buffer.extend_from_slice(label.as_bytes());
            buffer.extend_from_slice(line.as_bytes());
            buffer.push(b'\n');
        }
        Ok(())
    }
}

impl Streams {
    fn flush(&mut self) {
        if !self.pending.is_empty() && self.failure.is_none() {
            self.erase_bar();
            self.failure = write(&mut self.stdout, &self.pending, "standard output").err();
        }
        self.pending.clear();
    }

    fn erase_bar(&mut self) {
        if let Some(text) = self.bar.erase() {
            // A terminal that has gone is reported by the next write that matters.
            let _ = self.stderr.write_all(text.as_bytes());
        }
    }
}

impl Input {
    pub fn new(source: Box<dyn Read + Send>) -> Input {
        Input {
            source: Mutex::new(Decoder::new(source)),
            unread: Mutex::default(),
            has_replaced: false.into(),
        }
    }

    /// The next line without its end, or `None` at the end of the input. `meanwhile` is called while it waits.
    pub fn line(
        self: &Arc<Self>,
        fiber: &Fiber,
        mut meanwhile: impl FnMut(),
    ) -> Result<Option<String>, Fault> {
        let mut has_more = true;
        loop {
            let line = self.arrived_line()?;
            if line.is_some() || !has_more {
                return Ok(line);
            }
            let input = Arc::clone(self);
            let read = fiber.unblock(move || Ok(input.refill()), &mut meanwhile);
            has_more = read.map_err(|Stopped| Exit::Stopped(Some(Wait::Input)))?.map_err(unreadable)??;
        }
    }

    fn arrived_line(&self) -> Result<Option<String>, Fault> {
        let mut lines = self.unread.lock();
        if !lines.advance() {
            return Ok(None);
        }
        let line = lines.current();
        if self.has_replaced.load(Ordering::Relaxed) && line.contains(char::REPLACEMENT_CHARACTER) {
            return Err(unreadable("a line is not UTF-8 text"));
        }
        Ok(Some(line.into()))
    }

    /// Says whether the input goes on.
    fn refill(&self) -> Result<bool, Fault> {
        let mut source = self.source.lock();
        let more = source.read().map_err(unreadable)?;
        let (has_more, mut lines) = (more.is_some(), self.unread.lock());
        lines.push(more)?;
        self.has_replaced.store(source.has_replaced(), Ordering::Relaxed);
        Ok(has_more)
    }
}

fn unreadable(cause: impl Display) -> Fault {
    Fault::new(ErrorCode::Io, format!("cannot read standard input: {cause}"))
}

fn write(stream: &mut dyn Write, bytes: &[u8], name: &str) -> Result<(), Fault> {
    stream.write_all(bytes).and_then(|()| stream.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Exit::ClosedPipe.into(),
        _ => Fault::new(ErrorCode::Io, format!("cannot write to {name}: {error}")),
    })
}
