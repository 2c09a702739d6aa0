//! What a member does by itself with its answer from a collective.

use std::ops::Range;

use spmd_abi::ErrorCode;
use spmd_value::{Handle, Value, descriptors};

use crate::error::fail;
use crate::transport::Payload;
use crate::{Communicator, ContextId, Result};

#[derive(Default)]
pub enum Epilogue {
    /// The answer is the result: nothing, a value, or one piece.
    #[default]
    Take,
    /// This part of a 1-D array, which has to have this length.
    Cut(Range<usize>, usize),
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
            Epilogue::Cut(part, length) => {
                let reduced = answer.into_value().into_array().expect("arrays were reduced");
                if reduced.len() != length {
                    let message = format!(
                        "the reduced array has length {}, but this rank gave one of length {length}",
                        reduced.len()
                    );
                    let help = "all ranks give arrays of one length, and the op has to keep it";
                    return fail(ErrorCode::Shape, message, help);
                }
                reduced.cut(0, part.start, part.len())?.into()
            }
            Epilogue::Dup(mut copy) => {
                copy.context = ContextId::from_ints(answer.ints());
                Value::new(descriptors::handle(), Handle::new(*copy))?
            }
        })
    }
}
