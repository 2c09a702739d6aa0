//! Records where each rank's time goes: totals for every line, and for a trace each call and message.

mod arrows;
mod rank;
mod recording;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use spmd_comm::WorldRank;
use spmd_comm::observer::Observer;
use spmd_comm::simulation::{ImplicitMessage, Simulation, Time, TransferCause};
use spmd_os::Reading;

pub use self::arrows::{Arrow, ArrowKind};
use self::rank::RankRecorder;
use self::recording::{Passage, Track};
pub use self::recording::{Recording, Totals};

/// How many calls and messages a trace holds. The totals go on beyond it.
pub const MOST_EVENTS: usize = 400_000;

/// Watches one run, or the programs of a prompt.
#[derive(Clone)]
pub struct Recorder(Arc<RecorderState>);

struct RecorderState {
    simulation: Option<Arc<Simulation>>,
    /// When the first rank started, or the processes did.
    began: OnceLock<Instant>,
    /// In nanoseconds: how much of the time since then does not count, and what counted when the latest program began.
    skipped: AtomicU64,
    resumed: AtomicU64,
    traces: bool,
    events: AtomicUsize,
    /// These ranks' share of [`MOST_EVENTS`].
    most_events: usize,
    /// When the trace became full.
    cut: Mutex<Option<Duration>>,
    /// How often a full trace has been emptied.
    overflows: AtomicUsize,
    tracks: Mutex<Vec<Track>>,
}

#[derive(Clone, Copy, Default)]
struct Moment {
    time: Duration,
    /// As in the thread's [`Reading`].
    lost: Duration,
}

impl Recorder {
    /// For these ranks of a world of this size. Unless it `traces`, it keeps only totals.
    pub fn new(
        ranks: Range<usize>,
        size: usize,
        traces: bool,
        simulation: Option<Arc<Simulation>>,
    ) -> Recorder {
        let (began, skipped, resumed, events, cut, overflows, tracks) = Default::default();
        let most_events = (MOST_EVENTS * ranks.len()).div_ceil(size);
        simulation
            .iter()
            .filter(|_| traces)
            .for_each(|simulation| _ = simulation.take_transfers(MOST_EVENTS));
        Recorder(Arc::new(RecorderState {
            simulation,
            began,
            skipped,
            resumed,
            traces,
            events,
            most_events,
            cut,
            overflows,
            tracks,
        }))
    }

    /// Has times count from now. The processes of a job call it as they leave one barrier.
    pub fn start(&self) {
        self.0.began.get_or_init(Instant::now);
    }

    /// Goes before each program of a prompt, and leaves out the time since the last. If it `is_fresh`, the earlier ones are forgotten.
    pub fn resume(&self, is_fresh: bool) {
        let (state, tracks) = (&*self.0, &mut *self.0.tracks.lock());
        if is_fresh {
            tracks.iter_mut().for_each(|track| *track = Track { rank: track.rank, ..Track::default() });
            state.events.store(0, Relaxed);
            state.overflows.fetch_add(state.cut.lock().take().is_some().into(), Relaxed);
        }
        let end = tracks.iter().map(|track| track.end).max().unwrap_or_default();
        let skipped = match &state.simulation {
            None => state.began.get_or_init(Instant::now).elapsed().saturating_sub(end),
            Some(simulation) if is_fresh => {
                simulation.take_transfers(MOST_EVENTS);
                simulation.earliest_clock().into()
            }
            Some(_) => return,
        };
        state.skipped.store(skipped.as_nanos() as u64, Relaxed);
        state.resumed.store(end.as_nanos() as u64, Relaxed);
    }

    /// For one rank after another, in their order.
    pub fn observer(&self, rank: WorldRank) -> Box<dyn Observer> {
        let tracks = &mut self.0.tracks.lock();
        tracks.push(Track { rank, ..Track::default() });
        Box::new(RankRecorder::new(Arc::clone(&self.0), rank, tracks.len() - 1))
    }

    /// Once the run is over.
    pub fn finish(self) -> Recording {
        self.0.gather_transfers();
        Recording { tracks: std::mem::take(&mut *self.0.tracks.lock()), cut: *self.0.cut.lock() }
    }

    /// Between the programs of a prompt.
    pub fn so_far(&self) -> Recording {
        self.0.gather_transfers();
        Recording { tracks: self.0.tracks.lock().clone(), cut: *self.0.cut.lock() }
    }
}

impl RecorderState {
    fn now(&self, rank: WorldRank) -> Duration {
        match &self.simulation {
            Some(simulation) => self.counted(simulation.clock(rank).into()),
            None => self.counted(self.began.get_or_init(Instant::now).elapsed()),
        }
    }

    /// A simulated rank is never off its core.
    fn moment(&self, rank: WorldRank) -> Moment {
        if self.simulation.is_some() {
            return Moment { time: self.now(rank), lost: Duration::ZERO };
        }
        let (began, Reading { at, lost }) = (*self.began.get_or_init(Instant::now), Reading::now());
        Moment { time: self.counted(at - began), lost }
    }

    fn counted(&self, time: Duration) -> Duration {
        time.saturating_sub(Duration::from_nanos(self.skipped.load(Relaxed)))
    }

    fn is_tracing(&self) -> bool {
        self.traces && self.events.load(Relaxed) <= self.most_events
    }

    /// Takes the room for one event.
    fn has_room(&self, rank: WorldRank) -> bool {
        if self.is_tracing() && self.events.fetch_add(1, Relaxed) == self.most_events {
            *self.cut.lock() = Some(self.now(rank));
        }
        self.is_tracing()
    }

    /// Gives the tracks the messages that the simulated network has carried for collectives and windows.
    fn gather_transfers(&self) {
        let Some(simulation) = self.simulation.as_ref().filter(|_| self.traces) else { return };
        let (tracks, transfers) = (&mut *self.tracks.lock(), simulation.take_transfers(MOST_EVENTS));
        let time = |time: Time| self.counted(time.into());
        if let Some(last) = transfers.get(MOST_EVENTS - 1) {
            let cut = &mut *self.cut.lock();
            *cut = Some(cut.unwrap_or(Duration::MAX).min(time(last.sent)));
        }
        for ImplicitMessage { cause, site, from, to, bytes, sent, arrived } in transfers {
            let kind = match cause {
                TransferCause::Collective => ArrowKind::Collective,
                TransferCause::Access => ArrowKind::Window,
            };
            let (row, sent, arrived) =
                (tracks.partition_point(|track| track.rank < from), time(sent), time(arrived));
            tracks[row].passages.push(Passage { kind, site, from, to, bytes, sent, arrived });
        }
    }
}
