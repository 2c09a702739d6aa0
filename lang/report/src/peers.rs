//! Says in a few words whom each rank of a class talks to.

use std::collections::HashSet;

use spmd_run::{Snapshot, WorldRank};

use super::Ranks;
use super::words::{distinct, list};

/// `pairs` has world ranks, each with a peer. `run` has all ranks, if they are known.
///
/// The result is `rank 3`, `the previous rank`, and the like.
pub(crate) fn describe(pairs: impl IntoIterator<Item = (usize, usize)>, run: Option<&Snapshot>) -> String {
    let mut pairs = distinct(pairs);
    pairs.sort_unstable();
    let ranks: Ranks = pairs.iter().map(|&(rank, _)| rank).collect();
    let peers: Ranks = pairs.iter().map(|&(_, peer)| peer).collect();
    if pairs.iter().all(|(rank, peer)| rank == peer) {
        return ranks.agree("itself", "themselves").into();
    }
    if ranks.len() == 1 || peers.len() == 1 || pairs.len() > ranks.len() {
        return peers.to_string();
    }
    if ranks.len() == 2 && ranks == peers {
        return "each other".into();
    }
    let pairs =
        Vec::from_iter(pairs.into_iter().map(|(rank, peer)| (WorldRank::at(rank), WorldRank::at(peer))));
    let (all, first) = (|| pairs.iter().flat_map(|&(rank, peer)| [rank, peer]), pairs[0].0);
    let size = run.map_or_else(
        || all().fold(1, |size, rank| size.max(rank.local() + 1)),
        |run| run.ranks.size_of_world(first),
    );
    let distance = |&(rank, peer): &(WorldRank, WorldRank)| (peer.local() + size - rank.local()) % size;
    let ahead = distance(&pairs[0]);
    if all().all(|rank| rank.spawn() == first.spawn()) && pairs.iter().all(|pair| distance(pair) == ahead) {
        return match (ahead, size - ahead) {
            (1, _) => "the next rank".into(),
            (_, 1) => "the previous rank".into(),
            (ahead, behind) if ahead <= behind => format!("the rank {ahead} places on"),
            (_, behind) => format!("the rank {behind} places back"),
        };
    }
    let known: HashSet<_> = pairs.iter().copied().collect();
    if pairs.iter().all(|&(rank, peer)| known.contains(&(peer, rank))) {
        let couples =
            pairs.iter().filter(|(rank, peer)| rank <= peer).map(|(rank, peer)| format!("{rank} ↔ {peer}"));
        return format!("their partners ({})", list(&Vec::from_iter(couples)));
    }
    let examples: Vec<_> = pairs.iter().map(|(rank, peer)| format!("{rank} → {peer}")).collect();
    format!("other ranks ({})", list(&examples))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_found_where_there_is_one() {
        let of = |size, peer: fn(usize) -> usize| describe((0..size).map(|rank| (rank, peer(rank))), None);
        assert_eq!(of(9, |_| 3), "rank 3");
        assert_eq!(of(9, |rank| rank), "themselves");
        assert_eq!(of(2, |rank| 1 - rank), "each other");
        assert_eq!(of(9, |rank| (rank + 8) % 9), "the previous rank");
        assert_eq!(of(9, |rank| (rank + 3) % 9), "the rank 3 places on");
        assert_eq!(of(8, |rank| rank ^ 1), "their partners (0 ↔ 1, 2 ↔ 3, 4 ↔ 5 and 6 ↔ 7)");
        assert_eq!(of(8, |rank| rank / 2), "other ranks (0 → 0, 1 → 0, 2 → 1 and 5 more)");
    }
}
