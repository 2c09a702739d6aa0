//! This process's end of the job: sends frames, and acts on those that arrive. Nothing here waits.

mod announced;
mod collective;
mod frame;
mod intake;
mod neighbors;
mod outbox;
mod ring;
mod waves;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;

use rustc_hash::FxHashMap;
use spmd_comm::transport::Payload;
use spmd_comm::{ContextId, Message, WorldRank};
use spmd_value::Error;

use self::announced::Announced;
pub use self::collective::BARE;
use self::collective::CollectiveMessages;
pub use self::frame::{Packet, Payloads, PhaseId, Region};
use self::intake::{Inbound, Intake};
pub use self::neighbors::Neighbors;
use self::outbox::Outbox;
use self::waves::Waves;
pub use self::waves::{Activity, Verdict};
use crate::library::Mpi;
use crate::target::Exposure;

/// Takes the other ranks' standard output on rank 0, and says whether it can still be written.
pub type OutputWriter = Box<dyn Fn(&[u8]) -> bool + Send>;

pub struct Link {
    pub mpi: Mpi,
    pub outbox: Outbox,
    pub collectives: CollectiveMessages,
    pub announced: Announced,
    pub waves: Waves,
    /// In the order in which all members free those that are left at the end.
    pub windows: BTreeMap<ContextId, Exposure>,
    /// The windows that other nodes reach through the library.
    pub exposed: BTreeSet<ContextId>,
    /// The answers to accesses, with who gave them.
    pub answers: Vec<(WorldRank, Payloads)>,
    /// The first access that has failed at each target, by the window that its [`Packet::Failure`] names.
    pub failures: FxHashMap<(Option<ContextId>, WorldRank), Error>,
    /// Only rank 0 has one.
    pub output_writer: Option<OutputWriter>,
    /// How many frames of output rank 0 has yet to take.
    pub unwritten: usize,
    pub is_stopping: bool,
    /// How often a pump has found no frame, and how often it has found one.
    pub misses: u64,
    pub arrivals: u64,
    intake: Intake,
    /// For each sender whose next frame waits for its bodies: that frame, and those that must not overtake it.
    lines: Vec<(WorldRank, VecDeque<(Packet, Inbound)>)>,
    messages: VecDeque<Message>,
}

impl Link {
    /// All ranks call it together, each with those of its node that are to have rings.
    pub fn new(mpi: Mpi, sharers: &[WorldRank]) -> Link {
        let (neighbors, ring) = Neighbors::meet(&mpi, sharers);
        let intake = Intake::new(ring, sharers.len() == mpi.size);
        let (collectives, announced, waves, windows, exposed, answers, failures, lines, messages) =
            Default::default();
        Link {
            mpi,
            outbox: Outbox::new(neighbors),
            collectives,
            announced,
            waves,
            windows,
            exposed,
            answers,
            failures,
            output_writer: None,
            unwritten: 0,
            is_stopping: false,
            misses: 0,
            arrivals: 0,
            intake,
            lines,
            messages,
        }
    }

    /// Sends a frame to another rank.
    #[inline]
    pub fn send(&mut self, dest: WorldRank, packet: &Packet, payloads: &[Payload]) {
        if matches!(packet, Packet::Collective { .. }) {
            self.sync_exposed();
        }
        let sent = self.outbox.send(&self.mpi, dest, packet, payloads);
        self.or_abort(sent);
        self.waves.caused += u64::from(packet.is_counted());
    }

    #[inline]
    pub fn send_message(&mut self, dest: WorldRank, message: Message) {
        if dest == self.mpi.rank {
            self.note_event();
            self.messages.push_back(message);
        } else {
            self.sync_exposed();
            let sent = self.outbox.send_message(&self.mpi, dest, message);
            self.or_abort(sent);
            self.waves.caused += 1;
        }
    }

    /// Payloads for a frame of our own.
    pub fn bytes(&self, bytes: &[u8]) -> Payload {
        Payload::Value(self.or_abort(Region::copy_of(bytes)).array.into())
    }

    /// Makes progress, and says whether a frame arrived. It takes at most one, since a rank may be waiting for it.
    #[inline]
    pub fn pump(&mut self) -> bool {
        self.waves.seen += self.outbox.reap(&self.mpi);
        let next = self.intake.next(&self.mpi);
        let arrived = match self.or_abort(next) {
            Some((sender, packet, inbound)) => {
                self.admit(sender, packet, inbound);
                true
            }
            None => false,
        };
        self.misses += u64::from(!arrived);
        if !self.lines.is_empty() {
            self.advance_lines();
        }
        self.advance_collective_messages();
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
            || self.collectives.are_moving()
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
                self.send(neighbor, &Packet::Stop, &[]);
            }
        }
    }

    /// Unless the rank polls, it has looked at what it waits for since the last change of [`Waves::activity`].
    /// Says whether it has joined.
    pub fn join_wave(&mut self, activity: Activity) -> bool {
        let children = waves::children(self.mpi.rank, self.mpi.size).len();
        let Some(counts) = self.waves.join(children, activity) else { return false };
        match waves::parent(self.mpi.rank) {
            Some(parent) => self.send(parent, &Packet::WaveCounts(counts), &[]),
            None => {
                let verdict = self.waves.judge(counts);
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
    fn or_abort<T>(&self, result: spmd_value::Result<T>) -> T {
        result.unwrap_or_else(|error| self.mpi.abort(error))
    }

    #[inline(always)]
    fn admit(&mut self, sender: WorldRank, packet: Packet, mut inbound: Inbound) {
        self.arrivals += 1;
        let line = self.lines.iter().position(|(rank, _)| *rank == sender);
        let is_ready = self.is_ready(&packet, &mut inbound);
        match line {
            Some(line) => self.lines[line].1.push_back((packet, inbound)),
            None if is_ready => self.act(sender, packet, inbound),
            None => self.lines.push((sender, [(packet, inbound)].into())),
        }
    }

    #[inline(always)]
    fn is_ready(&mut self, packet: &Packet, inbound: &mut Inbound) -> bool {
        matches!(inbound, Inbound::Complete(_))
            || matches!(packet, Packet::Collective { .. } | Packet::Announcement(..))
            || {
                let is_here = inbound.advance(&self.mpi, &mut self.intake.types);
                self.or_abort(is_here)
            }
    }

    fn advance_lines(&mut self) {
        let mut lines = mem::take(&mut self.lines);
        lines.retain_mut(|(sender, line)| {
            while let Some((packet, inbound)) =
                line.pop_front_if(|(packet, inbound)| self.is_ready(packet, inbound))
            {
                self.act(*sender, packet, inbound);
            }
            !line.is_empty()
        });
        self.lines = lines;
    }

    #[inline(always)]
    fn act(&mut self, sender: WorldRank, packet: Packet, inbound: Inbound) {
        self.waves.seen += u64::from(packet.is_counted());
        match packet {
            Packet::Message(envelope) => {
                self.messages.push_back(Message { envelope, value: inbound.into_value() })
            }
            Packet::Announcement(envelope, ty, count) => {
                let value = self.announce(inbound, ty, count);
                self.messages.push_back(Message { envelope, value });
            }
            Packet::Collective { address, digest } => {
                self.sync_exposed();
                self.collectives.store((address, sender), digest, inbound);
            }
            Packet::Access { window, access, answer } => {
                // An unlock may arrive after the window has been freed.
                let served = self
                    .windows
                    .get(&window)
                    .map(|window| window.part.serve(*access, &inbound.into_payloads()));
                let result = served.unwrap_or(Ok(None)).unwrap_or_else(|Error { code, message, help }| {
                    let words = [message, help].map(|text| self.bytes(text.as_bytes()));
                    self.send(sender, &Packet::Failure(code, (!answer).then_some(window)), &words);
                    None
                });
                if answer {
                    self.send(sender, &Packet::Answer, result.map(Payload::Value).as_slice());
                }
            }
            Packet::Answer => self.answers.push((sender, inbound.into_payloads())),
            Packet::Failure(code, window) => {
                let text = |words: Payload| {
                    String::from_utf8_lossy(words.into_value().get().unwrap_or_default()).into()
                };
                let mut texts = inbound.into_payloads().into_iter().map(text);
                let [message, help] = std::array::from_fn(|_| texts.next().unwrap_or_default());
                self.failures.entry((window, sender)).or_insert(Error { code, message, help });
            }
            Packet::Output => {
                let text = inbound.into_value();
                if self.output_writer.as_ref().is_some_and(|print| !print(text.get().unwrap_or_default())) {
                    self.stop();
                }
                self.send(sender, &Packet::Written, &[]);
            }
            Packet::Written => self.unwritten -= 1,
            Packet::Stop => self.stop(),
            Packet::WaveCounts(counts) => self.waves.hear(counts),
            Packet::Verdict(verdict) => self.finish_wave(verdict),
        }
    }

    fn finish_wave(&mut self, verdict: Verdict) {
        self.waves.finish(verdict);
        waves::children(self.mpi.rank, self.mpi.size)
            .for_each(|child| self.send(child, &Packet::Verdict(verdict), &[]));
    }
}
