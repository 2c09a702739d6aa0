//! A table with an entry for each rank of a run.

use std::ops::{Index, IndexMut};

use spmd_comm::WorldRank;

/// For each world, its ranks' entries. It is indexed by [`WorldRank::index`].
#[derive(Clone, Debug, PartialEq)]
pub struct ByRank<T>(Vec<Vec<T>>);

impl<T> ByRank<T> {
    /// In all worlds.
    pub fn count(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    /// How many ranks there are in the world of this one.
    pub fn size_of_world(&self, rank: WorldRank) -> usize {
        self.0[rank.spawn()].len()
    }

    pub fn get(&self, rank: WorldRank) -> Option<&T> {
        self.0.get(rank.spawn())?.get(rank.local())
    }

    pub fn ranks(&self) -> impl Iterator<Item = usize> + use<T> {
        let ranks = |(spawn, world): (_, &Vec<T>)| (WorldRank::first_of(spawn).index()..).take(world.len());
        Vec::from_iter(self.0.iter().enumerate().map(ranks)).into_iter().flatten()
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flatten()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().flatten()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        self.ranks().zip(self.values())
    }

    pub fn map<'a, U>(&'a self, mut entry: impl FnMut(&'a T) -> U) -> ByRank<U> {
        ByRank(self.0.iter().map(|world| world.iter().map(&mut entry).collect()).collect())
    }
}

/// In any order. Ranks that are left out below one that is there get the default.
impl<T: Default> FromIterator<(WorldRank, T)> for ByRank<T> {
    fn from_iter<I: IntoIterator<Item = (WorldRank, T)>>(entries: I) -> ByRank<T> {
        let mut worlds = Vec::<Vec<T>>::new();
        for (rank, entry) in entries {
            worlds.resize_with(worlds.len().max(rank.spawn() + 1), Vec::new);
            let world = &mut worlds[rank.spawn()];
            world.resize_with(world.len().max(rank.local() + 1), T::default);
            world[rank.local()] = entry;
        }
        ByRank(worlds)
    }
}

impl<T> Index<usize> for ByRank<T> {
    type Output = T;

    fn index(&self, rank: usize) -> &T {
        &self.0[WorldRank::at(rank).spawn()][WorldRank::at(rank).local()]
    }
}

impl<T> IndexMut<usize> for ByRank<T> {
    fn index_mut(&mut self, rank: usize) -> &mut T {
        &mut self.0[WorldRank::at(rank).spawn()][WorldRank::at(rank).local()]
    }
}
