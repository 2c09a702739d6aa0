//! The number that a rank has in the whole run.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The first ranks have their ranks in `world`, and each spawn has a block of numbers above those. A rank in a group is a `usize`.
///
/// It shows as `3`, or as `1.3` for that rank of the first spawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WorldRank(pub u32);

impl WorldRank {
    /// The most ranks that a run begins with, and that one spawn has.
    pub const MOST_FIRST: usize = 1 << 20;
    pub const MOST_SPAWNED: usize = 1 << 14;
    /// With no more, the difference of two ranks fits in an `i32`.
    pub const MOST_SPAWNS: usize = 100_000;

    /// Rank 0 of a spawn, or with 0 of the first world.
    pub fn first_of(spawn: usize) -> WorldRank {
        let start = |earlier| Self::MOST_FIRST + earlier * Self::MOST_SPAWNED;
        WorldRank(spawn.checked_sub(1).map_or(0, start) as u32)
    }

    /// Undoes [`index`](Self::index).
    #[inline]
    pub fn at(index: usize) -> WorldRank {
        WorldRank(index as u32)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Spawns count from 1, and the first ranks have 0.
    #[inline]
    pub fn spawn(self) -> usize {
        self.index().checked_sub(Self::MOST_FIRST).map_or(0, |above| above / Self::MOST_SPAWNED + 1)
    }

    /// In its own `world`.
    #[inline]
    pub fn local(self) -> usize {
        self.index() - WorldRank::first_of(self.spawn()).index()
    }
}

impl fmt::Display for WorldRank {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.spawn() {
            0 => write!(formatter, "{}", self.0),
            spawn => write!(formatter, "{spawn}.{}", self.local()),
        }
    }
}

const _: () =
    assert!(WorldRank::MOST_FIRST + WorldRank::MOST_SPAWNS * WorldRank::MOST_SPAWNED <= i32::MAX as usize);
