//! The primitives for communication: they convert arguments and results, and `spmd-comm` does the rest.

/// A primitive that only hands its arguments, and any constants after a `;`, to a method of [`spmd_comm::Caller`].
macro_rules! caller {
    ($method:ident($($argument:ident),* $(; $constant:expr)?)) => {
        |rank: &Rank, $($argument),*| {
            rank.communicate(#[inline(always)] |caller| caller.$method($($argument,)* $($constant)?))
        }
    };
}

mod collectives;
mod communicators;
mod dynamic;
mod files;
mod groups;
mod messages;
mod topologies;
mod windows;

use spmd_abi::Primitive;

pub const PRIMITIVES: &[&[Primitive]] = &[
    collectives::PRIMITIVES,
    communicators::PRIMITIVES,
    dynamic::PRIMITIVES,
    files::PRIMITIVES,
    groups::PRIMITIVES,
    messages::PRIMITIVES,
    topologies::PRIMITIVES,
    windows::PRIMITIVES,
];

/// Keeps the general path of a primitive out of its common one.
#[inline(never)]
fn in_general<T>(path: impl FnOnce() -> T) -> T {
    path()
}
