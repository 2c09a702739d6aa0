//! Operations that have begun and not finished, and the ways to wait for them.

use std::mem;

use itertools::Itertools;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use spmd_abi::{ErrorCode, Operation, Site, Type};
use spmd_sched::Stopped;
use spmd_value::Value;

use crate::collective::{Epilogue, fit};
use crate::endpoint::State;
use crate::error::{fail, stopped};
use crate::mailbox::Mailbox;
use crate::observer::{CollectiveId, Event, Subject};
use crate::point_to_point::Expectation;
use crate::report::{CollectiveCall, Unfinished, Wait};
use crate::topology::list_arrivals;
use crate::transport::NonblockingCollective;
use crate::{Caller, Endpoint, Lane, Message, Result, Status};

/// What a program holds. The operation itself stays with the endpoint, and goes on if this is dropped.
pub struct Request(Mutex<RequestState>);

pub(crate) type RequestId = u64;

/// The operations of one rank that are under way.
#[derive(Default)]
pub(crate) struct Requests {
    operations: FxHashMap<RequestId, PendingOperation>,
    next: RequestId,
    first_of_program: RequestId,
}

enum RequestState {
    /// The operation finished at the call.
    Ready(Value),
    /// A synchronous send, which is complete once its operation is gone, so a send that nobody waits for leaves nothing behind.
    Sending(RequestId),
    Pending(RequestId),
    /// With the status of a receive.
    Waited(Option<Status>),
    Cancelled,
}

enum PendingOperation {
    Receive(Receive),
    Collective {
        call: CollectiveCall,
        running: Box<dyn NonblockingCollective>,
        epilogue: Epilogue,
    },
    /// Made of a receive for each slot that has a neighbour.
    Neighbors {
        call: CollectiveCall,
        slots: Vec<Option<RequestId>>,
    },
}

struct Receive {
    expected: Expectation,
    site: Site,
    message: Option<Message>,
}

impl Request {
    pub fn ready(value: Value) -> Request {
        Request(Mutex::new(RequestState::Ready(value)))
    }

    /// The status of a receive that has been waited for.
    pub fn status(&self) -> Result<Status> {
        let (message, help) = match *self.lock() {
            RequestState::Waited(Some(status)) => return Ok(status),
            RequestState::Pending(_) => ("this request has no status yet", "call `wait` first"),
            RequestState::Cancelled => {
                ("this receive was cancelled, so it has no status", "read it only if `cancel` gave `false`")
            }
            _ => {
                ("this request is not a receive, so it has no status", "only a request from `irecv` has one")
            }
        };
        fail(ErrorCode::InvalidArgument, message, help)
    }

    fn pending(id: RequestId) -> Request {
        Request(Mutex::new(RequestState::Pending(id)))
    }

    fn lock(&self) -> MutexGuard<'_, RequestState> {
        self.0.lock()
    }

    /// `None` once it has been waited for.
    fn is_ready(&self, requests: &Requests) -> Option<bool> {
        match *self.lock() {
            RequestState::Ready(_) => Some(true),
            RequestState::Sending(id) | RequestState::Pending(id) => Some(requests.is_ready(id)),
            RequestState::Waited(_) | RequestState::Cancelled => None,
        }
    }

    fn check(&self) -> Result<()> {
        let (message, help) = match *self.lock() {
            RequestState::Waited(_) => {
                let help = "a request gives its value once; `wait_all`, `wait_any`, `wait_some` and `test_any` also wait";
                ("this request has already been waited for", help)
            }
            RequestState::Cancelled => {
                ("this request has been cancelled", "after `cancel` gives true there is nothing to wait for")
            }
            _ => return Ok(()),
        };
        fail(ErrorCode::UseAfterFree, message, help)
    }
}

impl Caller<'_> {
    /// Gives the result as a `ty`.
    pub fn wait_for(&mut self, request: &Request, ty: &'static Type) -> Result<Value> {
        self.begin(Operation::Wait)?;
        request.check()?;
        self.wait(|state| request.is_ready(&state.requests)?.then_some(()))
            .map_err(|Stopped| self.stuck_on(&[request]))?;
        self.note_completion(&[request]);
        let before = mem::replace(&mut *request.lock(), RequestState::Waited(None));
        let id = match before {
            RequestState::Ready(value) => return Ok(value),
            RequestState::Pending(id) => id,
            _ => return Ok(Value::unit()),
        };
        match self.state.requests.operations.remove(&id) {
            Some(PendingOperation::Receive(receive)) => {
                *request.lock() = RequestState::Waited(receive.message.as_ref().map(Status::of));
                receive.open(self.state)
            }
            Some(PendingOperation::Collective { running, epilogue, .. }) => {
                Ok(fit(epilogue.apply(running.finish()?)?, ty))
            }
            Some(PendingOperation::Neighbors { slots, .. }) => {
                let arrival = |id| match self.state.requests.operations.remove(&id) {
                    Some(PendingOperation::Receive(receive)) => receive.open(self.state),
                    _ => withdrawn(),
                };
                list_arrivals(slots, arrival, ty)
            }
            None => withdrawn(),
        }
    }

    /// Whether waiting would not block.
    pub fn test(&mut self, request: &Request) -> Result<bool> {
        request.check()?;
        self.test_all(&[request])
    }

    /// Whether waiting would not block for any of those not yet waited for.
    pub fn test_all(&mut self, requests: &[&Request]) -> Result<bool> {
        self.begin(Operation::Test)?;
        self.note_look(requests, Event::Polling);
        let all = |state: &mut State| {
            requests.iter().all(|each| each.is_ready(&state.requests) != Some(false)).then_some(())
        };
        let are_ready = self.poll(all)?.is_some();
        if are_ready {
            self.note_completion(requests);
        }
        Ok(are_ready)
    }

    /// The indexes of those that are ready and not yet waited for: all of them, or just one if not `many`.
    /// With `block` it waits until there is one, unless none is left.
    pub fn find_ready(&mut self, requests: &[&Request], block: bool, many: bool) -> Result<Vec<usize>> {
        self.begin(match (block, many) {
            (true, true) => Operation::WaitSome,
            (true, false) => Operation::WaitAny,
            (false, _) => Operation::TestAny,
        })?;
        let limit = if many || self.fiber.is_scripted() { usize::MAX } else { 1 };
        let look = |state: &mut State| {
            let mut any_left = false;
            let is_ready = |&index: &usize| {
                let ready = requests[index].is_ready(&state.requests);
                any_left |= ready.is_some();
                ready == Some(true)
            };
            let ready: Vec<_> = (0..requests.len()).filter(is_ready).take(limit).collect();
            (!ready.is_empty() || !any_left).then_some(ready)
        };
        if self.state.is_observed() {
            if block {
                self.wait(look).map_err(|Stopped| self.stuck_on(requests))?;
            }
            self.note_look(requests, if block && !many { Event::ChoosingRequest } else { Event::Polling });
        }
        let ready = if block {
            self.progress();
            self.wait(look).map_err(|Stopped| self.stuck_on(requests))?
        } else {
            self.poll(look)?.unwrap_or_default()
        };
        Ok(if many || ready.len() < 2 {
            ready
        } else {
            vec![ready[self.fiber.choose(crate::choice::REQUEST, &ready)]]
        })
    }

    /// Withdraws a receive that has matched nothing yet, and says whether it did.
    pub fn cancel(&mut self, request: &Request) -> Result<bool> {
        self.begin(Operation::Cancel)?;
        request.check()?;
        self.note_look(&[request], Event::Polling);
        self.state.progress(self.transport, self.fiber, true);
        let mut current = request.lock();
        let State { requests, mailbox, .. } = self.state;
        if let RequestState::Pending(id) = *current
            && let Some(PendingOperation::Receive(receive)) = requests.operations.get(&id)
        {
            let unmatched = receive.message.is_none();
            if unmatched {
                mailbox.cancel(&receive.expected.pattern, id);
                requests.operations.remove(&id);
                *current = RequestState::Cancelled;
            }
            return Ok(unmatched);
        }
        fail(ErrorCode::InvalidArgument, "only a receive can be cancelled", "wait for this request instead")
    }

    /// Follows the end of a rank's program. While a receive is posted, a synchronous send may be waiting for it to
    /// match, so the rank goes on matching until that is done or the run is over.
    pub fn linger(&mut self) {
        let _ = self.wait(|state| (!state.mailbox.has_posted()).then_some(()));
    }

    pub(crate) fn start_receive(&mut self, expected: Expectation) -> Request {
        Request::pending(self.post_receive(expected))
    }

    pub(crate) fn start_receipt(&mut self, receipt: Expectation) -> Request {
        Request(Mutex::new(RequestState::Sending(self.post_receive(receipt))))
    }

    pub(crate) fn start_collective(
        &mut self,
        call: CollectiveCall,
        running: Box<dyn NonblockingCollective>,
        epilogue: Epilogue,
    ) -> Request {
        Request::pending(self.state.requests.add(PendingOperation::Collective { call, running, epilogue }))
    }

    pub(crate) fn start_neighbors(
        &mut self,
        call: CollectiveCall,
        slots: Vec<Option<Expectation>>,
    ) -> Request {
        let slots = slots.into_iter().map(|slot| slot.map(|expected| self.post_receive(expected))).collect();
        Request::pending(self.state.requests.add(PendingOperation::Neighbors { call, slots }))
    }

    fn post_receive(&mut self, expected: Expectation) -> RequestId {
        self.progress();
        let id = self.state.requests.add(PendingOperation::Receive(Receive {
            expected,
            site: self.site,
            message: None,
        }));
        match self.state.take(&expected.pattern, self.fiber) {
            Some(message) => {
                self.state.fulfil(id, message);
                self.state.flush_deferred(self.transport, self.fiber);
            }
            None => self.state.mailbox.post(expected.pattern, id),
        }
        id
    }

    /// Tells observers that the rank is about to look which of these requests are ready.
    #[inline]
    fn note_look(&mut self, requests: &[&Request], event: fn(Subject) -> Event<'static>) {
        if !self.state.is_observed() {
            return;
        }
        let is_message = |request: &&Request| match *request.lock() {
            RequestState::Sending(_) => false,
            RequestState::Pending(id) => {
                matches!(self.state.requests.operations.get(&id), Some(PendingOperation::Receive(_)))
            }
            _ => true,
        };
        let subject = if requests.iter().all(is_message) { Subject::Messages } else { Subject::Operations };
        self.tell(&event(subject));
    }

    /// Tells observers that the program knows these requests to be ready.
    #[inline]
    fn note_completion(&mut self, requests: &[&Request]) {
        if !self.state.is_observed() {
            return;
        }
        for request in requests {
            let RequestState::Pending(id) = *request.lock() else { continue };
            match self.state.requests.operations.get(&id) {
                Some(PendingOperation::Collective { call, .. }) => {
                    self.tell(&Event::Left(CollectiveId {
                        context: call.comm.context,
                        sequence: call.sequence,
                    }));
                }
                Some(PendingOperation::Neighbors { slots, .. }) => {
                    slots.clone().into_iter().flatten().for_each(|id| self.tell(&Event::Completed(id)));
                }
                _ => self.tell(&Event::Completed(id)),
            }
        }
    }

    #[cold]
    fn stuck_on(&self, requests: &[&Request]) -> Box<crate::Error> {
        let describe = |request: &&Request| match *request.lock() {
            RequestState::Sending(id) | RequestState::Pending(id) => self.state.describe_request(id),
            _ => None,
        };
        stopped(Wait::Requests(requests.iter().filter_map(describe).collect()))
    }
}

impl Requests {
    /// Hands a posted receive its message.
    pub fn fulfil(&mut self, id: RequestId, message: Message) {
        if message.envelope.lane == Lane::Receipt {
            self.operations.remove(&id);
        } else if let Some(PendingOperation::Receive(receive)) = self.operations.get_mut(&id) {
            receive.message = Some(message);
        }
    }

    pub fn begin_program(&mut self) {
        self.first_of_program = self.next;
    }

    /// Drops what was begun since `begin_program`, and any older collective that is not complete.
    pub fn withdraw_program(&mut self, mailbox: &mut Mailbox) {
        self.operations.retain(|&id, operation| match operation {
            PendingOperation::Collective { running, .. } if !running.is_done() => false,
            _ => id < self.first_of_program,
        });
        mailbox.retain_posted(|id| id < self.first_of_program);
    }

    fn add(&mut self, operation: PendingOperation) -> RequestId {
        self.operations.insert(self.next, operation);
        self.next += 1;
        self.next - 1
    }

    fn is_ready(&self, id: RequestId) -> bool {
        match self.operations.get(&id) {
            Some(PendingOperation::Receive(receive)) => {
                receive.message.as_ref().is_some_and(Message::is_complete)
            }
            Some(PendingOperation::Collective { running, .. }) => running.is_done(),
            Some(PendingOperation::Neighbors { slots, .. }) => {
                slots.iter().flatten().all(|&id| self.is_ready(id))
            }
            None => true,
        }
    }
}

impl Receive {
    /// Gives the value of a receive that has its message.
    fn open(self, state: &State) -> Result<Value> {
        let (Some(mut message), Some(ty)) = (self.message, self.expected.ty) else { return withdrawn() };
        message.complete();
        state.open(message, ty, self.site)
    }
}

impl State {
    fn describe_request(&self, id: RequestId) -> Option<Unfinished> {
        let Requests { operations, .. } = &self.requests;
        let (site, wait) = match operations.get(&id)? {
            PendingOperation::Receive(receive) => (receive.site, receive.expected.describe(self)),
            PendingOperation::Collective { call, .. } => (call.site, Wait::Collective(call.clone())),
            PendingOperation::Neighbors { call, slots } => {
                let silent = |id| match operations.get(id)? {
                    PendingOperation::Receive(Receive { message: None, expected, .. }) => expected.peer,
                    _ => None,
                };
                let neighbors = slots.iter().flatten().filter_map(silent).collect();
                (call.site, Wait::Collective(CollectiveCall { neighbors, ..call.clone() }))
            }
        };
        let message = match &operations[&id] {
            PendingOperation::Receive(Receive { message: Some(message), .. }) => {
                Some(self.describe(&message.envelope, message.ty()))
            }
            _ => None,
        };
        Some(Unfinished { rank: self.rank, site, wait, ready: self.requests.is_ready(id), message })
    }
}

impl Endpoint {
    /// The receives and collectives that the program began and did not wait for, oldest first.
    pub(crate) fn unfinished(&self) -> impl Iterator<Item = Unfinished> {
        let is_the_programs = |operation: &PendingOperation| match operation {
            PendingOperation::Receive(receive) => receive.expected.pattern.lane == Lane::Program,
            _ => true,
        };
        let operations = self.state.requests.operations.iter();
        let ids = operations.filter(|(_, operation)| is_the_programs(operation)).map(|(&id, _)| id);
        ids.sorted_unstable().filter_map(|id| self.state.describe_request(id))
    }
}

fn withdrawn<T>() -> Result<T> {
    fail(
        ErrorCode::UseAfterFree,
        "this request was withdrawn when an earlier entry failed",
        "begin the operation again",
    )
}
