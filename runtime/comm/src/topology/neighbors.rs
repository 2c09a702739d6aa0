//! Halo exchange and the neighbourhood collectives. They are made of messages, so only neighbours wait.

use smallvec::SmallVec;
use spmd_abi::{ErrorCode, Operation, Type};
use spmd_sched::Stopped;
use spmd_value::{Array, Destination, Shape, Value, Written};

use super::Topology;
use crate::collective::check_one_for_each;
use crate::error::{fail, stopped};
use crate::point_to_point::Expectation;
use crate::report::{CallSignature, CollectiveCall, Wait};
use crate::{Caller, Communicator, MessageLane, Request, Result};

/// What a rank gives its neighbours.
pub enum Neighborhood {
    /// The same to each.
    Allgather(Value),
    /// One item to each.
    Alltoall(Array),
}

/// The neighbours on one side of a rank's edges.
#[derive(Clone, Copy)]
enum NeighborSlots<'a> {
    /// A message is tagged with the slot that it arrives in, since both sides may be the same rank. So the slots of destinations
    /// are flipped.
    Grid {
        neighbors: &'a [Option<usize>],
        flip: u16,
    },
    Graph(&'a [usize]),
}

impl Caller<'_> {
    /// Gives an array of type `ty`, with an item for each source.
    pub fn neighbors(
        &mut self,
        comm: &Communicator,
        given: Neighborhood,
        ty: &'static Type,
    ) -> Result<Value> {
        let mut own = SmallVec::new();
        let kept = self.quick().is_some().then_some(&mut own);
        let (sequence, signature, expected) = self.send_to_neighbors(comm, given, false, kept)?;
        let (mut own, rank) = (own.drain(..), self.state.rank);
        let arrival = |expected: Expectation, item: Destination| {
            let out = place_for(expected.ty.expect("a neighbour's message has a type"), item);
            match (expected.pattern.sender == Some(rank)).then(|| own.next()).flatten() {
                Some(kept) => Ok(out.fill(kept)?),
                None => self.hear(comm, &expected, (sequence, &signature), out),
            }
        };
        list_arrivals(expected, arrival, ty)
    }

    pub fn start_neighbors_exchange(&mut self, comm: &Communicator, given: Neighborhood) -> Result<Request> {
        let (sequence, signature, expected) = self.send_to_neighbors(comm, given, true, None)?;
        Ok(self.start_neighbors(self.unnamed_call(comm, sequence, signature), expected))
    }

    /// Fills the outer `width` layers of `array` from the neighbours' inner layers, one axis after another.
    pub fn exchange_halo(&mut self, comm: &Communicator, array: &mut Array, width: i64) -> Result<()> {
        let (cart, shape, ty) = (comm.cart()?, array.shape(), array.ty());
        cart.check_axes(shape.len())?;
        let Ok(width) = usize::try_from(width) else {
            return fail(
                ErrorCode::InvalidArgument,
                format!("a halo cannot have a width of {width}"),
                "`width` is the number of layers on each side",
            );
        };
        let signature = CallSignature::typed(Operation::ExchangeHalo, ty).with("width", width);
        let sequence = self.enter(comm, signature.operation)?;
        for axis in 0..cart.dims.len() {
            let sides = [2 * axis, 2 * axis + 1].map(|slot| Some((slot, cart.neighbors[slot]?)));
            let extent = shape[axis];
            if sides.iter().any(Option::is_some) && extent / 3 < width {
                let message = format!("axis {axis} has {extent} layers, too few for a halo of width {width}");
                let help = match extent == width.saturating_mul(2) {
                    true => "this rank's tile is empty along that axis: use fewer ranks, or a larger grid",
                    false => "it needs a halo on each side, and at least as many layers between them",
                };
                return fail(ErrorCode::Shape, message, help);
            }
            // The first of the layers at a distance from the edge that a slot is on.
            let start = |slot: usize, distance| {
                if slot.is_multiple_of(2) { distance } else { extent - distance - width }
            };
            if sides[0] == Some((2 * axis, comm.rank)) && self.quick().is_some() {
                array.wrap_around(axis, width)?;
                continue;
            }
            // A rank that is on both sides gets the layers in the order in which it asks for them.
            for (slot, neighbor) in sides.into_iter().flatten().rev() {
                let inner = array.cut(axis, start(slot, width), width)?;
                self.post(comm, neighbor, MessageLane::Halo, slot as u16 ^ 1, inner.into());
            }
            for (slot, neighbor) in sides.into_iter().flatten() {
                let expected = Expectation::exactly(comm, MessageLane::Halo, neighbor, slot as u16, Some(ty));
                let mut halo = Value::zeroed(ty);
                // SAFETY: zero bits need no dropping.
                self.hear(comm, &expected, (sequence, &signature), unsafe {
                    Destination::new(ty, halo.as_mut().data())
                })?;
                let halo = halo.into_array().expect("it has the array's type");
                if !array.is_slab_like(axis, &halo) || halo.shape()[axis] != width {
                    let own = shape.with_extent(axis, width)?;
                    let message = format!(
                        "the halo along axis {axis} has shape {own} here, but {} on rank {neighbor}",
                        halo.shape()
                    );
                    return fail(
                        ErrorCode::Shape,
                        message,
                        "neighbours need the same width, and equal extents along the edge they share",
                    );
                }
                array.paste(axis, start(slot, 0), &halo)?;
            }
        }
        Ok(())
    }

    /// Gives the call's place in the order, its signature, and what to receive for each source.
    /// What a rank has for itself is put in `kept`, if there is that, in the order of its sources.
    #[inline(always)]
    fn send_to_neighbors<'c>(
        &mut self,
        comm: &'c Communicator,
        given: Neighborhood,
        nonblocking: bool,
        mut kept: Option<&mut SmallVec<[Value; 4]>>,
    ) -> Result<(u64, CallSignature, impl ExactSizeIterator<Item = Option<Expectation>> + use<'c>)> {
        // A blocking collective must not match its non-blocking twin, so their messages have different tags.
        let tag = move |slot: u16| 2 * slot + u16::from(nonblocking);
        let [sources, destinations] = slots(comm)?;
        let (operation, lane, ty) = match &given {
            Neighborhood::Allgather(value) => {
                (Operation::NeighborAllgather, MessageLane::NeighborAllgather, value.ty())
            }
            Neighborhood::Alltoall(items) => {
                check_one_for_each(items, destinations.len(), Operation::NeighborAlltoall, "neighbour")?;
                (Operation::NeighborAlltoall, MessageLane::NeighborAlltoall, items.element())
            }
        };
        let sequence = self.enter(comm, operation)?;
        for position in destinations.in_order_of_arrival() {
            let Some((dest, slot)) = destinations.get(position) else { continue };
            let item = match &given {
                Neighborhood::Allgather(value) => value.clone(),
                // SAFETY: the reference is ours, and each item is taken once.
                Neighborhood::Alltoall(items) => unsafe { items.take_element(position) },
            };
            match &mut kept {
                Some(kept) if dest == comm.rank => kept.push(item),
                _ => self.post_paced(comm, dest, lane, tag(slot), item)?,
            }
        }
        let expect = move |(source, slot)| Expectation::exactly(comm, lane, source, tag(slot), Some(ty));
        let signature = CallSignature { nonblocking, ..CallSignature::typed(operation, ty) };
        Ok((sequence, signature, (0..sources.len()).map(move |slot| sources.get(slot).map(expect))))
    }

    #[inline(always)]
    fn hear(
        &mut self,
        comm: &Communicator,
        expected: &Expectation,
        call: (u64, &CallSignature),
        out: Destination,
    ) -> Result<Written> {
        match self.quick().and_then(
            #[inline(always)]
            |mut quick| quick.receive(&expected.pattern, out),
        ) {
            Some((written, _)) => Ok(written),
            None => self.hear_in_general(comm, *expected, call, out),
        }
    }

    #[inline(never)]
    fn hear_in_general(
        &mut self,
        comm: &Communicator,
        expected: Expectation,
        (sequence, signature): (u64, &CallSignature),
        out: Destination,
    ) -> Result<Written> {
        let message = self.receive(&expected.pattern).map_err(|Stopped| {
            stopped(Wait::Collective(CollectiveCall {
                neighbors: Vec::from_iter(expected.peer()),
                ..self.call(comm, sequence, *signature)
            }))
        })?;
        Ok(out.fill(self.state.open(message, out.ty(), self.site)?)?)
    }
}

/// What is received for each slot, as an array of type `ty`, whose items are optional if a slot can be empty.
#[inline(always)]
pub(crate) fn list_arrivals<S>(
    slots: impl ExactSizeIterator<Item = Option<S>>,
    mut receive: impl FnMut(S, Destination) -> Result<Written>,
    ty: &'static Type,
) -> Result<Value> {
    let arrivals = Array::zeroed(ty, Shape::new(&[slots.len()])?)?;
    let (item, places) = (arrivals.element(), arrivals.data());
    for (position, slot) in slots.enumerate() {
        let Some(slot) = slot else { continue };
        // SAFETY: the place lies in an array that only we have, and holds zero bits.
        receive(slot, unsafe { Destination::new(item, places.add(position * item.size)) })?;
    }
    Ok(arrivals.into())
}

/// Where a value of type `ty` goes in one of [those items](list_arrivals).
#[inline(always)]
pub(crate) fn place_for<'a>(ty: &Type, item: Destination<'a>) -> Destination<'a> {
    if item.ty() == ty { item } else { item.some() }
}

impl NeighborSlots<'_> {
    #[inline(always)]
    fn len(self) -> usize {
        match self {
            NeighborSlots::Grid { neighbors, .. } => neighbors.len(),
            NeighborSlots::Graph(ranks) => ranks.len(),
        }
    }

    /// The neighbour, if the slot has one, with the number that tells the messages of that slot from others.
    #[inline(always)]
    fn get(self, slot: usize) -> Option<(usize, u16)> {
        match self {
            NeighborSlots::Grid { neighbors, flip } => Some((neighbors[slot]?, slot as u16 ^ flip)),
            NeighborSlots::Graph(ranks) => Some((ranks[slot], 0)),
        }
    }

    /// The slots, in the order in which a neighbour that has several of them asks for its messages.
    #[inline(always)]
    fn in_order_of_arrival(self) -> impl Iterator<Item = usize> {
        let flip = if let NeighborSlots::Grid { flip, .. } = self { usize::from(flip) } else { 0 };
        (0..self.len()).map(move |slot| slot ^ flip)
    }
}

/// The sources and the destinations.
fn slots(comm: &Communicator) -> Result<[NeighborSlots<'_>; 2]> {
    if let Topology::Cart(cart) = &comm.check()?.topology {
        return Ok([0, 1].map(|flip| NeighborSlots::Grid { neighbors: &cart.neighbors, flip }));
    }
    let graph = comm.graph()?;
    if let Some(other) = graph.one_way {
        let message =
            format!("ranks {} and {other} do not list each other equally often as neighbours", comm.rank);
        return fail(
            ErrorCode::InvalidArgument,
            message,
            "for edges that run one way, use `dist_graph_create`",
        );
    }
    Ok([&graph.incoming, &graph.outgoing].map(|edges| NeighborSlots::Graph(&edges.ranks)))
}
