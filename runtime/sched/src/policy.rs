//! The object that makes every free choice in a run with a fixed schedule.

/// What is being chosen, and what the candidates are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Choice {
    /// Which runnable rank goes next.
    Rank,
    /// Which sender's message a receive from any source takes.
    Receive,
    /// Which sender's message a probe of any source reports.
    Probe,
    /// Which finished request, by its index, `wait_any` or `test_any` gives.
    Request,
    /// Which waiting rank gets a lock.
    Lock,
}

/// Decides everything that timing would decide in an ordinary run.
///
/// With a policy there is one worker, polls are counted and not timed, and a rank offers its turn before
/// each operation that another rank can observe. The same answers therefore give the same run.
pub trait Policy: Send {
    /// The position of the chosen one among two or more candidates.
    fn choose(&mut self, choice: Choice, candidates: &[usize]) -> usize;
}

/// The pseudo-random schedule that a number fixes.
pub struct Seeded(fastrand::Rng);

impl Seeded {
    pub fn new(seed: u64) -> Seeded {
        Seeded(fastrand::Rng::with_seed(seed))
    }
}

impl Policy for Seeded {
    fn choose(&mut self, _: Choice, candidates: &[usize]) -> usize {
        self.0.u64(..candidates.len() as u64) as usize
    }
}
