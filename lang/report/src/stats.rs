//! The tables of `--stats`: where the time went, by rank and by line.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde_json::{Value, json};
use spmd_observe::trace::Line;
use spmd_observe::{Recording, Totals};
use spmd_run::WorldRank;

use super::Ranks;
use super::source_map::SourceMap;
use super::trace::line;
use super::words::{clip, count, percent, time};

/// With more ranks than this, those that compute about equally long share a row.
const MOST_ROWS: usize = 16;
const BANDS: u32 = 6;
pub(crate) const MOST_LINES: usize = 12;
const LONGEST_SOURCE: usize = 48;

const HEADINGS: &str = "   compute    waiting   off core      calls   messages      bytes";

pub struct Stats {
    duration: Duration,
    names: Vec<WorldRank>,
    ranks: Vec<Totals>,
    /// The longest first. What follows a rank's last call has no line.
    lines: Vec<(Option<Line>, Totals)>,
}

impl Stats {
    pub fn new(map: SourceMap, recording: &Recording) -> Stats {
        let (mut ranks, mut sites) =
            (vec![Totals::default(); recording.ranks().len()], HashMap::<_, Totals>::new());
        for (rank, sum) in ranks.iter_mut().enumerate() {
            for (site, totals) in recording.totals(rank) {
                *sum += totals;
                *sites.entry(site).or_default() += totals;
            }
        }
        let mut lines = BTreeMap::<_, Totals>::new();
        sites.into_iter().for_each(|(site, totals)| *lines.entry(line(map, site)).or_default() += totals);
        let mut lines = Vec::from_iter(lines);
        lines.sort_by_key(|(_, totals)| std::cmp::Reverse(totals.compute + totals.waiting));
        Stats { duration: recording.duration(), names: recording.ranks().collect(), ranks, lines }
    }

    pub fn to_text(&self) -> String {
        let Stats { duration, names, ranks, lines } = self;
        let mut text = format!("{} in {}\n\n", count(ranks.len(), "rank"), time(*duration));
        text += &by_rank(ranks, names);
        text += &format!("\n{HEADINGS}  line (all ranks together; compute and off core lead up to it)\n");
        for (line, totals) in lines.iter().take(MOST_LINES) {
            text += &row(*totals, 1, line.as_ref().map(label).as_deref().unwrap_or("the end of the program"));
        }
        if let Some(rest @ [_, ..]) = lines.get(MOST_LINES..) {
            text += &row(rest.iter().map(|(_, totals)| *totals).sum(), 1, &count(rest.len(), "other line"));
        }
        text += &format!("\n{}\n", imbalance(ranks, names));
        let waits = lines.iter().filter_map(|(line, totals)| Some((totals.waiting, line.as_ref()?)));
        if let Some((waiting, line)) = waits.max() {
            let share = percent(waiting, ranks.iter().copied().sum::<Totals>().waiting);
            text +=
                &format!("Most waiting: {}, with {} or {share:.0}% of all.\n", line.place(), time(waiting));
        }
        text
    }

    /// With every rank and every line.
    pub fn to_json(&self) -> String {
        let row =
            |mut row: Value, &Totals { compute, off_core, waiting, calls, messages, bytes }: &Totals| {
                for (name, time) in [("compute", compute), ("waiting", waiting), ("off_core", off_core)] {
                    row[name] = time.as_secs_f64().into();
                }
                (row["calls"], row["messages"], row["bytes"]) = (calls.into(), messages.into(), bytes.into());
                row
            };
        let ranks = self
            .names
            .iter()
            .zip(&self.ranks)
            .map(|(rank, totals)| row(json!({"spawn": rank.spawn(), "rank": rank.local()}), totals));
        let lines = self.lines.iter().map(|(line, totals)| row(line_json(line.as_ref()), totals));
        format!(
            "{:#}\n",
            json!({"seconds": self.duration.as_secs_f64(), "ranks": Vec::from_iter(ranks), "lines": Vec::from_iter(lines)})
        )
    }
}

/// What a table calls a line.
pub(crate) fn label(line: &Line) -> String {
    format!("{}  {}", line.place(), clip(&line.text, LONGEST_SOURCE))
}

pub(crate) fn line_json(line: Option<&Line>) -> Value {
    json!({"file": line.map(|line| &line.file), "line": line.map(|line| line.number), "source": line.map(|line| &line.text)})
}

fn by_rank(ranks: &[Totals], names: &[WorldRank]) -> String {
    if ranks.len() <= MOST_ROWS {
        let rows = names.iter().zip(ranks).map(|(rank, &totals)| row(totals, 1, &rank.to_string()));
        return format!("{HEADINGS}  rank\n{}", String::from_iter(rows));
    }
    let longest = ranks.iter().map(|totals| totals.compute).max().unwrap_or_default();
    let mut bands: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    for (rank, totals) in ranks.iter().enumerate() {
        let band = percent(longest - totals.compute, longest) / 100.0 * f64::from(BANDS);
        bands.entry((band as u32).min(BANDS - 1)).or_default().push(rank);
    }
    let rows = bands.into_values().map(|members| {
        let totals = members.iter().map(|&rank| ranks[rank]).sum();
        row(totals, members.len(), &Ranks::from_iter(members.iter().map(|&rank| names[rank].index())).brief())
    });
    format!("{HEADINGS}  ranks (the mean of each group)\n{}", String::from_iter(rows))
}

fn imbalance(ranks: &[Totals], names: &[WorldRank]) -> String {
    let mean = ranks.iter().copied().sum::<Totals>().compute / ranks.len() as u32;
    let busiest = names.iter().zip(ranks).map(|(&rank, totals)| (totals.compute, rank)).max();
    let (longest, rank) = busiest.unwrap_or_default();
    let (share, longest, mean) = (percent(longest - mean, mean), time(longest), time(mean));
    format!("Load imbalance: {share:.0}%. Rank {rank} computes for {longest}, and the mean is {mean}.")
}

/// The mean of so many ranks that have these totals together.
fn row(totals: Totals, ranks: usize, name: &str) -> String {
    let [compute, waiting, off_core] =
        [totals.compute, totals.waiting, totals.off_core].map(|total| time(total / ranks as u32));
    let [calls, messages, bytes] =
        [totals.calls, totals.messages, totals.bytes].map(|total| (total + ranks as u64 / 2) / ranks as u64);
    let bytes = size(bytes);
    format!("{compute:>10} {waiting:>10} {off_core:>10} {calls:>10} {messages:>10} {bytes:>10}  {name}\n")
}

fn size(bytes: u64) -> String {
    match bytes {
        ..10_000 => format!("{bytes} B"),
        10_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}
