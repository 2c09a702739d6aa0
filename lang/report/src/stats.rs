//! The tables of `--stats`: where the time went, by rank and by line.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use spmd_observe::{Recording, Totals};
use spmd_run::WorldRank;

use super::Ranks;
use super::source_map::SourceMap;
use super::trace::line;
use super::words::{clip, count};

/// With more ranks than this, those that compute about equally long share a row.
const MOST_ROWS: usize = 16;
const BANDS: u32 = 6;
const MOST_LINES: usize = 12;
const LONGEST_SOURCE: usize = 48;

const HEADINGS: &str = "   compute    waiting   off core      calls   messages      bytes";

pub fn stats(map: SourceMap, recording: &Recording) -> String {
    let (mut ranks, mut sites) =
        (vec![Totals::default(); recording.ranks().len()], HashMap::<_, Totals>::new());
    for (rank, sum) in ranks.iter_mut().enumerate() {
        for (site, totals) in recording.totals(rank) {
            *sum += totals;
            *sites.entry(site).or_default() += totals;
        }
    }
    let mut lines: BTreeMap<Option<(String, String)>, Totals> = BTreeMap::new();
    for (site, totals) in sites {
        *lines.entry(line(map, site).map(|line| (line.place, line.text))).or_default() += totals;
    }
    let mut lines = Vec::from_iter(lines);
    lines.sort_by_key(|(_, totals)| std::cmp::Reverse(totals.compute + totals.waiting));

    let names = Vec::from_iter(recording.ranks());
    let mut text = format!("\n{} in {}\n\n", count(ranks.len(), "rank"), time(recording.duration()));
    text += &by_rank(&ranks, &names);
    text += &format!("\n{HEADINGS}  line (all ranks together; compute and off core lead up to it)\n");
    for (line, totals) in lines.iter().take(MOST_LINES) {
        let name = line.as_ref().map(|(place, source)| format!("{place}  {}", clip(source, LONGEST_SOURCE)));
        text += &row(*totals, 1, name.as_deref().unwrap_or("the end of the program"));
    }
    if let Some(rest @ [_, ..]) = lines.get(MOST_LINES..) {
        text += &row(rest.iter().map(|(_, totals)| *totals).sum(), 1, &count(rest.len(), "other line"));
    }
    text += &format!("\n{}\n", imbalance(&ranks, &names));
    let waits = lines.iter().filter_map(|(line, totals)| Some((totals.waiting, &line.as_ref()?.0)));
    if let Some((waiting, place)) = waits.max() {
        let share = percent(waiting, ranks.iter().copied().sum::<Totals>().waiting);
        text += &format!("Most waiting: {place}, with {} or {share:.0}% of all.\n", time(waiting));
    }
    text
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

fn percent(part: Duration, whole: Duration) -> f64 {
    if whole.is_zero() { 0.0 } else { 100.0 * part.div_duration_f64(whole) }
}

fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.2} s"),
        seconds @ 1e-3.. => format!("{:.1} ms", seconds * 1e3),
        seconds => format!("{:.0} µs", seconds * 1e6),
    }
}

fn size(bytes: u64) -> String {
    match bytes {
        ..10_000 => format!("{bytes} B"),
        10_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}
