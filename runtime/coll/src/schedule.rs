//! What one member sends, receives and combines in a collective, as in libNBC. Each schedule takes O(log p) to make.

use spmd_abi::Scheduled;

use self::Buffer::{Incoming, Own, Spare, Total};
use crate::tree::{children, parent, widths};

/// One member's steps, in order. No member sends another more than one message, and a send never waits.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub steps: Vec<Action>,
    /// Whether the member has a result in the end.
    pub has_result: bool,
}

/// Where a member keeps one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer {
    /// Holds the member's operand at first, and its result in the end. The others are written before they are read.
    Own,
    Incoming,
    /// In a scan, the reduction of the whole block that the member is in.
    Total,
    Spare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Send {
        to: usize,
        buffer: Buffer,
    },
    Receive {
        from: usize,
        buffer: Buffer,
    },
    Copy {
        from: Buffer,
        into: Buffer,
    },
    /// Uses up both operands. `owners` has a member behind each, for a report on operands that do not fit.
    Combine {
        left: Buffer,
        right: Buffer,
        into: Buffer,
        owners: [usize; 2],
    },
}

impl Buffer {
    pub const COUNT: usize = Spare as usize + 1;
}

impl Schedule {
    /// The schedule that the library follows for an operation, by messages and with an op of the program's own.
    pub fn of(operation: Scheduled, member: usize, size: usize, root: usize) -> Schedule {
        use Scheduled::*;
        match operation {
            Reduce => Schedule::reduce(member, size, root),
            // A broadcast follows, so that the op is applied only once for each member.
            Allreduce => Schedule::reduce(member, size, 0),
            Scan => Schedule::scan(member, size, false),
            Exscan => Schedule::scan(member, size, true),
        }
    }

    /// Up the binomial tree to member 0, and from there to the root.
    pub fn reduce(member: usize, size: usize, root: usize) -> Schedule {
        let mut steps = Vec::new();
        for child in children(member, size) {
            steps.push(Action::Receive { from: child, buffer: Incoming });
            steps.push(Action::Combine { left: Own, right: Incoming, into: Own, owners: [member, child] });
        }
        steps.extend(parent(member).map(|to| Action::Send { to, buffer: Own }));
        if root != 0 && member == 0 {
            steps.push(Action::Send { to: root, buffer: Own });
        } else if root != 0 && member == root {
            steps.push(Action::Receive { from: 0, buffer: Own });
        }
        Schedule { steps, has_result: member == root }
    }

    /// Recursive doubling, which for a power of two is the fixed tree. Any other size goes up the tree and down again.
    pub fn allreduce(member: usize, size: usize) -> Schedule {
        if !size.is_power_of_two() {
            let mut steps = Schedule::reduce(member, size, 0).steps;
            steps.extend(parent(member).map(|from| Action::Receive { from, buffer: Own }));
            steps.extend(children(member, size).rev().map(|to| Action::Send { to, buffer: Own }));
            return Schedule { steps, has_result: true };
        }
        let exchange = |width| {
            let (partner, owners) = (member ^ width, halves(member, width));
            let (left, right) = if member < partner { (Own, Incoming) } else { (Incoming, Own) };
            [
                Action::Send { to: partner, buffer: Own },
                Action::Receive { from: partner, buffer: Incoming },
                Action::Combine { left, right, into: Own, owners },
            ]
        };
        Schedule { steps: widths(size).flat_map(exchange).collect(), has_result: true }
    }

    /// Recursive doubling. Before the level of width w, a member has its prefix within its block of w, and that block's
    /// total if a later member needs it.
    pub fn scan(member: usize, size: usize, exclusive: bool) -> Schedule {
        let (mut steps, mut has_prefix) = (vec![Action::Copy { from: Own, into: Total }], !exclusive);
        for width in widths(size).filter(|width| member ^ width < size) {
            let (partner, owners) = (member ^ width, halves(member, width));
            let (is_left, needs_total) = (member < partner, owners[1] + width < size);
            if is_left || needs_total {
                steps.push(Action::Send { to: partner, buffer: Total });
            }
            if !is_left || needs_total {
                steps.push(Action::Receive { from: partner, buffer: Incoming });
            }
            if is_left {
                steps.extend(needs_total.then_some(Action::Combine {
                    left: Total,
                    right: Incoming,
                    into: Total,
                    owners,
                }));
                continue;
            }
            if needs_total {
                steps.push(Action::Copy { from: Incoming, into: Spare });
                steps.push(Action::Combine { left: Spare, right: Total, into: Total, owners });
            }
            steps.push(if has_prefix {
                Action::Combine { left: Incoming, right: Own, into: Own, owners }
            } else {
                Action::Copy { from: Incoming, into: Own }
            });
            has_prefix = true;
        }
        Schedule { steps, has_result: has_prefix }
    }
}

/// The first members of the two halves of the block of 2 `width` that `member` is in.
fn halves(member: usize, width: usize) -> [usize; 2] {
    let start = member & !(2 * width - 1);
    [start, start + width]
}
