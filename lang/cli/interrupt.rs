//! Signals: Ctrl-C, and the one for a file that grows past its limit.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

use crate::status;

/// Makes Ctrl-C set the flag. One that finds it still set ends the process, in case a rank is deep in a long kernel.
pub fn on_ctrl_c(is_interrupted: &Arc<AtomicBool>) {
    flag::register_conditional_shutdown(SIGINT, status::INTERRUPTED.into(), Arc::clone(is_interrupted))
        .and_then(|_| flag::register(SIGINT, Arc::clone(is_interrupted)))
        .expect("SIGINT is a signal that can be caught");
}

/// Launchers pass Ctrl-C on as either signal, sometimes twice, and also send one when a rank has died. That rank
/// would be waited for in vain, so the process ends a while after the flag is set.
pub fn on_launchers_signal(is_interrupted: &Arc<AtomicBool>) {
    const GRACE: Duration = Duration::from_secs(10);
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, Arc::clone(is_interrupted)).expect("it is a signal that can be caught");
    }
    let is_interrupted = Arc::clone(is_interrupted);
    // If no thread can be had, the run itself is about to say so.
    let _ = thread::Builder::new().spawn(move || {
        while !is_interrupted.load(Relaxed) {
            thread::sleep(GRACE / 10);
        }
        thread::sleep(GRACE);
        signal_hook::low_level::exit(status::INTERRUPTED.into())
    });
}

/// Makes a write past `ulimit -f` an error that can be reported, instead of the end of the process.
pub fn survive_file_size_limit() {
    flag::register(SIGXFSZ, Arc::default()).expect("SIGXFSZ is a signal that can be caught");
}
