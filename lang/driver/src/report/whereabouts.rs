//! Says where every rank is and what it waits for, in a deadlock or when a run is stopped from outside.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use spmd_runtime::report::{Gathering, Label, Peer, Wait};
use spmd_runtime::{Context, RankState, Snapshot};
use spmd_syntax::Span;

use super::crowd::Crowd;
use super::draft::Draft;
use super::scene::{Origin, Place, Scene, is_world, origin, owner};
use super::words::{self, distinct};
use super::{Ranks, peers};

/// A snapshot, ready for look-ups.
pub(super) struct Whereabouts<'a> {
    pub scene: Scene<'a>,
    pub snapshot: &'a Snapshot,
    gatherings: HashMap<Context, &'a Gathering>,
}

/// A rank that has begun and not ended. It is running if it waits for nothing.
struct Stand<'a> {
    place: Place,
    wait: Option<&'a Wait>,
    /// The line that began the request that it waits for, and how many others would do as well.
    request: Option<(Option<Span>, usize)>,
}

/// What is said of a wait that cannot be said of several at once.
type Likeness<'a> = (Discriminant<Wait>, Option<Origin<'a>>, &'static str, [bool; 2]);

/// What a rank waits for. For requests it is what the first one waits for.
pub(super) fn awaited(state: &RankState) -> Option<&Wait> {
    let RankState::Waiting(_, wait) = state else { return None };
    match &**wait {
        Wait::Requests(requests) => requests.first().map(|request| &request.wait),
        Wait::Turn => None,
        wait => Some(wait),
    }
}

impl<'a> Whereabouts<'a> {
    pub fn new(scene: Scene<'a>, snapshot: &'a Snapshot) -> Whereabouts<'a> {
        let gatherings = snapshot.census.collectives.iter();
        let gatherings = gatherings.map(|gathering| (gathering.calls[0].1.comm.context, gathering)).collect();
        Whereabouts { scene, snapshot, gatherings }
    }

    /// The earliest collective on a communicator that is not complete.
    pub fn gathering(&self, comm: &Label) -> Option<&'a Gathering> {
        self.gatherings.get(&comm.context).copied()
    }

    pub fn ranks(&self, keep: impl Fn(&RankState) -> bool) -> Ranks {
        self.snapshot
            .ranks
            .iter()
            .enumerate()
            .filter(|(_, state)| keep(state))
            .map(|(rank, _)| rank)
            .collect()
    }

    /// Labels the ranks that have a position, and leaves room for `spare` more labels.
    pub fn label(&self, draft: &mut Draft, spare: usize) {
        let stands = self.snapshot.ranks.iter().enumerate();
        let stands = stands.filter_map(|(rank, state)| Some((rank, self.stand(state)?)));
        let crowds = Crowd::gather(stands, |stand| (stand.place, stand.request, stand.wait.map(likeness)));
        draft.crowds(&crowds, spare, |crowd| {
            let Stand { place, request, .. } = *crowd.first();
            let request = match request {
                Some((_, others @ 1..)) => format!(", or for {}", words::count(others, "other request")),
                Some((Some(span), _)) => format!(", as requested on {}", self.scene.line(span, place.span)),
                _ => String::new(),
            };
            (place.span, format!("{}{request}{}", self.sentence(crowd), self.scene.called_from(place)))
        });
    }

    fn stand(&self, state: &'a RankState) -> Option<Stand<'a>> {
        let (position, request) = match state {
            RankState::NotStarted | RankState::Finished => return None,
            RankState::Running(position) | RankState::Failed(position, _) => (position, None),
            RankState::Waiting(position, wait) => match &**wait {
                Wait::Requests(requests) => (
                    position,
                    requests.first().map(|first| (self.scene.span(first.site), requests.len() - 1)),
                ),
                _ => (position, None),
            },
        };
        Some(Stand { place: self.scene.place(position), wait: awaited(state), request })
    }

    fn sentence(&self, crowd: &Crowd<Stand>) -> String {
        let (scene, ranks, here) = (self.scene, &crowd.ranks, crowd.first().place.span);
        let waits = || crowd.items().filter_map(|stand| stand.wait);
        let on = |comm, operation| scene.on(comm, owner(operation), here);
        let what = match crowd.first().wait {
            None | Some(Wait::Turn | Wait::Requests(_)) => {
                return ranks.subject("is running here", "are running here");
            }
            Some(Wait::Sleep) => return ranks.subject("sleeps here", "sleep here"),
            Some(Wait::Input) => "for a line of standard input".into(),
            Some(Wait::Receive { comm, source, tag, .. }) => {
                let tags = tag.map(|_| format!(" with {}", words::tags(waits().filter_map(tag_of))));
                let source = source.map_or("any rank".into(), |_| self.peers(crowd, comm));
                format!("for a message{} from {source}{}", tags.unwrap_or_default(), on(comm, ""))
            }
            Some(Wait::Send { comm, .. }) => {
                format!("for {} to receive{}", self.peers(crowd, comm), on(comm, ""))
            }
            Some(Wait::Collective(call)) => {
                let missing = if call.neighbors.is_empty() {
                    self.absent(crowd)
                } else {
                    Some(self.peers(crowd, &call.comm))
                };
                let missing = missing.map(|ranks| format!(" for {ranks}")).unwrap_or_default();
                format!(
                    "in {}{}{missing}",
                    words::operation(&call.signature),
                    on(&call.comm, call.signature.operation)
                )
            }
            Some(Wait::Partner { operation, comm, .. }) => {
                let step = match *operation {
                    "start" => "open a `post` block".into(),
                    "post" => "finish a `start` block".into(),
                    operation => format!("call `{operation}`"),
                };
                format!("for {} to {step}{}", self.peers(crowd, comm), on(comm, operation))
            }
            Some(Wait::Lock { window, target, .. }) => {
                let target = target.map_or("every rank".into(), |_| self.peers(crowd, window));
                format!("to lock {target} of {}", scene.name(window, "window", here))
            }
        };
        format!("{} {what}", ranks.subject("waits", "wait"))
    }

    /// Whom a crowd waits for, as world ranks, and also as the program numbers them if that differs.
    fn peers(&self, crowd: &Crowd<Stand>, comm: &Label) -> String {
        let pairs = || {
            let waits = crowd.members.iter().filter_map(|(rank, stand)| Some((*rank, stand.wait?)));
            waits.flat_map(|(rank, wait)| peers_of(wait).iter().map(move |peer| (rank, *peer)))
        };
        let world = pairs().map(|(rank, peer)| (rank, peer.world.index()));
        let described = peers::describe(world, Some(self.snapshot.ranks.len()));
        match distinct(pairs().map(|(_, peer)| peer.rank))[..] {
            [local] if !is_world(comm) && pairs().any(|(_, peer)| peer.world.index() != local) => {
                format!("{described}, which is rank {local}")
            }
            _ => described,
        }
    }

    /// Those that have yet to join the collectives that a crowd is in.
    fn absent(&self, crowd: &Crowd<Stand>) -> Option<String> {
        let contexts = distinct(crowd.items().filter_map(|stand| Some(comm_of(stand.wait?)?.context)));
        let gatherings = contexts.iter().filter_map(|context| self.gatherings.get(context));
        let absent: Ranks =
            gatherings.flat_map(|gathering| &gathering.absent).map(|rank| rank.index()).collect();
        (!absent.is_empty()).then(|| absent.to_string())
    }
}

/// The ranks that a wait names.
pub(super) fn peers_of(wait: &Wait) -> &[Peer] {
    match wait {
        Wait::Receive { source: peer, .. } | Wait::Lock { target: peer, .. } => peer.as_slice(),
        Wait::Send { dest: peer, .. } | Wait::Partner { peer, .. } => std::slice::from_ref(peer),
        Wait::Collective(call) => &call.neighbors,
        Wait::Requests(_) | Wait::Sleep | Wait::Input | Wait::Turn => &[],
    }
}

fn comm_of(wait: &Wait) -> Option<&Label> {
    match wait {
        Wait::Receive { comm, .. } | Wait::Send { comm, .. } | Wait::Partner { comm, .. } => Some(comm),
        Wait::Lock { window, .. } => Some(window),
        Wait::Collective(call) => Some(&call.comm),
        Wait::Requests(_) | Wait::Sleep | Wait::Input | Wait::Turn => None,
    }
}

fn tag_of(wait: &Wait) -> Option<u16> {
    if let Wait::Receive { tag, .. } = wait { *tag } else { None }
}

fn likeness(wait: &Wait) -> Likeness<'_> {
    let operation = match wait {
        Wait::Collective(call) => call.signature.operation,
        Wait::Partner { operation, .. } => operation,
        _ => "",
    };
    (
        discriminant(wait),
        comm_of(wait).map(origin),
        operation,
        [peers_of(wait).is_empty(), tag_of(wait).is_none()],
    )
}
