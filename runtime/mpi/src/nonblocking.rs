//! The non-blocking collectives that are under way, each of which goes on when a message arrives for it.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use spmd_comm::ContextId;
use spmd_comm::transport::{Failure, NonblockingCollective, Payload, TeamResult};

use crate::link::Link;

/// The collectives, by communicator and place in its order. Only the rank itself uses them, and not the monitor thread.
#[derive(Default)]
pub struct ActiveCollectives(Mutex<FxHashMap<(ContextId, u64), ActiveCollective>>);

struct ActiveCollective {
    future: Pin<Box<dyn Future<Output = TeamResult<Payload>> + Send>>,
    result_slot: SharedResult,
}

#[derive(Clone, Default)]
struct SharedResult(Arc<Mutex<Option<spmd_comm::Result<Payload>>>>);

impl ActiveCollectives {
    /// The link has to be watching for messages of collectives already.
    pub fn start(
        &self,
        call: (ContextId, u64),
        future: impl Future<Output = TeamResult<Payload>> + Send + 'static,
    ) -> TeamResult<Box<dyn NonblockingCollective>> {
        let result_slot = SharedResult::default();
        let mut collective = ActiveCollective { future: Box::pin(future), result_slot: result_slot.clone() };
        if !collective.advance()? {
            self.0.lock().insert(call, collective);
        }
        Ok(Box::new(result_slot))
    }

    /// Follows a pump of the link, and lets go of it.
    #[inline]
    pub fn advance(&self, mut link: MutexGuard<Link>) {
        if link.collectives.woken.is_empty() {
            return;
        }
        let woken = mem::take(&mut link.collectives.woken);
        link.collectives.is_watched = !self.0.lock().is_empty();
        drop(link);
        for call in woken {
            // It is taken out meanwhile, since a program's own op must not be applied under a lock.
            let Some(mut collective) = self.0.lock().remove(&call) else { continue };
            // One whose members disagree never completes, and the census of the stalled job shows why.
            if !collective.advance().unwrap_or(true) {
                self.0.lock().insert(call, collective);
            }
        }
    }

    /// Drops those that will never complete.
    pub fn abandon(&self, link: &mut Link) {
        link.collectives.is_watched = false;
        link.collectives.woken.clear();
        self.0.lock().clear();
    }
}

impl ActiveCollective {
    /// Whether the collective is complete.
    fn advance(&mut self) -> TeamResult<bool> {
        let result = match poll(self.future.as_mut()) {
            None => return Ok(false),
            Some(Ok(payload)) => Ok(payload),
            Some(Err(Failure::Error(error))) => Err(error),
            Some(Err(failure)) => return Err(failure),
        };
        *self.result_slot.0.lock() = Some(result);
        Ok(true)
    }
}

impl NonblockingCollective for SharedResult {
    fn is_done(&self) -> bool {
        self.0.lock().is_some()
    }

    fn finish(&mut self) -> spmd_comm::Result<Payload> {
        self.0.lock().take().expect("the collective is done")
    }
}

/// Nothing wakes these futures: whoever has pumped the link polls them.
#[inline]
pub fn poll<T>(future: Pin<&mut (impl Future<Output = T> + ?Sized)>) -> Option<T> {
    match future.poll(&mut task::Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => Some(result),
        Poll::Pending => None,
    }
}
