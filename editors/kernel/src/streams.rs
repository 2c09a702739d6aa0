//! The ranks' standard streams, which lead to the cell that is running.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use jupyter_protocol::{Channel, InputRequest, JupyterMessage, JupyterMessageContent, StreamContent};
use parking_lot::Mutex;

use crate::sockets::OutgoingMessages;

/// How often a wait for input looks whether its cell has ended.
const LOOK: Duration = Duration::from_millis(20);

/// What a frontend sends for Ctrl-D.
const END_OF_INPUT: &str = "\x04";

#[derive(Clone)]
pub struct RunningCell {
    request: Arc<Mutex<Option<Arc<JupyterMessage>>>>,
    outbox: OutgoingMessages,
    typed: Arc<Mutex<Receiver<JupyterMessage>>>,
}

struct CellOutput {
    cell: RunningCell,
    stream: fn(&str) -> StreamContent,
    /// The start of a character whose end is yet to be written.
    rest: Vec<u8>,
}

struct CellInput {
    cell: RunningCell,
    unread: VecDeque<u8>,
}

impl RunningCell {
    pub fn new(outbox: OutgoingMessages, typed: Receiver<JupyterMessage>) -> RunningCell {
        RunningCell { request: Arc::default(), outbox, typed: Arc::new(Mutex::new(typed)) }
    }

    /// Without a request, output is dropped and there is no input.
    pub fn set(&self, request: Option<&JupyterMessage>) {
        *self.request.lock() = request.cloned().map(Arc::new);
    }

    pub fn publish(&self, content: impl Into<JupyterMessageContent>) {
        let request = self.request.lock().clone();
        request.inspect(|request| self.outbox.send(Channel::IOPub, content, request));
    }

    pub fn output(&self, stream: fn(&str) -> StreamContent) -> Box<dyn Write + Send> {
        Box::new(CellOutput { cell: self.clone(), stream, rest: Vec::new() })
    }

    pub fn input(&self) -> Box<dyn Read + Send> {
        Box::new(CellInput { cell: self.clone(), unread: VecDeque::new() })
    }

    fn ask(&self) -> io::Result<String> {
        let (request, typed) = (self.request.lock().clone(), self.typed.lock());
        let allows_input = |request: &Arc<JupyterMessage>| matches!(&request.content, JupyterMessageContent::ExecuteRequest(cell) if cell.allow_stdin);
        let request =
            request.filter(allows_input).ok_or_else(|| io::Error::other("this notebook takes no input"))?;
        // These answer the questions of cells that were interrupted.
        typed.try_iter().for_each(drop);
        self.outbox.send(Channel::Stdin, InputRequest { prompt: String::new(), password: false }, &request);
        while self.request.lock().as_ref().is_some_and(|running| Arc::ptr_eq(running, &request)) {
            if let Ok(JupyterMessageContent::InputReply(reply)) =
                typed.recv_timeout(LOOK).map(|message| message.content)
            {
                return Ok(reply.value);
            }
        }
        Err(io::Error::other("the cell has ended"))
    }
}

impl Write for CellOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.rest.extend_from_slice(bytes);
        let unfinished = self.rest.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let whole = Vec::from_iter(self.rest.drain(..self.rest.len() - unfinished));
        self.cell.publish((self.stream)(&String::from_utf8_lossy(&whole)));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for CellInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty()
            && let Some(line) = Some(self.cell.ask()?).filter(|line| line != END_OF_INPUT)
        {
            self.unread.extend(line.bytes().chain([b'\n']));
        }
        self.unread.read(buffer)
    }
}
