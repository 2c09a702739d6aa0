//! Compares the operations with plain sequential models, at random sizes, roots and shapes.

mod collectives;
mod messages;
mod structure;
mod windows;

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;

use fastrand::Rng;
use spmd_abi::Site;
use spmd_sched::{Config, Fiber, Policy, Seeded, Tasks};
use spmd_value::{Array, Value, descriptors};

use crate::transport::threads::Threads;
use crate::{Caller, Communicator, Endpoint, Result};

struct Ranks<F> {
    /// Each is taken by its fiber.
    endpoints: Vec<Mutex<Option<Endpoint>>>,
    limit: AtomicUsize,
    body: F,
}

impl<F: Fn(&mut Caller, &Communicator) -> Result<()> + Sync> Tasks for Ranks<F> {
    fn run(&self, fiber: &Fiber) {
        let mut endpoint = self.endpoints[fiber.position()].lock().unwrap().take().unwrap();
        let world = endpoint.world();
        (self.body)(&mut endpoint.caller(fiber, Site(1)), &world).unwrap();
    }

    fn limit(&self, _: usize) -> &AtomicUsize {
        &self.limit
    }
}

/// Runs `body` at sizes on both sides of each threshold in the transport, on one, two and many workers and under a
/// random schedule. Every rank gets the same random numbers.
fn on_many_worlds(body: impl Fn(&mut Caller, &Communicator, &mut Rng) -> Result<()> + Sync) {
    for (seed, size) in (0..).zip([1, 2, 2, 3, 4, 5, 7, 8, 9, 12, 17, 70]) {
        let threads = Threads::new(0..size, 1);
        // SAFETY: it is the only call.
        let transports = unsafe { threads.transports(0..size, None) };
        let endpoint = |transport| Mutex::new(Some(Endpoint::new(transport, size, false)));
        let ranks = Ranks {
            endpoints: transports.map(endpoint).collect(),
            limit: AtomicUsize::new(0),
            body: |caller: &mut Caller, world: &Communicator| body(caller, world, &mut Rng::with_seed(seed)),
        };
        let mut policy: Box<dyn Policy> = Box::new(Seeded::new(seed));
        let (workers, policy) =
            ([1, 2, 5, 2][seed as usize % 4], (seed % 4 == 3 && size < 70).then_some(&mut policy));
        let config = Config {
            latecomers: None,
            keeps_latecomers: false,
            fibers: size,
            workers,
            largest_frame: 0,
            timeout: None,
            interrupt: None,
            network: None,
            profile: None,
            policy,
        };
        assert_eq!(spmd_sched::run(config, &ranks).unwrap(), None, "on {size} ranks");
    }
}

fn array(ints: &[i64]) -> Array {
    Array::from_slice(descriptors::ints(), ints).unwrap()
}

fn ints(value: &Value) -> Vec<i64> {
    value.get::<&[i64]>().unwrap().to_vec()
}

/// For each of `size` ranks, up to `longest` numbers.
fn ragged(rng: &mut Rng, size: usize, longest: usize) -> Vec<Vec<i64>> {
    (0..size).map(|_| (0..rng.usize(..=longest)).map(|_| rng.i64(-99..100)).collect()).collect()
}
