//! The first process serves the ranks' queries, and has the job carry out one spawn at a time.
//!
//! Every process compiles a spawned program, since any may meet its types. A spawn goes down the tree, and what became of it comes
//! up again. Only then do the new ranks start, so no message reaches a process that does not know them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use spmd_abi::ErrorCode;
use spmd_comm::dynamic::{Answer, Denial, Query, Reply, Spawn, carry};
use spmd_comm::{Message, WorldRank};

use super::{Link, Seating, waves};
use crate::placement::MpiRank;
use crate::wire::Packet;

/// The digest of a program's source.
type Preparation = Result<u64, Denial>;

#[derive(Default)]
pub struct SpawnQueue {
    /// In the first process: who has asked for the spawn that is under way, and those that wait. After a failure none follows.
    asker: Option<WorldRank>,
    waiting: VecDeque<(WorldRank, Spawn)>,
    own: Option<Box<Work>>,
    /// Those of the children that have answered.
    heard: Vec<Preparation>,
}

/// This process's part in a spawn.
enum Work {
    /// Its own ranks have yet to start.
    Early(Spawn),
    Compiling(JoinHandle<Preparation>),
    Done(Preparation),
}

impl Link {
    pub(super) fn ask(&mut self, asker: WorldRank, query: Query) {
        match waves::parent(self.mpi.process) {
            Some(_) => self.send(MpiRank(0), &Packet::Query(asker), &[self.encode(&query)]),
            None => self.serve_query(asker, query),
        }
    }

    pub(super) fn serve_query(&mut self, asker: WorldRank, query: Query) {
        match query {
            Query::Port(query) => {
                let answers = self.seating().threads.directory.lock().serve(asker, query);
                answers.into_iter().for_each(|(asker, answer)| self.answer_query(asker, &answer));
            }
            Query::Spawn(spawn) => {
                self.spawns.waiting.push_back((asker, spawn));
                self.begin_next_spawn();
            }
        }
    }

    pub(super) fn prepare(&mut self, spawn: Spawn) {
        for child in waves::children(self.mpi.process, self.mpi.size) {
            self.send(child, &Packet::Prepare, &[self.encode(&spawn)]);
        }
        self.seating().placement.add_spawn(spawn.count);
        self.spawns.own = Some(Box::new(Work::Early(spawn)));
        self.advance_spawn();
    }

    pub(super) fn hear_prepared(&mut self, preparation: Preparation) {
        self.spawns.heard.push(preparation);
        self.advance_spawn();
    }

    pub(super) fn start_spawn(&mut self) {
        waves::children(self.mpi.process, self.mpi.size)
            .for_each(|child| self.send(child, &Packet::Start, &[]));
        let placement = &self.seating().placement;
        let ranks = placement.ranks_of(placement.spawns(), self.mpi.process);
        self.scheduler.iter().for_each(|scheduler| scheduler.start(ranks.clone()));
    }

    #[inline]
    pub(super) fn advance_spawn(&mut self) {
        if let Some(work) = self.spawns.own.take() {
            self.work_on_spawn(*work);
        }
    }

    /// A process whose run has been stopped goes no further, and so the spawn never starts.
    #[cold]
    fn work_on_spawn(&mut self, work: Work) {
        let children = waves::children(self.mpi.process, self.mpi.size).len();
        let is_running = self.scheduler.is_some() && !self.is_stopping;
        let next = match work {
            Work::Early(spawn) if is_running => self.compile(spawn),
            Work::Compiling(thread) if thread.is_finished() => {
                self.waves.seen += 1;
                let preparation = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                return self.work_on_spawn(Work::Done(preparation));
            }
            Work::Done(own) if is_running && self.spawns.heard.len() == children => {
                let all = self.spawns.heard.drain(..).fold(own, agree);
                return self.pass_up(all);
            }
            work => work,
        };
        self.spawns.own = Some(Box::new(next));
    }

    /// The waves count it as an event, so that nobody is taken to be stuck meanwhile.
    fn compile(&mut self, spawn: Spawn) -> Work {
        let (Seating { threads, placement }, scheduler) = (self.seating(), self.scheduler.clone());
        let (nursery, scheduler) = (threads.nursery(), scheduler.expect("the ranks are running"));
        let (first, here) = (
            WorldRank::first_of(placement.spawns()),
            placement.ranks_of(placement.spawns(), self.mpi.process),
        );
        match thread::Builder::new().spawn(move || nursery.prepare(&spawn, first, here, &scheduler)) {
            Ok(thread) => {
                self.waves.caused += 1;
                Work::Compiling(thread)
            }
            Err(error) => {
                let message = format!("cannot start the compiler's thread: {error}");
                Work::Done(Err(Denial::new(ErrorCode::OutOfMemory, message, "")))
            }
        }
    }

    fn pass_up(&mut self, preparation: Preparation) {
        if let Some(parent) = waves::parent(self.mpi.process) {
            // Only this process could show its own compiler's errors.
            let preparation = preparation
                .map_err(|denial| if let Denial::Uncompiled(_) = denial { difference() } else { denial });
            return self.send(parent, &Packet::Prepared, &[self.encode(&preparation)]);
        }
        let (asker, placement) =
            (self.spawns.asker.expect("a spawn is under way"), Arc::clone(&self.seating().placement));
        let answer =
            preparation.map(|_| Reply { leader: WorldRank::first_of(placement.spawns()), port: None });
        self.answer_query(asker, &answer);
        if answer.is_ok() {
            self.start_spawn();
            self.spawns.asker = None;
            self.begin_next_spawn();
        }
    }

    fn begin_next_spawn(&mut self) {
        let is_free = self.spawns.asker.is_none();
        let Some((asker, spawn)) = self.spawns.waiting.pop_front_if(|_| is_free) else { return };
        self.spawns.asker = Some(asker);
        match Spawn::first_after(self.seating().placement.spawns()) {
            Ok(_) => self.prepare(spawn),
            Err(denial) => self.answer_query(asker, &Err(denial)),
        }
    }

    fn answer_query(&mut self, asker: WorldRank, answer: &Answer) {
        let message @ Message { envelope, .. } = self.or_abort(carry(asker, answer));
        match self.seating().placement.process_of(asker) {
            process if process == self.mpi.process => self.deliver(asker, envelope, message.value),
            process => self.send_message(process, asker, message),
        }
    }
}

fn agree(earlier: Preparation, later: Preparation) -> Preparation {
    let digest = earlier?;
    if later? == digest { Ok(digest) } else { Err(difference()) }
}

fn difference() -> Denial {
    let help = "every process has to read the same file and modules: keep them where all nodes see one copy";
    Denial::new(ErrorCode::Io, "the launcher's ranks find different programs to spawn", help)
}
