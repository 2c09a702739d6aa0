//! One prompt for all ranks: each entry is checked, compiled and run, and counts only if every rank gets through it.

mod completion;
mod display;
mod entries;
mod store;
mod topology;

use std::path::Path;
use std::time::{Duration, Instant};

use spmd_check::index::Description;
use spmd_check::types::Type;
use spmd_check::{CheckedEntry, Variable};
use spmd_ir::GlobalSlot;
use spmd_runtime::Outcome;
use spmd_syntax::Diagnostic;

pub use self::completion::Completions;
pub use self::display::Style;
use self::entries::Entries;
use self::store::Store;
use crate::{Compiler, Sources, report};

/// The thread that uses it needs a stack of [`spmd_syntax::STACK_SIZE`].
pub struct Prompt {
    entries: Entries,
    compiler: Compiler,
    store: Store,
    ranks: usize,
    style: Style,
}

/// What came of an entry that every rank got through.
#[derive(Default)]
pub struct Answer {
    /// Whole lines, or nothing.
    pub text: String,
    pub compiling: Duration,
    pub running: Duration,
}

/// Why an entry was taken back.
pub enum Failure {
    Reports(Vec<Diagnostic>),
    /// Nobody reads the output any more.
    ClosedPipe,
}

impl Prompt {
    /// What ranks print is always labelled and in rank order.
    pub fn new(options: spmd_runtime::Options, style: Style) -> Result<Prompt, Box<Diagnostic>> {
        let (ranks, mut compiler) = (options.ranks, Compiler::new()?);
        compiler.ir = session(ranks);
        Ok(Prompt { entries: Entries::new(), compiler, store: Store::new(options), ranks, style })
    }

    /// Forgets everything, and starts again with new ranks.
    pub fn restart(&mut self, options: spmd_runtime::Options) -> Result<(), Box<Diagnostic>> {
        self.compiler.restart()?;
        self.compiler.ir = session(options.ranks);
        (self.ranks, self.entries) = (options.ranks, Entries::new());
        self.store = Store::new(options);
        debug_assert_eq!(
            spmd_value::live_objects(),
            Some(0),
            "entries leave nothing behind, even if they fail"
        );
        Ok(())
    }

    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// What the reports point into.
    pub fn sources(&self) -> &Sources {
        self.entries.sources()
    }

    pub fn enter(&mut self, text: &str) -> Result<Answer, Failure> {
        let began = Instant::now();
        let entry = self.entries.typed(text)?;
        self.run(&entry, began, Prompt::value)
    }

    /// Takes a whole file as one entry.
    pub fn load(&mut self, path: &Path) -> Result<Answer, Failure> {
        let began = Instant::now();
        let entry = self.entries.file(path)?;
        self.run(&entry, began, Prompt::value)
    }

    /// Draws the communicator that an entry ends in.
    pub fn show(&mut self, text: &str) -> Result<Answer, Failure> {
        let began = Instant::now();
        let entry = self.entries.typed(text)?;
        let ty = self.entries.type_text(&entry.value);
        let Some(form) = topology::Form::of(&entry.value, self.entries.program()) else {
            self.entries.undo();
            let report = Diagnostic::error(
                "type",
                format!("`:show` draws a communicator, and this is of type `{ty}`"),
            );
            return Err(Failure::Reports(vec![report.help("enter it by itself to see its value")]));
        };
        self.run(&entry, began, |this, slot| topology::draw(form, &this.store.values(slot), this.style))
    }

    /// The type of the value that an entry ends in. Nothing is run or declared.
    pub fn type_of(&mut self, text: &str) -> Result<String, Failure> {
        let entry = self.entries.typed(text)?;
        let ty = self.entries.type_text(&entry.value);
        self.entries.undo();
        Ok(ty)
    }

    /// Each variable's declaration, with its values beneath it.
    pub fn variables(&self) -> String {
        let describe = |variable: &Variable| {
            let values = self.value(self.store.slot(variable.id));
            let indented: String = values.lines().map(|line| format!("  {line}\n")).collect();
            format!("{}\n{indented}", self.entries.declaration(variable))
        };
        self.entries.variables().into_iter().map(describe).collect()
    }

    /// A line for each kind of message and request in flight.
    pub fn pending(&mut self) -> Vec<String> {
        report::pending(&self.store.census(), &self.compiler, self.entries.sources())
    }

    /// What could follow a text.
    pub fn complete(&mut self, before: &str) -> Completions {
        completion::complete(&mut self.entries, before)
    }

    /// What a name such as `f` or `grid.coords` means here, if that depends on what has been entered.
    pub fn describe(&mut self, name: &str) -> Option<Description> {
        self.entries.describe(name)
    }

    fn value(&self, slot: &GlobalSlot) -> String {
        display::by_rank(&self.store.values(slot), self.style)
    }

    /// `present` words the entry's value, unless that is `()`.
    fn run(
        &mut self,
        entry: &CheckedEntry,
        began: Instant,
        present: impl FnOnce(&Prompt, &GlobalSlot) -> String,
    ) -> Result<Answer, Failure> {
        let step = self.store.plan(entry, self.entries.program(), &mut self.compiler);
        let step = step.inspect_err(|_| self.entries.undo())?;
        let code = self.compiler.compile_step(self.entries.program(), step.clone(), self.ranks);
        let compiling = began.elapsed();
        let outcome = code.map(|code| self.store.run(code));
        let running = began.elapsed() - compiling;
        let failure = match outcome {
            Ok(Outcome::Success) => {
                let text =
                    if entry.value == Type::Unit { String::new() } else { present(self, &step.results[0]) };
                self.store.commit(entry, step, &mut self.compiler);
                return Ok(Answer { text, compiling, running });
            }
            Ok(Outcome::ClosedPipe) => Failure::ClosedPipe,
            Ok(Outcome::Abort(status)) => aborted(status).into(),
            Ok(outcome) => Failure::Reports(report::explain(&outcome, &self.compiler, self.sources())),
            Err(refusal) => refusal.into(),
        };
        self.store.abandon(step, &mut self.compiler);
        self.entries.undo();
        Err(failure)
    }
}

impl From<Box<Diagnostic>> for Failure {
    fn from(report: Box<Diagnostic>) -> Failure {
        Failure::Reports(vec![*report])
    }
}

fn session(ranks: usize) -> spmd_ir::IrSession {
    spmd_ir::IrSession::new(spmd_ir::Options { keeps_roots: true, ..crate::compile_options(ranks) })
}

fn aborted(status: u8) -> Box<Diagnostic> {
    Diagnostic::error("abort", format!("the entry called `abort({status})`, and is taken back"))
        .help("`:quit` leaves the prompt")
        .into()
}
