//! This process's end of the job: sends frames, and acts on those that arrive. Nothing here waits.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spmd_comm::transport::Payload;
use spmd_comm::transport::threads::Threads;
use spmd_comm::{Envelope, Message, WorldRank};
use spmd_sched::{Scheduler, Stall};
use spmd_value::Value;

use super::announced::Announced;
use super::output::{Spool, Sweeps};
use super::queries::SpawnQueue;
use super::steps::Steps;
use super::waves::{self, Activity, WaveResult, Waves};
use crate::library::{Mpi, MpiComm};
use crate::placement::{MpiRank, Placement};
use crate::windows::Exposures;
use crate::wire::{Arrival, Inbound, Intake, Outbox, Packet, Region, decode};

pub struct Link {
    pub mpi: Mpi,
    pub outbox: Outbox,
    pub steps: Steps,
    pub announced: Announced,
    pub waves: Waves,
    pub sweeps: Sweeps,
    pub windows: Exposures,
    /// The library's, by a digest of their processes.
    pub communicators: BTreeMap<u64, MpiComm>,
    /// The ranks of this process, and while they run their scheduler.
    pub seating: Option<Seating>,
    pub scheduler: Option<Scheduler>,
    pub is_stopping: bool,
    /// How often a pump has found no frame, and how often it has found one.
    pub misses: u64,
    pub arrivals: u64,
    pub(super) spawns: SpawnQueue,
    pub(super) spool: Arc<Spool>,
    pub(super) intake: Intake,
    /// For each sender whose next frame waits for its bodies: that frame, and those that must not overtake it.
    lines: FxHashMap<MpiRank, VecDeque<Arrival>>,
}

pub struct Seating {
    pub threads: Arc<Threads>,
    pub placement: Arc<Placement>,
}

impl Link {
    pub fn new(mpi: Mpi, spool: Arc<Spool>) -> Link {
        let (outbox, steps, announced, waves, sweeps, windows, communicators, lines) = Default::default();
        let (seating, scheduler, is_stopping, misses, arrivals, spawns) = Default::default();
        let intake = Intake::new();
        Link {
            mpi,
            outbox,
            steps,
            announced,
            waves,
            sweeps,
            windows,
            communicators,
            seating,
            spawns,
            scheduler,
            is_stopping,
            misses,
            arrivals,
            spool,
            intake,
            lines,
        }
    }

    /// Sends a frame to another process.
    #[inline]
    pub fn send<'a>(
        &mut self,
        dest: MpiRank,
        packet: &Packet,
        payloads: impl IntoIterator<Item = &'a Payload, IntoIter: ExactSizeIterator>,
    ) {
        if matches!(packet, Packet::Step(_) | Packet::Query(_) | Packet::Prepare | Packet::Start) {
            self.before_sending();
        }
        let sent = self.outbox.send(&self.mpi, dest, packet, payloads.into_iter());
        self.or_abort(sent);
        self.waves.caused += u64::from(packet.is_counted());
    }

    #[inline]
    pub fn send_message(&mut self, dest: MpiRank, receiver: WorldRank, message: Message) {
        self.before_sending();
        let sent = self.outbox.send_message(&self.mpi, dest, receiver, message);
        self.or_abort(sent);
        self.waves.caused += 1;
    }

    /// A payload for a frame of our own.
    pub fn bytes(&self, bytes: &[u8]) -> Payload {
        Payload::Value(self.or_abort(Region::copy_of(bytes)).array.into())
    }

    pub fn encode(&self, item: &impl serde::Serialize) -> Payload {
        self.bytes(&postcard::to_allocvec(item).expect("plain data can be encoded"))
    }

    /// Makes progress, and says whether a frame arrived. It takes at most one, since a rank may be waiting for it.
    #[inline]
    pub fn pump(&mut self) -> bool {
        self.waves.seen += self.outbox.reap(&self.mpi);
        let next = self.intake.next(&self.mpi);
        let arrived = self.or_abort(next).map(|arrival| self.admit(arrival)).is_some();
        self.misses += u64::from(!arrived);
        if !self.lines.is_empty() {
            self.advance_lines();
        }
        self.advance_steps();
        self.advance_pulls();
        self.advance_spawn();
        self.windows.lock_waiters.wake_those_due();
        arrived
    }

    /// Takes all that has arrived, unless it keeps coming.
    pub fn drain(&mut self) {
        const MOST: usize = 4096;
        (0..MOST).take_while(|_| self.pump()).for_each(drop);
    }

    /// Whether bodies are on their way to or from this process, or frames from it.
    pub fn is_moving(&self) -> bool {
        !self.outbox.is_empty()
            || !self.lines.is_empty()
            || self.steps.are_moving()
            || self.announced.are_moving()
    }

    /// Has all ranks stop their programs. The word spreads along the tree, however many start it.
    pub fn stop(&mut self) {
        if !mem::replace(&mut self.is_stopping, true) {
            self.scheduler.iter().for_each(Scheduler::wind_down);
            for neighbor in
                waves::children(self.mpi.process, self.mpi.size).chain(waves::parent(self.mpi.process))
            {
                self.send(neighbor, &Packet::Stop, &[]);
            }
        }
    }

    pub fn may_join_wave(&self) -> bool {
        self.waves.may_join(waves::children(self.mpi.process, self.mpi.size).len())
    }

    pub fn join_wave(&mut self, activity: Activity) {
        self.waves.choices = self.scheduler.as_ref().map_or(self.waves.choices, Scheduler::choices_made);
        let children = waves::children(self.mpi.process, self.mpi.size).len();
        let Some(counts) = self.waves.join(children, activity) else { return };
        match waves::parent(self.mpi.process) {
            Some(parent) => self.send(parent, &Packet::WaveCounts(counts), &[]),
            None => {
                let verdict = self.waves.judge(counts);
                self.finish_wave(verdict);
            }
        }
    }

    /// Nothing is on its way any more, in any process.
    pub fn close(&mut self) {
        self.windows.free_all(&self.mpi);
        // SAFETY: nothing follows.
        self.communicators.values().for_each(|&comm| unsafe { self.mpi.free_communicator(comm) });
        self.intake.close(&self.mpi);
        self.mpi.finalize();
    }

    /// Any message or collective may be what orders a printed line with another, or a direct load or store with another node's access.
    #[inline]
    pub(super) fn before_sending(&mut self) {
        self.outbox.clock = self.spool.clock();
        self.windows.sync_all(&self.mpi);
    }

    #[inline]
    pub(super) fn wake(&self, rank: WorldRank) {
        self.scheduler.iter().for_each(|scheduler| scheduler.wake(rank.index()));
    }

    #[inline]
    pub(super) fn seating(&self) -> &Seating {
        self.seating.as_ref().expect("no rank sends before all are seated")
    }

    /// As [`Intake::advance`].
    pub(super) fn advance(&mut self, inbound: &mut Inbound) -> bool {
        let is_here = self.intake.advance(&self.mpi, inbound);
        self.or_abort(is_here)
    }

    /// A frame that cannot be sent or received leaves its other side waiting, so the job cannot end in order.
    #[inline(always)]
    pub(super) fn or_abort<T>(&self, result: spmd_value::Result<T>) -> T {
        result.unwrap_or_else(|error| self.mpi.abort(error))
    }

    #[inline(always)]
    fn admit(&mut self, mut arrival: Arrival) {
        self.arrivals += 1;
        let sender = arrival.header.sender;
        if self.is_ready(&mut arrival) && (self.lines.is_empty() || !self.lines.contains_key(&sender)) {
            self.act(arrival);
        } else {
            self.lines.entry(sender).or_default().push_back(arrival);
        }
    }

    #[inline(always)]
    fn is_ready(&mut self, Arrival { packet, inbound, .. }: &mut Arrival) -> bool {
        matches!(inbound, Inbound::Complete(_))
            || matches!(packet, Packet::Step(_) | Packet::Announcement(..))
            || self.advance(inbound)
    }

    #[inline(never)]
    fn advance_lines(&mut self) {
        let mut lines = mem::take(&mut self.lines);
        lines.retain(|_, line| {
            while let Some(arrival) = line.pop_front_if(|arrival| self.is_ready(arrival)) {
                self.act(arrival);
            }
            !line.is_empty()
        });
        self.lines = lines;
    }

    #[inline(always)]
    fn act(&mut self, Arrival { header, packet, inbound }: Arrival) {
        self.waves.seen += u64::from(packet.is_counted());
        self.spool.hear(header.clock);
        match packet {
            Packet::Message(receiver, envelope) => self.deliver(receiver, envelope, inbound.into_value()),
            Packet::Step(step) => {
                self.windows.sync_all(&self.mpi);
                self.steps.store(header.sender, step, inbound);
            }
            packet => self.act_seldom(header.sender, packet, inbound),
        }
    }

    #[inline(never)]
    fn act_seldom(&mut self, sender: MpiRank, packet: Packet, inbound: Inbound) {
        match packet {
            Packet::Message(..) | Packet::Step(_) => unreachable!("these are common"),
            Packet::Announcement(receiver, envelope, ty, count) => {
                let value = self.announce(inbound, receiver, ty, count);
                self.deliver(receiver, envelope, value);
            }
            Packet::Access(access) => self.serve(sender, &access, &inbound.into_payloads()),
            Packet::Answer(origin) => {
                self.windows.answers.entry(origin).or_default().push(inbound.into_payloads())
            }
            Packet::Failure(origin, code, target) => {
                self.windows.note_failure(origin, target, code, inbound.into_payloads())
            }
            Packet::WantSweep => self.ask_for_sweep(),
            Packet::Sweep { floor, written } => self.sweep(floor, written),
            Packet::Lines => self.add_lines(inbound.into_value().get().unwrap_or_default()),
            Packet::Query(asker) => self.serve_query(asker, decode(Payload::Value(inbound.into_value()))),
            Packet::Prepare => self.prepare(decode(Payload::Value(inbound.into_value()))),
            Packet::Prepared => self.hear_prepared(decode(Payload::Value(inbound.into_value()))),
            Packet::Start => self.start_spawn(),
            Packet::Stop => self.stop(),
            Packet::WaveCounts(counts) => self.waves.hear(counts),
            Packet::Verdict(verdict) => self.finish_wave(verdict),
        }
    }

    #[inline(always)]
    pub(super) fn deliver(&self, receiver: WorldRank, envelope: Envelope, value: Value) {
        self.windows.sync_all(&self.mpi);
        self.seating().threads.deliver(receiver, Message { envelope, value });
        self.wake(receiver);
    }

    fn finish_wave(&mut self, verdict: WaveResult) {
        self.waves.finish(verdict);
        waves::children(self.mpi.process, self.mpi.size)
            .for_each(|child| self.send(child, &Packet::Verdict(verdict), &[]));
        // A lock is released without a frame, so those who wait for one have to look again before the next wave.
        self.windows.lock_waiters.wake_first();
        match (&self.scheduler, verdict) {
            (Some(scheduler), WaveResult::Announce(code)) => {
                Stall::from_repr(code).into_iter().for_each(|stall| scheduler.announce(stall))
            }
            (Some(scheduler), WaveResult::Stalled) => scheduler.declare_deadlock(),
            (Some(scheduler), WaveResult::Over) => scheduler.close(),
            _ => {}
        }
    }
}
