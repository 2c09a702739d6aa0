//! spmd's values at run time, behind a safe interface: their memory, and all that can be done to them
//! knowing only a type descriptor.
//!
//! Nothing here knows of ranks or of compiled code. Values nest without limit, so nothing recurses on them.

mod array;
mod convert;
pub mod descriptors;
mod error;
mod function;
mod handle;
mod memory;
mod object;
mod scalar;
mod shape;
mod text;
mod value;
mod view;

pub use array::Array;
pub use convert::{FromValue, IntoValue};
pub use error::{Error, Result};
pub use function::Function;
pub use handle::Handle;
pub use memory::{live_objects, reserve};
pub use scalar::{Complex, Element, Range};
pub use shape::Shape;
pub use text::Text;
pub use value::{Value, ValueMut, ValueRef};
pub use view::{copy_view, lies_inside};
