//! The primitives that compiled spmd programs call, and the start of a run.

pub mod bind;
mod fault;
mod rank;
pub mod values;

pub use fault::Fault;
pub use rank::Rank;
