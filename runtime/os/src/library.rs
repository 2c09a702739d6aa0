//! Finds the shared library that an `extern` names, and a function in it.

use std::path::Path;

pub use libloading::Library;

pub use crate::system::library::{ADVICE_ON_LIBRARY, ADVICE_ON_SYMBOL, open_globally};
use crate::system::library::{candidates, open};

/// Why there is no address, in the loader's words.
pub enum Missing {
    Library(String),
    Symbol,
}

/// The address of a symbol. The library stays loaded.
///
/// # Safety
/// Loading runs the library's initialisers, which may do anything.
pub unsafe fn find(library: &str, folder: &Path, symbol: &str) -> Result<usize, Missing> {
    let mut first_error = None;
    for file in candidates(library, folder) {
        // SAFETY: the caller's promise.
        match unsafe { open(&file) } {
            Ok(library) => {
                // SAFETY: the symbol is only taken as an address.
                let found =
                    unsafe { library.get::<*const ()>(symbol.as_bytes()) }.map(|found| *found as usize);
                std::mem::forget(library);
                return found.ok().filter(|&address| address != 0).ok_or(Missing::Symbol);
            }
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    Err(Missing::Library(first_error.unwrap_or_default()))
}
