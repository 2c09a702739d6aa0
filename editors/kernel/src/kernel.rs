//! Answers the requests of the shell channel, one after another.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Receiver;

use jupyter_protocol::{
    Channel, CodeMirrorMode, CommInfoReply, CompleteReply, CompleteRequest, ErrorOutput, ExecuteInput,
    ExecuteReply, ExecuteRequest, ExecuteResult, ExecutionCount, HistoryReply, InspectReply, InspectRequest,
    IsCompleteReply, IsCompleteReplyStatus, JupyterMessage, JupyterMessageContent, KernelInfoReply,
    LanguageInfo, Media, MediaType, ReplyError, ReplyStatus, ShutdownReply, Status, StreamContent,
};
use spmd_prompt::commands::{self, Completions};
use spmd_prompt::{EntryFailure, Frontend, Prompt, Style};
use spmd_report::render::{self, Look};
use spmd_run::RunOptions;
use spmd_syntax::{Diagnostic, error};

use crate::sockets::{IncomingMessages, OutgoingMessages};
use crate::streams::RunningCell;
use crate::{cell, pictures};

pub struct Kernel {
    prompt: Prompt,
    requests: Receiver<JupyterMessage>,
    outbox: OutgoingMessages,
    running: RunningCell,
    interrupt: Arc<AtomicBool>,
    executions: usize,
    /// Whether the cells that are waiting were sent before one that has failed was answered.
    skips_cells: bool,
}

impl Kernel {
    pub fn new(
        ranks: usize,
        IncomingMessages { requests, typed }: IncomingMessages,
        outbox: OutgoingMessages,
        interrupt: Arc<AtomicBool>,
        options: impl Fn() -> RunOptions + 'static,
    ) -> Kernel {
        let running = RunningCell::new(outbox.clone(), typed);
        let (cell, flag) = (running.clone(), Arc::clone(&interrupt));
        let options = Box::new(move || {
            let canvas = cell.clone();
            RunOptions {
                interrupt: Arc::clone(&flag),
                stdin: cell.input(),
                stdout: cell.output(StreamContent::stdout),
                stderr: cell.output(StreamContent::stderr),
                show_picture: Some(Box::new(move |path| {
                    pictures::display(path).into_iter().for_each(|data| canvas.publish(data))
                })),
                ..options()
            }
        });
        let prompt = Prompt::new(
            ranks,
            Frontend { style: Style::Terminal, has_colour: true, is_interactive: true, options },
        );
        Kernel { prompt, requests, outbox, running, interrupt, executions: 0, skips_cells: false }
    }

    pub fn serve(mut self) {
        let mut waiting = Vec::new();
        while let Some(request) = waiting.pop().or_else(|| self.requests.recv().ok()) {
            if matches!(request.channel, Some(Channel::Control)) {
                return;
            }
            let was_skipping = self.skips_cells;
            self.outbox.send(Channel::IOPub, Status::busy(), &request);
            let reply = self.answer(&request);
            if self.skips_cells && !was_skipping {
                waiting.extend(self.requests.try_iter());
                waiting.reverse();
            }
            self.skips_cells &= !waiting.is_empty();
            reply.into_iter().for_each(|reply| self.outbox.send(Channel::Shell, reply, &request));
            self.outbox.send(Channel::IOPub, Status::idle(), &request);
            if let JupyterMessageContent::ShutdownRequest(_) = request.content {
                return;
            }
        }
    }

    fn answer(&mut self, request: &JupyterMessage) -> Option<JupyterMessageContent> {
        let (status, error) = (ReplyStatus::Ok, None);
        Some(match &request.content {
            JupyterMessageContent::KernelInfoRequest(_) => info().into(),
            JupyterMessageContent::ExecuteRequest(cell) => self.execute(cell, request).into(),
            JupyterMessageContent::CompleteRequest(question) => self.complete(question).into(),
            JupyterMessageContent::InspectRequest(question) => self.inspect(question).into(),
            JupyterMessageContent::IsCompleteRequest(question) => completeness(&question.code).into(),
            JupyterMessageContent::HistoryRequest(_) => {
                HistoryReply { history: Vec::new(), status, error }.into()
            }
            JupyterMessageContent::CommInfoRequest(_) => {
                CommInfoReply { comms: Default::default(), status, error }.into()
            }
            JupyterMessageContent::ShutdownRequest(shutdown) => {
                ShutdownReply { restart: shutdown.restart, status, error }.into()
            }
            _ => return None,
        })
    }

    fn execute(&mut self, cell: &ExecuteRequest, request: &JupyterMessage) -> ExecuteReply {
        self.executions += usize::from(cell.store_history && !cell.silent && !self.skips_cells);
        let execution_count = ExecutionCount::new(self.executions);
        let reply = |status, error| ExecuteReply {
            status,
            execution_count,
            payload: Vec::new(),
            user_expressions: Some(Default::default()),
            error,
        };
        if self.skips_cells {
            return reply(ReplyStatus::Aborted, None);
        }
        self.interrupt.store(false, Ordering::SeqCst);
        self.running.set(Some(request).filter(|_| !cell.silent));
        self.running.publish(ExecuteInput { code: cell.code.clone(), execution_count });
        let failure = self.run(&cell.code, execution_count).err().map(|reports| self.report(&reports));
        self.running.set(None);
        self.skips_cells = failure.is_some() && cell.stop_on_error;
        reply(if failure.is_some() { ReplyStatus::Error } else { ReplyStatus::Ok }, failure.map(Box::new))
    }

    /// The answer to the last part is the cell's result. Those to the others are shown as they come.
    fn run(&mut self, code: &str, execution_count: ExecutionCount) -> Result<(), Vec<Diagnostic>> {
        let mut parts = cell::parts(code).into_iter().filter(|part| !part.trim().is_empty()).peekable();
        while let Some(part) = parts.next() {
            let text = match self.prompt.respond(part) {
                Some(Ok(text)) => text,
                Some(Err(EntryFailure::Reports(reports))) => return Err(reports),
                Some(Err(EntryFailure::ClosedPipe)) | None => {
                    return Err(vec![
                        error!("usage", "a cell cannot end the kernel")
                            .help("shut it down from the notebook's menu"),
                    ]);
                }
            };
            match parts.peek() {
                _ if text.is_empty() => {}
                Some(_) => self.running.publish(StreamContent::stdout(&text)),
                None => self.running.publish(ExecuteResult {
                    transient: Some(Default::default()),
                    ..ExecuteResult::new(execution_count, plain(&text))
                }),
            }
        }
        Ok(())
    }

    /// Shows why a cell has failed.
    fn report(&self, reports: &[Diagnostic]) -> ReplyError {
        let text = render::for_people(self.prompt.sources(), reports, Look { has_colour: true, width: None });
        let first = reports.iter().find(|report| report.is_error()).or(reports.first());
        let (ename, evalue) =
            first.map(|report| (report.code.to_owned(), report.message.clone())).unwrap_or_default();
        let traceback = Vec::from_iter(text.lines().map(String::from));
        self.running.publish(ErrorOutput {
            ename: ename.clone(),
            evalue: evalue.clone(),
            traceback: traceback.clone(),
        });
        ReplyError { ename, evalue, traceback }
    }

    fn complete(&mut self, CompleteRequest { code, cursor_pos }: &CompleteRequest) -> CompleteReply {
        let before = cell::before(code, *cursor_pos);
        let part = cell::parts(before).pop().unwrap_or_default();
        let (typed, words) = match self.prompt.complete(part) {
            Completions::Words { start, words } => (&part[start..], words),
            Completions::File => ("", Vec::new()),
        };
        let cursor_end = before.chars().count();
        CompleteReply {
            // A notebook closes brackets itself, and would not close these.
            matches: words.iter().map(|word| word.trim_end_matches(['(', ' ']).into()).collect(),
            cursor_start: cursor_end - typed.chars().count(),
            cursor_end,
            metadata: Default::default(),
            status: ReplyStatus::Ok,
            error: None,
        }
    }

    fn inspect(&mut self, InspectRequest { code, cursor_pos, .. }: &InspectRequest) -> InspectReply {
        let text =
            self.prompt.respond(&format!(":doc {}", cell::name_at(code, *cursor_pos))).and_then(Result::ok);
        let (found, data) = (text.is_some(), text.map(|text| plain(&text)).unwrap_or_default());
        InspectReply { found, data, metadata: Default::default(), status: ReplyStatus::Ok, error: None }
    }
}

pub fn info() -> KernelInfoReply {
    let version = env!("CARGO_PKG_VERSION");
    KernelInfoReply {
        status: ReplyStatus::Ok,
        protocol_version: "5.3".into(),
        implementation: "spmd".into(),
        implementation_version: version.into(),
        language_info: LanguageInfo {
            name: "spmd".into(),
            version: version.into(),
            mimetype: Some("text/x-spmd".into()),
            file_extension: Some(".spmd".into()),
            // Of the languages that notebooks know, this one's comments, strings and keywords are nearest.
            pygments_lexer: Some("python".into()),
            codemirror_mode: Some(CodeMirrorMode::Simple("python".into())),
            nbconvert_exporter: Some("script".into()),
        },
        banner: format!("spmd {version}. Every rank runs each cell, and `:help` lists the commands."),
        help_links: Vec::new(),
        debugger: false,
        error: None,
    }
}

fn completeness(code: &str) -> IsCompleteReply {
    match cell::parts(code).pop().filter(|part| commands::is_unfinished(part)) {
        Some(part) => {
            IsCompleteReply { status: IsCompleteReplyStatus::Incomplete, indent: commands::next_indent(part) }
        }
        None => IsCompleteReply { status: IsCompleteReplyStatus::Complete, indent: String::new() },
    }
}

fn plain(text: &str) -> Media {
    Media::new(vec![MediaType::Plain(text.trim_end().into())])
}
