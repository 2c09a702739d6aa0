//! Runs programs on threads, where one process holds all the ranks.

use spmd_abi::CompiledProgram;
use spmd_comm::{Census, Endpoint};
use spmd_sched::StopCause;

use crate::open_files::OpenFiles;
use crate::process::Process;
use crate::{ByRank, Fault, MAX_RANKS, Outcome, Rank, RankState, RunOptions};

/// Runs programs one after another, with the same communicators, windows, pending messages and globals.
pub struct World {
    pub(crate) process: Process,
    watchers: usize,
}

/// Runs one program in a world of its own. Messages and requests that it leaves behind are errors.
pub fn run(program: CompiledProgram, options: RunOptions) -> Outcome {
    let live_before = spmd_value::live_objects();
    let mut world = World::new(options);
    let mut outcome = match world.carry_out(program, false) {
        Outcome::Success => Outcome::of_leftovers(world.census()),
        other => other,
    };
    if outcome == Outcome::Success
        && let Err(error) = world.close_files(false)
    {
        outcome = Outcome::Refused(error.into());
    }
    drop(world);
    // Objects are counted only with debug assertions. The count is the process's, and unit tests share one.
    if outcome == Outcome::Success && !cfg!(test) {
        assert_eq!(spmd_value::live_objects(), live_before, "a successful run frees all that it allocated");
    }
    outcome
}

impl World {
    pub fn new(options: RunOptions) -> World {
        assert!((1..=MAX_RANKS).contains(&options.ranks), "the number of ranks has been checked");
        World { watchers: options.watchers.len(), process: Process::new(options, None) }
    }

    /// Runs a program on every rank. Its globals start as the last program left them, with zeros beyond.
    ///
    /// If it does not succeed, the messages that it sent and nobody received, its requests, its open epochs, the files
    /// that it opened and every incomplete collective are withdrawn, so that the next program can use all communicators and windows.
    /// Spawned ranks end then too. Otherwise those that wait when the first ranks have finished go on with the next program.
    pub fn run(&mut self, program: CompiledProgram) -> Outcome {
        self.carry_out(program, true)
    }

    /// As [`run`](Self::run), with no watcher of the first ranks to slow it down.
    pub fn run_unwatched(&mut self, program: CompiledProgram) -> Outcome {
        let watchers = self.watchers;
        let first = |rank: &mut Rank| rank.endpoint.get_mut().remove_observers(watchers);
        let observers = Vec::from_iter(self.process.ranks.iter_mut().map(first));
        let outcome = self.run(program);
        for (endpoint, observers) in self.process.endpoints().zip(observers) {
            observers.into_iter().for_each(|observer| endpoint.add_observer(observer));
        }
        outcome
    }

    /// Whether spawned ranks wait for the next program.
    pub fn has_waiting_ranks(&self) -> bool {
        self.process.has_waiting_ranks()
    }

    fn carry_out(&mut self, program: CompiledProgram, is_one_of_many: bool) -> Outcome {
        let process = &mut self.process;
        let cause = match process.run(&program, is_one_of_many) {
            Ok(cause) => cause,
            Err(fault) => return Outcome::Refused(fault),
        };
        let written = process.state.output.finish();
        let outcome = match process.has_waiting_ranks() || process.has_finished() {
            true => Outcome::Success,
            false => Outcome::judge(cause, final_states(process, cause, is_one_of_many), |blocked| {
                process.census(blocked)
            }),
        };
        match (outcome, written) {
            (Outcome::Success, Ok(())) => Outcome::Success,
            (Outcome::Success, Err(Fault::Exit(_))) => Outcome::ClosedPipe,
            (Outcome::Success, Err(fault)) => Outcome::Refused(fault),
            (failure, _) => {
                process.endpoints().for_each(Endpoint::recover);
                process.state.simulation.iter().for_each(|simulation| simulation.recover());
                // SAFETY: every fiber has ended.
                unsafe { process.threads.recover() };
                process.release_leftovers(Some(&program));
                failure
            }
        }
    }

    /// Closes the files that are open: all, or those that no program can reach any more.
    pub fn close_files(&mut self, only_unreachable: bool) -> spmd_value::Result<()> {
        let files = OpenFiles::take(&mut self.process, only_unreachable);
        files.sync()?;
        files.commit()
    }

    /// Writes a line to the ranks' standard error, if that can be done.
    pub fn eprint(&self, line: &str) {
        let _ = self.process.state.output.eprint_bytes(format!("{line}\n").as_bytes());
    }

    /// Frees each window that no program can reach any more. It takes no collective, since no rank is running.
    pub fn free_unreachable_windows(&mut self) {
        self.process.endpoints().for_each(Endpoint::forget_unreachable_windows);
    }

    /// The messages and requests that are in flight between programs.
    pub fn census(&mut self) -> Census {
        self.process.census(Vec::new())
    }
}

/// On a simulated cluster ranks go on from a collective that others have yet to enter. If those never do, they are put back in it.
fn final_states(process: &Process, cause: Option<StopCause>, is_one_of_many: bool) -> ByRank<RankState> {
    let mut states: ByRank<_> = process.states().into_iter().collect();
    let is_cut_short = matches!(cause, Some(StopCause::Timeout | StopCause::Interrupt))
        || states.values().any(RankState::has_failed);
    if let Some(simulation) = process.state.simulation.as_ref().filter(|_| !is_cut_short) {
        for (rank, call) in simulation.broken_calls(!is_one_of_many).into_iter().rev() {
            states[rank.index()] = RankState::rewound_to(call);
        }
    }
    states
}
