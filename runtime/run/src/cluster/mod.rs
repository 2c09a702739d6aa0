//! Runs one process's share of the ranks of an MPI job. The first process then pieces the outcome together, as on threads.

mod ending;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use spmd_abi::{CompiledProgram, Site};
pub use spmd_mpi::{Abi, Fatal, Job, Launcher, Refusal};

use self::ending::FinalStates;
use crate::open_files::OpenFiles;
use crate::process::Process;
use crate::{Fault, Outcome, RunOptions};

/// All processes call it, with the same program and `options.ranks`. Only the first gets the outcome, which is as [`run`](crate::run)'s.
///
/// `call_sites` gives each return address in the code of the programs that have run.
pub fn run(
    job: &Arc<Job>,
    program: CompiledProgram,
    call_sites: impl FnOnce() -> HashMap<usize, Site>,
    options: RunOptions,
) -> Option<Outcome> {
    if job.processes() == 1 {
        return Some(crate::run(program, options));
    }
    let mut process = Process::new(options, Some(job));
    let (state, shared) = (Arc::clone(&process.state), Arc::clone(&process.state));
    job.set_output_writer(Box::new(move |lines| shared.output.write_relayed(lines)));
    // Nobody sends or prints before all are ready for it, and the time-outs start together.
    job.barrier();

    let cause = process.run(&program, false);
    let is_stopped = cause != Ok(None);
    let mut ending = FinalStates::of(&process, cause);
    if is_stopped {
        job.stop();
    }
    job.await_written();
    let untaken = job.quiesce();
    if state.output.is_ordered() {
        for spawn in job.broadcast(job.gather(state.output.held_worlds(), BTreeSet::extend)) {
            job.in_turn(spawn, || state.output.relay_held(job, spawn));
        }
        job.await_written();
        job.barrier();
    }
    let files = OpenFiles::take(&mut process, false);
    ending.take_stock(&mut process, state.output.finish().and_then(|()| Ok(files.sync()?)).err());

    // Nothing of each rank's travels unless something is wrong.
    let disputes = BTreeSet::from_iter(untaken.into_iter().chain(ending.unfinished()));
    let merge = |(is_clean, all): &mut (bool, BTreeSet<_>), (is_also, more)| {
        *is_clean &= is_also;
        all.extend::<BTreeSet<_>>(more);
    };
    let (is_clean, disputes) = job.broadcast(job.gather((ending.is_clean(), disputes), merge));
    if is_clean && disputes.is_empty() {
        let failure = job
            .gather(files.commit().err().map(Fault::from), |first, later| *first = first.take().or(later))?;
        return Some(failure.map_or(Outcome::Success, Outcome::Refused));
    }
    // This comes before the gather, so no process ends, and has the launcher end the others, while one has drafts.
    drop(files);
    ending.recall(&mut process, &disputes);
    let call_sites = &call_sites();
    ending.pack(call_sites);
    let mut ending = job.gather(ending, FinalStates::merge)?;
    ending.unpack(call_sites);
    Some(ending.judge(&disputes))
}
