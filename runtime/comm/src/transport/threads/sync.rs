//! What the model-checked modules synchronise with. `model` compiles them again with loom's twins.
//! loom has none of parking_lot's locks, so these are the standard library's.

pub use std::hint::spin_loop;
pub use std::sync::{Arc, Mutex, MutexGuard, atomic};
pub use std::thread::yield_now;

/// With loom's interface, which lets it see each access.
#[derive(Default)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn new(contents: T) -> UnsafeCell<T> {
        UnsafeCell(contents.into())
    }

    #[inline(always)]
    pub fn with<R>(&self, access: impl FnOnce(*const T) -> R) -> R {
        access(self.0.get())
    }

    #[inline(always)]
    pub fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}

#[cfg(test)]
thread_local! {
    /// How often this thread has used a cell of a round.
    pub static ACCESSES: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

#[cfg(test)]
pub fn count_access() {
    ACCESSES.set(ACCESSES.get() + 1);
}
