//! Moves a rank's clock by what it computes, and keeps a loop that waits from standing still.

use std::sync::Arc;

use spmd_abi::{Operation, OperationKind, Site};
use spmd_os::Reading;
use spmd_sched::Fiber;

use super::{SimulatedCluster, Simulation, Time};
use crate::observer::{Event, Observer};
use crate::{Envelope, WorldRank};

/// So many operations are free at one instant. Each further one costs as a failed poll does.
const FREE_OPERATIONS: u32 = 1_000_000;
/// A look at the time, a window or a file counts as so many, since a loop of those is likely to be a wait.
const LOOK: u32 = 100;
/// After so many time slices without an operation, a quarter of a second, a rank that can load from a window is taken to wait on it.
const FREE_SLICES: u32 = 60;

#[derive(Clone, Copy, Default)]
pub struct VirtualClock {
    pub time: Time,
    /// When the rank last began an operation, and how many it has since its clock moved for another reason.
    counted: Time,
    operations: u32,
    slices: u32,
    /// It takes what the rank computes in place of `time`, while that is being [measured](Simulation::measure).
    measured: Option<Time>,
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

impl VirtualClock {
    pub fn at(time: Time) -> VirtualClock {
        VirtualClock { time, ..VirtualClock::default() }
    }

    fn count(&mut self, operations: u32) {
        self.operations =
            if self.counted == self.time { self.operations.saturating_add(operations) } else { 0 };
        if self.operations >= FREE_OPERATIONS {
            self.time += Time::MICROSECOND;
        }
        self.counted = self.time;
    }
}

impl Stopwatch {
    fn start(factor: f64) -> Stopwatch {
        Stopwatch((factor > 0.0).then(Reading::now))
    }
}

impl Simulation {
    /// The running rank's time, for its program, which then sees all that has happened by that time.
    pub fn wtime(&self, rank: WorldRank, fiber: &Fiber) -> Time {
        self.for_free(rank, fiber, || {
            let cluster = &mut *self.cluster.lock();
            cluster.clock(rank).count(LOOK);
            cluster.clock(rank).time
        })
    }

    /// Runs a program's own code within an operation, and gives the simulated time that it took. No clock has moved by that.
    pub(super) fn measure<T>(&self, rank: WorldRank, code: impl FnOnce() -> T) -> (T, Time) {
        let (before, outer) = {
            let cluster = &mut *self.cluster.lock();
            let before = *cluster.clock(rank);
            cluster.clock(rank).measured = Some(Time::default());
            (before, cluster.stopwatch.replace(Stopwatch::start(self.machine.compute)))
        };
        let result = code();
        let cluster = &mut *self.cluster.lock();
        cluster.charge(rank, self.machine.compute);
        let VirtualClock { time, measured, .. } = *cluster.clock(rank);
        (*cluster.clock(rank), cluster.stopwatch) = (VirtualClock { time, ..before }, outer);
        (result, measured.unwrap_or_default())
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
    pub(crate) fn suspect_spinning(&self, rank: WorldRank, site: Site) {
        let cluster = &mut *self.cluster.lock();
        let clock = cluster.clock(rank);
        clock.slices = clock.slices.saturating_add(1);
        if clock.slices > FREE_SLICES {
            cluster.spinning_sites.insert(site);
        }
        if !cluster.spinning_sites.contains(&site) || self.machine.compute > 0.0 {
            return;
        }
        // Ranks that have spun since anything happened would only leapfrog.
        cluster.spinners.insert(rank);
        if let Some(next) = cluster.agenda.first_but(&cluster.spinners).or(cluster.agenda.first()) {
            cluster.clock(rank).time = cluster.clock(rank).time.max(next.time()) + Time::MICROSECOND;
        }
    }
}

impl SimulatedCluster {
    /// Chooses the next rank to run. One that is being measured is within an operation, where no observer hears of its pauses.
    pub(super) fn switch(
        &mut self,
        factor: f64,
        choose: impl FnOnce(&mut Self) -> Option<WorldRank>,
    ) -> Option<WorldRank> {
        if let Some(rank) = self.running.filter(|&rank| self.clock(rank).measured.is_some()) {
            self.charge(rank, factor);
        }
        self.running = choose(self);
        let is_measured = self.running.is_some_and(|rank| self.clock(rank).measured.is_some());
        self.stopwatch = is_measured.then(|| Stopwatch::start(factor));
        self.running
    }

    /// Stops the stopwatch, and says whether it was running.
    fn charge(&mut self, rank: WorldRank, factor: f64) -> bool {
        let Some(Stopwatch(started)) = self.stopwatch.take() else { return false };
        let VirtualClock { time, measured, .. } = self.clock(rank);
        *measured.as_mut().unwrap_or(time) +=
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
                // An op that failed in the last program has not come back.
                clock.measured.take_if(|_| matches!(event, Event::Started));
                cluster.stopwatch.get_or_insert_with(|| Stopwatch::start(machine.compute));
            }
            Event::Paused | Event::Exited => _ = cluster.lock().charge(rank, machine.compute),
            Event::Began(operation) => {
                let mut cluster = cluster.lock();
                cluster.charge(rank, machine.compute);
                cluster.spinners.clear();
                let clock = cluster.clock(rank);
                if !std::mem::replace(&mut clock.is_in_operation, true) {
                    (clock.site, clock.slices) = (site, 0);
                    clock.is_in_file_access = operation == Operation::FileOpen || operation.owner() == "file";
                    clock.count(if may_be_polled(operation) { LOOK } else { 1 });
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
        Get | GetAccumulate | CompareAndSwap | Flush | Lock | LockShared | LockAll | LookupName | Sleep
    ) || operation.kind() == OperationKind::FileAccess
}
