//! The ranks that one process holds, and the running of a program on them. On threads they are the whole world.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use spmd_abi::{ErrorCode, Program};
use spmd_comm::report::CollectiveCall;
use spmd_comm::transport::Transport;
use spmd_comm::transport::threads::Threads;
use spmd_comm::{Census, Endpoint, WorldRank};
use spmd_mpi::Job;
use spmd_sched::{Cause, Config, Fiber, Network, Policy, Tasks};

use crate::console::{Input, Output};
use crate::{Fault, GiveUp, Rank, RunOptions};

pub struct Process {
    pub ranks: Box<[Rank]>,
    pub state: Arc<ProcessState>,
    pub threads: Arc<Threads>,
    network: Option<Arc<dyn Network>>,
    workers: usize,
    timeout: Option<Duration>,
    policy: Option<Box<dyn Policy>>,
    interrupt: Arc<AtomicBool>,
}

/// What the ranks of a process have in common.
pub struct ProcessState {
    pub args: Vec<String>,
    pub input: Arc<Input>,
    pub output: Output,
    pub began: Instant,
    give_up: Option<GiveUp>,
}

/// A program on the ranks, as the scheduler sees it.
struct RankTasks<'a> {
    ranks: &'a [Rank],
    program: &'a Program,
    state: &'a ProcessState,
}

// SAFETY: each rank is used by its own fiber alone, apart from its limit, which is atomic.
unsafe impl Sync for RankTasks<'_> {}

impl Process {
    /// Holds all of `options.ranks`, or its share of them in a job.
    pub fn new(options: RunOptions, job: Option<&Arc<Job>>) -> Process {
        let RunOptions { args, workers, timeout, give_up, policy, interrupt, .. } = options;
        let threads = Threads::new(job.map_or(0..options.ranks, |job| job.ranks(options.ranks)));
        let (cluster, network) = job.map(|job| job.seat(options.ranks, &threads)).unzip();
        let output = Output::new(
            options.stdout,
            options.stderr,
            job.cloned(),
            options.label,
            options.ordered,
            options.has_terminal,
        );
        let input = Arc::new(Input::new(options.stdin));
        let state = Arc::new(ProcessState { args, input, output, began: Instant::now(), give_up });
        let rank = |transport: Transport| {
            let (rank, mut endpoint) =
                (transport.rank(), Endpoint::new(transport, options.ranks, options.unbuffered));
            options.watchers.iter().for_each(|watcher| endpoint.add_observer(watcher(rank)));
            Rank::new(rank.index(), endpoint, Arc::clone(&state))
        };
        // SAFETY: it is the only call.
        let ranks = unsafe { threads.transports(cluster) }.map(rank).collect();
        Process { ranks, state, threads, network, workers, timeout, policy, interrupt }
    }

    /// Returns when every rank has ended, with what stopped them if anything did.
    pub fn run(&mut self, program: &Program) -> Result<Option<Cause>, Fault> {
        self.ranks.iter_mut().for_each(|rank| rank.prepare(program));
        let config = Config {
            fibers: self.ranks.len(),
            workers: self.workers,
            largest_frame: program.largest_frame(),
            timeout: self.timeout,
            interrupt: Some(&self.interrupt),
            policy: self.policy.as_mut(),
            network: self.network.clone(),
        };
        let tasks = RankTasks { ranks: &self.ranks, program, state: &self.state };
        spmd_sched::run(config, &tasks).map_err(|error| {
            let message =
                format!("there is no room for the stacks and threads of {} ranks: {error}", self.ranks.len());
            Fault::new(ErrorCode::OutOfMemory, message)
                .with_help("use fewer ranks or workers, or raise `ulimit -v`")
        })
    }

    /// `blocked` is as for [`Census::take`].
    pub fn census(&mut self, blocked: Vec<(WorldRank, CollectiveCall)>) -> Census {
        Census::take(self.endpoints(), blocked)
    }

    pub fn endpoints(&mut self) -> impl Iterator<Item = &mut Endpoint> {
        self.ranks.iter_mut().map(|rank| rank.endpoint.get_mut())
    }
}

impl Tasks for RankTasks<'_> {
    fn run(&self, fiber: &Fiber) {
        // SAFETY: `Process::run` has prepared the rank for this program.
        unsafe { self.ranks[fiber.index()].run(self.program, fiber) }
    }

    fn limit(&self, index: usize) -> &AtomicUsize {
        self.ranks[index].limit()
    }

    fn tick(&self) {
        self.state.output.tick();
    }

    fn overdue(&self) {
        let ProcessState { output, give_up: Some(give_up), .. } = self.state else { return };
        // Held lines cannot be relayed without the help of ranks that may be stuck.
        if output.is_ordered() && !output.is_relayed() {
            let _ = output.finish();
        }
        spmd_files::discard_drafts();
        give_up();
    }
}
