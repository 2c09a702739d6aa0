//! The progress engine: shares the link between the workers and the monitor thread.
//!
//! Whichever thread pumps the link delivers what has arrived, and wakes the ranks that it is for.

mod announced;
mod link;
mod output;
mod queries;
mod steps;
mod waves;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use spmd_comm::dynamic::Query;
use spmd_comm::transport::{Cluster, ProcessTeam};
use spmd_comm::{Announcement, ContextId, Group, Message, MessageLane, WorldRank};
use spmd_sched::{BETWEEN_SUSPICIONS, Fiber, Network, Scheduler};
use spmd_value::Handle;

pub use self::link::{Link, Seating};
pub use self::output::{OutputWriter, Spool};
use self::waves::Standstill;
pub use self::waves::{Activity, WaveCounts, WaveResult};
use crate::library::Mpi;
use crate::placement::{MpiRank, Placement};
use crate::schedules::MpiTeam;

/// The turns of a wait, some tens of microseconds in all, before it starts to offer the core to others.
const SPINS: usize = 512;
/// Where processes outnumber cores: how long nothing happens before a wait naps, and for how long at least and most.
const DROWSY: Duration = Duration::from_millis(1);
const NAPS: (Duration, Duration) = (Duration::from_micros(50), Duration::from_millis(2));
/// How long nothing happens before an idle process helps to look for a stall.
const SUSPICIOUS: Duration = Duration::from_millis(10);
/// How long the monitor thread stays after a frame, since the next often follows, and how long in all.
const LINGER: Duration = Duration::from_micros(150);
const STINT: Duration = Duration::from_millis(3);
/// Each rank remembers the collectives by which it may be ahead, so a process may be ahead by so many for all its ranks, and one rank by so many.
const LEADS: (usize, usize) = (4096, 256);

pub struct Engine {
    pub process: MpiRank,
    pub processes: usize,
    /// The first process that shares this one's memory.
    pub node: MpiRank,
    pub is_on_one_node: bool,
    /// This process's share of those that it may use.
    pub cores: usize,
    /// Set once the processes have agreed on a program.
    pub placement: OnceLock<Arc<Placement>>,
    pub spool: Arc<Spool>,
    /// A process can be in only one blocking call of the library's. Whichever collective holds this is the next.
    pub reservation: futures_util::lock::Mutex<()>,
    /// Whether this process has to take turns on its cores with others of the node.
    is_crowded: bool,
    link: Mutex<Link>,
    /// How many threads need the link. Those that only poll let them have it.
    wanted: AtomicUsize,
}

/// How long one wait has been.
#[derive(Default)]
struct Lull {
    turns: usize,
    /// Of all arrivals and events.
    quiet: Standstill,
}

impl Engine {
    pub fn new(mpi: Mpi) -> Engine {
        let (node, affinities) = mpi.node();
        spmd_value::share_memory_among(affinities.len());
        let (cores, spool) = (spmd_os::cores::share(&affinities), Arc::<Spool>::default());
        Engine {
            process: mpi.process,
            processes: mpi.size,
            node,
            is_on_one_node: affinities.len() == mpi.size,
            cores: cores.clamp(1, spmd_sched::cores()),
            placement: OnceLock::new(),
            reservation: futures_util::lock::Mutex::new(()),
            is_crowded: cores == 0,
            link: Mutex::new(Link::new(mpi, Arc::clone(&spool))),
            spool,
            wanted: AtomicUsize::new(0),
        }
    }

    #[inline]
    pub fn placement(&self) -> &Placement {
        self.placement.get().expect("the ranks are seated")
    }

    #[inline]
    pub fn link(&self) -> MutexGuard<'_, Link> {
        self.link.try_lock().unwrap_or_else(|| self.await_link())
    }

    /// Pumps the link until `ready` gives something, which it is certain to whatever the other processes' programs do. A fiber lets
    /// the others of its worker run meanwhile, since it may be waiting for a process that waits for one of them.
    pub fn until<T>(&self, fiber: Option<&Fiber>, mut ready: impl FnMut(&mut Link) -> Option<T>) -> T {
        let mut lull = Lull::default();
        loop {
            let mut link = self.link();
            if let Some(result) = ready(&mut link) {
                return result;
            }
            link.pump();
            self.pause(link, &mut lull, |_, _| ());
            // The end of the run does not end this wait.
            let _ = fiber.map(Fiber::yield_now);
        }
    }

    #[cold]
    fn await_link(&self) -> MutexGuard<'_, Link> {
        self.wanted.fetch_add(1, Relaxed);
        let link = self.link.lock();
        self.wanted.fetch_sub(1, Relaxed);
        link
    }

    #[inline]
    fn spare_link(&self) -> Option<MutexGuard<'_, Link>> {
        (self.wanted.load(Relaxed) == 0).then(|| self.link.try_lock())?
    }

    /// Ends a turn of a wait. Once that is long, `watch` is told for how long nothing that the waves count has happened.
    #[inline]
    fn pause(&self, mut link: MutexGuard<Link>, lull: &mut Lull, watch: impl FnOnce(&mut Link, Duration)) {
        lull.turns += 1;
        if lull.turns <= if self.is_crowded { 2 } else { SPINS } {
            return;
        }
        let now = Instant::now();
        let (idle, quiet) =
            (link.waves.idle_for(now), lull.quiet.measure(link.arrivals + link.waves.activity(), now));
        watch(&mut link, idle);
        let may_nap = self.is_crowded && !link.is_moving() && quiet > DROWSY;
        drop(link);
        if may_nap { thread::sleep((quiet / 16).clamp(NAPS.0, NAPS.1)) } else { thread::yield_now() }
    }
}

impl Network for Engine {
    fn first_fiber(&self) -> usize {
        self.placement().ranks_of(0, self.process).start
    }

    #[inline]
    fn is_crowded(&self) -> bool {
        self.is_crowded
    }

    fn attach(&self, scheduler: Option<Scheduler>) {
        let mut link = self.link();
        scheduler.iter().filter(|_| link.is_stopping).for_each(Scheduler::wind_down);
        link.waves.choices = link.scheduler.as_ref().map_or(0, Scheduler::choices_made);
        link.scheduler = scheduler;
    }

    fn poll(&self) {
        if let Some(mut link) = self.spare_link() {
            link.pump();
        }
    }

    /// Stands in for workers that are computing, so that transfers, remote accesses and output go on.
    fn tick(&self) {
        let began = Instant::now();
        let mut link = self.link();
        if self.spool.length() > 0 {
            link.ask_for_sweep();
        }
        if link.scheduler.as_ref().is_some_and(Scheduler::is_stopping) {
            link.stop();
        }
        if link.may_join_wave()
            && link.waves.has_rested(BETWEEN_SUSPICIONS)
            && let Some(evidence) = link.scheduler.as_ref().and_then(Scheduler::suspect)
        {
            link.join_wave(Activity::Polling(evidence));
        }
        let mut leaves = began;
        // A worker that has missed several times keeps up by itself.
        while std::mem::take(&mut link.misses) <= 2 {
            let arrivals = link.arrivals;
            link.drain();
            link.misses = 0;
            let now = Instant::now();
            if link.arrivals != arrivals || leaves == began && link.is_moving() {
                leaves = now + LINGER;
            }
            drop(link);
            let Some(again) = (now < leaves.min(began + STINT)).then(|| self.spare_link()).flatten() else {
                return;
            };
            link = again;
        }
    }

    fn attend(&self, has_work: &mut dyn FnMut() -> bool, is_idle: &dyn Fn() -> bool) {
        let mut lull = Lull::default();
        while !has_work() {
            let Some(mut link) = self.spare_link() else {
                thread::yield_now();
                continue;
            };
            if link.pump() && has_work() {
                return;
            }
            self.pause(link, &mut lull, |link, idle| {
                if link.scheduler.as_ref().is_some_and(Scheduler::is_vacant) {
                    if link.has_written() {
                        link.join_wave(Activity::Ended);
                    }
                } else if idle > SUSPICIOUS && link.may_join_wave() && is_idle() {
                    let has_choice = link.scheduler.as_ref().is_some_and(Scheduler::has_waits_by_choice);
                    link.join_wave(if has_choice { Activity::WaitingByChoice } else { Activity::Waiting });
                }
            });
        }
    }
}

impl Cluster for Engine {
    fn send(&self, fiber: &Fiber, dest: WorldRank, message: Message) {
        // A receipt or a credit may be sent from within a collective, when its receiver has gone on into a blocking call of the
        // library's and takes nothing. There are no more of them than that process has sends.
        let may_wait = !matches!(message.envelope.lane, MessageLane::Receipt | MessageLane::Credit);
        let mut link = self.link();
        link.send_message(self.placement().process_of(dest), dest, message);
        if may_wait && link.outbox.is_crowded() {
            drop(link);
            self.until(Some(fiber), |link| (!link.outbox.is_crowded()).then_some(()));
        }
    }

    fn ask(&self, asker: WorldRank, query: Query) {
        self.link().ask(asker, query);
    }

    fn drain(&self) {
        self.link().drain();
    }

    fn pull(&self, announcement: Handle<Announcement>) {
        self.link().pull(announcement);
    }

    fn relax(&self) {
        if self.spare_link().is_some_and(|mut link| !link.pump()) && self.is_crowded {
            thread::yield_now();
        }
    }

    fn node(&self) -> i64 {
        self.node.0.into()
    }

    fn most_lead(&self) -> usize {
        let Placement { ranks, processes, .. } = *self.placement();
        (LEADS.0 / ranks.div_ceil(processes)).clamp(1, LEADS.1)
    }

    fn team(self: Arc<Self>, context: ContextId, members: &Group) -> Arc<dyn ProcessTeam> {
        Arc::new(MpiTeam::new(Arc::clone(&self), context, members, self.placement(), self.most_lead()))
    }
}
