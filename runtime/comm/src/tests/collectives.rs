//! Each collective, run and started.

use fastrand::Rng;
use spmd_abi::{Op, Operation, Type};
use spmd_value::descriptors::{self, float, int, optional};
use spmd_value::{Array, Value};

use super::{array, ints, on_many_worlds, ragged};
use crate::collective::block;
use crate::{Caller, Collective, Communicator, Cuts, Operator, ROOT, ReductionKind, Result};

const SUM: Operator = Operator::BuiltIn(Op::Sum);

fn either_way(
    caller: &mut Caller,
    comm: &Communicator,
    rng: &mut Rng,
    collective: Collective,
    ty: &'static Type,
) -> Result<Value> {
    if rng.bool() {
        return caller.run(comm, collective, ty);
    }
    let request = caller.start(comm, collective)?;
    caller.run(comm, comm.barrier(), descriptors::unit())?;
    caller.wait_for(&request, ty)
}

/// The language's fixed tree.
fn tree(terms: &[f64]) -> f64 {
    if let [term] = terms {
        return *term;
    }
    let (left, right) = terms.split_at(terms.len().next_power_of_two() / 2);
    tree(left) + tree(right)
}

#[test]
fn data_moves_as_in_the_model() {
    on_many_worlds(|caller, world, rng| {
        let (me, size, list) = (world.rank(), world.size(), descriptors::ints());
        for _ in 0..4 {
            let (root, parts) = (rng.usize(..size), ragged(rng, size, 3));
            let (whole, rooted, is_root) = (parts.concat(), Some(root as i64), me == root);
            let counts: Vec<_> = parts.iter().map(|part| part.len() as i64).collect();
            let ranks: Vec<_> = (0..size as i64).collect();
            let mut go = |collective: Result<_>, ty| either_way(caller, world, rng, collective?, ty);

            let number = is_root.then(|| Value::from(me as i64));
            assert_eq!(go(world.bcast(number, int(), rooted), int())?.get(), rooted);
            assert_eq!(
                ints(&go(world.bcast(is_root.then(|| array(&whole).into()), list, rooted), list)?),
                whole
            );
            assert_eq!(ints(&go(world.allgather((me as i64).into()), list)?), ranks);
            assert_eq!(
                go(world.gather((me as i64).into(), rooted), optional(list))?.get(),
                Some(is_root.then_some(&*ranks))
            );
            assert_eq!(ints(&go(world.allgatherv(array(&parts[me]), 0), list)?), whole);
            let gathered = go(world.gatherv(array(&parts[me]), rooted, 0), optional(list))?;
            assert_eq!(gathered.get(), Some(is_root.then_some(&*whole)));
            assert_eq!(
                go(world.scatter(is_root.then(|| array(&counts)), list, rooted), int())?.get(),
                Some(counts[me])
            );

            let counted = Cuts { counts: Some(&counts), displacements: None };
            for (cuts, mine) in
                [(counted, &*parts[me]), (Cuts::default(), &whole[block(whole.len(), size, me)])]
            {
                assert_eq!(
                    ints(&go(world.scatterv(is_root.then(|| array(&whole)), list, rooted, 0, cuts), list)?),
                    mine
                );
                let shifted =
                    |data: &[i64], by: usize| data.iter().map(|x| x + by as i64).collect::<Vec<_>>();
                let expected: Vec<_> = (0..size).flat_map(|source| shifted(mine, source)).collect();
                assert_eq!(
                    ints(&go(world.alltoallv(array(&shifted(&whole, me)), cuts, 0, 0), list)?),
                    expected
                );
            }
            let addressed: Vec<_> = ranks.iter().map(|dest| 100 * me as i64 + dest).collect();
            let expected: Vec<_> = ranks.iter().map(|source| 100 * source + me as i64).collect();
            assert_eq!(ints(&go(world.alltoall(array(&addressed)), list)?), expected);
        }
        Ok(())
    });
}

#[test]
fn reductions_follow_the_fixed_tree() {
    on_many_worlds(|caller, world, rng| {
        let (me, size, floats) = (world.rank(), world.size(), descriptors::array(float(), 1));
        for length in [0, size, if size < 10 { 20_000 } else { 3 }] {
            let terms: Vec<_> = (0..size).map(|_| (rng.f64() - 0.5) * 10f64.powi(rng.i32(0..16))).collect();
            let (root, total) = (rng.usize(..size), tree(&terms));
            let mut go =
                |how, value, ty| either_way(caller, world, rng, world.reduction(how, value, SUM)?, ty);
            let (one, many) = (
                || Value::from(terms[me]),
                || Array::from_slice(floats, &vec![terms[me]; length]).unwrap().into(),
            );

            assert_eq!(go(ReductionKind::of(Operation::Allreduce), one(), float())?.get(), Some(total));
            assert_eq!(
                go(
                    ReductionKind { root: Some(root as i64), ..ReductionKind::of(Operation::Reduce) },
                    one(),
                    optional(float())
                )?
                .get(),
                Some((me == root).then_some(total))
            );
            assert_eq!(
                go(ReductionKind::of(Operation::Scan), one(), float())?.get(),
                Some(tree(&terms[..=me]))
            );
            assert_eq!(
                go(ReductionKind::of(Operation::Exscan), one(), optional(float()))?.get(),
                Some((me > 0).then(|| tree(&terms[..me])))
            );
            assert!(
                go(ReductionKind::of(Operation::Allreduce), many(), floats)?.get()
                    == Some(&*vec![total; length])
            );
            assert!(
                go(ReductionKind::of(Operation::Scan), many(), floats)?.get()
                    == Some(&*vec![tree(&terms[..=me]); length])
            );
            let counts: Vec<_> = (0..size).map(|rank| block(length, size, rank).len() as i64).collect();
            assert!(
                go(
                    ReductionKind { counts: Some(&counts), ..ReductionKind::of(Operation::ReduceScatter) },
                    many(),
                    floats
                )?
                .get()
                    == Some(&*vec![total; counts[me] as usize])
            );
        }
        Ok(())
    });
}

#[test]
fn each_side_gets_the_others_data() {
    on_many_worlds(|caller, world, rng| {
        let (me, size, list) = (world.rank() as i64, world.size() as i64, descriptors::ints());
        if size == 1 {
            return Ok(());
        }
        let mut order: Vec<_> = (0..size).collect();
        rng.shuffle(&mut order);
        let (left, right) = order.split_at(rng.usize(1..size as usize));
        let root = rng.usize(..left.len());
        let is_left = left.contains(&me);
        let (own, others) = if is_left { (left, right) } else { (right, left) };
        let position = own.iter().position(|&rank| rank == me).unwrap();
        let side = caller.split(world, Some(is_left.into()), position as i64)?.unwrap();
        let inter = caller.intercomm_create(&side, 0, world, others[0], 0)?;
        let is_root = me == left[root];
        let claim = if is_left { is_root.then_some(ROOT) } else { Some(root as i64) };
        let mut go = |collective: Result<_>, ty| either_way(caller, &inter, rng, collective?, ty);

        assert_eq!(ints(&go(inter.allgather(me.into()), list)?), others);
        assert_eq!(
            go(inter.reduction(ReductionKind::of(Operation::Allreduce), me.into(), SUM), int())?.get(),
            Some(others.iter().sum::<i64>())
        );
        assert_eq!(ints(&go(inter.alltoall(array(others)), list)?), vec![me; others.len()]);
        assert_eq!(go(inter.gather(me.into(), claim), optional(list))?.get(), Some(is_root.then_some(right)));
        let told = go(inter.bcast(is_root.then(|| me.into()), int(), claim), optional(int()))?;
        assert_eq!(told.get(), Some((!is_left).then_some(left[root])));
        let dealt = go(inter.scatter(is_root.then(|| array(right)), list, claim), optional(int()))?;
        assert_eq!(dealt.get(), Some((!is_left).then_some(me)));
        let merged = caller.merge(&inter, !is_left)?;
        assert_eq!(ints(&caller.run(&merged, merged.allgather(me.into())?, list)?), order);
        Ok(())
    });
}
