//! Reads and releases the values that programs have left in the ranks' globals, as a prompt does between entries.

use spmd_abi::Type;
use spmd_value::{Value, ValueRef};

use crate::World;

impl World {
    /// The value at an offset in bytes, rank by rank.
    ///
    /// # Safety
    /// On every rank, a program has left a value of type `ty` there.
    pub unsafe fn globals(&self, offset: usize, ty: &'static Type) -> impl Iterator<Item = ValueRef<'_>> {
        self.process.ranks.iter().map(move |rank| {
            let words = &rank.globals[offset / 8..][..ty.size.div_ceil(8)];
            // SAFETY: the caller's promise, and no program runs while the world is borrowed.
            unsafe { ValueRef::from_raw(ty, words.as_ptr().cast()) }
        })
    }

    /// Drops the value at an offset on every rank, and leaves zeros.
    ///
    /// # Safety
    /// Each rank has a value of type `ty` there, or zeros, or has never had globals that reach so far.
    pub unsafe fn release_globals(&mut self, offset: usize, ty: &'static Type) {
        for rank in &mut self.process.ranks {
            if let Some(words) = rank.globals.get_mut(offset / 8..(offset + ty.size).div_ceil(8)) {
                // SAFETY: the caller's promise; zeros are a value that holds no reference.
                drop(unsafe { Value::move_from(ty, words.as_ptr().cast()) });
                words.fill(0);
            }
        }
    }
}
