//! A simulated cluster: a conservative discrete-event simulation over the real runtime, on one worker.
//!
//! An observer moves each rank's clock by the processor time of its code, and a policy runs the rank or the event that is earliest.
//! A rank computes, sends and receives ahead of the others, since messages are ordered by the agenda. Before anything else it waits
//! for its turn.

mod agenda;
mod clock;
mod collectives;
mod itinerary;
mod machine;
mod meeting;
mod memory;
mod network;
mod time;
mod timed_op;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use spmd_abi::Site;
use spmd_sched::{Choice, Fiber, Policy};
use spmd_value::data_size;

use self::agenda::{Agenda, EventKey};
use self::clock::{ClockKeeper, Stopwatch, VirtualClock};
pub use self::machine::Machine;
use self::meeting::{MeetingId, Meetings};
use self::network::SimulatedNetwork;
pub use self::network::{ImplicitMessage, TransferCause};
pub use self::time::Time;
use crate::transport::threads::Threads;
use crate::{Endpoint, Message, MessageLane, WorldRank};

pub struct Simulation {
    machine: Machine,
    /// Only one thread runs, and never switches fibers while it holds this.
    cluster: Mutex<SimulatedCluster>,
}

struct SimulatedCluster {
    /// That of the latest turn. Every rank that can run is at least so far.
    now: Time,
    agenda: Agenda<Due>,
    /// By world, and then by rank.
    clocks: Vec<Vec<VirtualClock>>,
    running: Option<WorldRank>,
    /// It runs while the running rank is in its own code.
    stopwatch: Option<Stopwatch>,
    network: SimulatedNetwork,
    meetings: Meetings,
    /// The loops that have been taken to wait on a window's `local`.
    spinning_sites: FxHashSet<Site>,
    /// The ranks that have spent a time slice in one since the latest operation or access.
    spinners: FxHashSet<WorldRank>,
}

/// What happens between the ranks' turns.
enum Due {
    /// A message of so many bytes leaves the turn's rank, which has gone on.
    Departure(WorldRank, Message, Option<usize>),
    Arrival(WorldRank, Message),
    /// A message of a collective reaches the second of these members.
    Step(MeetingId, u32, u32),
    /// A remote access takes effect.
    Access(Box<dyn FnOnce() + Send>),
    Alarm(WorldRank),
}

struct EarliestFirst {
    simulation: Arc<Simulation>,
    threads: Arc<Threads>,
}

impl Simulation {
    pub fn new(machine: Machine) -> Arc<Simulation> {
        let (now, clocks, stopwatch, meetings, spinning_sites, spinners) = Default::default();
        let (agenda, network) = (Agenda::new(), SimulatedNetwork::new(machine));
        let cluster = Mutex::new(SimulatedCluster {
            now,
            agenda,
            clocks,
            running: None,
            stopwatch,
            network,
            meetings,
            spinning_sites,
            spinners,
        });
        Arc::new(Simulation { machine, cluster })
    }

    /// What the ranks of `threads` have to run under.
    pub fn policy(self: &Arc<Self>, threads: &Arc<Threads>) -> Box<dyn Policy> {
        Box::new(EarliestFirst { simulation: Arc::clone(self), threads: Arc::clone(threads) })
    }

    /// Gives a rank a clock and a place on a node. Ranks come in their order, before they have any other observer.
    pub fn seat(self: &Arc<Self>, endpoint: &mut Endpoint) {
        let (rank, cluster) = (endpoint.state.rank, &mut *self.cluster.lock());
        cluster.network.connect(rank);
        cluster.clocks.resize_with(rank.spawn() + 1, Vec::new);
        cluster.clocks[rank.spawn()].push(VirtualClock::at(cluster.now));
        endpoint.transport.simulation = Some(Arc::clone(self));
        endpoint.state.requests.follows_arrivals = true;
        endpoint.state.requests.complete_in_order = false;
        endpoint.add_observer(Box::new(ClockKeeper { simulation: Arc::clone(self), rank }));
    }

    pub fn node(&self, rank: WorldRank) -> usize {
        self.cluster.lock().network.node(rank)
    }

    pub fn clock(&self, rank: WorldRank) -> Time {
        self.cluster.lock().clock(rank).time
    }

    /// The earliest clock of the first ranks.
    pub fn earliest_clock(&self) -> Time {
        self.cluster.lock().clocks.iter().take(1).flatten().map(|clock| clock.time).min().unwrap_or_default()
    }

    /// Gives the messages of collectives and remote accesses since the last call, and keeps so many from now on.
    pub fn take_transfers(&self, room: usize) -> Vec<ImplicitMessage> {
        let network = &mut self.cluster.lock().network;
        network.room = room;
        std::mem::take(&mut network.log)
    }

    /// Lets all that is on its way arrive, once no rank is running. Each can then go on from its own clock.
    pub fn settle(&self, threads: &Threads) {
        let cluster = &mut *self.cluster.lock();
        while cluster.advance(threads, &|_| false).is_some() {}
        cluster.now = Time::default();
    }

    pub(crate) fn send(&self, from: WorldRank, to: WorldRank, message: Message) {
        let cluster = &mut *self.cluster.lock();
        let VirtualClock { time, is_in_file_access, .. } = *cluster.clock(from);
        let (turn, bytes) =
            (EventKey::of(from, time), (!is_in_file_access).then(|| data_size(message.value.as_ref())));
        if cluster.agenda.is_due(turn) {
            cluster.dispatch(turn, to, message, bytes);
        } else {
            cluster.agenda.add(turn, Some(Due::Departure(to, message, bytes)));
        }
    }

    /// Has a rank woken after so long, and gives when that is.
    pub(crate) fn set_alarm(&self, rank: WorldRank, after: Duration) -> Time {
        let cluster = &mut *self.cluster.lock();
        let alarm = cluster.clock(rank).time + after.into();
        cluster.agenda.add(EventKey::of_network(alarm), Some(Due::Alarm(rank)));
        alarm
    }

    /// Returns once all that comes before this rank's clock has happened.
    fn await_turn(&self, rank: WorldRank, fiber: &Fiber) {
        if !self.cluster.lock().take_turn(rank) {
            // A rank whose run has been stopped ends at its next wait.
            let _ = fiber.yield_now();
        }
    }
}

impl SimulatedCluster {
    fn clock(&mut self, rank: WorldRank) -> &mut VirtualClock {
        &mut self.clocks[rank.spawn()][rank.local()]
    }

    /// Whether nothing comes before the running rank.
    fn take_turn(&mut self, rank: WorldRank) -> bool {
        let time = self.clock(rank).time;
        let is_due = self.agenda.is_due(EventKey::of(rank, time));
        if is_due {
            self.now = time;
        }
        is_due
    }

    fn admit(&mut self, rank: WorldRank) {
        let time = self.now.max(self.clock(rank).time);
        self.clock(rank).time = time;
        self.agenda.add(EventKey::of(rank, time), None);
    }

    /// Carries out what is due until a rank is, and gives that. `wake` is as for [`Policy::next`].
    fn advance(&mut self, threads: &Threads, wake: &dyn Fn(usize) -> bool) -> Option<WorldRank> {
        loop {
            let (turn, due) = self.agenda.take()?;
            self.now = turn.time();
            let concerned = match due {
                None => return Some(turn.rank()),
                Some(Due::Departure(to, message, bytes)) => {
                    self.dispatch(turn, to, message, bytes);
                    None
                }
                Some(Due::Arrival(to, message)) => {
                    threads.deliver(to, message);
                    Some(to)
                }
                Some(Due::Step(meeting, source, dest)) => self.hear(meeting, source as usize, dest as usize),
                Some(Due::Access(access)) => {
                    access();
                    self.spinners.clear();
                    None
                }
                Some(Due::Alarm(rank)) => Some(rank),
            };
            let Some(rank) = concerned else { continue };
            // A rank that is not parked is further on, or has ended and may get this in its next program.
            let time = self.now.max(self.clock(rank).time);
            self.clock(rank).time = time;
            if wake(rank.index()) {
                if self.take_turn(rank) {
                    return Some(rank);
                }
                self.admit(rank);
            }
        }
    }

    /// Sends a message of the turn's rank. One without `bytes` is free.
    fn dispatch(&mut self, turn: EventKey, to: WorldRank, message: Message, bytes: Option<usize>) {
        let (from, now) = (turn.rank(), turn.time());
        let arrival = match bytes {
            _ if message.envelope.lane == MessageLane::Receipt => now + self.network.latency(from, to),
            Some(bytes) => self.network.carry(now, from, to, bytes),
            None => now,
        };
        self.agenda.add(EventKey::of_network(arrival), Some(Due::Arrival(to, message)));
    }

    /// Gives when a message arrives that a rank sends now, for a collective or a remote access at this site.
    fn transfer(
        &mut self,
        (cause, site): (TransferCause, Site),
        from: WorldRank,
        to: WorldRank,
        bytes: usize,
    ) -> Time {
        let (sent, arrived) = (self.now, self.network.carry(self.now, from, to, bytes));
        self.network.keep(ImplicitMessage { cause, site, from, to, bytes, sent, arrived });
        arrived
    }
}

impl Policy for EarliestFirst {
    fn keeps_time(&self) -> bool {
        true
    }

    fn admit(&mut self, rank: usize) {
        self.simulation.cluster.lock().admit(WorldRank::at(rank));
    }

    fn next(&mut self, wake: &dyn Fn(usize) -> bool) -> Option<usize> {
        let cluster = &mut *self.simulation.cluster.lock();
        cluster
            .switch(self.simulation.machine.compute, |cluster| cluster.advance(&self.threads, wake))
            .map(WorldRank::index)
    }

    fn choose(&mut self, _: Choice, _: &[usize]) -> usize {
        0
    }
}
