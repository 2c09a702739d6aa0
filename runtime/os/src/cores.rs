//! The cores that processes may use, and the time that a thread has had on one.

use crate::system;
pub use crate::system::cores::{affinity, thread_time};

/// The cores that a process is bound to, a bit for each of the first 1,024.
pub type Affinity = [u8; 128];

/// How many of its cores this process has to itself, if the processes of a node share theirs out evenly. It is 0 if they have to take
/// turns. `all` includes its own affinity.
pub fn share(all: &[Affinity]) -> usize {
    let quota = system::cores::quota().map_or(usize::MAX, |quota| quota / all.len());
    quota.min(share_of(&affinity(), all))
}

/// The cores that the processes which could take one of `own` have between them, for each of those.
fn share_of(own: &Affinity, all: &[Affinity]) -> usize {
    let overlaps = |other: &&Affinity| own.iter().zip(*other).any(|(a, b)| a & b != 0);
    let rivals: Vec<_> = all.iter().filter(overlaps).collect();
    let union = (0..own.len()).map(|byte| rivals.iter().fold(0, |bits, rival| bits | rival[byte]));
    union.map(|bits| bits.count_ones() as usize).sum::<usize>() / rivals.len().max(1)
}

pub(crate) fn affinity_of(includes: impl Fn(usize) -> bool) -> Affinity {
    std::array::from_fn(|byte| (0..8).map(|bit| u8::from(includes(8 * byte + bit)) << bit).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_processes_that_share_cores_crowd_each_other() {
        let shares = |all: &[&[usize]]| {
            let all = Vec::from_iter(all.iter().map(|cores| affinity_of(|core| cores.contains(&core))));
            Vec::from_iter(all.iter().map(|own| share_of(own, &all)))
        };
        assert_eq!(shares(&[&[0], &[1], &[900]]), [1; 3]);
        assert_eq!(shares(&[&[3, 70], &[3, 70]]), [1; 2]);
        assert_eq!(shares(&[&[3, 70], &[3, 70], &[3, 70]]), [0; 3]);
        assert_eq!(shares(&[&[5], &[5], &[6, 7, 8]]), [0, 0, 3]);
    }
}
