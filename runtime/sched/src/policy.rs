//! The object that makes every free choice in a run with a fixed schedule.

/// What is being chosen. Its values mean something only to whoever asks, and to a policy that knows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice(pub u8);

/// Decides everything that timing would decide in an ordinary run.
///
/// With a policy there is one worker. Unless it keeps time the run is *scripted*: polls are counted and not timed, and a rank offers
/// its turn before each operation that another rank can observe. The same answers therefore give the same run.
pub trait Policy: Send {
    /// Whether it runs the ranks in the order of clocks of its own.
    fn keeps_time(&self) -> bool {
        false
    }

    /// A rank can run: it is new, has been woken, or has offered its turn.
    fn admit(&mut self, rank: usize);

    /// Takes out the admitted rank that goes next, if there is any. `wake` says whether a rank was parked, which is then
    /// for the policy to admit.
    fn next(&mut self, wake: &dyn Fn(usize) -> bool) -> Option<usize>;

    /// The position of the chosen one among two or more candidates.
    fn choose(&mut self, choice: Choice, candidates: &[usize]) -> usize;
}

/// The pseudo-random schedule that a number fixes.
///
/// With an odd number all ranks are equally fast. With an even one each has a speed of its own, which finds what
/// happens only if one rank gets far ahead.
pub struct Seeded {
    seed: u64,
    random: fastrand::Rng,
    runnable: Vec<usize>,
}

impl Seeded {
    pub fn new(seed: u64) -> Seeded {
        Seeded { seed, random: fastrand::Rng::with_seed(seed), runnable: Vec::new() }
    }

    fn draw(&mut self, count: usize) -> usize {
        if count < 2 { 0 } else { self.random.u64(..count as u64) as usize }
    }

    /// The rank takes one in so many of the turns that it is offered.
    fn slowness(&self, rank: usize) -> usize {
        if self.seed % 2 == 1 {
            return 1;
        }
        1 << (2 * fastrand::Rng::with_seed(self.seed.rotate_left(32) ^ rank as u64).u32(..4))
    }
}

impl Policy for Seeded {
    fn admit(&mut self, rank: usize) {
        self.runnable.push(rank);
    }

    fn next(&mut self, _: &dyn Fn(usize) -> bool) -> Option<usize> {
        while self.runnable.len() > 1 {
            let position = self.draw(self.runnable.len());
            if self.draw(self.slowness(self.runnable[position])) == 0 {
                return Some(self.runnable.swap_remove(position));
            }
        }
        self.runnable.pop()
    }

    fn choose(&mut self, _: Choice, candidates: &[usize]) -> usize {
        self.draw(candidates.len())
    }
}
