//! This process's membership of the job: its start, its end, and what the processes tell each other outside the program.

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};

use serde::Serialize;
use serde::de::DeserializeOwned;
use spmd_abi::Site;
use spmd_coll::{Step, moving};
use spmd_comm::transport::threads::Threads;
use spmd_comm::transport::{Cluster, Payload, Stamp, TeamResult};
use spmd_comm::{ContextId, Group, WorldRank};
use spmd_sched::{Fiber, Network};

use crate::library::Mpi;
use crate::placement::Placement;
use crate::progress::{Activity, Engine, OutputWriter, Seating, WaveResult};
use crate::schedules::{CallState, MpiTeam, TeamCall};
use crate::wire::decode;
use crate::{Fatal, Launcher, Refusal};

/// No communicator has it.
const CONTEXT: ContextId = ContextId { site: Site::INHERITED, maker: WorldRank(u32::MAX), serial: 0 };
/// The bytes of lines that may wait for a sweep: in all processes together, and in each at least.
const SPOOLED: (usize, usize) = (8 << 20, 4 << 10);

/// All processes call its collective methods in one order, before their ranks start or after [`quiesce`](Self::quiesce).
pub struct Job {
    engine: Arc<Engine>,
    everyone: MpiTeam,
    calls: AtomicU64,
}

impl Job {
    /// A process does so at most once.
    pub fn join(launcher: &Launcher, fatal: Fatal) -> Result<Job, Refusal> {
        let engine = Arc::new(Engine::new(Mpi::start(launcher, fatal)?));
        let (processes, group) = (engine.processes, Group::span(WorldRank(0), engine.processes));
        let everyone = MpiTeam::new(
            Arc::clone(&engine),
            CONTEXT,
            &group,
            &Placement::new(processes, processes, false),
            1,
        );
        Ok(Job { engine, everyone, calls: AtomicU64::new(0) })
    }

    /// This one's number.
    pub fn process(&self) -> usize {
        self.engine.process.index()
    }

    pub fn processes(&self) -> usize {
        self.engine.processes
    }

    /// This process's share of the cores that it may use.
    pub fn cores(&self) -> usize {
        self.engine.cores
    }

    /// This process's, in a world of so many, which is no fewer than the processes.
    pub fn ranks(&self, size: usize) -> Range<usize> {
        Placement::new(size, self.processes(), false).ranks_of(0, self.engine.process)
    }

    /// Joins this process's ranks to the others, once. None may run before all processes have done so.
    pub fn seat(
        &self,
        size: usize,
        may_spawn: bool,
        ranks: &Arc<Threads>,
    ) -> (Arc<dyn Cluster>, Arc<dyn Network>) {
        let placement =
            self.engine.placement.get_or_init(|| Placement::new(size, self.processes(), may_spawn).into());
        self.engine.link().seating =
            Some(Seating { threads: Arc::clone(ranks), placement: Arc::clone(placement) });
        (self.engine.clone(), self.engine.clone())
    }

    /// Collective.
    pub fn barrier(&self) {
        self.together(async |call| call.barrier().await);
    }

    /// Collective. The first process gets every process's `item`, merged in their order.
    pub fn gather<T: Serialize + DeserializeOwned>(
        &self,
        mut item: T,
        merge: impl Fn(&mut T, T),
    ) -> Option<T> {
        self.together(async |call| {
            let phase = call.next_phase();
            for Step { send, receive } in moving::gather(call.index, call.size, 0) {
                send.into_iter().for_each(|send| call.send_one(phase, send.peer, &self.encode(&item)));
                if let Some(receive) = receive {
                    merge(&mut item, decode(call.receive_one(phase, receive.peer).await?));
                }
            }
            Ok((call.index == 0).then_some(item))
        })
    }

    /// Collective. All get the first process's `item`.
    pub fn broadcast<T: Serialize + DeserializeOwned>(&self, item: Option<T>) -> T {
        let payload = item.filter(|_| self.process() == 0).map(|item| self.encode(&item));
        decode(self.together(async |call| call.broadcast_whole(0, payload.unwrap_or_default()).await))
    }

    /// Collective. Runs `task` in one process after another, so that what each prints follows what those before it have. The order is
    /// that of the ranks of a spawn, or with 0 of the first world.
    pub fn in_turn(&self, spawn: usize, task: impl FnOnce()) {
        self.together(async |call| {
            let (phase, first) =
                (call.next_phase(), self.engine.placement().process_of(WorldRank::first_of(spawn)));
            let [previous, next] = [call.size - 1, 1].map(|step| (call.index + step) % call.size);
            if call.index != first.index() {
                call.receive(phase, previous).await?;
            }
            task();
            if next != first.index() {
                call.send(phase, next, &[]);
            }
            call.barrier().await
        });
    }

    /// In the first process, before any rank prints.
    pub fn set_output_writer(&self, writer: OutputWriter) {
        self.engine.link().sweeps.writer = Some(writer);
    }

    /// Hands over whole lines for standard output.
    pub fn print(&self, lines: &[u8]) {
        self.engine.spool.push(lines);
    }

    /// Waits while this process has printed far more than has been written.
    pub fn await_room_to_print(&self, fiber: Option<&Fiber>) {
        let has_room = || self.engine.spool.length() < (SPOOLED.0 / self.processes()).max(SPOOLED.1);
        if !has_room() {
            self.engine.until(fiber, |link| (has_room() || link.has_written()).then_some(()));
        }
    }

    /// Returns once all that this process has printed has been written.
    pub fn await_written(&self) {
        self.engine.until(None, |link| link.has_written().then_some(()));
    }

    /// Has every rank stop its program.
    pub fn stop(&self) {
        self.engine.link().stop();
    }

    /// Collective, and follows the end of this process's ranks. It goes on serving the others until theirs have ended too, and all
    /// that was sent has arrived. Then it gives the collectives in which others have sent it what it did not take.
    pub fn quiesce(&self) -> Vec<(ContextId, u64)> {
        self.engine.until(None, |link| {
            if link.waves.verdict != WaveResult::Over {
                link.join_wave(Activity::Ended);
            }
            (link.waves.verdict == WaveResult::Over).then(|| link.waves.verdict = WaveResult::Busy)
        });
        self.engine.link().steps.calls().filter(|(context, _)| *context != CONTEXT).collect()
    }

    /// Collective, and comes last. None returns before all have called it.
    pub fn leave(&self) {
        // After this, no sweep is under way, and every process is past its last collective, whose steps must not be claimed from under it.
        self.quiesce();
        self.engine.link().claim_all();
        self.engine.link().announced.discard_unmatched();
        self.engine.until(None, |link| (!link.is_moving()).then_some(()));
        self.engine.link().close();
    }

    /// Polls a collective after each pump of the link.
    fn together<T>(&self, algorithm: impl AsyncFnOnce(&TeamCall) -> TeamResult<T>) -> T {
        let state = CallState::new(Stamp { sequence: self.calls.fetch_add(1, Relaxed), digest: 0 }, false);
        let call = TeamCall::new(&self.everyone, &state);
        let mut future = pin!(algorithm(&call));
        loop {
            let activity = self.engine.link().waves.activity();
            if let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return result.ok().expect("all processes make the same calls");
            }
            self.engine.until(None, |link| (link.waves.activity() != activity).then_some(()));
        }
    }

    fn encode(&self, item: &impl Serialize) -> Payload {
        self.engine.link().encode(item)
    }
}
