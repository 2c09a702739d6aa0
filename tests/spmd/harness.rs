//! Runs the `spmd` binary on source snippets, in a folder of their own.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

/// Runs `spmd ARGUMENTS… main.spmd` on a snippet.
pub fn spmd(arguments: &[&str], source: &str) -> Outcome {
    Folder::new().with("main.spmd", source).spmd(&[arguments, &["main.spmd"]].concat())
}

/// A snippet together with what `spmd ARGUMENTS… main.spmd` reports on it, for a snapshot that can be read alone.
pub fn transcript(arguments: &[&str], source: &str) -> String {
    let outcome = spmd(arguments, source);
    let command = format!("$ spmd {} main.spmd", arguments.join(" "));
    format!(
        "{}\n\n{command}\n{}{}exit status {}\n",
        source.trim_end(),
        outcome.stdout,
        outcome.stderr,
        outcome.status
    )
}

/// A text with the system's separator in its paths.
pub fn native(text: &str) -> String {
    text.replace('/', std::path::MAIN_SEPARATOR_STR)
}

/// A temporary folder, in which the command runs.
pub struct Folder(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Folder {
        Folder(TempDir::new().unwrap())
    }

    /// Adds a file, and any folders above it.
    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Folder {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The command, not yet started, with nothing on its standard input.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spmd"));
        command.args(arguments).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    pub fn spmd(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }
}

impl Outcome {
    /// Runs a command, which must end by itself and without a panic.
    pub fn of(command: &mut Command) -> Outcome {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked at"), "{command:?} panicked:\n{stderr}");
        let Some(status) = output.status.code() else { panic!("{command:?}: {}\n{stderr}", output.status) };
        Outcome { status, stdout, stderr }
    }

    /// What `--error-format json` has written.
    pub fn reports(&self) -> Vec<Value> {
        self.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[cfg(unix)]
pub fn works(command: &mut Command) -> bool {
    command.stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
}

pub fn require(is_there: bool, what: &str) -> Option<()> {
    assert!(is_there || env::var_os("SPMD_TEST_ALL").is_none(), "this test needs {what}");
    wish_for(is_there, what)
}

/// As [`require`], for what no installation can provide.
pub fn wish_for(is_there: bool, what: &str) -> Option<()> {
    if !is_there {
        // The harness would hide what `eprintln` writes in a test that passes.
        let line =
            format!("left out: {}, which needs {what}\n", thread::current().name().unwrap_or_default());
        io::stderr().write_all(line.as_bytes()).unwrap();
    }
    is_there.then_some(())
}
