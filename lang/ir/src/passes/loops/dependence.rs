//! Whether the iterations of a loop touch memory in a way that lets neighbouring ones run side by side.
//!
//! Two variables name one array that is being written only where an allocation recycles its operands. Apart from
//! those, only accesses through the same variable can clash.

use rustc_hash::FxHashMap;

use crate::build::{Builder, Emit};
use crate::passes::effects::Effects;
use crate::program::{For, Function, Statement};
use crate::value::{Address, Binary, Operand, Rvalue};
use crate::visit;

/// What has to hold when the loop starts.
pub enum Independence {
    /// Two walks along one array are in step, or at least a vector apart.
    Apart(Address, Address),
    /// An element that is read on every iteration lies outside the walk that writes.
    Outside { read: Address, written: Address },
}

/// For each recycled operand, the result that may share its memory.
pub type Aliases = FxHashMap<Operand, Operand>;

pub fn recycled_arrays(function: &Function) -> Aliases {
    let mut aliases = Aliases::default();
    visit::walk(&function.body, &mut |statement| {
        if let Statement::Allocate(new) = statement {
            aliases
                .extend(new.recycled.iter().map(|&(var, _)| (Operand::Var(var), Operand::Var(new.result))));
        }
    });
    aliases
}

/// Whether an address moves on by one element on each iteration.
pub fn walks(counted: &For, effects: &Effects, address: &Address) -> bool {
    address.index == counted.variable.into() && effects.keeps(address.base)
}

/// The conditions under which the iterations are independent, or `None` if that cannot be told.
pub fn conditions(counted: &For, effects: &Effects, aliases: &Aliases) -> Option<Vec<Independence>> {
    let accesses: Vec<(Address, bool)> = (counted.body.iter())
        .filter_map(|statement| match *statement {
            Statement::Let(_, Rvalue::Load(address)) => Some((
                Address { array: *aliases.get(&address.array).unwrap_or(&address.array), ..address },
                false,
            )),
            Statement::Store(address, _) => Some((address, true)),
            _ => None,
        })
        .collect();
    let mut conditions = Vec::new();
    for (position, &(written, is_store)) in accesses.iter().enumerate() {
        if written.in_window || (is_store && !walks(counted, effects, &written)) {
            return None;
        }
        if !is_store {
            continue;
        }
        for (other_position, &(other, other_is_store)) in accesses.iter().enumerate() {
            let is_same_field = (other.offset - written.offset) % written.stride as i32 == 0;
            if other.array != written.array
                || !is_same_field
                || (other_is_store && other_position <= position)
            {
                continue;
            }
            if walks(counted, effects, &other) {
                conditions.extend((other != written).then_some(Independence::Apart(written, other)));
            } else if effects.keeps(other.base) && effects.keeps(other.index) {
                conditions.push(Independence::Outside { read: other, written });
            } else {
                return None;
            }
        }
    }
    Some(conditions)
}

impl Independence {
    /// Computes whether it holds, for a loop of this many iterations and vectors of this many lanes.
    pub fn test(&self, b: &mut Builder<'_>, start: Operand, iterations: Operand, lanes: i64) -> Operand {
        let mut binary = |op, x: Operand, y: Operand| b.binary(op, x, y);
        let (&Independence::Apart(written, other) | &Independence::Outside { read: other, written }) = self;
        let bases = binary(Binary::WrappingSubtract, other.base, written.base);
        let offsets = i64::from((other.offset - written.offset) / written.stride as i32);
        let distance = binary(Binary::WrappingAdd, bases, offsets.into());
        let (position, span) = match self {
            Independence::Apart(..) => {
                (binary(Binary::WrappingAdd, distance, (lanes - 1).into()), (2 * lanes - 1).into())
            }
            Independence::Outside { .. } => {
                let iteration = binary(Binary::WrappingAdd, distance, other.index);
                (binary(Binary::WrappingSubtract, iteration, start), iterations)
            }
        };
        let is_near = binary(Binary::Below, position, span);
        let is_far = binary(Binary::Equal, is_near, 0.into());
        match self {
            Independence::Apart(..) => {
                let is_in_step = binary(Binary::Equal, distance, 0.into());
                binary(Binary::Or, is_far, is_in_step)
            }
            Independence::Outside { .. } => is_far,
        }
    }
}
