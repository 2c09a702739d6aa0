//! The ways in which one value from each member becomes one result.

use spmd_abi::{ErrorCode, Op};
use spmd_value::{Array, Shape, Value, descriptors, reduce_all};

use super::{Collective, Conclusion};
use crate::error::fail;
use crate::report::Signature;
use crate::transport::{Payload, Plan};
use crate::{Communicator, Result};

#[derive(Clone, Copy)]
pub enum Fold {
    List,
    Join(usize),
    Reduce(Op),
}

impl Fold {
    /// There is at least one value.
    pub fn apply(self, values: Vec<Value>) -> Result<Value> {
        Ok(match self {
            Fold::List => Array::collect(descriptors::array(values[0].ty(), 1), values)?.into(),
            Fold::Join(axis) => Array::join(
                &values.into_iter().filter_map(Value::into_array).collect::<Vec<_>>(),
                axis,
                "rank",
            )?
            .into(),
            Fold::Reduce(op) => {
                check_shapes(op, &values)?;
                reduce_all(op, values)?
            }
        })
    }
}

impl Communicator {
    /// Folds the members' values for everyone, or if it is `rooted` for that root alone.
    #[inline(always)]
    pub(crate) fn fold(
        &self,
        mut signature: Signature,
        value: Value,
        fold: Fold,
        rooted: Option<Option<i64>>,
    ) -> Result<Collective> {
        signature.ty = Some(value.ty());
        if self.is_inter() {
            return self.fold_across(signature, value, fold, rooted);
        }
        let root = rooted.map(|root| self.check_root(root)).transpose()?;
        let plan = match fold {
            Fold::Reduce(op) => Plan::Reduce { root, op },
            _ => {
                let finish = move |all: Vec<_>| {
                    fold.apply(all.into_iter().map(Payload::into_value).collect()).map(Payload::Value)
                };
                Plan::Gather { root, finish: Box::new(finish) }
            }
        };
        let signature = Signature { root, ..signature };
        Ok(Collective { signature, plan, payload: Payload::Value(value), conclusion: Conclusion::Take })
    }
}

/// Says which rank's array does not fit, which the kernels cannot.
pub fn check_shapes(op: Op, values: &[Value]) -> Result<()> {
    let mut shapes = values.iter().map_while(|value| Some(value.as_array()?.shape())).enumerate();
    let Some((_, first)) = shapes.next() else { return Ok(()) };
    let Some((rank, other)) = shapes.find(|(_, shape)| *shape != first) else { return Ok(()) };
    unlike_shapes(op, (0, first), (rank, other))
}

/// The error for two ranks whose arrays differ in shape.
pub fn unlike_shapes<T>(op: Op, (lower, first): (usize, Shape), (rank, other): (usize, Shape)) -> Result<T> {
    let message = format!(
        "{} cannot combine these arrays: rank {lower} has shape {first}, but rank {rank} has {other}",
        op.name()
    );
    fail(
        ErrorCode::Shape,
        message,
        "a reduction works element by element; to join parts of any length, use `allgatherv`",
    )
}
