//! Finds two accesses to one element of a window of which neither is complete and ordered before the other.
//!
//! It needs a run on one worker, where an access is made in the same turn in which it is observed.

mod block;
mod log;
mod shadow;

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use spmd_abi::{Site, View};
use spmd_comm::observer::{AccessKind, Event, Observer, WindowPart};
use spmd_comm::report::Peer;
use spmd_comm::transport::PartId;
use spmd_comm::{ContextId, Envelope, MessageLane, WorldRank};
use spmd_sched::Fiber;

pub(crate) use self::block::ElementBlock;
use self::log::Log;
use self::shadow::{Clash, Completion, Shadow};
use crate::clock::{LogicalTime, VectorClock};
use crate::order::Order;

/// Watches one run, and stops it at the first race.
#[derive(Clone)]
pub struct Detector {
    size: usize,
    shared: Arc<Mutex<DetectorState>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Race {
    pub window: ContextId,
    /// Whose part the element is in, or in a dynamic window whose region, and that one's id.
    pub owner: Peer,
    pub region: Option<i64>,
    pub index: Vec<usize>,
    /// The one that was checked first.
    pub earlier: RacingAccess,
    /// Whether `earlier` was complete by then. If it was, only the order is missing.
    pub is_complete: bool,
    pub later: RacingAccess,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RacingAccess {
    pub rank: WorldRank,
    pub site: Site,
    pub kind: AccessKind,
}

#[derive(Default)]
struct DetectorState {
    order: Order,
    /// By window; only the parts and regions that have been touched.
    parts: FxHashMap<ContextId, FxHashMap<PartId, ShadowedPart>>,
    race: Option<Race>,
}

#[derive(Default)]
struct ShadowedPart {
    shadow: Shadow,
    /// By position, what an atomic that reads the element is ordered after.
    atomics: FxHashMap<usize, VectorClock>,
}

struct RankDetector {
    detector: Detector,
    rank: WorldRank,
    clock: VectorClock,
    /// Whether an access has been completed at the time [`now`](Self::now). Until then the rank's entry stays as
    /// it is, so a rank that touches no window is in no clock.
    has_acted: bool,
    log: Log,
    /// By window and target, where the time of the next flush goes.
    pending: FxHashMap<ContextId, FxHashMap<usize, Arc<OnceLock<LogicalTime>>>>,
}

impl Detector {
    pub fn new(size: usize) -> Detector {
        Detector { size, shared: Arc::default() }
    }

    pub fn observer(&self, rank: WorldRank) -> Box<dyn Observer> {
        let (clock, log, pending) = Default::default();
        Box::new(RankDetector { detector: self.clone(), rank, clock, has_acted: false, log, pending })
    }

    pub fn race(&self) -> Option<Race> {
        self.shared.lock().race.clone()
    }
}

impl Observer for RankDetector {
    fn observe(&mut self, event: &Event, site: Site, fiber: &Fiber) {
        match *event {
            Event::Accessing { part, elements, kind: kind @ (AccessKind::Load | AccessKind::Store) } => {
                ElementBlock::each_of(elements, |block| self.log.add(site, part, kind, block));
                if self.log.is_full() {
                    self.synchronise(event, site, fiber);
                }
            }
            Event::Started | Event::Paused | Event::Ended => {}
            // The operands of a user's op take a way of their own, and the collective has said where the data flows.
            Event::Sending { envelope, .. } | Event::Received(envelope)
                if envelope.lane == MessageLane::Reduction => {}
            _ => self.synchronise(event, site, fiber),
        }
    }

    fn matched(&mut self, envelope: &Envelope, request: u64) {
        self.detector.shared.lock().order.matched(self.rank, envelope, request);
    }
}

impl RankDetector {
    fn synchronise(&mut self, event: &Event, site: Site, fiber: &Fiber) {
        let shared = Arc::clone(&self.detector.shared);
        let shared = &mut *shared.lock();
        if shared.race.is_some() {
            return;
        }
        if !self.log.is_empty() {
            let (rank, now) = (self.rank, self.act());
            self.log.drain(|trail, block| {
                let access = RacingAccess { rank, site: trail.site, kind: trail.kind };
                shared.check(&trail.part, access, block, Completion::At(now), &self.clock);
            });
        }
        match *event {
            Event::Accessing { kind: AccessKind::Load | AccessKind::Store, .. } => {}
            Event::Accessing { part, elements, kind } => {
                self.access(shared, part, elements, RacingAccess { rank: self.rank, site, kind });
                if let (AccessKind::Detach, Some(parts)) = (kind, shared.parts.get_mut(&part.window)) {
                    parts.remove(&part.id());
                }
            }
            Event::Swapped(part, position) => {
                self.publish();
                shared.memory(part).atomics.insert(position, self.clock.clone());
            }
            Event::Flushed(window, target) => self.complete(window, target),
            Event::Freed(window) => {
                shared.parts.remove(&window);
                self.pending.remove(&window);
            }
            _ if Order::releases(event) => self.publish(),
            _ => {}
        }
        shared.order.follow(self.rank, &mut self.clock, event);
        if shared.race.is_some() {
            fiber.halt();
        }
    }

    fn access(
        &mut self,
        shared: &mut DetectorState,
        part: &WindowPart,
        elements: &View,
        access: RacingAccess,
    ) {
        let (kind, mut blocks) = (access.kind, Vec::new());
        ElementBlock::each_of(elements, |block| blocks.push(block));
        let positions = || blocks.iter().flat_map(|block| block.positions());
        if kind.is_atomic() && kind.is_immediate() {
            let atomics = &shared.memory(part).atomics;
            self.clock
                .join(&VectorClock::join_all(positions().filter_map(|position| atomics.get(&position))));
        }
        let completion = if kind.is_immediate() {
            Completion::At(self.act())
        } else {
            let targets = self.pending.entry(part.window).or_default();
            Completion::Pending(Arc::clone(targets.entry(part.owner.rank).or_default()))
        };
        blocks.iter().for_each(|&block| shared.check(part, access, block, completion.clone(), &self.clock));
        if matches!(kind, AccessKind::Accumulate | AccessKind::Replace | AccessKind::FetchAndOp) {
            self.publish();
            let atomics = &mut shared.memory(part).atomics;
            // Neighbouring elements mostly have one clock, which is then joined once.
            let (mut before, mut after) = (VectorClock::default(), self.clock.clone());
            for position in positions() {
                let written = atomics.entry(position).or_default();
                if kind == AccessKind::Accumulate && !written.is(&before) {
                    (before, after) = (written.clone(), written.clone());
                    after.join(&self.clock);
                }
                *written = after.clone();
            }
        }
    }

    fn complete(&mut self, window: ContextId, target: Option<usize>) {
        let Some(targets) = self.pending.get_mut(&window) else { return };
        let flushed = match target {
            Some(target) => Vec::from_iter(targets.remove(&target)),
            None => std::mem::take(targets).into_values().collect(),
        };
        flushed.iter().for_each(|time| _ = time.set(self.act()));
    }

    /// A time of this rank's that no other has heard of.
    fn now(&self) -> LogicalTime {
        self.clock.get(self.rank) + 1
    }

    fn act(&mut self) -> LogicalTime {
        self.has_acted = true;
        self.now()
    }

    /// Puts what the rank has completed into its clock, for others to hear of.
    fn publish(&mut self) {
        if std::mem::take(&mut self.has_acted) {
            self.clock.set(self.rank, self.now(), self.detector.size);
        }
    }
}

impl DetectorState {
    fn memory(&mut self, part: &WindowPart) -> &mut ShadowedPart {
        self.parts.entry(part.window).or_default().entry(part.id()).or_default()
    }

    fn check(
        &mut self,
        part: &WindowPart,
        later: RacingAccess,
        block: ElementBlock,
        completion: Completion,
        clock: &VectorClock,
    ) {
        let clash = self.memory(part).shadow.add(later, block, completion, clock);
        let Some(Clash { earlier, is_complete, position }) = clash else { return };
        let along =
            |axis: usize| position / part.shape[axis + 1..].iter().product::<usize>() % part.shape[axis];
        let index = (0..part.shape.len()).map(along).collect();
        self.race.get_or_insert(Race {
            window: part.window,
            owner: part.owner,
            region: part.region,
            index,
            earlier,
            is_complete,
            later,
        });
    }
}
