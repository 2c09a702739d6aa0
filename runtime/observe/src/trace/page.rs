//! The page: one file with its style, its script and the data that `page.js` describes.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::{ARROW_COLOURS, Arrow, COLOURS, Trace, TraceEnd, nanoseconds};

/// The most rows and columns of the matrix. More ranks are put in groups.
const MOST_GROUPS: usize = 64;

impl Trace<'_> {
    pub fn to_html(&self) -> String {
        // With no `<` in it, nothing in the data can end its element or open a comment.
        let data = self.page_data().replace('<', "\\u003c");
        format!(
            include_str!("page.html"),
            style = include_str!("page.css"),
            script = include_str!("page.js"),
            data = data
        )
    }

    fn page_data(&self) -> String {
        let (recording, mut lines, mut positions) = (self.recording, Vec::new(), FxHashMap::default());
        let mut line = |site| {
            *positions.entry(site).or_insert_with(|| {
                let Some(line) = (self.lines)(site) else { return -1 };
                lines.push([line.place(), line.text]);
                lines.len() as i64 - 1
            })
        };
        let time = |time| nanoseconds(time) as i64;
        let (mut operations, mut tracks) = (IndexSet::new(), Vec::new());
        let group = recording.tracks.len().div_ceil(MOST_GROUPS);
        let groups = recording.tracks.len().div_ceil(group);
        let (mut counts, mut bytes) = (vec![0; groups * groups], vec![0; groups * groups]);
        for (row, track) in recording.tracks.iter().enumerate() {
            let mut calls = Vec::new();
            for (index, call) in track.calls.iter().enumerate() {
                let operation = operations.insert_full([call.name(), call.category().into()]).0 as i64;
                let (bytes, repeats) = (call.bytes as i64, call.repeats as i64);
                calls.extend([
                    time(call.start),
                    time(self.end_of_call(row, index) - call.start),
                    operation,
                    line(call.site),
                    bytes,
                    repeats,
                ]);
            }
            let (ending, last_line) = match self.endings[row] {
                TraceEnd::Quiet => ("", -1),
                TraceEnd::Stuck => ("stuck", -1),
                TraceEnd::Stopped => ("stopped", -1),
                TraceEnd::Failed(site) => ("failed", line(site)),
            };
            let (start, end) = (time(track.start), time(self.end(row)));
            tracks.push(
                json!({"rank": track.rank.to_string(), "start": start, "end": end, "calls": calls, "ending": ending, "line": last_line}),
            );
            for (&(from, to), &(count, total)) in &track.traffic {
                let cell = recording.row(from) / group * groups + recording.row(to) / group;
                counts[cell] += count;
                bytes[cell] += total;
            }
        }
        let mut messages = Vec::new();
        for Arrow { kind, from, to, sent, arrived, tag, bytes, site } in self.arrows() {
            messages.extend([from as i64, to as i64, time(sent), arrived.map_or(-1, time)]);
            messages.extend([tag.into(), bytes as i64, line(site), kind as i64]);
        }
        let paint = |name, colour| [String::from(name), format!("#{colour:06x}")];
        let data = json!({
            "title": self.title,
            "failure": self.failure,
            "omission": self.omission(),
            "cut": recording.cut.map(time),
            "duration": time(self.duration()),
            "run": time(recording.duration()),
            "colours": COLOURS.map(|(name, colour)| paint(name, colour)),
            "kinds": ARROW_COLOURS.map(|(kind, colour)| paint(kind.name(), colour)),
            "operations": Vec::from_iter(operations),
            "lines": lines,
            "tracks": tracks,
            "messages": messages,
            "matrix": {"group": group, "size": groups, "counts": counts, "bytes": bytes},
        });
        data.to_string()
    }
}
