//! Messages, and the patterns that receives match them with.

use std::sync::LazyLock;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use spmd_abi::{Kind, Operation, Site, Type};
use spmd_value::{Array, Handle, Value, ValueRef};

use crate::WorldRank;

/// Keeps the traffic of one communicator or window apart from all other.
///
/// One member makes it up and a collective tells the others, so no counter is shared between ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ContextId {
    /// The line that made the communicator. A message thus names it after its last handle is gone.
    pub site: Site,
    pub maker: WorldRank,
    pub serial: u32,
}

/// Keeps the program's messages apart from those that operations are built from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MessageLane {
    Program,
    /// Says that a synchronous message was matched. It needs no more identity than that message's context and
    /// tag, since messages that agree in those are matched in order.
    Receipt,
    /// Gives a [charge](Envelope::charge) back. It is never matched.
    Credit,
    Reduction,
    CreateGroup,
    Bridge,
    Halo,
    NeighborAllgather,
    NeighborAlltoall,
    Post,
    Complete,
    /// Between a member and an aggregator, in a collective access to a file.
    File,
    /// To a [query](crate::dynamic::Query).
    Answer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Envelope {
    pub context: ContextId,
    pub sender: WorldRank,
    /// The sender's rank in the communicator.
    pub source: u32,
    /// The line that sent it.
    pub site: Site,
    pub tag: u16,
    pub lane: MessageLane,
    /// Whether the sender wants a receipt.
    pub synchronous: bool,
    /// The KiB that the sender wants to be credited with when the message is matched. Most messages have none.
    pub charge: u32,
}

/// Seven words, so that it shares one cache line with the word that announces it.
pub struct Message {
    pub envelope: Envelope,
    /// No program sends a handle, so one here is of an [`Announcement`].
    pub value: Value,
}

/// Stands in for a large value that stays with its sender until the message is matched.
pub struct Announcement {
    ty: &'static Type,
    count: usize,
    /// What the transport knows it by.
    pub id: u64,
    value: Mutex<Option<Value>>,
}

/// What a receive accepts. `None` stands for any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MatchPattern {
    pub context: ContextId,
    pub lane: MessageLane,
    pub sender: Option<WorldRank>,
    pub tag: Option<u16>,
}

const _: () = assert!(size_of::<Message>() <= 56);

impl ContextId {
    pub(crate) const WORLD: ContextId = ContextId { site: Site::INHERITED, maker: WorldRank(0), serial: 0 };
    /// The serial of each rank's `comm_self`.
    pub(crate) const SELF: u32 = 1;

    /// Of the first ranks, or of a spawn.
    pub fn is_world(self) -> bool {
        self.serial == ContextId::WORLD.serial
    }

    pub(crate) fn to_ints(self) -> [i64; 3] {
        [self.site.0.into(), self.maker.0.into(), self.serial.into()]
    }

    pub(crate) fn from_ints(ints: &[i64]) -> ContextId {
        ContextId { site: Site(ints[0] as u32), maker: WorldRank(ints[1] as u32), serial: ints[2] as u32 }
    }
}

impl MessageLane {
    /// The operation that uses the lane.
    pub fn operation(self) -> Option<Operation> {
        Some(match self {
            MessageLane::Program | MessageLane::Receipt | MessageLane::Credit | MessageLane::Answer => {
                return None;
            }
            MessageLane::Reduction => Operation::Reduce,
            MessageLane::CreateGroup => Operation::CreateGroup,
            MessageLane::Bridge => Operation::IntercommCreate,
            MessageLane::Halo => Operation::ExchangeHalo,
            MessageLane::NeighborAllgather => Operation::NeighborAllgather,
            MessageLane::NeighborAlltoall => Operation::NeighborAlltoall,
            MessageLane::Post => Operation::Post,
            MessageLane::Complete => Operation::Start,
            MessageLane::File => Operation::WriteAll,
        })
    }
}

impl Message {
    /// The type of the value, whether it is here or only announced.
    pub(crate) fn ty(&self) -> &'static Type {
        self.announcement().map_or(self.value.ty(), |announcement| announcement.ty)
    }

    /// An array's elements, else 1.
    #[inline(always)]
    pub fn count(&self) -> usize {
        match self.value.ty().kind {
            Kind::Array { .. } => self.value.as_array().map_or(1, Array::count),
            Kind::Handle => self.announcement().map_or(1, |announcement| announcement.count),
            _ => 1,
        }
    }

    #[inline]
    pub(crate) fn announcement(&self) -> Option<&Handle<Announcement>> {
        if matches!(self.value.ty().kind, Kind::Handle) { self.value.get() } else { None }
    }

    #[inline]
    pub(crate) fn is_complete(&self) -> bool {
        self.announcement().is_none_or(|announcement| announcement.value.lock().is_some())
    }

    /// Puts an announced value that has arrived in its announcement's place.
    #[inline(always)]
    pub(crate) fn complete(&mut self) {
        if let Some(value) = self.announcement().and_then(|announcement| announcement.value.lock().take()) {
            self.value = value;
        }
    }

    /// Roughly the bytes that a message of this value keeps alive while it waits.
    #[inline(always)]
    pub(crate) fn weight_of(value: ValueRef) -> usize {
        const LEVELS: usize = 4;
        let behind = if value.ty().counted.is_empty() { 0 } else { weight_behind(value, LEVELS) };
        behind.saturating_add(64 + value.ty().size)
    }
}

impl Announcement {
    /// What a message holds in place of a value of type `ty` with this [count](Message::count).
    pub fn stand_in(ty: &'static Type, count: usize, id: u64) -> spmd_value::Result<Value> {
        static HANDLE: LazyLock<&Type> = LazyLock::new(|| Type::handle("announcement".into()));
        Value::new(&HANDLE, Handle::new(Announcement { ty, count, id, value: Mutex::new(None) }))
    }

    /// The value has arrived.
    pub fn fulfil(&self, value: Value) {
        *self.value.lock() = Some(value);
    }
}

impl Envelope {
    /// Whether its sender has to hear of its match.
    #[inline(always)]
    pub(crate) fn wants_reply(&self) -> bool {
        self.synchronous || self.charge > 0
    }

    /// The one pattern of a [`MatchPattern::kind`] that accepts this.
    #[inline]
    pub(crate) fn pattern(&self, kind: usize) -> MatchPattern {
        let (sender, tag) = ((kind & 1 == 0).then_some(self.sender), (kind & 2 == 0).then_some(self.tag));
        MatchPattern { context: self.context, lane: self.lane, sender, tag }
    }
}

impl MatchPattern {
    pub const KINDS: usize = 4;

    #[inline(always)]
    pub fn accepts(&self, envelope: &Envelope) -> bool {
        (self.context == envelope.context && self.lane == envelope.lane)
            && self.sender.is_none_or(|sender| sender == envelope.sender)
            && self.tag.is_none_or(|tag| tag == envelope.tag)
    }

    /// Which wildcards it has.
    #[inline]
    pub fn kind(&self) -> usize {
        usize::from(self.sender.is_none()) | usize::from(self.tag.is_none()) << 1
    }
}

/// Counts the arrays and strings in a value, through so many `levels` of arrays. A send takes constant time, so a ragged
/// array is judged by its first, middle and last items.
fn weight_behind(value: ValueRef<'_>, levels: usize) -> usize {
    if value.ty().counted.is_empty() {
        return 0;
    }
    match (&value.ty().kind, value.as_array()) {
        (_, Some(array)) if array.is_empty() || array.element().counted.is_empty() || levels == 0 => {
            array.byte_length()
        }
        (_, Some(array)) if let Kind::Str = array.element().kind => {
            let length = |position| array.get(position).get::<&str>().map_or(0, str::len);
            let mean = (length(0) + length(array.count() / 2) + length(array.count() - 1)) / 3;
            mean.saturating_mul(array.count()).saturating_add(array.byte_length())
        }
        (_, Some(array)) => {
            let count = array.count();
            let samples = &[0, count - 1, count / 2][..count.min(3)];
            let weights = samples.iter().map(|&position| weight_behind(array.get(position), levels - 1));
            let mean = weights.fold(0, usize::saturating_add) / samples.len();
            mean.saturating_mul(count).saturating_add(array.byte_length())
        }
        (Kind::Str, _) => value.get::<&str>().map_or(0, str::len),
        (Kind::Optional(_), _) => value.payload().map_or(0, |payload| weight_behind(payload, levels)),
        _ => {
            let fields = 0..value.ty().fields().len();
            fields.map(|field| weight_behind(value.field(field), levels)).fold(0, usize::saturating_add)
        }
    }
}
