//! Finds the moment when no rank can go on and nothing is in flight: the end of the job, or a deadlock.
//!
//! A wave adds up, along a tree, how many events each process has caused and how many it has seen. A process adds its
//! counts only while it is idle, and only such an event makes it busy again. If all that had been caused by one
//! wave had been seen by the wave before, every process was idle between the two, and so will stay.
//!
//! Ranks that wait by choice are told of such a [`Stall`] before it counts as a deadlock. A process whose ranks poll joins too,
//! and then the wave proves nothing, but is evidence of a stall.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use spmd_sched::Stall;

use crate::placement::MpiRank;

/// What the ranks of a process are doing when it joins a wave.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Ended,
    Waiting,
    WaitingByChoice,
    /// Some have polled since it last joined, which is evidence of this stall.
    Polling(Stall),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct WaveCounts {
    pub caused: u64,
    pub seen: u64,
    /// The processes in which ranks are waiting.
    pub waiting: u64,
    /// Whether any waits by choice.
    pub has_choice: bool,
    /// The number of the weakest evidence of a stall among the ranks that poll.
    pub polling: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaveResult {
    #[default]
    Busy,
    /// Busy, and those who wait by choice are to hear of the [`Stall`] with this number.
    Announce(u8),
    /// Some ranks wait, for what will never happen.
    Stalled,
    /// All programs have ended.
    Over,
}

/// A count, and when it was first seen.
#[derive(Default)]
pub struct Standstill(Option<(u64, Instant)>);

#[derive(Default)]
pub struct Waves {
    pub caused: u64,
    pub seen: u64,
    /// The latest that was `Stalled` or `Over`.
    pub verdict: WaveResult,
    /// How many waits by choice have ended. Each counts as an event that is both caused and seen.
    pub choices: u64,
    /// How many waves have finished, and when the last did.
    finished: u64,
    last_finish: Option<Instant>,
    /// The sum of the children that have reported in this wave, and their number.
    below: WaveCounts,
    reported: usize,
    has_joined: bool,
    standstill: Standstill,
    /// At the root.
    seen_before: Option<u64>,
    /// At the root: the last certain stall that it announced, and how many events had been caused by then.
    round: Option<(Stall, u64)>,
}

impl Standstill {
    /// For how long the count has been this.
    pub fn measure(&mut self, count: u64, now: Instant) -> Duration {
        self.0.take_if(|(seen, _)| *seen != count);
        now - self.0.get_or_insert((count, now)).1
    }
}

impl Waves {
    /// For how long nothing has happened. A rank that only looks at a lock again does not count.
    pub fn idle_for(&mut self, now: Instant) -> Duration {
        self.standstill.measure(self.activity(), now)
    }

    /// Changes whenever something has happened.
    pub fn activity(&self) -> u64 {
        self.caused + self.seen + self.finished
    }

    /// Whether so much `time` has passed since the last wave.
    pub fn has_rested(&self, time: Duration) -> bool {
        self.last_finish.is_none_or(|finish| finish.elapsed() >= time)
    }

    pub fn hear(&mut self, child: WaveCounts) {
        self.below = self.below.plus(child);
        self.reported += 1;
    }

    pub fn may_join(&self, children: usize) -> bool {
        !self.has_joined && self.reported == children
    }

    /// The sum of this process's subtree, once in each wave, when its `children` have all reported.
    pub fn join(&mut self, children: usize, activity: Activity) -> Option<WaveCounts> {
        if !self.may_join(children) {
            return None;
        }
        (self.has_joined, self.reported) = (true, 0);
        let own = WaveCounts {
            caused: self.caused + self.choices,
            seen: self.seen + self.choices,
            waiting: (activity != Activity::Ended).into(),
            has_choice: activity == Activity::WaitingByChoice,
            polling: if let Activity::Polling(evidence) = activity { Some(evidence as u8) } else { None },
        };
        Some(std::mem::take(&mut self.below).plus(own))
    }

    /// At the root.
    pub fn judge(&mut self, total: WaveCounts) -> WaveResult {
        if let Some(evidence) = total.polling {
            self.seen_before = None;
            return if total.has_choice { WaveResult::Announce(evidence) } else { WaveResult::Busy };
        }
        if self.seen_before.replace(total.seen) != Some(total.caused) {
            return WaveResult::Busy;
        }
        if total.waiting == 0 {
            return WaveResult::Over;
        }
        let unanswered = self.round.filter(|&(_, caused)| caused == total.caused).map(|(stall, _)| stall);
        let (true, Some(stall)) = (total.has_choice, Stall::next_round(unanswered)) else {
            return WaveResult::Stalled;
        };
        self.round = Some((stall, total.caused));
        WaveResult::Announce(stall as u8)
    }

    pub fn finish(&mut self, verdict: WaveResult) {
        self.has_joined = false;
        self.finished += 1;
        self.last_finish = Some(Instant::now());
        if matches!(verdict, WaveResult::Stalled | WaveResult::Over) {
            self.verdict = verdict;
        }
    }
}

impl WaveCounts {
    fn plus(self, other: WaveCounts) -> WaveCounts {
        WaveCounts {
            caused: self.caused + other.caused,
            seen: self.seen + other.seen,
            waiting: self.waiting + other.waiting,
            has_choice: self.has_choice || other.has_choice,
            polling: self.polling.into_iter().chain(other.polling).min(),
        }
    }
}

/// Few levels, and no process with many neighbours.
const FAN: usize = 16;

pub fn parent(process: MpiRank) -> Option<MpiRank> {
    Some(MpiRank(process.0.checked_sub(1)? / FAN as u32))
}

pub fn children(process: MpiRank, size: usize) -> impl ExactSizeIterator<Item = MpiRank> + use<> {
    let first = process.index() * FAN + 1;
    (first..size.min(first + FAN)).map(|child| MpiRank(child as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_reaches_every_process_once() {
        let size = 1000;
        let edges = (0..size as u32)
            .map(MpiRank)
            .flat_map(|process| children(process, size).map(move |child| (child, process)));
        assert!(edges.eq((1..size as u32).map(|child| (MpiRank(child), parent(MpiRank(child)).unwrap()))));
    }

    #[test]
    fn equal_counts_in_one_wave_prove_nothing() {
        let mut root = Waves::default();
        let mut wave =
            |caused, seen, waiting| root.judge(WaveCounts { caused, seen, waiting, ..WaveCounts::default() });
        assert_eq!([wave(3, 3, 2), wave(4, 4, 2), wave(5, 4, 2), wave(5, 5, 2)], [WaveResult::Busy; 4]);
        assert_eq!([wave(5, 5, 2), wave(5, 5, 0)], [WaveResult::Stalled, WaveResult::Over]);
    }

    #[test]
    fn a_stall_is_a_deadlock_only_after_three_rounds_in_which_nothing_happens() {
        use Stall::*;
        let mut root = Waves::default();
        let mut wave = |count, polling: Option<Stall>| {
            let polling = polling.map(|stall| stall as u8);
            root.judge(WaveCounts { caused: count, seen: count, waiting: 2, has_choice: true, polling })
        };
        let [likely, certain, repeated, last] =
            [Likely, Certain, Repeated, Final].map(|stall| WaveResult::Announce(stall as u8));
        assert_eq!(
            [wave(3, Some(Likely)), wave(3, None), wave(3, None)],
            [likely, WaveResult::Busy, certain]
        );
        assert_eq!(
            [4; 5].map(|count| wave(count, None)),
            [WaveResult::Busy, certain, repeated, last, WaveResult::Stalled]
        );
    }
}
