//! Every way to reduce or scan builds the same expressions as the definition of the fixed tree.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;

use crate::tree::{Node, left_size, nodes, scan_nodes};
use crate::{Action, Buffer, Forest, Schedule, Slices, Step, Transfer, moving, subtrees};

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

fn combine(_: Node, left: String, right: String) -> Result<String, ()> {
    Ok(format!("({left} {right})"))
}

fn forest(members: Range<usize>, size: usize) -> Forest<String> {
    let mut forest = Forest::new(members.start, size);
    members.for_each(|member| forest.push(member.to_string(), combine).unwrap());
    forest
}

#[test]
fn forests_that_meet_anywhere_give_the_fixed_tree() {
    for size in 1..20 {
        for (start, middle) in (0..=size).flat_map(|middle| (0..=middle).map(move |start| (start, middle))) {
            let mut right = forest(start..middle, size);
            assert!(right.parts().cloned().eq(subtrees(start..middle, size).map(fixed_tree)));
            right.append(forest(middle..size, size), combine).unwrap();
            let mut all = forest(0..start, size);
            assert_eq!(all.clone().fold(combine).unwrap(), (start > 0).then(|| fixed_tree(0..start)));
            all.append(right, combine).unwrap();
            assert_eq!(Vec::from_iter(all.parts().cloned()), [fixed_tree(0..size)]);
        }
    }
}

/// Takes all members' steps, in which each holds a set of things. `named` says which a transfer has, and they have to be there.
fn exchange<I: IntoIterator<Item = Step>>(
    held: &mut [HashSet<usize>],
    steps: impl Fn(usize) -> I,
    named: impl Fn(&Transfer) -> Vec<usize>,
) {
    let mut left: Vec<_> = (0..held.len()).map(|member| VecDeque::from_iter(steps(member))).collect();
    let mut messages = HashMap::new();
    while left.iter().any(|steps| !steps.is_empty()) {
        let mut has_moved = false;
        for (member, steps) in left.iter_mut().enumerate() {
            let Some(step) = steps.front_mut() else { continue };
            if let Some(send) = step.send.take() {
                assert!(named(&send).iter().all(|thing| held[member].contains(thing)));
                assert!(messages.insert((member, send.peer), Some(named(&send))).is_none());
                has_moved = true;
            }
            if let Some(receive) = &step.receive {
                let Some(message) = messages.get_mut(&(receive.peer, member)) else { continue };
                assert_eq!(message.take(), Some(named(receive)));
                assert!(
                    named(receive)
                        .into_iter()
                        .all(|thing| held[member].insert(thing) || receive.peer == member)
                );
            }
            has_moved |= steps.pop_front().is_some();
        }
        assert!(has_moved, "the members deadlock");
    }
    assert!(messages.values().all(Option::is_none), "a message is not received");
}

#[test]
fn items_reach_their_members() {
    for size in SIZES {
        let items =
            |transfer: &Transfer| Vec::from_iter(transfer.members.clone().map(|member| member % size));
        let own = || Vec::from_iter((0..size).map(|member| HashSet::from([member])));
        let (mut doubled, mut direct) = (own(), own());
        exchange(&mut doubled, |member| moving::dissemination(member, size), items);
        exchange(&mut direct, |member| moving::pairwise(member, size), items);
        assert!(doubled.iter().chain(&direct).all(|held| held.len() == size));
        for root in 0..size {
            let (mut gathered, mut scattered) = (own(), vec![HashSet::new(); size]);
            exchange(&mut gathered, |member| moving::gather(member, size, root), items);
            scattered[root] = gathered[root].clone();
            exchange(&mut scattered, |member| moving::scatter(member, size, root), items);
            assert!((0..size).all(|member| scattered[member].contains(&member)));
        }
    }
}

#[test]
fn slices_reach_their_members() {
    for (size, count) in (1..24).flat_map(|size| [(size, 5), (size, 67)]) {
        let slices = |member| Slices { member, size, count };
        let elements = |transfer: &Transfer| Vec::from_iter(transfer.elements.clone());
        let own = || Vec::from_iter((0..size).map(|member| HashSet::from_iter(slices(member).own())));
        let (mut doubled, mut dealt, edge) = (own(), own(), |member| count * member * member / (size * size));
        exchange(&mut doubled, |member| slices(member).doubling(), elements);
        assert!(doubled.iter().all(|held| held.len() == count));
        exchange(&mut dealt, |member| slices(member).deal(edge), elements);
        assert!(
            (0..size).all(
                |member| (edge(member)..edge(member + 1)).all(|element| dealt[member].contains(&element))
            )
        );
        for root in 0..size {
            let (mut gathered, mut spread) = (own(), vec![HashSet::new(); size]);
            exchange(&mut gathered, |member| slices(member).gather(root), elements);
            spread[root] = gathered[root].clone();
            exchange(&mut spread, |member| slices(member).scatter(root), elements);
            exchange(&mut spread, |member| slices(member).spread(root), elements);
            assert!(spread.iter().all(|held| held.len() == count));
        }
    }
}
