//! What is known of a run's times once it is over.

use std::ops::Range;
use std::time::Duration;

use derive_more::{Add, AddAssign, Sum};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use spmd_abi::{Operation, OperationKind, Site};
use spmd_comm::{ContextId, WorldRank};

use super::ArrowKind;
use crate::order::Channel;

/// Times count from the start of the first rank.
#[derive(Serialize, Deserialize)]
pub struct Recording {
    /// In the order of their ranks. A track's place here is its row.
    pub(crate) tracks: Vec<Track>,
    /// When the trace became full.
    pub(crate) cut: Option<Duration>,
}

/// What a rank did at one site. [`Site::INHERITED`] has what it computed after its last call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, AddAssign, Sum, Serialize, Deserialize)]
pub struct Totals {
    /// The processor time between the call before and this one.
    pub compute: Duration,
    /// The rest of the time between them, in which another rank, another process or the system had the core.
    pub off_core: Duration,
    /// The time inside the calls.
    pub waiting: Duration,
    pub calls: u64,
    pub messages: u64,
    /// In messages, in what is given to collectives, and in remote accesses.
    pub bytes: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Track {
    pub rank: WorldRank,
    pub start: Duration,
    pub end: Duration,
    pub calls: Vec<TimedCall>,
    /// The number and the bytes of this rank's messages and remote accesses, by where the data went from and to.
    pub traffic: FxHashMap<(WorldRank, WorldRank), (u64, u64)>,
    /// Whether the last call comes after the trace became full.
    pub is_cut: bool,
    pub calls_left_out: u64,
    pub messages_left_out: u64,
    pub(super) sites: FxHashMap<Site, Totals>,
    pub(super) departures: Vec<Departure>,
    pub(super) arrivals: Vec<(MessageId, Duration)>,
    pub(super) attendances: Vec<Attendance>,
    pub(super) passages: Vec<Passage>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TimedCall {
    pub operation: Operation,
    /// Whether it is a collective's twin with an `i` in front.
    pub nonblocking: bool,
    pub site: Site,
    pub start: Duration,
    pub end: Duration,
    pub bytes: usize,
    /// How many turns of a polling loop it stands for.
    pub repeats: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Departure {
    pub ticket: MessageId,
    pub time: Duration,
    pub dest: WorldRank,
    pub tag: u16,
    pub site: Site,
    pub bytes: usize,
}

/// A member's part in a collective.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attendance {
    pub place: (ContextId, u64),
    pub index: usize,
    /// The members whose data flows to it, and whether all flows to one root.
    pub sources: Range<usize>,
    pub is_gathering: bool,
    pub site: Site,
    pub bytes: usize,
    pub entered: Duration,
    pub left: Option<Duration>,
}

/// Data that goes from one rank to another, and is no message of the program's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Passage {
    pub kind: ArrowKind,
    pub site: Site,
    pub from: WorldRank,
    pub to: WorldRank,
    pub bytes: usize,
    pub sent: Duration,
    pub arrived: Duration,
}

/// A message's place in its channel, which the sender and the receiver each find by counting.
pub type MessageId = (Channel, u32);

impl Recording {
    /// Adds the ranks of the processes that come next.
    pub fn append(&mut self, later: Recording) {
        self.tracks.extend(later.tracks);
        self.tracks.sort_by_key(|track| track.rank);
        self.cut = self.cut.into_iter().chain(later.cut).min();
    }

    /// That of each row.
    pub fn ranks(&self) -> impl ExactSizeIterator<Item = WorldRank> {
        self.tracks.iter().map(|track| track.rank)
    }

    pub(crate) fn row(&self, rank: WorldRank) -> usize {
        self.tracks.partition_point(|track| track.rank < rank)
    }

    /// Until the last rank ended.
    pub fn duration(&self) -> Duration {
        self.tracks.iter().map(|track| track.end).max().unwrap_or_default()
    }

    pub fn totals(&self, row: usize) -> impl Iterator<Item = (Site, Totals)> {
        self.tracks[row].sites.iter().map(|(&site, &totals)| (site, totals))
    }
}

impl Track {
    /// Adds the rank's next program.
    pub(super) fn extend(&mut self, later: Track) {
        if self.sites.is_empty() {
            *self = Track { passages: std::mem::take(&mut self.passages), ..Track::default() };
            (self.rank, self.start, self.end) = (later.rank, later.start, later.start);
        }
        if self.end < later.start && !self.is_cut {
            let (operation, site, start, end) = (Operation::Pause, Site::INHERITED, self.end, later.start);
            self.calls.push(TimedCall {
                operation,
                nonblocking: false,
                site,
                start,
                end,
                bytes: 0,
                repeats: 1,
            });
        }
        if self.is_cut && later.is_cut {
            self.calls_left_out += self.calls.pop().map_or(0, |dropped| dropped.repeats);
        }
        (self.end, self.is_cut) = (later.end, self.is_cut || later.is_cut);
        self.calls_left_out += later.calls_left_out;
        self.messages_left_out += later.messages_left_out;
        self.calls.extend(later.calls);
        self.departures.extend(later.departures);
        self.arrivals.extend(later.arrivals);
        self.attendances.extend(later.attendances);
        self.passages.extend(later.passages);
        later.sites.into_iter().for_each(|(site, totals)| *self.sites.entry(site).or_default() += totals);
        for (pair, (count, bytes)) in later.traffic {
            let sum = self.traffic.entry(pair).or_default();
            *sum = (sum.0 + count, sum.1 + bytes);
        }
    }

    pub(super) fn add_traffic(&mut self, pair: (WorldRank, WorldRank), bytes: usize) {
        let (count, total) = self.traffic.entry(pair).or_default();
        *count += 1;
        *total += bytes as u64;
    }
}

impl TimedCall {
    pub fn name(&self) -> String {
        format!("{}{}", if self.nonblocking { "i" } else { "" }, self.operation)
    }

    /// What a trace colours it by.
    pub fn category(&self) -> &'static str {
        match self.operation.kind() {
            OperationKind::Send => "send",
            OperationKind::Receive | OperationKind::Poll => "receive",
            OperationKind::Collective(_) | OperationKind::WindowCollective => "collective",
            OperationKind::OneSided => "window",
            OperationKind::FileCollective | OperationKind::FileAccess => "file",
            OperationKind::Idle => "idle",
        }
    }
}
