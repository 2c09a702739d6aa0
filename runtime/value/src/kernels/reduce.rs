//! The built-in ops on whole values.

use std::cmp::Ordering;

use smallvec::SmallVec;
use spmd_abi::{ErrorCode, Kind, Op, Type};
use spmd_coll::tree::{self, Node};

use super::OpKernel;
use crate::{Array, Error, Result, Value, ValueMut, ValueRef, order};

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
pub fn reduce_all(op: Op, mut values: impl ExactSizeIterator<Item = Value>) -> Result<Value> {
    let (count, mut subtrees) = (values.len(), SmallVec::<[Value; 8]>::new());
    for node in tree::nodes(count) {
        while count - values.len() < node.end {
            subtrees.push(values.next().expect("the nodes end with the last value"));
        }
        let (right, left) = subtrees.pop().zip(subtrees.pop()).expect("a node follows its subtrees");
        subtrees.push(reduce(op, left, right)?);
    }
    Ok(subtrees.pop().or_else(|| values.next()).expect("there is something to reduce"))
}

impl OpKernel {
    /// As [`reduce_all`], for single values that lie in memory, which it overwrites.
    ///
    /// # Safety
    /// Each operand starts with a value of this kernel's type.
    #[inline]
    pub unsafe fn reduce_all<T: Copy>(&self, operands: &mut [T]) -> Result<T> {
        let first = operands.as_mut_ptr();
        for Node { start, middle, .. } in tree::nodes(operands.len()) {
            // SAFETY: both lie in the slice, and the caller vouches for their type.
            unsafe {
                self.apply(first.add(start).cast(), first.add(start).cast(), first.add(middle).cast(), 1)?
            };
        }
        Ok(operands[0])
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
