//! The language's fixed tree, in which every reduction and scan combines its operands.
//!
//! ```text
//! ((0 1) (2 3)) ((4 5) 6)
//! ```
//!
//! If the first member of each subtree holds its result, this is the binomial tree with member 0 as its root.

use std::iter::successors;

/// One application of the op: to the reduction of the members `start..middle`, and that of `middle..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    pub start: usize,
    pub middle: usize,
    pub end: usize,
}

/// How many of two or more operands are in the left subtree: the largest power of two below their number.
#[inline]
pub fn left_size(count: usize) -> usize {
    count.next_power_of_two() / 2
}

/// The nodes of the tree over `count` operands, in post-order. So the two subtrees of each are the last two that were
/// completed, and a stack of log `count` results is enough.
#[inline]
pub fn nodes(count: usize) -> impl Iterator<Item = Node> {
    let above = move |node: &Node| {
        let is_right_subtree = node.end == count || node.start & (node.end - node.start) != 0;
        if is_right_subtree { Node::at(node.start, node.end) } else { None }
    };
    // The nodes that end with one operand lie above each other, and the next even end or the last has some too.
    let lowest_after =
        move |node: &Node| if node.end < count { Node::lowest(count.min(node.end + 2)) } else { None };
    successors(Node::lowest(count.min(2)), move |node| above(node).or_else(|| lowest_after(node)))
}

/// The nodes of the trees over every prefix of `count` operands, level by level. In place, each combines the items
/// `middle - 1` and `end - 1` into the latter, and in the end item r is the reduction of `0..=r`.
pub fn scan_nodes(count: usize) -> impl Iterator<Item = Node> {
    widths(count).flat_map(move |width| {
        let in_right_half = (width..count).filter(move |item| item & width != 0);
        in_right_half.filter_map(move |item| Node::at(item & !(width - 1), item + 1))
    })
}

/// The powers of two below `size`, one for each level of the tree.
#[inline]
pub fn widths(size: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..size.next_power_of_two().ilog2()).map(|level| 1 << level)
}

/// The member to which this one hands the result of its subtree.
#[inline]
pub fn parent(member: usize) -> Option<usize> {
    Some(member & member.checked_sub(1)?)
}

/// The members whose parent is this one, nearest first.
#[inline]
pub fn children(member: usize, size: usize) -> impl DoubleEndedIterator<Item = usize> {
    let own_levels = widths(size).filter(move |width| member & (2 * width - 1) == 0);
    own_levels.map(move |width| member + width).filter(move |&child| child < size)
}

impl Node {
    /// The node whose right subtree is `middle..end`.
    #[inline]
    fn at(middle: usize, end: usize) -> Option<Node> {
        Some(Node { start: parent(middle)?, middle, end })
    }

    /// The node whose right subtree is the one operand before `end`.
    #[inline]
    fn lowest(end: usize) -> Option<Node> {
        Node::at(end.checked_sub(1)?, end)
    }
}
