//! The names of shared libraries, and their loader.

use std::env::consts::DLL_SUFFIX;
use std::ffi::c_int;
use std::path::{Path, PathBuf};

use libloading::Library;
use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};

pub const ADVICE_ON_LIBRARY: &str = "install it, or add its folder to `LD_LIBRARY_PATH`; a path such as \"./kernels.so\" starts from this file's folder";
pub const ADVICE_ON_SYMBOL: &str = "`nm -D` lists what a library has; the name of a Fortran routine ends in an underscore, and C++ needs `extern \"C\"`";

/// The highest `N` of a `libname.so.N` that a short name stands for.
const LATEST_VERSION: u32 = 12;

/// # Safety
/// Loading runs the library's initialisers, which may do anything.
pub unsafe fn open(file: &Path) -> Result<Library, String> {
    // SAFETY: the caller's promise.
    unsafe { open_in(RTLD_LOCAL, file) }
}

/// Opens a library whose plug-ins look for its symbols.
///
/// # Safety
/// Loading runs the library's initialisers, which may do anything.
pub unsafe fn open_globally(file: &Path) -> Result<Library, String> {
    // SAFETY: the caller's promise.
    unsafe { open_in(RTLD_GLOBAL, file) }
}

unsafe fn open_in(scope: c_int, file: &Path) -> Result<Library, String> {
    // SAFETY: the caller's promise. Binding at once keeps a missing dependency from ending the process later.
    let opened = unsafe { unix::Library::open(Some(file), RTLD_NOW | scope) };
    opened.map(Library::from).map_err(|error| error.to_string())
}

/// What to ask the loader for. Only a development package installs `libname.so`, and glibc's is a linker script.
pub fn candidates(library: &str, folder: &Path) -> Vec<PathBuf> {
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
