//! The `spmd` command: reads the command line and hands over to one of the commands.

mod allocator;
mod arguments;
mod check;
mod completions;
mod doc;
mod fmt;
mod interrupt;
mod kernel;
mod lsp;
mod output;
mod repl;
mod reporter;
mod rerun;
mod run;
mod scale;
mod status;
mod test;
mod verify;

use std::env;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  spmd run -n 4 ring.spmd          Run a program on 4 ranks
  spmd run -n 8 heat.spmd 512      Pass it arguments
  spmd scale -n 1,2,4 heat.spmd    Time it at each count, and print the speed-up
  spmd check heat.spmd             Look for mistakes without running
  spmd verify -n 4 heat.spmd       Look for races, and for schedules in which it fails
  spmd test heat.spmd              Run its `test` blocks on 1, 2, 3 and 8 ranks
  spmd                             Try things out at one prompt for 4 ranks
  spmd kernel --install            Do the same in Jupyter notebooks
  spmd doc MPI_Cart_shift          Look up a name, an MPI function or an error code
  spmd fmt .                       Tidy every .spmd file in and below this folder

Exit status: 0 for success, 1 for an error at run time, 2 for bad usage or a program that does not compile.";

/// A small language for SPMD programs with MPI's model built in, compiled just in time
#[derive(Parser)]
#[command(name = "spmd", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Run(run::RunArgs),
    Scale(scale::ScaleArgs),
    Check(check::CheckArgs),
    Verify(verify::VerifyArgs),
    Test(test::TestArgs),
    Repl(repl::ReplArgs),
    Kernel(kernel::KernelArgs),
    Fmt(fmt::FmtArgs),
    Doc(doc::DocArgs),
    Lsp(lsp::LspArgs),
    Completions(completions::CompletionsArgs),
}

fn main() -> ExitCode {
    spmd_os::prepare_process();
    let parsed = arguments::parse(env::args_os().collect());
    let command = parsed.map(|cli| cli.command.unwrap_or_else(|| Command::Repl(repl::ReplArgs::default())));
    output::final_status(run::cluster::intercept(command).unwrap_or_else(|command| carry_out(*command)))
}

fn carry_out(command: Command) -> ExitCode {
    match command {
        Command::Run(arguments) => run::run(arguments),
        Command::Scale(arguments) => scale::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Verify(arguments) => verify::run(arguments),
        Command::Test(arguments) => test::run(arguments),
        Command::Repl(arguments) => repl::run(arguments),
        Command::Kernel(arguments) => kernel::run(arguments),
        Command::Fmt(arguments) => fmt::run(arguments),
        Command::Doc(arguments) => doc::run(arguments),
        Command::Lsp(arguments) => lsp::run(arguments),
        Command::Completions(arguments) => completions::run(arguments),
    }
}
