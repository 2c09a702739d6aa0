//! What the model-checked modules synchronise with. `model` compiles them again with loom's twins.
//! loom has none of parking_lot's locks, so these are the standard library's.

pub use std::sync::{Mutex, atomic};
pub use std::thread::yield_now;

/// With loom's interface, which lets it see each access.
#[derive(Default)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn new(contents: T) -> UnsafeCell<T> {
        UnsafeCell(contents.into())
    }

    #[inline(always)]
    pub fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}
