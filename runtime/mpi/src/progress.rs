//! The progress engine: shares the link between the rank and the monitor thread, and holds the one way to wait.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use spmd_comm::WorldRank;
use spmd_sched::{BETWEEN_REMINDERS, BETWEEN_SUSPICIONS, Fiber, Stall, Stopped};

use crate::library::Mpi;
use crate::link::{Activity, Link, Neighbors, Verdict};
use crate::nonblocking::ActiveCollectives;

/// The turns of a wait, some tens of microseconds in all, before it starts to offer the core to others.
const SPINS: usize = 512;
/// Where ranks outnumber cores: how long nothing happens before a wait naps, and for how long at least and most.
const DROWSY: Duration = Duration::from_millis(1);
const NAPS: (Duration, Duration) = (Duration::from_micros(50), Duration::from_millis(2));
/// How long a rank waits with nothing happening before it helps to look for a stall.
const SUSPICIOUS: Duration = Duration::from_millis(10);
/// How long the monitor thread stays after a frame, since the next often follows, and how long in all.
const LINGER: Duration = Duration::from_micros(150);
const STINT: Duration = Duration::from_millis(3);

pub struct ProgressEngine {
    pub rank: WorldRank,
    pub size: usize,
    /// The lowest rank that shares this one's memory.
    pub node: WorldRank,
    pub nonblocking: ActiveCollectives,
    /// Whether this rank has to take turns on its cores with others of the node.
    is_crowded: bool,
    link: Mutex<Link>,
    /// The number of the surest stall that the rank's polls are evidence of since it last joined a wave for them, or 0.
    polls: AtomicU8,
}

/// What ends a wait whose condition does not come true.
#[derive(Clone, Copy)]
pub enum WaitKind<'a> {
    /// The end of the run, or a deadlock.
    Blocked(&'a Fiber<'a>),
    /// The same, but it hears of a stall first.
    ByChoice(&'a Fiber<'a>),
    /// Only a deadlock, which is how a rank learns that another has been stopped and will not come.
    Committed,
    /// Nothing: the other side answers whatever its program is doing.
    Certain,
    /// Nothing, and this rank's program has ended.
    Ended,
}

impl ProgressEngine {
    pub fn new(mpi: Mpi, wants_ring: bool) -> ProgressEngine {
        let node = mpi.node(|ranks| wants_ring && Neighbors::have_room(ranks));
        let sharers = Vec::from_iter(node.iter().filter(|process| process.flag).map(|process| process.rank));
        let affinities = Vec::from_iter(node.iter().map(|process| process.affinity));
        spmd_value::share_memory_among(node.len());
        ProgressEngine {
            rank: mpi.rank,
            size: mpi.size,
            node: node[0].rank,
            nonblocking: ActiveCollectives::default(),
            is_crowded: spmd_os::cores::is_oversubscribed(&affinities),
            link: Mutex::new(Link::new(mpi, &sharers)),
            polls: AtomicU8::new(0),
        }
    }

    #[inline]
    pub fn link(&self) -> MutexGuard<'_, Link> {
        self.link.lock()
    }

    /// Returns once `ready`, which has to pump the link, is true.
    #[inline]
    pub fn wait(&self, wait_kind: WaitKind, ready: &mut dyn FnMut() -> bool) -> Result<(), Stopped> {
        if (0..if self.is_crowded { 2 } else { SPINS }).any(|_| ready()) {
            Ok(())
        } else {
            self.wait_long(wait_kind, ready)
        }
    }

    /// As [`Fiber::wait_by_choice`], among all the ranks of the job.
    pub fn wait_by_choice(
        &self,
        fiber: &Fiber,
        ready: &mut dyn FnMut(Option<Stall>) -> bool,
    ) -> Result<(), Stopped> {
        self.link().waves.stall = None;
        let mut reminded = Instant::now();
        self.wait(WaitKind::ByChoice(fiber), &mut || {
            let reminder = (reminded.elapsed() >= BETWEEN_REMINDERS).then_some(Stall::Conceivable);
            let stall = self.link().waves.stall.take().or(reminder);
            if stall.is_some() {
                reminded = Instant::now();
            }
            ready(stall)
        })?;
        self.link().note_event();
        Ok(())
    }

    /// The monitor thread passes the evidence on, so that a poll costs no more than this.
    #[inline]
    pub fn note_poll(&self, evidence: Stall) {
        if self.polls.load(Relaxed) < evidence as u8 {
            self.polls.store(evidence as u8, Relaxed);
        }
    }

    /// Pumps the link until `ready` gives something, which it is certain to.
    pub fn until<T>(&self, mut ready: impl FnMut(&mut Link) -> Option<T>) -> T {
        let mut result = ready(&mut self.link());
        if result.is_none() {
            let _ = self.wait(WaitKind::Certain, &mut || {
                let link = &mut self.link();
                link.pump();
                result = ready(link);
                result.is_some()
            });
        }
        result.expect("nothing else ends the wait")
    }

    /// For a program that polls.
    pub fn relax(&self) {
        if self.size > 1 && !self.link().pump() && self.is_crowded {
            thread::yield_now();
        }
    }

    /// Stands in for a rank that is computing or sleeping, so that transfers and remote accesses go on.
    /// Says whether the job is stopping.
    pub fn progress_in_background(&self) -> bool {
        let began = Instant::now();
        let mut leaves = began;
        loop {
            let Some(mut link) = self.link.try_lock() else { return false };
            self.report_polls(&mut link);
            let (misses, arrivals) = (std::mem::take(&mut link.misses), link.arrivals);
            // The rank keeps up by itself. One that computes looks only once in each time slice.
            if misses > 2 {
                return link.is_stopping;
            }
            link.drain();
            link.misses = 0;
            let now = Instant::now();
            if link.arrivals != arrivals || leaves == began && link.is_moving() {
                leaves = now + LINGER;
            }
            if now >= leaves.min(began + STINT) {
                return link.is_stopping;
            }
        }
    }

    fn report_polls(&self, link: &mut Link) {
        if let Some(evidence) = Stall::from_repr(self.polls.load(Relaxed))
            && link.waves.has_rested(BETWEEN_SUSPICIONS)
            && link.join_wave(Activity::Polling(evidence))
        {
            self.polls.store(0, Relaxed);
        }
    }

    fn wait_long(&self, wait_kind: WaitKind, ready: &mut dyn FnMut() -> bool) -> Result<(), Stopped> {
        let (mut before, mut arrivals) = (None, 0);
        let (mut idle_since, mut quiet_since) = (Instant::now(), Instant::now());
        while !ready() {
            let (mut link, now) = (self.link(), Instant::now());
            // The count was the same before `ready` was asked, so it has seen all that the count stands for.
            let is_idle = before.replace(link.waves.activity()) == before;
            if !is_idle {
                idle_since = now;
            }
            if std::mem::replace(&mut arrivals, link.arrivals) != arrivals || !is_idle {
                quiet_since = now;
            }
            let activity = match wait_kind {
                WaitKind::Certain => None,
                WaitKind::Ended => {
                    (is_idle && link.waves.verdict != Verdict::Over).then_some(Activity::Ended)
                }
                _ if link.waves.verdict != Verdict::Busy => return Err(Stopped),
                _ if now - idle_since <= SUSPICIOUS => None,
                WaitKind::ByChoice(_) => Some(Activity::WaitingByChoice),
                WaitKind::Blocked(_) | WaitKind::Committed => Some(Activity::Waiting),
            };
            if let Some(activity) = activity {
                link.join_wave(activity);
            }
            let may_nap = self.is_crowded && !link.is_moving() && now - quiet_since > DROWSY;
            drop(link);
            if let WaitKind::Blocked(fiber) | WaitKind::ByChoice(fiber) = wait_kind {
                fiber.yield_now()?;
            }
            if may_nap {
                thread::sleep(((now - quiet_since) / 16).clamp(NAPS.0, NAPS.1))
            } else {
                thread::yield_now()
            }
        }
        Ok(())
    }
}
