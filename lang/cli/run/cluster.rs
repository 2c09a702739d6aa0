//! `spmd` under an MPI launcher, where this process has some of the ranks and one of them speaks for all.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use std::{panic, thread};

use spmd_check::CheckOptions;
use spmd_driver::cluster;
use spmd_project::{Overlay, Sources};
use spmd_run::cluster::{Job, Launcher};
use spmd_syntax::{Diagnostic, error, wording};

use super::RunArgs;
use crate::reporter::Reporter;
use crate::{Command, output, status};

/// How long the other ranks outlast rank 0's refusal. A launcher kills the job at the first exit that fails.
const DEFERENCE: Duration = Duration::from_secs(2);

/// Takes over if a launcher started this process, and else gives the command back.
pub fn intercept(parsed: Result<Command, clap::Error>) -> Result<ExitCode, Box<Command>> {
    let launcher = match Launcher::detect() {
        Ok(Some(launcher)) => launcher,
        Ok(None) => {
            return parsed
                .map_or_else(|usage| Ok(output::write_usage(&usage)), |command| Err(Box::new(command)));
        }
        Err(refusal) => return Ok(refuse(Reporter::default(), cluster::explain(refusal))),
    };
    match parsed {
        Ok(Command::Run(arguments)) => Ok(run(&arguments, &launcher)),
        Ok(command) if launcher.is_alone() || launcher.rank.is_none() => Err(Box::new(command)),
        Err(help) if !help.use_stderr() && !is_first(&launcher) => Ok(ExitCode::SUCCESS),
        Err(help) if !help.use_stderr() => Ok(output::write_usage(&help)),
        _ if !await_turn_to_refuse(&launcher) => Ok(status::REFUSED.into()),
        Err(error) => Ok(output::write_usage(&error)),
        Ok(_) => {
            let message =
                format!("{} started this command, but only `spmd run` works on a cluster", launcher.name);
            let help = "start it without a launcher, or set `SPMD_BACKEND=threads`: \
                        the other commands run their ranks as threads, `-n` of them";
            Ok(refuse(Reporter::default(), Diagnostic::error("launch", message).help(help)))
        }
    }
}

fn is_first(launcher: &Launcher) -> bool {
    launcher.rank.is_none_or(|rank| rank == 0)
}

/// Whether this process is to report what keeps it from joining the job. Rank 0 goes first. If the job outlasts
/// that, the trouble may be one host's alone, or there may be no rank 0, so the first rank of each host follows.
fn await_turn_to_refuse(launcher: &Launcher) -> bool {
    if is_first(launcher) {
        return true;
    }
    thread::sleep(DEFERENCE);
    launcher.local_rank.is_none_or(|rank| rank == 0)
}

fn run(arguments: &RunArgs, launcher: &Launcher) -> ExitCode {
    let reporter = arguments.reporter;
    crate::allocator::prepare_report(reporter);
    // A panic may leave the link in any state, so the others would wait in vain. The launcher ends them.
    panic::set_hook(Box::new(move |panic| {
        let report = reporter.render(&Sources::default(), &[spmd_report::internal_error(&panic.to_string())]);
        spmd_os::exit_at_once(&report, status::FAILED)
    }));
    let fatal = move |error: spmd_run::Error| {
        let help = Some(error.help).filter(|help| !help.is_empty());
        refuse(reporter, Diagnostic { help, ..Diagnostic::error(error.code.name(), error.message) });
    };
    match Job::join(launcher, Box::new(fatal)) {
        Ok(job) => {
            let job = Arc::new(job);
            let own = take_part(arguments, &job);
            // Whoever reports has done so before any process exits.
            let status = job.broadcast(Some(own));
            job.leave();
            status.into()
        }
        Err(refusal) if await_turn_to_refuse(launcher) => refuse(reporter, cluster::explain(refusal)),
        Err(_) => status::REFUSED.into(),
    }
}

/// Gives the job's exit status, in the first process.
fn take_part(arguments: &RunArgs, job: &Arc<Job>) -> u8 {
    let analysis =
        spmd_project::analyse(Path::new(&arguments.program[0]), &Overlay::default(), CheckOptions::RUN);
    let prepared = match objection(arguments, job.processes()) {
        Some(objection) => Some(Err(Box::new(objection))),
        None => analysis.runnable().map(|source| arguments.prepare(source, Some(job))),
    };
    let mut reports = analysis.diagnostics.clone();
    let prepared = prepared.and_then(|prepared| prepared.map_err(|refusal| reports.push(*refusal)).ok());
    let RunArgs { ranks, label, ordered, unbuffered, no_optimise, test, timing, .. } = arguments;
    let options = (
        ranks.map_or(job.processes(), usize::from),
        label,
        ordered,
        unbuffered,
        no_optimise,
        test,
        timing.choices(),
    );
    let agreement = cluster::agree(job, &analysis.sources, options, reports);
    arguments.reporter.report(&analysis.sources, &agreement.reports);
    prepared
        .filter(|_| agreement.can_run)
        .map_or(status::REFUSED, |prepared| arguments.execute(prepared, Some(job)))
}

/// What is wrong with these options in a job of so many processes.
fn objection(arguments: &RunArgs, processes: usize) -> Option<Diagnostic> {
    if let Some(ranks) = arguments.ranks.filter(|ranks| ranks.get() < processes) {
        let report = error!(
            "launch",
            "`-n` asks for {}, but the launcher started {processes} processes",
            wording::count(ranks.get(), "rank")
        );
        return Some(
            report.help("each process needs a rank: start fewer, or leave `-n` out for one in each"),
        );
    }
    let help = "run without the launcher, or leave the option out";
    let option =
        arguments.schedule.as_ref().map(|_| "--schedule").or(arguments.machine.map(|_| "--machine"))?;
    Some(error!("launch", "`{option}` needs the ranks to be threads of one process").help(help))
}

fn refuse(reporter: Reporter, report: Diagnostic) -> ExitCode {
    reporter.fail(report, status::REFUSED)
}
