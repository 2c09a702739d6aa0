//! Starts the workers, and watches them until every fiber has ended.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, panic, thread};

use spmd_os::{NumaNodes, Probe};

use crate::pool::Pool;
use crate::profile::place;
use crate::runner::Runner;
use crate::stacks::Stacks;
use crate::{Fiber, Latecomers, Network, Policy, Profile, Scheduler, monitor};

/// Large kernels run on it.
pub const WORKER_STACK: usize = 8 << 20;

/// What some fibers do: those that a run begins with, or a cohort of latecomers. Indexes count among those.
pub trait Tasks: Sync {
    /// The whole life of the fiber `fiber.position()`. It may go on on another thread after any wait or yield,
    /// so it must hold neither a lock nor the address of a thread-local across one. Its stack may be
    /// lent to another fiber meanwhile, so nothing else may look into its frames.
    fn run(&self, fiber: &Fiber);

    /// The word that this fiber's code compares its stack pointer with, calling [`Fiber::poll`] when below.
    fn limit(&self, index: usize) -> &AtomicUsize;

    /// A number for where a fiber is in its program. It is asked for in a signal handler that has interrupted the fiber.
    fn place(&self, _index: usize) -> u32 {
        0
    }

    /// Called on each worker's thread, which does all its `work` inside.
    fn around_worker(&self, work: Box<dyn FnOnce() + '_>) {
        work()
    }

    /// Called every few milliseconds, on the thread that called [`run`].
    fn tick(&self) {}

    /// The time-out has passed, and for seconds no fiber has ended: some are in calls that do not poll. Only the end of
    /// the process stops those.
    fn overdue(&self) {}
}

/// How to run the fibers.
pub struct Config<'a> {
    /// At least 1.
    pub fibers: usize,
    /// No more are started than there can be fibers, and only one with a policy.
    pub workers: usize,
    /// How far below its limit a fiber's stack pointer may be when it polls.
    pub largest_frame: usize,
    pub timeout: Option<Duration>,
    /// Setting it stops the run. A signal handler may do so.
    pub interrupt: Option<&'a AtomicBool>,
    pub policy: Option<&'a mut Box<dyn Policy>>,
    pub network: Option<Arc<dyn Network>>,
    /// The run is added to it.
    pub profile: Option<&'a Profile>,
    /// If fibers may be [enrolled](Scheduler::enrol). Those that an earlier run with as many `fibers` has left go on.
    pub latecomers: Option<Arc<Latecomers>>,
    /// Whether latecomers that wait when all the others have ended are left so, and are no deadlock.
    pub keeps_latecomers: bool,
}

/// Why a run was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopCause {
    /// A fiber called [`Fiber::wind_down`] or [`Fiber::halt`].
    Asked,
    /// Every fiber that had not ended was waiting for another.
    Deadlock,
    Timeout,
    Interrupt,
}

/// The cores that this process may use.
pub fn cores() -> usize {
    static CORES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, NonZero::get))
}

/// Runs all fibers to their ends, and says what first stopped them, if anything did.
///
/// It fails if the system has no room for the stacks or the threads. A fiber's panic is passed on.
pub fn run(config: Config, tasks: &dyn Tasks) -> io::Result<Option<StopCause>> {
    run_on(cores(), config, tasks)
}

/// As [`run`], as if there were so many `cores`.
pub(crate) fn run_on(cores: usize, config: Config, tasks: &dyn Tasks) -> io::Result<Option<StopCause>> {
    let Config { fibers, workers, largest_frame, timeout, interrupt, mut policy, network, profile, .. } =
        config;
    let keeps_time = policy.as_ref().map(|policy| policy.keeps_time());
    let most_fibers = if config.latecomers.is_some() { usize::MAX } else { fibers };
    let workers = if policy.is_some() { 1 } else { workers.clamp(1, most_fibers) };
    let stacks = Stacks::new(fibers, workers, largest_frame)?;
    let (mut pool, queues) = Pool::new(fibers, workers, cores, network, config.latecomers);
    pool.keeps_latecomers = config.keeps_latecomers;
    let pool = Arc::new(pool);
    let shared = Runner::new(&pool, &stacks, tasks);
    let nodes = NumaNodes::for_workers(workers);
    let probes = Vec::from_iter((0..workers).filter_map(|_| profile.map(|_| Probe::default())));
    pool.network.iter().for_each(|network| network.attach(Some(Scheduler(Arc::clone(&pool)))));
    let started = thread::scope(|scope| {
        // Nothing runs until all threads exist, so that a failure to make one leaves no fiber half done.
        let gate = shared.close_gate();
        for (index, queue) in queues.into_iter().enumerate() {
            let (shared, nodes, policy, pool, probe) =
                (&shared, &nodes, policy.take(), &pool, probes.get(index));
            let builder = thread::Builder::new().name(format!("worker {index}")).stack_size(WORKER_STACK);
            builder.spawn_scoped(scope, move || {
                nodes.bind(index, workers);
                let work = || tasks.around_worker(Box::new(|| shared.work(index, queue, policy)));
                match probe {
                    Some(probe) => probe.watch(&|| place(pool, tasks, index), work),
                    None => work(),
                }
            })?;
        }
        let (_watching, watched) = mpsc::channel();
        if let Some(timeout) = timeout {
            let pool = &pool;
            let builder = thread::Builder::new().name("time-out".into());
            builder.spawn_scoped(scope, move || monitor::back_up(pool, tasks, timeout, &watched))?;
        }
        if let Some(profile) = profile {
            thread::Builder::new()
                .name("sampler".into())
                .spawn_scoped(scope, || profile.sample(&pool, &probes))?;
        }
        Runner::open_gate(gate);
        monitor::watch(&pool, tasks, timeout, interrupt, keeps_time);
        io::Result::Ok(())
    });
    pool.network.iter().for_each(|network| network.attach(None));
    started?;
    if !pool.keeps_latecomers {
        pool.latecomers.dismiss();
    }
    if let Some(payload) = shared.into_panic() {
        panic::resume_unwind(payload);
    }
    Ok(pool.cause())
}
