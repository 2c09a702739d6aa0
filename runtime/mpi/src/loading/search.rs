//! Says which files may hold the MPI library that goes with a launcher.

use std::env;
use std::path::{Path, PathBuf};

use spmd_os::process::ProcessId;

use super::Abi;
use crate::Launcher;

/// The launchers that come with a library, and the daemons through which they start ranks.
const LAUNCHERS: &[&str] =
    &["mpiexec", "mpirun", "orterun", "orted", "prterun", "prted", "prte", "hydra_pmi_proxy", "mpispawn"];

/// Where an installation keeps its libraries. The last is Intel's.
const FOLDERS: &[&str] = &["lib", "lib64", "lib/release"];

/// The files to try, in order. The system looks for those that have no folder.
pub fn candidates(launcher: &Launcher) -> Vec<PathBuf> {
    if let Some(library) = &launcher.library {
        return vec![library.into()];
    }
    let names = Vec::from_iter(launcher.abis.iter().flat_map(|&abi| names(abi)).map(PathBuf::from));
    let running = ProcessId::ancestors().flat_map(ProcessId::programs).find(|program| is_launcher(program));
    let its_own = running.map(|program| installed_with(&program, &names)).unwrap_or_default();
    // If the launcher's own library cannot be loaded, another MPI's is no substitute.
    if !its_own.is_empty() {
        return its_own;
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).find_map(|folder| folder.join("mpiexec").canonicalize().ok());
    let last_resort = on_path.map(|program| installed_with(&program, &names)).unwrap_or_default();
    [names, last_resort].concat()
}

/// MPICH 5.0 gives its library of the standard ABI the version 0.
fn names(abi: Abi) -> &'static [&'static str] {
    match (abi, cfg!(target_os = "macos")) {
        (Abi::OpenMpi, false) => &["libmpi.so.40", "libmpi_ibm.so.3"],
        (Abi::Mpich, false) => &["libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"],
        (Abi::Standard, false) => &["libmpi_abi.so.1", "libmpi_abi.so.0"],
        (Abi::OpenMpi, true) => &["libmpi.40.dylib"],
        (Abi::Mpich, true) => &["libmpi.12.dylib"],
        (Abi::Standard, true) => &["libmpi_abi.1.dylib", "libmpi_abi.0.dylib"],
    }
}

/// The stem is what counts, since a launcher may be called `mpiexec.hydra`.
fn is_launcher(program: &Path) -> bool {
    program.file_stem().is_some_and(|stem| LAUNCHERS.iter().any(|launcher| stem == *launcher))
}

/// Those of `names` that the installation has, in whose `bin` this program is.
fn installed_with(program: &Path, names: &[PathBuf]) -> Vec<PathBuf> {
    let Some(prefix) = program.ancestors().nth(2) else { return Vec::new() };
    let files =
        names.iter().flat_map(|name| FOLDERS.iter().map(move |folder| prefix.join(folder).join(name)));
    files.filter(|file| file.exists()).collect()
}
