//! Graphs that every rank knows whole, and distributed graphs, of which each knows its own edges.

use std::collections::BTreeMap;

use spmd_abi::{ErrorCode, Operation};
use spmd_value::{Array, Value};

use super::whole_graph::WholeGraph;
use crate::collective::ints;
use crate::error::fail;
use crate::report::CallSignature;
use crate::transport::{Payload, Plan};
use crate::{Caller, Communicator, Result};

/// What a member offers to a search for the least, if it has nothing to report.
const NOBODY: i64 = i64::MAX;

/// One rank's view of a graph.
#[derive(Clone, Default)]
pub struct Graph {
    pub incoming: Edges,
    pub outgoing: Edges,
    /// The `int[][]` that a whole graph was made from.
    pub adjacency: Option<Array>,
    /// A neighbour that does not list this rank as often as this rank lists it.
    pub(super) one_way: Option<usize>,
}

/// The edges on one side of a rank, by their other ends.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edges {
    pub ranks: Vec<usize>,
    pub weights: Option<Vec<i64>>,
}

impl Caller<'_> {
    /// `adjacency` is an `int[][]`, with a list for each node. Ranks beyond the graph get none.
    pub fn graph_create(&mut self, comm: &Communicator, adjacency: Array) -> Result<Option<Communicator>> {
        let nodes = adjacency.len();
        if nodes > comm.size() {
            let message = format!("the graph has {nodes} nodes, but there are only {} ranks", comm.size());
            return fail(ErrorCode::InvalidArgument, message, "run with a larger `-n`");
        }
        let whole = WholeGraph::of(adjacency)?;
        let made = self.first_ranks(comm, whole.signature, nodes)?;
        Ok(made.map(|made| made.with_graph(Graph::around(comm.rank, &whole))))
    }

    /// Any rank gives any edges, as (source, destination).
    pub fn dist_graph_create(
        &mut self,
        comm: &Communicator,
        edges: Vec<(i64, i64)>,
        weights: Option<&[i64]>,
    ) -> Result<Communicator> {
        check_weights("weights", weights, edges.len())?;
        // Each edge goes to both its ends, as a source, a destination and a weight.
        let mut by_end: BTreeMap<usize, Vec<i64>> = BTreeMap::new();
        for (at, &(source, destination)) in edges.iter().enumerate() {
            let edge = [source, destination, weights.map_or(1, |weights| weights[at])];
            by_end.entry(comm.check_peer(source, "edge's source")?).or_default().extend(edge);
            if destination != source {
                by_end.entry(comm.check_peer(destination, "edge's destination")?).or_default().extend(edge);
            }
        }
        let signature = CallSignature::of(Operation::DistGraphCreate);
        let given = by_end.into_iter().map(|(end, edges)| Ok((end, ints(&edges)?))).collect::<Result<_>>()?;
        let arrived = self
            .run_plan(comm, signature, &Plan::SparseExchange, Payload::Addressed(given))?
            .into_addressed();
        let own_if = |condition| if condition { comm.rank as i64 } else { NOBODY };
        let kinds = [own_if(weights.is_some()), own_if(weights.is_none() && !edges.is_empty())];
        let (made, [weighted, unweighted]) = self.copy_and_find_least(comm, signature, kinds)?;
        if weighted != NOBODY && unweighted != NOBODY {
            let message = format!("some edges have weights, but rank {unweighted} gave none for its own");
            let help = "give weights on every rank that gives edges, or on none";
            return fail(ErrorCode::CollectiveMismatch, message, help);
        }
        Ok(made.with_graph(Graph::of_edges(comm.rank, &arrived, weighted != NOBODY)))
    }

    /// Each rank gives its sources and its destinations, each with or without weights.
    pub fn dist_graph_create_adjacent(
        &mut self,
        comm: &Communicator,
        sources: (&[i64], Option<&[i64]>),
        destinations: (&[i64], Option<&[i64]>),
    ) -> Result<Communicator> {
        let edges = |(ranks, weights): (&[i64], Option<&[i64]>), role, name| -> Result<Edges> {
            check_weights(name, weights, ranks.len())?;
            let ranks = ranks.iter().map(|&rank| comm.check_peer(rank, role)).collect::<Result<_>>()?;
            Ok(Edges { ranks, weights: weights.map(<[i64]>::to_vec) })
        };
        let incoming = edges(sources, "source", "source_weights")?;
        let outgoing = edges(destinations, "destination", "destination_weights")?;
        let signature = CallSignature::of(Operation::DistGraphCreateAdjacent);
        // Each destination hears how often it is listed, and compares that with its own sources.
        let listed = multiplicities(&outgoing.ranks).into_iter().map(|(rank, count)| (rank, count.into()));
        let arrived =
            self.run_plan(comm, signature, &Plan::SparseExchange, Payload::Addressed(listed.collect()))?;
        let mut balance = multiplicities(&incoming.ranks);
        for (source, count) in arrived.into_addressed() {
            *balance.entry(source).or_default() -= count.get::<i64>().expect("a count was sent");
        }
        // An edge that one end lacks is coded as one number, so that all members report the same one.
        let size = comm.size() as i64;
        let code = |(&source, &surplus): (&usize, &i64)| {
            2 * (source as i64 * size + comm.rank as i64) + i64::from(surplus > 0)
        };
        let lacking = balance.iter().find(|(_, surplus)| **surplus != 0).map_or(NOBODY, code);
        let (made, [lacking]) = self.copy_and_find_least(comm, signature, [lacking])?;
        if lacking != NOBODY {
            return one_ended_edge(lacking / 2 / size, lacking / 2 % size, lacking % 2 == 1);
        }
        Ok(made.with_graph(Graph { incoming, outgoing, ..Graph::default() }))
    }
}

impl Graph {
    /// One node's view of a whole graph.
    fn around(own: usize, whole: &WholeGraph) -> Graph {
        let edges = Edges { ranks: whole.neighbors(own), weights: None };
        let (adjacency, one_way) = (Some(whole.adjacency.clone()), whole.one_way.get(&own).copied());
        Graph { incoming: edges.clone(), outgoing: edges, adjacency, one_way }
    }

    /// From the lists of edges that have been sent to rank `own`.
    fn of_edges(own: usize, lists: &[(usize, Value)], weighted: bool) -> Graph {
        let lists = lists.iter().filter_map(|(_, list)| list.get::<&[i64]>());
        let mut edges: Vec<_> = lists.flat_map(|list| list.chunks(3)).collect();
        edges.sort_by_key(|edge| (edge[0], edge[1]));
        let side = |near: usize, far: usize| {
            let edges = || edges.iter().filter(|edge| edge[near] == own as i64);
            let weights = weighted.then(|| edges().map(|edge| edge[2]).collect());
            Edges { ranks: edges().map(|edge| edge[far] as usize).collect(), weights }
        };
        Graph { incoming: side(1, 0), outgoing: side(0, 1), ..Graph::default() }
    }
}

/// How often each rank is listed.
fn multiplicities(ranks: &[usize]) -> BTreeMap<usize, i64> {
    let mut counts = BTreeMap::new();
    ranks.iter().for_each(|&rank| *counts.entry(rank).or_default() += 1);
    counts
}

fn one_ended_edge<T>(source: i64, destination: i64, source_lacks_it: bool) -> Result<T> {
    let message = if source_lacks_it {
        format!(
            "rank {destination} has {source} as a source, but rank {source} lacks the matching destination"
        )
    } else {
        format!(
            "rank {source} has {destination} as a destination, but rank {destination} lacks the matching source"
        )
    };
    fail(
        ErrorCode::InvalidArgument,
        message,
        "both ends have to list an edge; `dist_graph_create` needs it only once",
    )
}

fn check_weights(name: &str, weights: Option<&[i64]>, edges: usize) -> Result<()> {
    let Some(weights) = weights else { return Ok(()) };
    if weights.len() != edges {
        let message = format!(
            "`{name}` needs one number for each edge, which makes {edges}, but has {}",
            weights.len()
        );
        return fail(
            ErrorCode::Shape,
            message,
            "give the weights in the order of the edges, or leave them out",
        );
    }
    match weights.iter().find(|&&weight| weight < 0) {
        Some(weight) => fail(
            ErrorCode::InvalidArgument,
            format!("an edge cannot have a weight of {weight}"),
            "a weight is 0 or more",
        ),
        None => Ok(()),
    }
}
