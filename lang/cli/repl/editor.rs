//! Reads entries at a terminal, with editing, history, colours and completion.

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::PathBuf;
use std::{env, fs};

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{
    Cmd, CompletionType, ConditionalEventHandler, Config, Context, Event, EventContext, EventHandler,
    KeyCode, KeyEvent, Modifiers, Movement, RepeatCount,
};
use spmd_prompt::Prompt;
use spmd_prompt::commands::{self, Completions, INDENT, is_unfinished, next_indent};
use spmd_syntax::{Diagnostic, error};

use crate::output;

const PROMPT: &str = "spmd> ";
const CONTINUATION: &str = "  ... ";
const HISTORY_LENGTH: usize = 10_000;

pub struct Editor<'a> {
    editor: rustyline::Editor<Assistant<'a>, FileHistory>,
    history: Option<PathBuf>,
}

struct Assistant<'a> {
    prompt: &'a RefCell<Prompt>,
    /// The lines of this entry before the one that is being edited.
    earlier: String,
}

/// A closing bracket at the start of a line takes one indent back.
struct Dedenter(char);

/// Tab indents where there is nothing to complete.
struct Indenter;

impl<'a> Editor<'a> {
    pub fn new(prompt: &'a RefCell<Prompt>) -> Result<Editor<'a>, Box<Diagnostic>> {
        let config = Config::builder().max_history_size(HISTORY_LENGTH).map_err(unusable)?;
        let config =
            config.completion_type(CompletionType::List).completion_show_all_if_ambiguous(true).build();
        let mut editor = rustyline::Editor::with_config(config).map_err(unusable)?;
        editor.set_helper(Some(Assistant { prompt, earlier: String::new() }));
        let indent = EventHandler::Conditional(Box::new(Indenter));
        editor.bind_sequence(KeyEvent(KeyCode::Tab, Modifiers::NONE), indent);
        for bracket in ['}', ')', ']'] {
            editor.bind_sequence(
                KeyEvent::from(bracket),
                EventHandler::Conditional(Box::new(Dedenter(bracket))),
            );
        }
        editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        let history = history_file();
        if let Some(path) = &history {
            // There is none the first time, and the prompt is as useful without.
            let _ = editor.load_history(path);
        }
        Ok(Editor { editor, history })
    }

    /// The next entry or command, or `None` after Ctrl-D. Ctrl-C gives an empty one.
    pub fn entry(&mut self) -> Result<Option<String>, Box<Diagnostic>> {
        let text = match self.lines() {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => String::new(),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(unusable(error)),
        };
        if self.editor.add_history_entry(text.trim_end()).map_err(unusable)?
            && let Some(path) = &self.history
            && let Err(error) = self.editor.append_history(path)
        {
            let message = format!("cannot keep the history in `{}`: {error}", path.display());
            let warning = Diagnostic::warning("io", message);
            crate::reporter::Reporter::default().report(&Default::default(), &[warning]);
            self.history = None;
        }
        Ok(Some(text))
    }

    /// Reads until the entry is whole.
    fn lines(&mut self) -> rustyline::Result<String> {
        let mut text = String::new();
        loop {
            self.editor.helper_mut().into_iter().for_each(|assistant| assistant.earlier.clone_from(&text));
            let prompt = if text.is_empty() { PROMPT } else { CONTINUATION };
            text += &self.editor.readline_with_initial(prompt, (&next_indent(&text), ""))?;
            if !is_unfinished(&text) {
                return Ok(text);
            }
            text.push('\n');
        }
    }
}

impl Completer for Assistant<'_> {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let pair =
            |word: String| Pair { display: word.trim_end_matches(['(', ' ']).into(), replacement: word };
        match self.prompt.borrow_mut().complete(&format!("{}{}", self.earlier, &line[..cursor])) {
            Completions::Words { start, words } => {
                Ok((start.saturating_sub(self.earlier.len()), words.into_iter().map(pair).collect()))
            }
            Completions::File => FilenameCompleter::new().complete_path(line, cursor),
        }
    }
}

impl Highlighter for Assistant<'_> {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        match commands::code(line) {
            Some(code) if output::has_colour() => {
                format!("{}{}", &line[..line.len() - code.len()], spmd_manual::highlight(code)).into()
            }
            _ => line.into(),
        }
    }

    /// Any edit can change the colours of the whole entry.
    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor && output::has_colour()
    }
}

impl Validator for Assistant<'_> {}

impl Hinter for Assistant<'_> {
    type Hint = String;
}

impl rustyline::Helper for Assistant<'_> {}

impl ConditionalEventHandler for Indenter {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        indentation(context).map(|_| Cmd::Insert(1, INDENT.into()))
    }
}

impl ConditionalEventHandler for Dedenter {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let kept = indentation(context)?.strip_suffix(INDENT)?;
        Some(Cmd::Replace(Movement::BeginningOfLine, Some(format!("{kept}{}", self.0))))
    }
}

/// The line up to the cursor, if that is blank.
fn indentation<'a>(context: &'a EventContext) -> Option<&'a str> {
    context.line()[..context.pos()].rsplit('\n').next().filter(|line| line.trim().is_empty())
}

/// `$SPMD_HISTORY`, which may be empty for none, or else `spmd/history` in the user's folder for such state.
fn history_file() -> Option<PathBuf> {
    if let Some(chosen) = env::var_os("SPMD_HISTORY") {
        return (!chosen.is_empty()).then(|| chosen.into());
    }
    let folder = spmd_os::state_folder()?.join("spmd");
    // If this fails, so does the first write, which is reported.
    let _ = fs::create_dir_all(&folder);
    Some(folder.join("history"))
}

fn unusable(error: ReadlineError) -> Box<Diagnostic> {
    error!("io", "cannot use the terminal: {error}").into()
}
