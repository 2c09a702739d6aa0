//! This process's membership of the job: its start, its end, and what the ranks tell each other outside the program.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use spmd_abi::Site;
use spmd_comm::transport::{Payload, Transport};
use spmd_comm::{ContextId, Group, WorldRank};

use crate::collective::MpiTeam;
use crate::library::Mpi;
use crate::link::{OutputWriter, Payloads, Verdict};
use crate::progress::{ProgressEngine, WaitKind};
use crate::transport::MpiTransport;
use crate::{Fatal, Launcher, Refusal};

/// No communicator has it.
const CONTEXT: ContextId = ContextId { site: Site::INHERITED, maker: WorldRank(u32::MAX), serial: 0 };

pub struct Job {
    engine: Arc<ProgressEngine>,
    everyone: MpiTeam,
}

impl Job {
    /// A process does so at most once.
    pub fn join(launcher: &Launcher, fatal: Fatal) -> Result<Job, Refusal> {
        let wants_ring = launcher.wants_ring()?;
        let engine = Arc::new(ProgressEngine::new(Mpi::start(launcher, fatal)?, wants_ring));
        let everyone = MpiTeam::new(
            Arc::clone(&engine),
            CONTEXT,
            Group::span(WorldRank(0), engine.size),
            engine.rank.index(),
        );
        Ok(Job { engine, everyone })
    }

    pub fn rank(&self) -> WorldRank {
        self.engine.rank
    }

    pub fn size(&self) -> usize {
        self.engine.size
    }

    pub fn transport(&self) -> Box<dyn Transport> {
        Box::new(MpiTransport { engine: Arc::clone(&self.engine) })
    }

    /// Rank 0 gets every rank's `item`, in order, and all get what it makes of them.
    ///
    /// All ranks call it, before their programs start or after [`quiesce`](Self::quiesce).
    pub fn decide_at_root<T, R>(&self, item: &T, decide: impl FnOnce(Vec<T>) -> R) -> R
    where
        T: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
    {
        let own = self.encode(item);
        let decision = self.everyone.run_internal(
            WaitKind::Certain,
            &mut || _ = self.engine.link().pump(),
            async |call| {
                let all = call.gather(0, own).await?;
                let decision = all.map(|all| self.encode(&decide(all.into_iter().map(decode).collect())));
                call.broadcast(0, decision.unwrap_or_default()).await
            },
        );
        decode(decision.ok().expect("all ranks decide together"))
    }

    /// To be called every few milliseconds while the program runs, on another thread. Says whether to stop it.
    pub fn progress_in_background(&self) -> bool {
        self.engine.progress_in_background()
    }

    /// Has every rank stop its program.
    pub fn stop(&self) {
        self.engine.link().stop();
    }

    /// Follows the end of this rank's program. It goes on serving the others until theirs have ended too, and all
    /// that was sent has arrived. Then it gives the collectives in which others have sent it what it did not take.
    pub fn quiesce(&self) -> Vec<(ContextId, u64)> {
        let _ = self.engine.wait(WaitKind::Ended, &mut || {
            let mut link = self.engine.link();
            link.drain();
            let is_over = link.waves.verdict == Verdict::Over;
            self.engine.nonblocking.advance(link);
            is_over
        });
        self.engine.nonblocking.abandon(&mut self.engine.link());
        self.engine.link().collectives.calls().filter(|(context, _)| *context != CONTEXT).collect()
    }

    /// On rank 0, before any rank prints.
    pub fn set_output_writer(&self, output_writer: OutputWriter) {
        self.engine.link().output_writer = Some(output_writer);
    }

    /// Runs `task` on one rank after another, in order. All call it, as they do [`decide_at_root`](Self::decide_at_root).
    pub fn in_turn(&self, task: impl FnOnce()) {
        let _ = self.everyone.run_internal(
            WaitKind::Certain,
            &mut || _ = self.engine.link().pump(),
            async |call| {
                let phase = call.next_phase();
                if call.index > 0 {
                    call.receive(phase, call.index - 1).await?;
                }
                task();
                if call.index + 1 < call.size {
                    call.send(phase, call.index + 1, &Payloads::new());
                }
                call.barrier().await
            },
        );
    }

    /// All ranks call it last, as they do [`decide_at_root`](Self::decide_at_root). None returns before all have called it.
    pub fn leave(&self) {
        // After this, every rank is past its last decision, whose messages must not be claimed from under it.
        self.decide_at_root(&(), drop);
        self.engine.link().claim_all();
        self.engine.link().announced.discard_unmatched();
        self.engine.until(|link| (!link.is_moving()).then_some(()));
        self.engine.link().close();
    }

    fn encode(&self, item: &impl Serialize) -> Payload {
        self.engine.link().bytes(&postcard::to_allocvec(item).expect("plain data can be encoded"))
    }
}

fn decode<T: DeserializeOwned>(payload: Payload) -> T {
    postcard::from_bytes(payload.into_value().get().unwrap_or_default()).expect("all ranks run one build")
}
