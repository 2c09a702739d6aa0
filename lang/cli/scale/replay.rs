//! Standard input for several runs, each of which reads it from the start.

use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::Mutex;

/// A clone goes on from the same place.
#[derive(Clone, Default)]
pub struct Replay {
    /// All that any run has read.
    seen: Arc<Mutex<Vec<u8>>>,
    position: usize,
}

impl Read for Replay {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let seen = &mut *self.seen.lock();
        if self.position == seen.len() {
            let length = io::stdin().read(buffer)?;
            seen.extend(&buffer[..length]);
        }
        let length = (&seen[self.position..]).read(buffer)?;
        self.position += length;
        Ok(length)
    }
}
