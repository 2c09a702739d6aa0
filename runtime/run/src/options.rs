//! How to run a program.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use spmd_comm::WorldRank;
use spmd_comm::observer::Observer;
use spmd_comm::simulation::Simulation;
use spmd_sched::{Policy, Profile};

use crate::Compiler;

/// The most ranks of one process. Each takes about 8 KiB.
pub const MAX_RANKS: usize = WorldRank::MOST_FIRST;

/// How to run. The default is one rank for each core, on the standard streams.
pub struct RunOptions {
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
    /// Runs the ranks on a simulated cluster, in place of a policy.
    pub simulation: Option<Arc<Simulation>>,
    /// Is raised to the nanoseconds that `wtime` has at each rank's end.
    pub last_end: Option<Arc<AtomicU64>>,
    /// Gets the workers' time by address and site.
    pub profile: Option<Arc<Profile>>,
    /// There has to be one if the program can spawn.
    pub compiler: Option<Arc<dyn Compiler>>,
    /// Each makes an observer for every rank.
    pub watchers: Vec<Watcher>,
    /// Setting it stops the running program. Whoever sets it also clears it.
    pub interrupt: Arc<AtomicBool>,
    pub stdin: Box<dyn Read + Send>,
    pub stdout: Box<dyn Write + Send>,
    pub stderr: Box<dyn Write + Send>,
    /// Whether `stderr` is a terminal, on which `progress` draws.
    pub has_terminal: bool,
    /// Is given the path of each plot that has been written.
    pub show_picture: Option<ShowPicture>,
}

pub type GiveUp = Box<dyn Fn() + Send + Sync>;
pub type ShowPicture = Box<dyn Fn(&str) + Send + Sync>;
pub type Watcher = Box<dyn Fn(WorldRank) -> Box<dyn Observer> + Send + Sync>;

impl Default for RunOptions {
    fn default() -> RunOptions {
        RunOptions {
            ranks: spmd_sched::cores(),
            workers: spmd_sched::cores(),
            args: Vec::new(),
            label: false,
            ordered: false,
            unbuffered: false,
            timeout: None,
            give_up: None,
            policy: None,
            simulation: None,
            last_end: None,
            profile: None,
            compiler: None,
            watchers: Vec::new(),
            interrupt: Arc::default(),
            stdin: Box::new(io::stdin()),
            stdout: Box::new(io::stdout()),
            stderr: Box::new(io::stderr()),
            has_terminal: false,
            show_picture: None,
        }
    }
}
