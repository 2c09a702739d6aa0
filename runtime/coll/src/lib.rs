//! The algorithms of collectives, as data. Nothing here communicates or knows what a value is.
//!
//! Members are numbered from 0. Whoever has all their operands at hand walks the [`tree`]. A member that has only its
//! own follows its [`Schedule`], which gives the same result to the bit.

#![forbid(unsafe_code)]

mod schedule;
#[cfg(test)]
mod tests;
pub mod tree;

pub use schedule::{Action, Buffer, Schedule};
