//! This process's end of the job: sends frames, and acts on those that arrive. Nothing here waits.

mod announced;
mod frame;
mod intake;
mod neighbors;
mod outbox;
mod parcels;
mod ring;
mod waves;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;

use rustc_hash::FxHashMap;
use spmd_comm::transport::Payload;
use spmd_comm::{Context, Message, WorldRank};
use spmd_value::Error;

use self::announced::Announced;
pub use self::frame::{Address, Head, Load, Region};
use self::intake::{Cargo, Intake};
pub use self::neighbors::Neighbors;
use self::outbox::Outbox;
pub use self::parcels::BARE;
use self::parcels::Parcels;
use self::waves::Waves;
pub use self::waves::{Activity, Verdict};
use crate::library::Mpi;
use crate::target::Exposure;

/// Takes the other ranks' standard output on rank 0, and says whether it can still be written.
pub type Printer = Box<dyn Fn(&[u8]) -> bool + Send>;

pub struct Link {
    pub mpi: Mpi,
    pub outbox: Outbox,
    pub parcels: Parcels,
    pub announced: Announced,
    pub waves: Waves,
    /// In the order in which all members free those that are left at the end.
    pub windows: BTreeMap<Context, Exposure>,
    /// Those that other nodes reach through the library.
    pub exposed: BTreeSet<Context>,
    /// The answers to accesses, with who gave them.
    pub answers: Vec<(WorldRank, Load)>,
    /// The first access that has failed at each target, by the window that its [`Head::Failure`] names.
    pub failures: FxHashMap<(Option<Context>, WorldRank), Error>,
    /// On rank 0.
    pub printer: Option<Printer>,
    /// How many frames of output rank 0 has yet to take.
    pub unwritten: usize,
    pub is_stopping: bool,
    /// How often a pump has found no frame, and how often it has found one.
    pub misses: u64,
    pub arrivals: u64,
    intake: Intake,
    /// For each sender whose next frame waits for its bodies: that frame, and those that must not overtake it.
    lines: Vec<(WorldRank, VecDeque<(Head, Cargo)>)>,
    messages: VecDeque<Message>,
}

impl Link {
    /// All ranks call it together, each with those of its node that are to have rings.
    pub fn new(mpi: Mpi, sharers: &[WorldRank]) -> Link {
        let (neighbors, ring) = Neighbors::meet(&mpi, sharers);
        let intake = Intake::new(ring, sharers.len() == mpi.size);
        let (parcels, announced, waves, windows, exposed, answers, failures, lines, messages) =
            Default::default();
        Link {
            mpi,
            outbox: Outbox::new(neighbors),
            parcels,
            announced,
            waves,
            windows,
            exposed,
            answers,
            failures,
            printer: None,
            unwritten: 0,
            is_stopping: false,
            misses: 0,
            arrivals: 0,
            intake,
            lines,
            messages,
        }
    }

    /// To another rank.
    #[inline]
    pub fn send(&mut self, dest: WorldRank, head: &Head, load: &[Payload]) {
        if matches!(head, Head::Parcel { .. }) {
            self.sync_exposed();
        }
        let sent = self.outbox.send(&self.mpi, dest, head, load);
        self.insist(sent);
        self.waves.caused += u64::from(head.is_counted());
    }

    #[inline]
    pub fn send_message(&mut self, dest: WorldRank, message: Message) {
        if dest == self.mpi.rank {
            self.note_event();
            self.messages.push_back(message);
        } else {
            self.sync_exposed();
            let sent = self.outbox.send_message(&self.mpi, dest, message);
            self.insist(sent);
            self.waves.caused += 1;
        }
    }

    /// A load for a frame of our own.
    pub fn bytes(&self, bytes: &[u8]) -> Payload {
        Payload::Value(self.insist(Region::copy_of(bytes)).array.into())
    }

    /// Makes progress, and says whether a frame arrived. It takes at most one, since a rank may be waiting for it.
    #[inline]
    pub fn pump(&mut self) -> bool {
        self.waves.seen += self.outbox.reap(&self.mpi);
        let next = self.intake.next(&self.mpi);
        let arrived = match self.insist(next) {
            Some((sender, head, cargo)) => {
                self.admit(sender, head, cargo);
                true
            }
            None => false,
        };
        self.misses += u64::from(!arrived);
        if !self.lines.is_empty() {
            self.advance_lines();
        }
        self.advance_parcels();
        self.advance_pulls();
        arrived
    }

    /// Takes all that has arrived, unless it keeps coming.
    pub fn drain(&mut self) {
        const MOST: usize = 4096;
        self.intake.remember_library();
        (0..MOST).take_while(|_| self.pump()).for_each(drop);
    }

    #[inline]
    pub fn deliver(&mut self, deliver: &mut dyn FnMut(Message)) {
        if !self.messages.is_empty() {
            self.sync_exposed();
            self.messages.drain(..).for_each(deliver);
        }
    }

    /// Whether bodies are on their way to or from this rank, or frames from it.
    pub fn is_moving(&self) -> bool {
        !self.outbox.is_empty()
            || !self.lines.is_empty()
            || self.parcels.are_moving()
            || self.announced.are_moving()
    }

    /// Something that no frame brought has let this rank go on.
    pub fn note_event(&mut self) {
        self.waves.caused += 1;
        self.waves.seen += 1;
    }

    /// Any message or collective may be what orders a direct load or store with another node's access. So the library
    /// gets to synchronise such memory before each is sent and after each has arrived.
    #[inline]
    fn sync_exposed(&self) {
        if !self.exposed.is_empty() {
            self.exposed.iter().for_each(|window| self.windows[window].sync(&self.mpi));
        }
    }

    /// Has all ranks stop their programs. The word spreads along the tree, however many start it.
    pub fn stop(&mut self) {
        if !mem::replace(&mut self.is_stopping, true) {
            for neighbor in waves::children(self.mpi.rank, self.mpi.size).chain(waves::parent(self.mpi.rank))
            {
                self.send(neighbor, &Head::Stop, &[]);
            }
        }
    }

    /// Unless the rank polls, it has looked at what it waits for since the last change of [`Waves::activity`].
    /// Says whether it has joined.
    pub fn join_wave(&mut self, activity: Activity) -> bool {
        let children = waves::children(self.mpi.rank, self.mpi.size).len();
        let Some(tally) = self.waves.join(children, activity) else { return false };
        match waves::parent(self.mpi.rank) {
            Some(parent) => self.send(parent, &Head::Tally(tally), &[]),
            None => {
                let verdict = self.waves.judge(tally);
                self.finish_wave(verdict);
            }
        }
        true
    }

    /// Nothing is on its way any more, on any rank.
    pub fn close(&mut self) {
        self.exposed.clear();
        mem::take(&mut self.windows).into_values().for_each(|window| window.free(&self.mpi));
        self.intake.close(&self.mpi);
        self.outbox.neighbors.close(&self.mpi);
        self.mpi.finalize();
    }

    /// A frame that cannot be sent or received leaves its other side waiting, so the job cannot end in order.
    #[inline(always)]
    fn insist<T>(&self, result: spmd_value::Result<T>) -> T {
        result.unwrap_or_else(|error| self.mpi.abort(error))
    }

    #[inline(always)]
    fn admit(&mut self, sender: WorldRank, head: Head, mut cargo: Cargo) {
        self.arrivals += 1;
        let line = self.lines.iter().position(|(rank, _)| *rank == sender);
        let is_ready = self.is_ready(&head, &mut cargo);
        match line {
            Some(line) => self.lines[line].1.push_back((head, cargo)),
            None if is_ready => self.act(sender, head, cargo),
            None => self.lines.push((sender, [(head, cargo)].into())),
        }
    }

    #[inline(always)]
    fn is_ready(&mut self, head: &Head, cargo: &mut Cargo) -> bool {
        matches!(cargo, Cargo::Here(_)) || matches!(head, Head::Parcel { .. } | Head::Announcement(..)) || {
            let is_here = cargo.advance(&self.mpi, &mut self.intake.types);
            self.insist(is_here)
        }
    }

    fn advance_lines(&mut self) {
        let mut lines = mem::take(&mut self.lines);
        lines.retain_mut(|(sender, line)| {
            while let Some((head, cargo)) = line.pop_front_if(|(head, cargo)| self.is_ready(head, cargo)) {
                self.act(*sender, head, cargo);
            }
            !line.is_empty()
        });
        self.lines = lines;
    }

    #[inline(always)]
    fn act(&mut self, sender: WorldRank, head: Head, cargo: Cargo) {
        self.waves.seen += u64::from(head.is_counted());
        match head {
            Head::Message(envelope) => {
                self.messages.push_back(Message { envelope, value: cargo.into_value() })
            }
            Head::Announcement(envelope, ty, count) => {
                let value = self.announce(cargo, ty, count);
                self.messages.push_back(Message { envelope, value });
            }
            Head::Parcel { address, digest } => {
                self.sync_exposed();
                self.parcels.store((address, sender), digest, cargo);
            }
            Head::Access { window, access, answer } => {
                // An unlock may arrive after the window has been freed.
                let served =
                    self.windows.get(&window).map(|window| window.part.serve(*access, &cargo.into_load()));
                let result = served.unwrap_or(Ok(None)).unwrap_or_else(|Error { code, message, help }| {
                    let words = [message, help].map(|text| self.bytes(text.as_bytes()));
                    self.send(sender, &Head::Failure(code, (!answer).then_some(window)), &words);
                    None
                });
                if answer {
                    self.send(sender, &Head::Answer, result.map(Payload::Value).as_slice());
                }
            }
            Head::Answer => self.answers.push((sender, cargo.into_load())),
            Head::Failure(code, window) => {
                let text = |words: Payload| {
                    String::from_utf8_lossy(words.into_value().get().unwrap_or_default()).into()
                };
                let mut texts = cargo.into_load().into_iter().map(text);
                let [message, help] = std::array::from_fn(|_| texts.next().unwrap_or_default());
                self.failures.entry((window, sender)).or_insert(Error { code, message, help });
            }
            Head::Output => {
                let text = cargo.into_value();
                if self.printer.as_ref().is_some_and(|print| !print(text.get().unwrap_or_default())) {
                    self.stop();
                }
                self.send(sender, &Head::Written, &[]);
            }
            Head::Written => self.unwritten -= 1,
            Head::Stop => self.stop(),
            Head::Tally(tally) => self.waves.hear(tally),
            Head::Verdict(verdict) => self.finish_wave(verdict),
        }
    }

    fn finish_wave(&mut self, verdict: Verdict) {
        self.waves.finish(verdict);
        waves::children(self.mpi.rank, self.mpi.size)
            .for_each(|child| self.send(child, &Head::Verdict(verdict), &[]));
    }
}
