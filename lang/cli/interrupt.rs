//! Signals: Ctrl-C, and the one for a file that grows past its limit.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGXFSZ};
use signal_hook::flag;

use crate::status;

/// Makes Ctrl-C set the flag. One that finds it still set ends the process, in case a rank is deep in a long kernel.
pub fn on_ctrl_c(is_interrupted: &Arc<AtomicBool>) {
    flag::register_conditional_shutdown(SIGINT, status::INTERRUPTED.into(), Arc::clone(is_interrupted))
        .and_then(|_| flag::register(SIGINT, Arc::clone(is_interrupted)))
        .expect("SIGINT is a signal that can be caught");
}

/// Makes a write past `ulimit -f` an error that can be reported, instead of the end of the process.
pub fn survive_file_size_limit() {
    flag::register(SIGXFSZ, Arc::default()).expect("SIGXFSZ is a signal that can be caught");
}
