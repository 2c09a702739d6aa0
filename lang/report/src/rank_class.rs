//! Sorts ranks into equivalence classes, so that a report has one sentence for all that are in the same state.

use std::hash::Hash;

use indexmap::IndexMap;
use itertools::Itertools;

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
        let mut lists = IndexMap::<K, Vec<_>>::new();
        members.into_iter().for_each(|member| lists.entry(key(&member.1)).or_default().push(member));
        let class = |members: Vec<(usize, T)>| {
            let ranks = members.iter().map(|(rank, _)| *rank).collect();
            RankClass { members, ranks }
        };
        let classes = lists.into_values().map(class);
        classes.sorted_by_cached_key(|class| (class.ranks.len(), class.members[0].0)).collect()
    }

    /// The member that stands for all.
    pub fn first(&self) -> &T {
        &self.members[0].1
    }

    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.members.iter().map(|(_, item)| item)
    }
}
