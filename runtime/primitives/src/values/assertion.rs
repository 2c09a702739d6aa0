//! Words an assertion that compares two values, and has failed.

use std::convert::Infallible;

use spmd_abi::{ErrorCode, Primitive};
use spmd_value::{Array, ValueRef, equal, quote};

use crate::{Fault, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![comparison_failed];

fn comparison_failed(left: ValueRef, right: ValueRef, message: &str) -> Result<Infallible, Fault> {
    let opening = if message.is_empty() { "the assertion failed: ".into() } else { format!("{message}\n") };
    let sides = format!("the left side is {}, and the right is {}", quote(left), quote(right));
    let arrays = left.as_array().zip(right.as_array());
    let detail = arrays.and_then(|(left, right)| difference(left, right)).unwrap_or_default();
    Err(Fault::new(ErrorCode::Assertion, opening + &sides + &detail))
}

/// One more line, since a long array is quoted only in part.
fn difference(left: &Array, right: &Array) -> Option<String> {
    let shape = left.shape();
    if *shape != *right.shape() {
        return Some(format!("\ntheir shapes are {shape} and {}", right.shape()));
    }
    let position = left.iter().zip(right.iter()).position(|(left, right)| !equal(left, right))?;
    let index =
        |axis: usize| (position / shape[axis + 1..].iter().product::<usize>() % shape[axis]).to_string();
    let indexes = Vec::from_iter((0..shape.len()).map(index)).join(", ");
    let [left, right] = [left, right].map(|array| quote(array.get(position)));
    Some(format!("\nthey first differ at [{indexes}], with {left} and {right}"))
}
