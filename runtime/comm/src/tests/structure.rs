//! Groups, splits and topologies.

use fastrand::Rng;
use spmd_value::descriptors::{self, int, optional};
use spmd_value::{Array, Range, Shape, Value};

use super::{array, ints, on_many_worlds};
use crate::{Cart, Group, Likeness, Neighborhood, WorldRank, dims_create};

fn members(group: &Group) -> Vec<i64> {
    group.iter().map(|member| member.0.into()).collect()
}

#[test]
fn groups_are_ordered_sets() {
    let mut rng = Rng::with_seed(1);
    // Results from large groups are remembered.
    for size in [[5; 500].as_slice(), &[150; 40]].concat() {
        let all = Group::span(WorldRank(0), size);
        let [a, b] = [(); 2].map(|()| {
            let mut ranks: Vec<i64> = (0..size as i64).filter(|_| rng.bool()).collect();
            rng.shuffle(&mut ranks);
            ranks
        });
        let [first, second] = [&a, &b].map(|ranks| all.include(ranks).unwrap());
        let those = |of: &[i64], other: &[i64], inside| -> Vec<i64> {
            of.iter().copied().filter(|rank| other.contains(rank) == inside).collect()
        };
        assert_eq!(members(&first.intersection(&second)), those(&a, &b, true));
        assert_eq!(members(&first.difference(&second)), those(&a, &b, false));
        assert_eq!(members(&first.union(&second)), [a.clone(), those(&b, &a, false)].concat());
        assert_eq!(members(&all.exclude(&a).unwrap()), those(&members(&all), &a, false));
        for (rank, member) in (0..).zip(&a) {
            assert_eq!(first.translate(rank, &second).unwrap(), b.iter().position(|other| other == member));
        }
        let similar = if a.len() == b.len() && those(&a, &b, false).is_empty() {
            Likeness::Similar
        } else {
            Likeness::Unequal
        };
        assert_eq!(first.compare(&second), if a == b { Likeness::Identical } else { similar });
    }
}

#[test]
fn groups_that_are_derived_alike_share_their_members() {
    let derive = || {
        let holed = Group::span(WorldRank(0), 1000).exclude(&[3, 500, 7]).unwrap();
        let half = holed.include_ranges(&[Range { start: 600, end: 0, step: -1 }]).unwrap();
        [half.union(&holed), holed.intersection(&half), half, holed]
    };
    assert!(derive().iter().zip(derive()).all(|(first, second)| first.is_plainly(&second)));
    let [union, intersection, half, holed] = derive();
    let likenesses = [(&union, &holed), (&half, &intersection), (&half, &holed)].map(|(a, b)| a.compare(b));
    assert_eq!(likenesses, [Likeness::Similar, Likeness::Similar, Likeness::Unequal]);
    assert_eq!(holed.compare(&holed.iter().collect()), Likeness::Identical);
}

#[test]
fn a_range_of_ranks_gives_the_group_that_its_list_does() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..3000 {
        let mut group = Group::span(WorldRank(rng.u32(..4)), rng.usize(..12));
        for _ in 0..2 {
            let step = rng.choice([-3, -2, -1, 1, 2, 3]).unwrap();
            let range = Range { start: rng.i64(-1..13), end: rng.i64(-2..13), step };
            assert_eq!(group.exclude_ranges(&[range]), group.exclude(&Vec::from_iter(range.iter())));
            assert_eq!(group.include_ranges(&[range]), group.include(&Vec::from_iter(range.iter())));
            let Ok(part) = group.include_ranges(&[range]) else { break };
            for rank in (0..16).map(WorldRank) {
                assert_eq!(part.rank_of(rank), part.iter().position(|member| member == rank));
            }
            assert_eq!(group.first_outside(&part), group.iter().find(|&member| !part.contains(member)));
            group = part;
        }
    }
}

#[test]
fn dims_are_the_best_of_all_fillings() {
    fn fillings(count: usize, slots: usize, largest: usize) -> Vec<Vec<usize>> {
        if slots == 0 {
            return Vec::from_iter((count == 1).then(Vec::new));
        }
        let firsts = (1..=largest.min(count)).filter(|first| count.is_multiple_of(*first));
        firsts
            .flat_map(|first| {
                fillings(count / first, slots - 1, first)
                    .into_iter()
                    .map(move |rest| [vec![first], rest].concat())
            })
            .collect()
    }
    for (count, slots) in (1..=400).flat_map(|count| (1..=4).map(move |slots| (count, slots))) {
        let best = fillings(count, slots, count)
            .into_iter()
            .min_by_key(|dims| (dims[0] - dims[slots - 1], dims.clone()));
        assert_eq!(dims_create(count as i64, &vec![0; slots]).ok(), best);
    }
    assert_eq!(dims_create(2_095_133_040, &[0; 8]).unwrap().iter().product::<usize>(), 2_095_133_040);
}

#[test]
fn a_split_orders_by_key_and_then_rank() {
    on_many_worlds(|caller, world, rng| {
        let wishes: Vec<_> =
            (0..world.size()).map(|_| (rng.bool().then(|| rng.i64(-1..2)), rng.i64(0..3))).collect();
        let (color, key) = wishes[world.rank()];
        let mut expected: Vec<_> =
            (0..world.size() as i64).filter(|&rank| wishes[rank as usize].0 == color).collect();
        expected.sort_by_key(|&rank| wishes[rank as usize].1);
        let part = caller.split(world, color, key)?;
        assert_eq!(part.is_some(), color.is_some());
        let Some(part) = part else { return Ok(()) };
        assert_eq!(
            ints(&caller.run(&part, part.allgather((world.rank() as i64).into())?, descriptors::ints())?),
            expected
        );
        Ok(())
    });
}

#[test]
fn tiles_and_halos_are_views_of_one_array() {
    on_many_worlds(|caller, world, rng| {
        let (periods, width, grid_type) =
            ([rng.bool(), rng.bool()], rng.usize(1..3), descriptors::array(int(), 2));
        let grid = caller.cart_create(world, Cart::new(world.size(), &[0, 0], Some(&periods))?)?.unwrap();
        let cart = grid.cart()?;
        let extents = [0, 1].map(|axis| cart.dims[axis] * width + rng.usize(..5));
        let build = |shape: [usize; 2], cell: &dyn Fn(usize, usize) -> i64| -> Array {
            let cells: Vec<_> =
                (0..shape[0] * shape[1]).map(|at| cell(at / shape[1], at % shape[1])).collect();
            array(&cells).reshape(grid_type, Shape::new(&shape).unwrap()).unwrap()
        };
        let whole = build(extents, &|i, j| (100 * i + j) as i64);
        let tile = caller.run(
            &grid,
            grid.scatter_tiles((grid.rank() == 0).then_some(&whole), grid_type, 0)?,
            grid_type,
        )?;
        let again =
            caller.run(&grid, grid.gather_tiles(tile.into_array().unwrap(), 0)?, optional(grid_type))?;
        assert_eq!(again.get(), Some(if grid.rank() == 0 { whole.as_slice::<i64>() } else { None }));

        let own = cart.tile(grid.rank(), &extents)?;
        let padded = [0, 1].map(|axis| own[axis].len() + 2 * width);
        let global = |axis: usize, local: usize| {
            let at = (own[axis].start + local) as i64 - width as i64;
            (periods[axis] || (0..extents[axis] as i64).contains(&at))
                .then(|| at.rem_euclid(extents[axis] as i64))
        };
        let cell = |i, j| global(0, i).zip(global(1, j)).map_or(-1, |(i, j)| 100 * i + j);
        let inner = |axis: usize, local| (width..padded[axis] - width).contains(&local);
        let mut local = build(padded, &|i, j| if inner(0, i) && inner(1, j) { cell(i, j) } else { -1 });
        caller.exchange_halo(&grid, &mut local, width as i64)?;
        assert_eq!(local.as_slice::<i64>(), build(padded, &cell).as_slice());
        Ok(())
    });
}

#[test]
fn a_distributed_graph_carries_an_item_along_each_edge() {
    on_many_worlds(|caller, world, rng| {
        let (me, size) = (world.rank() as i64, world.size() as i64);
        let mut edges: Vec<_> = (0..3 * size).map(|_| (rng.i64(0..size), rng.i64(0..size))).collect();
        let graph = caller.dist_graph_create(world, edges[3 * me as usize..][..3].to_vec(), None)?;
        edges.sort_unstable();
        let on_edges = |mine: &dyn Fn(i64, i64) -> bool| -> Vec<i64> {
            (0..).zip(&edges).filter(|(_, edge)| mine(edge.0, edge.1)).map(|(number, _)| number).collect()
        };
        let items = Neighborhood::Alltoall(array(&on_edges(&|source, _| source == me)));
        assert_eq!(
            ints(&caller.neighbors(&graph, items, descriptors::ints())?),
            on_edges(&|_, dest| dest == me)
        );
        Ok(())
    });
}

#[test]
fn a_whole_graph_leaves_out_the_ranks_beyond_it() {
    on_many_worlds(|caller, world, _| {
        let nodes = world.size().div_ceil(2) as i64;
        let around = |node: i64| [(node + 1) % nodes, (node + nodes - 1) % nodes];
        let lists: Vec<Value> = (0..nodes).map(|node| array(&around(node)).into()).collect();
        let adjacency = Array::collect(descriptors::array(descriptors::ints(), 1), lists)?;
        let (me, graph) = (world.rank() as i64, caller.graph_create(world, adjacency)?);
        assert_eq!(graph.is_some(), me < nodes);
        if let Some(graph) = graph {
            let heard = caller.neighbors(&graph, Neighborhood::Allgather(me.into()), descriptors::ints())?;
            assert_eq!(ints(&heard), around(me));
        }
        Ok(())
    });
}
