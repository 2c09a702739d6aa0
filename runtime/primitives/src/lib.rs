//! The primitives that compiled spmd programs call, and the start of a run.

pub mod bind;
mod fault;
mod rank;

pub use fault::Fault;
pub use rank::Rank;
