//! spmd's values at run time, behind a safe interface: their memory, and all that can be done to them
//! knowing only a type descriptor.
//!
//! Nothing here knows of ranks or of compiled code. Values nest without limit, so nothing recurses on them.

mod array;
mod bookmark;
mod compare;
mod convert;
pub mod descriptors;
mod encode;
mod error;
mod function;
mod handle;
mod hash;
mod in_place;
mod kernels;
mod memory;
mod object;
mod print;
pub mod raw;
mod scalar;
mod shape;
mod slab;
mod stored;
mod text;
mod value;
mod view;
mod walk;

pub use array::Array;
pub use compare::{equal, order};
pub use convert::{FromValue, IntoValue};
pub use encode::{data_size, decode, encode};
pub use error::{Error, Result};
pub use function::FunctionValue;
pub use handle::{Handle, Indexing};
pub use hash::{hash, scramble};
pub use in_place::{Destination, Movable, Written};
pub use kernels::{
    OpKernel, SharedWork, Swap, add_block, block_length, dot, dot_of_runs, exact_total, extremes_of_rows,
    fold_tree, matrix_product, position_of_extreme, reduce, reduce_all, reduce_part, reduce_runs,
    round_total, sort, sort_by_keys, sum, sum_of_run, view_product,
};
pub use memory::small::BlockCache;
pub use memory::{check_memory, handles_exhaustion, live_objects, reserve, share_memory_among};
pub use print::{Sink, is_hidden, print, print_float, print_quoted, quote, quote_text};
pub use scalar::{ArrayElement, Complex, Range};
pub use shape::Shape;
pub use stored::RawArray;
pub use text::{Text, TextCopies};
pub use value::{Value, ValueMut, ValueRef, copy_bytes};
pub use view::{copy_view, lies_inside};

#[cfg(test)]
mod tests;
