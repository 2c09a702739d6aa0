//! The prompt's commands, which start with a colon.

use std::path::Path;
use std::time::Duration;

use spmd_driver::manual::Manual;
use spmd_driver::prompt::{Answer, Failure, Prompt};
use spmd_syntax::Diagnostic;

use super::Repl;
use crate::{arguments, doc, output};

pub struct Command {
    pub name: &'static str,
    pub argument: Option<Argument>,
    summary: &'static str,
    /// `None` for the one that ends the prompt.
    action: Option<fn(&Repl, &str) -> Reply>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Argument {
    /// With what `:help` calls it.
    Code(&'static str),
    Name,
    File,
    Number,
}

type Reply = Result<String, Failure>;

const KEYS: &str = "\
Anything else is an entry, which every rank runs. Try `rank * 2`, or `world.allreduce(rank, SUM)`.
Tab completes a name, Up and Ctrl-R bring back earlier entries, and Ctrl-C stops the one that is running.
";

pub const COMMANDS: &[Command] = &[
    Command { name: "help", argument: None, summary: "List the commands", action: Some(help) },
    Command {
        name: "doc",
        argument: Some(Argument::Name),
        summary: "Explain a name, a keyword, an MPI function or an error code",
        action: Some(explain),
    },
    Command {
        name: "type",
        argument: Some(Argument::Code("EXPR")),
        summary: "Give an expression's type, without running it",
        action: Some(|repl, code| Ok(repl.prompt.borrow_mut().type_of(code)? + "\n")),
    },
    Command {
        name: "vars",
        argument: None,
        summary: "List the variables, with their types and values",
        action: Some(|repl, _| Ok(or_else(repl.prompt.borrow().variables(), "there are no variables"))),
    },
    Command {
        name: "load",
        argument: Some(Argument::File),
        summary: "Run a file as one entry, and keep what it declares",
        action: Some(|repl, path| {
            Ok(repl.prompt.borrow_mut().load(Path::new(path.trim_matches(['"', '\''])))?.text)
        }),
    },
    Command {
        name: "time",
        argument: Some(Argument::Code("ENTRY")),
        summary: "Run an entry, and say how long it took",
        action: Some(time),
    },
    Command {
        name: "ranks",
        argument: Some(Argument::Number),
        summary: "Forget everything, and start again on N ranks",
        action: Some(restart),
    },
    Command {
        name: "show",
        argument: Some(Argument::Code("COMM")),
        summary: "Draw a grid's ranks, or list a graph's edges",
        action: Some(|repl, code| Ok(repl.prompt.borrow_mut().show(code)?.text)),
    },
    Command {
        name: "pending",
        argument: None,
        summary: "List the messages and requests in flight",
        action: Some(pending),
    },
    Command { name: "quit", argument: None, summary: "Leave, as Ctrl-D does", action: None },
];

/// Carries out what follows a colon. `None` ends the prompt.
pub fn obey(repl: &Repl, line: &str) -> Option<Reply> {
    let (name, argument) = split(line);
    let refuse = |message: String, help: String| Some(Err(usage(message, help)));
    let Some(command) = find(name) else {
        let names: Vec<_> = COMMANDS.iter().map(|command| format!(":{}", command.name)).collect();
        return refuse(
            format!("there is no command `:{name}`"),
            format!("the commands are {}", names.join(" ")),
        );
    };
    let help = format!("write `{}`", command.usage());
    match (command.argument, argument) {
        (Some(_), "") => refuse(format!("`:{}` needs an argument", command.name), help),
        (None, _) if !argument.is_empty() => refuse(format!("`:{}` takes no argument", command.name), help),
        _ => command.action.map(|action| action(repl, argument)),
    }
}

/// The command that a text starts with, and what follows it.
pub fn parse(text: &str) -> Option<(&'static Command, &str)> {
    let (name, argument) = split(text.trim_start().strip_prefix(':')?);
    Some((find(name)?, argument))
}

/// The end of a text that is in the language, if any is.
pub fn code(text: &str) -> Option<&str> {
    if !text.trim_start().starts_with(':') {
        return Some(text);
    }
    parse(text)
        .filter(|(command, _)| matches!(command.argument, Some(Argument::Code(_))))
        .map(|(_, code)| code)
}

/// Advice for an entry that failed with this error code, if it reads like the wish for a command.
pub fn meant(entry: &str, code: &str) -> Option<String> {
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

impl Command {
    fn usage(&self) -> String {
        let argument = match self.argument {
            None => "",
            Some(Argument::Code(name)) => name,
            Some(Argument::Name) => "NAME",
            Some(Argument::File) => "FILE",
            Some(Argument::Number) => "N",
        };
        format!(":{} {argument}", self.name).trim_end().into()
    }
}

fn split(line: &str) -> (&str, &str) {
    line.split_once(char::is_whitespace).map_or((line, ""), |(name, rest)| (name, rest.trim_start()))
}

/// A name may be cut short, and then means the first command that starts so.
fn find(name: &str) -> Option<&'static Command> {
    COMMANDS.iter().find(|command| !name.is_empty() && command.name.starts_with(name))
}

fn help(_: &Repl, _: &str) -> Reply {
    let lines = COMMANDS.iter().map(|command| format!("{:13} {}\n", command.usage(), command.summary));
    Ok(lines.chain(["\n".into(), KEYS.into()]).collect())
}

fn explain(repl: &Repl, name: &str) -> Reply {
    let manual = Manual::new();
    let topics = match Prompt::describe(&mut repl.prompt.borrow_mut(), name) {
        Some(found) if !found.in_library || found.owner.is_some() => vec![manual.topic(found)],
        _ => manual.find(name)?,
    };
    Ok(doc::render(&topics))
}

fn time(repl: &Repl, entry: &str) -> Reply {
    let Answer { text, compiling, running } = repl.prompt.borrow_mut().enter(entry)?;
    let [running, compiling] = [running, compiling].map(|time: Duration| format!("{time:.2?}"));
    Ok(format!("{text}ran in {running}, after {compiling} to compile\n"))
}

fn restart(repl: &Repl, count: &str) -> Reply {
    let refuse = |cause| usage(format!("`{count}` is no number of ranks"), cause);
    let ranks = arguments::ranks(count).map_err(refuse)?.get();
    repl.prompt.borrow_mut().restart(super::options(ranks, &repl.input, &repl.is_interrupted))?;
    Ok(if output::is_interactive() {
        format!("started again on {}\n", spmd_driver::report::count(ranks, "rank"))
    } else {
        String::new()
    })
}

fn pending(repl: &Repl, _: &str) -> Reply {
    let lines = repl.prompt.borrow_mut().pending();
    Ok(or_else(lines.into_iter().map(|line| line + "\n").collect(), "nothing is in flight"))
}

fn or_else(lines: String, otherwise: &str) -> String {
    if lines.is_empty() { format!("{otherwise}\n") } else { lines }
}

fn usage(message: String, help: String) -> Failure {
    Failure::Reports(vec![Diagnostic::error("usage", message).help(help)])
}
