//! Whether the turns of a loop touch memory in a way that lets neighbouring ones run side by side.
//!
//! Two variables never name one array that is being written, so only accesses through the same one can clash.

use crate::passes::effects::Effects;
use crate::program::{For, Function, Statement};
use crate::value::{Address, Binary, Operand, Value};

/// What has to hold when the loop starts.
pub enum Condition {
    /// Two walks along one array are in step, or at least a vector apart.
    Apart(Address, Address),
    /// An element that is read on every turn lies outside the walk that writes.
    Outside { read: Address, written: Address },
}

/// Whether an address moves on by one element on each turn.
pub fn walks(counted: &For, effects: &Effects, address: &Address) -> bool {
    address.index == counted.variable.into() && effects.leaves_alone(address.base)
}

/// The conditions under which the turns are independent, or `None` if that cannot be told.
pub fn conditions(counted: &For, effects: &Effects) -> Option<Vec<Condition>> {
    let accesses: Vec<(Address, bool)> = (counted.body.iter())
        .filter_map(|statement| match *statement {
            Statement::Let(_, Value::Load(address)) => Some((address, false)),
            Statement::Store(address, _) => Some((address, true)),
            _ => None,
        })
        .collect();
    let mut conditions = Vec::new();
    for (position, &(written, is_store)) in accesses.iter().enumerate() {
        if written.in_window || (is_store && !walks(counted, effects, &written)) {
            return None;
        }
        for (other_position, &(other, other_is_store)) in accesses.iter().enumerate().filter(|_| is_store) {
            let is_same_field = (other.offset - written.offset) % written.stride as i32 == 0;
            if other.array != written.array
                || !is_same_field
                || (other_is_store && other_position <= position)
            {
                continue;
            }
            if walks(counted, effects, &other) {
                conditions.extend((other != written).then_some(Condition::Apart(written, other)));
            } else if effects.leaves_alone(other.base) && effects.leaves_alone(other.index) {
                conditions.push(Condition::Outside { read: other, written });
            } else {
                return None;
            }
        }
    }
    Some(conditions)
}

impl Condition {
    /// Computes whether it holds, for a loop of this many turns and vectors of this many lanes.
    pub fn test(
        &self,
        function: &mut Function,
        out: &mut Vec<Statement>,
        start: Operand,
        turns: Operand,
        lanes: i64,
    ) -> Operand {
        let mut binary = |op, a: Operand, b: Operand| function.compute(out, Value::Binary(op, a, b));
        let (&Condition::Apart(written, other) | &Condition::Outside { read: other, written }) = self;
        let bases = binary(Binary::WrappingSubtract, other.base, written.base);
        let offsets = i64::from((other.offset - written.offset) / written.stride as i32);
        let distance = binary(Binary::WrappingAdd, bases, offsets.into());
        let (position, span) = match self {
            Condition::Apart(..) => {
                (binary(Binary::WrappingAdd, distance, (lanes - 1).into()), (2 * lanes - 1).into())
            }
            Condition::Outside { .. } => {
                let turn = binary(Binary::WrappingAdd, distance, other.index);
                (binary(Binary::WrappingSubtract, turn, start), turns)
            }
        };
        let is_near = binary(Binary::Below, position, span);
        let is_far = binary(Binary::Equal, is_near, 0.into());
        match self {
            Condition::Apart(..) => {
                let is_in_step = binary(Binary::Equal, distance, 0.into());
                binary(Binary::Or, is_far, is_in_step)
            }
            Condition::Outside { .. } => is_far,
        }
    }
}
