//! Takes the locks of a window, by steps at the queue of each target that they cover.

use std::ops::Range;

use spmd_comm::transport::{Lock, LockRequest, QueuedLock};

use super::MpiMemory;
use crate::target::{LockStep, RemoteAccess};

pub struct QueuedAtTargets<'a> {
    view: &'a MpiMemory,
    request: LockRequest,
    /// The target that was last in the way.
    obstacle: usize,
}

impl MpiMemory {
    pub(super) fn join_queues(&self, lock: Lock, holds_exclusive: bool) -> QueuedAtTargets<'_> {
        // One ticket serves at every target, so that all queues agree on who is ahead.
        let targets = Vec::from_iter(self.covered_by(lock));
        let tickets = self.ask_each(&targets, LockStep::Draw { holds_exclusive });
        let ticket = tickets.into_iter().max().expect("a lock has a target");
        let request = LockRequest { ticket, member: self.index, lock };
        self.tell_each(self.covered_by(lock), LockStep::Join(request));
        QueuedAtTargets { view: self, request, obstacle: targets[0] }
    }

    /// `lock_all` gets all the locks or keeps none. It tries the `obstacle` first, and says which is the next.
    pub(super) fn attempt(&self, request: LockRequest, overtakes: bool, obstacle: &mut usize) -> bool {
        let take = LockStep::Take { request, overtakes };
        let has_first = match self.near.get(obstacle) {
            Some(near) => near.lock.step(take) == 1,
            None => self.ask_each(&[*obstacle], take) == [1],
        };
        if !has_first || request.lock != Lock::All {
            return has_first;
        }
        let others: Vec<_> = (0..self.members.size()).filter(|target| target != obstacle).collect();
        let taken = self.ask_each(&others, take);
        let Some(refused) = taken.iter().position(|&taken| taken == 0) else { return true };
        let held = others.iter().zip(taken).filter(|&(_, taken)| taken == 1).map(|(&target, _)| target);
        self.tell_each(held.chain([*obstacle]), LockStep::Release(Lock::All));
        self.engine.link().note_event();
        *obstacle = others[refused];
        false
    }

    pub(super) fn covered_by(&self, lock: Lock) -> Range<usize> {
        lock.target().map_or(0..self.members.size(), |target| target..target + 1)
    }

    pub(super) fn tell_each(&self, targets: impl Iterator<Item = usize>, step: LockStep) {
        for target in targets {
            match self.near.get(&target) {
                Some(near) => _ = near.lock.step(step),
                None => self.tell(target, RemoteAccess::Lock(step), &[]),
            }
        }
    }

    fn ask_each(&self, targets: &[usize], step: LockStep) -> Vec<u64> {
        let answers = self.ask(targets, RemoteAccess::Lock(step), &[]).into_iter();
        answers.map(|answer| answer.and_then(|number| number.get::<i64>()).unwrap_or(0) as u64).collect()
    }
}

impl QueuedAtTargets<'_> {
    fn attempt(&mut self, overtakes: bool) -> bool {
        let QueuedAtTargets { view, request, .. } = *self;
        let is_held = view.attempt(request, overtakes, &mut self.obstacle);
        if is_held {
            view.tell_each(view.covered_by(request.lock), LockStep::Leave(request));
        }
        is_held
    }
}

impl QueuedLock for QueuedAtTargets<'_> {
    fn is_granted(&mut self) -> bool {
        self.attempt(false)
    }

    fn overtake(&mut self) -> bool {
        self.attempt(true)
    }

    fn first_ahead(&self) -> Option<LockRequest> {
        let targets = Vec::from_iter(self.view.covered_by(self.request.lock));
        let answers =
            self.view.ask(&targets, RemoteAccess::FirstAhead(self.request), &[]).into_iter().flatten();
        answers.filter_map(|bytes| postcard::from_bytes(bytes.get()?).ok()).min()
    }
}
