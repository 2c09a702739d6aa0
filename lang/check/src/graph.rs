//! Finds the cycles in a directed graph, without recursion, since a chain of calls can be as long as a program.

/// The strongly connected components of a graph whose nodes are numbered from 0.
pub(crate) struct Components {
    /// For each node. No edge leads to a component with a higher number.
    numbers: Vec<usize>,
}

impl Components {
    /// Kosaraju's algorithm: search the reversed graph, then the graph itself in reverse order of finishing.
    pub fn new(nodes: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Components {
        let (mut forward, mut backward) = (vec![Vec::new(); nodes], vec![Vec::new(); nodes]);
        for (from, to) in edges {
            forward[from].push(to);
            backward[to].push(from);
        }
        let mut finished = Vec::with_capacity(nodes);
        let mut seen = vec![false; nodes];
        for root in 0..nodes {
            search(&backward, root, &mut seen, |node| finished.push(node));
        }
        let mut numbers = vec![0; nodes];
        seen.fill(false);
        for (number, &root) in finished.iter().rev().enumerate() {
            search(&forward, root, &mut seen, |node| numbers[node] = number);
        }
        Components { numbers }
    }

    /// Whether an edge of the graph lies on a cycle.
    pub fn on_cycle(&self, from: usize, to: usize) -> bool {
        self.numbers[from] == self.numbers[to]
    }

    /// Sorting by this puts each node after all that it leads to, cycles apart.
    pub fn number(&self, node: usize) -> usize {
        self.numbers[node]
    }
}

/// Calls `finish` on each node not yet seen that `root` leads to, after its successors.
pub(crate) fn search(
    successors: &[Vec<usize>],
    root: usize,
    seen: &mut [bool],
    mut finish: impl FnMut(usize),
) {
    if std::mem::replace(&mut seen[root], true) {
        return;
    }
    let mut path = vec![(root, successors[root].iter())];
    while let Some((node, rest)) = path.last_mut() {
        match rest.next() {
            Some(&next) if !std::mem::replace(&mut seen[next], true) => {
                path.push((next, successors[next].iter()))
            }
            Some(_) => {}
            None => {
                finish(*node);
                path.pop();
            }
        }
    }
}
