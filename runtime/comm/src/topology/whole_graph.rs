//! Checks a graph that every rank is given whole, once for all the ranks of a thread that were given the same array.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use spmd_abi::Operation;
use spmd_value::Array;

use crate::Result;
use crate::error::check_rank;
use crate::report::CallSignature;

pub struct WholeGraph {
    /// An `int[][]`, with a list of neighbours for each node.
    pub adjacency: Array,
    pub signature: CallSignature,
    /// For each node that has any, the first other that does not list it as often as it lists that one.
    pub one_way: FxHashMap<usize, usize>,
}

thread_local! {
    /// The ranks that wait in `graph_create` keep it alive for those that follow.
    static LATEST: RefCell<Weak<WholeGraph>> = const { RefCell::new(Weak::new()) };
}

impl WholeGraph {
    /// Never inlined, since the address of a thread-local must not be kept across a fiber's switch.
    #[inline(never)]
    pub fn of(adjacency: Array) -> Result<Arc<WholeGraph>> {
        let latest = LATEST.with_borrow(Weak::upgrade);
        if let Some(graph) = latest.filter(|graph| graph.adjacency.data() == adjacency.data()) {
            return Ok(graph);
        }
        let lists: Vec<&[i64]> = adjacency.as_value().get().unwrap_or_default();
        for &neighbor in lists.iter().copied().flatten() {
            check_rank(neighbor, lists.len(), "neighbour", "the graph")?;
        }
        let signature = CallSignature::of(Operation::GraphCreate).with("neighbors", &lists);
        let graph = Arc::new(WholeGraph { signature, one_way: one_way_edges(&lists), adjacency });
        LATEST.set(Arc::downgrade(&graph));
        Ok(graph)
    }

    pub fn neighbors(&self, node: usize) -> Vec<usize> {
        let list: &[i64] = self.adjacency.get(node).get().unwrap_or_default();
        list.iter().map(|&neighbor| neighbor as usize).collect()
    }
}

/// The lists have been checked.
fn one_way_edges(lists: &[&[i64]]) -> FxHashMap<usize, usize> {
    // A counting sort of the edges by their destinations. It leaves each node's sources in `starts[node]..starts[node + 1]`.
    let mut starts = vec![0; lists.len() + 2];
    lists.iter().copied().flatten().for_each(|&neighbor| starts[neighbor as usize + 2] += 1);
    (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
    let mut sources = vec![0; starts[lists.len() + 1]];
    for (node, list) in lists.iter().enumerate() {
        for &neighbor in *list {
            sources[starts[neighbor as usize + 1]] = node;
            starts[neighbor as usize + 1] += 1;
        }
    }
    let (mut one_way, mut balance) = (FxHashMap::default(), vec![0isize; lists.len()]);
    for (node, list) in lists.iter().enumerate() {
        let outgoing = list.iter().map(|&neighbor| neighbor as usize);
        let incoming = sources[starts[node]..starts[node + 1]].iter().copied();
        outgoing.clone().for_each(|other| balance[other] += 1);
        incoming.clone().for_each(|other| balance[other] -= 1);
        let unbalanced = outgoing.chain(incoming).filter(|&other| std::mem::take(&mut balance[other]) != 0);
        one_way.extend(unbalanced.min().map(|other| (node, other)));
    }
    one_way
}
