//! The global allocator, and what happens when it runs out where nobody can take an error.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::OnceLock;

use mimalloc::MiMalloc;
use spmd_project::Sources;
use spmd_syntax::error;

use crate::reporter::Reporter;
use crate::status;

/// A message is often freed on another thread than the one that made it, where glibc's allocator is four times slower.
struct Allocator(MiMalloc);

#[global_allocator]
static ALLOCATOR: Allocator = Allocator(MiMalloc);

static LAST_REPORT: OnceLock<String> = OnceLock::new();

/// Words the report now, since there will be no memory to do so when it is needed.
pub fn prepare_report(reporter: Reporter) {
    let report = error!("out-of-memory", "the run has used up the memory that it may have").help(
        "look for something that grows without end, such as messages that nobody receives, or raise `ulimit -v`",
    );
    LAST_REPORT.get_or_init(|| reporter.render(&Sources::default(), &[report]));
}

// SAFETY: every call goes to mimalloc as it is.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { self.0.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { self.0.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        checked(unsafe { self.0.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.0.dealloc(block, layout) }
    }
}

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() && !spmd_run::handles_exhaustion() {
        give_up();
    }
    block
}

/// Rust would abort with a signal.
#[cold]
fn give_up() -> ! {
    let report = LAST_REPORT.get().map_or("error[out-of-memory]: there is no memory left\n", String::as_str);
    spmd_os::exit_at_once(report, status::FAILED)
}
