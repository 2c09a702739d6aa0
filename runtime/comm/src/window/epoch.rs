//! Opens and closes epochs, which are built from flushes, locks, barriers and messages.

use rustc_hash::FxHashSet;
use spmd_abi::{ErrorCode, Operation};
use spmd_value::Value;

use crate::error::fail;
use crate::observer::Event;
use crate::report::CallSignature;
use crate::transport::Lock;
use crate::{Caller, Group, MessageLane, Result, Window};

/// A kind of `with` block.
#[derive(Clone, Copy)]
pub enum Epoch<'a> {
    Fence,
    Lock(i64),
    LockShared(i64),
    LockAll,
    Start(&'a Group),
    Post(&'a Group),
}

/// The blocks that one rank has open on one window.
#[derive(Default)]
pub(super) struct Epochs {
    access: AccessEpoch,
    /// The targets of the locks inside the outermost.
    inner_locks: FxHashSet<usize>,
    exposed: bool,
}

/// Which targets may be accessed.
#[derive(Default)]
enum AccessEpoch {
    #[default]
    None,
    Fence,
    /// The target of the outermost lock.
    Locks(usize),
    LockAll,
    Start(Group),
}

impl Caller<'_> {
    pub fn open(&mut self, window: &Window, epoch: Epoch) -> Result<()> {
        self.begin(epoch.operation())?;
        let lock = epoch.lock(window)?;
        let open = self.state.windows.get(window)?;
        open.epochs.open(epoch, lock)?;
        open.memory.sync();
        match (epoch, lock) {
            (Epoch::Post(origins), _) => return self.signal(window, origins, MessageLane::Post),
            (Epoch::Start(targets), _) => {
                self.await_signals(window, targets, MessageLane::Post, Operation::Start)?
            }
            (_, Some(lock)) => self.lock(window, lock)?,
            _ => self.fence(window)?,
        }
        self.state.windows.get(window)?.memory.sync();
        Ok(())
    }

    /// The epoch is the one that was opened last on this window.
    pub fn close(&mut self, window: &Window, epoch: Epoch) -> Result<()> {
        self.begin(match epoch {
            Epoch::Fence => Operation::Fence,
            Epoch::Start(_) => Operation::EndOfStart,
            Epoch::Post(_) => Operation::EndOfPost,
            Epoch::Lock(_) | Epoch::LockShared(_) | Epoch::LockAll => Operation::Unlock,
        })?;
        let lock = epoch.lock(window)?;
        let open = self.state.windows.get(window)?;
        open.epochs.close(epoch, lock);
        open.memory.flush(self.fiber, lock.and_then(Lock::target))?;
        if !matches!(epoch, Epoch::Post(_)) {
            self.note(|| Event::Flushed(window.comm.context, lock.and_then(Lock::target)));
        }
        match (epoch, lock) {
            (Epoch::Post(origins), _) => {
                self.await_signals(window, origins, MessageLane::Complete, Operation::Post)?
            }
            (Epoch::Start(targets), _) => return self.signal(window, targets, MessageLane::Complete),
            (_, Some(lock)) => {
                self.unlock(window, lock)?;
                // Programs poll by locking, reading and unlocking.
                return self.give_turn_now_and_then();
            }
            _ => self.fence(window)?,
        }
        self.state.windows.get(window)?.memory.sync();
        Ok(())
    }

    /// Completes this rank's accesses to one target, or to all, inside a lock.
    pub fn flush(&mut self, window: &Window, target: Option<i64>) -> Result<()> {
        self.begin(Operation::Flush)?;
        let open = self.state.windows.get(window)?;
        let target = target.map(|target| window.check_target(target)).transpose()?;
        if !matches!(open.epochs.access, AccessEpoch::Locks(_) | AccessEpoch::LockAll) {
            let help =
                "it belongs inside `lock`, `lock_shared` or `lock_all`; other epochs complete when they end";
            return fail(ErrorCode::Epoch, "this rank holds no lock on the window, so it cannot flush", help);
        }
        target.map_or(Ok(()), |target| open.epochs.check_access(window, target))?;
        open.memory.flush(self.fiber, target)?;
        self.note(|| Event::Flushed(window.comm.context, target));
        self.give_turn_now_and_then()
    }

    fn fence(&mut self, window: &Window) -> Result<()> {
        self.agree(&window.comm, CallSignature::of(Operation::Fence))
    }

    fn signal(&mut self, window: &Window, group: &Group, lane: MessageLane) -> Result<()> {
        for rank in ranks_in(window, group) {
            self.post(&window.comm, rank?, lane, 0, Value::unit());
        }
        Ok(())
    }

    fn await_signals(
        &mut self,
        window: &Window,
        group: &Group,
        lane: MessageLane,
        operation: Operation,
    ) -> Result<()> {
        let ranks = ranks_in(window, group).collect::<Result<Vec<_>>>()?;
        ranks
            .into_iter()
            .try_for_each(|rank| self.receive_step(&window.comm, rank, (lane, 0), operation).map(drop))
    }
}

impl Epoch<'_> {
    fn operation(self) -> Operation {
        match self {
            Epoch::Fence => Operation::Fence,
            Epoch::Lock(_) => Operation::Lock,
            Epoch::LockShared(_) => Operation::LockShared,
            Epoch::LockAll => Operation::LockAll,
            Epoch::Start(_) => Operation::Start,
            Epoch::Post(_) => Operation::Post,
        }
    }

    fn lock(self, window: &Window) -> Result<Option<Lock>> {
        Ok(match self {
            Epoch::Lock(target) => Some(Lock::Exclusive(window.check_target(target)?)),
            Epoch::LockShared(target) => Some(Lock::Shared(window.check_target(target)?)),
            Epoch::LockAll => Some(Lock::All),
            _ => None,
        })
    }
}

impl Epochs {
    /// The operation that opened the innermost block.
    #[inline(always)]
    pub fn innermost(&self) -> Option<Operation> {
        match self.access {
            AccessEpoch::None => self.exposed.then_some(Operation::Post),
            AccessEpoch::Fence => Some(Operation::Fence),
            AccessEpoch::Locks(_) => Some(Operation::Lock),
            AccessEpoch::LockAll => Some(Operation::LockAll),
            AccessEpoch::Start(_) => Some(Operation::Start),
        }
    }

    /// Opens or closes a lock's epoch, where no other is open.
    #[inline(always)]
    pub fn set_only_lock(&mut self, target: Option<usize>) {
        self.access = target.map_or(AccessEpoch::None, AccessEpoch::Locks);
    }

    #[inline(always)]
    pub fn covers(&self, window: &Window, target: usize) -> bool {
        match &self.access {
            AccessEpoch::None => false,
            AccessEpoch::Fence | AccessEpoch::LockAll => true,
            AccessEpoch::Locks(first) => *first == target || self.inner_locks.contains(&target),
            AccessEpoch::Start(group) => group.contains(window.comm.local.member(target)),
        }
    }

    pub fn check_access(&self, window: &Window, target: usize) -> Result<()> {
        let (reason, help) = match &self.access {
            _ if self.covers(window, target) => return Ok(()),
            AccessEpoch::Locks(_) => {
                ("the locks that are held are on other ranks", "lock this target too, or use `lock_all`")
            }
            AccessEpoch::Start(_) => (
                "it is not in the group that was given to `start`",
                "add it to that group, and have it `post` to this rank",
            ),
            _ if self.exposed => ("`post` only lets others in", "put a `start` block inside it"),
            _ => (
                "no epoch is open",
                "put it inside `with win.fence() { … }` or `with win.lock(target) { … }`",
            ),
        };
        fail(ErrorCode::Epoch, format!("cannot access rank {target} of the window: {reason}"), help)
    }

    fn open(&mut self, epoch: Epoch, lock: Option<Lock>) -> Result<()> {
        let (outer, target) = (self.innermost(), lock.and_then(Lock::target));
        match (&mut self.access, epoch, target) {
            (AccessEpoch::Locks(first), _, Some(target)) => {
                if *first == target || !self.inner_locks.insert(target) {
                    let message = format!("this rank already holds a lock on rank {target} of the window");
                    return fail(ErrorCode::Epoch, message, "locks nest only on different targets");
                }
            }
            (access @ AccessEpoch::None, Epoch::Start(group), _) => {
                *access = AccessEpoch::Start(group.clone())
            }
            _ if let Some(outer) = outer => {
                let message =
                    format!("`{}` cannot open inside `{outer}` on the same window", epoch.operation());
                return fail(
                    ErrorCode::Epoch,
                    message,
                    "only locks on different targets, and `start` inside `post`, nest",
                );
            }
            (access, _, Some(target)) => *access = AccessEpoch::Locks(target),
            (_, Epoch::Post(_), _) => self.exposed = true,
            (access, Epoch::LockAll, _) => *access = AccessEpoch::LockAll,
            (access, ..) => *access = AccessEpoch::Fence,
        }
        Ok(())
    }

    fn close(&mut self, epoch: Epoch, lock: Option<Lock>) {
        match (&mut self.access, epoch, lock.and_then(Lock::target)) {
            (AccessEpoch::Locks(first), _, Some(target)) if *first != target => {
                _ = self.inner_locks.remove(&target)
            }
            (_, Epoch::Post(_), _) => self.exposed = false,
            (access, ..) => *access = AccessEpoch::None,
        }
    }
}

fn ranks_in(window: &Window, group: &Group) -> impl Iterator<Item = Result<usize>> {
    group.iter().map(|member| match window.comm.local.rank_of(member) {
        Some(rank) => Ok(rank),
        None => fail(
            ErrorCode::InvalidArgument,
            format!("the group has world rank {member}, which is not in the window"),
            "make the group from the `group()` of the window's communicator",
        ),
    })
}
