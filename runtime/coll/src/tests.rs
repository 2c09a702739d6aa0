//! Every way to reduce or scan builds the same expressions as the definition of the fixed tree.

use std::collections::HashMap;
use std::ops::Range;

use crate::tree::{Node, left_size, nodes, scan_nodes};
use crate::{Action, Buffer, Schedule};

const SIZES: Range<usize> = 1..40;

fn fixed_tree(members: Range<usize>) -> String {
    if members.len() == 1 {
        return members.start.to_string();
    }
    let middle = members.start + left_size(members.len());
    format!("({} {})", fixed_tree(members.start..middle), fixed_tree(middle..members.end))
}

/// Follows all members' schedules, and gives their results.
fn simulate(size: usize, schedule: impl Fn(usize) -> Schedule) -> Vec<Option<String>> {
    let schedules: Vec<_> = (0..size).map(schedule).collect();
    let mut buffers = vec![[const { None::<String> }; Buffer::COUNT]; size];
    (0..size).for_each(|member| buffers[member][Buffer::Own as usize] = Some(member.to_string()));
    let (mut done, mut messages) = (vec![0; size], HashMap::new());
    while (0..size).any(|member| done[member] < schedules[member].steps.len()) {
        let before = done.clone();
        for (member, own) in buffers.iter_mut().enumerate() {
            let Some(&step) = schedules[member].steps.get(done[member]) else { continue };
            match step {
                Action::Send { to, buffer } => {
                    let earlier = messages.insert((member, to), Some(own[buffer as usize].clone().unwrap()));
                    assert!(earlier.is_none(), "{member} sends to {to} twice");
                }
                Action::Receive { from, buffer } => match messages.get_mut(&(from, member)) {
                    Some(message) => own[buffer as usize] = Some(message.take().unwrap()),
                    None => continue,
                },
                Action::Copy { from, into } => own[into as usize] = Some(own[from as usize].clone().unwrap()),
                Action::Combine { left, right, into, .. } => {
                    let [left, right] = [left, right].map(|operand| own[operand as usize].take().unwrap());
                    own[into as usize] = Some(format!("({left} {right})"));
                }
            }
            done[member] += 1;
        }
        assert_ne!(done, before, "the members deadlock");
    }
    assert!(messages.values().all(Option::is_none), "a message is not received");
    let result = |(own, schedule): (&[Option<String>; Buffer::COUNT], &Schedule)| {
        schedule.has_result.then(|| own[Buffer::Own as usize].clone().unwrap())
    };
    buffers.iter().zip(&schedules).map(result).collect()
}

#[test]
fn the_nodes_are_the_tree_in_post_order() {
    fn post_order(start: usize, end: usize) -> Vec<Node> {
        if end - start < 2 {
            return Vec::new();
        }
        let middle = start + left_size(end - start);
        [post_order(start, middle), post_order(middle, end), vec![Node { start, middle, end }]].concat()
    }
    (0..300).for_each(|count| assert_eq!(Vec::from_iter(nodes(count)), post_order(0, count)));
}

#[test]
fn a_scan_in_place_gives_the_tree_of_each_prefix() {
    for size in SIZES {
        let mut items: Vec<_> = (0..size).map(|member| member.to_string()).collect();
        for Node { middle, end, .. } in scan_nodes(size) {
            items[end - 1] = format!("({} {})", items[middle - 1], items[end - 1]);
        }
        assert_eq!(items, Vec::from_iter((1..=size).map(|end| fixed_tree(0..end))));
    }
}

#[test]
fn schedules_give_the_fixed_tree() {
    for size in SIZES {
        let check = |schedule: &dyn Fn(usize) -> Schedule, count: &dyn Fn(usize) -> usize| {
            let expected = (0..size).map(count).map(|count| (count > 0).then(|| fixed_tree(0..count)));
            assert_eq!(simulate(size, schedule), Vec::from_iter(expected));
        };
        check(&|member| Schedule::allreduce(member, size), &|_| size);
        check(&|member| Schedule::scan(member, size, false), &|member| member + 1);
        check(&|member| Schedule::scan(member, size, true), &|member| member);
        for root in 0..size {
            check(&|member| Schedule::reduce(member, size, root), &|member| {
                usize::from(member == root) * size
            });
        }
    }
}

#[test]
fn a_member_has_a_few_steps_for_each_level() {
    for size in [(1 << 40) - 1, 1 << 40] {
        for member in [0, 1, size / 2, size - 2] {
            let schedules = [
                Schedule::reduce(member, size, 1),
                Schedule::allreduce(member, size),
                Schedule::scan(member, size, false),
            ];
            assert!(schedules.iter().all(|schedule| schedule.steps.len() <= 5 * 40));
        }
    }
}
