//! Standard input, as the prompt shares it with the `input()` of its entries, and where an entry ends.

use std::io::{self, BufRead, BufReader, Read, Stdin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use spmd_os::streams::await_input;
use spmd_prompt::commands::is_unfinished;
use spmd_syntax::{Diagnostic, MAX_SOURCE, error};

/// No smaller than the buffer of `Stdin`, which then stays empty, so that `await_input` tells the truth.
const BUFFER: usize = 64 << 10;

/// How soon an `input()` whose entry has ended gives up, in milliseconds.
const PATIENCE: u8 = 20;

/// Up to this many lines, an entry is parsed after each. A longer one is parsed only once its brackets close.
const SHORT_ENTRY: usize = 64;

#[derive(Clone)]
pub struct SharedStdin {
    reader: Arc<Mutex<BufReader<Stdin>>>,
    is_lent: Arc<AtomicBool>,
}

impl SharedStdin {
    pub fn new() -> SharedStdin {
        let reader = Mutex::new(BufReader::with_capacity(BUFFER, io::stdin()));
        SharedStdin { reader: Arc::new(reader), is_lent: Arc::default() }
    }

    /// The lines of the next entry, or `None` at the end of the input.
    pub fn entry(&self) -> Result<Option<Vec<u8>>, Box<Diagnostic>> {
        let unreadable = |error| error!("io", "cannot read standard input: {error}");
        let (mut reader, mut bytes, mut depth) = (self.reader.lock(), Vec::new(), 0);
        for lines in 1.. {
            let start = bytes.len();
            let mut limited = reader.by_ref().take((MAX_SOURCE + 1 - start) as u64);
            let length = limited.read_until(b'\n', &mut bytes).map_err(unreadable)?;
            if bytes.len() > MAX_SOURCE {
                let message = format!("an entry may be at most {} MiB long", MAX_SOURCE >> 20);
                return Err(Diagnostic::error("syntax", message).into());
            }
            depth += spmd_syntax::sketch(&String::from_utf8_lossy(&bytes[start..])).depth;
            let goes_on =
                || (lines > SHORT_ENTRY && depth > 0) || is_unfinished(&String::from_utf8_lossy(&bytes));
            if length == 0 || !goes_on() {
                break;
            }
        }
        Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
    }

    /// Lets `input()` read while `run` does.
    pub fn lend<T>(&self, run: impl FnOnce() -> T) -> T {
        self.is_lent.store(true, Ordering::SeqCst);
        let result = run();
        self.is_lent.store(false, Ordering::SeqCst);
        // A read that the entry left behind has given up by the time that the lock is free.
        drop(self.reader.lock());
        result
    }
}

/// A read gives at most one line, and nothing once the entry has ended, so what follows is left for the prompt.
impl Read for SharedStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut reader = self.reader.lock();
        let mut is_ready = !reader.buffer().is_empty();
        while self.is_lent.load(Ordering::SeqCst) {
            if is_ready {
                let mut line =
                    reader.fill_buf()?.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
                let length = line.read(buffer)?;
                reader.consume(length);
                return Ok(length);
            }
            is_ready = await_input(PATIENCE)?;
        }
        Ok(0)
    }
}
