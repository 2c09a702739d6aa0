//! The ranks that one process holds, and the running of a program on them. On threads they are the whole world.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use spmd_abi::{CompiledProgram, ErrorCode};
use spmd_comm::report::CollectiveCall;
use spmd_comm::simulation::Simulation;
use spmd_comm::transport::Transport;
use spmd_comm::transport::threads::Threads;
use spmd_comm::{Census, Endpoint, WorldRank};
use spmd_mpi::Job;
use spmd_sched::{Config, Fiber, Latecomers, Network, Policy, Profile, StopCause, Tasks, tabulate};

use crate::console::{Input, Output};
use crate::spawned::{Cohort, SpawnRecord, SpawnedRanks};
use crate::{Fault, GiveUp, Rank, RankState, RunOptions, Watcher};

pub struct Process {
    /// Those of the first world.
    pub ranks: Box<[Rank]>,
    pub spawned: Vec<Arc<Cohort>>,
    /// If the program can spawn.
    nursery: Option<(Arc<SpawnedRanks>, Arc<Latecomers>)>,
    pub state: Arc<ProcessState>,
    pub threads: Arc<Threads>,
    network: Option<Arc<dyn Network>>,
    workers: usize,
    timeout: Option<Duration>,
    policy: Option<Box<dyn Policy>>,
    profile: Option<Arc<Profile>>,
    interrupt: Arc<AtomicBool>,
}

/// What the ranks of a process have in common.
pub struct ProcessState {
    pub args: Vec<String>,
    pub input: Arc<Input>,
    pub output: Output,
    pub began: Instant,
    pub simulation: Option<Arc<Simulation>>,
    pub(crate) last_end: Option<Arc<AtomicU64>>,
    give_up: Option<GiveUp>,
    pub show_picture: Option<crate::options::ShowPicture>,
}

pub struct RankMaker {
    state: Arc<ProcessState>,
    watchers: Vec<Watcher>,
    unbuffered: bool,
}

/// A program on the ranks, as the scheduler sees it.
struct RankTasks<'a> {
    ranks: &'a [Rank],
    program: Option<&'a CompiledProgram>,
    state: &'a ProcessState,
}

// SAFETY: each rank is used by its own fiber alone, apart from its limit, which is atomic.
unsafe impl Sync for RankTasks<'_> {}

impl Process {
    /// Holds all of `options.ranks`, or its share of them in a job.
    pub fn new(options: RunOptions, job: Option<&Arc<Job>>) -> Process {
        let RunOptions { args, workers, timeout, give_up, policy, interrupt, simulation, last_end, .. } =
            options;
        let own = job.map_or(0..options.ranks, |job| job.ranks(options.ranks));
        let threads = Threads::new(own.clone(), workers);
        let (cluster, network) =
            job.map(|job| job.seat(options.ranks, options.compiler.is_some(), &threads)).unzip();
        let output = Output::new(
            options.stdout,
            options.stderr,
            job.cloned(),
            options.label,
            options.ordered,
            options.has_terminal,
        );
        let input = Arc::new(Input::new(options.stdin));
        let policy = simulation.as_ref().map(|simulation| simulation.policy(&threads)).or(policy);
        let state = Arc::new(ProcessState {
            args,
            input,
            output,
            began: Instant::now(),
            simulation,
            last_end,
            give_up,
            show_picture: options.show_picture,
        });
        let maker = RankMaker {
            state: Arc::clone(&state),
            watchers: options.watchers,
            unbuffered: options.unbuffered,
        };
        // Watchers and a simulation get to know the ranks in order.
        let makers = if maker.watchers.is_empty() && state.simulation.is_none() { workers } else { 1 };
        let ranks = tabulate(own.len(), makers, |positions| {
            // SAFETY: each position comes once.
            let transports = unsafe { threads.transports(positions, cluster.clone()) };
            transports.map(|transport| maker.rank(transport, options.ranks, None))
        });
        let nursery = options.compiler.map(|compiler| {
            let (threads, (count, cohorts)) = (Arc::clone(&threads), Default::default());
            let nursery = Arc::new(SpawnedRanks { compiler, maker, threads, cluster, count, cohorts });
            nursery.threads.set_nursery(Arc::<SpawnedRanks>::downgrade(&nursery));
            (nursery, Arc::default())
        });
        Process {
            ranks,
            spawned: Vec::new(),
            nursery,
            state,
            threads,
            network,
            workers,
            timeout,
            policy,
            profile: options.profile,
            interrupt,
        }
    }

    /// Returns when every rank has ended, with what stopped them if anything did. If it `is_one_of_many`, spawned ranks that wait when
    /// the first ones have finished are left waiting for the next program.
    pub fn run(
        &mut self,
        program: &CompiledProgram,
        is_one_of_many: bool,
    ) -> Result<Option<StopCause>, Fault> {
        self.ranks.iter_mut().for_each(|rank| rank.prepare(program));
        self.endpoints().for_each(Endpoint::begin_program);
        self.threads.begin_program();
        self.schedule(Some(program), is_one_of_many)
    }

    pub fn has_waiting_ranks(&self) -> bool {
        self.nursery.as_ref().is_some_and(|(_, latecomers)| latecomers.are_left())
    }

    /// Whether the run has plainly ended well, which spares very many ranks a copy of their states.
    pub fn has_finished(&mut self) -> bool {
        let has_finished = |rank: &mut Rank| *rank.state.get_mut() == RankState::Finished;
        self.state.simulation.is_none() && self.spawned.is_empty() && self.ranks.iter_mut().all(has_finished)
    }

    /// Those of all ranks. One that has been left waiting has not started.
    pub fn states(&self) -> Vec<(WorldRank, RankState)> {
        let spawned = self.spawned.iter().flat_map(|cohort| &cohort.ranks);
        self.ranks.iter().chain(spawned).map(|rank| (rank.id(), rank.state())).collect()
    }

    /// Releases what the ranks held when they failed, and takes spawned ones to have finished. `program` is that of the first.
    pub fn release_leftovers(&mut self, program: Option<&CompiledProgram>) {
        let first = program.map(|program| (&self.ranks[..], program));
        let spawned = self
            .spawned
            .iter_mut()
            .filter_map(Arc::get_mut)
            .map(|cohort| (&cohort.ranks[..], &cohort.program));
        for (ranks, program) in first.into_iter().chain(spawned) {
            for rank in ranks {
                // SAFETY: no fiber has these ranks any more.
                unsafe { rank.release_leftovers(program) };
                rank.state.set(RankState::Finished);
            }
        }
    }

    /// Without a program the first ranks end at once.
    fn schedule(
        &mut self,
        program: Option<&CompiledProgram>,
        keeps_latecomers: bool,
    ) -> Result<Option<StopCause>, Fault> {
        let config = Config {
            fibers: self.ranks.len(),
            workers: self.workers,
            largest_frame: program.map_or(0, CompiledProgram::largest_frame),
            timeout: self.timeout,
            interrupt: Some(&self.interrupt),
            policy: self.policy.as_mut(),
            network: self.network.clone(),
            profile: self.profile.as_deref(),
            latecomers: self.nursery.as_ref().map(|(_, latecomers)| Arc::clone(latecomers)),
            keeps_latecomers,
        };
        let tasks = RankTasks { ranks: &self.ranks, program, state: &self.state };
        let cause = spmd_sched::run(config, &tasks);
        self.state.simulation.iter().for_each(|simulation| simulation.settle(&self.threads));
        self.nursery.iter().for_each(|(nursery, _)| self.spawned.append(&mut nursery.cohorts.lock()));
        cause.map_err(|error| {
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

    /// Apart from those of a cohort that has been left waiting.
    pub fn endpoints(&mut self) -> impl Iterator<Item = &mut Endpoint> {
        let spawned = self.spawned.iter_mut().filter_map(Arc::get_mut).flat_map(|cohort| &mut cohort.ranks);
        self.ranks.iter_mut().chain(spawned).map(|rank| rank.endpoint.get_mut())
    }
}

/// Ranks that have been left waiting end as in a deadlock.
impl Drop for Process {
    fn drop(&mut self) {
        if self.has_waiting_ranks() && self.schedule(None, false).is_ok() {
            self.release_leftovers(None);
        }
        if self.has_waiting_ranks() {
            // Their frames cannot be unwound.
            std::mem::forget(self.nursery.take());
        }
    }
}

impl RankMaker {
    /// `size` is that of its own world.
    pub fn rank(&self, transport: Transport, size: usize, origin: Option<Arc<SpawnRecord>>) -> Rank {
        let (id, mut endpoint) = (transport.rank(), Endpoint::new(transport, size, self.unbuffered));
        self.state.simulation.iter().for_each(|simulation| simulation.seat(&mut endpoint));
        self.watchers.iter().for_each(|watcher| endpoint.add_observer(watcher(id)));
        Rank::new(id, endpoint, Arc::clone(&self.state), origin)
    }
}

impl Tasks for RankTasks<'_> {
    fn run(&self, fiber: &Fiber) {
        // SAFETY: `Process::run` has prepared the rank for this program.
        self.program.inspect(|program| unsafe { self.ranks[fiber.position()].run(program, fiber) });
    }

    fn place(&self, index: usize) -> u32 {
        self.ranks[index].interrupted_site().0
    }

    fn limit(&self, index: usize) -> &AtomicUsize {
        self.ranks[index].limit()
    }

    fn around_worker(&self, work: Box<dyn FnOnce() + '_>) {
        let _cache = spmd_value::BlockCache::open();
        work()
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
