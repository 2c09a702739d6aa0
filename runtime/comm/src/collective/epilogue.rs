//! What a member does by itself with its answer from a collective.

use std::ops::Range;

use spmd_abi::Type;
use spmd_value::{Array, Handle, Value, descriptors};

use super::pieces::{Piece, join};
use crate::transport::Payload;
use crate::{Communicator, ContextId, Result};

pub enum Epilogue {
    /// The answer is the result: nothing, a value, or one piece.
    Take,
    /// The pieces from these members, as an array of this type.
    List {
        members: Range<usize>,
        ty: &'static Type,
    },
    Join {
        members: Range<usize>,
        axis: usize,
    },
    /// This part of a 1-D array, unless the answer is already no more than that.
    Cut(Range<usize>),
    /// A handle on this communicator, with the answer as its context.
    Dup(Box<Communicator>),
}

impl Epilogue {
    #[inline(always)]
    pub fn apply(self, answer: Payload) -> Result<Option<Value>> {
        match (self, answer) {
            (_, Payload::Empty) => Ok(None),
            (Epilogue::Take, Payload::Value(value)) => Ok(Some(value)),
            (epilogue, answer) => epilogue.assemble(answer).map(Some),
        }
    }

    fn assemble(self, answer: Payload) -> Result<Value> {
        Ok(match self {
            Epilogue::Take => answer.into_pieces().swap_remove(0).into_value()?,
            Epilogue::List { members, ty } => {
                let items =
                    answer.into_pieces().drain(members).map(Piece::into_value).collect::<Result<Vec<_>>>()?;
                Array::collect(ty, items)?.into()
            }
            Epilogue::Join { members, axis } => join(&answer.into_pieces()[members], axis)?.into(),
            Epilogue::Cut(part) => {
                let answer = answer.into_value().into_array().expect("arrays were reduced");
                if answer.len() == part.len() { answer } else { answer.cut(0, part.start, part.len())? }
                    .into()
            }
            Epilogue::Dup(mut copy) => {
                copy.context = ContextId::from_ints(answer.ints());
                Value::new(descriptors::handle(), Handle::new(*copy))?
            }
        })
    }
}
