//! All that compiled spmd programs call: the library's `native` functions, and the hooks.
//!
//! The compiler is given [`hooks`] and [`primitive`]. Each primitive converts its arguments and its result, and
//! leaves the work to `spmd-value`, `spmd-comm` or `spmd-files`.

pub mod bind;
mod communication;
mod foreign;
mod linkage;
mod process;
mod values;

pub use linkage::{hooks, primitive};
use spmd_run::{Exit, Fallible, Fault, Rank};
