//! The programs in README.md, docs/ and the library's documentation compile, and do what the text says.
//!
//! In README.md and `docs/*.md`, the line that opens a fenced block says what is done with it:
//!
//! | After the backquotes | Meaning |
//! |---|---|
//! | `spmd` | A whole program. It has to compile. |
//! | `spmd fragment` | Part of a program, or a pattern. It is not checked. |
//! | `spmd error=CODE` | A wrong program: on 4 ranks, its first report has this code. |
//! | `spmd warning=CODE` | `spmd check` warns of it with this code. |
//! | `spmd file=grid.spmd` | It is saved under this name, for later blocks of the page to import or run. So is a block in any other language, such as `csv file=points.csv`. |
//! | `console` | If the block before it is a whole program, or it holds a `spmd> ` prompt, it is run. Otherwise it is not. |
//! | `console run` | It is run wherever it stands. |
//! | `console unchecked` | It is not run, as for `mpiexec`. |
//!
//! In a console block that is run, each line `$ spmd …` is a command, and the lines up to the next are what it writes
//! to standard output and standard error. `…` stands for any text, even many lines. The program before the block is
//! saved under the first name ending in `.spmd` that the commands give, and need not compile. After `$ spmd` or
//! `$ spmd repl`, what follows each `spmd> ` is typed, with the next lines while it is unfinished; there is no banner.
//! Each page has one folder, in which `examples/` is at hand. Use `--ordered` wherever several ranks print.
//!
//! In the library's doc comments and in `stdlib/manual/`, every whole program is also run on 4 ranks.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use spmd_syntax::ast::ItemKind;
use spmd_syntax::{FileId, SourceKind};

use crate::harness::Folder;

/// Each with the argument of `spmd doc --markdown` that makes it. Their programs are the doc comments'.
const GENERATED: [(&str, &str); 2] = [("docs/library.md", "library"), ("docs/mpi-names.md", "mpi-names")];

const PROMPT: &str = "spmd> ";

struct Block {
    /// The file and the line.
    place: String,
    /// What follows the opening backquotes.
    words: Vec<String>,
    text: String,
}

#[test]
fn generated_pages_are_fresh() {
    for (path, page) in GENERATED {
        let fresh = Folder::new().spmd(&["doc", "--markdown", page]).stdout;
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs::write(root().join(path), &fresh).unwrap();
        }
        let is_fresh = fs::read_to_string(root().join(path)).unwrap() == fresh;
        assert!(is_fresh, "{path} is stale; run `UPDATE_DOCS=1 cargo test --test spmd generated`");
    }
}

#[cfg(unix)]
#[test]
fn the_manuals_programs_do_what_it_says() {
    let mut pages = files("docs", "md");
    pages.retain(|page| GENERATED.iter().all(|(path, _)| !page.ends_with(path)));
    pages.push(root().join("README.md"));
    let failures: Vec<_> = pages.iter().flat_map(|page| check_page(&blocks(page, ""))).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn doc_comments_run() {
    let sources = [files("stdlib/prelude", "spmd"), files("stdlib/std", "spmd")].concat();
    run_all(sources.iter().flat_map(|source| blocks(source, "##")).collect());
}

#[test]
fn the_notes_right_programs_run_and_their_wrong_ones_fail() {
    let all = files("stdlib/manual", "md").into_iter().flat_map(|notes| blocks(&notes, ""));
    let (right, wrong): (Vec<_>, Vec<_>) = all.partition(|block| block.words == ["spmd"]);
    assert_eq!(check_page(&wrong), Vec::<String>::new());
    run_all(right);
}

#[test]
fn a_page_that_is_wrong_is_caught() {
    let page = "
        ```spmd file=twice.spmd\npub fn of(x: int) -> int { 2 * x }\n```
        ```spmd\nimport twice\nprint(twice.of(rank))\n```
        ```console\n$ spmd run -n 9 --ordered a.spmd\n0\n2\n…\n16\n$ spmd run -n 1 a.spmd\n1\n```
        ```spmd fragment\nnot a program\n```
        ```spmd\nprint(missing)\n```
        ```spmd error=index\nprint(1 // rank)\n```
        ```console\n$ spmd\nspmd> (1 +\n2)\n[0-3] 3\nspmd> 1\n[0-3] 1\n```";
    let folder = Folder::new().with("page.md", page);
    let failures = check_page(&blocks(&folder.path("page.md"), ""));
    let places: Vec<_> = failures.iter().filter_map(|failure| failure.split(": ").next()).collect();
    assert_eq!(places, ["page.md:9", "page.md:24", "page.md:21"], "{failures:#?}");
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|each| each == extension)).collect()
}

/// The fenced blocks in the lines that start with `margin`.
fn blocks(path: &Path, margin: &str) -> Vec<Block> {
    let text = fs::read_to_string(path).unwrap();
    let (mut blocks, mut open) = (Vec::new(), None::<(usize, Block)>);
    for (number, line) in (1..).zip(text.lines()) {
        let Some(line) = (if margin.is_empty() { line } else { line.trim_start() }).strip_prefix(margin)
        else {
            continue;
        };
        let indent = line.len() - line.trim_start().len();
        match (line.trim_start().strip_prefix("```"), &mut open) {
            (Some(words), None) => {
                let place = format!("{}:{number}", path.file_name().unwrap().display());
                let words = words.split_whitespace().map(String::from).collect();
                open = Some((indent, Block { place, words, text: String::new() }));
            }
            (Some(_), Some(_)) => blocks.extend(open.take().map(|(_, block)| block)),
            (None, Some((margin, block))) => block.text += &format!("{}\n", &line[indent.min(*margin)..]),
            (None, None) => {}
        }
    }
    blocks
}

impl Block {
    fn has(&self, word: &str) -> bool {
        self.words.iter().any(|each| each == word)
    }

    fn value(&self, key: &str) -> Option<&str> {
        self.words.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    fn is_program(&self) -> bool {
        self.has("spmd") && !self.has("fragment")
    }

    fn is_transcript(&self, before: Option<&Block>) -> bool {
        let is_meant = self.has("run") || self.text.contains(PROMPT) || before.is_some_and(Block::is_program);
        self.has("console") && is_meant && !self.has("unchecked")
    }

    /// Its place, as a file's name.
    fn file_name(&self) -> String {
        self.place.replace([':', '.'], "_") + ".spmd"
    }
}

/// Gives what is wrong, each with its place in front.
fn check_page(blocks: &[Block]) -> Vec<String> {
    let folder = Folder::new();
    #[cfg(unix)]
    std::os::unix::fs::symlink(root().join("examples"), folder.path("examples")).unwrap();
    let (mut failures, mut unrun) = (Vec::new(), Vec::new());
    for (position, block) in blocks.iter().enumerate() {
        let transcript = blocks.get(position + 1).filter(|next| next.is_transcript(Some(block)));
        let named = transcript.filter(|_| block.is_program()).and_then(|transcript| {
            let commands =
                transcript.text.lines().filter(|line| line.starts_with("$ ") || line.starts_with(PROMPT));
            commands
                .flat_map(str::split_whitespace)
                .find(|word| word.ends_with(".spmd") && !word.contains('/'))
        });
        let name = block.value("file").or(named).map_or_else(|| block.file_name(), String::from);
        fs::write(folder.path(&name), &block.text).unwrap();
        let result = match block.value("error").or(block.value("warning")) {
            Some(code) => check_report(&folder, &name, code, block.value("warning").is_some()),
            None if block.is_transcript(blocks[..position].last()) => check_transcript(&folder, &block.text),
            None if block.is_program() && named.is_none() => {
                unrun.push((block, name));
                Ok(())
            }
            None => Ok(()),
        };
        failures.extend(result.err().map(|cause| format!("{}: {cause}", block.place)));
    }
    let check = |names: &[&str]| folder.spmd(&[&["check"], names].concat());
    if !unrun.is_empty() && check(&Vec::from_iter(unrun.iter().map(|(_, name)| name.as_str()))).status != 0 {
        let outcomes =
            unrun.iter().map(|(block, name)| (block, check(&[name]))).filter(|(_, each)| each.status != 0);
        failures.extend(outcomes.map(|(block, outcome)| format!("{}: {}", block.place, outcome.stderr)));
    }
    failures
}

fn check_report(folder: &Folder, file: &str, code: &str, is_warning: bool) -> Result<(), String> {
    let command: &[&str] = match code {
        _ if is_warning => &["check"],
        "race" => &["verify", "-n", "4"],
        "timeout" => &["run", "-n", "4", "--timeout", "0.1"],
        _ => &["run", "-n", "4"],
    };
    let outcome = folder.spmd(&[command, &["--error-format", "json", file]].concat());
    let first = outcome.stderr.lines().find_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let is_expected =
        first.is_some_and(|report| report["code"] == code) && (outcome.status == 0) == is_warning;
    if is_expected { Ok(()) } else { Err(format!("expected `{code}`, but got {outcome:?}")) }
}

fn check_transcript(folder: &Folder, transcript: &str) -> Result<(), String> {
    for part in format!("\n{transcript}").split("\n$ ").skip(1) {
        let mut lines = part.lines();
        let command = lines.next().unwrap_or_default();
        let words = shlex::split(command).unwrap_or_default();
        let ["spmd", arguments @ ..] = &Vec::from_iter(words.iter().map(String::as_str))[..] else {
            return Err(format!(
                "only `spmd` can be run, so mark the block of `{command}` as `console unchecked`"
            ));
        };
        let (mut typed, mut expected) = (String::new(), String::new());
        while let Some(line) = lines.next() {
            let Some(first) = line.strip_prefix(PROMPT) else {
                expected += &format!("{line}\n");
                continue;
            };
            let mut entry = format!("{first}\n");
            while spmd_syntax::parse(FileId(0), entry.trim_start_matches(':'), SourceKind::User).unfinished
                && !entry.starts_with(":doc")
                && let Some(more) = lines.next()
            {
                entry += &format!("{}\n", more.trim_start_matches("  ... "));
            }
            typed += &entry;
        }
        let written = both_streams(folder, arguments, &typed);
        if !fits(&tidy(&expected), &tidy(&written)) {
            return Err(format!("`{command}` wrote\n{written}\nand not\n{expected}"));
        }
    }
    Ok(())
}

/// What a command writes, as a terminal would show it.
pub fn both_streams(folder: &Folder, arguments: &[&str], input: &str) -> String {
    fs::write(folder.path(".input"), input).unwrap();
    let (mut reader, writer) = io::pipe().unwrap();
    let stdin = fs::File::open(folder.path(".input")).unwrap();
    let mut child = folder
        .command(arguments)
        .stdin(stdin)
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    let mut written = String::new();
    reader.read_to_string(&mut written).unwrap();
    let status = child.wait().unwrap();
    assert!(
        status.code().is_some() && !written.contains("panicked at"),
        "{arguments:?}: {status}\n{written}"
    );
    written
}

fn tidy(text: &str) -> String {
    Vec::from_iter(text.trim_end().lines().map(str::trim_end)).join("\n")
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((pattern, last)) = pattern.rsplit_once('…') else { return pattern == text };
    let mut pieces = pattern.split('…');
    let middle =
        text.strip_prefix(pieces.next().unwrap_or_default()).and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
}

/// Makes each program a `test` block, so that one process runs them all. Those that declare nothing share a file.
fn run_all(programs: Vec<Block>) {
    let (mut folder, mut shared, mut count) = (Folder::new(), String::new(), 0);
    for program in &programs {
        let (mut items, mut statements) = (String::new(), program.text.clone());
        let module = spmd_syntax::parse(FileId(0), &program.text, SourceKind::User).module;
        for item in Vec::from_iter(module.items()).into_iter().rev() {
            items.insert_str(0, &format!("{}\n", String::from_iter(statements.drain(item.span.range()))));
            count += usize::from(matches!(item.kind, ItemKind::Test(_)));
        }
        let test = format!("test \"{}\" {{\n{statements}}}\n", program.place);
        if items.is_empty() {
            shared += &test;
        } else {
            folder = folder.with(&program.file_name(), items + &test);
        }
    }
    let outcome = folder.with("shared.spmd", shared).spmd(&["test", "-n", "4", "--schedules", "0"]);
    let summary = format!("{} passed, 0 failed", count + programs.len());
    assert!(outcome.stdout.lines().any(|line| line == summary), "{}{}", outcome.stdout, outcome.stderr);
}
