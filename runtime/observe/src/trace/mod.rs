//! Writes a recording as a timeline: for Perfetto, as a page of its own, or as a picture.

mod chrome;
mod page;
mod picture;

use std::cell::OnceCell;
use std::time::Duration;

use spmd_abi::Site;
use spmd_comm::WorldRank;

use crate::timeline::{Arrow, ArrowKind};
use crate::{MOST_EVENTS, Recording};

/// For what ranks do, in the order of a legend.
const COLOURS: [(&str, u32); 8] = [
    ("compute", 0xcfe8cf),
    ("send", 0x3d8fd1),
    ("receive", 0xf2a93b),
    ("collective", 0xc3aee6),
    ("window", 0x7fd4cd),
    ("file", 0xb98a5e),
    ("idle", 0xe3e6ea),
    ("stuck", 0xf59a9d),
];
const ARROW_COLOURS: [(ArrowKind, u32); 4] = [
    (ArrowKind::Message, 0x1b2430),
    (ArrowKind::Collective, 0x4b2391),
    (ArrowKind::Window, 0x065f58),
    (ArrowKind::Wait, 0xb00020),
];

/// A recording, with what only the compiler and the run's outcome can say of it.
pub struct Trace<'a> {
    pub recording: &'a Recording,
    pub title: String,
    /// The headline of the report on the run, if there is one.
    pub failure: Option<String>,
    /// By row.
    pub endings: Vec<TraceEnd>,
    /// Those of a deadlock, in which each rank waits for the next.
    pub cycles: Vec<Vec<WorldRank>>,
    pub lines: &'a dyn Fn(Site) -> Option<Line>,
    /// It is found when it is first needed.
    pub duration: OnceCell<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TraceEnd {
    /// It finished, or never started.
    Quiet,
    /// It was waiting in its last call.
    Stuck,
    /// It was computing when the run was stopped.
    Stopped,
    Failed(Site),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub file: String,
    pub number: usize,
    pub text: String,
}

impl Line {
    /// Such as `ring.spmd:3`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.number)
    }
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

    /// If ranks are stuck it goes on for a quarter longer than the run, so that they can be seen to be.
    fn duration(&self) -> Duration {
        *self.duration.get_or_init(|| {
            let run = self.recording.duration();
            if self.endings.contains(&TraceEnd::Stuck) {
                run + (run / 4).max(Duration::from_micros(1))
            } else {
                run
            }
        })
    }

    /// The cycles of a deadlock go through the time after the run.
    fn arrows(&self) -> Vec<Arrow> {
        let (mut arrows, run) = (self.recording.arrows(), self.recording.duration());
        let after = self.duration() - run;
        for cycle in &self.cycles {
            let time = |step: usize| run + after.mul_f64(0.15 + 0.7 * step as f64 / cycle.len() as f64);
            arrows.extend((0..cycle.len()).map(|step| {
                let [from, to] = [step, step + 1].map(|step| self.recording.row(cycle[step % cycle.len()]));
                let site = self.recording.tracks[from].calls.last().map_or(Site::INHERITED, |call| call.site);
                Arrow {
                    kind: ArrowKind::Wait,
                    from,
                    to,
                    sent: time(step),
                    arrived: Some(time(step + 1)),
                    tag: 0,
                    bytes: 0,
                    site,
                }
            }));
        }
        arrows
    }

    /// When a rank's timeline ends. A stuck rank stays so to the end of the run: what it did after it was
    /// stopped is none of its program.
    fn end(&self, row: usize) -> Duration {
        if self.endings[row] == TraceEnd::Stuck { self.duration() } else { self.recording.tracks[row].end }
    }

    fn end_of_call(&self, row: usize, call: usize) -> Duration {
        if self.is_stuck(row, call) { self.end(row) } else { self.recording.tracks[row].calls[call].end }
    }

    /// Whether this is the call that the rank never came back from.
    fn is_stuck(&self, row: usize, call: usize) -> bool {
        self.endings[row] == TraceEnd::Stuck && call + 1 == self.recording.tracks[row].calls.len()
    }
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos() as u64
}
