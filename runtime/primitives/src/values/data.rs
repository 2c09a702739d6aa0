//! Compares, hashes and combines values of any type.

use std::convert::Infallible;

use spmd_abi::{ErrorCode, Op, Primitive};
use spmd_value::{Array, Complex, Error, Function, Result, Value, ValueRef, quote};

use crate::bind::ResultType;
use crate::primitives;

pub const PRIMITIVES: &[Primitive] = primitives![
    equal = spmd_value::equal,
    hash_value = spmd_value::hash,
    sorts_before,
    complex_sqrt,
    apply_op,
    new_map,
    missing_key
];

fn sorts_before(left: ValueRef<'_>, right: ValueRef<'_>) -> bool {
    spmd_value::order(left, right).is_lt()
}

fn apply_op(op: &Function, left: Value, right: Value) -> Result<Value> {
    match op.op().expect("the function is a built-in op") {
        op @ (Op::Replace | Op::NoOp) => {
            let message = format!("`{}` is only for updating a window", op.name());
            Err(Error::new(ErrorCode::InvalidArgument, message)
                .with_help("give it as the op of `fetch_and_op`, and do not call it"))
        }
        op => spmd_value::reduce(op, left, right),
    }
}

/// Its arrays are empty, and its other fields zero.
fn new_map(ResultType(ty): ResultType) -> Result<Value> {
    let mut map = Value::zeroed(ty);
    for (index, field) in ty.fields().iter().enumerate().filter(|(_, field)| field.ty.as_array().is_some()) {
        map.as_mut().field(index).set(Array::with_capacity(field.ty, 0)?.into());
    }
    Ok(map)
}

fn missing_key(key: ValueRef<'_>) -> Result<Infallible> {
    Err(Error::new(ErrorCode::Index, format!("the map has no key {}", quote(key)))
        .with_help("`.get(key)` gives `none` for a missing key, so `.get(key) ?? fallback` never fails"))
}

/// The principal root. Going through polar form would lose the smaller part near the negative real axis.
fn complex_sqrt(Complex { re, im }: Complex) -> Complex {
    if im.is_infinite() || (re == 0.0 && im == 0.0) {
        return Complex::new(im.abs(), im);
    }
    // Scaling by a power of four keeps the modulus clear of overflow and of the subnormal numbers.
    let scale: f64 = if re.abs().max(im.abs()) > 1.0 { 0.5 } else { 2f64.powi(54) };
    let (x, y) = (re.abs() * (scale * scale), im * (scale * scale));
    let larger = ((x + x.hypot(y)) / 2.0).sqrt() / scale;
    let smaller = im.abs() / (2.0 * larger);
    if re >= 0.0 {
        Complex::new(larger, smaller.copysign(im))
    } else {
        Complex::new(smaller, larger.copysign(im))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_complex_root_is_accurate_at_the_extremes() {
        for (square, root) in [
            ((-4.0, 0.0), (0.0, 2.0)),
            ((-4.0, -0.0), (0.0, -2.0)),
            ((3.0, -4.0), (2.0, -1.0)),
            ((-1.0, 1e-30), (5e-31, 1.0)),
            ((0.0, 2f64.powi(1023)), (2f64.powi(511), 2f64.powi(511))),
            ((5e-324, 0.0), (5e-324f64.sqrt(), 0.0)),
            ((0.0, 0.0), (0.0, 0.0)),
        ] {
            assert_eq!(complex_sqrt(Complex::new(square.0, square.1)), Complex::new(root.0, root.1));
        }
    }
}
