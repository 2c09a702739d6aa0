//! The part of a rank's state that compiled code reads and writes.

use std::sync::atomic::AtomicUsize;

use crate::Object;

/// A place in the user's program. The runtime only stores and compares it; the driver knows its line.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Site(pub u32);

/// One for each rank. The runtime puts it at the start of its own record of the rank.
#[repr(C)]
pub struct Context {
    /// Function prologues and loops call [`Hooks::poll`](crate::Hooks) when the stack pointer is below
    /// this. Any thread interrupts the rank by raising it to `usize::MAX`.
    pub limit: AtomicUsize,
    /// The user's line that the running hook or primitive serves. Library code leaves it alone.
    pub site: Site,
    /// The frame pointer of the compiled function that called the running hook or primitive.
    ///
    /// A frame starts with the caller's frame pointer and then the return address. The chain of calls is
    /// the return addresses from this frame up to, but without, `outermost_frame`.
    pub frame: usize,
    /// The frame pointer of [`CompiledProgram::entry`](crate::CompiledProgram), which sets it.
    pub outermost_frame: usize,
    /// This rank's constants: [`CompiledProgram::globals_size`](crate::CompiledProgram) zeroed bytes, aligned to 8.
    pub globals: *mut u8,
    /// The rank in the world.
    pub rank: i64,
    /// This rank's uncounted handle for `world`.
    pub world: *mut Object,
    /// The top of the shadow stack, or null. Only code that was compiled to keep one pushes frames.
    pub roots: *const RootFrame,
    /// The state of the library's `random`.
    pub random: [u64; 4],
    pub spares: Spares,
}

/// Small arrays that compiled code has released. It takes one back when it allocates the same type and shape, so the
/// temporaries of a loop cost no call of the runtime. See [`Type::spare_limit`](crate::Type).
#[repr(C)]
#[derive(Default)]
pub struct Spares {
    pub count: usize,
    /// Each of the first `count` is the only reference to its array.
    pub arrays: [*mut Object; Spares::MAX],
}

impl Spares {
    pub const MAX: usize = 8;
    /// For the elements of each.
    pub const MAX_BYTES: usize = 512;
}

/// A frame of the shadow stack. `length` pointers follow it: each is a reference that the function owns, or null.
#[repr(C)]
pub struct RootFrame {
    pub parent: *const RootFrame,
    pub length: usize,
}

impl Site {
    /// Stands for the site of the user's call into the library, or for no line at all.
    pub const INHERITED: Site = Site(0);
}
