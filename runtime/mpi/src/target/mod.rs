//! The target's side of a window: this process's part, and the accesses and locks that it serves for anyone.

#[cfg(test)]
mod model;
mod part;
mod queue;

/// What the model-checked module synchronises with. `model` compiles it again with loom's twins.
use std::sync::atomic as sync;

use rustc_hash::{FxHashMap, FxHashSet};
use spmd_value::{Array, Value};

pub use self::part::{CACHE_LINE, Part, RemoteAccess};
pub use self::queue::LockStep;
use crate::library::{Mpi, MpiWindow};

/// This member's part, and all that holds it. It lasts until the window is freed or the job ends.
pub struct Exposure {
    pub part: Part,
    /// Reaches the members on other nodes, where the library can.
    pub remote: Option<MpiWindow>,
    pub pending: Unflushed,
    pub backing: Backing,
}

pub enum Backing {
    /// No other member is on this node.
    Private {
        _memory: Array,
    },
    Shared(MpiWindow),
}

/// The accesses to other nodes that have not been flushed, by target.
#[derive(Default)]
pub struct Unflushed {
    pub framed: FxHashSet<usize>,
    /// Each is boxed, because a number lies inside its `Value` and MPI has its address.
    #[allow(clippy::vec_box)]
    pub puts: FxHashMap<usize, Vec<Box<Value>>>,
}

impl Exposure {
    /// Orders this rank's loads and stores with the accesses that other nodes make through the library.
    pub fn sync(&self, mpi: &Mpi) {
        self.remote.iter().for_each(|window| mpi.sync(window));
    }

    /// Collective over the members of the window.
    pub fn free(self, mpi: &Mpi) {
        self.remote.into_iter().for_each(|window| mpi.free(window));
        if let Backing::Shared(window) = self.backing {
            mpi.free(window);
        }
    }
}
