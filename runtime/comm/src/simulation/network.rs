//! When a message arrives: each node has one link out and one link in, and each carries one message at a time.

use rustc_hash::FxHashMap;
use spmd_abi::Site;

use super::machine::Wire;
use super::{Machine, Time};
use crate::WorldRank;

pub struct SimulatedNetwork {
    machine: Machine,
    /// The first node of each world.
    worlds: Vec<usize>,
    nodes: Vec<Links>,
    /// Within a node, where a short message could overtake a long one: when the last from each rank to each arrives.
    latest: FxHashMap<(WorldRank, WorldRank), Time>,
    /// How many more transfers the log has room for.
    pub room: usize,
    pub log: Vec<ImplicitMessage>,
}

/// From when each is free.
#[derive(Clone, Copy, Default)]
struct Links {
    outward: Time,
    inward: Time,
}

/// A message that the program has not sent itself.
pub struct ImplicitMessage {
    pub cause: TransferCause,
    pub site: Site,
    pub from: WorldRank,
    pub to: WorldRank,
    pub bytes: usize,
    pub sent: Time,
    pub arrived: Time,
}

#[derive(Clone, Copy)]
pub enum TransferCause {
    Collective,
    Access,
}

impl SimulatedNetwork {
    pub fn new(machine: Machine) -> SimulatedNetwork {
        let (worlds, nodes, latest, room, log) = Default::default();
        SimulatedNetwork { machine, worlds, nodes, latest, room, log }
    }

    /// Ranks come in their order. Each world begins on a new node.
    pub fn connect(&mut self, rank: WorldRank) {
        self.worlds.resize(rank.spawn() + 1, self.nodes.len());
        self.nodes.resize(self.node(rank) + 1, Links::default());
    }

    pub fn node(&self, rank: WorldRank) -> usize {
        self.worlds[rank.spawn()] + rank.local() / self.machine.cores
    }

    pub fn latency(&self, from: WorldRank, to: WorldRank) -> Time {
        if self.node(from) == self.node(to) { self.machine.node } else { self.machine.network }.latency
    }

    /// Reserves the links for a message that is sent `now`, and gives when it arrives.
    pub fn carry(&mut self, now: Time, from: WorldRank, to: WorldRank, bytes: usize) -> Time {
        let (source, target) = (self.node(from), self.node(to));
        if source != target {
            let start = now.max(self.nodes[source].outward).max(self.nodes[target].inward);
            let end = start + self.machine.network.passage(bytes);
            (self.nodes[source].outward, self.nodes[target].inward) = (end, end);
            return end + self.machine.network.latency;
        }
        let wire @ Wire { latency, bandwidth } = self.machine.node;
        let arrival = now + latency + wire.passage(bytes);
        if bandwidth.is_infinite() {
            return arrival;
        }
        if self.latest.len() == self.latest.capacity() {
            self.latest.retain(|_, arrival| *arrival > now);
            self.latest.reserve(self.latest.len() + 64);
        }
        let latest = self.latest.entry((from, to)).or_default();
        *latest = arrival.max(*latest);
        *latest
    }

    pub fn keep(&mut self, transfer: ImplicitMessage) {
        if self.room > 0 {
            self.room -= 1;
            self.log.push(transfer);
        }
    }
}
