//! Records where each rank's time goes: totals for every line, and for a trace each call and message.

mod lost;
mod recording;

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use spmd_abi::{Operation, OperationKind, Site};
use spmd_comm::observer::{AccessKind, Event, Observer};
use spmd_comm::{Envelope, Lane, WorldRank};
use spmd_sched::Fiber;

use self::lost::time_lost;
use self::recording::{Departure, MessageId, TimedCall, Track};
pub use self::recording::{Recording, Totals};
use crate::order::Channel;

/// How many calls and messages a trace holds. The totals go on beyond it.
pub const MOST_EVENTS: usize = 400_000;

/// A shorter pause, such as the look whether another rank wants the core, is not worth a place in a trace.
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);

/// The turns of a polling loop are one call if less than this lies between them.
const POLLING_GAP: Duration = Duration::from_micros(20);

/// Watches one run.
#[derive(Clone)]
pub struct Recorder(Arc<RecorderState>);

struct RecorderState {
    /// When the first rank started, or the processes did.
    began: OnceLock<Instant>,
    traces: bool,
    events: AtomicUsize,
    /// These ranks' share of [`MOST_EVENTS`].
    most_events: usize,
    /// When the trace became full.
    cut: OnceLock<Duration>,
    tracks: Mutex<Vec<Track>>,
}

struct RankRecorder {
    shared: Arc<RecorderState>,
    rank: WorldRank,
    /// Where its track goes.
    position: usize,
    track: Track,
    open: Option<TimedCall>,
    /// When the rank last went back to its program. It stays on one thread from then until its next call or pause.
    resumed: Moment,
    /// How it has spent the time since its last call.
    pending: Totals,
    /// The numbers of messages sent and matched.
    sent: FxHashMap<Channel, u32>,
    matched: FxHashMap<Channel, u32>,
    /// The messages that posted receives have.
    requests: FxHashMap<u64, MessageId>,
}

#[derive(Clone, Copy, Default)]
struct Moment {
    time: Duration,
    /// The thread's [`time_lost`].
    lost: Duration,
}

impl Recorder {
    /// For these ranks of a world of this size. Unless it `traces`, it keeps only totals.
    pub fn new(ranks: Range<usize>, size: usize, traces: bool) -> Recorder {
        let ((began, events, cut), most_events) =
            (Default::default(), (MOST_EVENTS * ranks.len()).div_ceil(size));
        let tracks = Mutex::default();
        Recorder(Arc::new(RecorderState { began, traces, events, most_events, cut, tracks }))
    }

    /// Has times count from now. The processes of a job call it as they leave one barrier.
    pub fn start(&self) {
        self.0.now();
    }

    /// For one rank after another, in their order.
    pub fn observer(&self, rank: WorldRank) -> Box<dyn Observer> {
        let (open, resumed, pending, sent, matched, requests) = Default::default();
        let (shared, blank, tracks) =
            (Arc::clone(&self.0), || Track { rank, ..Track::default() }, &mut self.0.tracks.lock());
        tracks.push(blank());
        Box::new(RankRecorder {
            shared,
            rank,
            position: tracks.len() - 1,
            track: blank(),
            open,
            resumed,
            pending,
            sent,
            matched,
            requests,
        })
    }

    /// Once the run is over.
    pub fn finish(self) -> Recording {
        let tracks = std::mem::take(&mut *self.0.tracks.lock());
        Recording { tracks, cut: self.0.cut.get().copied() }
    }
}

impl Observer for RankRecorder {
    fn observe(&mut self, event: &Event, site: Site, _: &Fiber) {
        match *event {
            Event::Started => {
                self.resumed = self.shared.moment();
                self.track.start = self.resumed.time;
                if self.rank.spawn() == 0 {
                    self.pending.off_core = self.resumed.time;
                }
            }
            Event::Began(operation) => self.begin(operation, site),
            Event::Paused => self.begin(Operation::Pause, Site::INHERITED),
            Event::Ended => self.end(),
            Event::Exited => {
                self.end();
                (self.track.end, _) = self.stop_computing();
                *self.track.sites.entry(Site::INHERITED).or_default() += self.pending;
                self.shared.tracks.lock()[self.position] = std::mem::take(&mut self.track);
            }
            Event::Sending { envelope, dest, bytes } if carries_data(envelope) => {
                self.count(site, Some(dest), bytes);
                if self.shared.has_room() {
                    let (ticket, time) = (ticket(&mut self.sent, envelope, dest), self.shared.now());
                    self.track.departures.push(Departure {
                        ticket,
                        time,
                        dest,
                        tag: envelope.tag,
                        site,
                        bytes,
                    });
                } else {
                    self.track.messages_left_out += 1;
                }
            }
            Event::Received(envelope) if self.shared.is_tracing() => {
                let ticket = ticket(&mut self.matched, envelope, self.rank);
                self.track.arrivals.push((ticket, self.shared.now()));
            }
            Event::Completed(request) => {
                let arrival = self.requests.remove(&request).map(|ticket| (ticket, self.shared.now()));
                self.track.arrivals.extend(arrival);
            }
            Event::Entering { nonblocking, bytes, .. } => {
                self.open.iter_mut().for_each(|call| call.nonblocking = nonblocking);
                self.count(site, None, bytes);
            }
            Event::Accessing { part, elements, kind } if !kind.is_local() => {
                let bytes = elements.extents.iter().product::<i64>() as usize * part.element_size;
                self.count(site, None, bytes);
                if self.shared.traces {
                    let pair = match kind {
                        AccessKind::Get | AccessKind::Fetch => (part.owner.world, self.rank),
                        _ => (self.rank, part.owner.world),
                    };
                    self.track.add_traffic(pair, bytes);
                }
            }
            _ => {}
        }
    }

    fn matched(&mut self, envelope: &Envelope, request: u64) {
        if self.shared.is_tracing() {
            self.requests.insert(request, ticket(&mut self.matched, envelope, self.rank));
        }
    }
}

impl RankRecorder {
    /// Accounts for the time since the rank resumed. It gives the present, and how much of that time was lost.
    fn stop_computing(&mut self) -> (Duration, Duration) {
        let now = self.shared.moment();
        let elapsed = now.time.saturating_sub(self.resumed.time);
        let lost = now.lost.saturating_sub(self.resumed.lost).min(elapsed);
        self.pending.compute += elapsed - lost;
        self.pending.off_core += lost;
        (now.time, lost)
    }

    fn begin(&mut self, operation: Operation, site: Site) {
        if self.open.is_some() {
            return;
        }
        let (start, lost) = self.stop_computing();
        let call = TimedCall { operation, nonblocking: false, site, start, end: start, bytes: 0, repeats: 1 };
        // Nothing says when the core was lost. The end of the stretch is off by a time slice at most.
        self.keep(TimedCall {
            operation: Operation::Pause,
            site: Site::INHERITED,
            start: start - lost,
            ..call
        });
        self.open = Some(call);
    }

    fn end(&mut self) {
        let Some(mut call) = self.open.take() else { return };
        self.resumed = self.shared.moment();
        call.end = self.resumed.time;
        let time = call.end - call.start;
        if call.operation == Operation::Pause {
            self.pending.off_core += time;
        } else {
            let totals = Totals { waiting: time, calls: 1, ..std::mem::take(&mut self.pending) };
            *self.track.sites.entry(call.site).or_default() += totals;
        }
        self.keep(call);
    }

    fn keep(&mut self, call: TimedCall) {
        if !self.shared.traces || call.operation == Operation::Pause && call.end - call.start < SHORTEST_PAUSE
        {
            return;
        }
        let track = &mut self.track;
        if let Some(last) = track.calls.last_mut()
            && call.operation.kind() == OperationKind::Poll
            && (last.operation, last.site) == (call.operation, call.site)
            && call.start - last.end < POLLING_GAP
        {
            (last.end, last.repeats) = (call.end, last.repeats + 1);
            return;
        }
        // Past the limit the latest call takes the place of the one before, for it may be where the rank is stuck.
        if !self.shared.has_room() && std::mem::replace(&mut track.is_cut, true) {
            track.calls_left_out += track.calls.pop().map_or(0, |dropped| dropped.repeats);
        }
        track.calls.push(call);
    }

    /// Counts the data that a call sends; with a destination, as a message.
    fn count(&mut self, site: Site, dest: Option<WorldRank>, bytes: usize) {
        let totals = self.track.sites.entry(site).or_default();
        totals.messages += u64::from(dest.is_some());
        totals.bytes += bytes as u64;
        self.open.iter_mut().for_each(|call| call.bytes += bytes);
        if self.shared.traces
            && let Some(dest) = dest
        {
            self.track.add_traffic((self.rank, dest), bytes);
        }
    }
}

impl RecorderState {
    fn now(&self) -> Duration {
        self.began.get_or_init(Instant::now).elapsed()
    }

    fn moment(&self) -> Moment {
        let (began, now) = (*self.began.get_or_init(Instant::now), Instant::now());
        Moment { time: now - began, lost: time_lost(now) }
    }

    fn is_tracing(&self) -> bool {
        self.traces && self.cut.get().is_none()
    }

    /// Takes the room for one event.
    fn has_room(&self) -> bool {
        if self.is_tracing() && self.events.fetch_add(1, Relaxed) >= self.most_events {
            self.cut.get_or_init(|| self.now());
        }
        self.is_tracing()
    }
}

/// The others are signals that operations are built from.
fn carries_data(envelope: &Envelope) -> bool {
    !matches!(envelope.lane, Lane::CreateGroup | Lane::Bridge | Lane::Post | Lane::Complete)
}

fn ticket(counts: &mut FxHashMap<Channel, u32>, envelope: &Envelope, dest: WorldRank) -> MessageId {
    let channel = Channel::new(envelope, dest);
    let count = counts.entry(channel).or_default();
    *count += 1;
    (channel, *count)
}
