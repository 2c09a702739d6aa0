//! A reduction of large arrays that several threads work on at once.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use spmd_abi::Op;
use spmd_coll::tree::{self, Node};

use super::OpKernel;
use super::reduce::same_shape;
use crate::{Array, Error, Result};

/// Gives what [`reduce_all`](super::reduce_all) does. Each piece goes through the whole tree while it is in the
/// cache, so every operand is read from memory once.
pub struct SharedReduction {
    kernel: OpKernel,
    operands: Vec<Array>,
    /// It shares the buffer of an operand that was unshared, if there was one.
    result: Array,
    pieces: usize,
    claimed: AtomicUsize,
    done: AtomicUsize,
    /// The error of the earliest piece, so that the report does not depend on timing.
    failure: Mutex<Option<(usize, Error)>>,
}

impl SharedReduction {
    /// Whether the op has a [`OpKernel`] for this array's elements.
    pub fn suits(op: Op, operand: &Array) -> bool {
        OpKernel::new(op, operand.element()).is_some()
    }

    /// There are two or more operands, of one type that [suits](Self::suits).
    pub fn new(op: Op, operands: Vec<Array>) -> Result<SharedReduction> {
        let first = &operands[0];
        assert!(operands.len() > 1 && operands.iter().all(|operand| operand.ty() == first.ty()));
        let kernel = OpKernel::new(op, first.element()).expect("the operands suit the op");
        operands.iter().try_for_each(|operand| same_shape(op, first, operand))?;
        let result = match operands.iter().find(|operand| operand.is_unique()) {
            Some(unshared) => unshared.clone(),
            // SAFETY: the result is handed out only when every piece of it has been written.
            None => unsafe { Array::uninitialised(first.ty(), first.shape())? },
        };
        let pieces = first.byte_length().div_ceil(PIECE);
        let (claimed, done, failure) = Default::default();
        Ok(SharedReduction { kernel, operands, result, pieces, claimed, done, failure })
    }

    /// Works until no piece is left to take. Others may still be busy with theirs.
    pub fn help(&self) {
        let mut scratch = Vec::new();
        loop {
            let piece = self.claimed.fetch_add(1, Ordering::Relaxed);
            if piece >= self.pieces {
                return;
            }
            if self.operands.len() > 2 {
                scratch.reserve_exact(self.operands.len().ilog2() as usize + 1);
            }
            let end = self.result.byte_length().min((piece + 1) * PIECE);
            let outcome = (piece * PIECE..end).step_by(BLOCK).try_for_each(|start| {
                // SAFETY: the block lies inside a piece that only this thread has claimed.
                unsafe { self.block(start, BLOCK.min(end - start), scratch.spare_capacity_mut()) }
            });
            if let Err(error) = outcome {
                let mut failure = self.failure.lock();
                if failure.as_ref().is_none_or(|(earliest, _)| piece < *earliest) {
                    *failure = Some((piece, error));
                }
            }
            self.done.fetch_add(1, Ordering::Release);
        }
    }

    pub fn is_done(&self) -> bool {
        self.done.load(Ordering::Acquire) == self.pieces
    }

    /// The result, once it [is done](Self::is_done). It is shared until this reduction is dropped.
    pub fn result(&self) -> Result<Array> {
        assert!(self.is_done());
        match &*self.failure.lock() {
            Some((_, error)) => Err(error.clone()),
            None => Ok(self.result.clone()),
        }
    }

    /// # Safety
    /// The bytes are whole elements that no other thread touches, and `scratch` has a block for each level.
    unsafe fn block(
        &self,
        offset: usize,
        bytes: usize,
        scratch: &mut [MaybeUninit<ScratchBlock>],
    ) -> Result<()> {
        let count = bytes / self.result.element().size;
        let (size, scratch) = (self.operands.len(), scratch.as_mut_ptr());
        // Where the result of the operands `start..end` lies. Subtrees that are complete at one time differ in how many
        // bits their starts have.
        let place = |start: usize, end: usize| match end - start {
            1 => self.operands[start].data().wrapping_add(offset),
            all if all == size => self.result.data().wrapping_add(offset),
            _ => scratch.wrapping_add(start.count_ones() as usize).cast(),
        };
        for Node { start, middle, end } in tree::nodes(size) {
            // SAFETY: the result is written last, when its operand has been read or is one of these two.
            unsafe { self.kernel.apply(place(start, end), place(start, middle), place(middle, end), count)? };
        }
        Ok(())
    }
}

/// In bytes. Every element size that has a kernel divides both.
const BLOCK: usize = 4 << 10;
const PIECE: usize = 64 << 10;

#[repr(C, align(64))]
struct ScratchBlock([u8; BLOCK]);
