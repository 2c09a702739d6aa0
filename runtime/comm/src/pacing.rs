//! Holds back a sender that is far ahead of its receiver, without ever blocking it.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use spmd_sched::Stopped;

use crate::error::stopped;
use crate::report::Wait;
use crate::{Caller, Result, WorldRank};

/// The backlog that a sender first tolerates.
const ALLOWANCE: usize = 16 << 20;
/// So many messages are tolerated whatever they weigh.
const FEW: usize = 4;
const STEP: Duration = Duration::from_micros(500);
/// How long a backlog may stay as it is before the sender goes on and tolerates twice as much. A receiver that
/// computes will probably come round to it; one that waits for something else may be waiting for this sender.
const PATIENCE_WITH_BUSY: Duration = Duration::from_millis(200);
const PATIENCE_WITH_WAITING: Duration = Duration::from_millis(5);

pub struct Pace {
    /// The weight to send between looks at a backlog. All senders together overshoot by a few allowances at most.
    stride: usize,
    since_look: usize,
    /// For the receivers with whom patience has run out.
    raised: FxHashMap<WorldRank, usize>,
}

impl Pace {
    pub fn new(size: usize) -> Pace {
        Pace {
            stride: (4 * ALLOWANCE / size).clamp(4 << 10, 1 << 20),
            since_look: 0,
            raised: FxHashMap::default(),
        }
    }
}

impl Caller<'_> {
    /// Follows the sending of a message of this weight.
    #[inline]
    pub(crate) fn keep_pace(&mut self, dest: WorldRank, weight: usize) -> Result<()> {
        let pace = &mut self.state.pace;
        pace.since_look += weight;
        if pace.since_look < pace.stride {
            return Ok(());
        }
        pace.since_look = 0;
        self.hold_back(dest, weight).map_err(|Stopped| stopped(Wait::Turn))
    }

    #[cold]
    fn hold_back(&mut self, dest: WorldRank, weight: usize) -> std::result::Result<(), Stopped> {
        let mut backlog = self.transport.backlog(dest);
        if backlog <= ALLOWANCE.max(FEW * weight) || dest == self.state.rank {
            self.state.pace.raised.remove(&dest);
            return Ok(());
        }
        let allowance = self.state.pace.raised.get(&dest).copied().unwrap_or(ALLOWANCE).max(FEW * weight);
        if self.fiber.is_scripted() {
            return self.fiber.yield_now();
        }
        let mut last_shrank = Instant::now();
        while backlog > allowance {
            self.pause(STEP)?;
            let before = std::mem::replace(&mut backlog, self.transport.backlog(dest));
            let waiting = self.transport.is_waiting(self.fiber, dest);
            if backlog < before {
                last_shrank = Instant::now();
            } else if last_shrank.elapsed() > if waiting { PATIENCE_WITH_WAITING } else { PATIENCE_WITH_BUSY }
            {
                self.state.pace.raised.insert(dest, 2 * backlog);
                break;
            }
        }
        Ok(())
    }
}
