//! Graphs that every rank knows whole, and distributed graphs, of which each knows its own edges.

use spmd_abi::{ErrorCode, Operation};
use spmd_value::{Array, Value};

use crate::error::{check_rank, fail};
use crate::report::Signature;
use crate::transport::{Payload, Plan};
use crate::{Caller, Communicator, Result};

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
        let whole = Value::from(adjacency.clone());
        let lists: Vec<&[i64]> = whole.get().unwrap_or_default();
        if lists.len() > comm.size() {
            let message =
                format!("the graph has {} nodes, but there are only {} ranks", lists.len(), comm.size());
            return fail(ErrorCode::InvalidArgument, message, "run with a larger `-n`");
        }
        for &neighbor in lists.iter().copied().flatten() {
            check_rank(neighbor, lists.len(), "neighbour", "the graph")?;
        }
        let signature = Signature::of(Operation::GraphCreate).with("neighbors", &lists);
        let nodes = lists.len();
        let graph = (comm.rank < nodes).then(|| Graph::around(comm.rank, &lists, adjacency));
        // Kept through the meeting, every rank's lists would be in memory at once.
        drop(lists);
        Ok(self.first_ranks(comm, signature, nodes)?.zip(graph).map(|(made, graph)| made.with_graph(graph)))
    }

    /// Any rank gives any edges, as (source, destination).
    pub fn dist_graph_create(
        &mut self,
        comm: &Communicator,
        edges: &[(i64, i64)],
        weights: Option<&[i64]>,
    ) -> Result<Communicator> {
        check_weights("weights", weights, edges.len())?;
        let mut ints = vec![i64::from(weights.is_some())];
        for (at, &(source, destination)) in edges.iter().enumerate() {
            comm.check_peer(source, "edge's source")?;
            comm.check_peer(destination, "edge's destination")?;
            ints.extend([source, destination, weights.map_or(1, |weights| weights[at])]);
        }
        let signature = Signature::of(Operation::DistGraphCreate);
        let answer = self.meet(
            comm,
            signature,
            Plan::Route { finish: Box::new(distribute) },
            Payload::from_ints(&ints)?,
        )?;
        Ok(self.copy(comm, signature)?.with_graph(own_graph(comm.rank, answer.ints())))
    }

    /// Each rank gives its sources and its destinations, each with or without weights.
    pub fn dist_graph_create_adjacent(
        &mut self,
        comm: &Communicator,
        sides: [(&[i64], Option<&[i64]>); 2],
    ) -> Result<Communicator> {
        let edges = |(ranks, weights): (&[i64], Option<&[i64]>), role, name| -> Result<Edges> {
            check_weights(name, weights, ranks.len())?;
            let ranks = ranks.iter().map(|&rank| comm.check_peer(rank, role)).collect::<Result<_>>()?;
            Ok(Edges { ranks, weights: weights.map(<[i64]>::to_vec) })
        };
        let incoming = edges(sides[0], "source", "source_weights")?;
        let outgoing = edges(sides[1], "destination", "destination_weights")?;
        let payload = Payload::from_ints(&[&[incoming.ranks.len() as i64], sides[0].0, sides[1].0].concat())?;
        let signature = Signature::of(Operation::DistGraphCreateAdjacent);
        self.meet(comm, signature, Plan::Gather { root: None, finish: Box::new(check_both_ends) }, payload)?;
        Ok(self.copy(comm, signature)?.with_graph(Graph { incoming, outgoing, ..Graph::default() }))
    }
}

impl Graph {
    /// One node's view of a whole graph. `lists` are those of `adjacency`, and have been checked.
    fn around(own: usize, lists: &[&[i64]], adjacency: Array) -> Graph {
        let edges = Edges { ranks: lists[own].iter().map(|&rank| rank as usize).collect(), weights: None };
        let mut balance = vec![0; lists.len()];
        edges.ranks.iter().for_each(|&neighbor| balance[neighbor] += 1);
        let returned = |node: usize| lists[node].iter().filter(|&&rank| rank as usize == own).count();
        let one_way = (0..lists.len()).find(|&node| balance[node] != returned(node));
        Graph { incoming: edges.clone(), outgoing: edges, adjacency: Some(adjacency), one_way }
    }
}

/// Each payload is whether it has weights, and then a source, a destination and a weight for each edge. So is each
/// answer, with the edges that touch its rank, in order.
fn distribute(all: Vec<Payload>) -> Result<Vec<Payload>> {
    let has_weights = |payload: &Payload| payload.ints()[0] == 1;
    let weighted = all.iter().any(has_weights);
    if let Some(rank) =
        all.iter().position(|payload| weighted && !has_weights(payload) && payload.ints().len() > 1)
    {
        let message = format!("some edges have weights, but rank {rank} gave none for its own");
        return fail(
            ErrorCode::CollectiveMismatch,
            message,
            "give weights on every rank that gives edges, or on none",
        );
    }
    let mut edges: Vec<_> = all.iter().flat_map(|payload| payload.ints()[1..].chunks(3)).collect();
    edges.sort_by_key(|edge| (edge[0], edge[1]));
    let mut answers = vec![vec![i64::from(weighted)]; all.len()];
    for edge in edges {
        answers[edge[0] as usize].extend(edge);
        if edge[1] != edge[0] {
            answers[edge[1] as usize].extend(edge);
        }
    }
    answers.iter().map(|ints| Payload::from_ints(ints)).collect()
}

/// From what `distribute` gave this rank.
fn own_graph(rank: usize, ints: &[i64]) -> Graph {
    let side = |own: usize, other: usize| {
        let edges = || ints[1..].chunks(3).filter(|edge| edge[own] == rank as i64);
        let weights = (ints[0] == 1).then(|| edges().map(|edge| edge[2]).collect());
        Edges { ranks: edges().map(|edge| edge[other] as usize).collect(), weights }
    };
    Graph { incoming: side(1, 0), outgoing: side(0, 1), ..Graph::default() }
}

/// Each payload is the number of sources, the sources and the destinations.
fn check_both_ends(all: Vec<Payload>) -> Result<Payload> {
    let mut ends = Vec::new();
    for (rank, payload) in (0..).zip(&all) {
        let (sources, destinations) = payload.ints()[1..].split_at(payload.ints()[0] as usize);
        ends.extend(sources.iter().map(|&source| ((source, rank), -1)));
        ends.extend(destinations.iter().map(|&destination| ((rank, destination), 1)));
    }
    ends.sort_unstable();
    for edge in ends.chunk_by(|a, b| a.0 == b.0) {
        let (source, destination) = edge[0].0;
        let message = match edge.iter().map(|end| end.1).sum::<i64>() {
            0 => continue,
            1.. => format!(
                "rank {source} has {destination} as a destination, but rank {destination} lacks the matching source"
            ),
            _ => format!(
                "rank {destination} has {source} as a source, but rank {source} lacks the matching destination"
            ),
        };
        return fail(
            ErrorCode::InvalidArgument,
            message,
            "both ends have to list an edge; `dist_graph_create` needs it only once",
        );
    }
    Ok(Payload::Empty)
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
