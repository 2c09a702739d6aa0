//! Sorts ranks into equivalence classes, so that a report has one sentence for all that are in the same state.

use std::collections::HashMap;
use std::hash::Hash;

use super::Ranks;

/// Things that a report tells of in one sentence, each with the world rank that it belongs to. Never empty.
pub(crate) struct RankClass<T> {
    pub members: Vec<(usize, T)>,
    pub ranks: Ranks,
}

impl<T> RankClass<T> {
    /// One class for each key. The smallest comes first, since the odd one out is the likeliest cause.
    pub fn by<K: Eq + Hash>(
        members: impl IntoIterator<Item = (usize, T)>,
        mut key: impl FnMut(&T) -> K,
    ) -> Vec<RankClass<T>> {
        let (mut indexes, mut lists) = (HashMap::new(), Vec::<Vec<_>>::new());
        for member in members {
            let index = *indexes.entry(key(&member.1)).or_insert(lists.len());
            lists.resize_with(lists.len().max(index + 1), Vec::new);
            lists[index].push(member);
        }
        let class = |members: Vec<(usize, T)>| {
            let ranks = members.iter().map(|(rank, _)| *rank).collect();
            RankClass { members, ranks }
        };
        let mut classes: Vec<_> = lists.into_iter().map(class).collect();
        classes.sort_by_cached_key(|class| (class.ranks.len(), class.members[0].0));
        classes
    }

    /// The member that stands for all.
    pub fn first(&self) -> &T {
        &self.members[0].1
    }

    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.members.iter().map(|(_, item)| item)
    }
}
