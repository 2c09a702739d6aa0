//! The `spmd` command: reads the command line and hands over to one of the commands.

mod check;
mod completions;
mod fmt;
mod interrupt;
mod lsp;
mod report;
mod run;
mod status;

use std::env;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A message is often freed on another thread than the one that made it, where glibc's allocator is four times slower.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "\
Examples:
  spmd run -n 4 ring.spmd          Run a program on 4 ranks
  spmd run -n 8 heat.spmd 512      Pass it arguments
  spmd check heat.spmd             Look for mistakes without running
  spmd fmt .                       Tidy every .spmd file in and below this folder

Exit status: 0 for success, 1 for an error at run time, 2 for bad usage or a program that does not compile.";

/// A small language for SPMD programs with MPI's model built in, compiled just in time
#[derive(Parser)]
#[command(name = "spmd", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Arguments),
    Check(check::Arguments),
    Fmt(fmt::Arguments),
    Lsp(lsp::Arguments),
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    interrupt::survive_file_size_limit();
    match Cli::parse_from(run::accept_np(env::args_os().collect())).command {
        Command::Run(arguments) => run::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Fmt(arguments) => fmt::run(arguments),
        Command::Lsp(arguments) => lsp::run(arguments),
        Command::Completions(arguments) => completions::run(arguments),
    }
}
