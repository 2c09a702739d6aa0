//! One prompt for all ranks: each entry is checked, compiled and run, and counts only if every rank gets through it.
//!
//! This crate knows no terminal. A [`Frontend`] hands it texts and shows the replies.

pub mod commands;
mod display;
mod entries;
mod script;
mod store;
mod style;
mod timing;
mod topology;

use std::sync::Arc;
use std::time::{Duration, Instant};

use spmd_check::CheckedEntry;
use spmd_check::types::Type;
use spmd_driver::{CodeArena, Purpose, Spawner};
use spmd_ir::{GlobalSlot, IrSession};
use spmd_jit::CodeMap;
use spmd_project::Sources;
use spmd_report::SourceMap;
use spmd_run::Outcome;
use spmd_syntax::{Diagnostic, error};

use self::entries::Entries;
use self::script::Script;
use self::store::Store;
pub use self::style::Style;
use self::timing::Timing;

/// The thread that uses it needs a stack of [`spmd_syntax::STACK_SIZE`].
pub struct Prompt {
    frontend: Frontend,
    entries: Entries,
    ir: IrSession,
    /// A function value may be called by any later entry, so all entries' code is kept together.
    arena: CodeArena,
    code_map: CodeMap,
    spawner: Arc<Spawner>,
    store: Store,
    timing: Timing,
    script: Script,
    ranks: usize,
}

/// What a terminal or a notebook tells its prompt.
pub struct Frontend {
    pub style: Style,
    pub has_colour: bool,
    /// Whether someone is typing and reading.
    pub is_interactive: bool,
    /// Gives the streams and the other options of each new world. What ranks print is always labelled.
    pub options: Box<dyn Fn() -> spmd_run::RunOptions>,
}

/// What came of an entry that every rank got through.
struct Evaluation {
    /// Whole lines, or nothing.
    text: String,
    /// When it had been compiled.
    started: Instant,
    running: Duration,
}

/// Why an entry was taken back.
pub enum EntryFailure {
    Reports(Vec<Diagnostic>),
    /// Nobody reads the output any more.
    ClosedPipe,
}

impl Prompt {
    pub fn new(ranks: usize, frontend: Frontend) -> Prompt {
        let entries = Entries::new();
        let (ir, spawner, store, timing) = start(ranks, &frontend, entries.sources());
        Prompt {
            frontend,
            entries,
            ir,
            arena: CodeArena::default(),
            code_map: CodeMap::default(),
            spawner,
            store,
            timing,
            script: Script::default(),
            ranks,
        }
    }

    /// Forgets everything, and starts again with new ranks.
    fn restart(&mut self, ranks: usize) {
        self.arena.renew_if_full();
        self.script.clear();
        (self.ranks, self.entries, self.code_map) = (ranks, Entries::new(), CodeMap::default());
        (self.ir, self.spawner, self.store, self.timing) =
            start(ranks, &self.frontend, self.entries.sources());
        debug_assert_eq!(spmd_value::live_objects(), Some(0), "even a failed entry leaves nothing behind");
    }

    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// What the reports point into.
    pub fn sources(&self) -> &Sources {
        self.entries.sources()
    }

    fn enter(&mut self, text: &str) -> Result<Evaluation, EntryFailure> {
        let entry = self.entries.typed(text)?;
        self.run(&entry, Prompt::value)
    }

    fn source_map(&self) -> SourceMap<'_> {
        SourceMap {
            program: self.entries.program(),
            sources: self.sources(),
            sites: self.ir.sites(),
            code_map: &self.code_map,
            spawned: &self.spawner.programs,
        }
    }

    fn value(&self, slot: &GlobalSlot) -> String {
        display::by_rank(&self.store.values(slot), self.frontend.style)
    }

    /// `present` words the entry's value, unless that is `()`.
    fn run(
        &mut self,
        entry: &CheckedEntry,
        present: impl FnOnce(&Prompt, &GlobalSlot) -> String,
    ) -> Result<Evaluation, EntryFailure> {
        self.run_with(entry, true, present)
    }

    /// Recording slows down each operation of communication.
    fn run_with(
        &mut self,
        entry: &CheckedEntry,
        is_recorded: bool,
        present: impl FnOnce(&Prompt, &GlobalSlot) -> String,
    ) -> Result<Evaluation, EntryFailure> {
        let step = self.store.plan(entry, self.entries.program(), &mut self.ir);
        let step = step.inspect_err(|_| self.entries.undo())?;
        let ir = self.ir.compile(self.entries.program(), step.clone());
        let code =
            ir.and_then(|ir| self.arena.load(ir, &mut self.code_map).inspect_err(|_| self.ir.forget_code()));
        self.spawner.learn(self.ir.sites());
        let (had_spawned_ranks, started) = (self.store.has_waiting_ranks(), Instant::now());
        let is_recorded = is_recorded && code.is_ok();
        if is_recorded {
            self.timing.begin_entry();
        }
        let outcome = code.map(|code| self.store.run(code, is_recorded));
        let running = started.elapsed();
        let report =
            outcome.as_ref().ok().and_then(|outcome| spmd_report::explain(self.source_map(), outcome));
        outcome
            .iter()
            .filter(|_| is_recorded)
            .for_each(|outcome| self.timing.end_entry(outcome, report.as_ref()));
        let mut failure = match outcome {
            Ok(Outcome::Success) => {
                let text =
                    if entry.value == Type::Unit { String::new() } else { present(self, &step.results[0]) };
                let file = self.entries.program().functions[entry.function].span.file;
                let value = (entry.value != Type::Unit).then(|| step.results[0].ty());
                self.script.add(&self.entries.sources()[file].text, value);
                self.store.commit(entry, step, &mut self.ir);
                return Ok(Evaluation { text, started, running });
            }
            Ok(Outcome::ClosedPipe) => EntryFailure::ClosedPipe,
            Ok(Outcome::Abort(status)) => aborted(status).into(),
            Ok(_) => EntryFailure::Reports(Vec::from_iter(report)),
            Err(refusal) if self.arena.is_full() => EntryFailure::Reports(vec![
                refusal.help(format!("`:ranks {}` starts again with nothing", self.ranks)),
            ]),
            Err(refusal) => refusal.into(),
        };
        if let EntryFailure::Reports(reports) = &mut failure
            && let Some(last) =
                reports.last_mut().filter(|_| had_spawned_ranks && !self.store.has_waiting_ranks())
        {
            last.notes.push("the ranks that earlier entries spawned have ended with this one".into());
        }
        self.store.abandon(step, &mut self.ir);
        self.entries.undo();
        Err(failure)
    }
}

impl From<Box<Diagnostic>> for EntryFailure {
    fn from(report: Box<Diagnostic>) -> EntryFailure {
        EntryFailure::Reports(vec![*report])
    }
}

fn start(ranks: usize, frontend: &Frontend, sources: &Sources) -> (IrSession, Arc<Spawner>, Store, Timing) {
    let options = spmd_driver::compile_options(ranks, Purpose::Recover);
    let spawner = Arc::new(Spawner::new(sources, options));
    let mut running = spmd_run::RunOptions { ranks, compiler: Some(spawner.clone()), ..(frontend.options)() };
    let timing = Timing::new(&mut running);
    (IrSession::new(options), spawner, Store::new(running), timing)
}

fn aborted(status: u8) -> Box<Diagnostic> {
    error!("abort", "the entry called `abort({status})`, and is taken back")
        .help("`:quit` leaves the prompt")
        .into()
}
