//! Who waits for whom, and which ranks are the cause of a deadlock and not merely held up by it.

use std::collections::HashMap;

use spmd_run::report::Wait;
use spmd_run::{ByRank, RankState, WorldRank};

use crate::wait_table::{WaitTable, awaited, peers_of};

/// Each waiting rank has one edge, to a rank that would have to act first. One is enough to lead to a cause,
/// and it keeps the work linear where thousands wait for thousands.
pub(crate) struct WaitForGraph {
    /// A receive from any rank has none.
    pub blockers: ByRank<Option<usize>>,
    /// Each starts at its lowest rank, and the lowest comes first.
    pub cycles: Vec<Vec<usize>>,
}

impl WaitForGraph {
    pub fn new(table: &WaitTable) -> WaitForGraph {
        let states = &table.snapshot.ranks;
        // A rank that has finished is a cause for certain, so it is preferred.
        let choose = |ranks: &mut dyn Iterator<Item = WorldRank>| {
            ranks.map(WorldRank::index).min_by_key(|&rank| states[rank] != RankState::Finished)
        };
        let mut absentees = HashMap::new();
        let blocker = |state| match awaited(state)? {
            Wait::Collective(call) if call.neighbors.is_empty() => {
                let absent = &table.pending(&call.comm)?.absent;
                *absentees.entry(call.comm.context).or_insert_with(|| choose(&mut absent.iter().copied()))
            }
            Wait::Lock { holders, .. } => holders.first().map(|holder| holder.rank.index()),
            wait => choose(&mut peers_of(wait).iter().map(|peer| peer.world)),
        };
        let blockers = states.map(blocker);
        WaitForGraph { cycles: cycles(&blockers), blockers }
    }
}

fn cycles(blockers: &ByRank<Option<usize>>) -> Vec<Vec<usize>> {
    let walk = |start| std::iter::successors(Some(start), |&rank: &usize| blockers[rank]);
    let mut reached_from = blockers.map(|_| None);
    let mut cycles = Vec::new();
    for start in blockers.ranks() {
        let known = walk(start).find(|&rank| {
            let is_known = reached_from[rank].is_some();
            reached_from[rank].get_or_insert(start);
            is_known
        });
        let Some(entry) = known.filter(|&rank| reached_from[rank] == Some(start)) else { continue };
        let mut cycle = vec![entry];
        cycle.extend(walk(entry).skip(1).take_while(|&rank| rank != entry));
        let lowest = (0..cycle.len()).min_by_key(|&index| cycle[index]).unwrap_or(0);
        cycle.rotate_left(lowest);
        cycles.push(cycle);
    }
    cycles.sort_unstable_by_key(|cycle| cycle[0]);
    cycles
}

#[cfg(test)]
mod tests {
    #[test]
    fn ranks_that_only_lead_to_a_cycle_are_not_in_it() {
        let blockers = [Some(5), Some(0), Some(2), Some(5), None, Some(3), Some(4)];
        assert_eq!(
            super::cycles(&(0..).map(spmd_run::WorldRank).zip(blockers).collect()),
            [vec![2], vec![3, 5]]
        );
    }
}
