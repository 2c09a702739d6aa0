//! The Chrome trace format: a thread for each rank, a slice for each call, and a flow for each arrow.

use std::time::Duration;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use spmd_abi::Site;

use super::{Trace, TraceEnd, nanoseconds};

impl Trace<'_> {
    pub fn to_json(&self) -> String {
        let mut text = String::from("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n");
        text +=
            &json!({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": self.title}}).to_string();
        // Thread 0 has a meaning of its own to viewers.
        let mut emit = |row: usize, mut event: Value| {
            (event["pid"], event["tid"]) = (1.into(), (row + 2).into());
            text += ",\n";
            text += &event.to_string();
        };
        let mut sources = FxHashMap::default();
        let look_up = |site| {
            (self.lines)(site).map_or(json!({}), |line| json!({"line": line.place(), "source": line.text}))
        };
        let mut source = |site: Site| sources.entry(site).or_insert_with(|| look_up(site)).clone();
        for (row, track) in self.recording.tracks.iter().enumerate() {
            emit(
                row,
                json!({"ph": "M", "name": "thread_name", "args": {"name": format!("rank {}", track.rank)}}),
            );
            emit(row, json!({"ph": "M", "name": "thread_sort_index", "args": {"sort_index": row}}));
            let mut resumed = track.start;
            for (index, call) in track.calls.iter().enumerate() {
                let follows_cut = track.is_cut && index + 1 == track.calls.len();
                if resumed < call.start {
                    let name = if follows_cut { "left out" } else { "compute" };
                    emit(row, slice(name, "compute", resumed, call.start));
                }
                let name =
                    format!("{}{}", if self.is_stuck(row, index) { "stuck: " } else { "" }, call.name());
                let mut event = slice(&name, call.category(), call.start, self.end_of_call(row, index));
                event["args"] = source(call.site);
                (event["args"]["bytes"], event["args"]["calls"]) = (call.bytes.into(), call.repeats.into());
                emit(row, event);
                resumed = call.end;
            }
            if self.endings[row] != TraceEnd::Stuck {
                emit(row, slice("compute", "compute", resumed, track.end));
            }
            let (name, site) = match self.endings[row] {
                TraceEnd::Failed(site) => ("failed", site),
                TraceEnd::Stopped => ("stopped", Site::INHERITED),
                TraceEnd::Quiet | TraceEnd::Stuck => continue,
            };
            emit(
                row,
                json!({"ph": "i", "s": "t", "name": name, "ts": microseconds(track.end), "args": source(site)}),
            );
        }
        for (id, arrow) in (1u64..).zip(self.arrows()) {
            let (Some(arrival), kind) = (arrow.arrived, arrow.kind.name()) else { continue };
            // Perfetto draws a flow from whichever of its slices begins first, and a receive often begins before the
            // send. So the end is bound to an instant, which has to come first among the events of its time.
            let instant =
                json!({"ph": "i", "s": "t", "cat": kind, "name": "received", "ts": microseconds(arrival)});
            emit(arrow.to, instant);
            for (phase, row, time) in [("s", arrow.from, arrow.sent), ("f", arrow.to, arrival)] {
                let time = microseconds(time);
                emit(row, json!({"ph": phase, "bp": "e", "id": id, "cat": kind, "name": kind, "ts": time}));
            }
        }
        let notes = [(self.omission(), self.recording.cut), (self.failure.clone(), Some(self.duration()))];
        for (note, time) in notes.into_iter().filter_map(|(note, time)| note.zip(time)) {
            emit(0, json!({"ph": "i", "s": "g", "name": note, "ts": microseconds(time)}));
        }
        text + "\n]}\n"
    }
}

fn slice(name: &str, category: &str, start: Duration, end: Duration) -> Value {
    let length = microseconds(end.saturating_sub(start));
    json!({"ph": "X", "name": name, "cat": category, "ts": microseconds(start), "dur": length})
}

fn microseconds(time: Duration) -> f64 {
    nanoseconds(time) as f64 / 1000.0
}
