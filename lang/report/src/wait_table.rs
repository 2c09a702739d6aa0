//! Says where every rank is and what it waits for, in a deadlock or when a run is stopped from outside.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use spmd_abi::Operation;
use spmd_run::report::{CommLabel, Peer, UnfinishedCollective, Wait};
use spmd_run::{ContextId, RankState, Snapshot};
use spmd_syntax::Span;

use super::builder::ReportBuilder;
use super::rank_class::RankClass;
use super::source_map::{CommKey, RankPlace, SourceMap, comm_key};
use super::words::{self, distinct};
use super::{Ranks, peers};

/// A snapshot, ready for look-ups.
pub(crate) struct WaitTable<'a> {
    pub map: SourceMap<'a>,
    pub snapshot: &'a Snapshot,
    all_pending: HashMap<ContextId, &'a UnfinishedCollective>,
}

/// A rank that has begun and not ended. It is running if it waits for nothing.
struct ActiveRank<'a> {
    place: RankPlace,
    wait: Option<&'a Wait>,
    /// The line that began the request that it waits for, and how many others would do as well.
    request: Option<(Option<Span>, usize)>,
}

/// What is said of a wait that cannot be said of several at once.
type WaitKey<'a> = (Discriminant<Wait>, Option<CommKey<'a>>, Option<Operation>, [bool; 2]);

/// What a rank waits for. For requests it is what the first one waits for.
pub(crate) fn awaited(state: &RankState) -> Option<&Wait> {
    let RankState::Waiting(_, wait) = state else { return None };
    match &**wait {
        Wait::Requests(requests) => requests.first().map(|request| &request.wait),
        Wait::Turn => None,
        wait => Some(wait),
    }
}

impl<'a> WaitTable<'a> {
    pub fn new(map: SourceMap<'a>, snapshot: &'a Snapshot) -> WaitTable<'a> {
        let all_pending = snapshot.census.collectives.iter();
        let all_pending = all_pending.map(|pending| (pending.calls[0].1.comm.context, pending)).collect();
        WaitTable { map, snapshot, all_pending }
    }

    /// The earliest collective on a communicator that is not complete.
    pub fn pending(&self, comm: &CommLabel) -> Option<&'a UnfinishedCollective> {
        self.all_pending.get(&comm.context).copied()
    }

    pub fn ranks(&self, keep: impl Fn(&RankState) -> bool) -> Ranks {
        self.snapshot.ranks.iter().filter(|(_, state)| keep(state)).map(|(rank, _)| rank).collect()
    }

    /// Labels the ranks that have a position, and leaves room for `spare` more labels.
    pub fn label(&self, report: &mut ReportBuilder, spare: usize) {
        let actives =
            self.snapshot.ranks.iter().filter_map(|(rank, state)| Some((rank, self.active(state)?)));
        let classes =
            RankClass::by(actives, |active| (active.place, active.request, active.wait.map(wait_key)));
        report.classes(&classes, spare, |class| {
            let ActiveRank { place, request, .. } = *class.first();
            let request = match request {
                Some((_, others @ 1..)) => format!(", or for {}", words::count(others, "other request")),
                Some((Some(span), _)) => format!(" (begun on {})", self.map.line(span, place.span)),
                _ => String::new(),
            };
            (place.span, format!("{}{request}{}", self.sentence(class), self.map.called_from(place)))
        });
    }

    fn active(&self, state: &'a RankState) -> Option<ActiveRank<'a>> {
        let (position, request) = match state {
            RankState::NotStarted | RankState::Finished => return None,
            RankState::Running(position) | RankState::Failed(position, _) => (position, None),
            RankState::Waiting(position, wait) => match &**wait {
                Wait::Requests(requests) => {
                    (position, requests.first().map(|first| (self.map.span(first.site), requests.len() - 1)))
                }
                _ => (position, None),
            },
        };
        Some(ActiveRank { place: self.map.place(position), wait: awaited(state), request })
    }

    fn sentence(&self, class: &RankClass<ActiveRank>) -> String {
        let (map, ranks, here) = (self.map, &class.ranks, class.first().place.span);
        let waits = || class.items().filter_map(|active| active.wait);
        let on = |comm, operation: Operation| map.on(comm, operation.owner(), here);
        let what = match class.first().wait {
            None | Some(Wait::Turn | Wait::Requests(_)) => {
                return ranks.subject("is running here", "are running here");
            }
            Some(Wait::Sleep) => return ranks.subject("sleeps here", "sleep here"),
            Some(Wait::Input) => "for a line of standard input".into(),
            Some(Wait::Receive { comm, source, tag, .. }) => {
                let (source, on) = source.map_or_else(
                    || ("any rank".into(), on(comm, Operation::Recv)),
                    |_| self.peers(class, comm, Operation::Recv),
                );
                let tags = tag.map(|_| format!(", with {}", words::tags(waits().filter_map(tag_of))));
                format!("for a message from {source}{}{on}", tags.unwrap_or_default())
            }
            Some(Wait::Send { comm, .. }) => {
                let (dest, on) = self.peers(class, comm, Operation::Send);
                format!("for {dest} to receive{on}")
            }
            Some(Wait::Collective(call)) => {
                let missing = self.missing(class);
                let missing = if missing.is_empty() { String::new() } else { format!(" for {missing}") };
                format!("in {}{missing}{}", map.operation(call), on(&call.comm, call.signature.operation))
            }
            Some(Wait::Partner { operation, comm, .. }) => {
                let step = match *operation {
                    Operation::Start => "open a `post` block".into(),
                    Operation::Post => "finish a `start` block".into(),
                    operation => format!("call `{operation}`"),
                };
                let (partner, on) = self.peers(class, comm, *operation);
                format!("for {partner} to {step}{on}")
            }
            Some(Wait::Port { operation, port }) => {
                let other =
                    if *operation == Operation::Accept { Operation::Connect } else { Operation::Accept };
                let is_one_port = waits().all(|wait| Some(wait) == class.first().wait);
                let port = if is_one_port { format!("the port {port:?}") } else { "their ports".into() };
                format!("for another group to call `{other}` with {port}")
            }
            Some(Wait::Lock { window, target, .. }) => {
                let (target, on) = target.map_or_else(
                    || ("every rank".into(), on(window, Operation::Lock)),
                    |_| self.peers(class, window, Operation::Lock),
                );
                format!("to lock {target}{on}")
            }
        };
        format!("{} {what}", ranks.subject("waits", "wait"))
    }

    /// Whom a class waits for, and the end of the sentence, which names the communicator if the first part does not.
    fn peers(
        &self,
        class: &RankClass<ActiveRank>,
        comm: &CommLabel,
        operation: Operation,
    ) -> (String, String) {
        let (noun, here) = (operation.owner(), class.first().place.span);
        let pairs = || {
            let waits = class.members.iter().filter_map(|(rank, active)| Some((*rank, active.wait?)));
            waits.flat_map(|(rank, wait)| peers_of(wait).iter().map(move |peer| (rank, *peer)))
        };
        match distinct(pairs().map(|(_, peer)| peer.rank))[..] {
            // The program calls the peer by another number than the report does, so both are given.
            [local] if pairs().any(|(_, peer)| peer.world.local() != local) => {
                let world: Ranks = pairs().map(|(_, peer)| peer.world.index()).collect();
                let name = self.map.name(comm, noun, here);
                (format!("rank {local} of {name} (world {world})"), String::new())
            }
            _ => {
                let world = pairs().map(|(rank, peer)| (rank, peer.world.index()));
                (peers::describe(world, Some(self.snapshot)), self.map.on(comm, noun, here))
            }
        }
    }

    /// Those that have yet to join the collectives that a class is in, or to answer as neighbours.
    fn missing(&self, class: &RankClass<ActiveRank>) -> Ranks {
        let waits = || class.items().filter_map(|active| active.wait);
        let neighbors: Ranks = waits().flat_map(peers_of).map(|peer| peer.world.index()).collect();
        if !neighbors.is_empty() {
            return neighbors;
        }
        let contexts = distinct(waits().filter_map(comm_of).map(|comm| comm.context));
        let all_pending = contexts.iter().filter_map(|context| self.all_pending.get(context));
        all_pending.flat_map(|pending| &pending.absent).map(|rank| rank.index()).collect()
    }
}

/// The ranks that a wait names.
pub(crate) fn peers_of(wait: &Wait) -> &[Peer] {
    match wait {
        Wait::Receive { source: peer, .. } | Wait::Lock { target: peer, .. } => peer.as_slice(),
        Wait::Send { dest: peer, .. } | Wait::Partner { peer, .. } => std::slice::from_ref(peer),
        Wait::Collective(call) => &call.neighbors,
        Wait::Port { .. } | Wait::Requests(_) | Wait::Sleep | Wait::Input | Wait::Turn => &[],
    }
}

fn comm_of(wait: &Wait) -> Option<&CommLabel> {
    match wait {
        Wait::Receive { comm, .. } | Wait::Send { comm, .. } | Wait::Partner { comm, .. } => Some(comm),
        Wait::Lock { window, .. } => Some(window),
        Wait::Collective(call) => Some(&call.comm),
        Wait::Port { .. } | Wait::Requests(_) | Wait::Sleep | Wait::Input | Wait::Turn => None,
    }
}

fn tag_of(wait: &Wait) -> Option<u16> {
    if let Wait::Receive { tag, .. } = wait { *tag } else { None }
}

fn wait_key(wait: &Wait) -> WaitKey<'_> {
    let operation = match wait {
        Wait::Collective(call) => Some(call.signature.operation),
        Wait::Partner { operation, .. } | Wait::Port { operation, .. } => Some(*operation),
        _ => None,
    };
    let wildcards = [peers_of(wait).is_empty(), tag_of(wait).is_none()];
    (discriminant(wait), comm_of(wait).map(comm_key), operation, wildcards)
}
