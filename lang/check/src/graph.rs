//! Searches graphs whose nodes are numbered from 0. Nothing here recurses, since a chain of calls can be as long as
//! a program.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Walker};

/// The number of each node's strongly connected component. No edge leads to a higher number.
pub(crate) struct Components(Vec<usize>);

impl Components {
    pub fn new(nodes: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Components {
        let mut numbers = vec![0; nodes];
        for (number, component) in kosaraju_scc(&graph(nodes, edges)).iter().enumerate() {
            component.iter().for_each(|node| numbers[node.index()] = number);
        }
        Components(numbers)
    }

    /// Whether an edge of the graph lies on a cycle.
    pub fn on_cycle(&self, from: usize, to: usize) -> bool {
        self.0[from] == self.0[to]
    }

    /// Sorting by this puts each node after all that it leads to, cycles apart.
    pub fn number(&self, node: usize) -> usize {
        self.0[node]
    }
}

/// The `roots`, and all the nodes that they lead to.
pub(crate) fn reachable(successors: &[Vec<usize>], roots: Vec<usize>) -> Vec<usize> {
    let edges = successors.iter().enumerate().flat_map(|(from, all)| all.iter().map(move |&to| (from, to)));
    let graph = graph(successors.len(), edges);
    let mut search = Dfs::empty(&graph);
    search.stack.extend(roots.into_iter().map(NodeIndex::new));
    search.iter(&graph).map(NodeIndex::index).collect()
}

fn graph(nodes: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> DiGraph<(), (), usize> {
    let mut graph = DiGraph::default();
    (0..nodes).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(edges);
    graph
}
