//! Takes the locks of a window by trying until they are free. Each is a word in its target's part.

use std::time::{Duration, Instant};

use spmd_comm::transport::{Lock, Waiter};
use spmd_sched::Stopped;

use super::{Access, View};
use crate::hub::Patience;

/// How long a reader leaves a free lock to a writer. Not for ever: the writer may be waiting for this very reader.
const POLITENESS: Duration = Duration::from_millis(20);

impl View {
    pub(super) fn acquire(&self, waiter: &mut Waiter, lock: Lock) -> Result<(), Stopped> {
        let mut obstacle = lock.target().unwrap_or(0);
        if self.attempt(lock, &mut obstacle, true) {
            return Ok(());
        }
        let began = Instant::now();
        self.hub.wait(Patience::Blocked(waiter.fiber), &mut || {
            (waiter.progress)();
            self.attempt(lock, &mut obstacle, began.elapsed() < POLITENESS)
        })?;
        self.hub.link().note_event();
        Ok(())
    }

    pub(super) fn let_go(&self, targets: impl Iterator<Item = usize>, lock: Lock) {
        let access = Access::Unlock { exclusive: matches!(lock, Lock::Exclusive(_)) };
        for target in targets {
            match self.near.get(&target) {
                Some(near) => drop(near.serve(access, &[])),
                None => self.tell(target, access, &[]),
            }
        }
    }

    /// `lock_all` gets all the locks or keeps none, so it holds up nobody while it waits. It tries the one that was
    /// in its way first.
    fn attempt(&self, lock: Lock, obstacle: &mut usize, polite: bool) -> bool {
        let access = Access::TryLock { exclusive: matches!(lock, Lock::Exclusive(_)), polite };
        let try_each = |targets: &[usize]| -> Vec<bool> {
            self.ask(targets, access, &[])
                .into_iter()
                .map(|answer| answer.and_then(|had| had.get()) == Some(true))
                .collect()
        };
        let has_first = try_each(&[*obstacle])[0];
        if !has_first || lock != Lock::All {
            return has_first;
        }
        let others: Vec<_> = (0..self.members.size()).filter(|target| target != obstacle).collect();
        let had = try_each(&others);
        let Some(refused) = had.iter().position(|had| !had) else { return true };
        let held = others.iter().zip(had).filter(|(_, had)| *had).map(|(&target, _)| target);
        self.let_go(held.chain([*obstacle]), lock);
        self.hub.link().note_event();
        *obstacle = others[refused];
        false
    }
}
