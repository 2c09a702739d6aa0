//! `spmd repl`: one prompt for all ranks.

mod editor;
mod input;

use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use spmd_prompt::commands::CommandOutput;
use spmd_prompt::{EntryFailure, Frontend, Prompt, Style};
use spmd_run::{Machine, Simulation};
use spmd_syntax::Diagnostic;

use self::editor::Editor;
use self::input::SharedStdin;
use crate::arguments::MACHINE_HELP;
use crate::output::{self, Closed};
use crate::reporter::Reporter;
use crate::{interrupt, status};

const EXAMPLES: &str = "\
Examples:
  spmd                              A prompt for 4 ranks
  spmd -n 12                        For 12
  echo 'rank // 2' | spmd repl      Without a terminal there is no banner or prompt

At the prompt, `:help` lists the commands.";

pub const DEFAULT_RANKS: NonZeroUsize = NonZeroUsize::new(4).unwrap();

/// Open one prompt for all ranks; `spmd` alone does the same
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ReplArgs {
    /// How many ranks to run, also written -np
    #[arg(short = 'n', long, visible_alias = "np", value_name = "N", value_parser = spmd_driver::parse_ranks)]
    #[arg(default_value_t = DEFAULT_RANKS, allow_negative_numbers = true)]
    ranks: NonZeroUsize,

    #[arg(long, value_name = "SPEC", help = MACHINE_HELP)]
    machine: Option<Machine>,

    /// Make every send wait for its receive, as MPI is allowed to
    #[arg(long)]
    unbuffered: bool,
}

/// The prompt, and what connects it to the process.
struct Repl {
    /// The editor borrows it too, to complete names.
    prompt: RefCell<Prompt>,
    input: SharedStdin,
    is_interrupted: Arc<AtomicBool>,
}

impl Default for ReplArgs {
    fn default() -> ReplArgs {
        ReplArgs { ranks: DEFAULT_RANKS, machine: None, unbuffered: false }
    }
}

pub fn run(arguments: ReplArgs) -> ExitCode {
    let ended = spmd_project::on_large_stack(|| {
        let repl = Repl::new(arguments);
        if io::stdin().is_terminal() { repl.converse() } else { repl.follow() }
    });
    match ended.flatten() {
        Ok(()) => ExitCode::SUCCESS,
        Err(report) => Reporter::default().fail(*report, status::FAILED),
    }
}

impl Repl {
    fn new(ReplArgs { ranks, machine, unbuffered }: ReplArgs) -> Repl {
        let (input, is_interrupted) = (SharedStdin::new(), Arc::default());
        interrupt::on_ctrl_c(&is_interrupted);
        let (stdin, interrupt) = (input.clone(), Arc::clone(&is_interrupted));
        let frontend = Frontend {
            style: if io::stdout().is_terminal() { Style::Terminal } else { Style::Exact },
            has_colour: output::has_colour(),
            is_interactive: io::stdin().is_terminal() && io::stdout().is_terminal(),
            options: Box::new(move || spmd_run::RunOptions {
                ordered: true,
                unbuffered,
                simulation: machine.map(Simulation::new),
                stdin: Box::new(stdin.clone()),
                interrupt: Arc::clone(&interrupt),
                has_terminal: io::stderr().is_terminal(),
                ..Default::default()
            }),
        };
        Repl { prompt: Prompt::new(ranks.get(), frontend).into(), input, is_interrupted }
    }

    /// Reads entries from someone at a terminal.
    fn converse(&self) -> Result<(), Box<Diagnostic>> {
        let mut editor = Editor::new(&self.prompt)?;
        let ranks = spmd_syntax::wording::count(self.prompt.borrow().ranks(), "rank");
        let version = env!("CARGO_PKG_VERSION");
        let mut state = output::write(&format!(
            "spmd {version} on {ranks}. `:help` lists the commands, and Ctrl-D leaves.\n"
        ));
        while state.is_ok()
            && let Some(text) = editor.entry()?
        {
            state = self.handle(&text);
        }
        Ok(())
    }

    /// Reads entries from a pipe or a file.
    fn follow(&self) -> Result<(), Box<Diagnostic>> {
        loop {
            // With the flag set, a Ctrl-C between entries ends the process, as it does any other filter.
            self.is_interrupted.store(true, Ordering::SeqCst);
            let state = match self.input.entry()? {
                Some(bytes) => match spmd_project::read_from(&bytes[..], "standard input".as_ref()) {
                    Ok(entry) => self.handle(&entry.text),
                    Err(report) => self.conclude(Err(report.into())),
                },
                None => Err(Closed),
            };
            if state.is_err() {
                return Ok(());
            }
        }
    }

    /// Answers an entry or a command.
    fn handle(&self, text: &str) -> Result<(), Closed> {
        if text.trim().is_empty() {
            return Ok(());
        }
        self.is_interrupted.store(false, Ordering::SeqCst);
        let reply = self.input.lend(|| self.prompt.borrow_mut().respond(text));
        if self.is_interrupted.swap(false, Ordering::SeqCst) && io::stdin().is_terminal() {
            // The terminal has echoed `^C`.
            output::write("\n")?;
        }
        self.conclude(reply.ok_or(Closed)?)
    }

    fn conclude(&self, reply: CommandOutput) -> Result<(), Closed> {
        match reply {
            Ok(text) => output::write(&text),
            Err(EntryFailure::ClosedPipe) => Err(output::cut_short()),
            Err(EntryFailure::Reports(reports)) => {
                Reporter::default().report(self.prompt.borrow().sources(), &reports);
                Ok(())
            }
        }
    }
}
