//! What each [`Site`] number stands for.

use std::sync::Arc;

use spmd_abi::Site;
use spmd_syntax::Span;

/// A place in the user's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub span: Span,
    /// The named function that it lies in, if any.
    pub function: Option<Arc<str>>,
    pub is_in_closure: bool,
}

#[derive(Debug, Default)]
pub struct Sites {
    /// The sites up to this one are other programs'.
    taken: Site,
    /// For each later one: its location, and the call through which its function was inlined.
    entries: Vec<(Location, Site)>,
}

impl Sites {
    pub(crate) fn after(taken: Site) -> Sites {
        Sites { taken, entries: Vec::new() }
    }

    pub fn last(&self) -> Site {
        Site(self.taken.0 + self.entries.len() as u32)
    }

    /// That of each site, in order.
    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        self.entries.iter().map(|(location, _)| location)
    }

    /// The site's own location, then that of each call that was inlined on the way to it.
    pub fn chain(&self, site: Site) -> impl Iterator<Item = &Location> {
        std::iter::successors(self.entry(site), |(_, caller)| self.entry(*caller))
            .map(|(location, _)| location)
    }

    pub(crate) fn add(&mut self, location: Location, caller: Site) -> Site {
        self.entries.push((location, caller));
        self.last()
    }

    /// What a site becomes when its function is inlined at `call`.
    pub(crate) fn inlined(&mut self, site: Site, call: Site) -> Site {
        let chain: Vec<Location> = self.chain(site).cloned().collect();
        chain.into_iter().rev().fold(call, |caller, location| self.add(location, caller))
    }

    fn entry(&self, site: Site) -> Option<&(Location, Site)> {
        self.entries.get(site.0.checked_sub(self.taken.0 + 1)? as usize)
    }
}
