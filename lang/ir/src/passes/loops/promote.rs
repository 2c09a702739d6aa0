//! Keeps a cell in a variable for the length of a loop that writes it, if no other access can reach that cell.
//!
//! ```text
//! for k in 0..n { c[i, j] += x[k] }        t = c[i, j]; for k in 0..n { t += x[k] }; c[i, j] = t
//! ```

use rustc_hash::FxHashSet;

use crate::build::Emit;
use crate::passes::effects::Effects;
use crate::program::Statement;
use crate::value::{Address, Cell, Operand, Rvalue, Space};
use crate::visit::{self, Use};

/// More than this would not stay in registers.
const MAX_CELLS: usize = 12;

/// The cells that can be promoted in a loop's body, which is left only at its end.
pub fn candidates(body: &[Statement], effects: &Effects) -> Vec<Address> {
    let (mut cells, mut refused) = (Vec::<Address>::new(), FxHashSet::<Operand>::default());
    visit::walk(body, &mut |statement| match statement.access() {
        Some((address, _)) => {
            let is_written = match address.space {
                Space::Array => address.array.var().is_some_and(|array| {
                    effects.changed.get(&array) == Some(&Use::Write) && !effects.escaping.contains(&array)
                }),
                Space::Context => !effects.calls,
                Space::Window | Space::Scratch => false,
            };
            if !is_written || cells.contains(address) || refused.contains(&address.array) {
                return;
            }
            let is_fixed =
                effects.keeps(address.base) && effects.keeps(address.index) && address.cell != Cell::Object;
            let is_alone =
                cells.iter().all(|other| other.array != address.array || other.is_apart_from(address));
            if is_fixed && is_alone && cells.len() < MAX_CELLS {
                cells.push(*address);
            } else {
                refused.insert(address.array);
            }
        }
        None if matches!(statement, Statement::Let(_, Rvalue::Extent(..))) => {}
        None => statement.variables(|var, _| _ = refused.insert(var.into())),
    });
    cells.retain(|cell| !refused.contains(&cell.array));
    cells
}

/// Emits the loads that go before the loop, and gives the stores that go after it.
pub fn promote(before: &mut impl Emit, body: &mut [Statement], cells: &[Address]) -> Vec<Statement> {
    let vars: Vec<_> = cells.iter().map(|&cell| before.declare(Rvalue::Load(cell))).collect();
    visit::walk_mut(body, &mut |statement| {
        let position =
            statement.access().and_then(|(address, _)| cells.iter().position(|cell| cell == address));
        match (&*statement, position) {
            (&Statement::Let(result, _), Some(at)) => {
                *statement = Statement::Let(result, Rvalue::Copy(vars[at].into()))
            }
            (&Statement::Store(_, value), Some(at)) => {
                *statement = Statement::Let(vars[at], Rvalue::Copy(value))
            }
            _ => {}
        }
    });
    cells.iter().zip(vars).map(|(&cell, var)| Statement::Store(cell, var.into())).collect()
}
