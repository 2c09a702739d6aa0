//! The common path of the commonest operations: within a process, with nobody watching, and with nothing wrong.
//!
//! Each method either does all of its operation, or nothing that a program could tell, and leaves it to the [`Caller`], which has every check and every
//! report. Values go from the caller's frame to an inbox or a board, and from there to the receiver's frame.

mod collectives;
mod messages;

use spmd_abi::Site;
use spmd_sched::Fiber;

pub use self::collectives::{SmallCall, SmallOp};
pub(crate) use self::messages::pattern;
use crate::endpoint::State;
use crate::transport::Transport;
use crate::{Caller, Endpoint};

/// A [`Caller`] that needs no care.
pub struct Quick<'a> {
    pub(crate) fiber: &'a Fiber<'a>,
    pub(crate) transport: &'a Transport,
    pub(crate) state: &'a mut State,
    pub(crate) site: Site,
}

impl Endpoint {
    #[inline(always)]
    pub fn quick<'a>(&'a mut self, fiber: &'a Fiber<'a>, site: Site) -> Option<Quick<'a>> {
        Quick::new(fiber, &self.transport, &mut self.state, site)
    }
}

impl Caller<'_> {
    #[inline(always)]
    pub(crate) fn quick(&mut self) -> Option<Quick<'_>> {
        Quick::new(self.fiber, self.transport, self.state, self.site)
    }
}

impl<'a> Quick<'a> {
    #[inline(always)]
    fn new(
        fiber: &'a Fiber<'a>,
        transport: &'a Transport,
        state: &'a mut State,
        site: Site,
    ) -> Option<Quick<'a>> {
        let needs_care = (state.ops > 0) | state.is_observed() | fiber.is_scripted();
        (!needs_care).then_some(Quick { fiber, transport, state, site })
    }

    #[inline(always)]
    pub(crate) fn caller(&mut self) -> Caller<'_> {
        Caller { fiber: self.fiber, transport: self.transport, state: self.state, site: self.site }
    }
}
