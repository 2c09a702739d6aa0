//! Makes the ranks of spawned programs.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use spmd_abi::{CompiledProgram, ErrorCode, Site};
use spmd_comm::WorldRank;
use spmd_comm::dynamic::{Denial, Nursery, Parentage, Spawn};
use spmd_comm::transport::Cluster;
use spmd_comm::transport::threads::Threads;
use spmd_sched::{Fiber, Scheduler, Tasks};

use crate::process::RankMaker;
use crate::{MAX_RANKS, Rank};

/// Compiles the programs that a run spawns.
pub trait Compiler: Send + Sync {
    /// `path` is as the program gave it at `site`. It also gives a digest of the source. The processes of a job make the same calls.
    fn compile(&self, site: Site, path: &str, ranks: usize) -> Result<(CompiledProgram, u64), Denial>;
}

pub struct SpawnedRanks {
    pub compiler: Arc<dyn Compiler>,
    pub maker: RankMaker,
    pub threads: Arc<Threads>,
    pub cluster: Option<Arc<dyn Cluster>>,
    /// How many there have been, in all processes.
    pub count: AtomicUsize,
    /// Until the process takes them.
    pub cohorts: Mutex<Vec<Arc<Cohort>>>,
}

/// The ranks of one spawn that are in this process.
pub struct Cohort {
    pub ranks: Box<[Rank]>,
    pub program: CompiledProgram,
}

/// What a spawned rank was started with.
pub struct SpawnRecord {
    pub args: Vec<String>,
    pub parentage: Parentage,
}

// SAFETY: each rank is used by its own fiber alone, apart from its limit, or else while none of them is running.
unsafe impl Sync for Cohort {}
// SAFETY: as above.
unsafe impl Send for Cohort {}

impl Nursery for SpawnedRanks {
    fn prepare(
        &self,
        spawn: &Spawn,
        first: WorldRank,
        here: Range<usize>,
        scheduler: &Scheduler,
    ) -> Result<u64, Denial> {
        let (program, digest) = self.compiler.compile(spawn.context.site, &spawn.path, spawn.count)?;
        let no_room = |message| {
            Denial::new(ErrorCode::OutOfMemory, message, "keep fewer ranks, and send them more work")
        };
        if self.count.fetch_add(spawn.count, Relaxed) + spawn.count > MAX_RANKS {
            return Err(no_room(format!("a run can spawn at most {MAX_RANKS} ranks in all")));
        }
        let origin = Arc::new(SpawnRecord { args: spawn.args.clone(), parentage: spawn.parentage(first) });
        let rank = |transport| {
            let mut rank = self.maker.rank(transport, spawn.count, Some(Arc::clone(&origin)));
            rank.prepare(&program);
            rank
        };
        let ranks = self.threads.admit(here.clone(), self.cluster.clone()).map(rank).collect();
        let cohort = Arc::new(Cohort { ranks, program });
        if !here.is_empty() {
            let enrolled = scheduler.enrol(here, cohort.clone(), program.largest_frame());
            enrolled
                .map_err(|error| no_room(format!("there is no room for the new ranks' stacks: {error}")))?;
            self.cohorts.lock().push(cohort);
        }
        Ok(digest)
    }
}

impl Tasks for Cohort {
    fn run(&self, fiber: &Fiber) {
        // SAFETY: the rank was prepared for this program when it was made.
        unsafe { self.ranks[fiber.position()].run(&self.program, fiber) }
    }

    fn place(&self, index: usize) -> u32 {
        self.ranks[index].interrupted_site().0
    }

    fn limit(&self, index: usize) -> &AtomicUsize {
        self.ranks[index].limit()
    }
}
