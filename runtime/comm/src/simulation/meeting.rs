//! A collective under way on the simulated network. The agenda takes each member through its itinerary, with no need of its fiber.

use std::iter;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use slotmap::{SlotMap, new_key_type};
use smallvec::SmallVec;
use spmd_abi::Site;
use spmd_coll::{FEW, LARGE};
use spmd_value::data_size;

use super::agenda::EventKey;
use super::itinerary::{Algorithm, Contributions, Elements, Hop, Hops, Load, Seat};
use super::timed_op::Applications;
use super::{Due, SimulatedCluster, Simulation, TransferCause};
use crate::report::CollectiveCall;
use crate::transport::{NonblockingCollective, Payload, Piece, Plan, Stamp};
use crate::{ContextId, ROOT, WorldRank};

/// As on a cluster, a barrier goes before one collective in so many, or a root that only sends would run ahead without end. Among very
/// many members it comes sooner, so that no more than `MOST_AHEAD` calls are kept.
const LEAD: usize = 256;
const MOST_AHEAD: usize = 1 << 22;

new_key_type! {
    pub struct MeetingId;
}

#[derive(Default)]
pub struct Meetings {
    all: SlotMap<MeetingId, Meeting>,
    by_place: FxHashMap<(ContextId, u64), MeetingId>,
    entries: u64,
}

struct Meeting {
    /// That of the first member to come, and its digest.
    call: CollectiveCall,
    digest: u64,
    algorithm: Algorithm,
    findings: Contributions,
    /// A Fenwick tree of the bytes of each member's operand, or of its piece of a scatter.
    sizes: Vec<usize>,
    /// What the root has given for all, or for each.
    gifts: Vec<Payload>,
    attendees: Vec<Attendee>,
    unfinished: usize,
    applications: Arc<Applications>,
    /// The parts of members that have left a gather or a reduction to its root.
    left_behind: Vec<Box<dyn NonblockingCollective>>,
}

#[derive(Default)]
struct Attendee {
    /// The place of its entry among all, from 1.
    entry: u64,
    site: Site,
    is_free: bool,
    itinerary: Option<Itinerary>,
    /// The senders of the messages that have come before it needs them.
    early: SmallVec<[u32; 4]>,
}

struct Itinerary {
    hops: Hops,
    awaited: Option<usize>,
    /// Until the opening is over: what it gives each member in an all-to-all.
    pieces: Option<Vec<(usize, usize)>>,
    departure: Arc<MemberExit>,
}

#[derive(Default)]
pub struct MemberExit {
    /// It is set when a member has taken its last step, to what the root has given it.
    pub gift: OnceLock<Mutex<Payload>>,
    pub applications: Arc<Applications>,
}

/// One member's call.
pub struct MemberCall<'a> {
    pub member: usize,
    pub rank: WorldRank,
    pub context: ContextId,
    pub stamp: Stamp,
    pub plan: &'a Plan,
}

impl Simulation {
    /// The calls of the ranks that have gone on from a collective which some member never entered alike, each rank's earliest
    /// first. That is where they would be on threads.
    pub fn broken_calls(&self, are_nonblocking_included: bool) -> Vec<(WorldRank, CollectiveCall)> {
        let (cluster, mut calls) = (self.cluster.lock(), Vec::new());
        for Meeting { call, attendees, .. } in cluster.meetings.all.values() {
            let is_broken = attendees.iter().any(|attendee| attendee.entry == 0);
            if is_broken && (are_nonblocking_included || !call.signature.nonblocking) {
                let gone = attendees
                    .iter()
                    .enumerate()
                    .filter(|(_, each)| each.entry > 0 && each.itinerary.is_none());
                calls.extend(gone.map(|(member, each)| {
                    (
                        each.entry,
                        call.members.member(member),
                        CollectiveCall { site: each.site, ..call.clone() },
                    )
                }));
            }
        }
        calls.sort_unstable_by_key(|&(entry, ..)| entry);
        calls.into_iter().map(|(_, rank, call)| (rank, call)).collect()
    }

    /// Forgets the collectives that a program has left half done. It has been [settled](Self::settle).
    pub fn recover(&self) {
        self.cluster.lock().meetings = Meetings::default();
    }
}

impl SimulatedCluster {
    /// Starts a member on its way, unless it disagrees with the first. A root's `payload` is taken, if it is for the others.
    pub(super) fn enter(
        &mut self,
        MemberCall { member, rank, context, stamp, plan }: MemberCall,
        payload: &mut Payload,
        call: impl FnOnce() -> CollectiveCall,
    ) -> Option<(MeetingId, Arc<MemberExit>)> {
        let (clock, Meetings { all, by_place, entries }) = (*self.clock(rank), &mut self.meetings);
        let convene = || all.insert(Meeting::new(call(), stamp.digest, plan, payload));
        let id = *by_place.entry((context, stamp.sequence)).or_insert_with(convene);
        let meeting = Some(&mut all[id]).filter(|meeting| meeting.digest == stamp.digest)?;
        let (seat, pieces) =
            (Seat { member, size: meeting.attendees.len() }, meeting.weigh(member, plan, payload));
        let lead = (MOST_AHEAD / seat.size).clamp(2, LEAD) as u64;
        let is_held = stamp.sequence % lead == lead - 1
            && !meeting.call.signature.nonblocking
            && !matches!(plan, Plan::Barrier);
        let opening = meeting.algorithm.opening(seat, Load::Bytes(bytes_of(payload)));
        let hops = if is_held { Box::new(seat.barrier().chain(opening)) } else { opening };
        let departure = MemberExit { gift: OnceLock::new(), applications: Arc::clone(&meeting.applications) };
        let (departure, attendee) = (Arc::new(departure), &mut meeting.attendees[member]);
        *entries += 1;
        (attendee.entry, attendee.site, attendee.is_free) = (*entries, clock.site, clock.is_in_file_access);
        attendee.itinerary =
            Some(Itinerary { hops, awaited: None, pieces: Some(pieces), departure: Arc::clone(&departure) });
        self.proceed(id, member);
        Some((id, departure))
    }

    /// Keeps a member's part until the root has had it.
    pub(super) fn leave_behind(&mut self, id: MeetingId, part: Box<dyn NonblockingCollective>) {
        match self.meetings.all.get_mut(id) {
            Some(meeting) => meeting.left_behind.push(part),
            None => release(part),
        }
    }

    /// A message has reached the member `dest`. It gives that one's rank if it has taken its last step.
    pub(super) fn hear(&mut self, id: MeetingId, source: usize, dest: usize) -> Option<WorldRank> {
        let attendee = &mut self.meetings.all[id].attendees[dest];
        if attendee.itinerary.as_ref().is_some_and(|itinerary| itinerary.awaited == Some(source)) {
            return self.proceed(id, dest);
        }
        attendee.early.push(source as u32);
        None
    }

    fn proceed(&mut self, id: MeetingId, member: usize) -> Option<WorldRank> {
        let rank = self.meetings.all[id].call.members.member(member);
        while let Some(Hop { send, mut receive }) = self.meetings.all[id].next_hop(member) {
            if let Some((dest, load)) = send {
                let meeting = &self.meetings.all[id];
                let Attendee { site, is_free, .. } = meeting.attendees[member];
                let (to, bytes) = (meeting.call.members.member(dest), meeting.bytes(load));
                let arrival = if is_free {
                    self.now
                } else {
                    self.transfer((TransferCause::Collective, site), rank, to, bytes)
                };
                self.agenda
                    .add(EventKey::of_network(arrival), Some(Due::Step(id, member as u32, dest as u32)));
                // A member goes on only when a large array has left it, which it hears of as from itself.
                if bytes >= LARGE && receive.is_none() && !is_free {
                    let left = arrival - self.network.latency(rank, to);
                    self.agenda
                        .add(EventKey::of_network(left), Some(Due::Step(id, member as u32, member as u32)));
                    receive = Some(member);
                }
            }
            let Some(source) = receive else { continue };
            let Attendee { early, itinerary, .. } = &mut self.meetings.all[id].attendees[member];
            match early.iter().position(|&sender| sender as usize == source) {
                Some(position) => _ = early.swap_remove(position),
                None => {
                    itinerary.as_mut()?.awaited = receive;
                    return None;
                }
            }
        }
        if self.meetings.all[id].dismiss(member) {
            let Meeting { call, left_behind, .. } = self.meetings.all.remove(id)?;
            self.meetings.by_place.remove(&(call.comm.context, call.sequence));
            left_behind.into_iter().for_each(release);
        }
        Some(rank)
    }
}

impl Meeting {
    fn new(call: CollectiveCall, digest: u64, plan: &Plan, payload: &Payload) -> Meeting {
        let (size, (findings, gifts, left_behind)) = (call.members.size(), Default::default());
        let (algorithm, attendees) =
            (Algorithm::of(plan, payload, size), iter::repeat_with(Attendee::default).take(size).collect());
        Meeting {
            call,
            digest,
            algorithm,
            findings,
            sizes: vec![0; size],
            gifts,
            attendees,
            unfinished: size,
            applications: Arc::default(),
            left_behind,
        }
    }

    /// Notes the sizes of what a member has brought. It gives the bytes that it has for each member, in an all-to-all.
    fn weigh(&mut self, member: usize, plan: &Plan, payload: &mut Payload) -> Vec<(usize, usize)> {
        let (size, mut pieces) = (self.attendees.len(), Vec::new());
        match (plan, &*payload) {
            (&Plan::Broadcast { root, .. } | &Plan::Scatter { root }, _) if root != member => {}
            (Plan::Broadcast { .. }, _) => {
                self.findings.broadcast = Elements::of(payload).filter(|_| size > FEW);
                if self.findings.broadcast.is_none() {
                    self.add(member, bytes_of(payload));
                }
                self.gifts = vec![std::mem::take(payload)];
            }
            (Plan::Scatter { .. }, _) => {
                let pieces = std::mem::take(payload).cut(size);
                pieces.iter().enumerate().for_each(|(member, piece)| self.add(member, piece.data_size()));
                self.gifts = pieces.into_iter().map(Payload::from).collect();
            }
            (Plan::AllToAll(exchange), Payload::Parts(parts)) => {
                let sizes = exchange.sources.clone().zip(parts.data_sizes(exchange.sources.len()));
                pieces.extend(sizes.filter(|&(_, bytes)| bytes > 0));
            }
            (_, Payload::Addressed(values)) => {
                pieces.extend(values.iter().map(|(dest, value)| (*dest, data_size(value.as_ref()))))
            }
            (Plan::Inter(plan), Payload::Pieces(pieces)) => {
                if plan.is_rooted() && pieces[0].value.get() == Some(ROOT) {
                    self.findings.root.get_or_insert(member);
                }
                self.add(member, pieces[1..].iter().map(Piece::data_size).sum());
            }
            _ => self.add(member, bytes_of(payload)),
        }
        self.findings.most_bytes = self.findings.most_bytes.max(pieces.iter().map(|(_, bytes)| bytes).sum());
        pieces
    }

    fn next_hop(&mut self, member: usize) -> Option<Hop> {
        let seat = Seat { member, size: self.attendees.len() };
        let itinerary = self.attendees[member].itinerary.as_mut()?;
        itinerary.hops.next().or_else(|| {
            itinerary.hops = self.algorithm.sequel(seat, &self.findings, itinerary.pieces.take()?)?;
            itinerary.hops.next()
        })
    }

    /// A member has taken its last step. It says whether all have.
    fn dismiss(&mut self, member: usize) -> bool {
        let gift = match self.algorithm {
            Algorithm::Scatter { .. } => std::mem::take(&mut self.gifts[member]),
            _ => self.gifts.first().cloned().unwrap_or_default(),
        };
        self.attendees[member]
            .itinerary
            .take()
            .map(|itinerary| itinerary.departure.gift.set(Mutex::new(gift)));
        self.unfinished -= 1;
        self.unfinished == 0
    }

    fn add(&mut self, mut member: usize, bytes: usize) {
        while let Some(sum) = self.sizes.get_mut(member) {
            *sum += bytes;
            member |= member + 1;
        }
    }

    /// Those of the members before `end`, which may be up to twice the size.
    fn bytes_before(&self, end: usize) -> usize {
        let size = self.sizes.len();
        if end > size {
            return self.bytes_before(size) + self.bytes_before(end - size);
        }
        let ends = iter::successors(Some(end), |end| Some(end & end.checked_sub(1)?));
        ends.filter_map(|end| Some(self.sizes[end.checked_sub(1)?])).sum()
    }

    fn bytes(&self, load: Load) -> usize {
        match load {
            Load::Bytes(bytes) => bytes,
            Load::Of(members) => self.bytes_before(members.end) - self.bytes_before(members.start),
            Load::Share(member, [part, whole]) => self.bytes(Load::Of(member..member + 1)) / whole * part,
        }
    }
}

fn bytes_of(payload: &Payload) -> usize {
    if let Payload::Value(value) = payload { data_size(value.as_ref()) } else { 0 }
}

/// The operands of a round are let go once all its members have left it. Only the root hears of a failure.
fn release(mut part: Box<dyn NonblockingCollective>) {
    if part.is_done() {
        drop(part.finish());
    }
}
