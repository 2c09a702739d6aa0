//! Moves a rank's clock by what it computes, and keeps a loop that waits from standing still.

use std::sync::Arc;

use spmd_abi::{Operation, OperationKind, Site};
use spmd_os::Reading;
use spmd_sched::Fiber;

use super::{SimulatedCluster, Simulation, Time};
use crate::observer::{Event, Observer};
use crate::{Envelope, WorldRank};

/// So many looks at the time, a window or a file are free at one instant. Each further one costs as a failed poll does.
const FREE_LOOKS: u32 = 10_000;
/// After so many time slices without an operation, a quarter of a second, a rank that can load from a window is taken to wait on it.
const FREE_SLICES: u32 = 60;

#[derive(Clone, Copy, Default)]
pub struct Clock {
    pub time: Time,
    /// When the rank last looked, and how often it has since its clock moved for another reason.
    looked: Time,
    looks: u32,
    slices: u32,
    /// That of its operation.
    pub site: Site,
    is_in_operation: bool,
    /// The messages and windows that files are built from are free.
    pub is_in_file_access: bool,
}

/// It reads no clock if computing is free.
pub struct Stopwatch(Option<Reading>);

pub struct ClockKeeper {
    pub simulation: Arc<Simulation>,
    pub rank: WorldRank,
}

impl Clock {
    pub fn at(time: Time) -> Clock {
        Clock { time, ..Clock::default() }
    }

    fn look(&mut self) {
        self.looks = if self.looked == self.time { self.looks.saturating_add(1) } else { 0 };
        if self.looks >= FREE_LOOKS {
            self.time += Time::MICROSECOND;
        }
        self.looked = self.time;
    }
}

impl Stopwatch {
    fn start(factor: f64) -> Stopwatch {
        Stopwatch((factor > 0.0).then(Reading::now))
    }
}

impl Simulation {
    /// The running rank's time, for its program.
    pub fn wtime(&self, rank: WorldRank) -> Time {
        let cluster = &mut *self.cluster.lock();
        if cluster.charge(rank, self.machine.compute) {
            cluster.stopwatch = Some(Stopwatch::start(self.machine.compute));
        }
        cluster.clock(rank).look();
        cluster.clock(rank).time
    }

    /// Does something that takes no simulated time, in the running rank's turn.
    pub fn for_free<T>(&self, rank: WorldRank, fiber: &Fiber, action: impl FnOnce() -> T) -> T {
        if !self.cluster.lock().charge(rank, self.machine.compute) {
            return action();
        }
        self.await_turn(rank, fiber);
        let result = action();
        self.cluster.lock().stopwatch = Some(Stopwatch::start(self.machine.compute));
        result
    }

    /// Moves the running rank's clock on.
    pub fn delay(&self, rank: WorldRank, time: Time) {
        self.cluster.lock().clock(rank).time += time;
    }

    pub(crate) fn charge_poll(&self, rank: WorldRank) {
        self.delay(rank, Time::MICROSECOND);
    }

    /// Ends a time slice of a rank that can load from a window unseen. If computing is free, nothing else would let others go on.
    pub(crate) fn suspect_spinning(&self, rank: WorldRank) {
        let cluster = &mut *self.cluster.lock();
        let (next, clock) = (cluster.agenda.first(), cluster.clock(rank));
        clock.slices = clock.slices.saturating_add(1);
        if let Some(next) = next.filter(|_| clock.slices > FREE_SLICES && self.machine.compute == 0.0) {
            clock.time = clock.time.max(next.time()) + Time::MICROSECOND;
        }
    }
}

impl SimulatedCluster {
    /// Stops the stopwatch, and says whether it was running.
    fn charge(&mut self, rank: WorldRank, factor: f64) -> bool {
        let Some(Stopwatch(started)) = self.stopwatch.take() else { return false };
        self.clock(rank).time +=
            Time::from_seconds(started.map_or(0.0, |started| factor * started.elapsed().as_secs_f64()));
        true
    }
}

impl Observer for ClockKeeper {
    fn observe(&mut self, event: &Event, site: Site, fiber: &Fiber) {
        let (Simulation { machine, cluster }, rank) = (&*self.simulation, self.rank);
        match *event {
            Event::Started | Event::Ended => {
                let cluster = &mut *cluster.lock();
                let clock = cluster.clock(rank);
                (clock.is_in_operation, clock.is_in_file_access) = (false, false);
                cluster.stopwatch.get_or_insert_with(|| Stopwatch::start(machine.compute));
            }
            Event::Paused | Event::Exited => _ = cluster.lock().charge(rank, machine.compute),
            Event::Began(operation) => {
                let mut cluster = cluster.lock();
                cluster.charge(rank, machine.compute);
                let clock = cluster.clock(rank);
                if !std::mem::replace(&mut clock.is_in_operation, true) {
                    (clock.site, clock.slices) = (site, 0);
                    clock.is_in_file_access = operation == Operation::FileOpen || operation.owner() == "file";
                    if may_be_polled(operation) {
                        clock.look();
                    }
                }
                if !may_run_ahead(operation) && !cluster.take_turn(rank) {
                    drop(cluster);
                    let _ = fiber.yield_now();
                }
            }
            _ => {}
        }
    }

    fn matched(&mut self, _: &Envelope, _: u64) {}
}

/// Whether it only sends, and waits for messages in the order of their arrival.
fn may_run_ahead(operation: Operation) -> bool {
    use Operation::*;
    matches!(operation, Send | Ssend | Isend | Issend | Recv | Irecv | Sendrecv | Probe | Wait | WaitAny)
        || matches!(operation, ExchangeHalo | NeighborAllgather | NeighborAlltoall | Sleep)
}

/// Whether a loop of it may wait for another rank, and cost nothing.
fn may_be_polled(operation: Operation) -> bool {
    use Operation::*;
    matches!(
        operation,
        Get | GetAccumulate | CompareAndSwap | Flush | Lock | LockShared | LockAll | LookupName
    ) || operation.kind() == OperationKind::FileAccess
}
