//! Counts the work of each member in a collective, which on many cores cannot be timed here.

use spmd_abi::Op;
use spmd_value::{Array, Value, descriptors};

use super::FAN;
use super::answer::answer_and_leave;
use super::merge::merge;
use super::round::{PostingHeader, Round};
use super::sync::ACCESSES;
use crate::collective::Cuts;
use crate::transport::{Assembly, Exchange, Payload, Plan};
use crate::{Group, Operator, WorldRank};

const MEMBERS: usize = 4096;
const LEVELS: usize = 4;

/// The most cells that any one member uses, and every member's answer. Members arrive and leave in a scattered order.
fn most_work(
    size: usize,
    plan: impl Fn(usize) -> Plan,
    given: impl Fn(usize) -> Payload,
) -> (usize, Vec<Payload>) {
    let (round, group) = (Round::new(size, false), Group::span(WorldRank(0), size));
    let (mut work, mut answers) = (vec![0; size], vec![Payload::Empty; size]);
    let order = || (0..size).map(|step| step * 1237 % size);
    for member in order() {
        let (payload, plan) = (given(member), plan(member));
        let header = PostingHeader { is_heavy: payload.is_heavy(), ..PostingHeader::default() };
        round.post(member, header, payload).climb(|block| merge(&plan, &group, block));
        work[member] += ACCESSES.take();
    }
    for member in order() {
        answers[member] = answer_and_leave(&plan(member), round.last_turn(member).conclusion()).unwrap();
        work[member] += ACCESSES.take();
    }
    (work.into_iter().max().unwrap(), answers)
}

fn ints(numbers: &[i64]) -> Array {
    Array::from_slice(descriptors::ints(), numbers).unwrap()
}

fn own_array(member: usize) -> Payload {
    Payload::Value(ints(&[member as i64, 1]).into())
}

#[test]
fn no_member_does_more_than_a_few_steps_for_each_level() {
    let sum = || Operator::BuiltIn(Op::Sum);
    let total = (0..MEMBERS as i64).sum::<i64>();
    let own_number = |member| Payload::Value(Value::from(member as i64));
    let all: Vec<i64> = (0..MEMBERS as i64).collect();
    let pairs: Vec<i64> = all.iter().flat_map(|&member| [member, 1]).collect();
    let cases = [
        (most_work(MEMBERS, |_| Plan::Barrier, |_| Payload::Empty), vec![]),
        (most_work(MEMBERS, |_| Plan::Broadcast { root: 7, ty: None }, own_array), vec![7, 1]),
        (
            most_work(MEMBERS, |_| Plan::Reduce { root: None, op: sum() }, own_array),
            vec![total, MEMBERS as i64],
        ),
        (
            most_work(MEMBERS, |_| Plan::Scan { op: sum(), exclusive: false }, own_array),
            vec![total, MEMBERS as i64],
        ),
        (most_work(MEMBERS, |_| Plan::Allgather(Assembly::List), own_number), all),
        (most_work(MEMBERS, |_| Plan::Allgather(Assembly::Join(0)), own_array), pairs),
    ];
    for ((work, answers), expected) in cases {
        assert_eq!(answers[MEMBERS - 1].ints(), expected);
        assert!(work <= 10 * FAN * LEVELS, "{work}");
    }
}

#[test]
fn in_a_reduce_scatter_only_long_parts_have_a_member_visit_all_others() {
    const SIZE: usize = 300;
    for (length, most) in [(1, 10 * FAN * 3), (9, 6 * SIZE)] {
        let part = |member| member * length..(member + 1) * length;
        let plan = |member| Plan::ReduceScatter { op: Op::Sum, part: part(member), counts: None };
        let whole = Vec::from_iter(0..(SIZE * length) as i64);
        let (work, answers) = most_work(SIZE, plan, |_| Payload::Value(ints(&whole).into()));
        for (member, answer) in answers.iter().enumerate() {
            assert_eq!(answer.ints(), Vec::from_iter(part(member).map(|index| (SIZE * index) as i64)));
        }
        assert!(work <= most, "{work}");
    }
}

#[test]
fn in_an_all_to_all_no_member_does_more_than_read_each_other_member() {
    const SIZE: usize = 256;
    let plan = |rank| Plan::AllToAll(Exchange { sources: 0..SIZE, rank, size: SIZE, join_axis: Some(0) });
    let given =
        |member| Payload::Parts(Cuts::default().apply(ints(&[member as i64; SIZE]), 0, SIZE).unwrap());
    let (work, answers) = most_work(SIZE, plan, given);
    assert!(answers.iter().all(|answer| answer.ints().iter().copied().eq(0..SIZE as i64)));
    assert!(work <= 4 * SIZE, "{work}");
}
