//! Requests, and the ways to wait for them.

mod handle;
mod quick;
mod ready;
mod table;
mod tracker;

use spmd_abi::{ErrorCode, Operation, Site, Type};
use spmd_sched::{Fiber, Stopped};
use spmd_value::{Destination, Value};

use self::handle::Stage;
pub use self::handle::{Request, RequestList};
use self::ready::Indexes;
use self::table::{PendingCollective, PendingOperation};
pub(crate) use self::table::{RequestId, Requests};
use crate::collective::{Epilogue, fit};
use crate::endpoint::State;
use crate::error::{fail, stopped};
use crate::observer::{CollectiveId, Event, Subject};
use crate::point_to_point::Expectation;
use crate::report::{CollectiveCall, Wait};
use crate::topology::{list_arrivals, place_for};
use crate::transport::{NonblockingCollective, Transport};
use crate::{Caller, Result, Status};

impl Caller<'_> {
    /// A request for an operation that is complete already.
    pub fn finished(&mut self, value: Value) -> Request {
        self.state.requests.counts.add(Some(value.ty().fingerprint));
        Request::finished(value)
    }

    /// Gives the result as a `ty`.
    pub fn wait_for(&mut self, request: &Request, ty: &'static Type) -> Result<Value> {
        self.begin(Operation::Wait)?;
        request.check()?;
        self.wait(|state| request.is_ready(&state.requests)?.then_some(()))
            .map_err(|Stopped| self.stuck_on([request]))?;
        self.take_result(request, ty)
    }

    /// Whether waiting would not block.
    pub fn test(&mut self, request: &Request) -> Result<bool> {
        request.check()?;
        self.test_with([request], |requests| request.is_ready(requests) != Some(false))
    }

    /// Whether waiting would not block for any of those not yet waited for.
    pub fn test_all(&mut self, list: &RequestList) -> Result<bool> {
        self.test_with(list.iter(), |requests| requests.are_all_ready(list))
    }

    /// Finishes one request that is ready, and gives its index and its result. With `block` it waits until there is one,
    /// unless none is left.
    #[inline]
    pub fn finish_any(&mut self, list: &RequestList, block: bool) -> Result<Option<(usize, Value)>> {
        self.begin(if block { Operation::WaitAny } else { Operation::TestAny })?;
        let ready = self.find_ready(list, block, false)?;
        let index = match ready[..] {
            [] => return Ok(None),
            [only] => only,
            _ => ready[self.fiber.choose(crate::choice::REQUEST, &ready)],
        };
        Ok(Some((index, self.wait_for(list.get(index), list.result())?)))
    }

    /// The indexes of all that are ready and not yet waited for. With `block` it waits until there is one, unless none is left.
    pub fn find_some(&mut self, list: &RequestList, block: bool) -> Result<Vec<usize>> {
        self.begin(if block { Operation::WaitSome } else { Operation::TestSome })?;
        Ok(self.find_ready(list, block, true)?.into_vec())
    }

    /// Withdraws a receive that has matched nothing yet, and says whether it did.
    pub fn cancel(&mut self, request: &Request) -> Result<bool> {
        self.begin(Operation::Cancel)?;
        request.check()?;
        self.note_look([request], Event::Polling);
        self.state.progress(self.transport, self.fiber, true);
        let State { requests, mailbox, .. } = self.state;
        if let Stage::Pending(id) = request.stage()
            && let Some(PendingOperation::Receive(receive)) = requests.get(id)
        {
            let unmatched = receive.message.is_none();
            if unmatched {
                mailbox.cancel(&receive.expected.pattern, id);
                requests.entries.remove(id);
                request.set(Stage::Cancelled);
            }
            return Ok(unmatched);
        }
        fail(ErrorCode::InvalidArgument, "only a receive can be cancelled", "wait for this request instead")
    }

    /// Follows the end of a rank's program. While a receive is posted, a synchronous send may be waiting for it to
    /// match, so the rank goes on matching until that is done or the run is over. Others may also be waiting for a collective
    /// that it carries out for them.
    pub fn linger(&mut self) {
        let transport = self.transport;
        let _ = self.wait(|state| (!state.mailbox.has_posted() && !transport.is_delegate()).then_some(()));
    }

    #[inline(always)]
    pub(crate) fn start_receive(&mut self, expected: Expectation) -> Request {
        Request::new(Stage::Pending(self.post_receive(expected)))
    }

    #[inline(never)]
    pub(crate) fn start_receipt(&mut self, receipt: Expectation) -> Request {
        Request::new(Stage::Sending(self.post_receive(receipt)))
    }

    #[inline(always)]
    pub(crate) fn start_collective(
        &mut self,
        call: impl FnOnce(&Self) -> CollectiveCall,
        running: Box<dyn NonblockingCollective>,
        epilogue: Epilogue,
    ) -> Request {
        // Allocating first lets the call be written where it stays.
        let collective =
            Box::write(Box::new_uninit(), PendingCollective { call: call(self), running, epilogue });
        Request::new(Stage::Pending(self.state.requests.add(PendingOperation::Collective(collective))))
    }

    pub(crate) fn start_neighbors(
        &mut self,
        call: CollectiveCall,
        slots: impl Iterator<Item = Option<Expectation>>,
    ) -> Request {
        let slots = slots.map(|slot| slot.map(|expected| self.post_receive(expected))).collect();
        Request::new(Stage::Pending(
            self.state.requests.add(PendingOperation::Neighbors(Box::new((call, slots)))),
        ))
    }

    fn post_receive(&mut self, expected: Expectation) -> RequestId {
        // A policy chooses among all that has arrived. Otherwise that is taken in afterwards, straight to this receive.
        if self.fiber.is_scripted() {
            self.progress();
        }
        self.state.post_receive(expected, self.site, self.transport, self.fiber)
    }

    /// The request is ready.
    #[inline(always)]
    fn take_result(&mut self, request: &Request, ty: &'static Type) -> Result<Value> {
        self.note_completion([request]);
        let stage = request.stage();
        if let Stage::Pending(id) = stage
            && let Some((message, ty, site)) = self.state.requests.take_message(id)
        {
            request.set(Stage::Received(Status::of(&message)));
            return self.state.open(message, ty, site);
        }
        request.set(Stage::Waited);
        match stage {
            Stage::Pending(id) => self.finish_collective(id, ty),
            Stage::Finished => {
                let value = request.take_value();
                self.state.requests.counts.remove(Some(value.ty().fingerprint));
                Ok(value)
            }
            _ => {
                self.state.requests.counts.remove_send();
                Ok(Value::zeroed(ty))
            }
        }
    }

    #[inline(never)]
    fn finish_collective(&mut self, id: RequestId, ty: &'static Type) -> Result<Value> {
        let requests = &mut self.state.requests;
        // It stays in the table meanwhile, which frees it if a program's own op fails.
        let answer = match requests.entries.get_mut(id).map(|entry| &mut entry.operation) {
            Some(PendingOperation::Collective(collective)) => Some(collective.running.finish()),
            _ => None,
        };
        match (requests.remove(id), answer) {
            (Some(PendingOperation::Collective(collective)), Some(answer)) => {
                Ok(fit(collective.epilogue.apply(answer?)?, ty))
            }
            (Some(PendingOperation::Neighbors(neighbors)), _) => {
                let arrival = |id, out: Destination| match self.state.requests.take_message(id) {
                    Some((message, ty, site)) => {
                        Ok(place_for(ty, out).fill(self.state.open(message, ty, site)?)?)
                    }
                    None => withdrawn(),
                };
                list_arrivals(neighbors.1.into_iter(), arrival, ty)
            }
            _ => withdrawn(),
        }
    }

    fn test_with<'r>(
        &mut self,
        tested: impl IntoIterator<Item = &'r Request> + Clone,
        are_ready: impl FnOnce(&mut Requests) -> bool,
    ) -> Result<bool> {
        self.begin(Operation::Test)?;
        self.note_look(tested.clone(), Event::Polling);
        let are_ready = self.poll(|state| are_ready(&mut state.requests).then_some(()))?.is_some();
        if are_ready {
            self.note_completion(tested);
        }
        Ok(are_ready)
    }

    /// Under a policy it gives all that are ready, to choose from.
    #[inline]
    fn find_ready(&mut self, list: &RequestList, block: bool, many: bool) -> Result<Indexes> {
        let most = if many || self.fiber.is_scripted() { usize::MAX } else { 1 };
        self.state.requests.begin_search(list);
        let look = |state: &mut State| state.requests.find_ready(list, most);
        if self.state.is_observed() {
            if block {
                self.wait(look).map_err(|Stopped| self.stuck_on(list.iter()))?;
            }
            self.note_look(list.iter(), if block && !many { Event::ChoosingRequest } else { Event::Polling });
        }
        if !block {
            return Ok(self.poll(look)?.unwrap_or_default());
        }
        self.progress();
        self.wait(look).map_err(|Stopped| self.stuck_on(list.iter()))
    }

    /// Tells observers that the rank is about to look which of these requests are ready.
    #[inline]
    fn note_look<'r>(
        &mut self,
        requests: impl IntoIterator<Item = &'r Request>,
        event: fn(Subject) -> Event<'static>,
    ) {
        if !self.state.is_observed() {
            return;
        }
        let is_message = |request: &Request| match request.stage() {
            Stage::Sending(_) => false,
            Stage::Pending(id) => matches!(self.state.requests.get(id), Some(PendingOperation::Receive(_))),
            _ => true,
        };
        // Only a policy asks what is looked at, which in a long list takes as long as a search.
        let are_messages = self.fiber.is_scripted() && requests.into_iter().all(is_message);
        self.tell(&event(if are_messages { Subject::Messages } else { Subject::Operations }));
    }

    /// Tells observers that the program knows these requests to be ready.
    #[inline(always)]
    fn note_completion<'r>(&mut self, requests: impl IntoIterator<Item = &'r Request>) {
        if self.state.is_observed() {
            requests.into_iter().for_each(|request| self.tell_completion(request));
        }
    }

    #[cold]
    fn tell_completion(&mut self, request: &Request) {
        let Stage::Pending(id) = request.stage() else { return };
        match self.state.requests.get(id) {
            Some(PendingOperation::Collective(collective)) => {
                let CollectiveCall { ref comm, sequence, .. } = collective.call;
                self.tell(&Event::Left(CollectiveId { context: comm.context, sequence }));
            }
            Some(PendingOperation::Neighbors(neighbors)) => {
                neighbors
                    .1
                    .clone()
                    .into_iter()
                    .flatten()
                    .for_each(|id| self.tell(&Event::Completed(id.number())));
            }
            _ => self.tell(&Event::Completed(id.number())),
        }
    }

    #[cold]
    fn stuck_on<'r>(&self, requests: impl IntoIterator<Item = &'r Request>) -> Box<crate::Error> {
        let describe = |request: &Request| match request.stage() {
            Stage::Sending(id) | Stage::Pending(id) => self.state.describe_request(id),
            _ => None,
        };
        stopped(Wait::Requests(requests.into_iter().filter_map(describe).collect()))
    }
}

impl State {
    /// The request of a send that finished at the call.
    #[inline(always)]
    pub fn sent(&mut self) -> Request {
        self.requests.counts.sends += 1;
        Request::new(Stage::Sent)
    }

    #[inline(always)]
    fn post_receive(
        &mut self,
        expected: Expectation,
        site: Site,
        transport: &Transport,
        fiber: &Fiber,
    ) -> RequestId {
        let id = self.requests.add_receive(expected, site);
        if let Some(ticket) = self.find(&expected.pattern, fiber) {
            self.match_waiting(ticket, id, transport, fiber);
        } else if !self.match_next(&expected.pattern, id, transport, fiber) {
            self.mailbox.post(expected.pattern, id);
            self.progress(transport, fiber, false);
        }
        id
    }
}

fn withdrawn<T>() -> Result<T> {
    fail(
        ErrorCode::UseAfterFree,
        "this request was withdrawn when an earlier entry failed",
        "begin the operation again",
    )
}
