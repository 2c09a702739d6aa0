//! `--stats` and `--trace`: the options of `run` that record where the time goes.

use std::path::Path;

use clap::ValueHint;
use spmd_observe::{Recorder, Recording};
use spmd_report::SourceMap;
use spmd_report::render::harmless;
use spmd_run::cluster::Job;
use spmd_run::{Outcome, RunOptions};
use spmd_syntax::Diagnostic;

#[derive(clap::Args)]
pub struct Timing {
    /// Print the compute time, waiting time, messages and bytes, by rank and by line
    #[arg(long)]
    pub stats: bool,

    /// Write a timeline: a page if FILE ends in .html, or for Perfetto if in .json
    #[arg(long, value_name = "FILE", value_parser = trace_file, value_hint = ValueHint::FilePath)]
    pub trace: Option<TraceFile>,
}

#[derive(Clone)]
pub struct TraceFile {
    path: String,
    is_page: bool,
}

impl Timing {
    /// Has the run recorded, if anything is asked for. A trace that could not be written is refused now.
    pub fn prepare(
        &self,
        options: &mut RunOptions,
        job: Option<&Job>,
    ) -> Result<Option<Recorder>, Box<Diagnostic>> {
        let ranks = job.map_or(0..options.ranks, |job| job.ranks(options.ranks));
        if let (Some(file), 0) = (&self.trace, ranks.start) {
            spmd_files::check_writable(&file.path).map_err(|error| Diagnostic::error("io", error.message))?;
        }
        let recorder = (self.stats || self.trace.is_some())
            .then(|| Recorder::new(ranks, options.ranks, self.trace.is_some()));
        if let Some(recorder) = recorder.clone() {
            options.watchers.push(Box::new(move |rank| recorder.observer(rank)));
        }
        Ok(recorder)
    }

    /// Prints the tables and writes the trace. It gives a report if that fails or leaves something out.
    pub fn present(
        &self,
        map: SourceMap,
        recording: Recording,
        title: String,
        ending: (&Outcome, Option<&Diagnostic>),
    ) -> Option<Diagnostic> {
        if self.stats {
            crate::output::write_error(&harmless(&spmd_report::stats(map, &recording)));
        }
        let TraceFile { path, is_page } = self.trace.as_ref()?;
        spmd_report::trace(map, &recording, title, ending, |trace| {
            let text = if *is_page { trace.to_html() } else { trace.to_json() };
            match spmd_files::replace_file(Path::new(path), &text) {
                Ok(()) => trace.omission().map(|omission| Diagnostic::warning("trace", omission)),
                Err(error) => Some(Diagnostic::error("io", error.message)),
            }
        })
    }
}

fn trace_file(path: &str) -> Result<TraceFile, &'static str> {
    match Path::new(path).extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some(extension @ ("html" | "json")) => {
            Ok(TraceFile { path: path.into(), is_page: extension == "html" })
        }
        _ => Err("its name has to end in .html, for a page, or in .json, for Perfetto"),
    }
}
