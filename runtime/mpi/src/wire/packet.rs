//! What a frame asks of the process that gets it.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use spmd_abi::{ErrorCode, Type};
use spmd_comm::{ContextId, Envelope, WorldRank};

use crate::progress::{WaveCounts, WaveResult};
use crate::windows::ServedAccess;

#[derive(Serialize, Deserialize)]
pub enum Packet {
    Message(WorldRank, Envelope),
    /// A large message, with its value's type and count. Its bodies stay with the sender until it is matched.
    Announcement(WorldRank, Envelope, &'static Type, usize),
    /// Its bodies stay with the sender until the receiver is in that step.
    Step(StepHeader),
    /// Boxed, to keep every packet small.
    Access(Box<ServedAccess>),
    Answer(WorldRank),
    /// An access of this rank's has failed: one to this member of this window that had no answer, or else the one whose answer follows.
    Failure(WorldRank, ErrorCode, Option<(ContextId, usize)>),
    /// Some process below has lines, or waits for them to be written.
    WantSweep,
    /// Lines that are printed from now on have to be later than `floor`. Those up to `written` have been written.
    Sweep {
        floor: u64,
        written: u64,
    },
    /// All that the processes below have printed.
    Lines,
    /// This rank's, for the first process.
    Query(WorldRank),
    /// The three steps of a spawn: down the tree, up, and down again.
    Prepare,
    Prepared,
    Start,
    Stop,
    WaveCounts(WaveCounts),
    Verdict(WaveResult),
}

/// A collective, by its communicator and its place in that one's order.
pub type CallId = (ContextId, u64);

/// One phase of one collective, in which a process sends another at most one frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PhaseId {
    pub call: CallId,
    pub phase: u16,
}

/// What goes with a step of a collective.
#[derive(Clone, Serialize, Deserialize)]
pub struct StepHeader {
    pub phase: PhaseId,
    #[serde(with = "postcard::fixint::le")]
    pub digest: u64,
    /// Those whose reduction the payloads are.
    pub members: Range<usize>,
}

impl Packet {
    /// Whether the waves count it. The others are over before their sender can be idle, or are the waves' own.
    #[inline]
    pub fn is_counted(&self) -> bool {
        match self {
            Packet::Access(access) => !access.wants_answer,
            _ => !matches!(self, Packet::Answer(_) | Packet::WaveCounts(_) | Packet::Verdict(_)),
        }
    }
}
