//! Reads the arguments that several commands take.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::error::{ContextKind, ContextValue};
use clap::{Arg, CommandFactory, Parser};
use spmd_run::Machine;
use spmd_syntax::{Diagnostic, error};
use walkdir::{DirEntry, WalkDir};

use crate::Cli;

pub const STANDARD_INPUT: &str = "-";

pub const MACHINE_HELP: &str = "Run on a simulated cluster: ethernet, infiniband or ideal, or settings such as latency=2us,bandwidth=10GB/s,cores=16";

/// Far more than any machine has cores, and few enough for the system to start them all.
const MAX_WORKERS: usize = 4096;

/// How much of a wrong argument an error repeats, in characters.
const LONGEST_ECHO: usize = 200;

pub fn parse(words: Vec<OsString>) -> Result<Cli, clap::Error> {
    Cli::try_parse_from(accept_np(imply_command(words))).map_err(|mut error| {
        for kind in [ContextKind::InvalidSubcommand, ContextKind::InvalidArg, ContextKind::InvalidValue] {
            if let Some(ContextValue::String(word)) = error.get(kind)
                && let Some((end, _)) = word.char_indices().nth(LONGEST_ECHO)
            {
                error.insert(kind, ContextValue::String(format!("{}…", &word[..end])));
                error.remove(ContextKind::Suggested);
            }
        }
        error
    })
}

/// A warning, if one of the arguments that the program never reads looks like an option of `command`.
pub fn misplaced_option(command: &str, args: &[String]) -> Option<Diagnostic> {
    let cli = Cli::command();
    let options = Vec::from_iter(cli.find_subcommand(command)?.get_arguments().flat_map(spellings));
    let option = args.iter().find(|word| options.contains(word) || *word == "-np")?;
    let message =
        format!("`{option}` comes after the file, so it goes to the program, which does not read `args`");
    let help = format!("put it before the file: `spmd {command} {option} …`");
    Some(Diagnostic::warning("unused", message).help(help))
}

fn spellings(option: &Arg) -> impl Iterator<Item = String> {
    let long = option.get_long().into_iter().chain(option.get_all_aliases().unwrap_or_default());
    long.map(|long| format!("--{long}")).chain(option.get_short().map(|short| format!("-{short}")))
}

/// Without a command, a program is run, and options alone are the prompt's.
fn imply_command(mut words: Vec<OsString>) -> Vec<OsString> {
    let is_option = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
    let is_ours = |word: &OsString| ["-h", "--help", "-V", "--version"].iter().any(|own| word == own);
    if words.get(1).is_some_and(|first| is_program(first) || (is_option(first) && !is_ours(first))) {
        let command = if words[1..].iter().any(is_program) { "run" } else { "repl" };
        words.insert(1, command.into());
    }
    words
}

fn is_program(path: impl AsRef<Path>) -> bool {
    path.as_ref().extension().is_some_and(|extension| extension == "spmd")
}

/// Rewrites mpirun's `-np`, which clap would read as `-n p`. What follows the file is the program's, and stays.
fn accept_np(mut words: Vec<OsString>) -> Vec<OsString> {
    if !words.iter().any(|word| word == "-np") {
        return words;
    }
    let cli = Cli::command();
    let Some(command) = words.get(1).and_then(|name| cli.find_subcommand(name)) else { return words };
    let valued = command.get_arguments().filter(|option| option.get_action().takes_values());
    let valued = Vec::from_iter(valued.flat_map(spellings));
    let takes_value = |word: &str| valued.iter().any(|spelling| spelling == word);
    let mut rest = words.iter_mut().skip(2);
    while let Some(word) = rest.next() {
        if word == "-np" && takes_value("-n") {
            *word = "-n".into();
        }
        match word.to_str() {
            Some(option) if takes_value(option) => drop(rest.next()),
            Some(option) if option.starts_with('-') && option != "--" => {}
            _ => break,
        }
    }
    words
}

pub fn count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "it has to be a whole number, 1 or more")
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it has to be a number of seconds, more than 0")
}

pub fn workers(text: &str) -> Result<NonZeroUsize, String> {
    let workers = count(text)?;
    if workers.get() <= MAX_WORKERS {
        Ok(workers)
    } else {
        Err(format!("there can be at most {MAX_WORKERS} workers"))
    }
}

pub fn texts(arguments: &[OsString]) -> Result<Vec<String>, Box<Diagnostic>> {
    let text = |argument: &OsString| {
        argument.clone().into_string().map_err(|argument| {
            error!("invalid-argument", "the argument `{}` is not UTF-8 text", argument.display()).into()
        })
    };
    arguments.iter().map(text).collect()
}

/// The path itself, or the source files in and below it. Hidden entries and links in a folder are passed over.
pub fn files(path: &Path) -> Vec<Result<PathBuf, Box<Diagnostic>>> {
    if path == STANDARD_INPUT || !path.is_dir() {
        return vec![Ok(path.into())];
    }
    let is_visible =
        |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_source = |entry: &DirEntry| entry.file_type().is_file() && is_program(entry.path());
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible);
    let sources = entries.filter(|entry| entry.as_ref().map_or(true, is_source));
    sources.map(|entry| Ok(entry.map_err(|cause| error!("io", "{cause}"))?.into_path())).collect()
}

/// Refuses now a file that could not be written after the run.
pub fn check_writable(path: &str) -> Result<(), Box<Diagnostic>> {
    if is_program(path) {
        let report = error!("invalid-argument", "`{path}` is the name of a program, so it is not written to");
        return Err(report.help("give the option a file of its own").into());
    }
    spmd_files::check_writable(path).map_err(|error| Diagnostic::error("io", error.message).into())
}

/// A machine, and the text that gave it.
pub fn named_machine(text: &str) -> Result<(String, Machine), String> {
    Ok((text.into(), text.parse()?))
}
