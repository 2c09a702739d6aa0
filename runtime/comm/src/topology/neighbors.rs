//! Halo exchange and the neighbourhood collectives. They are made of messages, so only neighbours wait.

use spmd_abi::{ErrorCode, Operation, Type};
use spmd_sched::Stopped;
use spmd_value::{Array, Value};

use super::Topology;
use crate::collective::{fit, one_for_each};
use crate::error::{fail, stopped};
use crate::point_to_point::Expectation;
use crate::report::{CallSignature, CollectiveCall, Wait};
use crate::{Caller, Communicator, Lane, Request, Result};

/// What a rank gives its neighbours.
pub enum Neighborhood {
    /// The same to each.
    Allgather(Value),
    /// One item to each.
    Alltoall(Array),
}

/// A neighbour, if the slot has one, and the number that tells the messages of this slot from others.
type NeighborSlot = Option<(usize, u16)>;

/// A call whose messages have been sent.
struct Exchange {
    sequence: u64,
    signature: CallSignature,
    expected: Vec<Option<Expectation>>,
}

impl Caller<'_> {
    /// Gives an array of type `ty`, with an item for each source.
    pub fn neighbors(
        &mut self,
        comm: &Communicator,
        given: Neighborhood,
        ty: &'static Type,
    ) -> Result<Value> {
        let Exchange { sequence, signature, expected } = self.send_to_neighbors(comm, given, false)?;
        list_arrivals(expected, |expected| self.hear(comm, &expected, sequence, signature), ty)
    }

    pub fn start_neighbors_exchange(&mut self, comm: &Communicator, given: Neighborhood) -> Result<Request> {
        let Exchange { sequence, signature, expected } = self.send_to_neighbors(comm, given, true)?;
        Ok(self.start_neighbors(self.call(comm, sequence, signature), expected))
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
            let sides = [2 * axis, 2 * axis + 1].map(|slot| Some((slot, cart.slot(comm.rank, slot)?)));
            let extent = shape[axis];
            if sides.iter().any(Option::is_some) && extent / 3 < width {
                let message = format!("axis {axis} has {extent} layers, too few for a halo of width {width}");
                let help = match extent == width.saturating_mul(2) {
                    true => "this rank's tile is empty along that axis: use fewer ranks, or a larger grid",
                    false => "it needs a halo on each side, and at least as many layers between them",
                };
                return fail(ErrorCode::Shape, message, help);
            }
            // The layers at a distance from the edge that a slot is on.
            let layers = |slot: usize, distance| {
                shape.slab(
                    axis,
                    if slot.is_multiple_of(2) { distance } else { extent - distance - width },
                    width,
                )
            };
            for (slot, neighbor) in sides.into_iter().flatten() {
                let inner = array.slice(&layers(slot, width), ty)?;
                self.post(comm, neighbor, Lane::Halo, slot as u16 ^ 1, inner.into());
            }
            for (slot, neighbor) in sides.into_iter().flatten() {
                let expected = Expectation::exactly(comm, Lane::Halo, neighbor, slot as u16, Some(ty));
                let halo = self
                    .hear(comm, &expected, sequence, signature)?
                    .into_array()
                    .expect("it has the array's type");
                let own = shape.with_extent(axis, width)?;
                if halo.shape() != own {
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
                array.assign(&layers(slot, 0), &halo)?;
            }
        }
        Ok(())
    }

    fn send_to_neighbors(
        &mut self,
        comm: &Communicator,
        given: Neighborhood,
        nonblocking: bool,
    ) -> Result<Exchange> {
        // A blocking collective must not match its non-blocking twin, so their messages have different tags.
        let tag = |slot: u16| 2 * slot + u16::from(nonblocking);
        let [sources, destinations] = slots(comm)?;
        let (operation, lane, ty, items): (_, _, _, Vec<_>) = match given {
            Neighborhood::Allgather(value) => (
                Operation::NeighborAllgather,
                Lane::NeighborAllgather,
                value.ty(),
                vec![value; destinations.len()],
            ),
            Neighborhood::Alltoall(items) => {
                let (operation, ty) = (Operation::NeighborAlltoall, items.element());
                let items = one_for_each(items, destinations.len(), operation, "neighbour")?;
                (operation, Lane::NeighborAlltoall, ty, items.collect())
            }
        };
        let sequence = self.enter(comm, operation)?;
        for (slot, item) in destinations.into_iter().zip(items) {
            if let Some((dest, slot)) = slot {
                self.post_paced(comm, dest, lane, tag(slot), item)?;
            }
        }
        let expect = |(source, slot)| Expectation::exactly(comm, lane, source, tag(slot), Some(ty));
        let signature = CallSignature { nonblocking, ..CallSignature::typed(operation, ty) };
        Ok(Exchange {
            sequence,
            signature,
            expected: sources.into_iter().map(|slot| slot.map(expect)).collect(),
        })
    }

    fn hear(
        &mut self,
        comm: &Communicator,
        expected: &Expectation,
        sequence: u64,
        signature: CallSignature,
    ) -> Result<Value> {
        let message = self.receive(&expected.pattern).map_err(|Stopped| {
            stopped(Wait::Collective(CollectiveCall {
                neighbors: Vec::from_iter(expected.peer),
                ..self.call(comm, sequence, signature)
            }))
        })?;
        self.state.open(message, expected.ty.expect("a neighbour's message has a type"), self.site)
    }
}

/// What is received for each slot, as an array of type `ty`, whose items are optional if a slot can be empty.
pub(crate) fn list_arrivals<S>(
    slots: Vec<Option<S>>,
    mut receive: impl FnMut(S) -> Result<Value>,
    ty: &'static Type,
) -> Result<Value> {
    let (item, _) = ty.as_array().expect("the result is an array");
    let arrival = |slot: Option<S>| Ok(fit(slot.map(&mut receive).transpose()?, item));
    Ok(Array::collect(ty, slots.into_iter().map(arrival).collect::<Result<Vec<_>>>()?)?.into())
}

/// The sources and the destinations.
fn slots(comm: &Communicator) -> Result<[Vec<NeighborSlot>; 2]> {
    if let Topology::Cart(cart) = &comm.check()?.topology {
        // A message is tagged with the slot that it arrives in, since both sides may be the same rank.
        let side = |flip| {
            (0..2 * cart.dims.len())
                .map(|slot| Some((cart.slot(comm.rank, slot)?, slot as u16 ^ flip)))
                .collect()
        };
        return Ok([side(0), side(1)]);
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
    Ok([&graph.incoming, &graph.outgoing]
        .map(|edges| edges.ranks.iter().map(|&rank| Some((rank, 0))).collect()))
}
