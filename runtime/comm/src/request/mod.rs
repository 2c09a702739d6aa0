//! Requests, and the ways to wait for them.

mod ready;
mod table;
mod tracker;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use parking_lot::Mutex;
use slotmap::KeyData;
use spmd_abi::{ErrorCode, Operation, Site, Type};
use spmd_sched::{Fiber, Stopped};
use spmd_value::{Array, Destination, Value, Written};

use self::ready::{Indexes, SHORT};
use self::table::{PendingCollective, PendingOperation};
pub(crate) use self::table::{RequestId, Requests};
use crate::collective::{Epilogue, fit};
use crate::endpoint::State;
use crate::error::{fail, stopped};
use crate::observer::{CollectiveId, Event, Subject};
use crate::point_to_point::Expectation;
use crate::report::{CollectiveCall, Wait};
use crate::topology::list_arrivals;
use crate::transport::{NonblockingCollective, Transport};
use crate::{Caller, Communicator, Quick, Result, Status};

/// What a program holds. The operation itself stays with the endpoint, and goes on if this is dropped.
///
/// Only its own rank uses it. The atomics, which hold a [`Stage`], are there because that rank moves between threads.
pub struct Request {
    kind: AtomicU8,
    word: AtomicU64,
    count: AtomicUsize,
    /// The result, in [`Stage::Finished`].
    value: Mutex<Option<Value>>,
}

/// Requests whose results have one type.
#[expect(clippy::len_without_is_empty, reason = "an empty list is no special case")]
pub trait RequestList {
    fn array(&self) -> &Array;

    #[inline(always)]
    fn len(&self) -> usize {
        self.array().len()
    }

    fn get(&self, index: usize) -> &Request;

    fn result(&self) -> &'static Type;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// A send that finished at the call.
    Sent,
    /// Any other operation that did.
    Finished,
    /// A synchronous send, which is complete once its operation is gone, so a send that nobody waits for leaves nothing behind.
    Sending(RequestId),
    Pending(RequestId),
    Waited,
    Received(Status),
    Cancelled,
}

impl Request {
    /// The status of a receive that has been waited for.
    pub fn status(&self) -> Result<Status> {
        let (message, help) = match self.stage() {
            Stage::Received(status) => return Ok(status),
            Stage::Pending(_) => ("this request has no status yet", "call `wait` first"),
            Stage::Cancelled => {
                ("this receive was cancelled, so it has no status", "read it only if `cancel` gave `false`")
            }
            _ => {
                ("this request is not a receive, so it has no status", "only a request from `irecv` has one")
            }
        };
        fail(ErrorCode::InvalidArgument, message, help)
    }

    #[inline(always)]
    fn new(stage: Stage) -> Request {
        let request = Request { kind: 0.into(), word: 0.into(), count: 0.into(), value: Mutex::new(None) };
        request.set(stage);
        request
    }

    #[inline(always)]
    fn set(&self, stage: Stage) {
        let (kind, word) = match stage {
            Stage::Sent => (0, 0),
            Stage::Finished => (1, 0),
            Stage::Sending(id) => (2, id.number()),
            Stage::Pending(id) => (3, id.number()),
            Stage::Waited => (4, 0),
            Stage::Received(Status { source, tag, count }) => {
                self.count.store(count, Relaxed);
                (5, (source as u64) << 16 | u64::from(tag))
            }
            Stage::Cancelled => (6, 0),
        };
        self.kind.store(kind, Relaxed);
        self.word.store(word, Relaxed);
    }

    #[inline(always)]
    fn stage(&self) -> Stage {
        let word = self.word.load(Relaxed);
        match self.kind.load(Relaxed) {
            0 => Stage::Sent,
            1 => Stage::Finished,
            2 => Stage::Sending(KeyData::from_ffi(word).into()),
            3 => Stage::Pending(KeyData::from_ffi(word).into()),
            4 => Stage::Waited,
            5 => Stage::Received(Status {
                source: (word >> 16) as usize,
                tag: word as u16,
                count: self.count.load(Relaxed),
            }),
            _ => Stage::Cancelled,
        }
    }

    /// `None` once it has been waited for.
    #[inline(always)]
    fn is_ready(&self, requests: &Requests) -> Option<bool> {
        match self.stage() {
            Stage::Sent | Stage::Finished => Some(true),
            Stage::Sending(id) | Stage::Pending(id) => Some(requests.is_ready(id)),
            Stage::Waited | Stage::Received(_) | Stage::Cancelled => None,
        }
    }

    #[inline(always)]
    fn check(&self) -> Result<()> {
        let (message, help) = match self.stage() {
            Stage::Waited | Stage::Received(_) => {
                let help = "a request gives its value once; `wait_all`, `wait_any`, `wait_some` and `test_any` also wait";
                ("this request has already been waited for", help)
            }
            Stage::Cancelled => {
                ("this request has been cancelled", "after `cancel` gives true there is nothing to wait for")
            }
            _ => return Ok(()),
        };
        fail(ErrorCode::UseAfterFree, message, help)
    }
}

impl Caller<'_> {
    /// A request for an operation that is complete already.
    pub fn finished(&mut self, value: Value) -> Request {
        self.state.requests.counts.add(Some(value.ty().fingerprint));
        Request { value: Mutex::new(Some(value)), ..Request::new(Stage::Finished) }
    }

    /// Gives the result as a `ty`.
    pub fn wait_for(&mut self, request: &Request, ty: &'static Type) -> Result<Value> {
        self.begin(Operation::Wait)?;
        request.check()?;
        if self.fiber.is_scripted() || request.is_ready(&self.state.requests) == Some(false) {
            self.await_request(request)?;
        }
        self.take_result(request, ty)
    }

    /// Whether waiting would not block.
    pub fn test(&mut self, request: &Request) -> Result<bool> {
        request.check()?;
        self.test_with([request], |requests| request.is_ready(requests) != Some(false))
    }

    /// Whether waiting would not block for any of those not yet waited for.
    pub fn test_all(&mut self, list: &impl RequestList) -> Result<bool> {
        self.test_with(each(list), |requests| requests.are_all_ready(list))
    }

    /// Finishes one request that is ready, and gives its index and its result. With `block` it waits until there is one,
    /// unless none is left.
    #[inline]
    pub fn finish_any(&mut self, list: &impl RequestList, block: bool) -> Result<Option<(usize, Value)>> {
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
    pub fn find_some(&mut self, list: &impl RequestList, block: bool) -> Result<Vec<usize>> {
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

    pub(crate) fn start_collective(
        &mut self,
        call: CollectiveCall,
        running: Box<dyn NonblockingCollective>,
        epilogue: Epilogue,
    ) -> Request {
        let collective = Box::new(PendingCollective { call, running, epilogue });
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

    #[inline(never)]
    fn await_request(&mut self, request: &Request) -> Result<()> {
        self.wait(|state| request.is_ready(&state.requests)?.then_some(()))
            .map_err(|Stopped| self.stuck_on([request]))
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
                let value = request.value.lock().take().expect("it is waited for only once");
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
                let arrival = |id| match self.state.requests.take_message(id) {
                    Some((message, ty, site)) => self.state.open(message, ty, site),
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
    fn find_ready(&mut self, list: &impl RequestList, block: bool, many: bool) -> Result<Indexes> {
        let most = if many || self.fiber.is_scripted() { usize::MAX } else { 1 };
        self.state.requests.begin_search(list);
        let look = |state: &mut State| state.requests.find_ready(list, most);
        if self.state.is_observed() {
            if block {
                self.wait(look).map_err(|Stopped| self.stuck_on(each(list)))?;
            }
            self.note_look(each(list), if block && !many { Event::ChoosingRequest } else { Event::Polling });
        }
        if !block {
            return Ok(self.poll(look)?.unwrap_or_default());
        }
        self.progress();
        self.wait(look).map_err(|Stopped| self.stuck_on(each(list)))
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
        let expected = Expectation::new(comm.check().ok()?, source, tag, Some(ty)).ok()?;
        self.fiber.count_operation();
        Some(Request::new(Stage::Pending(self.state.post_receive(
            expected,
            self.site,
            self.transport,
            self.fiber,
        ))))
    }

    /// Finishes a send that is complete, or a receive that has a message of its own type.
    #[inline(always)]
    pub fn wait_for(&mut self, request: &Request, out: Destination) -> Option<Written> {
        let (written, stage) = match request.stage() {
            Stage::Sent if out.ty().size == 0 => {
                self.state.requests.counts.remove_send();
                (out.nothing(), Stage::Waited)
            }
            Stage::Pending(id) => {
                let (written, status) = self.state.requests.move_message(id, out)?;
                (written, Stage::Received(status))
            }
            _ => return None,
        };
        request.set(stage);
        self.fiber.count_operation();
        Some(written)
    }

    /// As [`Caller::finish_any`], for the first of a short list that is ready. `out` is for an optional index and result.
    #[inline(always)]
    pub fn finish_any(&mut self, list: &impl RequestList, out: Destination) -> Option<Written> {
        self.state.progress(self.transport, self.fiber, false);
        let is_ready = |&index: &usize| list.get(index).is_ready(&self.state.requests) == Some(true);
        let index = (0..if list.len() <= SHORT { list.len() } else { 0 }).find(is_ready)?;
        let pair = out.some();
        pair.field(0).fill(index).ok()?;
        self.wait_for(list.get(index), pair.field(1))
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

fn each(list: &impl RequestList) -> impl Iterator<Item = &Request> + Clone {
    (0..list.len()).map(|index| list.get(index))
}

fn withdrawn<T>() -> Result<T> {
    fail(
        ErrorCode::UseAfterFree,
        "this request was withdrawn when an earlier entry failed",
        "begin the operation again",
    )
}
