//! The kernel's five sockets, on a thread of their own, so that heartbeats and interrupts get through while a cell runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use jupyter_protocol::{
    Channel, ConnectionInfo, InterruptReply, JupyterMessage, JupyterMessageContent, ReplyStatus,
    ShutdownReply, Status,
};
use jupyter_zmq_client::{self as zmq, RouterRecvConnection};
use spmd_syntax::{Diagnostic, error};
use tokio::sync::mpsc::{self as queue, Sender as QueueSender};

use crate::kernel;

/// A rank that prints faster than the client reads waits once so many messages are queued.
const MOST_QUEUED: usize = 16;

pub struct Sockets {
    outbox: OutgoingMessages,
    thread: JoinHandle<()>,
}

/// What clients have sent, with a right signature.
pub struct IncomingMessages {
    /// Those on the shell channel, and a shutdown that has been answered.
    pub requests: Receiver<JupyterMessage>,
    pub typed: Receiver<JupyterMessage>,
}

/// Messages leave in the order in which they are put in. `None` closes the sockets.
#[derive(Clone)]
pub struct OutgoingMessages(QueueSender<Option<(Channel, JupyterMessage)>>);

impl Sockets {
    pub fn bind(
        connection: &ConnectionInfo,
        interrupt: Arc<AtomicBool>,
    ) -> Result<(Sockets, IncomingMessages), Box<Diagnostic>> {
        let failed =
            |cause: &dyn std::fmt::Display| error!("io", "cannot listen on {}: {cause}", connection.ip);
        if connection.signature_scheme != "hmac-sha256" {
            return Err(failed(&"the `signature_scheme` has to be hmac-sha256").into());
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|cause| failed(&cause))?;
        let ((outgoing, mut queued), (requested, requests), (typing, typed)) =
            (queue::channel(MOST_QUEUED), mpsc::channel(), mpsc::channel());
        let (outbox, session) = (OutgoingMessages(outgoing), format!("spmd-{}", std::process::id()));
        let bound = runtime.block_on(async {
            let mut heartbeat = zmq::create_kernel_heartbeat_connection(connection).await?;
            let iopub = zmq::create_kernel_iopub_connection(connection, &session).await?;
            let (stdin, stdin_reader) =
                zmq::create_kernel_stdin_connection(connection, &session).await?.split();
            let (control, control_reader) =
                zmq::create_kernel_control_connection(connection, &session).await?.split();
            let (shell, shell_reader) =
                zmq::create_kernel_shell_connection(connection, &session).await?.split();
            tokio::spawn(async move {
                loop {
                    // A client that has gone is no reason to leave the others without an answer.
                    let _ = heartbeat.single_heartbeat().await;
                }
            });
            tokio::spawn(forward(stdin_reader, typing));
            tokio::spawn(forward(shell_reader, requested.clone()));
            tokio::spawn(obey(control_reader, outbox.clone(), requested, interrupt));
            zmq::Result::Ok((iopub, stdin, control, shell))
        });
        let (mut iopub, mut stdin, mut control, mut shell) = bound.map_err(|cause| failed(&cause))?;
        let send_all = async move {
            while let Some(Some((channel, message))) = queued.recv().await {
                let sent = match channel {
                    Channel::Shell => shell.send(message).await,
                    Channel::Control => control.send(message).await,
                    Channel::Stdin => stdin.send(message).await,
                    _ => iopub.send(message).await,
                };
                sent.unwrap_or_else(|cause| log(&format!("a message could not be sent: {cause}")));
                // The sockets' own tasks do some of the writing.
                tokio::task::yield_now().await;
            }
        };
        let thread = thread::Builder::new().name("sockets".into()).spawn(move || runtime.block_on(send_all));
        Ok((
            Sockets { outbox, thread: thread.map_err(|cause| failed(&cause))? },
            IncomingMessages { requests, typed },
        ))
    }

    pub fn outbox(&self) -> OutgoingMessages {
        self.outbox.clone()
    }

    /// Sends what is queued first.
    pub fn close(self) {
        let _ = self.outbox.0.blocking_send(None);
        let _ = self.thread.join();
    }
}

impl OutgoingMessages {
    /// For any thread but the sockets'.
    pub fn send(&self, channel: Channel, content: impl Into<JupyterMessageContent>, parent: &JupyterMessage) {
        // It fails only after a shutdown.
        let _ = self.0.blocking_send(Some((channel, JupyterMessage::new(content, Some(parent)))));
    }
}

/// The next message that is well formed and has the right signature.
async fn receive(socket: &mut RouterRecvConnection) -> JupyterMessage {
    loop {
        match socket.read().await {
            Ok(message) => return message,
            Err(cause) => log(&format!("a message was rejected: {cause}")),
        }
    }
}

async fn forward(mut socket: RouterRecvConnection, to: Sender<JupyterMessage>) {
    while to.send(receive(&mut socket).await).is_ok() {}
}

/// Answers the control channel.
async fn obey(
    mut socket: RouterRecvConnection,
    outbox: OutgoingMessages,
    requests: Sender<JupyterMessage>,
    interrupt: Arc<AtomicBool>,
) {
    loop {
        let (request, status) = (receive(&mut socket).await, ReplyStatus::Ok);
        let reply: JupyterMessageContent = match &request.content {
            JupyterMessageContent::KernelInfoRequest(_) => kernel::info().into(),
            JupyterMessageContent::InterruptRequest(_) => InterruptReply { status, error: None }.into(),
            JupyterMessageContent::ShutdownRequest(shutdown) => {
                ShutdownReply { restart: shutdown.restart, status, error: None }.into()
            }
            _ => continue,
        };
        let is_shutdown = matches!(reply, JupyterMessageContent::ShutdownReply(_));
        if is_shutdown || matches!(reply, JupyterMessageContent::InterruptReply(_)) {
            interrupt.store(true, Ordering::SeqCst);
        }
        let answers = [
            (Channel::IOPub, Status::busy().into()),
            (Channel::Control, reply),
            (Channel::IOPub, Status::idle().into()),
        ];
        for (channel, content) in answers {
            let _ = outbox.0.send(Some((channel, JupyterMessage::new(content, Some(&request))))).await;
        }
        if is_shutdown {
            let _ = requests.send(JupyterMessage { channel: Some(Channel::Control), ..request });
        }
    }
}

/// Jupyter keeps a kernel's standard error in its log.
fn log(text: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "spmd kernel: {text}");
}
