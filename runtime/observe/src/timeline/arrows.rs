//! The arrows of a trace.

use std::time::Duration;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};
use spmd_abi::Site;

use super::Recording;
use super::recording::{Attendance, Departure, Passage};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArrowKind {
    Message,
    Collective,
    Window,
    /// In a deadlock's cycle, from a rank to the one that it waits for.
    Wait,
}

/// From one row to another.
pub struct Arrow {
    pub kind: ArrowKind,
    pub from: usize,
    pub to: usize,
    pub sent: Duration,
    /// A message has none unless the program got it within the trace.
    pub arrived: Option<Duration>,
    pub tag: u16,
    pub bytes: usize,
    pub site: Site,
}

impl ArrowKind {
    pub fn name(self) -> &'static str {
        match self {
            ArrowKind::Message => "message",
            ArrowKind::Collective => "collective",
            ArrowKind::Window => "window",
            ArrowKind::Wait => "waits for",
        }
    }
}

impl Recording {
    /// The clocks of two processes agree only to within a barrier's time, so none is let arrive before it left.
    pub(crate) fn arrows(&self) -> Vec<Arrow> {
        let arrivals: FxHashMap<_, _> =
            self.tracks.iter().flat_map(|track| &track.arrivals).copied().collect();
        let (mut arrows, mut collectives) = (Vec::new(), IndexMap::<_, Vec<_>, FxBuildHasher>::default());
        for (from, track) in self.tracks.iter().enumerate() {
            arrows.extend(track.departures.iter().map(
                |&Departure { ticket, time, dest, tag, site, bytes }| {
                    let (to, arrived) = (self.row(dest), arrivals.get(&ticket).copied());
                    Arrow { kind: ArrowKind::Message, from, to, sent: time, arrived, tag, bytes, site }
                },
            ));
            arrows.extend(track.passages.iter().map(
                |&Passage { kind, site, from, to, bytes, sent, arrived }| Arrow {
                    kind,
                    from: self.row(from),
                    to: self.row(to),
                    sent,
                    arrived: Some(arrived),
                    tag: 0,
                    bytes,
                    site,
                },
            ));
            track
                .attendances
                .iter()
                .for_each(|each| collectives.entry(each.place).or_default().push((from, each)));
        }
        collectives.into_values().for_each(|members| flows(members, &mut arrows));
        arrows
            .iter_mut()
            .for_each(|arrow| arrow.arrived = arrow.arrived.map(|arrived| arrived.max(arrow.sent)));
        arrows
    }
}

/// The root of a gather or a reduction has an arrow from every source. Any other member has one, from the last of its sources to come.
fn flows(mut members: Vec<(usize, &Attendance)>, arrows: &mut Vec<Arrow>) {
    members.sort_unstable_by_key(|(_, member)| member.index);
    let position = |index| members.partition_point(|(_, member)| member.index < index);
    // Consecutive members have the same sources, or one more.
    let (mut searched, mut latest) = (0..0, None::<usize>);
    for &(to, member) in &members {
        let sources = position(member.sources.start)..position(member.sources.end);
        if sources.start != searched.start || sources.end < searched.end {
            (searched, latest) = (sources.start..sources.start, None);
        }
        latest = latest
            .into_iter()
            .chain(searched.end..sources.end)
            .max_by_key(|&source| members[source].1.entered);
        searched = sources.clone();
        let drawn =
            if member.is_gathering { sources } else { latest.map_or(0..0, |latest| latest..latest + 1) };
        let others = members[drawn].iter().filter(|&&(from, _)| from != to && member.left.is_some());
        arrows.extend(others.map(|&(from, &Attendance { entered, bytes, site, .. })| Arrow {
            kind: ArrowKind::Collective,
            from,
            to,
            sent: entered,
            arrived: member.left,
            tag: 0,
            bytes,
            site,
        }));
    }
}
