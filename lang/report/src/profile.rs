//! The tables of `--profile`: where the processor's time went, by function and by line.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde_json::{Value, json};
use spmd_abi::Site;
use spmd_observe::trace::Line;
use spmd_run::Profile;

use super::source_map::SourceMap;
use super::stats::{MOST_LINES, label, line_json};
use super::trace::line;
use super::words::{count, percent, time};

const HEADINGS: &str = "     share       time    library";
/// Fewer samples than in this time say little.
const SHORT: Duration = Duration::from_millis(50);

/// All of a time, and how much of it was in the library and the runtime.
type Times = [Duration; 2];

/// Unlike addresses, sites are the same in every process.
pub type SiteTimes = HashMap<Site, Times>;

/// The longest come first. What the runtime does for no line has no function either.
pub struct ProfileTables {
    functions: Vec<(Option<String>, Times)>,
    lines: Vec<(Option<(Line, String)>, Times)>,
}

impl ProfileTables {
    pub fn resolve(map: SourceMap, profile: &Profile) -> SiteTimes {
        let mut sites = SiteTimes::new();
        for (&(address, site), &time) in profile.0.lock().iter() {
            let own = map.code_maps().find_map(|code| code.site_of(address));
            let library = if own.is_some() { Duration::ZERO } else { time };
            add(sites.entry(own.unwrap_or(Site(site))).or_default(), [time, library]);
        }
        sites
    }

    /// Adds the times of other processes.
    pub fn merge(sites: &mut SiteTimes, more: SiteTimes) {
        more.into_iter().for_each(|(site, times)| add(sites.entry(site).or_default(), times));
    }

    pub fn new(map: SourceMap, sites: SiteTimes) -> ProfileTables {
        let (mut functions, mut lines) = (BTreeMap::new(), BTreeMap::new());
        for (site, times) in sites {
            let function = map.chain(site).next().map(|location| {
                let outer = location.function.as_deref().unwrap_or("the top level");
                if location.is_in_closure { format!("a closure in {outer}") } else { outer.into() }
            });
            add(lines.entry(line(map, site).zip(function.clone())).or_default(), times);
            add(functions.entry(function).or_default(), times);
        }
        ProfileTables { functions: longest_first(functions), lines: longest_first(lines) }
    }

    pub fn to_text(&self) -> String {
        let total = self.total();
        let table = |noun: &str, mut rows: Vec<(Option<String>, Times)>| {
            if rows.len() > MOST_LINES + 1 {
                let (name, mut sum) =
                    (count(rows.len() - MOST_LINES, &format!("other {noun}")), [Duration::ZERO; 2]);
                rows.drain(MOST_LINES..).for_each(|(_, times)| add(&mut sum, times));
                rows.push((Some(name), sum));
            }
            let row = |(name, [all, library]): (Option<String>, Times)| {
                let name = name.as_deref().unwrap_or("(starting and scheduling the ranks)");
                format!("{:>9.1}% {:>10} {:>10}  {name}\n", percent(all, total), time(all), time(library))
            };
            format!("\n{HEADINGS}  {noun}\n{}", String::from_iter(rows.into_iter().map(row)))
        };
        let lines =
            self.lines.iter().map(|(line, times)| (line.as_ref().map(|(line, _)| label(line)), *times));
        let (functions, lines) = (table("function", self.functions.clone()), table("line", lines.collect()));
        let remark = if total < SHORT {
            "\nA sample is taken each millisecond, so a longer run would say more.\n"
        } else {
            ""
        };
        format!("{} of processor time, all ranks together\n{functions}{lines}{remark}", time(total))
    }

    /// With every function and every line.
    pub fn to_json(&self) -> String {
        let row = |mut row: Value, function: Option<&String>, [all, library]: &Times| {
            (row["function"], row["seconds"], row["library"]) =
                (json!(function), all.as_secs_f64().into(), library.as_secs_f64().into());
            row
        };
        let functions =
            self.functions.iter().map(|(function, times)| row(json!({}), function.as_ref(), times));
        let lines = self.lines.iter().map(|(line, times)| {
            let (line, function) = line.as_ref().map(|(line, function)| (line, function)).unzip();
            row(line_json(line), function, times)
        });
        let (functions, lines) = (Vec::from_iter(functions), Vec::from_iter(lines));
        format!(
            "{:#}\n",
            json!({"seconds": self.total().as_secs_f64(), "functions": functions, "lines": lines})
        )
    }

    fn total(&self) -> Duration {
        self.functions.iter().map(|(_, [all, _])| all).sum()
    }
}

fn add(sum: &mut Times, times: Times) {
    *sum = [sum[0] + times[0], sum[1] + times[1]];
}

fn longest_first<K>(rows: BTreeMap<K, Times>) -> Vec<(K, Times)> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(_, [all, _])| Reverse(*all));
    rows
}
