//! What a collective asks of a transport. A plan is data, so the transport may choose how to carry it out.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use spmd_abi::{Op, Type};
use spmd_value::{Array, Shape, Value, descriptors};

use super::{Exchange, InterPlan, Parts, Piece};
use crate::{Cart, Operator, Result};

/// Members that agree on a call bring plans that differ at most in their own parts. Roots are indexes in the team.
pub enum Plan {
    /// Nothing goes in or comes out.
    Barrier,
    /// The root gives a `Value`, and all get it. `ty` is its type, if all know that beforehand.
    Broadcast { root: usize, ty: Option<&'static Type> },
    /// Each gives a `Value`, and the root gets them put together.
    Gather { root: usize, assembly: Assembly },
    /// As a gather, for everyone. Members that share memory share one result, which keeps it linear.
    Allgather(Assembly),
    /// The root gives `Parts` or `Pieces`, one for each member, which gets it as a `Value` or as `Pieces` of one.
    Scatter { root: usize },
    /// Each member gives `Parts`, and gets its own part of each source's, put together.
    AllToAll(Exchange),
    /// Each gives values `Addressed` to some members, and gets those for itself, by ascending source.
    SparseExchange,
    /// Each gives a `Value`. The root, or everyone, gets them combined in the language's fixed tree.
    Reduce { root: Option<usize>, op: Operator },
    /// A reduction of 1-D arrays, of which each member gets its part. Without counts the parts are equal.
    ReduceScatter { op: Op, part: Range<usize>, counts: Option<Box<[i64]>> },
    /// Each gives a `Value`, and gets the reduction of those up to its own, or before its own.
    Scan { op: Operator, exclusive: bool },
    /// Each gives a color and a key, or nothing, and gets the [`partition`](super::partition) of them all.
    Split { boundary: usize },
    /// The leader gives a remote group, and all get the [`other_side`](super::other_side) that is made of it.
    Bridge { leader: usize },
    /// Between the two sides of an inter-communicator, whose union the team is.
    Inter(Box<InterPlan>),
    /// Each gives the array that its part of a window starts as, and gets its [`WindowMemory`](super::WindowMemory). Like the next, it is only
    /// for members in several processes.
    Allocate { shapes: Arc<Vec<Shape>>, is_dynamic: bool },
    /// Frees the window that the team has allocated.
    Free,
}

/// How the values of a gather are put together.
#[derive(Clone)]
pub enum Assembly {
    /// As the items of an array.
    List,
    /// Arrays, joined along this axis.
    Join(usize),
    /// As the tiles of this grid.
    Tiles(Arc<Cart>),
    /// As the context of a window and the shapes of its parts, which need one node if it is `shared`.
    WindowShapes { shared: bool },
}

/// What a member gives to a collective or gets from it.
#[derive(Clone, Default)]
pub enum Payload {
    #[default]
    Empty,
    Value(Value),
    Pieces(Vec<Piece>),
    /// It never travels uncut.
    Parts(Parts),
    /// Each value with the member that it goes to or comes from.
    Addressed(Vec<(usize, Value)>),
    /// Stands for a large array, whose elements travel in another way.
    Outline(Box<Outline>),
    /// A result in the runtime's own form, which never travels.
    Built(Arc<dyn Any + Send + Sync>),
}

#[derive(Clone, Copy)]
pub struct Outline {
    pub ty: &'static Type,
    pub shape: Shape,
}

impl Assembly {
    /// There is a payload for each member.
    pub fn apply(&self, all: Vec<Payload>) -> Result<Payload> {
        let arrays = |all: Vec<Payload>| {
            Vec::from_iter(all.into_iter().filter_map(|each| each.into_value().into_array()))
        };
        let whole = match *self {
            Assembly::List => {
                let items: Vec<_> = all.into_iter().map(Payload::into_value).collect();
                Array::collect(descriptors::list(items[0].ty()), items)?
            }
            Assembly::Join(axis) => Array::join(&arrays(all), axis, "rank")?,
            Assembly::Tiles(ref cart) => cart.assemble(&arrays(all))?,
            Assembly::WindowShapes { shared } => return crate::window::shapes(&all, shared),
        };
        Ok(Payload::Value(whole.into()))
    }
}

impl Payload {
    /// The plan says that there is one.
    #[inline]
    pub fn into_value(self) -> Value {
        let Payload::Value(value) = self else { panic!("the payload is not one value") };
        value
    }

    /// The plan says that there is one.
    #[inline(always)]
    pub fn value(&self) -> &Value {
        let Payload::Value(value) = self else { panic!("the payload is not one value") };
        value
    }

    /// The plan says that it is.
    #[inline]
    pub fn parts(&self) -> &Parts {
        let Payload::Parts(parts) = self else { panic!("the payload is not an array in parts") };
        parts
    }

    /// Whether it may hold references to objects.
    #[inline(always)]
    pub fn is_heavy(&self) -> bool {
        match self {
            Payload::Empty => false,
            Payload::Value(value) => !value.ty().counted.is_empty(),
            _ => true,
        }
    }

    /// The bytes of the elements, if it is an array.
    #[inline]
    pub(crate) fn array_bytes(&self) -> usize {
        match self {
            Payload::Value(value) => value.as_array().map_or(0, Array::byte_length),
            Payload::Parts(parts) => parts.whole.byte_length(),
            _ => 0,
        }
    }

    /// A piece for each of so many members, out of `Parts` or `Pieces`.
    pub fn cut(self, members: usize) -> Vec<Piece> {
        if let Payload::Parts(parts) = self { parts.into_pieces(members) } else { self.into_pieces() }
    }

    /// The plan says that there are some.
    pub fn into_pieces(self) -> Vec<Piece> {
        let Payload::Pieces(pieces) = self else { panic!("the payload is not in pieces") };
        pieces
    }

    /// The plan is a sparse exchange.
    pub fn into_addressed(self) -> Vec<(usize, Value)> {
        let Payload::Addressed(values) = self else { panic!("the payload is not addressed") };
        values
    }

    pub fn from_ints(ints: &[i64]) -> Result<Payload> {
        Ok(Payload::Value(crate::collective::ints(ints)?))
    }

    /// Empty unless it came from `from_ints`.
    pub fn ints(&self) -> &[i64] {
        if let Payload::Value(value) = self { value.get().unwrap_or_default() } else { &[] }
    }

    pub(crate) fn built<T: Any + Send + Sync>(self) -> Arc<T> {
        let Payload::Built(built) = self else { panic!("the payload was not built") };
        built.downcast().expect("the payload was built as this type")
    }
}
