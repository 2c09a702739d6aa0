//! Loops over whole arrays, at the full vector width of the processor that runs them.

mod exact;
mod extreme;
mod matrix;
mod operators;
mod reduce;
mod shared;
mod sort;
mod sum;

use spmd_os::vectorised;

pub use exact::{exact_total, round_total};
pub use extreme::{extremes_of_rows, position_of_extreme};
pub use matrix::{matrix_product, view_product};
pub use operators::OpKernel;
pub use reduce::{fold_tree, reduce, reduce_all, reduce_part, reduce_runs};
pub use shared::{SharedWork, Swap};
pub use sort::{sort, sort_by_keys};
pub use sum::{add_block, block_length, dot, dot_of_runs, sum, sum_of_run};
