//! What only the MPI back end asks about other processes and libraries. It does not run on Windows, so nothing is known.

use std::iter;
use std::path::PathBuf;

#[derive(Clone, Copy)]
pub struct ProcessId(pub u32);

impl ProcessId {
    pub fn ancestors() -> impl Iterator<Item = ProcessId> {
        iter::empty()
    }

    pub fn leads_session(self) -> Option<bool> {
        None
    }

    pub fn programs(self) -> impl Iterator<Item = PathBuf> {
        iter::empty()
    }
}

pub fn library_at(_: usize) -> Option<PathBuf> {
    None
}
