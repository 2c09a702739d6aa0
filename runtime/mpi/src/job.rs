//! This process's membership of the job: its start, its end, and what the ranks tell each other outside the program.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use spmd_abi::Site;
use spmd_comm::transport::{Payload, Transport};
use spmd_comm::{Context, Group, WorldRank};

use crate::collective::Member;
use crate::hub::{Hub, Patience};
use crate::library::Mpi;
use crate::link::{Load, Printer, Verdict};
use crate::port::Port;
use crate::{Fatal, Launcher, Refusal};

/// No communicator has it.
const CONTEXT: Context = Context { site: Site::INHERITED, maker: WorldRank(u32::MAX), serial: 0 };

pub struct Job {
    hub: Arc<Hub>,
    everyone: Member,
}

impl Job {
    /// A process does so at most once.
    pub fn join(launcher: &Launcher, fatal: Fatal) -> Result<Job, Refusal> {
        let wants_ring = launcher.wants_ring()?;
        let hub = Arc::new(Hub::new(Mpi::start(launcher, fatal)?, wants_ring));
        let everyone =
            Member::new(Arc::clone(&hub), CONTEXT, Group::span(WorldRank(0), hub.size), hub.rank.index());
        Ok(Job { hub, everyone })
    }

    pub fn rank(&self) -> WorldRank {
        self.hub.rank
    }

    pub fn size(&self) -> usize {
        self.hub.size
    }

    pub fn transport(&self) -> Box<dyn Transport> {
        Box::new(Port::new(Arc::clone(&self.hub)))
    }

    /// Rank 0 gets every rank's `item`, in order, and all get what it makes of them.
    ///
    /// All ranks call it, before their programs start or after [`quiesce`](Self::quiesce).
    pub fn confer<T, R>(&self, item: &T, decide: impl FnOnce(Vec<T>) -> R) -> R
    where
        T: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
    {
        let own = self.encode(item);
        let decision =
            self.everyone.converse(Patience::Certain, &mut || _ = self.hub.link().pump(), async |call| {
                let all = call.gather(0, own).await?;
                let decision = all.map(|all| self.encode(&decide(all.into_iter().map(decode).collect())));
                call.broadcast(0, decision.unwrap_or_default()).await
            });
        decode(decision.ok().expect("all ranks confer alike"))
    }

    /// To be called every few milliseconds while the program runs, on another thread. Says whether to stop it.
    pub fn attend(&self) -> bool {
        self.hub.attend()
    }

    /// Has every rank stop its program.
    pub fn stop(&self) {
        self.hub.link().stop();
    }

    /// Follows the end of this rank's program. It goes on serving the others until theirs have ended too, and all
    /// that was sent has arrived. Then it gives the collectives in which others have sent it what it did not take.
    pub fn quiesce(&self) -> Vec<(Context, u64)> {
        let _ = self.hub.wait(Patience::Ended, &mut || {
            let mut link = self.hub.link();
            link.drain();
            let is_over = link.waves.verdict == Verdict::Over;
            self.hub.flights.advance(link);
            is_over
        });
        self.hub.flights.abandon(&mut self.hub.link());
        self.hub.link().parcels.calls().filter(|(context, _)| *context != CONTEXT).collect()
    }

    /// On rank 0, before any rank prints.
    pub fn set_printer(&self, printer: Printer) {
        self.hub.link().printer = Some(printer);
    }

    /// Runs `task` on one rank after another, in order. All call it, as they do [`confer`](Self::confer).
    pub fn in_turn(&self, task: impl FnOnce()) {
        let _ = self.everyone.converse(Patience::Certain, &mut || _ = self.hub.link().pump(), async |call| {
            let phase = call.next_phase();
            if call.index > 0 {
                call.receive(phase, call.index - 1).await?;
            }
            task();
            if call.index + 1 < call.size {
                call.send(phase, call.index + 1, &Load::new());
            }
            call.barrier().await
        });
    }

    /// All ranks call it last, as they do [`confer`](Self::confer). None returns before all have called it.
    pub fn leave(&self) {
        // After this, every rank is past its last conference, whose parcels must not be claimed from under it.
        self.confer(&(), drop);
        self.hub.link().claim_all();
        self.hub.link().announced.discard_unmatched();
        self.hub.until(|link| (!link.is_moving()).then_some(()));
        self.hub.link().close();
    }

    fn encode(&self, item: &impl Serialize) -> Payload {
        self.hub.link().bytes(&postcard::to_allocvec(item).expect("plain data can be encoded"))
    }
}

fn decode<T: DeserializeOwned>(payload: Payload) -> T {
    postcard::from_bytes(payload.into_value().get().unwrap_or_default()).expect("all ranks run one build")
}
