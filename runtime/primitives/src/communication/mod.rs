//! The primitives for communication: they convert arguments and results, and `spmd-comm` does the rest.

/// A primitive that only hands its arguments, and any constants after a `;`, to a method of [`spmd_comm::Caller`].
macro_rules! caller {
    ($method:ident($($argument:ident),* $(; $constant:expr)?)) => {
        |rank: &Rank, $($argument),*| rank.communicate(|caller| caller.$method($($argument,)* $($constant)?))
    };
}

/// A primitive that only carries out the collective that a method of [`spmd_comm::Communicator`] describes.
macro_rules! collective {
    ($method:ident($($argument:ident),*)) => {
        |member: Member, $($argument),*| member.carry_out(member.comm.$method($($argument),*)?)
    };
}

mod collectives;
mod communicators;
mod groups;
mod messages;
mod topologies;
mod windows;

use spmd_abi::{Op, Primitive};
use spmd_comm::Operator;

pub const PRIMITIVES: &[&[Primitive]] = &[
    collectives::PRIMITIVES,
    communicators::PRIMITIVES,
    groups::PRIMITIVES,
    messages::PRIMITIVES,
    topologies::PRIMITIVES,
    windows::PRIMITIVES,
];

/// From the library's `_op_code`.
#[inline]
fn operator(code: i64) -> Operator {
    Op::from_code(code).map_or(Operator::User(None, 0), Operator::BuiltIn)
}
