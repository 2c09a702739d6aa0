//! Locks and atomics under contention.

use spmd_abi::{Op, View};
use spmd_value::Value;
use spmd_value::descriptors::int;

use super::{array, on_many_worlds};
use crate::{Epoch, Remote};

#[test]
fn locks_and_atomics_lose_no_update() {
    on_many_worlds(|caller, world, _| {
        let window = caller.win_create(world, &array(&[0]), false)?;
        let cell = Remote {
            window: &window,
            target: 0,
            region: None,
            part: &View { offset: 0, extents: [1; 4], strides: [0; 4] },
        };
        for turn in 0..9 {
            let epoch = [Epoch::Lock(0), Epoch::LockShared(0), Epoch::LockAll][(turn + world.rank()) % 3];
            caller.open(&window, epoch)?;
            if let Epoch::Lock(_) = epoch {
                let old: i64 = caller.get(cell, int())?.get().unwrap();
                caller.flush(&window, None)?;
                caller.put(cell, Value::from(old + 1).as_ref())?;
            } else {
                caller.get_accumulate(cell, Value::from(1).as_ref(), Some(Op::Sum))?;
            }
            caller.close(&window, epoch)?;
        }
        caller.open(&window, Epoch::Fence)?;
        assert_eq!(caller.get(cell, int())?.get(), Some(9 * world.size() as i64));
        caller.close(&window, Epoch::Fence)?;
        caller.win_free(&window)
    });
}
