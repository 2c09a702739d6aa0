//! Wrong programs and the reports on their runs.
//!
//! Each `.txt` file beside this one has programs on one topic. A line `== CODE: TITLE: OPTIONS` starts each.

use crate::harness::{spmd, transcript};

/// The programs of a topic, each with its report.
fn transcripts(programs: &str) -> String {
    let transcripts = programs["== ".len()..].split("\n== ").map(|program| {
        let (heading, source) = program.split_once('\n').unwrap();
        let [code, title, options] = Vec::from_iter(heading.split(": "))[..] else { panic!("{heading}") };
        let arguments: Vec<_> = ["run", "--schedule", "1"].into_iter().chain(options.split(' ')).collect();
        let transcript = transcript(&arguments, source);
        let has_code = transcript.contains(&format!("\nerror[{code}]: "));
        assert!(has_code && transcript.ends_with("exit status 1\n"), "{title}:\n{transcript}");
        assert!(transcript.contains("[ main.spmd:"), "{title} points at no line:\n{transcript}");
        assert!(!transcript.contains("`_"), "{title} names something hidden:\n{transcript}");
        format!("== {title}\n{transcript}")
    });
    Vec::from_iter(transcripts).join("\n")
}

macro_rules! topics {
    ($($topic:ident)*) => {$(
        #[test]
        fn $topic() {
            let programs = include_str!(concat!(stringify!($topic), ".txt"));
            insta::assert_snapshot!(stringify!($topic), transcripts(programs), stringify!($topic));
        }
    )*};
}

topics!(causes collectives communicators crowds deadlock files local messages mismatch regions windows);

/// The loader's words and the causes of a crash differ between systems.
#[test]
fn foreign() {
    let transcripts = transcripts(include_str!("foreign.txt"));
    if cfg!(unix) {
        insta::assert_snapshot!("foreign", transcripts, "foreign");
    }
}

/// Rank 0 gives the others, on its one worker, enough turns to reach their places. Then it prints and never ends.
const ENDLESS: &str = "\
if rank == 0 {
    for _ in 0..100 { world.iprobe() }
    print(\"ready\")
    while true { }
}
if rank == 1 { sleep(3600) }
if rank > 2 { world.barrier() }
";

#[test]
fn a_timeout_shows_where_every_rank_is() {
    insta::assert_snapshot!(transcript(&["run", "-n", "6", "--workers", "1", "--timeout", "1"], ENDLESS));
}

#[cfg(unix)]
#[test]
fn ctrl_c_shows_where_every_rank_is() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use crate::harness::Folder;

    let folder = Folder::new().with("main.spmd", ENDLESS);
    let mut command = folder.command(&["run", "-n", "6", "--workers", "1", "main.spmd"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    let kill = Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status();
    assert!(kill.unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    insta::assert_snapshot!(format!("{ENDLESS}\n{}", String::from_utf8(output.stderr).unwrap()));
}

#[test]
fn json_has_every_rank_of_a_label() {
    let outcome =
        spmd(&["run", "-n", "12", "--error-format", "json"], "if rank % 2 == 0 { world.barrier() }");
    assert_eq!(outcome.reports().last().unwrap()["labels"][0]["ranks"], "0,2,4,6,8,10");
}
