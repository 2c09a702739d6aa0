//! The ranks of a run, which outlast any one program.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use spmd_abi::{ErrorCode, Program};
use spmd_comm::observer::Observer;
use spmd_comm::report::Call;
use spmd_comm::transport::threads::Threads;
use spmd_comm::{Census, Endpoint, WorldRank};
use spmd_sched::{Config, Fiber, Policy, Tasks, Tick};

use crate::console::{Input, Output};
use crate::{Fault, Outcome, Rank};

/// The most ranks of one process. Each takes about 8 KiB.
pub const MAX_RANKS: usize = 1 << 20;

/// How to run. The default is one rank for each core, on the standard streams.
pub struct Options {
    /// From 1 to [`MAX_RANKS`].
    pub ranks: usize,
    pub workers: usize,
    pub args: Vec<String>,
    /// Whether each line of output starts with its rank.
    pub label: bool,
    /// Whether standard output is held to the end of the program, and then written rank by rank.
    pub ordered: bool,
    /// Whether every send waits for its receive.
    pub unbuffered: bool,
    /// For each program.
    pub timeout: Option<Duration>,
    /// Ends the process, if ranks are in calls that the time-out cannot stop. Without it they are waited for.
    pub give_up: Option<GiveUp>,
    /// Makes every free choice, on one worker. `--schedule S` is [`Seeded::new(S)`](crate::Seeded).
    pub policy: Option<Box<dyn Policy>>,
    /// Each makes an observer for every rank.
    pub watchers: Vec<Watcher>,
    /// Setting it stops the running program. Whoever sets it also clears it.
    pub interrupt: Arc<AtomicBool>,
    pub stdin: Box<dyn Read + Send>,
    pub stdout: Box<dyn Write + Send>,
    pub stderr: Box<dyn Write + Send>,
}

pub type GiveUp = Box<dyn Fn() + Send + Sync>;
pub type Watcher = Box<dyn Fn(WorldRank) -> Box<dyn Observer> + Send>;

/// Runs programs one after another, with the same communicators, windows, pending messages and globals.
pub struct World {
    pub(crate) ranks: Box<[Rank]>,
    threads: Arc<Threads>,
    surroundings: Arc<Surroundings>,
    workers: usize,
    timeout: Option<Duration>,
    policy: Option<Box<dyn Policy>>,
    interrupt: Arc<AtomicBool>,
}

/// What all ranks have in common.
pub struct Surroundings {
    pub args: Vec<String>,
    pub input: Arc<Input>,
    pub output: Output,
    pub began: Instant,
    /// The job, if output goes through another process of it.
    pub relay: Option<Arc<spmd_mpi::Job>>,
    pub give_up: Option<GiveUp>,
}

struct Job<'a> {
    ranks: &'a [Rank],
    program: &'a Program,
    surroundings: &'a Surroundings,
}

// SAFETY: each rank is used by its own fiber alone, apart from its limit, which is atomic.
unsafe impl Sync for Job<'_> {}

/// Runs one program in a world of its own. Messages and requests that it leaves behind are errors.
pub fn run(program: Program, options: Options) -> Outcome {
    let live_before = spmd_value::live_objects();
    let mut world = World::new(options);
    let outcome = match world.run(program) {
        Outcome::Success => Outcome::of_leftovers(world.census()),
        other => other,
    };
    drop(world);
    // Objects are counted only with debug assertions. The count is the process's, and unit tests share one.
    if outcome == Outcome::Success && !cfg!(test) {
        assert_eq!(spmd_value::live_objects(), live_before, "a successful run frees all that it allocated");
    }
    outcome
}

impl World {
    pub fn new(options: Options) -> World {
        let Options {
            ranks: size,
            workers,
            args,
            label,
            ordered,
            unbuffered,
            timeout,
            policy,
            interrupt,
            ..
        } = options;
        assert!((1..=MAX_RANKS).contains(&size), "the number of ranks has been checked");
        let output = Output::new(options.stdout, options.stderr, label, ordered);
        let input = Arc::new(Input::new(options.stdin));
        let surroundings = Arc::new(Surroundings {
            args,
            input,
            output,
            began: Instant::now(),
            relay: None,
            give_up: options.give_up,
        });
        let (threads, transports) = Threads::new(size);
        let rank = |(index, transport)| {
            let rank = WorldRank(index as u32);
            let mut endpoint = Endpoint::new(transport, rank, size, unbuffered);
            options.watchers.iter().for_each(|watcher| endpoint.add_observer(watcher(rank)));
            Rank::new(index, endpoint, Arc::clone(&surroundings))
        };
        let mut ranks = Vec::with_capacity(size);
        ranks.extend(transports.enumerate().map(rank));
        World { ranks: ranks.into(), threads, surroundings, workers, timeout, policy, interrupt }
    }

    /// Runs a program on every rank. Its globals start as the last program left them, with zeros beyond.
    ///
    /// If it does not succeed, the messages that it sent and nobody received, its requests, its open epochs and
    /// every incomplete collective are withdrawn, so that the next program can use all communicators and windows.
    pub fn run(&mut self, program: Program) -> Outcome {
        self.ranks.iter_mut().for_each(|rank| rank.prepare(&program));
        let surroundings = &*self.surroundings;
        let config = Config {
            fibers: self.ranks.len(),
            workers: self.workers,
            largest_frame: program.largest_frame(),
            timeout: self.timeout,
            interrupt: Some(&self.interrupt),
            policy: self.policy.as_mut(),
        };
        let cause =
            match spmd_sched::run(config, &Job { ranks: &self.ranks, program: &program, surroundings }) {
                Ok(cause) => cause,
                Err(error) => return Outcome::Refused(no_room(self.ranks.len(), &error)),
            };
        let written = surroundings.output.finish();
        let states = self.ranks.iter().map(|rank| rank.state.take()).collect();
        match (Outcome::judge(cause, states, |blocked| self.take_census(blocked)), written) {
            (Outcome::Success, Ok(())) => Outcome::Success,
            (Outcome::Success, Err(Fault::Exit(_))) => Outcome::ClosedPipe,
            (Outcome::Success, Err(fault)) => Outcome::Refused(fault),
            (failure, _) => {
                spmd_files::discard_drafts();
                self.ranks.iter_mut().for_each(|rank| rank.endpoint.get_mut().recover());
                // SAFETY: every fiber has ended.
                unsafe {
                    self.threads.recover();
                    self.ranks.iter().for_each(|rank| rank.release_leftovers(&program));
                }
                failure
            }
        }
    }

    /// Frees each window that no program can reach any more. It takes no collective, since no rank is running.
    pub fn free_unreachable_windows(&mut self) {
        self.ranks.iter_mut().for_each(|rank| rank.endpoint.get_mut().forget_unreachable_windows());
    }

    /// The messages and requests that are in flight between programs.
    pub fn census(&mut self) -> Census {
        self.take_census(Vec::new())
    }

    fn take_census(&mut self, blocked: Vec<(WorldRank, Call)>) -> Census {
        Census::take(self.ranks.iter_mut().map(|rank| rank.endpoint.get_mut()), blocked)
    }
}

impl Tasks for Job<'_> {
    fn run(&self, fiber: &Fiber) {
        // SAFETY: `World::run` has prepared the rank for this program.
        unsafe { self.ranks[fiber.index()].run(self.program, fiber) }
    }

    fn limit(&self, index: usize) -> &AtomicUsize {
        self.ranks[index].limit()
    }

    fn tick(&self) -> Tick {
        self.surroundings.output.tick();
        Tick::Quiet
    }

    fn overdue(&self) {
        self.surroundings.overdue();
    }
}

impl Surroundings {
    pub fn overdue(&self) {
        let Some(give_up) = &self.give_up else { return };
        // Held lines cannot be relayed without the help of ranks that may be stuck.
        if self.output.is_ordered() && self.relay.is_none() {
            let _ = self.output.finish();
        }
        spmd_files::discard_drafts();
        give_up();
    }
}

impl Default for Options {
    fn default() -> Options {
        Options {
            ranks: spmd_sched::cores(),
            workers: spmd_sched::cores(),
            args: Vec::new(),
            label: false,
            ordered: false,
            unbuffered: false,
            timeout: None,
            give_up: None,
            policy: None,
            watchers: Vec::new(),
            interrupt: Arc::default(),
            stdin: Box::new(io::stdin()),
            stdout: Box::new(io::stdout()),
            stderr: Box::new(io::stderr()),
        }
    }
}

pub(crate) fn no_room(ranks: usize, error: &io::Error) -> Fault {
    Fault::new(
        ErrorCode::OutOfMemory,
        format!("there is no room for the stacks and threads of {ranks} ranks: {error}"),
    )
    .with_help("use fewer ranks or workers, or raise `ulimit -v`")
}
