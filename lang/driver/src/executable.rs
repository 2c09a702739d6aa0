//! Compiles a whole program, and runs it with the options that it was compiled for.

use std::io;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use spmd_check::tree::{self, FunctionId, Test};
use spmd_ir::{Sites, Target};
use spmd_jit::CodeMap;
use spmd_observe::Interleaving;
use spmd_project::{Runnable, on_large_stack};
use spmd_report::SourceMap;
use spmd_run::cluster::Job;
use spmd_run::{MAX_RANKS, RunOptions};
use spmd_syntax::Diagnostic;

use crate::schedule::{Execution, run_scheduled};
use crate::{CodeArena, Spawner};

/// Like the heap, one arena serves the whole process, and no program depends on what else is in it.
static ARENA: LazyLock<Mutex<CodeArena>> = LazyLock::new(Mutex::default);

/// What code is compiled for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// One run, with which the process ends.
    Run,
    /// Runs under a schedule, which are watched for races.
    FindRaces,
    /// A run that the process outlasts, so a rank that fails has to release what it holds.
    Recover,
}

/// A compiled program, with all that is needed to run it and to report on a run.
pub struct Executable<'a> {
    pub code: spmd_abi::CompiledProgram,
    /// Whether the program can reach `args`.
    pub reads_args: bool,
    source: Runnable<'a>,
    is_test: bool,
    ranks: usize,
    sites: Sites,
    code_map: CodeMap,
    spawner: Arc<Spawner>,
    can_spawn: bool,
}

/// The usual options, on this machine.
pub fn compile_options(ranks: usize, purpose: Purpose) -> spmd_ir::Options {
    let (finds_races, keeps_roots) = (purpose == Purpose::FindRaces, purpose == Purpose::Recover);
    // A schedule has to replay on any machine, so its code must not depend on this one.
    let target = if finds_races { Target::Portable } else { spmd_jit::host_target() };
    spmd_ir::Options { finds_races, keeps_roots, ..spmd_ir::Options::new(target, ranks) }
}

/// A target that this machine can run, by its name.
pub fn parse_target(text: &str) -> Result<Target, String> {
    match text.parse() {
        Ok(target) if target <= spmd_jit::host_target() => Ok(target),
        Ok(_) => Err("this processor lacks those instructions".into()),
        Err(_) => Err("it has to be portable, avx2 or avx512".into()),
    }
}

/// A number of ranks, as a user types it.
pub fn parse_ranks(text: &str) -> Result<NonZeroUsize, String> {
    match text.parse::<NonZeroUsize>() {
        Ok(ranks) if ranks.get() <= MAX_RANKS => Ok(ranks),
        Ok(_) => Err(format!("a run has at most {MAX_RANKS} ranks")),
        Err(_) => Err("it has to be a whole number, 1 or more".into()),
    }
}

/// Compiles a test, or else the top-level statements. Any thread may call it. `inspect` is shown the finished IR.
pub fn compile<'a>(
    source: Runnable<'a>,
    test: Option<&Test>,
    options: spmd_ir::Options,
    inspect: impl FnOnce(&spmd_ir::program::Program) + Send,
) -> Result<Executable<'a>, Box<Diagnostic>> {
    let (entry, mut uses) = (test.map_or(source.program.main, |test| test.function), (false, false));
    let (code, sites, code_map) = generate(source.program, entry, options, |ir| {
        uses = (ir.reads_args, ir.primitives.iter().any(|(_, primitive)| primitive.name == "spawn"));
        inspect(ir);
    })?;
    let ((reads_args, can_spawn), spawner) = (uses, Arc::new(Spawner::new(source.sources, options)));
    if can_spawn {
        spawner.learn(&sites);
    }
    let (is_test, ranks) = (test.is_some(), options.ranks);
    Ok(Executable { code, reads_args, source, is_test, ranks, sites, code_map, spawner, can_spawn })
}

pub(crate) fn generate(
    program: &tree::Program,
    entry: FunctionId,
    options: spmd_ir::Options,
    inspect: impl FnOnce(&spmd_ir::program::Program) + Send,
) -> Result<(spmd_abi::CompiledProgram, Sites, CodeMap), Box<Diagnostic>> {
    on_large_stack(|| {
        let (ir, sites) = spmd_ir::compile(program, entry, options)?;
        inspect(&ir);
        let (mut code_map, mut arena) = (CodeMap::default(), ARENA.lock());
        arena.renew_if_full();
        Ok((arena.load(ir, &mut code_map)?, sites, code_map))
    })?
}

impl Executable<'_> {
    /// Runs on threads. A schedule needs code that was compiled to [find races](Purpose::FindRaces).
    pub fn run(&self, options: RunOptions, schedule: Option<&Interleaving>) -> Execution {
        match schedule {
            Some(schedule) => run_scheduled(self.code, self.fit(options), schedule),
            None => Execution { outcome: spmd_run::run(self.code, self.fit(options)), race: None },
        }
    }

    /// Runs as this process's part of a job. Only the first process learns how that ended.
    pub fn run_in(&self, job: &Arc<Job>, options: RunOptions) -> Option<Execution> {
        let call_sites = || self.source_map().code_maps().flat_map(CodeMap::calls).collect();
        let outcome = spmd_run::cluster::run(job, self.code, call_sites, self.fit(options))?;
        Some(Execution { outcome, race: None })
    }

    /// The report on a run's race, or else on its outcome. There is none for success, `abort` or a closed pipe.
    pub fn explain(&self, execution: &Execution) -> Option<Diagnostic> {
        match &execution.race {
            Some(race) => Some(spmd_report::race(self.source_map(), race)),
            None => spmd_report::explain(self.source_map(), &execution.outcome),
        }
    }

    pub fn source_map(&self) -> SourceMap<'_> {
        let Runnable { program, sources } = self.source;
        SourceMap {
            program,
            sources,
            sites: &self.sites,
            code_map: &self.code_map,
            spawned: &self.spawner.programs,
        }
    }

    /// The number of ranks is a constant in the code, and a test has no standard input.
    pub(crate) fn fit(&self, options: RunOptions) -> RunOptions {
        let stdin = if self.is_test { Box::new(io::empty()) } else { options.stdin };
        let compiler = self.can_spawn.then(|| Arc::clone(&self.spawner) as _);
        RunOptions { ranks: self.ranks, stdin, compiler, ..options }
    }
}
