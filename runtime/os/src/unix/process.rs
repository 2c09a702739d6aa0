//! What the system says of other processes, and of the libraries in this one.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{fs, iter, mem};

use nix::unistd::{Pid, getsid};

use super::room::entry;

/// A process by its id. Without Linux's `/proc` it has no parent and no files.
#[derive(Clone, Copy)]
pub struct ProcessId(pub u32);

impl ProcessId {
    /// Those that started this process, nearest first.
    pub fn ancestors() -> impl Iterator<Item = ProcessId> {
        iter::successors(Some(ProcessId(std::os::unix::process::parent_id())), ProcessId::parent)
    }

    /// Whether it leads a session, as a terminal's shell does. `None` if there is no such process.
    pub fn leads_session(self) -> Option<bool> {
        let id = Pid::from_raw(self.0.try_into().ok()?);
        Some(getsid(Some(id)).ok()? == id)
    }

    /// The files that it runs: its executable, and its first argument if that is a file, as an interpreter's script is.
    pub fn programs(self) -> impl Iterator<Item = PathBuf> {
        let words = fs::read(self.file("cmdline")).unwrap_or_default();
        let argument = words.split(|&byte| byte == 0).nth(1).map(OsStr::from_bytes);
        let script = argument.map(|argument| self.file("cwd").join(argument));
        let files = iter::once(self.file("exe")).chain(script);
        files.filter_map(|file| file.canonicalize().ok()).filter(|file| file.is_file())
    }

    fn parent(&self) -> Option<ProcessId> {
        let parent = entry(&fs::read_to_string(self.file("status")).ok()?, "PPid:")?;
        (parent != 0).then_some(ProcessId(parent as u32))
    }

    fn file(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }
}

/// The loaded library in which this address lies.
pub fn library_at(address: usize) -> Option<PathBuf> {
    // SAFETY: zeros are a valid `Dl_info`, the address is only looked up, and the name is copied at once.
    unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        if libc::dladdr(address as *const c_void, &mut found) == 0 || found.dli_fname.is_null() {
            return None;
        }
        Some(OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes()).into())
    }
}
