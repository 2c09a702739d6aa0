//! Messages, and the patterns that receives match them with.

use serde::{Deserialize, Serialize};
use spmd_abi::Site;
use spmd_value::{Value, ValueRef};

use crate::WorldRank;

/// Keeps the traffic of one communicator or window apart from all other.
///
/// One member makes it up and a collective tells the others, so no counter is shared between ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Context {
    /// The line that made the communicator. A message thus names it after its last handle is gone.
    pub site: Site,
    pub maker: WorldRank,
    pub serial: u32,
}

/// Keeps the program's messages apart from those that operations are built from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Lane {
    Program,
    /// Says that a synchronous message was matched. It needs no more identity than that message's context and
    /// tag, since messages that agree in those are matched in order.
    Receipt,
    Reduction,
    CreateGroup,
    Bridge,
    Halo,
    NeighborAllgather,
    NeighborAlltoall,
    Post,
    Complete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Envelope {
    pub context: Context,
    pub sender: WorldRank,
    /// The sender's rank in the communicator.
    pub source: u32,
    /// The line that sent it.
    pub site: Site,
    pub tag: u16,
    pub lane: Lane,
    /// Whether the sender wants a receipt.
    pub synchronous: bool,
}

/// Seven words, so that it shares one cache line with the word that announces it.
pub struct Message {
    pub envelope: Envelope,
    pub value: Value,
}

/// What a receive accepts. `None` stands for any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pattern {
    pub context: Context,
    pub lane: Lane,
    pub sender: Option<WorldRank>,
    pub tag: Option<u16>,
}

const _: () = assert!(size_of::<Message>() <= 56);

impl Context {
    pub(crate) const WORLD: Context = Context { site: Site::INHERITED, maker: WorldRank(0), serial: 0 };
    /// The serial of each rank's `comm_self`.
    pub(crate) const SELF: u32 = 1;

    pub fn is_world(self) -> bool {
        self == Context::WORLD
    }

    pub(crate) fn to_ints(self) -> [i64; 3] {
        [self.site.0.into(), self.maker.0.into(), self.serial.into()]
    }

    pub(crate) fn from_ints(ints: &[i64]) -> Context {
        Context { site: Site(ints[0] as u32), maker: WorldRank(ints[1] as u32), serial: ints[2] as u32 }
    }
}

impl Lane {
    /// The operation that uses it, as a program writes it.
    pub fn operation(self) -> Option<&'static str> {
        Some(match self {
            Lane::Program | Lane::Receipt => return None,
            Lane::Reduction => "reduce",
            Lane::CreateGroup => "create_group",
            Lane::Bridge => "intercomm_create",
            Lane::Halo => "exchange_halo",
            Lane::NeighborAllgather => "neighbor_allgather",
            Lane::NeighborAlltoall => "neighbor_alltoall",
            Lane::Post => "post",
            Lane::Complete => "start",
        })
    }
}

impl Message {
    /// Roughly the bytes that it keeps alive while it waits.
    #[inline]
    pub fn weight(&self) -> usize {
        Message::weight_of(&self.value)
    }

    #[inline]
    pub(crate) fn weight_of(value: &Value) -> usize {
        64 + if value.ty().counted.is_empty() { 0 } else { weight_behind(value.as_ref()) }
    }
}

impl Envelope {
    /// The one pattern of a [`Pattern::kind`] that accepts this.
    #[inline]
    pub(crate) fn pattern(&self, kind: usize) -> Pattern {
        let (sender, tag) = ((kind & 1 == 0).then_some(self.sender), (kind & 2 == 0).then_some(self.tag));
        Pattern { context: self.context, lane: self.lane, sender, tag }
    }
}

impl Pattern {
    pub const KINDS: usize = 4;

    /// Which wildcards it has.
    #[inline]
    pub fn kind(&self) -> usize {
        usize::from(self.sender.is_none()) | usize::from(self.tag.is_none()) << 1
    }
}

/// Counts the arrays and strings that a value holds directly, and judges ragged arrays by their first item.
fn weight_behind(value: ValueRef<'_>) -> usize {
    let own = |value: ValueRef<'_>| match value.as_array() {
        Some(array) => array.byte_length(),
        None => value.get::<&str>().map_or(0, str::len),
    };
    let items =
        value.as_array().filter(|array| !array.is_empty()).map_or(0, |all| all.count() * own(all.get(0)));
    own(value) + items + (0..value.ty().fields().len()).map(|field| own(value.field(field))).sum::<usize>()
}
