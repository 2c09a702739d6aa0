//! The [common path](crate::Quick) of requests: sends that are complete at once, and receives of the right type.

use spmd_abi::Type;
use spmd_value::{Array, Destination, Written};

use super::ready::SHORT;
use super::{Request, RequestList, Stage};
use crate::point_to_point::Expectation;
use crate::quick::pattern;
use crate::{Communicator, Quick};

impl Quick<'_> {
    /// The request of a [`send`](Self::send).
    #[inline(always)]
    pub fn sent(&mut self) -> Request {
        self.state.sent()
    }

    #[inline(always)]
    pub fn irecv(
        &mut self,
        comm: &Communicator,
        source: i64,
        tag: i64,
        ty: &'static Type,
    ) -> Option<Request> {
        let expected = Expectation::of(pattern(comm, source, tag)?, source as usize, Some(ty));
        self.fiber.count_operation();
        let id = self.state.post_receive(expected, self.site, self.transport, self.fiber);
        Some(Request::new(Stage::Pending(id)))
    }

    /// Finishes a send that is complete, or a receive that has a message of its own type.
    #[inline(always)]
    pub fn wait_for(&mut self, request: &Request, out: Destination) -> Option<Written> {
        self.fiber.share_worker();
        self.finish(request, out)
    }

    /// Finishes the requests from `first` on for as long as that needs no wait, and gives the index of the next.
    ///
    /// # Safety
    /// Only we have `results`, which has a place for each request. Those from `first` on hold nothing to drop.
    #[inline(always)]
    pub unsafe fn finish_in_order(&mut self, list: &RequestList, first: usize, results: &Array) -> usize {
        self.fiber.share_worker();
        let (ty, places) = (list.result(), results.data());
        for index in first..list.len() {
            // SAFETY: the caller's promise.
            let place = unsafe { Destination::new(ty, places.add(index * ty.size)) };
            if self.finish(list.get(index), place).is_none() {
                return index;
            }
        }
        list.len()
    }

    /// As [`Caller::finish_any`](crate::Caller::finish_any), for a short list in which one is ready or none is left. `out` is for an
    /// optional index and result.
    #[inline(always)]
    pub fn finish_any(&mut self, list: &RequestList, out: Destination) -> Option<Written> {
        if list.len() > SHORT {
            return None;
        }
        self.fiber.share_worker();
        self.caller().progress();
        let mut is_any_left = false;
        for (index, request) in list.iter().enumerate() {
            let Some(is_ready) = request.is_ready(&self.state.requests) else { continue };
            if is_ready {
                let pair = out.some();
                pair.field(0).fill(index).ok()?;
                return self.finish(request, pair.field(1));
            }
            is_any_left = true;
        }
        (!is_any_left).then(|| out.nothing())
    }

    #[inline(always)]
    fn finish(&mut self, request: &Request, out: Destination) -> Option<Written> {
        let written = match request.stage() {
            Stage::Sent if out.ty().size == 0 => {
                self.state.requests.counts.remove_send();
                request.set(Stage::Waited);
                out.nothing()
            }
            Stage::Pending(id) => {
                let (written, status) = self.state.requests.move_message(id, out)?;
                request.set(Stage::Received(status));
                written
            }
            _ => return None,
        };
        self.fiber.count_operation();
        Some(written)
    }
}
