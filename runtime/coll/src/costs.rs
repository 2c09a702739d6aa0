//! Counts what each collective costs its busiest process, on 100,000 ranks. The table in docs/cluster.md has to be this one.

use std::fmt::Write;
use std::ops::Range;

use crate::moving::{dissemination, gather, hops, pairwise, scatter};
use crate::{Action, Schedule, Slices, Step, Transfer, subtrees};

const RANKS: usize = 100_000;
/// The elements of a large array.
const COUNT: usize = 1 << 30;

/// Bytes and memory are in units of one rank's value. Memory is the most that is received in one step, and all that is kept of it.
#[derive(Clone, Copy, Default)]
struct Cost {
    messages: usize,
    sent: f64,
    memory: f64,
}

impl Cost {
    fn max(self, other: Cost) -> Cost {
        Cost {
            messages: self.messages.max(other.messages),
            sent: self.sent.max(other.sent),
            memory: self.memory.max(other.memory),
        }
    }

    fn then(self, other: Cost) -> Cost {
        Cost {
            messages: self.messages + other.messages,
            sent: self.sent + other.sent,
            memory: self.memory + other.memory,
        }
    }
}

/// It counts all that is received as memory, as if nothing were freed.
fn cost(steps: impl IntoIterator<Item = Step>, weight: impl Fn(&Transfer) -> f64) -> Cost {
    steps.into_iter().fold(Cost::default(), |cost, Step { send, receive }| {
        let [sent, memory] = [&send, &receive].map(|transfer| transfer.as_ref().map_or(0.0, &weight));
        cost.then(Cost { messages: send.iter().len(), sent, memory })
    })
}

/// Each message is one value, and at most one waits to be combined.
fn whole_values(schedule: Schedule) -> Cost {
    let messages = schedule.steps.iter().filter(|step| matches!(step, Action::Send { .. })).count();
    Cost { messages, sent: messages as f64, memory: 1.0 }
}

fn share(transfer: &Transfer) -> f64 {
    transfer.elements.len() as f64 / COUNT as f64
}

fn halving(slices: Slices) -> Cost {
    cost(slices.halving(), |transfer| {
        share(transfer) * subtrees(transfer.members.clone(), slices.size).count() as f64
    })
}

fn rows(member: usize, size: usize) -> [(&'static str, Cost); 12] {
    let (slices, root) = (Slices { member, size, count: COUNT }, size / 3);
    let items = |transfer: &Transfer| transfer.members.len() as f64 / size as f64;
    let edge = |member| (COUNT as u128 * member as u128 / size as u128) as usize;
    // A member has one item at each distance in every step, wherever those began.
    let routed = |step: usize| {
        if member == 0 { (0..size).filter(|&dest| hops(0, dest, size, step)).count() } else { 0 }
    };
    let routing = (0..dissemination(member, size).count()).map(|step| routed(step) as f64 / size as f64);
    [
        ("`barrier`", cost(dissemination(member, size), |_| 0.0)),
        ("`bcast`, small", cost(scatter(member, size, root), |_| 1.0)),
        ("`bcast`, large", cost(slices.scatter(root), share).then(cost(slices.spread(root), share))),
        ("`allreduce`, small", whole_values(Schedule::allreduce(member, size))),
        ("`allreduce`, large", halving(slices).then(cost(slices.doubling(), share))),
        ("`reduce`, large", halving(slices).then(cost(slices.gather(root), share))),
        ("`reduce_scatter`, large", halving(slices).then(cost(slices.deal(edge), share))),
        ("`scan`", whole_values(Schedule::scan(member, size, false))),
        ("`gather`", cost(gather(member, size, root), items)),
        ("`scatter`", cost(scatter(member, size, root), items)),
        ("`allgather`", cost(dissemination(member, size), items)),
        (
            "`alltoall`, small",
            routing.fold(Cost::default(), |cost, sent| Cost {
                memory: 1.0,
                ..cost.then(Cost { messages: 1, sent, memory: 0.0 })
            }),
        ),
    ]
}

fn busiest(members: impl Iterator<Item = usize>, size: usize) -> [(&'static str, Cost); 12] {
    let join = |a: [(_, Cost); 12], b: [(_, Cost); 12]| {
        std::array::from_fn(|row| (a[row].0, a[row].1.max(b[row].1)))
    };
    members.map(|member| rows(member, size)).reduce(join).unwrap()
}

#[test]
fn the_documented_costs_are_those_of_the_schedules() {
    let large_alltoall = ("`alltoall`, large", cost(pairwise(0, RANKS), |_| 1.0 / RANKS as f64));
    let mut table = String::new();
    for (name, Cost { messages, sent, memory }) in
        busiest(0..RANKS, RANKS).into_iter().chain([large_alltoall])
    {
        writeln!(table, "| {name} | {messages} | {sent:.1} | {memory:.1} |").unwrap();
    }
    assert!(include_str!("../../../docs/cluster.md").contains(&table), "the table has to be\n{table}");
}

#[test]
fn large_arrays_cost_a_few_times_their_size_among_any_number() {
    const SIZES: [Range<usize>; 3] = [1..70, 1021..1028, 1535..1538];
    for size in SIZES.into_iter().flatten() {
        for (name, cost) in busiest(0..size, size).into_iter().filter(|(name, _)| name.ends_with("large")) {
            assert!(
                cost.messages <= 2 * size.ilog2() as usize + 4 && cost.sent <= 4.0,
                "{name} among {size}"
            );
        }
    }
}
