//! Ends a run from outside, on a signal or after its time-out.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use spmd_os::Signal;
use spmd_project::Sources;
use spmd_run::GiveUp;
use spmd_syntax::error;

use crate::reporter::Reporter;
use crate::status;

/// Makes Ctrl-C set the flag. One that finds it still set ends the process, in case a rank is deep in a long kernel.
pub fn on_ctrl_c(is_interrupted: &Arc<AtomicBool>) {
    Signal::Interrupt.exits_if(is_interrupted, status::INTERRUPTED);
    Signal::Interrupt.sets(is_interrupted);
}

/// Makes these signals set the flag, and end the process a while later if it is still there. They may come twice, and a
/// launcher also sends one when a rank has died, which would be waited for in vain.
pub fn on_termination(signals: &[Signal], is_interrupted: &Arc<AtomicBool>) {
    const GRACE: Duration = Duration::from_secs(10);
    let has_come = Arc::new(AtomicBool::new(false));
    for &signal in signals {
        signal.sets(is_interrupted);
        signal.sets(&has_come);
    }
    // If no thread can be had, the run itself is about to say so.
    let _ = thread::Builder::new().stack_size(64 << 10).spawn(move || {
        while !has_come.load(Relaxed) {
            thread::sleep(GRACE / 10);
        }
        thread::sleep(GRACE);
        spmd_os::exit_at_once("", status::INTERRUPTED)
    });
}

/// Ends a run that its time-out could not stop.
pub fn after_timeout(reporter: Reporter) -> GiveUp {
    Box::new(move || {
        let report = error!("timeout", "the time is up, but the run is in a call that cannot be interrupted")
            .help("look for a pipe that is read or written as a file, output that nobody reads, or a huge factorisation");
        spmd_os::exit_at_once(&reporter.render(&Sources::default(), &[report]), status::TIMED_OUT)
    })
}
