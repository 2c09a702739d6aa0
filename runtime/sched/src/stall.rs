//! Tells the fibers that wait by choice when the run has stalled, or seems to have.
//!
//! A sender that is far ahead, or a reader that lets a writer go first, could go on at any time. Such a wait must never
//! be the cause of a deadlock, nor of a loop of polls that does not end.

use super::sync::atomic::Ordering::{Relaxed, SeqCst};
use super::sync::atomic::{AtomicU8, AtomicUsize};
use crate::per_fiber::PerFiber;

/// How sure it is that a run cannot go on unless a fiber gives up a wait of its own choosing.
///
/// Nobody can know whether a loop that polls will end by itself, so the first three are only evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::FromRepr)]
#[repr(u8)]
pub enum Stall {
    /// Some time has passed. Any loop may be waiting for something, such as a file.
    Conceivable = 1,
    /// Every fiber waits, polls, or runs code that may be polling memory.
    Possible,
    /// Every fiber waits or polls.
    Likely,
    /// Every fiber waits.
    Certain,
    /// No fiber has given up its wait for `Certain`. The three rounds let some kinds of wait end before others.
    Repeated,
    /// Nor for `Repeated`. If none does now, the run is deadlocked.
    Final,
}

/// The fibers of a run that wait by choice, and what the others are doing.
pub struct Stalls {
    /// For each fiber: `ABSENT`, `LISTENING`, or the surest [`Stall`] that it has yet to hear of.
    news: PerFiber<AtomicU8>,
    /// How far apart those lie, so that fibers of different workers seldom write to one cache line.
    spacing: usize,
    /// For each fiber: the surest stall that its polls are evidence of since the last suspicion, or 0.
    polls: PerFiber<AtomicU8>,
    /// One for each worker, which counts so many neighbouring fibers.
    tallies: Box<[ListenerTally]>,
    fibers_in_tally: usize,
    /// The last certain stall that was announced, or 0 if a listener has left since.
    round: AtomicU8,
}

#[derive(Default)]
#[repr(align(128))]
struct ListenerTally {
    listeners: AtomicUsize,
    departures: AtomicUsize,
}

const CACHE_LINE: usize = 64;
const LISTENING: u8 = 0;
const ABSENT: u8 = u8::MAX;

impl Stall {
    /// What to announce when every fiber waits, if `unanswered` has ended no wait. `None` stands for a deadlock.
    pub fn next_round(unanswered: Option<Stall>) -> Option<Stall> {
        unanswered.map_or(Some(Stall::Certain), |stall| Stall::from_repr(stall as u8 + 1))
    }
}

impl Stalls {
    pub fn new(fibers: usize, workers: usize) -> Stalls {
        let fibers_in_tally = fibers.div_ceil(workers);
        let spacing = if workers > 1 { CACHE_LINE.div_ceil(fibers_in_tally) } else { 1 };
        Stalls {
            news: PerFiber::new(fibers * spacing, || AtomicU8::new(ABSENT)),
            spacing,
            polls: PerFiber::new(fibers, || AtomicU8::new(0)),
            tallies: (0..workers).map(|_| ListenerTally::default()).collect(),
            fibers_in_tally,
            round: AtomicU8::new(0),
        }
    }

    /// Makes room for one more fiber. Whoever goes through the polls looks at the news too.
    pub fn grow(&self) {
        (0..self.spacing).for_each(|_| self.news.push(AtomicU8::new(ABSENT)));
        self.polls.push(AtomicU8::new(0));
    }

    /// The fiber begins a wait of its own choosing.
    pub fn listen(&self, fiber: usize) {
        self.news(fiber).store(LISTENING, SeqCst);
        self.tally(fiber).listeners.fetch_add(1, SeqCst);
    }

    pub fn leave(&self, fiber: usize) {
        let ListenerTally { listeners, departures } = self.tally(fiber);
        self.news(fiber).store(ABSENT, SeqCst);
        listeners.fetch_sub(1, SeqCst);
        // It is nearly always 0, and a store would take its cache line from all other workers.
        if self.round.load(SeqCst) != 0 {
            self.round.store(0, SeqCst);
        }
        departures.fetch_add(1, Relaxed);
    }

    /// How many listeners have left.
    pub fn departures(&self) -> u64 {
        self.tallies.iter().map(|tally| tally.departures.load(Relaxed) as u64).sum()
    }

    /// What has been announced to a listener since it last asked.
    pub fn hear(&self, fiber: usize) -> Option<Stall> {
        let news = self.news(fiber);
        if news.load(SeqCst) == LISTENING { None } else { Stall::from_repr(news.swap(LISTENING, SeqCst)) }
    }

    pub fn has_listeners(&self) -> bool {
        self.tallies.iter().any(|tally| tally.listeners.load(SeqCst) > 0)
    }

    /// Gives the listeners, which the caller has to wake.
    pub fn announce(&self, stall: Stall) -> Vec<usize> {
        let tell =
            |news: &AtomicU8| news.load(SeqCst) != ABSENT && news.fetch_max(stall as u8, SeqCst) != ABSENT;
        (0..self.polls.len()).filter(|&fiber| tell(self.news(fiber))).collect()
    }

    /// Every fiber waits. Gives the listeners to wake, or `None` for a deadlock.
    pub fn announce_next_round(&self) -> Option<Vec<usize>> {
        if !self.has_listeners() {
            return None;
        }
        let stall = Stall::next_round(Stall::from_repr(self.round.load(SeqCst)))?;
        self.round.store(stall as u8, SeqCst);
        Some(self.announce(stall))
    }

    /// It writes only what is new, since fibers on different cores share the cache line.
    #[inline]
    pub fn note_poll(&self, fiber: usize, evidence: Stall) {
        if self.polls[fiber].load(Relaxed) < evidence as u8 {
            self.polls[fiber].store(evidence as u8, Relaxed);
        }
    }

    pub fn has_polls(&self) -> bool {
        self.polls.iter().any(|polls| polls.load(Relaxed) > 0)
    }

    /// The stall to suspect, if each fiber `is_idle` or has polled since the last suspicion.
    pub fn suspect(&self, is_idle: impl Fn(usize) -> bool) -> Option<Stall> {
        let mut weakest = Stall::Likely;
        for fiber in (0..self.polls.len()).filter(|&fiber| !is_idle(fiber)) {
            weakest = weakest.min(Stall::from_repr(self.polls[fiber].load(Relaxed))?);
        }
        self.polls.iter().for_each(|polls| polls.store(0, Relaxed));
        Some(weakest)
    }

    fn news(&self, fiber: usize) -> &AtomicU8 {
        &self.news[fiber * self.spacing]
    }

    fn tally(&self, fiber: usize) -> &ListenerTally {
        &self.tallies[fiber / self.fibers_in_tally % self.tallies.len()]
    }
}
