//! Closes the files that a program has left open. That takes no collective, since no rank is running.

use std::sync::Arc;

use spmd_files::shared::SharedFile;
use spmd_value::Result;

use crate::process::Process;

/// Files that no rank of this process has any more. Dropping them discards their drafts.
pub struct OpenFiles(Vec<SharedFile>);

impl OpenFiles {
    /// Takes all of the ranks' files, or those to which they have no handle.
    pub fn take(process: &mut Process, only_unreachable: bool) -> OpenFiles {
        let shares = process.endpoints().flat_map(|endpoint| endpoint.take_files(only_unreachable));
        OpenFiles(shares.filter_map(Arc::into_inner).collect())
    }

    /// Puts what this process has written on the disk.
    pub fn sync(&self) -> Result<()> {
        self.0.iter().filter(|file| file.take_unsynced()).try_for_each(SharedFile::sync)
    }

    /// Puts the drafts in their files' places, once every process has synced.
    pub fn commit(self) -> Result<()> {
        self.0.iter().try_for_each(SharedFile::commit)
    }
}
