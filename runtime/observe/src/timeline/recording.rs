//! What is known of a run's times once it is over.

use std::time::Duration;

use derive_more::{Add, AddAssign, Sum};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use spmd_abi::{Operation, OperationKind, Site};
use spmd_comm::WorldRank;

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

#[derive(Default, Serialize, Deserialize)]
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
}

#[derive(Serialize, Deserialize)]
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

#[derive(Serialize, Deserialize)]
pub struct Departure {
    pub ticket: MessageId,
    pub time: Duration,
    pub dest: WorldRank,
    pub tag: u16,
    pub site: Site,
    pub bytes: usize,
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

    /// Each message with its sender's row and, if the program got it within the trace, the time of that. The clocks of two processes
    /// agree only to within a barrier's time, so none is let arrive before it left.
    pub(crate) fn messages(&self) -> impl Iterator<Item = (usize, &Departure, Option<Duration>)> {
        let arrivals: FxHashMap<_, _> =
            self.tracks.iter().flat_map(|track| &track.arrivals).copied().collect();
        let tracks = self.tracks.iter().enumerate();
        tracks.flat_map(|(rank, track)| track.departures.iter().map(move |departure| (rank, departure))).map(
            move |(rank, departure)| {
                (rank, departure, arrivals.get(&departure.ticket).map(|&time| departure.time.max(time)))
            },
        )
    }
}

impl Track {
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
