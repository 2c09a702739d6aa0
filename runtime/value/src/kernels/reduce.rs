//! The built-in ops on whole values.

use std::cmp::Ordering;
use std::ops::Range;

use smallvec::SmallVec;
use spmd_abi::{ErrorCode, Kind, Op, Type};
use spmd_coll::tree::{self, Node};

use super::OpKernel;
use crate::{Array, Error, Result, Shape, Value, ValueMut, ValueRef, copy_bytes, order};

/// `left op right`, in the buffer of whichever is an unshared array.
#[inline]
pub fn reduce(op: Op, mut left: Value, mut right: Value) -> Result<Value> {
    if let (Some(first), Some(second)) = (left.as_array(), right.as_mut().into_array())
        && !first.is_unique()
        && second.is_unique()
        && let Some(kernel) = OpKernel::new(op, first.element())
    {
        assert_eq!(first.ty(), second.ty());
        same_shape(op, first, second)?;
        // SAFETY: both have the kernel's type and one count, and only we have the second.
        unsafe { kernel.apply(second.data(), first.data(), second.data(), first.count())? };
        return Ok(right);
    }
    reduce_into(op, left.as_mut(), right.as_ref())?;
    Ok(left)
}

/// `left = left op right`. The op is defined on their type.
fn reduce_into(op: Op, mut left: ValueMut<'_>, right: ValueRef<'_>) -> Result<()> {
    let ty = left.ty();
    assert_eq!(ty, right.ty());
    if let Some(kernel) = OpKernel::new(op, ty) {
        // SAFETY: both are one value of the kernel's type.
        return unsafe { kernel.apply(left.data(), left.data(), right.data(), 1) };
    }
    if let (Some(left), Some(right)) = (left.reborrow().into_array(), right.as_array()) {
        return arrays(op, left, right);
    }
    let (first, wanted) =
        (left.as_ref(), if matches!(op, Op::Min | Op::MinLoc) { Ordering::Less } else { Ordering::Greater });
    let right_wins = match (op, &ty.kind) {
        // Such a struct holds only numbers, so this recursion ends with the type.
        (Op::Sum | Op::Prod, Kind::Tuple(fields) | Kind::Struct { fields, .. }) => {
            return (0..fields.len())
                .try_for_each(|i| reduce_into(op, left.reborrow().field(i), right.field(i)));
        }
        (Op::Min | Op::Max, _) => order(right, first) == wanted,
        (Op::MinLoc | Op::MaxLoc, _) => match order(right.field(0), first.field(0)) {
            Ordering::Equal => order(right.field(1), first.field(1)).is_lt(),
            ordering => ordering == wanted,
        },
        _ => panic!("{} is not defined on {ty:?}", op.name()),
    };
    if right_wins {
        left.set(right.to_owned());
    }
    Ok(())
}

/// Combines one or more values in the language's fixed [`tree`].
pub fn reduce_all(op: Op, values: impl ExactSizeIterator<Item = Value>) -> Result<Value> {
    fold_tree(values, |left, right| reduce(op, left, right))
}

/// As [`reduce_all`], with any way to `combine`.
#[inline]
pub fn fold_tree<E>(
    mut values: impl ExactSizeIterator<Item = Value>,
    mut combine: impl FnMut(Value, Value) -> std::result::Result<Value, E>,
) -> std::result::Result<Value, E> {
    let (count, mut subtrees) = (values.len(), SmallVec::<[Value; 8]>::new());
    for node in tree::nodes(count) {
        while count - values.len() < node.end {
            subtrees.push(values.next().expect("the nodes end with the last value"));
        }
        let (right, left) = subtrees.pop().zip(subtrees.pop()).expect("a node follows its subtrees");
        subtrees.push(combine(left, right)?);
    }
    Ok(subtrees.pop().or_else(|| values.next()).expect("there is something to reduce"))
}

/// As [`reduce_all`], element by element, for one or more `operands` that each are a run of `count` elements without pointers.
///
/// # Safety
/// Nobody writes the runs, and `out` has room for one, apart from them.
#[inline(always)]
pub unsafe fn reduce_runs(
    op: Op,
    element: &'static Type,
    (operands, operand): (usize, impl Fn(usize) -> *const u8),
    out: *mut u8,
    count: usize,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match OpKernel::new(op, element) {
            _ if operands == 1 => copy_bytes(operand(0), out, count * element.size),
            Some(kernel) if operands == 2 && count == 1 => kernel.apply(out, operand(0), operand(1), 1)?,
            Some(kernel) if kernel.fold_runs(operands, &operand, out, count, element.size) => {}
            Some(kernel) => kernel.reduce_runs(operands, operand, out, count, element.size)?,
            None => {
                for offset in (0..count).map(|index| index * element.size) {
                    let values =
                        (0..operands).map(|index| Value::move_from(element, operand(index).add(offset)));
                    reduce_all(op, values)?.move_to(out.add(offset));
                }
            }
        }
    }
    Ok(())
}

/// The reduction of one part of each of `count` 1-D arrays of one type, which all have that part.
pub fn reduce_part<'a>(
    op: Op,
    count: usize,
    operand: impl Fn(usize) -> &'a Array,
    part: Range<usize>,
) -> Result<Value> {
    let (ty, element) = (operand(0).ty(), operand(0).element());
    assert!((0..count).all(|index| operand(index).ty() == ty && part.end <= operand(index).count()));
    if !element.counted.is_empty() {
        let cut = |index| Ok(operand(index).run(ty, part.start, part.len())?.into());
        return reduce_all(op, (0..count).map(cut).collect::<Result<Vec<_>>>()?.into_iter());
    }
    let run = |index| operand(index).data().wrapping_add(part.start * element.size).cast_const();
    // SAFETY: the part lies inside each operand, and every element of the new result is written.
    unsafe {
        let result = Array::uninitialised(ty, Shape::trusted([part.len(), 1, 1, 1], 1))?;
        reduce_runs(op, element, (count, run), result.data(), part.len())?;
        Ok(result.into())
    }
}

impl OpKernel {
    /// As [`reduce_runs`](Self::reduce_runs), where the operands are so few and short that a call for each node would cost the most. It
    /// gives false for others, and after an overflow.
    ///
    /// # Safety
    /// As for [`reduce_runs`].
    #[inline(always)]
    unsafe fn fold_runs(
        self,
        operands: usize,
        operand: impl Fn(usize) -> *const u8,
        out: *mut u8,
        count: usize,
        size: usize,
    ) -> bool {
        if operands > OpKernel::MOST_FOLDED || count > 2 * operands {
            return false;
        }
        let mut runs = [std::ptr::null(); OpKernel::MOST_FOLDED];
        (0..operands).for_each(|index| runs[index] = operand(index));
        // SAFETY: the caller's promise.
        (0..count).all(|index| unsafe { self.fold(out.add(index * size), &runs[..operands], index * size) })
    }

    /// Combines two or more `operands` in the fixed tree, each a run of `count` values of `size` bytes.
    ///
    /// # Safety
    /// As for [`apply`](Self::apply).
    #[inline(always)]
    pub(super) unsafe fn reduce_runs(
        self,
        operands: usize,
        operand: impl Fn(usize) -> *const u8,
        out: *mut u8,
        count: usize,
        size: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match operands {
                2 => self.apply(out, operand(0), operand(1), count),
                _ => self.reduce_in_blocks(operands, operand, out, count, size),
            }
        }
    }

    /// # Safety
    /// As for [`apply`](Self::apply).
    #[inline(never)]
    unsafe fn reduce_in_blocks(
        self,
        operands: usize,
        operand: impl Fn(usize) -> *const u8,
        out: *mut u8,
        count: usize,
        size: usize,
    ) -> Result<()> {
        /// The bytes of each operand that go through the tree together, so that partial results stay in the cache.
        const BLOCK: usize = 4 << 10;
        let step = (BLOCK / size).clamp(1, count.max(1));
        let words = (step * size).div_ceil(size_of::<u128>());
        let mut scratch = SmallVec::<[u128; 8]>::with_capacity(words * (operands.ilog2() as usize + 1));
        let scratch = scratch.as_mut_ptr();
        for first in (0..count).step_by(step) {
            // Where the result of the operands `start..end` lies. Subtrees that are complete at one time differ in how many
            // bits their starts have.
            let place = |start: usize, end: usize| match end - start {
                1 => operand(start).wrapping_add(first * size).cast_mut(),
                all if all == operands => out.wrapping_add(first * size),
                _ => scratch.wrapping_add(start.count_ones() as usize * words).cast(),
            };
            for Node { start, middle, end } in tree::nodes(operands) {
                // SAFETY: the result is written last, when its operand has been read or is one of these two.
                unsafe {
                    self.apply(
                        place(start, end),
                        place(start, middle),
                        place(middle, end),
                        step.min(count - first),
                    )?
                };
            }
        }
        Ok(())
    }
}

pub(super) fn same_shape(op: Op, left: &Array, right: &Array) -> Result<()> {
    if left.shape() == right.shape() {
        return Ok(());
    }
    let message =
        format!("{} cannot combine arrays of shapes {} and {}", op.name(), left.shape(), right.shape());
    Err(Error::new(ErrorCode::Shape, message)
        .with_help("it works element by element, on arrays of one shape"))
}

/// The one type that all parts of a tuple or a struct have at any depth, and else the type itself.
fn only_scalar(ty: &'static Type) -> &'static Type {
    let mut parts = ty.fields().iter().map(|field| only_scalar(field.ty));
    parts.next().filter(|&first| parts.all(|part| part == first)).unwrap_or(ty)
}

fn arrays(op: Op, left: &mut Array, right: &Array) -> Result<()> {
    same_shape(op, left, right)?;
    let scalar = if matches!(op, Op::Sum | Op::Prod) { only_scalar(left.element()) } else { left.element() };
    let Some(kernel) = OpKernel::new(op, scalar) else {
        return (0..left.count()).try_for_each(|at| reduce_into(op, left.get_mut(at)?, right.get(at)));
    };
    let count = left.byte_length() / scalar.size;
    // SAFETY: all hold this many values of the kernel's type, and only we have the one that is written.
    unsafe {
        if left.is_unique() {
            return kernel.apply(left.data(), left.data(), right.data(), count);
        }
        let result = Array::uninitialised(left.ty(), left.shape())?;
        kernel.apply(result.data(), left.data(), right.data(), count)?;
        *left = result;
    }
    Ok(())
}
