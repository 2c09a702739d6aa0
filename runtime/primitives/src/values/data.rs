//! Compares, hashes and combines values of any type.

use std::convert::Infallible;

use spmd_abi::{ErrorCode, Op, Primitive};
use spmd_value::{Error, FunctionValue, Result, Value, ValueRef, quote};

use crate::primitives;

pub const PRIMITIVES: &[Primitive] = primitives![
    equal = spmd_value::equal,
    hash_value = spmd_value::hash,
    sorts_before,
    apply_op,
    missing_key
];

fn sorts_before(left: ValueRef<'_>, right: ValueRef<'_>) -> bool {
    spmd_value::order(left, right).is_lt()
}

fn apply_op(op: &FunctionValue, left: Value, right: Value) -> Result<Value> {
    match op.op().expect("the function is a built-in op") {
        op @ (Op::Replace | Op::NoOp) => {
            let message = format!("`{}` is only for updating a window", op.name());
            Err(Error::new(ErrorCode::InvalidArgument, message)
                .with_help("give it as the op of `fetch_and_op`, and do not call it"))
        }
        op => spmd_value::reduce(op, left, right),
    }
}

fn missing_key(key: ValueRef<'_>) -> Result<Infallible> {
    Err(Error::new(ErrorCode::Index, format!("the map has no key {}", quote(key)))
        .with_help("`.get(key)` gives `none` for a missing key, so `.get(key) ?? fallback` never fails"))
}
