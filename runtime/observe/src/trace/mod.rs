//! Writes a recording as a timeline: for Perfetto, or as a page of its own.

mod chrome;
mod page;

use std::time::Duration;

use spmd_abi::Site;

use crate::{MOST_EVENTS, Recording};

/// A recording, with what only the compiler and the run's outcome can say of it.
pub struct Trace<'a> {
    pub recording: &'a Recording,
    pub title: String,
    /// The headline of the report on the run, if there is one.
    pub failure: Option<String>,
    /// By row.
    pub endings: Vec<Ending>,
    pub lines: &'a dyn Fn(Site) -> Option<Line>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// It finished, or never started.
    Quiet,
    /// It was waiting in its last call.
    Stuck,
    /// It was computing when the run was stopped.
    Stopped,
    Failed(Site),
}

pub struct Line {
    /// Such as `ring.spmd:3`.
    pub place: String,
    pub text: String,
}

impl Trace<'_> {
    /// What the trace has left out, if anything.
    pub fn omission(&self) -> Option<String> {
        let (cut, tracks) = (self.recording.cut?, &self.recording.tracks);
        let calls: u64 = tracks.iter().map(|track| track.calls_left_out).sum();
        let messages: u64 = tracks.iter().map(|track| track.messages_left_out).sum();
        Some(format!(
            "a trace holds {MOST_EVENTS} calls and messages, so after {:.3} s it shows only each rank's last call; \
             {calls} calls and {messages} messages are left out",
            cut.as_secs_f64()
        ))
    }

    /// When a rank's timeline ends. A stuck rank stays so to the end of the run: what it did after it was
    /// stopped is none of its program.
    fn end(&self, row: usize) -> Duration {
        if self.endings[row] == Ending::Stuck {
            self.recording.duration()
        } else {
            self.recording.tracks[row].end
        }
    }

    fn end_of_call(&self, row: usize, call: usize) -> Duration {
        if self.is_stuck(row, call) { self.end(row) } else { self.recording.tracks[row].calls[call].end }
    }

    /// Whether this is the call that the rank never came back from.
    fn is_stuck(&self, row: usize, call: usize) -> bool {
        self.endings[row] == Ending::Stuck && call + 1 == self.recording.tracks[row].calls.len()
    }
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos() as u64
}
