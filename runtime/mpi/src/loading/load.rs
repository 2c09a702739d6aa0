//! Opens an MPI library, and finds out which ABI it has.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;

use itertools::Itertools;
use spmd_os::library::{Library, open_globally};
use spmd_os::process::library_at;

use super::abi::{Abi, Constants, LONGEST_TEXT};
use super::functions::Functions;
use super::launcher::LIBRARY;
use super::search;
use crate::{Launcher, Refusal};

/// A library that stays loaded for good, and has not been started.
pub struct Loaded {
    /// With its folder, since a machine may have several libraries of one name.
    pub file: String,
    pub abi: Abi,
    pub functions: Functions,
    pub constants: Constants,
}

/// The first of the launcher's libraries that can be opened.
pub fn load(launcher: &Launcher) -> Result<Loaded, Refusal> {
    if cfg!(windows) {
        let message = format!("{} started spmd, but on Windows ranks can only be threads", launcher.name);
        return Err(Refusal::new(
            message,
            "start it as `spmd run -n 4` without a launcher, or use WSL for MPI",
        ));
    }
    let mut notes = Vec::new();
    for file in &search::candidates(launcher) {
        // SAFETY: whoever installs or names an MPI library vouches for its initialisers. It has to be global
        // because Open MPI's plug-ins look for its symbols there.
        match unsafe { open_globally(file) } {
            Ok(library) => return bind(Box::leak(Box::new(library)), file),
            Err(error) => notes.push(error),
        }
    }
    let message = format!("{} started spmd, but no MPI library for it can be loaded", launcher.name);
    let help = format!("put the library's folder in `LD_LIBRARY_PATH`, or its path in `{LIBRARY}`");
    Err(Refusal { notes, ..Refusal::new(message, help) })
}

fn bind(library: &Library, name: &Path) -> Result<Loaded, Refusal> {
    // SAFETY: only the symbol's address is taken.
    let find = |name: &str| unsafe { library.get::<*mut c_void>(name.as_bytes()) }.ok().map(|symbol| *symbol);
    let path = find("MPI_Get_library_version").and_then(|function| library_at(function as usize));
    let path = path.as_deref().unwrap_or(name);
    let file = path.display().to_string();
    let unfit = |reason: String| {
        let help = format!("set `{LIBRARY}` to a library that has Open MPI's, MPICH's or MPI 5's ABI");
        Refusal::new(format!("`{file}` {reason}"), help)
    };
    let address =
        |name: &str| find(name).ok_or_else(|| unfit(format!("is no MPI 3 library: it lacks `{name}`")));
    let version = version(address("MPI_Get_library_version")?);
    let is_standard = find("MPI_Abi_get_version").is_some_and(|function| abi_version(function) == 1);
    // The draft in MPICH 4.2 and 4.3 has no `MPI_Abi_get_version`, and calls itself what the library with MPICH's
    // own ABI does. Its file's name gives it away, and so does `MPI_UNWEIGHTED`, which only there is no variable.
    let is_draft = if version.starts_with("MPICH Version: 4.") {
        is_standard || has_standard_name(path) || find("MPI_UNWEIGHTED").is_none()
    } else {
        has_standard_name(path) && !is_standard
    };
    let abi = match () {
        _ if is_draft => {
            return Err(unfit("has a draft of the standard ABI, whose constants have since changed".into()));
        }
        _ if is_standard => Abi::Standard,
        _ if find("ompi_mpi_comm_world").is_some() => Abi::OpenMpi,
        _ if ["MPICH", "MVAPICH", "Intel(R) MPI"].iter().any(|name| version.contains(name)) => Abi::Mpich,
        _ => return Err(unfit(format!("has an unknown ABI: it calls itself `{version}`"))),
    };
    let (functions, constants) = (Functions::new(abi, address)?, Constants::new(abi, address)?);
    Ok(Loaded { file, abi, functions, constants })
}

fn has_standard_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libmpi_abi."))
}

/// The first line of the library's account of itself.
fn version(function: *mut c_void) -> String {
    type GetVersion = unsafe extern "C" fn(*mut c_char, *mut c_int) -> c_int;
    let mut text = [0u8; LONGEST_TEXT + 1];
    // SAFETY: it has this signature in every ABI, may be called before MPI is started, and has room.
    unsafe { std::mem::transmute::<*mut c_void, GetVersion>(function)(text.as_mut_ptr().cast(), &mut 0) };
    let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
    text.lines().next().unwrap_or_default().split_whitespace().join(" ")
}

/// The major version, which is -1 in a library that has an ABI of its own.
fn abi_version(function: *mut c_void) -> c_int {
    type GetAbiVersion = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
    let mut major = -1;
    // SAFETY: it has this signature in every ABI, and may be called before MPI is started.
    unsafe { std::mem::transmute::<*mut c_void, GetAbiVersion>(function)(&mut major, &mut 0) };
    major
}
