//! Finds the shared library that an `extern` names, and a function in it.

use std::env::consts::DLL_SUFFIX;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

/// The highest `N` of a `libname.so.N` that a short name stands for.
const LATEST_VERSION: u32 = 12;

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
        // SAFETY: the caller's promise. Binding at once keeps a missing dependency from ending the process later.
        match unsafe { Library::open(Some(file), RTLD_NOW | RTLD_LOCAL) } {
            Ok(library) => {
                // SAFETY: the symbol is only taken as an address.
                let found =
                    unsafe { library.get::<*const ()>(symbol.as_bytes()) }.map(|found| *found as usize);
                library.into_raw();
                return found.ok().filter(|&address| address != 0).ok_or(Missing::Symbol);
            }
            Err(error) => _ = first_error.get_or_insert(error.to_string()),
        }
    }
    Err(Missing::Library(first_error.unwrap_or_default()))
}

/// What to ask the loader for. Only a development package installs `libname.so`, and glibc's is a linker script.
fn candidates(library: &str, folder: &Path) -> Vec<PathBuf> {
    let beside = Path::new(".").join(folder).join(library);
    if library.contains('/') {
        return vec![beside];
    }
    if library.contains(DLL_SUFFIX) {
        return vec![if beside.is_file() { beside } else { library.into() }];
    }
    let plain = format!("lib{library}{DLL_SUFFIX}");
    let versions = (0..=LATEST_VERSION).rev().map(|version| format!("{plain}.{version}"));
    [plain.clone()].into_iter().chain(versions).map(PathBuf::from).collect()
}
