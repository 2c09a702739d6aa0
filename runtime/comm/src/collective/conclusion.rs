//! What a member does by itself with its answer from a collective.

use std::ops::Range;

use spmd_abi::Type;
use spmd_value::{Array, Value};

use super::pieces::{Piece, join};
use crate::Result;
use crate::transport::Payload;

pub enum Conclusion {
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
    /// This part of a 1-D array.
    Cut(Range<usize>),
    Build(Box<dyn FnOnce(Payload) -> Value + Send>),
}

impl Conclusion {
    #[inline(always)]
    pub fn apply(self, answer: Payload) -> Result<Option<Value>> {
        match (self, answer) {
            (_, Payload::Empty) => Ok(None),
            (Conclusion::Take, Payload::Value(value)) => Ok(Some(value)),
            (conclusion, answer) => conclusion.assemble(answer).map(Some),
        }
    }

    fn assemble(self, answer: Payload) -> Result<Value> {
        Ok(match self {
            Conclusion::Take => answer.into_pieces().swap_remove(0).into_value()?,
            Conclusion::List { members, ty } => {
                let items =
                    answer.into_pieces().drain(members).map(Piece::into_value).collect::<Result<Vec<_>>>()?;
                Array::collect(ty, items)?.into()
            }
            Conclusion::Join { members, axis } => join(&answer.into_pieces()[members], axis)?.into(),
            Conclusion::Cut(part) => answer
                .into_value()
                .as_array()
                .expect("arrays were reduced")
                .cut(0, part.start, part.len())?
                .into(),
            Conclusion::Build(build) => build(answer),
        })
    }
}
