//! `--stats` and `--trace`.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Folder, Outcome, spmd};

const RING: &str = "\
for _ in 0..5 {
    world.send(zeros(10), (rank + 1) % size)
    let _: float[] = world.recv((rank - 1) % size)
}
print(world.allreduce(rank, SUM))
";

fn trace(file: &str, options: &[&str], source: &str) -> (Outcome, String) {
    let folder = Folder::new().with("main.spmd", source);
    let outcome = folder.spmd(&[&["run", "--trace", file], options, &["main.spmd"]].concat());
    (outcome, fs::read_to_string(folder.path(file)).unwrap())
}

fn events(options: &[&str], source: &str) -> Vec<Value> {
    let mut all: Value = serde_json::from_str(&trace("out.json", options, source).1).unwrap();
    serde_json::from_value(all["traceEvents"].take()).unwrap()
}

fn page_data(page: &str) -> Value {
    let (_, rest) = page.split_once("type=\"application/json\">").unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

/// The words of the row whose name starts so.
fn row<'a>(tables: &'a str, name: &str) -> Vec<&'a str> {
    let mut rows = tables.lines().map(|row| Vec::from_iter(row.split_whitespace()));
    rows.find(|row| row.get(10) == Some(&name)).unwrap_or_else(|| panic!("no row {name} in\n{tables}"))
}

/// The calls, messages and bytes of a row.
fn counts<'a>(tables: &'a str, name: &str) -> Vec<&'a str> {
    row(tables, name)[6..10].to_vec()
}

#[test]
fn accesses_to_regions_are_counted_and_traced() {
    let source = "let win = world.win_create_dynamic()
let regions = world.allgather(win.attach(zeros(5)))
with win.fence() {
    win.at(regions[1 - rank]).put(zeros(5))
}
win.detach(regions[rank])";
    let stats = spmd(&["run", "-n", "2", "--stats"], source).stderr;
    assert_eq!(counts(&stats, "main.spmd:4"), ["4", "0", "80", "B"], "{stats}");
    let events = events(&["-n", "2"], source);
    for name in ["win_create_dynamic", "attach", "at", "put", "detach"] {
        assert_eq!(events.iter().filter(|event| event["name"] == name).count(), 2, "{name}");
    }
}

#[test]
fn stats_count_by_rank_and_by_line() {
    let Outcome { stdout, stderr, .. } = spmd(&["run", "-n", "3", "--stats"], RING);
    assert_eq!(stdout, "3\n3\n3\n");
    assert_eq!(counts(&stderr, "2"), ["11", "5", "408", "B"]);
    assert_eq!(counts(&stderr, "main.spmd:2"), ["15", "15", "1200", "B"]);
    assert_eq!(counts(&stderr, "main.spmd:5"), ["3", "0", "24", "B"]);
    assert!(
        stderr.contains("\nLoad imbalance: ") && stderr.contains("\nMost waiting: main.spmd:"),
        "{stderr}"
    );
}

/// The compute, waiting and off-core times of a row, in seconds.
fn times(tables: &str, name: &str) -> [f64; 3] {
    let row = row(tables, name);
    [0, 2, 4].map(|column| {
        let scale = ["s", "ms", "µs"].iter().position(|unit| *unit == row[column + 1]).unwrap();
        row[column].parse::<f64>().unwrap() / 1000f64.powi(scale as i32)
    })
}

#[cfg(unix)]
#[test]
fn time_without_a_core_is_not_compute() {
    // The system holds rank 0 for a while, and with it the only worker.
    let source = "extern \"c\" fn usleep(microseconds: u32)\nif rank == 0 { usleep(300_000) }";
    let tables = spmd(&["run", "-n", "2", "--workers", "1", "--stats"], source).stderr;
    let [compute, _, off_core] = times(&tables, "0");
    assert!(off_core > 0.25 && compute < off_core / 2.0, "{tables}");
}

#[cfg(unix)]
#[test]
fn time_in_a_file_is_waiting() {
    use std::process::Command;
    use std::thread;
    use std::time::Duration;

    let source = "if rank == 0 {\n    print(read_text(\"pipe\"))\n}";
    let folder = Folder::new().with("main.spmd", source);
    assert!(Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    let pipe = folder.path("pipe");
    thread::spawn(move || {
        let _open = fs::File::create(pipe).unwrap();
        thread::sleep(Duration::from_millis(300));
    });
    let tables = folder.spmd(&["run", "-n", "2", "--workers", "1", "--stats", "main.spmd"]).stderr;
    let [compute, waiting, _] = times(&tables, "0");
    assert!(waiting > 0.25 && compute < waiting / 2.0, "{tables}");
}

#[test]
fn the_wait_for_a_worker_is_shown() {
    let source = "var s = 0.0\nfor i in 0..300_000 { s += sin(float(i)) }\nprint(s)";
    let tables = spmd(&["run", "-n", "4", "--workers", "1", "--stats"], source).stderr;
    let ranks = ["0", "1", "2", "3"].map(|rank| times(&tables, rank));
    let all_compute: f64 = ranks.iter().map(|[compute, ..]| compute).sum();
    // Whichever rank ends last has sat through all that the others computed.
    assert!(ranks.iter().any(|[compute, _, off_core]| compute + off_core > 0.9 * all_compute), "{tables}");
}

#[test]
fn stats_are_short_for_many_ranks() {
    let tables = spmd(&["run", "-n", "500", "--stats"], RING).stderr;
    assert!(tables.contains("500 ranks in ") && tables.lines().count() < 24, "{tables}");
}

#[test]
fn every_message_is_a_flow_from_a_send_to_a_receive() {
    let events = events(&["-n", "3"], RING);
    let of = |phase: &'static str| {
        events.iter().filter(move |event| event["ph"] == phase && event["cat"] != "collective")
    };
    assert_eq!(of("M").filter(|event| event["name"] == "thread_name").count(), 3);
    assert_eq!((of("s").count(), of("f").count()), (15, 15));
    for (flow, call) in of("s").map(|flow| (flow, "send")).chain(of("f").map(|flow| (flow, "recv"))) {
        let number = |event: &Value, field| event[field].as_f64().unwrap();
        let encloses = |slice: &Value| {
            (0.0..=number(slice, "dur")).contains(&(number(flow, "ts") - number(slice, "ts")))
        };
        assert!(
            of("X").any(|slice| slice["tid"] == flow["tid"] && slice["name"] == call && encloses(slice)),
            "{flow}"
        );
    }
}

#[test]
fn collectives_remote_accesses_and_a_deadlocks_cycle_have_arrows() {
    let arrows = |options: &[&str], kind: &str, source| {
        let events = events(&[&["-n", "4"], options].concat(), source);
        let rows = events.iter().filter(|event| event["cat"] == kind && event.get("id").is_some());
        let rows = Vec::from_iter(rows.map(|event| event["tid"].as_u64().unwrap() - 2));
        let mut pairs = rows.as_chunks::<2>().0.to_vec();
        pairs.sort_unstable();
        pairs
    };
    let put = "let win = world.win_create([0])\nwith win.fence() { if rank == 2 { win.at(1)[0].put(1) } }";
    let (broadcast, simulated) = ("let _ = world.bcast(1)", ["--machine", "ethernet"]);
    assert_eq!(arrows(&[], "collective", broadcast), [[0, 1], [0, 2], [0, 3]]);
    assert_eq!(arrows(&simulated, "collective", broadcast), [[0, 1], [0, 2], [2, 3]]);
    assert_eq!(arrows(&[], "collective", "let _ = world.gather(1)"), [[1, 0], [2, 0], [3, 0]]);
    for options in [&[][..], &simulated] {
        assert_eq!(arrows(options, "window", put), [[2, 1]]);
        assert_eq!(
            arrows(options, "waits for", "print(world.recv((rank + 1) % 3) + 0)"),
            [[0, 1], [1, 2], [2, 0]]
        );
    }
}

#[test]
fn a_picture_keeps_its_title_as_text() {
    let folder = Folder::new().with("main.spmd", RING);
    assert_eq!(folder.spmd(&["run", "-n", "3", "--trace", "out.svg", "main.spmd", "<script>"]).status, 0);
    let picture = fs::read_to_string(folder.path("out.svg")).unwrap();
    assert!(picture.contains("main.spmd &lt;script") && picture.contains(">rank 2<"), "{picture}");
}

#[test]
fn stats_can_be_written_as_json() {
    let folder = Folder::new().with("main.spmd", RING);
    assert_eq!(folder.spmd(&["run", "-n", "20", "--stats=out.json", "main.spmd"]).stderr, "");
    let stats: Value = serde_json::from_slice(&fs::read(folder.path("out.json")).unwrap()).unwrap();
    assert_eq!([&stats["ranks"][19]["rank"], &stats["ranks"][19]["bytes"]], [19, 408]);
    let line = stats["lines"].as_array().unwrap().iter().find(|line| line["line"] == 2).unwrap();
    assert_eq!(line["messages"], 100);
}

#[test]
fn a_flow_ends_at_an_instant_so_that_it_runs_forwards() {
    let source =
        "if rank == 0 {\n    sleep(0.01)\n    world.send(1, 1)\n} else {\n    assert(world.recv(0) == 1)\n}";
    let events = events(&["-n", "2"], source);
    let position = |key: &str, value: &str| events.iter().position(|event| event[key] == value).unwrap();
    let (instant, end) = (position("name", "received"), position("ph", "f"));
    let place = |at: usize| (events[at]["tid"].clone(), events[at]["ts"].as_f64());
    assert!(instant < end && place(instant) == place(end));
    assert!(place(position("name", "send")).1 <= place(instant).1);
}

#[test]
fn a_stuck_call_lasts_to_the_end_of_the_page() {
    let (_, page) = trace("out.html", &["-n", "3"], "sleep(0.01 * rank)\nprint(world.recv() + 0)");
    let data = page_data(&page);
    for track in data["tracks"].as_array().unwrap() {
        let [start, length, ..] = track["calls"].as_array().unwrap().last_chunk::<6>().unwrap();
        let end = json!(start.as_u64().unwrap() + length.as_u64().unwrap());
        assert_eq!((&track["ending"], &track["end"], &data["duration"]), (&json!("stuck"), &end, &end));
    }
}

#[test]
fn a_run_that_goes_wrong_has_a_trace_with_its_ends_marked() {
    let names = |options: &[&str], source| {
        Vec::from_iter(events(options, source).iter().map(|event| event["name"].clone()))
    };
    let deadlock = names(&["-n", "2"], "if rank == 0 { world.barrier() } else { world.ssend(1, 0) }");
    assert!(deadlock.contains(&json!("stuck: barrier")) && deadlock.contains(&json!("stuck: ssend")));
    assert!(names(&["-n", "1"], "assert(rank > 0)").contains(&json!("failed")));
    assert!(names(&["-n", "1", "--timeout", "0.5"], "while true { }").contains(&json!("stopped")));
}

#[test]
fn source_text_stays_text_in_the_page() {
    let line = "print(world.bcast(\"</script><!--<img src=x onerror=alert(1)>\"))";
    let (_, page) = trace("out.html", &["-n", "2"], line);
    assert!(!page.contains("<img") && !page.contains("<!--"));
    assert_eq!(page_data(&page)["lines"], json!([["main.spmd:1", line]]));
}

#[test]
fn a_full_trace_says_what_it_left_out_and_keeps_the_stuck_call() {
    let source = "for _ in 0..400100 { world.send(0, none) }\nprint(world.recv() + 0)";
    let (outcome, page) = trace("out.html", &["-n", "1"], source);
    let data = page_data(&page);
    assert!(outcome.stderr.contains(data["omission"].as_str().unwrap()), "{}", outcome.stderr);
    let last = data["tracks"][0]["calls"].as_array().unwrap().last_chunk::<6>().unwrap();
    assert_eq!(data["operations"][last[2].as_u64().unwrap() as usize][0], "recv");
    assert_eq!(data["tracks"][0]["ending"], "stuck");
}

#[test]
fn a_trace_that_cannot_be_written_is_refused_before_the_run() {
    for (path, cause) in
        [("missing/out.html", "its folder does not exist"), ("out.txt", "has to end in .html")]
    {
        let outcome = spmd(&["run", "--trace", path], "print(1)");
        assert_eq!((outcome.status, outcome.stdout.as_str()), (2, ""));
        assert!(outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}
