//! A reduction, a scan, a join or an exchange of large arrays that several threads work on at once.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use parking_lot::{Mutex, RwLock};
use spmd_abi::Op;
use spmd_coll::tree::{self, Node};

use super::reduce::same_shape;
use super::{OpKernel, vectorised};
use crate::object::retain_values;
use crate::view::copy_view;
use crate::{Array, Error, Result, Shape};

/// The bytes of input in a piece: enough to hide the cost of claiming it, and little enough to wait for.
const PIECE: usize = 128 << 10;
/// The least that a piece takes of each operand.
const LEAST_RUN: usize = 4 << 10;

/// Work in pieces, which any thread may claim. Together they fill one array, or change several in place.
pub struct SharedWork {
    task: Division,
    /// They are let go of as soon as the last piece is done, so that their owners can write them again.
    inputs: RwLock<Vec<Array>>,
    result: Mutex<Result<Option<Array>>>,
    /// The elements and shape of the result, or else of the first input.
    target: (AtomicPtr<u8>, Shape),
    claimed: Box<[AtomicBool]>,
    /// How many pieces [`do_rest`](Self::do_rest) has looked at.
    cursor: AtomicUsize,
    /// The pieces that are done, and one more once the inputs are gone.
    done: AtomicUsize,
    /// The error of the earliest piece, so that the report does not depend on timing.
    failure: Mutex<Option<(usize, Error)>>,
}

enum Division {
    /// Each piece goes through the whole tree while it is in the cache, so every operand is read from memory once.
    Reduce {
        kernel: OpKernel,
        run: usize,
    },
    Scan {
        kernel: OpKernel,
        run: usize,
    },
    Join {
        axis: usize,
        pieces: Vec<JoinPiece>,
    },
    /// In bytes.
    Swap(Vec<Swap>),
}

/// Two runs of one length that change places, each given by its array and its start.
#[derive(Clone, Copy)]
pub struct Swap {
    pub places: [(usize, usize); 2],
    pub length: usize,
}

struct JoinPiece {
    input: usize,
    rows: Range<usize>,
    /// Where the input begins along the axis of the join.
    start: usize,
}

impl SharedWork {
    /// Gives what [`reduce_all`](super::reduce_all) does. There are two or more operands, which are not empty, and the op has
    /// an [`OpKernel`] for their elements.
    pub fn reduce(op: Op, operands: Vec<Array>) -> Result<SharedWork> {
        let first = &operands[0];
        assert!(operands.len() > 1 && operands.iter().all(|operand| operand.ty() == first.ty()));
        let kernel = OpKernel::new(op, first.element()).expect("the operands suit the op");
        operands.iter().try_for_each(|operand| same_shape(op, first, operand))?;
        let result = match operands.iter().find(|operand| operand.is_unique()) {
            Some(unshared) => unshared.clone(),
            // SAFETY: the result is handed out only when every piece of it has been written.
            None => unsafe { Array::uninitialised(first.ty(), first.shape())? },
        };
        let (run, pieces) = runs_of(&operands);
        Ok(SharedWork::new(Division::Reduce { kernel, run }, operands, Some(result), pieces))
    }

    /// Turns each operand into the reduction of those up to itself. It has no result. The operands are as for
    /// [`reduce`](Self::reduce), and of one shape.
    ///
    /// # Safety
    /// They are distinct, and nobody else uses their elements until the work is done.
    pub unsafe fn scan(kernel: OpKernel, operands: Vec<Array>) -> SharedWork {
        assert!(operands.iter().map(|operand| (operand.ty(), operand.shape())).is_sorted_by(PartialEq::eq));
        let (run, pieces) = runs_of(&operands);
        SharedWork::new(Division::Scan { kernel, run }, operands, None, pieces)
    }

    /// Gives what [`Array::join`] does. Some part has elements.
    pub fn join(parts: Vec<Array>, axis: usize) -> Result<SharedWork> {
        assert!(parts.iter().all(|part| part.ty() == parts[0].ty()));
        let shape = Shape::joined(parts.iter().map(Array::shape), axis, "part")?;
        // SAFETY: as above.
        let result = unsafe { Array::uninitialised(parts[0].ty(), shape)? };
        let (mut pieces, mut start) = (Vec::new(), 0);
        for (input, part) in parts.iter().enumerate().filter(|(_, part)| !part.is_empty()) {
            let step = part.len().div_ceil(part.byte_length().div_ceil(PIECE / 2).max(1));
            let rows = (0..part.len()).step_by(step).map(|first| first..part.len().min(first + step));
            pieces.extend(rows.map(|rows| JoinPiece { input, rows, start }));
            start += part.shape()[axis];
        }
        let count = pieces.len();
        Ok(SharedWork::new(Division::Join { axis, pieces }, parts, Some(result), count))
    }

    /// Swaps runs of rows between arrays whose rows are alike. It has no result, and is `None` if that leaves nothing to do.
    ///
    /// # Safety
    /// No two runs overlap, and nobody else uses the arrays' elements until the work is done.
    pub unsafe fn swap(arrays: Vec<Array>, swaps: impl Iterator<Item = Swap>) -> Option<SharedWork> {
        assert!(arrays.iter().all(|array| arrays[0].is_slab_like(0, array)));
        let row = arrays[0].byte_length().checked_div(arrays[0].len())?;
        let mut pieces = Vec::new();
        for Swap { places, length } in swaps.filter(|swap| swap.length > 0) {
            assert!(places.iter().all(|&(array, start)| start + length <= arrays[array].len()));
            pieces.extend((0..length * row).step_by(PIECE / 2).map(|offset| Swap {
                places: places.map(|(array, start)| (array, start * row + offset)),
                length: (length * row - offset).min(PIECE / 2),
            }));
        }
        let count = pieces.len();
        (count > 0).then(|| SharedWork::new(Division::Swap(pieces), arrays, None, count))
    }

    /// Does the share of one helper among so many, which in a join is likely to be in its cache.
    pub fn do_share(&self, helper: usize, helpers: usize) {
        let edge = |helper: usize| self.claimed.len() * helper / helpers;
        (edge(helper)..edge(helper + 1)).for_each(|piece| self.claim(piece));
    }

    /// Does the pieces that nobody has claimed. Others may still be busy with theirs.
    pub fn do_rest(&self) {
        // From the far end, since each share is begun at its near one.
        while let Some(piece) = self.claimed.len().checked_sub(1 + self.cursor.fetch_add(1, Relaxed)) {
            self.claim(piece);
        }
    }

    pub fn is_done(&self) -> bool {
        self.done.load(Acquire) > self.claimed.len()
    }

    /// The result, once the work [is done](Self::is_done). If it is for the caller alone, it is given up.
    pub fn result(&self, is_for_caller_alone: bool) -> Result<Array> {
        assert!(self.is_done());
        let mut result = self.result.lock();
        let array = result.as_mut().map_err(|error| error.clone())?;
        Ok(if is_for_caller_alone { array.take() } else { array.clone() }.expect("it is given up only once"))
    }

    /// Fails as [`result`](Self::result) does.
    pub fn check(&self) -> Result<()> {
        self.result.lock().as_ref().map(drop).map_err(Error::clone)
    }

    fn new(task: Division, inputs: Vec<Array>, result: Option<Array>, pieces: usize) -> SharedWork {
        assert!(pieces > 0);
        let (cursor, done, failure) = Default::default();
        let target = result.as_ref().unwrap_or(&inputs[0]);
        let target = (AtomicPtr::new(target.data()), target.shape());
        SharedWork {
            task,
            inputs: RwLock::new(inputs),
            target,
            result: Mutex::new(Ok(result)),
            claimed: (0..pieces).map(|_| AtomicBool::new(false)).collect(),
            cursor,
            done,
            failure,
        }
    }

    fn claim(&self, piece: usize) {
        if self.claimed[piece].load(Relaxed) || self.claimed[piece].swap(true, Relaxed) {
            return;
        }
        // SAFETY: only this thread has claimed the piece.
        if let Err(error) = unsafe { self.work(piece) } {
            let mut failure = self.failure.lock();
            if failure.as_ref().is_none_or(|(earliest, _)| piece < *earliest) {
                *failure = Some((piece, error));
            }
        }
        if self.done.fetch_add(1, AcqRel) + 1 == self.claimed.len() {
            self.finish();
        }
    }

    fn finish(&self) {
        self.inputs.write().clear();
        if let Some((_, error)) = self.failure.lock().take() {
            *self.result.lock() = Err(error);
        }
        self.done.fetch_add(1, Release);
    }

    /// # Safety
    /// No other thread works on this piece.
    unsafe fn work(&self, piece: usize) -> Result<()> {
        let (inputs, target, shape) = (self.inputs.read(), self.target.0.load(Relaxed), self.target.1);
        let element = inputs[0].element();
        match self.task {
            Division::Reduce { kernel, run } => {
                let (offset, count) = (piece * run * element.size, run.min(shape.count() - piece * run));
                let operand = |index: usize| inputs[index].data().wrapping_add(offset).cast_const();
                // SAFETY: the run lies inside all the arrays, and the result is one of the operands or apart from them.
                unsafe { kernel.reduce_runs(inputs.len(), operand, target.add(offset), count, element.size) }
            }
            Division::Scan { kernel, run } => {
                let (offset, count) = (piece * run * element.size, run.min(shape.count() - piece * run));
                let before = |end: usize| inputs[end - 1].data().wrapping_add(offset);
                // SAFETY: the run lies inside all the arrays, which are distinct.
                tree::scan_nodes(inputs.len()).try_for_each(|Node { middle, end, .. }| unsafe {
                    kernel.apply(before(end), before(middle), before(end), count)
                })
            }
            Division::Swap(ref pieces) => {
                let Swap { places, length } = pieces[piece];
                let [one, other] = places.map(|(array, start)| inputs[array].data().wrapping_add(start));
                // SAFETY: both runs lie inside their arrays and apart from all others, and references move with their elements.
                vectorised(
                    #[inline(always)]
                    || unsafe { std::ptr::swap_nonoverlapping(one, other, length) },
                );
                Ok(())
            }
            Division::Join { axis, ref pieces } => {
                let JoinPiece { input, ref rows, start } = pieces[piece];
                let (part, own) = (&inputs[input], inputs[input].shape());
                let from = own.slab(0, rows.start, rows.len());
                let mut to = shape.slab(axis, start, own[axis]);
                to.offset += rows.start as i64 * to.strides[0];
                to.extents[0] = rows.len() as i64;
                // SAFETY: both views lie inside, no two pieces overlap, and the copies get references of their own.
                unsafe {
                    copy_view(element.size, part.data(), &from, target, &to);
                    let first = part.data().add(from.offset as usize * element.size);
                    retain_values(element, first, rows.len() * from.strides[0] as usize);
                }
                Ok(())
            }
        }
    }
}

/// How many elements a piece takes of each operand, and how many pieces that makes.
fn runs_of(operands: &[Array]) -> (usize, usize) {
    let run = LEAST_RUN.max(PIECE / operands.len()).div_ceil(operands[0].element().size);
    (run, operands[0].count().div_ceil(run))
}
