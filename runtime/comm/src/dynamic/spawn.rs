//! Starts the ranks of another program, and joins them to their parents.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use spmd_abi::{ErrorCode, Operation};
use spmd_sched::Scheduler;

use super::{Denial, Query};
use crate::communicator::{OtherSide, introduction};
use crate::error::fail;
use crate::report::{CallSignature, Wait};
use crate::{Caller, Communicator, ContextId, Group, Result, WorldRank};

#[derive(Serialize, Deserialize)]
pub struct Spawn {
    /// As the program gave it, on the line of the `context`.
    pub path: String,
    pub count: usize,
    pub args: Vec<String>,
    /// The inter-communicator's.
    pub context: ContextId,
    parents: Group,
}

/// Makes the spawned ranks of one process. It is called for one spawn after another, in their order.
pub trait Nursery: Send + Sync {
    /// Compiles the program and enrols the ranks that are to be `here`, of the world that begins with `first`. It blocks, and gives a
    /// digest of the program's source.
    fn prepare(
        &self,
        spawn: &Spawn,
        first: WorldRank,
        here: Range<usize>,
        scheduler: &Scheduler,
    ) -> Result<u64, Denial>;
}

/// What the ranks of one spawn know of their parents.
pub struct Parentage {
    context: ContextId,
    world: Group,
    parents: OtherSide,
}

impl Spawn {
    /// The first of its ranks, if so many spawns have come before.
    pub fn first_after(earlier: usize) -> Result<WorldRank, Denial> {
        let message = format!("a run can spawn at most {} times", WorldRank::MOST_SPAWNS);
        let help = "keep the new ranks, and send them more work";
        let first = (earlier < WorldRank::MOST_SPAWNS).then(|| WorldRank::first_of(earlier + 1));
        first.ok_or_else(|| Denial::new(ErrorCode::OutOfMemory, message, help))
    }

    pub fn parentage(&self, first: WorldRank) -> Parentage {
        let world = Group::span(first, self.count);
        Parentage { context: self.context, parents: OtherSide::new(self.parents.clone(), &world), world }
    }
}

impl Parentage {
    /// One rank's `comm_parent`. There must be only one.
    pub fn communicator(&self, rank: WorldRank) -> Communicator {
        Communicator::new(self.context, self.world.clone(), rank.local()).facing(self.parents.clone())
    }
}

impl Caller<'_> {
    /// The path, the count and the arguments matter only on the root.
    pub fn spawn(
        &mut self,
        comm: &Communicator,
        (path, count, args): (&str, i64, Vec<String>),
        root: i64,
    ) -> Result<Communicator> {
        let root = comm.check()?.check_root(Some(root))?;
        let signature = CallSignature { root: Some(root), ..CallSignature::of(Operation::Spawn) };
        self.bridge(comm, signature, root, |caller| {
            if !(1..=WorldRank::MOST_SPAWNED as i64).contains(&count) {
                let message = format!("cannot spawn {count} ranks");
                let help = format!("one call starts from 1 to {}", WorldRank::MOST_SPAWNED);
                return fail(ErrorCode::InvalidArgument, message, help);
            }
            let (context, count) = (caller.new_context(), count as usize);
            let spawn = Spawn { path: path.into(), count, args, context, parents: comm.local.clone() };
            let first = caller.ask(Query::Spawn(spawn), Wait::Turn)?.leader;
            crate::transport::Payload::from_ints(&introduction(context, &Group::span(first, count)))
        })
    }
}
