//! What a program holds of a request, and of a list of them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::atomic::AtomicCell;
use slotmap::KeyData;
use spmd_abi::{ErrorCode, Type};
use spmd_value::{Array, Handle, Value};

use super::{RequestId, Requests};
use crate::error::fail;
use crate::{Result, Status};

/// The operation itself stays with the endpoint, and goes on if this is dropped.
///
/// Only its own rank uses it. The atomics, which hold a [`Stage`], are there because that rank moves between threads.
pub struct Request {
    kind: AtomicU64,
    word: AtomicU64,
    /// The result, in [`Stage::Finished`].
    value: AtomicCell<Option<Box<Value>>>,
}

/// Requests whose results have one type.
pub struct RequestList<'a> {
    array: &'a Array,
    requests: &'a [Handle<Request>],
    result: &'static Type,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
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
    pub(super) fn new(stage: Stage) -> Request {
        let (kind, word) = stage.encode();
        Request { kind: kind.into(), word: word.into(), value: AtomicCell::new(None) }
    }

    pub(super) fn finished(value: Value) -> Request {
        Request { value: AtomicCell::new(Some(Box::new(value))), ..Request::new(Stage::Finished) }
    }

    /// It is [finished](Self::finished).
    pub(super) fn take_value(&self) -> Value {
        *self.value.take().expect("it is waited for only once")
    }

    #[inline(always)]
    pub(super) fn set(&self, stage: Stage) {
        let (kind, word) = stage.encode();
        self.kind.store(kind, Relaxed);
        self.word.store(word, Relaxed);
    }

    #[inline(always)]
    pub(super) fn stage(&self) -> Stage {
        let (kind, word) = (self.kind.load(Relaxed), || self.word.load(Relaxed));
        match kind as u8 {
            0 => Stage::Sent,
            1 => Stage::Finished,
            2 => Stage::Sending(KeyData::from_ffi(word()).into()),
            3 => Stage::Pending(KeyData::from_ffi(word()).into()),
            4 => Stage::Waited,
            5 => Stage::Received(Status {
                source: (kind >> 32) as usize,
                tag: (kind >> 16) as u16,
                count: word() as usize,
            }),
            _ => Stage::Cancelled,
        }
    }

    #[inline(always)]
    fn has_ended(&self) -> bool {
        self.kind.load(Relaxed) as u8 >= Stage::Waited.encode().0 as u8
    }

    /// `None` once it has been waited for.
    #[inline(always)]
    pub(super) fn is_ready(&self, requests: &Requests) -> Option<bool> {
        if self.has_ended() {
            return None;
        }
        match self.stage() {
            Stage::Sending(id) | Stage::Pending(id) => Some(requests.is_ready(id)),
            _ => Some(true),
        }
    }

    #[inline(always)]
    pub(super) fn check(&self) -> Result<()> {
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

impl Stage {
    /// The stages of a request that [has ended](Request::has_ended) come last.
    #[inline(always)]
    fn encode(self) -> (u64, u64) {
        match self {
            Stage::Sent => (0, 0),
            Stage::Finished => (1, 0),
            Stage::Sending(id) => (2, id.number()),
            Stage::Pending(id) => (3, id.number()),
            Stage::Waited => (4, 0),
            Stage::Received(Status { source, tag, count }) => {
                (5 | (source as u64) << 32 | u64::from(tag) << 16, count as u64)
            }
            Stage::Cancelled => (6, 0),
        }
    }
}

impl<'a> RequestList<'a> {
    /// # Safety
    /// The array is the library's `Request<T>[]`, and `result` is that `T`.
    #[inline(always)]
    pub unsafe fn new(array: &'a Array, result: &'static Type) -> RequestList<'a> {
        // SAFETY: the caller's promise.
        RequestList { array, requests: unsafe { Handle::all_in(array) }.expect("they are requests"), result }
    }

    #[inline(always)]
    pub(super) fn array(&self) -> &Array {
        self.array
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.requests.len()
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> &Request {
        &self.requests[index]
    }

    #[inline(always)]
    pub(super) fn iter(&self) -> impl Iterator<Item = &Request> + Clone {
        self.requests.iter().map(|request| &**request)
    }

    #[inline(always)]
    pub(super) fn result(&self) -> &'static Type {
        self.result
    }
}
