//! The messages of one member in a collective: those of `spmd-coll`'s schedules, as the cluster back end chooses them for processes
//! of one rank each.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use spmd_coll::moving::{self, dissemination, hops, pairwise};
use spmd_coll::{Action, LARGE, ROUTED, Schedule, Slices, Step, Transfer, subtrees};
use spmd_value::{Array, OpKernel};

use crate::transport::{InterPlan, Payload, Plan};
use crate::{Operator, block};

/// A member first sends, without waiting, and then receives.
pub struct Hop {
    pub send: Option<(usize, Load)>,
    pub receive: Option<usize>,
}

/// How long a message is. What it depends on is known by the time that it is sent.
#[derive(Clone)]
pub enum Load {
    Bytes(usize),
    /// Those of these members' operands or pieces. Members from the size on stand for the first ones again.
    Of(Range<usize>),
    /// This fraction of one member's.
    Share(usize, [usize; 2]),
}

pub type Hops = Box<dyn Iterator<Item = Hop> + Send>;

/// What the choice of an algorithm needs of a plan. It is that of the first member to come, so all take steps that fit.
pub enum Algorithm {
    Barrier,
    Broadcast {
        root: usize,
    },
    Scatter {
        root: usize,
    },
    Gather {
        root: Option<usize>,
    },
    /// It is sparse if it is always routed.
    AllToAll {
        is_sparse: bool,
    },
    Reduce {
        root: Option<usize>,
        sliced: Option<Elements>,
    },
    /// Each member keeps the elements from its edge to the next.
    ReduceScatter {
        sliced: Elements,
        edges: Arc<[usize]>,
    },
    Scan,
    Inter {
        sides: [Range<usize>; 2],
        has_claims: bool,
        collect: Option<Box<Algorithm>>,
        spread: Option<Box<Algorithm>>,
    },
}

/// Of a large plain array.
#[derive(Clone, Copy)]
pub struct Elements {
    count: usize,
    size: usize,
}

/// What the members that have come so far have brought, beside the sizes of their operands.
#[derive(Default)]
pub struct Contributions {
    /// What the root broadcasts, if it is large.
    pub broadcast: Option<Elements>,
    /// The most that one member gives to an all-to-all.
    pub most_bytes: usize,
    /// The member of an inter-communicator that is the root.
    pub root: Option<usize>,
}

/// One member's place in a collective.
#[derive(Clone, Copy)]
pub struct Seat {
    pub member: usize,
    pub size: usize,
}

impl Elements {
    pub fn of(payload: &Payload) -> Option<Elements> {
        let Payload::Value(value) = payload else { return None };
        let array =
            value.as_array().filter(|array| array.byte_length() >= LARGE && Array::is_plain(array.ty()))?;
        Some(Elements { count: array.count(), size: array.element().size })
    }

    fn load(self, transfer: &Transfer) -> Load {
        Load::Bytes(transfer.elements.len() * self.size)
    }
}

impl Algorithm {
    pub fn of(plan: &Plan, payload: &Payload, size: usize) -> Algorithm {
        let sliced = |op| {
            let has_kernel = |_: &_| {
                payload.value().as_array().and_then(|array| OpKernel::new(op, array.element())).is_some()
            };
            Elements::of(payload).filter(has_kernel)
        };
        match *plan {
            Plan::Barrier | Plan::Allocate { .. } | Plan::Free => Algorithm::Barrier,
            Plan::Broadcast { root, .. } | Plan::Bridge { leader: root } => Algorithm::Broadcast { root },
            Plan::Scatter { root } => Algorithm::Scatter { root },
            Plan::Gather { root, .. } => Algorithm::Gather { root: Some(root) },
            Plan::Allgather(_) | Plan::Split { .. } => Algorithm::Gather { root: None },
            Plan::AllToAll(_) => Algorithm::AllToAll { is_sparse: false },
            Plan::SparseExchange => Algorithm::AllToAll { is_sparse: true },
            Plan::Reduce { root, op: Operator::BuiltIn(op) } => {
                Algorithm::Reduce { root, sliced: sliced(op) }
            }
            Plan::Reduce { root, .. } => Algorithm::Reduce { root, sliced: None },
            Plan::ReduceScatter { op, ref counts, .. } => {
                let Some(sliced) = sliced(op) else { return Algorithm::Reduce { root: None, sliced: None } };
                let count = |member| {
                    counts
                        .as_ref()
                        .map_or(block(sliced.count, size, member).len(), |counts| counts[member] as usize)
                };
                let ends = (0..size).scan(0, |end, member| {
                    *end += count(member);
                    Some(*end)
                });
                Algorithm::ReduceScatter { sliced, edges: iter::once(0).chain(ends).collect() }
            }
            Plan::Scan { .. } => Algorithm::Scan,
            Plan::Inter(ref plan) => Algorithm::across(plan),
        }
    }

    fn across(plan: &InterPlan) -> Algorithm {
        let [collect, spread] = [&plan.collect, &plan.spread]
            .map(|step| Some(Box::new(Algorithm::of(step.as_ref()?, &Payload::Empty, 0))));
        Algorithm::Inter { sides: plan.sides_of(0), has_claims: plan.has_claims(), collect, spread }
    }

    /// The steps that a member can take before it has heard from anybody. `own` is the load of its operand.
    pub fn opening(&self, seat: Seat, own: Load) -> Hops {
        let Seat { member, size } = seat;
        match *self {
            Algorithm::Barrier => seat.barrier(),
            // The load is what the meeting has as the root's: none, if only an outline goes down the tree.
            Algorithm::Broadcast { root } => {
                hops_of(moving::scatter(member, size, root), move |_| Load::Of(root..root + 1))
            }
            Algorithm::Scatter { root } => hops_of(moving::scatter(member, size, root), items),
            Algorithm::Gather { root: Some(root) } => hops_of(moving::gather(member, size, root), items),
            Algorithm::Gather { root: None } => hops_of(dissemination(member, size), items),
            Algorithm::AllToAll { is_sparse: false } if size > ROUTED.0 => seat.agreement(),
            Algorithm::AllToAll { .. } => Box::new(iter::empty()),
            Algorithm::Reduce { root, sliced: None } => seat.reduction(root, own),
            Algorithm::Reduce { root, sliced: Some(elements) } => {
                let slices = seat.slices(elements);
                let word = root.map(|root| hops_of(moving::scatter(member, size, root), |_| Load::Bytes(0)));
                let steps = root.map_or_else(|| slices.doubling(), |root| slices.gather(root));
                let outlines = seat.reduction(root, Load::Bytes(0)).chain(word.into_iter().flatten());
                Box::new(
                    outlines
                        .chain(seat.halving(elements))
                        .chain(hops_of(steps, move |part| elements.load(part))),
                )
            }
            Algorithm::ReduceScatter { sliced, ref edges } => {
                let mut steps = seat.slices(sliced).deal(|member| edges[member]);
                steps.retain(|step| step.send.iter().chain(&step.receive).all(|part| part.peer != member));
                Box::new(
                    seat.agreement()
                        .chain(seat.halving(sliced))
                        .chain(hops_of(steps, move |part| sliced.load(part))),
                )
            }
            Algorithm::Scan => follow(Schedule::scan(member, size, true), own),
            Algorithm::Inter { has_claims: true, .. } => Box::new(seat.agreement().chain(seat.agreement())),
            Algorithm::Inter { .. } => Box::new(iter::empty()),
        }
    }

    /// The steps that depend on what the opening has brought. `pieces` has the bytes that the member gives each other in an all-to-all.
    pub fn sequel(&self, seat: Seat, findings: &Contributions, pieces: Vec<(usize, usize)>) -> Option<Hops> {
        let Seat { member, size } = seat;
        Some(match *self {
            Algorithm::Broadcast { root } => {
                let elements = findings.broadcast?;
                let slices = seat.slices(elements);
                hops_of(slices.scatter(root).into_iter().chain(slices.spread(root)), move |part| {
                    elements.load(part)
                })
            }
            Algorithm::AllToAll { is_sparse }
                if is_sparse || size > ROUTED.0 && findings.most_bytes <= ROUTED.1 * size =>
            {
                // A member is taken to pass on as much in each step as it has sent off itself for that distance.
                let hop = move |(number, step): (usize, Step)| {
                    let leaving = pieces.iter().filter(|&&(dest, _)| hops(member, dest, size, number));
                    Hop::of(step, |_| Load::Bytes(leaving.clone().map(|(_, bytes)| bytes).sum()))
                };
                Box::new(dissemination(member, size).enumerate().map(hop))
            }
            Algorithm::AllToAll { .. } => hops_of(pairwise(member, size), move |part| {
                Load::Bytes(
                    pieces.binary_search_by_key(&part.peer, |&(dest, _)| dest).map_or(0, |at| pieces[at].1),
                )
            }),
            Algorithm::Inter { ref sides, ref collect, ref spread, .. } => {
                seat.crossing(sides, collect.as_deref(), spread.as_deref(), findings.root)
            }
            _ => return None,
        })
    }
}

impl Seat {
    pub fn barrier(self) -> Hops {
        hops_of(dissemination(self.member, self.size), |_| Load::Bytes(0))
    }

    /// An allreduce of a few numbers of the runtime's own.
    fn agreement(self) -> Hops {
        self.reduction(None, Load::Bytes(0))
    }

    fn reduction(self, root: Option<usize>, load: Load) -> Hops {
        let Seat { member, size } = self;
        follow(
            root.map_or_else(
                || Schedule::allreduce(member, size),
                |root| Schedule::reduce(member, size, root),
            ),
            load,
        )
    }

    fn slices(self, elements: Elements) -> Slices {
        Slices { member: self.member, size: self.size, count: elements.count }
    }

    /// A message has a partial result for each block of the fixed tree.
    fn halving(self, elements: Elements) -> Hops {
        hops_of(self.slices(elements).halving(), move |part| {
            Load::Bytes(
                part.elements.len() * elements.size * subtrees(part.members.clone(), self.size).count(),
            )
        })
    }

    /// Collects on the sending side, passes between the leaders, and spreads on the other side. Without a root both sides send.
    fn crossing(
        self,
        sides: &[Range<usize>; 2],
        collect: Option<&Algorithm>,
        spread: Option<&Algorithm>,
        root: Option<usize>,
    ) -> Hops {
        let [own, other] =
            if sides[0].contains(&self.member) { [0, 1] } else { [1, 0] }.map(|side| sides[side].clone());
        let (place, size, is_roots_side) =
            (self.member - own.start, own.len(), root.map(|root| own.contains(&root)));
        let (sends, receives) = match (is_roots_side, collect) {
            (None, _) => (spread.is_some(), spread.is_some()),
            (Some(is_roots), Some(_)) => (!is_roots, is_roots),
            (Some(is_roots), None) => (is_roots, !is_roots),
        };
        let leader = |side: &Range<usize>| root.filter(|root| side.contains(root)).unwrap_or(side.start);
        let whole = |side: &Range<usize>| match collect {
            Some(Algorithm::Gather { .. }) => Load::Of(side.clone()),
            _ => Load::Of(leader(side)..leader(side) + 1),
        };
        let (first, source, incoming, mut steps) = (own.start, leader(&other), whole(&other), Vec::new());
        let shifted = |hop: Hop| Hop {
            send: hop.send.map(|(to, load)| (first + to, load)),
            receive: hop.receive.map(|from| first + from),
        };
        if let (true, Some(collect)) = (sends, collect) {
            let on_side = |load| match load {
                Load::Of(members) => Load::Of(first + members.start..first + members.end),
                load => load,
            };
            let hops = collect.opening(Seat { member: place, size }, Load::Of(place..place + 1));
            steps.extend(
                hops.map(|hop| shifted(Hop { send: hop.send.map(|(to, load)| (to, on_side(load))), ..hop })),
            );
        }
        if self.member == leader(&own) {
            steps.push(Hop {
                send: sends.then(|| (source, whole(&own))),
                receive: receives.then_some(source),
            });
        }
        if let (true, Some(spread)) = (receives, spread) {
            let load = |part: &Transfer| match spread {
                Algorithm::Scatter { .. } => Load::Share(source, [part.members.len(), size]),
                _ => incoming.clone(),
            };
            steps.extend(moving::scatter(place, size, 0).map(|step| shifted(Hop::of(step, load))));
        }
        Box::new(steps.into_iter())
    }
}

impl Hop {
    fn of(Step { send, receive }: Step, load: impl Fn(&Transfer) -> Load) -> Hop {
        Hop { send: send.map(|part| (part.peer, load(&part))), receive: receive.map(|part| part.peer) }
    }
}

fn hops_of(
    steps: impl IntoIterator<Item = Step, IntoIter: Send + 'static>,
    load: impl Fn(&Transfer) -> Load + Send + 'static,
) -> Hops {
    Box::new(steps.into_iter().map(move |step| Hop::of(step, &load)))
}

fn items(transfer: &Transfer) -> Load {
    Load::Of(transfer.members.clone())
}

/// Every message has one value.
fn follow(schedule: Schedule, load: Load) -> Hops {
    Box::new(schedule.steps.into_iter().filter_map(move |action| match action {
        Action::Send { to, .. } => Some(Hop { send: Some((to, load.clone())), receive: None }),
        Action::Receive { from, .. } => Some(Hop { send: None, receive: Some(from) }),
        Action::Copy { .. } | Action::Combine { .. } => None,
    }))
}
