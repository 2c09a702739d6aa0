//! Shares the waking of a set of fibers out among the workers, which hand halves of it to each other.

use std::ops::Range;

use crate::pool::Pool;

/// So many fibers are woken sooner by one worker than by asking another, unless they belong to many workers.
const FEW_FIBERS: usize = 128;
/// One worker wakes the fibers of at most about so many. Each may cost it a system call.
const FEW_WORKERS: usize = 8;

impl Pool {
    /// How many members of a set of this size one worker wakes by itself.
    #[inline]
    pub fn most_to_wake(&self, size: usize) -> usize {
        let workers = self.workers.len();
        if workers <= FEW_WORKERS {
            return FEW_FIBERS.max(size.div_ceil(workers));
        }
        FEW_FIBERS.min(FEW_WORKERS * self.fibers.div_ceil(workers)).max(size.div_ceil(workers))
    }

    /// Whether to share out the waking of the fibers with these numbers. Those that still spin cost their waker only a look.
    #[inline]
    pub fn is_worth_sharing(&self, numbers: impl ExactSizeIterator<Item = usize>) -> bool {
        let size = numbers.len();
        if size <= FEW_WORKERS || size > FEW_FIBERS {
            return size > FEW_FIBERS;
        }
        let most = self.most_to_wake(size);
        size > most && self.parking_of(numbers).filter(|(_, parking)| parking.is_parked()).nth(most).is_some()
    }
}

/// Halves the members until there are at `most` so many, and gives those. It keeps the halves on the side of the worker `own`,
/// and hands each other to the `home` of its first member.
pub fn halve(
    mut members: Range<usize>,
    most: usize,
    own: usize,
    home: impl Fn(usize) -> usize,
    mut hand_on: impl FnMut(usize, Range<usize>),
) -> Range<usize> {
    while members.len() > most {
        let middle = members.start + members.len() / 2;
        let (low, high) = (members.start..middle, middle..members.end);
        let other;
        (members, other) = if home(middle) <= own { (high, low) } else { (low, high) };
        hand_on(home(other.start), other);
    }
    members
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_worker_wakes_only_its_share_or_the_fibers_of_a_few_others() {
        for (fibers, workers) in [(100_000, 64), (1000, 128), (128, 128), (128, 64), (128, 16)] {
            let (pool, _) = Pool::new(fibers, workers, workers, None, None);
            let (mut woken, mut handed) = (vec![0; workers], vec![0; workers]);
            let mut tasks = vec![(workers * 4 / 7, 0..fibers)];
            while let Some((own, members)) = tasks.pop() {
                let kept = halve(
                    members,
                    pool.most_to_wake(fibers),
                    own,
                    |fiber| pool.home(fiber),
                    |worker, half| {
                        handed[own] += 1;
                        tasks.push((worker, half));
                    },
                );
                woken[own] += kept.len();
            }
            let share = fibers.div_ceil(workers);
            let most = if share > FEW_FIBERS { 2 * share } else { FEW_WORKERS * share };
            assert_eq!(woken.iter().sum::<usize>(), fibers);
            assert!(woken.iter().all(|&count| count <= most), "{woken:?}");
            assert!(handed.iter().all(|&count| count <= 2 * workers.ilog2()), "{handed:?}");
        }
    }

    #[test]
    fn a_small_set_is_shared_out_only_if_many_are_parked() {
        let (pool, _) = Pool::new(128, 128, 128, None, None);
        assert!(!pool.is_worth_sharing(0..128));
        for parking in pool.parking.iter().step_by(4) {
            parking.prepare();
            assert!(parking.commit());
        }
        assert!(pool.is_worth_sharing(0..128) && !pool.is_worth_sharing(0..16));
    }
}
