//! Opens an MPI library, and finds out which ABI it has.

use std::ffi::{CStr, c_char, c_int, c_void};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use super::abi::{Abi, Constants, LONGEST_TEXT};
use super::functions::Functions;
use crate::launcher::LIBRARY;
use crate::{Launcher, Refusal};

/// A library that stays loaded for good, and has not been started.
pub struct Loaded {
    pub file: String,
    pub abi: Abi,
    pub functions: Functions,
    pub constants: Constants,
}

/// The first of the launcher's libraries that can be opened.
pub fn load(launcher: &Launcher) -> Result<Loaded, Refusal> {
    let mut notes = Vec::new();
    for file in &launcher.libraries {
        // SAFETY: whoever installs or names an MPI library vouches for its initialisers. It has to be global
        // because Open MPI's plug-ins look for its symbols there.
        match unsafe { Library::open(Some(file), RTLD_NOW | RTLD_GLOBAL) } {
            Ok(library) => return bind(Box::leak(Box::new(library)), file),
            Err(error) => notes.push(error.to_string()),
        }
    }
    let message = format!("{} started spmd, but no MPI library for it can be loaded", launcher.name);
    let help = format!("put the library's folder in `LD_LIBRARY_PATH`, or its path in `{LIBRARY}`");
    Err(Refusal { notes, ..Refusal::new(message, help) })
}

fn bind(library: &Library, file: &str) -> Result<Loaded, Refusal> {
    let unfit = |reason: String| {
        let help = format!("set `{LIBRARY}` to a library that has Open MPI's, MPICH's or MPI 5's ABI");
        Refusal::new(format!("`{file}` {reason}"), help)
    };
    let address = |name: &str| {
        // SAFETY: only the symbol's address is taken.
        let symbol = unsafe { library.get::<*mut c_void>(name.as_bytes()) };
        symbol
            .map(|symbol| symbol.into_raw())
            .map_err(|_| unfit(format!("is no MPI 3 library: it lacks `{name}`")))
    };
    let version = version(address("MPI_Get_library_version")?);
    let is_standard = address("MPI_Abi_get_version").is_ok_and(|function| abi_version(function) == 1);
    let abi = match () {
        _ if is_standard && version.starts_with("MPICH Version: 4.") => {
            return Err(unfit("has a draft of the standard ABI, whose constants have since changed".into()));
        }
        _ if is_standard => Abi::Standard,
        _ if address("ompi_mpi_comm_world").is_ok() => Abi::OpenMpi,
        _ if ["MPICH", "MVAPICH", "Intel(R) MPI"].iter().any(|name| version.contains(name)) => Abi::Mpich,
        _ => return Err(unfit(format!("has an unknown ABI: it calls itself `{version}`"))),
    };
    let (functions, constants) = (Functions::new(abi, address)?, Constants::new(abi, address)?);
    Ok(Loaded { file: file.to_owned(), abi, functions, constants })
}

/// The first line of the library's account of itself.
fn version(function: *mut c_void) -> String {
    type Function = unsafe extern "C" fn(*mut c_char, *mut c_int) -> c_int;
    let mut text = [0u8; LONGEST_TEXT + 1];
    // SAFETY: it has this signature in every ABI, may be called before MPI is started, and has room.
    unsafe { std::mem::transmute::<*mut c_void, Function>(function)(text.as_mut_ptr().cast(), &mut 0) };
    let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
    text.lines().next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The major version, which is -1 in a library that has an ABI of its own.
fn abi_version(function: *mut c_void) -> c_int {
    type Function = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
    let mut major = -1;
    // SAFETY: it has this signature in every ABI, and may be called before MPI is started.
    unsafe { std::mem::transmute::<*mut c_void, Function>(function)(&mut major, &mut 0) };
    major
}
