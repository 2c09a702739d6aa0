//! The primitives about the run itself: its streams, arguments, clock and end.

use std::convert::Infallible;
use std::time::Duration;

use spmd_abi::{ErrorCode, Operation, Primitive};
use spmd_comm::observer::Event;

use crate::{Exit, Fault, Rank, primitives};

pub const PRIMITIVES: &[Primitive] =
    primitives![print, eprint, progress, input, args, wtime, processor_name, sleep, abort, fault];

fn print(rank: &Rank, line: &str) -> Result<(), Fault> {
    rank.print(rank.id(), line)
}

fn eprint(rank: &Rank, line: &str) -> Result<(), Fault> {
    rank.for_free(|| rank.process.output.eprint(rank.id(), line))
}

fn progress(rank: &Rank, done: i64, total: i64) -> Result<(), Fault> {
    if rank.id().index() == 0 { rank.process.output.progress(done, total) } else { Ok(()) }
}

fn input(rank: &Rank) -> Result<Option<String>, Fault> {
    if rank.id().spawn() > 0 {
        let help = "read it on rank 0 of the first ranks, and send it through `comm_parent`";
        return Err(Fault::new(ErrorCode::Io, "a spawned rank cannot read standard input").with_help(help));
    }
    if rank.id().index() != 0 {
        let help = "read it on rank 0 and share it: `world.bcast(input())`";
        return Err(Fault::new(ErrorCode::Io, "only rank 0 can read standard input").with_help(help));
    }
    rank.note(|| Event::Began(Operation::Input));
    let prompt_and_progress = || {
        rank.process.output.flush();
        rank.progress();
    };
    let line = rank.process.input.line(rank.fiber(), prompt_and_progress);
    rank.note(|| Event::Ended);
    line
}

fn args(rank: &Rank) -> Vec<&str> {
    rank.args().iter().map(String::as_str).collect()
}

fn wtime(rank: &Rank) -> f64 {
    rank.wtime()
}

fn processor_name(rank: &Rank) -> String {
    let simulated =
        rank.process.simulation.as_ref().map(|simulation| format!("node{}", simulation.node(rank.id())));
    simulated.unwrap_or_else(spmd_os::host_name)
}

fn sleep(rank: &Rank, seconds: f64) -> Result<(), Fault> {
    if seconds.is_nan() || seconds < 0.0 {
        return Err(Fault::new(ErrorCode::InvalidArgument, format!("cannot sleep for {seconds} seconds")));
    }
    let time = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    rank.sleep(time)
}

fn abort(code: i64) -> Result<Infallible, Fault> {
    let message = || format!("cannot abort with the code {code}: an exit status is 0 to 255");
    Err(u8::try_from(code)
        .map_or_else(|_| Fault::new(ErrorCode::InvalidArgument, message()), |code| Exit::Abort(code).into()))
}

fn fault(code: &str, message: &str, help: &str) -> Result<Infallible, Fault> {
    Err(Fault::new(code.parse().expect("the library uses the error codes"), message).with_help(help))
}
