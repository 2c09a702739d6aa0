//! The host, and the start and the end of the process.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Makes a write past `ulimit -f` an error that can be reported, instead of the end of the process.
pub fn prepare_process() {
    signal_hook::flag::register(libc::SIGXFSZ, Arc::default()).expect("SIGXFSZ is a signal that can be caught");
}

/// Where the user's programs keep such things as their history.
pub fn state_folder() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    chosen.or_else(|| Some(env::home_dir()?.join(".local/state")))
}

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// Writes to standard error and ends the process, without memory or a lock. Only the first thread to call it writes.
pub fn exit_at_once(report: &str, status: u8) -> ! {
    static IS_EXITING: AtomicBool = AtomicBool::new(false);
    while IS_EXITING.swap(true, Ordering::Relaxed) {
        // SAFETY: it only waits.
        unsafe { libc::pause() };
    }
    // If standard error cannot be written to, there is nowhere to say so.
    let _ = nix::unistd::write(std::io::stderr(), report.as_bytes());
    // SAFETY: it runs none of our code.
    unsafe { libc::_exit(status.into()) }
}
