//! The non-blocking collectives that are under way, each of which goes on when a parcel arrives for it.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use spmd_comm::Context;
use spmd_comm::transport::{Failure, Flight, Outcome, Payload};

use crate::link::Link;

/// By communicator and place in its order. Only the rank itself uses it, and not the timekeeper.
#[derive(Default)]
pub struct Flights(Mutex<FxHashMap<(Context, u64), Airborne>>);

struct Airborne {
    future: Pin<Box<dyn Future<Output = Outcome<Payload>> + Send>>,
    landing: Landing,
}

#[derive(Clone, Default)]
struct Landing(Arc<Mutex<Option<spmd_comm::Result<Payload>>>>);

impl Flights {
    /// The link has to be watching for messages of collectives already.
    pub fn launch(
        &self,
        call: (Context, u64),
        future: impl Future<Output = Outcome<Payload>> + Send + 'static,
    ) -> Outcome<Box<dyn Flight>> {
        let landing = Landing::default();
        let mut flight = Airborne { future: Box::pin(future), landing: landing.clone() };
        if !flight.advance()? {
            self.0.lock().insert(call, flight);
        }
        Ok(Box::new(landing))
    }

    /// Follows a pump of the link, and lets go of it.
    #[inline]
    pub fn advance(&self, mut link: MutexGuard<Link>) {
        if link.parcels.stirred.is_empty() {
            return;
        }
        let stirred = mem::take(&mut link.parcels.stirred);
        let mut flights = self.0.lock();
        link.parcels.is_watched = !flights.is_empty();
        drop(link);
        for call in stirred {
            // One whose members disagree never lands, and the census of the stalled job shows why.
            if flights.get_mut(&call).is_some_and(|flight| flight.advance().unwrap_or(true)) {
                flights.remove(&call);
            }
        }
    }

    /// Drops those that will never land.
    pub fn abandon(&self, link: &mut Link) {
        link.parcels.is_watched = false;
        link.parcels.stirred.clear();
        self.0.lock().clear();
    }
}

impl Airborne {
    /// Whether it has landed.
    fn advance(&mut self) -> Outcome<bool> {
        let result = match poll(self.future.as_mut()) {
            None => return Ok(false),
            Some(Ok(payload)) => Ok(payload),
            Some(Err(Failure::Error(error))) => Err(error),
            Some(Err(failure)) => return Err(failure),
        };
        *self.landing.0.lock() = Some(result);
        Ok(true)
    }
}

impl Flight for Landing {
    fn is_done(&self) -> bool {
        self.0.lock().is_some()
    }

    fn finish(self: Box<Self>) -> spmd_comm::Result<Payload> {
        self.0.lock().take().expect("the flight is done")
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
