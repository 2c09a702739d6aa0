//! Which processes hold the members of a communicator.
//!
//! Those processes are numbered by their first members. Listing the members of one after another gives each a slot, and unless the
//! members of different processes alternate, a member's slot is its own index.

use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use spmd_coll::partition_point;
use spmd_comm::Group;
use spmd_value::scramble;

use crate::placement::{MpiRank, Placement};

pub struct TeamLayout {
    pub members: usize,
    pub processes: usize,
    /// This process's number, if it has members.
    pub own: Option<usize>,
    /// Whether each process has no ranks but these members, and can get none.
    pub has_whole_processes: bool,
    arrangement: Arrangement,
    digest: OnceLock<u64>,
    is_ascending: OnceLock<bool>,
}

enum Arrangement {
    /// Each member is a process, so no table is needed.
    OneToOne { group: Group, first: usize },
    Blocks {
        processes: Vec<MpiRank>,
        /// Each process's first slot, and then their number.
        edges: Vec<usize>,
        /// Only where members alternate.
        permutation: Option<Permutation>,
    },
}

struct Permutation {
    members: Vec<u32>,
    slots: Vec<u32>,
}

impl TeamLayout {
    /// Of the members of `group` in `range`, which then count from 0.
    pub fn new(group: &Group, range: Range<usize>, placement: &Placement, own: MpiRank) -> TeamLayout {
        let (first, members) = (range.start, range.len());
        let (digest, is_ascending) = Default::default();
        if placement.is_one_to_one() {
            let own = group
                .rank_of(spmd_comm::WorldRank(own.0))
                .filter(|own| range.contains(own))
                .map(|own| own - first);
            let arrangement = Arrangement::OneToOne { group: group.clone(), first };
            return TeamLayout {
                members,
                processes: members,
                own,
                has_whole_processes: true,
                arrangement,
                digest,
                is_ascending,
            };
        }
        let process_of = |member: usize| placement.process_of(group.member(first + member));
        let (mut numbers, mut processes, mut runs) =
            (FxHashMap::default(), Vec::new(), Vec::<(usize, Range<usize>)>::new());
        let mut start = 0;
        while start < members {
            let process = process_of(start);
            let end = match group.is_strided() {
                true => partition_point(start..members, |member| process_of(member) == process),
                false => (start..members).find(|&member| process_of(member) != process).unwrap_or(members),
            };
            let number = *numbers.entry(process).or_insert_with(|| {
                processes.push(process);
                processes.len() - 1
            });
            runs.push((number, start..end));
            start = end;
        }
        runs.sort_by_key(|(number, _)| *number);
        let mut edges = vec![0];
        for own in runs.chunk_by(|a, b| a.0 == b.0) {
            edges.push(edges[edges.len() - 1] + own.iter().map(|(_, run)| run.len()).sum::<usize>());
        }
        let permutation = (runs.len() > processes.len())
            .then(|| Permutation::new(runs.into_iter().flat_map(|(_, run)| run)));
        let is_whole =
            |(&process, edges): (_, &[usize])| placement.ranks_of(0, process).len() == edges[1] - edges[0];
        TeamLayout {
            members,
            processes: processes.len(),
            own: numbers.get(&own).copied(),
            has_whole_processes: !placement.may_grow && processes.iter().zip(edges.windows(2)).all(is_whole),
            arrangement: Arrangement::Blocks { processes, edges, permutation },
            digest,
            is_ascending,
        }
    }

    #[inline]
    pub fn process(&self, number: usize) -> MpiRank {
        match &self.arrangement {
            Arrangement::OneToOne { group, first } => MpiRank(group.member(first + number).0),
            Arrangement::Blocks { processes, .. } => processes[number],
        }
    }

    /// Equal for the same processes in the same order.
    pub fn digest(&self) -> u64 {
        *self.digest.get_or_init(|| {
            let mix = |digest, number| scramble(digest ^ (u64::from(self.process(number).0) + 1));
            (0..self.processes).fold(0, mix)
        })
    }

    /// Whether the processes are in the job's order.
    pub fn is_ascending(&self) -> bool {
        *self.is_ascending.get_or_init(|| (0..self.processes).map(|number| self.process(number)).is_sorted())
    }

    /// The first slot of a process. Those past the last stand for the first ones again.
    #[inline]
    pub fn edge(&self, number: usize) -> usize {
        match &self.arrangement {
            Arrangement::OneToOne { .. } => number,
            Arrangement::Blocks { edges, .. } => {
                edges.get(number).copied().unwrap_or_else(|| self.members + edges[number - self.processes])
            }
        }
    }

    #[inline]
    pub fn slots(&self, number: usize) -> Range<usize> {
        self.edge(number)..self.edge(number + 1)
    }

    /// Those of one process, ascending.
    #[inline]
    pub fn members_of(&self, number: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.slots(number).map(|slot| self.member(slot))
    }

    #[inline]
    pub fn member(&self, slot: usize) -> usize {
        self.permutation().map_or(slot, |permutation| permutation.members[slot] as usize)
    }

    #[inline]
    pub fn slot(&self, member: usize) -> usize {
        self.permutation().map_or(member, |permutation| permutation.slots[member] as usize)
    }

    /// The number of the process that has a slot.
    #[inline]
    pub fn owner(&self, slot: usize) -> usize {
        match &self.arrangement {
            Arrangement::OneToOne { .. } => slot,
            Arrangement::Blocks { edges, .. } => edges.partition_point(|&edge| edge <= slot) - 1,
        }
    }

    /// The number of the process that has a member.
    #[inline]
    pub fn home(&self, member: usize) -> usize {
        self.owner(self.slot(member))
    }

    /// Whether each member's slot is its index.
    #[inline]
    pub fn is_regular(&self) -> bool {
        self.permutation().is_none()
    }

    #[inline]
    fn permutation(&self) -> Option<&Permutation> {
        if let Arrangement::Blocks { permutation, .. } = &self.arrangement {
            permutation.as_ref()
        } else {
            None
        }
    }
}

impl Permutation {
    fn new(members: impl Iterator<Item = usize>) -> Permutation {
        let members = Vec::from_iter(members.map(|member| member as u32));
        let mut slots = vec![0; members.len()];
        (0..).zip(&members).for_each(|(slot, &member)| slots[member as usize] = slot);
        Permutation { members, slots }
    }
}

#[cfg(test)]
mod tests {
    use spmd_comm::WorldRank;

    use super::*;

    #[test]
    fn every_member_is_at_home_in_its_process() {
        let placement = &Placement::new(11, 3, false);
        let lists: [&[u32]; 4] =
            [&[0, 1, 2, 3, 4, 5, 6], &[10, 8, 6, 4, 2], &[7, 0, 8, 4, 1, 9], &[3, 4, 6, 9]];
        for (ranks, is_regular) in lists.into_iter().zip([true, true, false, true]) {
            let group: Group = ranks.iter().copied().map(WorldRank).collect();
            let layout = TeamLayout::new(&group, 0..ranks.len(), placement, MpiRank(1));
            assert_eq!((layout.is_regular(), layout.has_whole_processes), (is_regular, ranks.len() == 7));
            assert_eq!(layout.process(layout.own.unwrap()), MpiRank(1));
            for member in 0..ranks.len() {
                assert_eq!(layout.process(layout.home(member)), placement.process_of(group.member(member)));
                assert!(layout.members_of(layout.home(member)).any(|other| other == member));
            }
        }
    }
}
