//! `--stats`, `--trace` and `--profile`: the options of `run` that record where the time goes.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use clap::ValueHint;
use spmd_driver::TraceFile;
use spmd_observe::{Recorder, Recording};
use spmd_report::render::harmless;
use spmd_report::{ProfileTables, SiteTimes, SourceMap, Stats};
use spmd_run::cluster::Job;
use spmd_run::{Outcome, Profile, RunOptions};
use spmd_syntax::{Diagnostic, error};

use crate::arguments::check_writable;

#[derive(clap::Args)]
pub struct TimingArgs {
    /// Print the compute time, waiting time, messages and bytes, by rank and by line, or write them to FILE as JSON
    #[arg(long, value_name = "FILE", require_equals = true, value_hint = ValueHint::FilePath)]
    stats: Option<Option<String>>,

    /// Print where the processor's time goes, by function and by line, or write that to FILE as JSON
    #[arg(long, value_name = "FILE", require_equals = true, value_hint = ValueHint::FilePath)]
    pub profile: Option<Option<String>>,

    /// Write a timeline: a page if FILE ends in .html, a picture if in .svg or .png, or for Perfetto if in .json
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    trace: Option<TraceFile>,

    /// Tell Linux's `perf` the names of the program's functions, in /tmp/perf-PID.map
    #[arg(long)]
    perf_map: bool,
}

/// What watches a run.
pub struct Instruments {
    recorder: Option<Recorder>,
    profile: Option<Arc<Profile>>,
}

/// What they have found.
pub struct Readings {
    recording: Option<Recording>,
    profile: Option<SiteTimes>,
}

impl TimingArgs {
    /// What the processes of a job have to agree on.
    pub fn choices(&self) -> [bool; 3] {
        [self.stats.is_some(), self.profile.is_some(), self.trace.is_some()]
    }

    /// Has the run watched, if anything is asked for. A file that could not be written is refused now.
    pub fn prepare(
        &self,
        options: &mut RunOptions,
        job: Option<&Job>,
    ) -> Result<Instruments, Box<Diagnostic>> {
        if self.perf_map && !cfg!(target_os = "linux") {
            let report = error!("invalid-argument", "`--perf-map` is for `perf`, which only Linux has");
            return Err(report.help("`--profile` shows where the time goes on any system").into());
        }
        let ranks = job.map_or(0..options.ranks, |job| job.ranks(options.ranks));
        let paths = [&self.stats, &self.profile]
            .into_iter()
            .flatten()
            .flatten()
            .chain(self.trace.iter().map(|file| &file.path));
        paths.filter(|_| ranks.start == 0).try_for_each(|path| check_writable(path))?;
        let recorder = (self.stats.is_some() || self.trace.is_some())
            .then(|| Recorder::new(ranks, options.ranks, self.trace.is_some(), options.simulation.clone()));
        if let Some(recorder) = recorder.clone() {
            options.watchers.push(Box::new(move |rank| recorder.observer(rank)));
        }
        options.profile = self.profile.as_ref().map(|_| Arc::default());
        Ok(Instruments { recorder, profile: options.profile.clone() })
    }

    /// Follows the run, so that it has the programs that were spawned.
    pub fn write_perf_map(&self, map: SourceMap) -> Option<Diagnostic> {
        let path = self.perf_map.then(|| format!("/tmp/perf-{}.map", std::process::id()))?;
        let functions = map.code_maps().flat_map(|code| code.functions());
        let text = String::from_iter(
            functions.map(|(address, length, name)| format!("{address:x} {length:x} {name}\n")),
        );
        // Anyone may have put a link there.
        let _ = std::fs::remove_file(&path);
        let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.err().map(|cause| error!("io", "cannot write `{path}`: {cause}"))
    }

    /// Prints the tables and writes the files. It gives a report for each that fails or leaves something out.
    pub fn present(
        &self,
        map: SourceMap,
        Readings { recording, profile }: Readings,
        title: String,
        ending: (&Outcome, Option<&Diagnostic>),
    ) -> Vec<Diagnostic> {
        let mut reports = Vec::new();
        if let Some((file, recording)) = self.stats.as_ref().zip(recording.as_ref()) {
            reports.extend(show(file, &Stats::new(map, recording), Stats::to_text, Stats::to_json));
        }
        if let Some((file, sites)) = self.profile.as_ref().zip(profile) {
            reports.extend(show(
                file,
                &ProfileTables::new(map, sites),
                ProfileTables::to_text,
                ProfileTables::to_json,
            ));
        }
        reports.extend(
            self.trace
                .as_ref()
                .zip(recording)
                .and_then(|(file, recording)| file.write(map, &recording, title, ending)),
        );
        reports
    }
}

impl Instruments {
    /// Has the clocks of a job's processes start together.
    pub fn start(&self, job: &Job) {
        if let Some(recorder) = &self.recorder {
            job.barrier();
            recorder.start();
        }
    }

    /// In a job the first process gets those of all.
    pub fn read(self, map: SourceMap, job: Option<&Job>) -> Readings {
        let recording = self.recorder.map(Recorder::finish);
        let profile = self.profile.map(|profile| ProfileTables::resolve(map, &profile));
        let Some(job) = job else { return Readings { recording, profile } };
        Readings {
            recording: recording.and_then(|recording| job.gather(recording, Recording::append)),
            profile: profile.and_then(|sites| job.gather(sites, ProfileTables::merge)),
        }
    }
}

fn show<T>(
    file: &Option<String>,
    tables: &T,
    text: fn(&T) -> String,
    json: fn(&T) -> String,
) -> Option<Diagnostic> {
    let Some(path) = file else {
        crate::output::write_error(&harmless(&format!("\n{}", text(tables))));
        return None;
    };
    spmd_files::replace_file(Path::new(path), &json(tables))
        .err()
        .map(|error| Diagnostic::error("io", error.message))
}
