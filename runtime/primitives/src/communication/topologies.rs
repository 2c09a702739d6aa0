//! Grids, graphs and the operations between neighbours.

use spmd_abi::{Kind, Primitive};
use spmd_comm::{Cart, Communicator, Neighborhood, Result, dims_create};
use spmd_value::{Array, Range, Shape, Value, ValueRef, Written};

use super::collectives::{Member, roots_array};
use crate::bind::ResultType;
use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    dims_create,
    cart_create,
    cart_map,
    cart_dims,
    cart_periods,
    cart_coords,
    cart_rank,
    cart_shift,
    cart_sub = caller!(cart_sub(comm, keep)),
    cart_tile,
    exchange_halo = caller!(exchange_halo(comm, array, width)),
    scatter_tiles,
    gather_tiles,
    graph_create = caller!(graph_create(comm, neighbors)),
    adjacency,
    dist_graph_create = caller!(dist_graph_create(comm, edges, weights)),
    dist_graph_create_adjacent = caller!(dist_graph_create_adjacent(comm, sources, destinations)),
    edge_ranks,
    edge_weights,
    neighbor_allgather,
    neighbor_alltoall
];

fn cart_create(
    rank: &Rank,
    comm: &Communicator,
    dims: &[i64],
    periods: Option<&[bool]>,
) -> Result<Option<Communicator>> {
    let cart = Cart::new(comm.check()?.size(), dims, periods)?;
    rank.communicate(|caller| caller.cart_create(comm, cart))
}

fn cart_map(comm: &Communicator, dims: &[i64], periods: Option<&[bool]>) -> Result<Option<usize>> {
    let cart = Cart::new(comm.check()?.size(), dims, periods)?;
    Ok((comm.rank() < cart.size()).then_some(comm.rank()))
}

fn cart_dims(comm: &Communicator) -> Result<Vec<usize>> {
    Ok(comm.cart()?.dims.clone())
}

fn cart_periods(comm: &Communicator) -> Result<&[bool]> {
    Ok(&comm.cart()?.periods)
}

fn cart_coords(comm: &Communicator, rank: i64) -> Result<Vec<usize>> {
    comm.cart()?.coords(rank)
}

fn cart_rank(comm: &Communicator, coords: &[i64]) -> Result<Option<usize>> {
    comm.cart()?.rank_at(coords)
}

fn cart_shift(comm: &Communicator, dim: i64, displacement: i64) -> Result<(Option<usize>, Option<usize>)> {
    comm.cart()?.shift(comm.rank(), dim, displacement)
}

fn cart_tile(comm: &Communicator, shape: &[i64]) -> Result<Vec<Range>> {
    let extent = |&extent: &i64| Ok(Shape::from_ints(&[extent])?[0]);
    let ranges = comm.cart()?.tile(comm.rank(), &shape.iter().map(extent).collect::<Result<Vec<_>>>()?)?;
    Ok(ranges
        .into_iter()
        .map(|range| Range { start: range.start as i64, end: range.end as i64, step: 1 })
        .collect())
}

fn scatter_tiles(member: Member, whole: ValueRef, root: i64) -> Result<Written> {
    member.carry_out(member.comm.scatter_tiles(roots_array(whole), member.result.ty(), root))
}

fn gather_tiles(member: Member, tile: Array, root: i64) -> Result<Written> {
    member.carry_out(member.comm.gather_tiles(tile, root))
}

fn adjacency(comm: &Communicator) -> Result<Array> {
    Ok(comm.graph()?.adjacency.clone().expect("the graph is not distributed"))
}

fn edge_ranks(comm: &Communicator, outgoing: bool) -> Result<Vec<usize>> {
    Ok(edges(comm, outgoing)?.ranks.clone())
}

fn edge_weights(comm: &Communicator, outgoing: bool) -> Result<Option<&[i64]>> {
    Ok(edges(comm, outgoing)?.weights.as_deref())
}

fn neighbor_allgather(rank: &Rank, result: ResultType, comm: &Communicator, value: Value) -> Result<Value> {
    exchange(rank, result, comm, Neighborhood::Allgather(value))
}

fn neighbor_alltoall(rank: &Rank, result: ResultType, comm: &Communicator, items: Array) -> Result<Value> {
    exchange(rank, result, comm, Neighborhood::Alltoall(items))
}

fn edges(comm: &Communicator, outgoing: bool) -> Result<&spmd_comm::Edges> {
    comm.graph().map(|graph| if outgoing { &graph.outgoing } else { &graph.incoming })
}

/// Only starts the exchange, if the result is a request.
fn exchange(
    rank: &Rank,
    ResultType(ty): ResultType,
    comm: &Communicator,
    given: Neighborhood,
) -> Result<Value> {
    rank.communicate(|caller| match ty.kind {
        Kind::Handle => Ok(Value::new(ty, caller.start_neighbors_exchange(comm, given)?)?),
        _ => caller.neighbors(comm, given, ty),
    })
}
