//! The command that repeats a run which a search of schedules has found.

use std::ffi::OsString;

use spmd_check::tree::Test;
use spmd_driver::verify::Finding;
use spmd_project::Runnable;
use spmd_run::Outcome;
use spmd_syntax::Diagnostic;

use crate::run::test_choice;

/// What the runs of a search have in common.
pub struct Rerun<'a> {
    pub source: Runnable<'a>,
    pub test: Option<&'a Test>,
    pub ranks: usize,
    pub unbuffered: bool,
    /// The file, and its arguments.
    pub words: &'a [OsString],
    pub reads_input: bool,
}

impl Rerun<'_> {
    /// Adds to the report on a finding how to see it again.
    pub fn advise(&self, report: &mut Diagnostic, finding: &Finding) {
        if finding.is_erratic {
            report.notes.push(
                "the same schedule then went otherwise, so it also depends on the clock or a file".into(),
            );
        }
        let input = if self.reads_input { ", with the same input" } else { "" };
        let advice = report.help.take().map(|help| help + "\n").unwrap_or_default();
        report.help = Some(format!("{advice}to repeat this run{input}: {}", self.command(finding)));
    }

    fn command(&self, finding: &Finding) -> String {
        let mut command = format!("spmd run --schedule {} -n {}", finding.schedule, self.ranks);
        if let Some(test) = self.test {
            command += &format!(" --test {}", quote(&test_choice::name(test, self.source)));
        }
        if self.unbuffered {
            command += " --unbuffered";
        }
        if let Outcome::Timeout(_) = finding.run.outcome {
            command += &format!(" --timeout {}", finding.limit.as_secs_f64().ceil());
        }
        if self.words[0].as_encoded_bytes().starts_with(b"-") {
            command += " --";
        }
        for word in self.words {
            command += &format!(" {}", quote(&word.to_string_lossy()));
        }
        command
    }
}

fn quote(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).expect("it has no zero byte").into_owned()
}
