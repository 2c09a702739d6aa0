//! Waits for a lock in its turn, and takes it out of turn if the run would otherwise stall.
//!
//! The queue can deadlock a program that MPI may complete: a reader waits behind a writer, the writer for another
//! reader, and that reader for a message from the first.

use std::sync::Arc;
use std::time::{Duration, Instant};

use spmd_abi::Site;
use spmd_sched::{Stall, Stopped};

use crate::error::stopped;
use crate::observer::Event;
use crate::report::{HeldLock, Holder, Wait};
use crate::suspicion::Suspicion;
use crate::transport::{Lock, LockRequest, QueuedLock, WindowMemory};
use crate::{Caller, Endpoint, Result, Window};

/// One rank's locks on one window.
#[derive(Default)]
pub(super) struct Locking {
    /// With the lines that took them, innermost last.
    pub held: Vec<(Lock, Site)>,
    overtaken: Option<Overtaken>,
}

/// The request that this rank has last overtaken.
///
/// While that one waits, the rank waits behind it for ever longer, so that holders who only seem to be stalled all
/// finish in the end. In between it overtakes freely for ever longer, so that a loop that has to is not slow.
#[derive(Clone, Copy)]
struct Overtaken {
    request: LockRequest,
    first: Instant,
    freely_until: Instant,
}

impl Caller<'_> {
    pub(super) fn lock(&mut self, window: &Window, lock: Lock) -> Result<()> {
        self.note(|| Event::Locking(window.comm.context, lock));
        let memory = &self.state.windows.get(window)?.memory;
        if !memory.try_lock(self.fiber, lock) {
            let memory = Arc::clone(memory);
            self.await_lock(window, &*memory, lock)?;
        }
        self.state.windows.get(window)?.locking.held.push((lock, self.site));
        self.note(|| Event::Locked(window.comm.context, lock));
        Ok(())
    }

    /// The lock is the one that was taken last on this window.
    pub(super) fn unlock(&mut self, window: &Window, lock: Lock) -> Result<()> {
        self.note(|| Event::Unlocking(window.comm.context, lock));
        let open = self.state.windows.get(window)?;
        open.locking.held.pop();
        open.memory.unlock(self.fiber, lock);
        Ok(())
    }

    #[inline(never)]
    fn await_lock(&mut self, window: &Window, memory: &dyn WindowMemory, lock: Lock) -> Result<()> {
        let Locking { held, overtaken } = &self.state.windows.get(window)?.locking;
        let mut overtaken = *overtaken;
        let mut queued = memory.queue(self.fiber, lock, held.iter().any(|(lock, _)| lock.is_exclusive()));
        let began = Instant::now();
        let last = overtaken.filter(|last| queued.first_ahead() == Some(last.request));
        if last.is_some_and(|last| began < last.freely_until) && queued.overtake() {
            return Ok(());
        }
        let least_patience = last.map_or(Duration::ZERO, |last| began - last.first);
        let (has_policy, mut suspicion) = (self.fiber.has_policy(), Suspicion::default());
        let waited = self.wait_by_choice(|state, stall| {
            if queued.is_granted() {
                return true;
            }
            let has_stalled = match stall {
                None => false,
                // Those who hold locks go first, since others wait for them. That may be all it takes.
                Some(Stall::Certain) => state.windows.0.values().any(|open| !open.locking.held.is_empty()),
                Some(Stall::Repeated | Stall::Final) => true,
                Some(stall) => suspicion.outlasts(stall, |kind| patience(kind).max(least_patience)),
            };
            // Under a policy time must not decide who runs, so nothing is remembered.
            has_stalled
                && if has_policy { queued.overtake() } else { overtake(&mut *queued, began, &mut overtaken) }
        });
        self.state.windows.get(window)?.locking.overtaken = overtaken;
        waited.map_err(|Stopped| {
            let (label, target) = (self.state.label(window.comm.context), lock.target());
            let target = target.map(|rank| window.comm.peer(rank));
            stopped(Wait::Lock { window: label, target, exclusive: lock.is_exclusive(), holders: Vec::new() })
        })
    }
}

impl Endpoint {
    pub(crate) fn held_locks(&self) -> impl Iterator<Item = HeldLock> {
        self.state.windows.0.values().flat_map(move |open| {
            let window = open.window.comm.context;
            open.locking.held.iter().map(move |&(lock, site)| {
                let holder = Holder { rank: self.state.rank, site, exclusive: lock.is_exclusive() };
                HeldLock { window, target: lock.target(), holder }
            })
        })
    }
}

/// Takes the lock out of turn if it can, for a wait that `began` then, and records whom it has overtaken.
fn overtake(queued: &mut dyn QueuedLock, began: Instant, overtaken: &mut Option<Overtaken>) -> bool {
    let ahead = queued.first_ahead();
    let is_held = queued.overtake();
    if is_held && let Some(request) = ahead {
        let (now, same) = (Instant::now(), overtaken.filter(|last| last.request == request));
        let first = same.map_or(began, |last| last.first);
        // Once may be enough, and then nobody else loses their turn.
        let freely_until = if same.is_some() { now + (now - began) / 2 } else { now };
        *overtaken = Some(Overtaken { request, first, freely_until });
    }
    is_held
}

/// How long a stall is suspected before a request first overtakes another.
fn patience(stall: Stall) -> Duration {
    Duration::from_millis(match stall {
        Stall::Conceivable => 4000,
        Stall::Possible => 1500,
        _ => 250,
    })
}
