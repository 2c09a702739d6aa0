//! Keeps what a test prints, within a bound.

use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use spmd_report::render::harmless;

/// How much of what a failed test printed is shown, in bytes.
const MOST_SHOWN: usize = 16 << 10;

/// Keeps the end, which is what explains a failure.
#[derive(Clone, Default)]
pub struct Tail(Arc<Mutex<Vec<u8>>>);

/// Keeps the start, in which a wrong output first goes astray.
#[derive(Clone)]
pub struct Head {
    bytes: Arc<Mutex<Vec<u8>>>,
    most: usize,
}

impl Tail {
    /// Whole lines, indented.
    pub fn text(&self) -> String {
        let bytes = self.0.lock();
        let is_cut = bytes.len() > MOST_SHOWN;
        let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(MOST_SHOWN)..]);
        let lines = is_cut.then_some("…").into_iter().chain(text.lines().skip(is_cut.into()));
        lines.map(|line| format!("     {}\n", harmless(line))).collect()
    }
}

impl Write for Tail {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let mut bytes = self.0.lock();
        bytes.extend_from_slice(&more[more.len().saturating_sub(2 * MOST_SHOWN)..]);
        let surplus = bytes.len().saturating_sub(2 * MOST_SHOWN);
        bytes.drain(..surplus);
        Ok(more.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Head {
    /// With room for a right output of this length, even with a label on each line, and for some more.
    pub fn beyond(length: usize) -> Head {
        Head { bytes: Arc::default(), most: 4 * length + MOST_SHOWN }
    }

    /// It ends in `…` if more was printed than is kept.
    pub fn text(&self) -> String {
        let bytes = self.bytes.lock();
        String::from_utf8_lossy(&bytes).into_owned() + if bytes.len() == self.most { "…" } else { "" }
    }
}

impl Write for Head {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let mut bytes = self.bytes.lock();
        let room = self.most - bytes.len();
        bytes.extend_from_slice(&more[..more.len().min(room)]);
        Ok(more.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
