//! Finds the sub-communicator that ranks may have meant where they used another, usually `world`.

use std::collections::HashMap;

use itertools::Itertools;
use spmd_run::report::{CommLabel, Membership};
use spmd_run::{Census, ContextId};
use spmd_syntax::Span;

use super::Ranks;
use super::rank_class::RankClass;
use super::source_map::SourceMap;
use super::words::{distinct, list};

/// A census's memberships, ready for look-ups.
pub(crate) struct Subcomms<'a> {
    /// By world rank, oldest first.
    by_rank: HashMap<usize, Vec<&'a Membership>>,
    /// The world rank that has each rank in each communicator.
    members: HashMap<(ContextId, usize), usize>,
}

impl<'a> Subcomms<'a> {
    pub fn new(census: &'a Census) -> Subcomms<'a> {
        let all = || census.memberships.iter();
        let place = |each: &Membership| ((each.comm.context, each.member.rank), each.member.world.index());
        Subcomms {
            by_rank: all().into_group_map_by(|each| each.member.world.index()),
            members: all().map(place).collect(),
        }
    }

    /// Those that a rank of the world is in, newest first.
    pub fn of(&self, rank: usize) -> impl Iterator<Item = &'a Membership> {
        self.by_rank.get(&rank).into_iter().flatten().rev().copied()
    }

    /// The world rank of a member.
    pub fn member(&self, comm: &CommLabel, rank: usize) -> Option<usize> {
        self.members.get(&(comm.context, rank)).copied()
    }

    /// Says so if these distinct ranks are exactly the members of a sub-communicator, or of several that one line
    /// made. The sentence is for a report at `from`.
    pub fn describe(&self, map: SourceMap, ranks: &[usize], from: Option<Span>) -> Option<String> {
        let memberships = ranks.iter().flat_map(|&rank| self.of(rank).map(move |each| (rank, each)));
        let mut whole = RankClass::by(memberships, |membership| membership.comm.context);
        // Any ranks at all would be covered by communicators of one member each.
        whole.retain(|comm| {
            comm.members.len() == comm.first().size && comm.members.len() >= ranks.len().min(2)
        });
        // A name is the best sign of what the program thinks in.
        whole.sort_by_key(|comm| comm.first().comm.name.is_none());
        let name = |comm: &RankClass<&Membership>| map.name(&comm.first().comm, "communicator", from);
        let subject =
            Ranks::from_iter(ranks.iter().copied()).subject("is the only member", "are exactly the members");
        if let Some(comm) = whole.iter().find(|comm| comm.members.len() == ranks.len()) {
            return Some(format!("{subject} of {}", name(comm)));
        }
        let sites = distinct(whole.iter().map(|comm| comm.first().comm.context.site));
        sites.into_iter().find_map(|site| {
            let siblings = || whole.iter().filter(|comm| comm.first().comm.context.site == site);
            let covered: Ranks = siblings().flat_map(|comm| &comm.members).map(|(rank, _)| *rank).collect();
            let names = match &distinct(siblings().map(name))[..] {
                [shared] => shared.replacen("the communicator made", "some of the communicators made", 1),
                names => list(names),
            };
            (covered.len() == ranks.len()).then(|| format!("{subject} of {names}"))
        })
    }
}
