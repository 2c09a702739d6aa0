//! What a report can say about communication, as plain data.

use serde::{Deserialize, Deserializer, Serialize};
use spmd_abi::{ErrorCode, Operation, Site, Type};

use crate::{ContextId, Group, WorldRank};

/// A name from the runtime or the compiled program. Behind an alias, serde does not try to borrow it.
type Word = &'static str;

/// A communicator or a window.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CommLabel {
    /// The same on every member. Its site is the line that made it; `world` and `comm_self` have none.
    pub context: ContextId,
    /// `world`, `comm_self`, or what `set_name` gave it on this rank.
    pub name: Option<String>,
}

/// Another rank, as the program named it and as the run knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Peer {
    /// In the communicator or window.
    pub rank: usize,
    pub world: WorldRank,
}

/// What a rank waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Wait {
    /// `None` stands for `ANY`. A probe expects no type.
    Receive {
        comm: CommLabel,
        source: Option<Peer>,
        tag: Option<u16>,
        ty: Option<&'static Type>,
    },
    /// The receive that matches a synchronous send. `unbuffered` if only `--unbuffered` made it one.
    Send {
        comm: CommLabel,
        dest: Peer,
        tag: u16,
        unbuffered: bool,
    },
    Collective(CollectiveCall),
    /// A message from one member, as a step of this operation, such as `intercomm_create`. In a window's
    /// epochs, `start` waits for the peer's `post`, and `post` for the end of the peer's `start` block.
    Partner {
        operation: Operation,
        comm: CommLabel,
        peer: Peer,
    },
    /// No target stands for `lock_all`.
    Lock {
        window: CommLabel,
        target: Option<Peer>,
        exclusive: bool,
        /// Some of those in the way. Empty until [`Census::name_holders`](crate::Census::name_holders).
        holders: Vec<Holder>,
    },
    /// The other side, at a port. The operation is `accept` or `connect`.
    Port {
        operation: Operation,
        port: String,
    },
    /// Any one of these requests.
    Requests(Vec<Unfinished>),
    Sleep,
    Input,
    /// Nothing: the rank was stopped as it gave others a turn.
    Turn,
}

/// A rank that has a lock, and the line that took it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub rank: WorldRank,
    pub site: Site,
    pub exclusive: bool,
}

/// No target stands for `lock_all`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldLock {
    pub window: ContextId,
    pub target: Option<usize>,
    pub holder: Holder,
}

/// A request that has not been waited for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unfinished {
    pub rank: WorldRank,
    /// The line that began it.
    pub site: Site,
    pub wait: Wait,
    /// Whether `wait` would have returned.
    pub ready: bool,
    /// What a receive has matched.
    pub message: Option<Sent>,
}

/// One rank's place in a communicator that has only some of the world.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub comm: CommLabel,
    pub member: Peer,
    pub size: usize,
}

/// One member's call of a collective.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CollectiveCall {
    pub comm: CommLabel,
    /// Who has to make it: both sides of an inter-communicator.
    pub members: Group,
    /// How many collectives this member has called on the communicator before.
    pub sequence: u64,
    pub site: Site,
    pub signature: CallSignature,
    /// In a halo or neighbourhood operation, those that it has yet to hear from; else empty.
    pub neighbors: Vec<Peer>,
}

/// All that the members of a collective have to agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallSignature {
    pub operation: Operation,
    /// Whether it is the twin with an `i` in front.
    pub nonblocking: bool,
    pub ty: Option<&'static Type>,
    pub root: Option<usize>,
    /// The function's name, or `a closure`.
    #[serde(deserialize_with = "optional_word")]
    pub op: Option<Word>,
    /// Tells ops apart.
    pub op_fingerprint: u64,
    pub axis: Option<usize>,
    pub join_axis: Option<usize>,
    /// What any other arguments that have to be equal are called, and a hash of them.
    #[serde(deserialize_with = "optional_word_and_hash")]
    pub arguments: Option<(Word, u64)>,
}

/// A collective that some members have called, and that has not finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnfinishedCollective {
    /// In the order of the world's ranks; never empty.
    pub calls: Vec<(WorldRank, CollectiveCall)>,
    /// The members that are not in it.
    pub absent: Vec<WorldRank>,
}

/// Messages that were sent, and are alike in all this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sent {
    pub comm: CommLabel,
    pub source: Peer,
    pub dest: WorldRank,
    pub tag: u16,
    pub ty: &'static Type,
    /// The line that sent them.
    pub site: Site,
    pub count: usize,
    /// The operation whose own message it is, such as `exchange_halo`; none if the program sent it.
    pub operation: Option<Operation>,
}

/// A receive matched a message of another type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WrongType {
    pub message: Sent,
    pub expected: &'static Type,
    /// The line that began the receive, which for a request is not the line that waited.
    pub site: Site,
}

impl WrongType {
    pub fn code(&self) -> ErrorCode {
        if self.message.operation.is_some() { ErrorCode::CollectiveMismatch } else { ErrorCode::MessageType }
    }
}

impl UnfinishedCollective {
    /// Whether its members called different things, or the same thing at different places in their order.
    pub fn is_mismatch(&self) -> bool {
        let key = |(_, call): &(WorldRank, CollectiveCall)| (call.sequence, call.signature);
        self.calls.iter().any(|call| key(call) != key(&self.calls[0]))
    }
}

/// Words from another process are leaked, which happens only for the report that ends a job.
fn optional_word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Word>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.map(|word| &*word.leak()))
}

fn optional_word_and_hash<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<(Word, u64)>, D::Error> {
    Ok(Option::<(String, u64)>::deserialize(deserializer)?.map(|(word, hash)| (&*word.leak(), hash)))
}
