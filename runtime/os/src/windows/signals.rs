//! Requests from outside that the process should stop, which come from its console.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::core::BOOL;

use super::checked;
use super::host::exit_at_once;
use crate::Signal;

type Handler = Box<dyn Fn() + Send>;

/// Each with its event.
static ACTIONS: Mutex<Vec<(u32, Handler)>> = Mutex::new(Vec::new());

impl Signal {
    /// Makes it set the flag, instead of ending the process.
    pub fn sets(self, flag: &Arc<AtomicBool>) {
        let flag = Arc::clone(flag);
        self.add(Box::new(move || flag.store(true, SeqCst)));
    }

    /// Makes it end the process if the flag is set. Actions are taken in the order in which they were asked for.
    pub fn exits_if(self, flag: &Arc<AtomicBool>, status: u8) {
        let flag = Arc::clone(flag);
        self.add(Box::new(move || {
            if flag.load(SeqCst) {
                exit_at_once("", status);
            }
        }));
    }

    fn add(self, action: Handler) {
        let mut actions = ACTIONS.lock().expect("no holder panics");
        if actions.is_empty() {
            // SAFETY: the handler has the right signature.
            checked(unsafe { SetConsoleCtrlHandler(Some(handle), 1) }).expect("a handler can be added");
        }
        let event = match self {
            Signal::Interrupt => CTRL_C_EVENT,
            Signal::Terminate => CTRL_BREAK_EVENT,
        };
        actions.push((event, action));
    }
}

/// It runs on a thread of its own, and says whether it has dealt with the event.
extern "system" fn handle(event: u32) -> BOOL {
    let actions = ACTIONS.lock().expect("no holder panics");
    let taken = actions.iter().filter(|(each, _)| *each == event).inspect(|(_, action)| action()).count();
    (taken > 0).into()
}
