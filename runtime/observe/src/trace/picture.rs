//! A trace as a picture for a slide.

use std::time::Duration;

use spmd_files::LeftToWrite;
use spmd_files::plot::{self, Bar, Timeline, TimelineArrow, TimelineRow};

use super::{ARROW_COLOURS, ArrowKind, COLOURS, Trace, TraceEnd};

impl Trace<'_> {
    pub fn write_picture(&self, path: &str) -> LeftToWrite {
        let (tracks, seconds) = (&self.recording.tracks, |time: Duration| time.as_secs_f64());
        let paint = |category| COLOURS.iter().position(|&(name, _)| name == category).unwrap_or_default();
        let row = |row: usize| {
            let (track, cut) = (&tracks[row], self.recording.cut.unwrap_or(Duration::MAX));
            let life = Bar {
                from: seconds(track.start),
                to: seconds(self.end(row).min(cut)),
                paint: 0,
                name: String::new(),
            };
            let calls = track.calls.iter().enumerate().map(|(index, call)| {
                let (name, category) = match self.is_stuck(row, index) {
                    true => (format!("stuck in {}", call.name()), "stuck"),
                    false => (call.name(), call.category()),
                };
                Bar {
                    from: seconds(call.start),
                    to: seconds(self.end_of_call(row, index)),
                    paint: paint(category),
                    name,
                }
            });
            let ending = match self.endings[row] {
                TraceEnd::Failed(_) => "failed",
                TraceEnd::Stopped => "stopped",
                TraceEnd::Quiet | TraceEnd::Stuck => "",
            };
            TimelineRow {
                name: format!("rank {}", track.rank),
                bars: [life].into_iter().chain(calls).collect(),
                ending,
            }
        };
        let links = self.arrows().into_iter().filter_map(|arrow| {
            Some(TimelineArrow {
                from: (arrow.from, seconds(arrow.sent)),
                to: (arrow.to, seconds(arrow.arrived?)),
                paint: arrow.kind as usize,
                is_faint: arrow.kind == ArrowKind::Collective && arrow.bytes == 0,
            })
        });
        let title =
            self.failure.as_ref().map_or(self.title.clone(), |failure| format!("{}: {failure}", self.title));
        let timeline = Timeline {
            title: &title,
            duration: seconds(self.duration()),
            rows: tracks.len(),
            row: &row,
            links: links.collect(),
            bar_paints: &COLOURS,
            link_paints: &ARROW_COLOURS.map(|(kind, colour)| (kind.name(), colour)),
        };
        plot::timeline(path, &timeline)
    }
}
