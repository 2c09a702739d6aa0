//! The primitives for communication: they convert arguments and results, and `spmd-comm` does the rest.

mod collectives;
mod communicators;
mod groups;
mod messages;
mod topologies;
mod windows;

use spmd_abi::{Op, Primitive};
use spmd_comm::{Communicator, Operator};
use spmd_value::Handle;

pub const PRIMITIVES: &[&[Primitive]] = &[
    collectives::PRIMITIVES,
    communicators::PRIMITIVES,
    groups::PRIMITIVES,
    messages::PRIMITIVES,
    topologies::PRIMITIVES,
    windows::PRIMITIVES,
];

type Comm = Handle<Communicator>;

/// From the library's `_op_code`.
#[inline]
fn operator(code: i64) -> Operator {
    Op::from_code(code).map_or(Operator::User(None, 0), Operator::BuiltIn)
}
