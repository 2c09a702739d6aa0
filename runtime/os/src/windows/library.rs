//! The names of DLLs, and their loader.

use std::error::Error;
use std::path::{self, Path, PathBuf};

use libloading::Library;
use libloading::os::windows::{self, LOAD_WITH_ALTERED_SEARCH_PATH};

pub const ADVICE_ON_LIBRARY: &str = "install it, or add its folder to `PATH`; a path such as \"./kernels.dll\" starts from this file's folder";
pub const ADVICE_ON_SYMBOL: &str = "`dumpbin /exports` lists what a DLL has; a function may have to be declared `dllexport`, and C++ needs `extern \"C\"`";

/// # Safety
/// Loading runs the library's initialisers, which may do anything.
pub unsafe fn open(file: &Path) -> Result<Library, String> {
    // The DLLs that it needs may lie beside it.
    let flags = if file.is_absolute() { LOAD_WITH_ALTERED_SEARCH_PATH } else { 0 };
    // SAFETY: the caller's promise.
    unsafe { windows::Library::load_with_flags(file, flags) }
        .map(Library::from)
        .map_err(|error| format!("{}: {}", file.display(), error.source().unwrap_or(&error)))
}

pub use open as open_globally;

/// What to ask the loader for. C's own library and its mathematics are one DLL, and MinGW begins its names with `lib`.
pub fn candidates(library: &str, folder: &Path) -> Vec<PathBuf> {
    let beside = Path::new(".").join(folder).join(library);
    let beside = path::absolute(&beside).unwrap_or(beside);
    match library {
        "c" | "m" => vec!["ucrtbase.dll".into()],
        _ if library.contains(path::is_separator) => vec![beside],
        _ if library.to_lowercase().ends_with(".dll") => {
            vec![if beside.is_file() { beside } else { library.into() }]
        }
        _ => vec![format!("{library}.dll").into(), format!("lib{library}.dll").into()],
    }
}
