//! The algorithms of collectives, as data. Nothing here communicates or knows what a value is.
//!
//! Members are numbered from 0. Whoever has all their operands at hand walks the [`tree`]. A member that has only its
//! own follows its [`Schedule`], which gives the same result to the bit. On a cluster the members are processes, each with
//! the [`Forest`] of its ranks, and a large array is reduced or broadcast in [`Slices`].

#![forbid(unsafe_code)]

#[cfg(test)]
mod costs;
mod forest;
pub mod moving;
mod schedule;
mod slices;
#[cfg(test)]
mod tests;
pub mod tree;

pub use forest::{Forest, subtrees};
pub use moving::{Step, Transfer};
pub use schedule::{Action, Buffer, Schedule};
pub use slices::{Slices, partition_point};

/// The bytes from which a plain array is reduced or broadcast in [`Slices`].
pub const LARGE: usize = 32 << 10;
/// Among no more members than this, the root of a broadcast sends a whole array no more often than it would in slices.
pub const FEW: usize = 4;
/// Among more members than this, an all-to-all of up to so many bytes for each goes by a few [hops](moving::hops).
pub const ROUTED: (usize, usize) = (8, 512);
