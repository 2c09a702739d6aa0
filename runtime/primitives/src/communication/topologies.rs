//! Grids, graphs and the operations between neighbours.

use spmd_abi::{Kind, Primitive};
use spmd_comm::{Cart, Neighborhood, Result, dims_create};
use spmd_value::{Array, Handle, Range, Shape, Value, ValueRef};

use super::Comm;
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
    cart_sub,
    cart_tile,
    exchange_halo,
    scatter_tiles,
    gather_tiles,
    graph_create,
    adjacency,
    dist_graph_create,
    dist_graph_create_adjacent,
    edge_ranks,
    edge_weights,
    neighbor_allgather,
    neighbor_alltoall
];

/// Ranks, and perhaps their edges' weights.
type WeightedRanks<'a> = (&'a [i64], Option<&'a [i64]>);

fn cart_create(rank: &Rank, comm: &Comm, dims: &[i64], periods: Option<&[bool]>) -> Result<Option<Comm>> {
    let cart = Cart::new(comm.check()?.size(), dims, periods)?;
    Ok(rank.communicate(|caller| caller.cart_create(comm, cart))?.map(Handle::new))
}

fn cart_map(comm: &Comm, dims: &[i64], periods: Option<&[bool]>) -> Result<Option<usize>> {
    let cart = Cart::new(comm.check()?.size(), dims, periods)?;
    Ok((comm.rank() < cart.size()).then_some(comm.rank()))
}

fn cart_dims(comm: &Comm) -> Result<Vec<usize>> {
    Ok(comm.cart()?.dims.clone())
}

fn cart_periods(comm: &Comm) -> Result<&[bool]> {
    Ok(&comm.cart()?.periods)
}

fn cart_coords(comm: &Comm, rank: i64) -> Result<Vec<usize>> {
    comm.cart()?.coords(rank)
}

fn cart_rank(comm: &Comm, coords: &[i64]) -> Result<Option<usize>> {
    comm.cart()?.rank_at(coords)
}

fn cart_shift(comm: &Comm, dim: i64, displacement: i64) -> Result<(Option<usize>, Option<usize>)> {
    comm.cart()?.shift(comm.rank(), dim, displacement)
}

fn cart_sub(rank: &Rank, comm: &Comm, keep: &[bool]) -> Result<Comm> {
    rank.communicate(|caller| caller.cart_sub(comm, keep)).map(Handle::new)
}

fn cart_tile(comm: &Comm, shape: &[i64]) -> Result<Vec<Range>> {
    let extent = |&extent: &i64| Ok(Shape::from_ints(&[extent])?[0]);
    let ranges = comm.cart()?.tile(comm.rank(), &shape.iter().map(extent).collect::<Result<Vec<_>>>()?)?;
    Ok(ranges
        .into_iter()
        .map(|range| Range { start: range.start as i64, end: range.end as i64, step: 1 })
        .collect())
}

fn exchange_halo(rank: &Rank, comm: &Comm, array: &mut Array, width: i64) -> Result<()> {
    rank.communicate(|caller| caller.exchange_halo(comm, array, width))
}

fn scatter_tiles(member: Member, whole: ValueRef, root: i64) -> Result<Value> {
    member.carry_out(member.comm.scatter_tiles(roots_array(whole), member.result, root)?)
}

fn gather_tiles(member: Member, tile: Array, root: i64) -> Result<Value> {
    member.carry_out(member.comm.gather_tiles(tile, root)?)
}

fn graph_create(rank: &Rank, comm: &Comm, neighbors: Array) -> Result<Option<Comm>> {
    Ok(rank.communicate(|caller| caller.graph_create(comm, neighbors))?.map(Handle::new))
}

fn adjacency(comm: &Comm) -> Result<Array> {
    Ok(comm.graph()?.adjacency.clone().expect("the graph is not distributed"))
}

fn dist_graph_create(
    rank: &Rank,
    comm: &Comm,
    edges: Vec<(i64, i64)>,
    weights: Option<&[i64]>,
) -> Result<Comm> {
    rank.communicate(|caller| caller.dist_graph_create(comm, &edges, weights)).map(Handle::new)
}

fn dist_graph_create_adjacent(
    rank: &Rank,
    comm: &Comm,
    sources: WeightedRanks,
    destinations: WeightedRanks,
) -> Result<Comm> {
    rank.communicate(|caller| caller.dist_graph_create_adjacent(comm, [sources, destinations]))
        .map(Handle::new)
}

fn edge_ranks(comm: &Comm, outgoing: bool) -> Result<Vec<usize>> {
    Ok(edges(comm, outgoing)?.ranks.clone())
}

fn edge_weights(comm: &Comm, outgoing: bool) -> Result<Option<&[i64]>> {
    Ok(edges(comm, outgoing)?.weights.as_deref())
}

fn neighbor_allgather(rank: &Rank, result: ResultType, comm: &Comm, value: Value) -> Result<Value> {
    exchange(rank, result, comm, Neighborhood::Allgather(value))
}

fn neighbor_alltoall(rank: &Rank, result: ResultType, comm: &Comm, items: Array) -> Result<Value> {
    exchange(rank, result, comm, Neighborhood::Alltoall(items))
}

fn edges(comm: &Comm, outgoing: bool) -> Result<&spmd_comm::Edges> {
    comm.graph().map(|graph| if outgoing { &graph.outgoing } else { &graph.incoming })
}

/// Only starts the exchange, if the result is a request.
fn exchange(rank: &Rank, ResultType(ty): ResultType, comm: &Comm, given: Neighborhood) -> Result<Value> {
    rank.communicate(|caller| match ty.kind {
        Kind::Handle => Ok(Value::new(ty, Handle::new(caller.start_neighbors_exchange(comm, given)?))?),
        _ => caller.neighbors(comm, given, ty),
    })
}
