//! Records the entries for `:stats` and `:trace`. A recording begins with the first entry after either of those.

use spmd_driver::TraceFile;
use spmd_observe::{Recorder, Recording};
use spmd_report::Stats;
use spmd_report::render::harmless;
use spmd_run::{Outcome, RunOptions};
use spmd_syntax::Diagnostic;

use crate::commands::{CommandOutput, unquoted, usage, wrote};
use crate::{EntryFailure, Prompt};

pub struct Timing {
    recorder: Recorder,
    /// Whether the next entry begins a recording.
    is_spent: bool,
    /// How the latest entry ended, if there has been one, and the report on that.
    ending: Option<(Outcome, Option<Diagnostic>)>,
}

impl Timing {
    /// Has the world that will be made with these options watched.
    pub fn new(options: &mut RunOptions) -> Timing {
        let recorder = Recorder::new(0..options.ranks, options.ranks, true, options.simulation.clone());
        let watching = recorder.clone();
        options.watchers.push(Box::new(move |rank| watching.observer(rank)));
        Timing { recorder, is_spent: true, ending: None }
    }

    pub fn begin_entry(&mut self) {
        self.recorder.resume(std::mem::take(&mut self.is_spent));
    }

    /// An entry that has failed ends the recording, since its ranks end theirs where they were stopped.
    pub fn end_entry(&mut self, outcome: &Outcome, report: Option<&Diagnostic>) {
        self.is_spent = *outcome != Outcome::Success;
        self.ending = Some((outcome.clone(), report.cloned()));
    }

    fn take(&mut self) -> Result<Recording, EntryFailure> {
        self.is_spent = true;
        let nothing =
            || usage("no entry has run yet".into(), "run the entries first, and then ask about them".into());
        self.ending.as_ref().map(|_| self.recorder.so_far()).ok_or_else(nothing)
    }
}

pub fn stats(prompt: &mut Prompt, _: &str) -> CommandOutput {
    let recording = prompt.timing.take()?;
    Ok(harmless(&Stats::new(prompt.source_map(), &recording).to_text()))
}

pub fn trace(prompt: &mut Prompt, path: &str) -> CommandOutput {
    let refuse = |cause: &str| usage(format!("`{path}` cannot hold a trace"), cause.into());
    let file: TraceFile = unquoted(path).parse().map_err(refuse)?;
    let recording = prompt.timing.take()?;
    let ending = prompt
        .timing
        .ending
        .as_ref()
        .map_or((&Outcome::Success, None), |(outcome, report)| (outcome, report.as_ref()));
    match file.write(prompt.source_map(), &recording, "spmd".into(), ending) {
        Some(report) => Err(EntryFailure::Reports(vec![report])),
        None => {
            (prompt.frontend.options)().show_picture.inspect(|show| show(&file.path));
            wrote(prompt, &file.path)
        }
    }
}
