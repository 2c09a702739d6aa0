//! One input for several runs, each of which reads it from the start.

use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::Mutex;

/// Gives first what other clones have read, and only then more. A clone goes on from the same place.
#[derive(Clone)]
pub struct Replay {
    input: Arc<Mutex<RecordedInput>>,
    position: usize,
}

struct RecordedInput {
    source: Box<dyn Read + Send>,
    read: Vec<u8>,
    has_ended: bool,
}

impl Replay {
    pub fn new(source: impl Read + Send + 'static) -> Replay {
        let input = RecordedInput { source: Box::new(source), read: Vec::new(), has_ended: false };
        Replay { input: Arc::new(Mutex::new(input)), position: 0 }
    }

    /// Whether any run has read from it.
    pub fn is_read(&self) -> bool {
        // A read that is still waiting holds the lock.
        self.input.try_lock().is_none_or(|input| !input.read.is_empty())
    }
}

impl Read for Replay {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let input = &mut *self.input.lock();
        if self.position == input.read.len() && !input.has_ended {
            let count = input.source.read(buffer)?;
            input.read.try_reserve(count)?;
            input.read.extend_from_slice(&buffer[..count]);
            input.has_ended = count == 0;
        }
        let count = (&input.read[self.position..]).read(buffer)?;
        self.position += count;
        Ok(count)
    }
}
