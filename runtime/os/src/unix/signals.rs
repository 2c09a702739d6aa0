//! Requests from outside that the process should stop.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::flag;

use crate::Signal;

impl Signal {
    /// Makes it set the flag, instead of ending the process.
    pub fn sets(self, flag: &Arc<AtomicBool>) {
        flag::register(self.number(), Arc::clone(flag)).expect("it is a signal that can be caught");
    }

    /// Makes it end the process if the flag is set. Actions are taken in the order in which they were asked for.
    pub fn exits_if(self, flag: &Arc<AtomicBool>, status: u8) {
        flag::register_conditional_shutdown(self.number(), status.into(), Arc::clone(flag))
            .expect("it is a signal that can be caught");
    }

    fn number(self) -> c_int {
        match self {
            Signal::Interrupt => libc::SIGINT,
            Signal::Terminate => libc::SIGTERM,
        }
    }
}
