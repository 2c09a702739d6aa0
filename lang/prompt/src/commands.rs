//! Tells entries from the commands, which start with a colon, and answers or completes either.

use std::path::Path;
use std::time::Instant;

use spmd_check::Variable;
use spmd_check::library::LangItem;
use spmd_check::types::Type;
use spmd_manual::Manual;
use spmd_project::completion::before_word;
use spmd_syntax::{Diagnostic, FileId, SourceKind, error, wording};

use crate::{EntryFailure, Evaluation, Prompt, script, timing, topology};

/// What could finish a text.
pub enum Completions {
    /// Words to put in place of the text from `start` on. A function's ends in `(`.
    Words { start: usize, words: Vec<String> },
    /// The name of a file, which is for the front end to find.
    File,
}

/// Whole lines, or nothing.
pub type CommandOutput = Result<String, EntryFailure>;

struct ColonCommand {
    name: &'static str,
    argument: Option<Takes>,
    summary: &'static str,
    /// `None` for the one that ends the prompt.
    action: Option<CommandHandler>,
}

type CommandHandler = fn(&mut Prompt, &str) -> CommandOutput;

#[derive(Clone, Copy)]
enum Takes {
    /// With what `:help` calls it.
    Code(&'static str),
    Name,
    File,
    Number,
}

pub const INDENT: &str = "    ";

const KEYS: &str = "\
Anything else is an entry, which every rank runs. Try `rank * 2`, or `world.allreduce(rank, SUM)`.
Tab completes a name, Up and Ctrl-R bring back earlier entries, and Ctrl-C stops the one that is running.
";

#[rustfmt::skip]
const COMMANDS: &[ColonCommand] = &[
    ColonCommand::new("help", None, "List the commands", help),
    ColonCommand::new("doc", Some(Takes::Name), "Explain a name, a keyword, an MPI function or an error code", explain),
    ColonCommand::new("type", Some(Takes::Code("EXPR")), "Give an expression's type, without running it", type_of),
    ColonCommand::new("vars", None, "List the variables, with their types and values", variables),
    ColonCommand::new("load", Some(Takes::File), "Run a file as one entry, and keep what it declares", load),
    ColonCommand::new("time", Some(Takes::Code("ENTRY")), "Run an entry, and say how long it took", time),
    ColonCommand::new("ranks", Some(Takes::Number), "Forget everything, and start again on N ranks", restart),
    ColonCommand::new("show", Some(Takes::Code("EXPR")), "Draw a grid's ranks, or list a graph's edges or a window's parts", show),
    ColonCommand::new("save", Some(Takes::File), "Write the entries that have succeeded as a program", script::save),
    ColonCommand::new("pending", None, "List the messages and requests in flight", pending),
    ColonCommand::new("stats", None, "Say where the latest entries' time went, by rank and by line", timing::stats),
    ColonCommand::new("trace", Some(Takes::File), "Write their timeline, as .html, .svg, .png or .json", timing::trace),
    ColonCommand { name: "quit", argument: None, summary: "Leave, as Ctrl-D does", action: None },
];

impl Prompt {
    /// Runs an entry, or carries out a command. `None` ends the prompt.
    pub fn respond(&mut self, text: &str) -> Option<CommandOutput> {
        if let Some(command) = text.trim().strip_prefix(':') {
            return obey(self, command);
        }
        let mut reply = self.enter(text).map(|answer| answer.text);
        if let Err(EntryFailure::Reports(reports)) = &mut reply
            && let [report] = &mut reports[..]
            && let Some(command) = meant(text, report.code)
        {
            report.help = Some(command);
        }
        Some(reply)
    }

    /// Completes the start of an entry or of a command.
    pub fn complete(&mut self, before: &str) -> Completions {
        if before.starts_with(':') && !before.contains(char::is_whitespace) {
            let spell = |each: &ColonCommand| format!(":{}{}", each.name, each.argument.map_or("", |_| " "));
            let words = COMMANDS.iter().map(spell).filter(|word| word.starts_with(before));
            return Completions::Words { start: 0, words: words.collect() };
        }
        let (typed, mut words) =
            match (code(before), parse(before).map(|(command, rest)| (command.argument, rest))) {
                (Some(code), _) => (&code[before_word(code).len()..], self.entries.complete(code)),
                (_, Some((Some(Takes::File), _))) => return Completions::File,
                (_, Some((Some(Takes::Name), typed))) => {
                    let whole =
                        |word: String| format!("{}{}", before_word(typed), word.trim_end_matches('('));
                    let known = self.entries.complete(typed).into_iter().map(whole);
                    (typed, known.chain(Manual::default().names()).collect())
                }
                _ => ("", Vec::new()),
            };
        words.retain(|word| word.starts_with(typed));
        words.sort_unstable();
        words.dedup();
        Completions::Words { start: before.len() - typed.len(), words }
    }
}

/// Whether an entry or a command goes on in the next line.
pub fn is_unfinished(text: &str) -> bool {
    let Some(code) = code(text) else { return false };
    let awaits_declaration = code.lines().next_back().is_some_and(|line| line.trim_start().starts_with("##"));
    let parsed = spmd_syntax::parse(FileId(0), code, SourceKind::User);
    parsed.unfinished || (awaits_declaration && parsed.diagnostics.is_empty())
}

/// What the next line of an unfinished text starts with.
pub fn next_indent(text: &str) -> String {
    let line = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    let deeper = if line.trim_end().ends_with(['{', '(', '[']) { INDENT } else { "" };
    format!("{}{deeper}", &line[..line.len() - line.trim_start().len()])
}

/// Carries out what follows a colon.
fn obey(prompt: &mut Prompt, line: &str) -> Option<CommandOutput> {
    let (name, argument) = split(line);
    let refuse = |message: String, help: String| Some(Err(usage(message, help)));
    let Some(command) = find(name) else {
        let names: Vec<_> = COMMANDS.iter().map(|command| format!(":{}", command.name)).collect();
        let help = format!("the commands are {}", names.join(" "));
        return refuse(format!("there is no command `:{name}`"), help);
    };
    let help = format!("write `{}`", command.usage());
    match (command.argument, argument) {
        (Some(_), "") => refuse(format!("`:{}` needs an argument", command.name), help),
        (None, _) if !argument.is_empty() => refuse(format!("`:{}` takes no argument", command.name), help),
        _ => command.action.map(|action| action(prompt, argument)),
    }
}

/// The command that a text starts with, and what follows it.
fn parse(text: &str) -> Option<(&'static ColonCommand, &str)> {
    let (name, argument) = split(text.trim_start().strip_prefix(':')?);
    Some((find(name)?, argument))
}

/// The end of a text that is in the language, if any is.
pub fn code(text: &str) -> Option<&str> {
    if !text.trim_start().starts_with(':') {
        return Some(text);
    }
    parse(text).filter(|(command, _)| matches!(command.argument, Some(Takes::Code(_)))).map(|(_, code)| code)
}

/// Advice for an entry that failed with this error code, if it reads like the wish for a command.
fn meant(entry: &str, code: &str) -> Option<String> {
    let entry = entry.trim();
    let is_name = entry.chars().all(|each| each.is_alphanumeric() || "_.".contains(each));
    match (entry.strip_suffix("()").unwrap_or(entry), code) {
        ("exit" | "quit" | "q", "name") => Some("`:quit` or Ctrl-D leaves the prompt".into()),
        ("help" | "?", _) => Some("`:help` lists the commands, and `:doc NAME` explains a name".into()),
        (_, "type") if is_name => {
            Some(format!("a call needs brackets; `:doc {entry}` shows what goes in them"))
        }
        _ => None,
    }
}

impl ColonCommand {
    const fn new(
        name: &'static str,
        argument: Option<Takes>,
        summary: &'static str,
        action: CommandHandler,
    ) -> Self {
        ColonCommand { name, argument, summary, action: Some(action) }
    }

    fn usage(&self) -> String {
        let argument = match self.argument {
            None => "",
            Some(Takes::Code(name)) => name,
            Some(Takes::Name) => "NAME",
            Some(Takes::File) => "FILE",
            Some(Takes::Number) => "N",
        };
        format!(":{} {argument}", self.name).trim_end().into()
    }
}

fn split(line: &str) -> (&str, &str) {
    line.split_once(char::is_whitespace).map_or((line, ""), |(name, rest)| (name, rest.trim_start()))
}

/// A name may be cut short, and then means the first command that starts so.
fn find(name: &str) -> Option<&'static ColonCommand> {
    COMMANDS.iter().find(|command| !name.is_empty() && command.name.starts_with(name))
}

fn help(_: &mut Prompt, _: &str) -> CommandOutput {
    let lines = COMMANDS.iter().map(|command| format!("{:13} {}\n", command.usage(), command.summary));
    Ok(lines.chain(["\n".into(), KEYS.into()]).collect())
}

fn explain(prompt: &mut Prompt, name: &str) -> CommandOutput {
    let manual = Manual::default();
    let topics = match prompt.entries.describe(name) {
        Some(found) if !found.in_library || found.owner.is_some() => vec![manual.topic(found)],
        _ => manual.find(name)?,
    };
    Ok(spmd_manual::render(&topics, prompt.frontend.has_colour))
}

fn type_of(prompt: &mut Prompt, code: &str) -> CommandOutput {
    let entry = prompt.entries.typed(code)?;
    let ty = prompt.entries.type_text(&entry.value);
    prompt.entries.undo();
    Ok(ty + "\n")
}

/// Each variable's declaration, with its values beneath it.
fn variables(prompt: &mut Prompt, _: &str) -> CommandOutput {
    let describe = |variable: &Variable| {
        let values = prompt.value(prompt.store.slot(variable.id));
        let indented: String = values.lines().map(|line| format!("  {line}\n")).collect();
        format!("{}\n{indented}", prompt.entries.declaration(variable))
    };
    Ok(or_else(prompt.entries.variables().into_iter().map(describe).collect(), "there are no variables"))
}

fn load(prompt: &mut Prompt, path: &str) -> CommandOutput {
    let entry = prompt.entries.file(Path::new(unquoted(path)))?;
    Ok(prompt.run(&entry, Prompt::value)?.text)
}

fn time(prompt: &mut Prompt, entry: &str) -> CommandOutput {
    let began = Instant::now();
    let entry = prompt.entries.typed(entry)?;
    let Evaluation { text, started, running } = prompt.run_with(&entry, false, Prompt::value)?;
    Ok(format!("{text}ran in {running:.2?}, after {:.2?} to compile\n", started - began))
}

fn restart(prompt: &mut Prompt, count: &str) -> CommandOutput {
    let refuse = |cause| usage(format!("`{count}` is no number of ranks"), cause);
    prompt.restart(spmd_driver::parse_ranks(count).map_err(refuse)?.get());
    let ranks = wording::count(prompt.ranks, "rank");
    Ok(if prompt.frontend.is_interactive { format!("started again on {ranks}\n") } else { String::new() })
}

/// Draws the communicator that an entry ends in, or lists the parts of the window.
fn show(prompt: &mut Prompt, code: &str) -> CommandOutput {
    let entry = prompt.entries.typed(code)?;
    if let Some(part @ Type::Array(_, dimensions)) =
        prompt.entries.program().lang.argument(&entry.value, LangItem::Window)
        && let Type::Dimensions(dimensions) = **dimensions
    {
        let (ty, whole) = (prompt.entries.type_text(part), vec![".."; dimensions as usize].join(", "));
        prompt.entries.undo();
        let parts = prompt.enter(&format!("({code}).local[{whole}]"))?.text;
        return Ok(format!("a window, with a part of type `{ty}` on each rank\n{parts}"));
    }
    let Some(form) = topology::CommKind::of(&entry.value, &prompt.entries.program().lang) else {
        let ty = prompt.entries.type_text(&entry.value);
        prompt.entries.undo();
        let report = error!("type", "`:show` draws a communicator or a window, and this is of type `{ty}`");
        return Err(EntryFailure::Reports(vec![report.help("enter it by itself to see its value")]));
    };
    Ok(prompt
        .run(&entry, |this, slot| topology::draw(form, &this.store.values(slot), this.frontend.style))?
        .text)
}

fn pending(prompt: &mut Prompt, _: &str) -> CommandOutput {
    let census = prompt.store.census();
    let lines = spmd_report::pending(prompt.source_map(), &census);
    Ok(or_else(lines.into_iter().map(|line| line + "\n").collect(), "nothing is in flight"))
}

fn or_else(lines: String, otherwise: &str) -> String {
    if lines.is_empty() { format!("{otherwise}\n") } else { lines }
}

/// A file's name may be typed with quotes or without.
pub(crate) fn unquoted(path: &str) -> &str {
    path.trim_matches(['"', '\''])
}

/// The answer of a command that has written a file.
pub(crate) fn wrote(prompt: &Prompt, path: &str) -> CommandOutput {
    Ok(if prompt.frontend.is_interactive { format!("wrote {path}\n") } else { String::new() })
}

pub(crate) fn usage(message: String, help: String) -> EntryFailure {
    EntryFailure::Reports(vec![Diagnostic::error("usage", message).help(help)])
}
