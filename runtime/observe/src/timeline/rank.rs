//! Turns the events of one rank into its track.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::FxHashMap;
use spmd_abi::{DataFlow, Operation, OperationKind, Site};
use spmd_comm::observer::{AccessKind, CollectiveId, Event, Observer};
use spmd_comm::{Envelope, MessageLane, WorldRank};
use spmd_sched::Fiber;

use super::recording::{Attendance, Departure, MessageId, Passage, TimedCall, Track};
use super::{ArrowKind, Moment, RecorderState, Totals};
use crate::order::Channel;

/// A shorter pause, such as the look whether another rank wants the core, is not worth a place in a trace.
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);

/// The turns of a polling loop are one call if less than this lies between them.
const POLLING_GAP: Duration = Duration::from_micros(20);

pub(super) struct RankRecorder {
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
    /// The recorder's, as far as those three have followed them.
    overflows: usize,
    /// The places in the track of the collectives that it has not left.
    attending: FxHashMap<CollectiveId, usize>,
    /// The remote access of the open call: from where to where, and its bytes.
    access: Option<(WorldRank, WorldRank, usize)>,
}

impl Observer for RankRecorder {
    fn observe(&mut self, event: &Event, site: Site, _: &Fiber) {
        match *event {
            Event::Started => self.start(),
            Event::Began(operation) => self.begin(operation, site),
            Event::Paused => self.begin(Operation::Pause, Site::INHERITED),
            Event::Ended => self.end(),
            Event::Exited => {
                self.end();
                (self.track.end, _) = self.stop_computing();
                *self.track.sites.entry(Site::INHERITED).or_default() += std::mem::take(&mut self.pending);
                self.shared.tracks.lock()[self.position].extend(std::mem::take(&mut self.track));
            }
            Event::Sending { envelope, dest, bytes } if carries_data(envelope) => {
                self.count(site, Some(dest), bytes);
                // On a simulated cluster these are free.
                if envelope.lane == MessageLane::File && self.shared.simulation.is_some() {
                    return;
                }
                if self.shared.has_room(self.rank) {
                    let (ticket, time) = (ticket(&mut self.sent, envelope, dest), self.shared.now(self.rank));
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
                self.track.arrivals.push((ticket, self.shared.now(self.rank)));
            }
            Event::Completed(request) => {
                let arrival =
                    self.requests.remove(&request).map(|ticket| (ticket, self.shared.now(self.rank)));
                self.track.arrivals.extend(arrival);
            }
            Event::Entering { id, index, ref sources, nonblocking, bytes, .. } => {
                self.open.iter_mut().for_each(|call| call.nonblocking = nonblocking);
                self.count(site, None, bytes);
                if self.draws_flows() && self.shared.has_room(self.rank) {
                    let (sources, entered) = (sources.clone(), self.shared.now(self.rank));
                    let is_gathering =
                        self.open.as_ref().is_some_and(|call| call.operation.flow() == DataFlow::ToRoot);
                    self.attending.insert(id, self.track.attendances.len());
                    let place = (id.context, id.sequence);
                    self.track.attendances.push(Attendance {
                        place,
                        index,
                        sources,
                        is_gathering,
                        site,
                        bytes,
                        entered,
                        left: None,
                    });
                }
            }
            Event::Left(id) if let Some(position) = self.attending.remove(&id) => {
                self.track.attendances[position].left = Some(self.shared.now(self.rank));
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
                    self.access = (self.draws_flows() && pair.0 != pair.1).then_some((pair.0, pair.1, bytes));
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
    /// Its track goes to this `position`.
    pub(super) fn new(shared: Arc<RecorderState>, rank: WorldRank, position: usize) -> RankRecorder {
        let (track, open, resumed, pending, sent, matched, requests, overflows, attending, access) =
            Default::default();
        RankRecorder {
            shared,
            rank,
            position,
            track,
            open,
            resumed,
            pending,
            sent,
            matched,
            requests,
            overflows,
            attending,
            access,
        }
    }

    fn start(&mut self) {
        self.resumed = self.shared.moment(self.rank);
        self.track = Track { rank: self.rank, start: self.resumed.time, ..Track::default() };
        self.attending.clear();
        if self.rank.spawn() == 0 && self.shared.simulation.is_none() {
            self.pending.off_core =
                self.resumed.time.saturating_sub(Duration::from_nanos(self.shared.resumed.load(Relaxed)));
        }
        // A full trace stops counting messages, so senders and receivers begin again together.
        if std::mem::replace(&mut self.overflows, self.shared.overflows.load(Relaxed)) != self.overflows {
            (self.sent, self.matched, self.requests) = Default::default();
        }
    }

    /// Whether the flow of data stands in for the messages of collectives and windows, which only a simulated network shows.
    fn draws_flows(&self) -> bool {
        self.shared.traces && self.shared.simulation.is_none()
    }

    /// Accounts for the time since the rank resumed. It gives the present, and how much of that time was lost.
    fn stop_computing(&mut self) -> (Duration, Duration) {
        let now = self.shared.moment(self.rank);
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
        self.resumed = self.shared.moment(self.rank);
        call.end = self.resumed.time;
        if let Some((from, to, bytes)) = self.access.take().filter(|_| self.shared.has_room(self.rank)) {
            let (kind, site, sent, arrived) = (ArrowKind::Window, call.site, call.start, call.end);
            self.track.passages.push(Passage { kind, site, from, to, bytes, sent, arrived });
        }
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
        if !self.shared.has_room(self.rank) && std::mem::replace(&mut track.is_cut, true) {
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

/// The others are signals that operations are built from.
fn carries_data(envelope: &Envelope) -> bool {
    !matches!(
        envelope.lane,
        MessageLane::CreateGroup | MessageLane::Bridge | MessageLane::Post | MessageLane::Complete
    )
}

fn ticket(counts: &mut FxHashMap<Channel, u32>, envelope: &Envelope, dest: WorldRank) -> MessageId {
    let channel = Channel::new(envelope, dest);
    let count = counts.entry(channel).or_default();
    *count += 1;
    (channel, *count)
}
