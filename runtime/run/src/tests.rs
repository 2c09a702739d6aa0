//! Runs worlds on programs that are written in Rust, as one primitive each.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use spmd_abi::{CompiledProgram, Context, ErrorCode};
use spmd_comm::report::Wait;
use spmd_comm::{Communicator, Epoch, SendMode};
use spmd_value::{Array, Handle, ValueRef, descriptors};

use crate::{Fault, Outcome, Rank, RankState, RunOptions, World, WorldRank, run};

/// A program whose body gets its rank and `world`.
macro_rules! program {
    (|$rank:ident, $world:ident| $body:expr) => {{
        unsafe extern "C" fn entry(context: *mut Context) {
            let body: fn(&Rank, &Communicator) -> Result<(), Fault> = |$rank, $world| $body;
            // SAFETY: the context is the rank's, and its `world` is a handle.
            unsafe {
                let world = ValueRef::from_raw(descriptors::handle(), (&raw const (*context).world).cast());
                Rank::serve(context, |rank| body(rank, world.get::<&Handle<Communicator>>().unwrap()))
            }
        }
        // SAFETY: the entry only calls hooks and primitives, and has no globals.
        unsafe { CompiledProgram::new(entry, no_callback, 0, &[], 0) }
    }};
}

#[derive(Clone, Default)]
struct Sink(Arc<Mutex<Vec<u8>>>);

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink {
    fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }
}

fn options(ranks: usize) -> RunOptions {
    RunOptions { ranks, workers: 2, ..RunOptions::default() }
}

fn barrier(rank: &Rank, world: &Communicator) -> Result<(), Fault> {
    rank.communicate(|caller| caller.run(world, world.barrier(), descriptors::unit()))?;
    Ok(())
}

fn send_to_zero(rank: &Rank, world: &Communicator, tag: i64) -> Result<(), Fault> {
    Ok(rank.communicate(|caller| caller.send(world, 1.into(), Some(0), tag, SendMode::Standard))?)
}

#[test]
fn ordered_output_is_labelled_and_survives_a_fault() {
    let sink = Sink::default();
    let options = RunOptions { label: true, ordered: true, stdout: Box::new(sink.clone()), ..options(2) };
    let program = program!(|rank, world| {
        rank.process.output.print(rank.id(), "a\nb")?;
        barrier(rank, world)?;
        if rank.id().index() == 1 {
            Err(Fault::new(ErrorCode::Assertion, "no"))
        } else {
            barrier(rank, world)
        }
    });
    let Outcome::Fault(snapshot) = run(program, options) else { panic!("no fault") };
    assert_eq!(snapshot.failures().map(|(rank, ..)| rank).collect::<Vec<_>>(), [1]);
    assert_eq!(sink.text(), "[0] a\n[0] b\n[1] a\n[1] b\n");
}

#[test]
fn a_closed_pipe_ends_endless_printing() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let program = program!(|rank, _world| loop {
        rank.process.output.print(WorldRank(0), "yes")?;
    });
    assert_eq!(run(program, RunOptions { stdout: Box::new(writer), ..options(2) }), Outcome::ClosedPipe);
}

#[test]
fn input_comes_line_by_line() {
    let sink = Sink::default();
    let options =
        RunOptions { stdin: Box::new(&b"one\r\n\nlast"[..]), stdout: Box::new(sink.clone()), ..options(1) };
    let program = program!(|rank, _world| {
        while let Some(line) = rank.process.input.line(rank.fiber(), || ())? {
            rank.process.output.print(WorldRank(0), &format!("<{line}>"))?;
        }
        Ok(())
    });
    assert_eq!(run(program, options), Outcome::Success);
    assert_eq!(sink.text(), "<one>\n<>\n<last>\n");
}

#[test]
fn a_mismatch_has_every_side() {
    for size in [2, 20] {
        let program = program!(|rank, world| {
            if rank.id().index() == 0 {
                rank.communicate(|caller| {
                    caller.run(world, world.allgather(1.into())?, descriptors::ints())
                })?;
            }
            barrier(rank, world)
        });
        let Outcome::Mismatch(snapshot) = run(program, options(size)) else { panic!("no mismatch") };
        let calls = &snapshot.census.mismatch().unwrap().calls;
        let operations: Vec<_> = calls.iter().map(|(_, call)| call.signature.operation.to_string()).collect();
        assert_eq!(operations, [vec!["allgather"], vec!["barrier"; size - 1]].concat());
    }
}

#[test]
fn a_deadlock_names_the_holder_of_a_lock() {
    let program = program!(|rank, world| {
        let initial = Array::from_slice(descriptors::ints(), &[0i64])?;
        let window = rank.communicate(|caller| caller.win_create(world, &initial, false))?;
        rank.communicate(|caller| caller.open(&window, Epoch::Lock(0)))?;
        barrier(rank, world)
    });
    let Outcome::Deadlock(snapshot) = run(program, options(2)) else { panic!("no deadlock") };
    let gathering = &snapshot.census.collectives[0];
    let RankState::Waiting(_, wait) = &snapshot.ranks[gathering.absent[0].index()] else {
        panic!("not waiting")
    };
    let Wait::Lock { holders, .. } = &**wait else { panic!("not for a lock") };
    assert_eq!(holders[0].rank, gathering.calls[0].0);
}

#[test]
fn a_world_goes_on_after_a_deadlock_with_the_messages_from_before() {
    for size in [3, 20] {
        let mut world = World::new(options(size));
        assert_eq!(world.run(program!(|rank, world| send_to_zero(rank, world, 1))), Outcome::Success);
        let stuck = program!(|rank, world| {
            send_to_zero(rank, world, 2)?;
            if rank.id().index() == 1 { Ok(()) } else { barrier(rank, world) }
        });
        assert!(matches!(world.run(stuck), Outcome::Deadlock(_)));
        assert_eq!(world.run(program!(|rank, world| barrier(rank, world))), Outcome::Success);
        assert_eq!(world.census().messages.iter().map(|sent| sent.tag).collect::<Vec<_>>(), vec![1; size]);
    }
}

#[test]
fn a_finished_rank_still_matches_its_posted_receive() {
    let program = program!(|rank, world| Ok(rank.communicate(|caller| match rank.id().index() {
        0 => caller.irecv(world, 1, 0, descriptors::int()).map(drop),
        _ => caller.send(world, 1.into(), Some(0), 0, SendMode::Synchronous),
    })?));
    let outcome = run(program, RunOptions { workers: 1, ..options(2) });
    assert!(matches!(outcome, Outcome::UnfinishedRequests(census) if census.requests.len() == 1));
}

extern "C" fn no_callback(_: *mut spmd_abi::Context, _: *const spmd_abi::Object) {
    unreachable!("these programs have no ops of their own")
}
