//! What compiled code and the runtime agree on: value layouts, type descriptors, the rank context,
//! op and error codes, the table of operations, and how each side calls the other.
//!
//! It depends on nothing else of spmd, and does no more than compute layouts and keep one descriptor for each type.

mod call;
mod check;
mod codes;
mod context;
mod format;
mod libm;
mod object;
mod operation;
pub mod pairwise;
pub mod type_name;
mod types;

pub use call::{CompiledProgram, Hooks, Passing, Primitive, PrimitiveEffects, Signature, Slot, Support};
pub use check::{Arithmetic, CHECK_VALUES, Check};
pub use codes::{ErrorCode, Op};
pub use context::{Context, RootFrame, Site, Spares};
pub use format::Format;
pub use libm::Libm;
pub use object::{ArrayHeader, ClosureHeader, MAX_DIMENSIONS, MAX_EXTENT, Object, RECYCLED, UNCOUNTED, View};
pub use operation::{DataFlow, Operation, OperationKind, Scheduled};
pub use types::{Collection, FieldLayout, Kind, LazyElement, Number, Type};
