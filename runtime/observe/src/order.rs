//! Carries vector clocks along messages, collectives and locks.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::FxHashMap;
use spmd_comm::observer::{CollectiveId, Event};
use spmd_comm::transport::Lock;
use spmd_comm::{ContextId, Envelope, MessageLane, WorldRank};

use crate::clock::VectorClock;

/// The clocks that are on their way from one rank to another.
#[derive(Default)]
pub struct Order {
    /// Whether a collective orders all its members, as it does on threads, and not only along its flow of data.
    collectives_synchronise: bool,
    /// No queue is empty.
    messages: FxHashMap<Channel, VecDeque<VectorClock>>,
    /// The messages that posted receives have, by rank and request.
    matched: FxHashMap<(WorldRank, u64), VectorClock>,
    collectives: FxHashMap<CollectiveId, MemberClocks>,
    /// For each member that has yet to leave: its index, and those of the members that it hears from.
    participants: FxHashMap<(WorldRank, CollectiveId), (usize, Range<usize>)>,
    locks: FxHashMap<ContextId, Releases>,
}

/// Messages that agree in this are matched in the order in which they were sent.
#[derive(Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Channel {
    context: ContextId,
    lane: MessageLane,
    tag: u16,
    sender: WorldRank,
    dest: WorldRank,
}

struct MemberClocks {
    /// What each member came with. On threads, none leaves before all have come.
    clocks: Vec<VectorClock>,
    /// Of the ranges that members have asked for, apart from the prefixes.
    joins: FxHashMap<Range<usize>, VectorClock>,
    /// Entry i is the join of the members up to i, as far as a scan has needed them.
    prefixes: Vec<VectorClock>,
    remaining: usize,
}

/// What the holders of one window's locks knew when they let go.
#[derive(Default)]
struct Releases {
    /// `None` stands for any target.
    exclusive: FxHashMap<Option<usize>, VectorClock>,
    /// `None` stands for `lock_all`.
    shared: FxHashMap<Option<usize>, VectorClock>,
}

impl Order {
    pub fn with_synchronising_collectives() -> Order {
        Order { collectives_synchronise: true, ..Order::default() }
    }

    /// Whether the event hands the rank's clock to others.
    pub fn releases(event: &Event) -> bool {
        matches!(event, Event::Sending { .. } | Event::Entering { .. } | Event::Unlocking(..))
    }

    /// Passes on the rank's clock, or adds to it what the event tells the rank.
    pub fn follow(&mut self, rank: WorldRank, clock: &mut VectorClock, event: &Event) {
        match *event {
            Event::Sending { envelope, dest, .. } => {
                self.messages.entry(Channel::new(envelope, dest)).or_default().push_back(clock.clone());
            }
            Event::Received(envelope) => clock.join(&self.take(envelope, rank)),
            Event::Probed(envelope) => {
                let queue = self.messages.get(&Channel::new(envelope, rank));
                queue.and_then(VecDeque::front).into_iter().for_each(|sent| clock.join(sent));
            }
            Event::Completed(request) => {
                clock.join(&self.matched.remove(&(rank, request)).unwrap_or_default())
            }
            Event::Entering { id, members, index, ref sources, .. } => {
                let size = members.size();
                let arrivals = self.collectives.entry(id).or_insert_with(|| MemberClocks::new(size));
                arrivals.clocks[index] = clock.clone();
                let sources = if self.collectives_synchronise { 0..size } else { sources.clone() };
                self.participants.insert((rank, id), (index, sources));
            }
            Event::Left(id) => self.leave(rank, clock, id),
            Event::Locked(window, lock) => self.locks.entry(window).or_default().acquire(lock, clock),
            Event::Unlocking(window, lock) => self.locks.entry(window).or_default().release(lock, clock),
            Event::Freed(window) => _ = self.locks.remove(&window),
            _ => {}
        }
    }

    pub fn matched(&mut self, rank: WorldRank, envelope: &Envelope, request: u64) {
        let sent = self.take(envelope, rank);
        self.matched.insert((rank, request), sent);
    }

    fn take(&mut self, envelope: &Envelope, dest: WorldRank) -> VectorClock {
        let Entry::Occupied(mut queue) = self.messages.entry(Channel::new(envelope, dest)) else {
            return VectorClock::default();
        };
        let sent = queue.get_mut().pop_front().unwrap_or_default();
        if queue.get().is_empty() {
            queue.remove();
        }
        sent
    }

    fn leave(&mut self, rank: WorldRank, clock: &mut VectorClock, id: CollectiveId) {
        let Some((index, sources)) = self.participants.remove(&(rank, id)) else { return };
        let Entry::Occupied(mut entry) = self.collectives.entry(id) else { return };
        let arrivals = entry.get_mut();
        let is_included = sources.contains(&index) && clock.is(&arrivals.clocks[index]);
        let heard = arrivals.join(sources);
        // A join would find the same, but only after comparing all entries, on every member.
        if is_included {
            *clock = heard
        } else {
            clock.join(&heard)
        }
        arrivals.remaining -= 1;
        if arrivals.remaining == 0 {
            entry.remove();
        }
    }
}

impl Channel {
    pub fn new(&Envelope { context, lane, tag, sender, .. }: &Envelope, dest: WorldRank) -> Channel {
        Channel { context, lane, tag, sender, dest }
    }
}

impl MemberClocks {
    fn new(size: usize) -> MemberClocks {
        let (joins, prefixes) = Default::default();
        MemberClocks { clocks: vec![VectorClock::default(); size], joins, prefixes, remaining: size }
    }

    fn join(&mut self, members: Range<usize>) -> VectorClock {
        if members.start > 0 || members.is_empty() || members.end == self.clocks.len() {
            let clocks = self.clocks[members.clone()].iter();
            return self.joins.entry(members).or_insert_with(|| VectorClock::join_all(clocks)).clone();
        }
        for member in self.prefixes.len()..members.end {
            let mut prefix = self.prefixes.last().cloned().unwrap_or_default();
            prefix.join(&self.clocks[member]);
            self.prefixes.push(prefix);
        }
        self.prefixes[members.end - 1].clone()
    }
}

impl Releases {
    fn acquire(&self, lock: Lock, clock: &mut VectorClock) {
        self.exclusive.get(&lock.target()).into_iter().for_each(|earlier| clock.join(earlier));
        if let Lock::Exclusive(target) = lock {
            let readers = [Some(target), None].into_iter().filter_map(|target| self.shared.get(&target));
            readers.for_each(|earlier| clock.join(earlier));
        }
    }

    fn release(&mut self, lock: Lock, clock: &VectorClock) {
        if let Lock::Exclusive(target) = lock {
            // The holder has heard from all before it.
            self.exclusive.insert(Some(target), clock.clone());
            self.exclusive.entry(None).or_default().join(clock);
        } else {
            self.shared.entry(lock.target()).or_default().join(clock);
        }
    }
}
