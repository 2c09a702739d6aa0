//! What the link keeps of each window: this process's parts and regions, and its ranks' accesses that are not complete.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spmd_abi::{ErrorCode, Op};
use spmd_comm::transport::{Payload, Payloads};
use spmd_comm::{ContextId, Regions, WorldRank};
use spmd_value::{Array, Error, Value};

use super::part::Part;
use super::queued::LockWaiters;
use crate::library::{Mpi, MpiWindow};

#[derive(Default)]
pub struct Exposures {
    /// In the order in which all processes free those that are left at the end.
    pub(super) all: BTreeMap<ContextId, Exposure>,
    /// Those that other nodes reach through the library.
    exposed: BTreeMap<ContextId, MpiWindow>,
    /// The answers to each rank's served accesses.
    pub answers: FxHashMap<WorldRank, Vec<Payloads>>,
    /// The first served access that has failed, by its rank and by what its `Packet::Failure` names.
    pub(super) failures: FxHashMap<(WorldRank, Option<(ContextId, usize)>), Error>,
    pub lock_waiters: LockWaiters,
}

/// It lasts until the window is freed or the job ends.
pub(super) struct Exposure {
    /// By member, where this process can reach them.
    pub parts: Arc<[Option<Part>]>,
    pub regions: Arc<FxHashMap<usize, Regions>>,
    /// By origin, and then by target.
    pub unflushed: FxHashMap<WorldRank, FxHashMap<usize, Unflushed>>,
    backing: Backing,
}

pub(super) enum Backing {
    Shared(MpiWindow),
    /// `exposed` reaches the other processes, where the library can.
    Private {
        _memory: Array,
        exposed: Option<MpiWindow>,
    },
}

/// One rank's accesses to one target since their last flush.
#[derive(Default)]
pub(super) struct Unflushed {
    pub has_served: bool,
    /// Each is boxed, because a number lies inside its `Value` and the library has its address.
    #[allow(clippy::vec_box)]
    pub in_library: Vec<Box<LibraryAccess>>,
}

/// The values that the library reads and writes.
pub(super) struct LibraryAccess {
    pub operand: Value,
    /// The op and what was there, if the op may have overflowed.
    pub checked: Option<(Op, Value)>,
}

impl Exposures {
    /// Orders this process's loads and stores with the accesses that other nodes make through the library.
    #[inline]
    pub fn sync_all(&self, mpi: &Mpi) {
        if !self.exposed.is_empty() {
            self.exposed.values().for_each(|&window| mpi.sync(window));
        }
    }

    /// The payloads are the error's message and its help.
    pub fn note_failure(
        &mut self,
        origin: WorldRank,
        target: Option<(ContextId, usize)>,
        code: ErrorCode,
        words: Payloads,
    ) {
        let mut texts = words.into_iter().map(|words: Payload| {
            String::from_utf8_lossy(words.into_value().get().unwrap_or_default()).into()
        });
        let [message, help] = std::array::from_fn(|_| texts.next().unwrap_or_default());
        self.failures.entry((origin, target)).or_insert(Error { code, message, help });
    }

    /// All processes call it.
    pub fn free_all(&mut self, mpi: &Mpi) {
        self.all
            .keys()
            .filter_map(|&context| self.backing_window(context))
            .for_each(|window| mpi.free(window));
        *self = Exposures::default();
    }

    pub(super) fn add(&mut self, context: ContextId, exposure: Exposure) {
        self.exposed.extend(exposure.backing.exposed().map(|window| (context, window)));
        self.all.insert(context, exposure);
    }

    /// Gives the library's window, which has to be freed before the exposure is forgotten.
    pub(super) fn withdraw(&mut self, context: ContextId) -> Option<MpiWindow> {
        self.exposed.remove(&context);
        self.backing_window(context)
    }

    fn backing_window(&self, context: ContextId) -> Option<MpiWindow> {
        match self.all[&context].backing {
            Backing::Shared(window) => Some(window),
            Backing::Private { exposed, .. } => exposed,
        }
    }

    pub(super) fn forget(&mut self, context: ContextId) {
        self.all.remove(&context);
    }

    pub(super) fn unflushed(
        &mut self,
        context: ContextId,
        origin: WorldRank,
    ) -> &mut FxHashMap<usize, Unflushed> {
        self.all.get_mut(&context).expect("the window is not freed").unflushed.entry(origin).or_default()
    }
}

impl Exposure {
    pub fn new(
        parts: Arc<[Option<Part>]>,
        regions: Arc<FxHashMap<usize, Regions>>,
        backing: Backing,
    ) -> Exposure {
        Exposure { parts, regions, unflushed: FxHashMap::default(), backing }
    }
}

impl Backing {
    pub fn exposed(&self) -> Option<MpiWindow> {
        if let Backing::Private { exposed, .. } = *self { exposed } else { None }
    }
}
