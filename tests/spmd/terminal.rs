//! The prompt, driven through a pseudo-terminal. Every step waits for the text that it expects.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use nix::pty::{Winsize, openpty};

use crate::harness::Folder;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// The editor turns bracketed paste on once it has the terminal, so keys sent after this go to it.
const READY: &str = "\x1b[?2004h";

const UP: &str = "\x1b[A";
const LEFT: &str = "\x1b[D";
const CTRL_A: &str = "\x01";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const BACKSPACE: &str = "\x7f";

struct Terminal {
    child: Child,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    /// What has been shown since the last text that was waited for.
    unseen: Vec<u8>,
}

impl Terminal {
    fn open(folder: &Folder, arguments: &[&str], colour: bool) -> Terminal {
        let pty = openpty(&Winsize { ws_row: 50, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        // Copies are closed when a child starts, and the originals would not be.
        let [keyboard, device] = [pty.master, pty.slave].map(|end| File::from(end.try_clone().unwrap()));
        let mut command = folder.command(arguments);
        command.env("TERM", "xterm").env("NO_COLOR", if colour { "" } else { "1" });
        command.env("SPMD_HISTORY", folder.path("history")).stdin(device);
        let take_terminal = || {
            // SAFETY: it takes no pointer. It makes standard input the terminal that sends Ctrl-C, and all streams.
            if unsafe { libc::login_tty(0) } == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
        };
        // SAFETY: the closure makes only system calls, which is allowed between `fork` and `exec`.
        let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();
        let (sender, screen) = mpsc::channel();
        let mut display = keyboard.try_clone().unwrap();
        thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = display.read(&mut chunk)
                && sender.send(chunk[..length].to_vec()).is_ok()
            {}
        });
        let mut terminal = Terminal { child, keyboard, screen, unseen: Vec::new() };
        terminal.expect("`:help` lists the commands").expect(READY);
        terminal
    }

    fn press(&mut self, keys: &str) -> &mut Terminal {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn expect(&mut self, text: &str) -> &mut Terminal {
        let wanted = text.replace('\n', "\r\n").into_bytes();
        loop {
            if let Some(start) = self.unseen.windows(wanted.len()).position(|window| window == wanted) {
                self.unseen.drain(..start + wanted.len());
                return self;
            }
            match self.screen.recv_timeout(PATIENCE) {
                Ok(more) => self.unseen.extend(more),
                Err(_) => panic!("expected {text:?}, but saw {:?}", String::from_utf8_lossy(&self.unseen)),
            }
        }
    }

    /// Types the keys and Enter, and waits for the answer and the next prompt.
    fn ask(&mut self, keys: &str, answer: &str) -> &mut Terminal {
        self.press(keys).press("\r").expect("\x1b[?2004l").expect(&format!("\n{answer}")).expect(READY)
    }

    fn leave(&mut self) {
        assert!(self.press(CTRL_D).child.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn entries_are_edited_continued_pasted_and_remembered() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder, &[], false);
    terminal.ask(&format!("1 + 29{LEFT}{BACKSPACE}4{CTRL_A}2"), "[0-3] 70\n");
    terminal.ask(&format!("{UP}0"), "[0-3] 511\n");
    terminal
        .press("fn twice(x: int) -> int {\r")
        .expect("  ...     ")
        .press("2 * x\r")
        .expect("  ...     ")
        .ask("}", "");
    terminal.press("print(\"dropped\",\r").expect("  ... ").press(CTRL_C).expect(READY);
    terminal.ask("\x1b[200~let a = 1\nif a > 5 { 0 }\nelse {\n\ttwice(a) }\x1b[201~", "[0-3] 2\n");
    terminal.press("let b = 4\rb * b\r").expect("[0-3] 16\n").expect(READY);
    terminal.ask("size + 1", "[0-3] 5\n").leave();
    assert!(fs::read_to_string(folder.path("history")).unwrap().contains("{\\n    2 * x\\n}"));
    Terminal::open(&folder, &["repl", "-n", "2"], false).ask(UP, "[0-1] 3\n").leave();
}

#[test]
fn names_and_members_are_completed_by_type() {
    let folder = Folder::new().with("program.spmd", "let loaded = 7");
    let mut terminal = Terminal::open(&folder, &[], false);
    terminal.ask("let lattice = wor\t.cart_cr\t[2, 2])!", "");
    terminal.ask("latt\t.dim\t", "[0-3] [2, 2]\n");
    terminal.press("lattice.neighbor_all\t").expect("neighbor_allgather").expect("neighbor_alltoall");
    terminal.press(CTRL_C).expect(READY);
    terminal.ask("[\"a\"][0].up\t)", "[0-3] \"A\"\n");
    terminal.ask("for counter in 0..1 { print(lattice.dims.cums\t), coun\t) }", "[0] [2, 4] 0\n");
    terminal.ask("import std.lin\t", "").ask("linalg.ide\t1)", "[0-3] [[1.0]]\n");
    terminal.ask(":lo\tprog\t", "").ask(":ty\tloa\t", "int\n");
    terminal.ask(":doc MPI_Cart_sh\t", "Cart.shift\n").leave();
}

#[test]
fn ctrl_c_and_deadlock_give_a_report_and_then_the_prompt() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder, &[], false);
    terminal.ask("var a = [rank]; let half = world.split(rank % 2)", "");
    for _ in 0..2 {
        terminal
            .press("a.push(1); half.barrier(); eprint(6 * 7); while true { a[0] = 5 }\r")
            .expect("[3] 42\n");
        terminal.press(CTRL_C).expect("error[interrupt]").expect(READY);
    }
    terminal.ask("a = half.recv()", "error[deadlock]");
    terminal.ask("half.allreduce(a, SUM)", "[0,2] [2]\n[1,3] [4]\n");
    let question = "if rank == 0 { print(\"name?\"); print(input()!.upper()) }\r";
    terminal.press(question).expect("[0] name?\n").press("ada\r").expect("[0] ADA\n").expect(READY);
    terminal.press(question).expect("[0] name?\n").press(CTRL_C).expect("error[interrupt]").expect(READY);
    terminal.ask("a.len", "[0-3] 1\n").leave();
}

#[test]
fn what_is_large_is_shortened_and_matrices_are_aligned() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder, &["repl", "-n", "100"], false);
    terminal.ask("matrix([[1, -20], [300, 4]])", "[0-99] [[  1, -20],\n        [300,   4]]\n");
    terminal.ask("rank % 2", "[0,2,…,98] 0\n[1,3,…,99] 1\n");
    terminal
        .ask("rank", "[0] 0\n")
        .press("rank\r")
        .expect("[27] 27\n… 70 more values\n[98] 98\n")
        .expect(READY);
    let shortened = "[0, 1, 2, 3, 4, 5, 6, 7, …, 996, 997, 998, 999]  # 1000 items\n";
    let entry = "var a = (0..1000).to_array(); a[500] = min(rank, 1); a";
    terminal.ask(entry, &format!("[0] {shortened}[1-99] {shortened}")).leave();
}

#[test]
fn entries_are_highlighted() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder, &[], true);
    terminal.press("let é = 12 # twelve").expect("\x1b[35mlet\x1b[0m é = \x1b[36m12\x1b[0m \x1b[90m# twelve");
    terminal.ask("", "").leave();
}

#[test]
fn a_progress_bar_is_drawn_for_rank_0_and_erased_before_other_output() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder, &["repl", "-n", "2"], false);
    terminal.press("for i in 1..=2 { progress(i + rank, 2 + 7 * rank); if rank == 0 { eprint(i * 111) } }\r");
    terminal.expect(" 50% 1/2\r\x1b[K[0] 111\n").expect("100% 2/2 in ").expect("\n[0] 222\n");
}
