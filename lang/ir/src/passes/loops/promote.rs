//! Keeps a cell in a variable for the length of a loop that writes it, if no other access can reach that cell.
//!
//! ```text
//! for k in 0..n { c[i, j] += x[k] }        t = c[i, j]; for k in 0..n { t += x[k] }; c[i, j] = t
//! ```
//! Likewise it keeps what an iteration stores for the next one to load, as in `x[i] = x[i - 1] + 1`.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::build::{Builder, Emit};
use crate::passes::effects::{Effects, UseCounts};
use crate::program::{For, Statement};
use crate::value::{Address, Binary, Cell, Operand, Rvalue, Space, Var};
use crate::visit::{self, Use};

/// More than this would not stay in registers.
const MAX_CELLS: usize = 12;

/// The cells that can be promoted in a loop that is left only at its end, and the walks along the same arrays, which
/// have to be shown to miss them.
pub fn candidates(counted: &For, effects: &Effects) -> (Vec<Address>, Vec<Address>) {
    let (mut cells, mut walks) = (Vec::<Address>::new(), Vec::<Address>::new());
    let (mut refused, mut stored) = (FxHashSet::<Operand>::default(), FxHashSet::default());
    visit::walk(&counted.body, &mut |statement| match statement.access() {
        Some((address, is_store)) => {
            let is_written = match address.space {
                Space::Array => address.array.var().is_some_and(|array| {
                    effects.changed.get(&array) == Some(&Use::Write) && !effects.escaping.contains(&array)
                }),
                Space::Context => !effects.calls,
                Space::Window | Space::Scratch => false,
            };
            stored.extend(is_store.then_some(*address));
            if !is_written || cells.contains(address) || walks.contains(address) {
                return;
            }
            let is_plain = effects.keeps(address.base) && address.cell != Cell::Object;
            let is_alone =
                cells.iter().all(|other| other.array != address.array || other.is_apart_from(address));
            if is_plain && effects.keeps(address.index) && is_alone && cells.len() < MAX_CELLS {
                cells.push(*address);
            } else if is_plain && address.index == counted.variable.into() && walks.len() < MAX_CELLS {
                walks.push(*address);
            } else {
                refused.insert(address.array);
            }
        }
        None if matches!(statement, Statement::Let(_, Rvalue::Extent(..))) => {}
        None => statement.variables(|var, _| _ = refused.insert(var.into())),
    });
    // A cell that is only read may well lie on a walk, and the vectoriser tests for that without giving up the rest.
    let is_walked = |cell: &Address| walks.iter().any(|walk| walk.array == cell.array);
    cells.retain(|cell| !refused.contains(&cell.array) && (stored.contains(cell) || !is_walked(cell)));
    (cells, walks)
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

/// The positions in the body of a load, and of the one store that writes its cell in the iteration before, with the
/// load's address.
pub fn forwardable(counted: &For, effects: &Effects) -> Option<(usize, usize, Address)> {
    let Operand::Int(step @ (1 | -1)) = counted.step else { return None };
    counted.body.iter().enumerate().find_map(|(store, statement)| {
        let Statement::Store(to, _) = *statement else { return None };
        let array = to.array.var().filter(|_| to.space == Space::Array && to.cell != Cell::Object)?;
        let before = Address { offset: to.offset - step as i32 * to.stride as i32, ..to };
        let is_load =
            |each: &Statement| matches!(*each, Statement::Let(_, Rvalue::Load(from)) if from == before);
        let load = counted.body[..store].iter().position(is_load)?;
        let is_rival = |each: &Statement| match each {
            Statement::Store(other, _) => {
                other.array == to.array
                    && (other.offset - to.offset) % to.stride as i32 == 0
                    && !std::ptr::eq(each, statement)
            }
            _ => matches!(each, Statement::Call(_)),
        };
        let walks = to.index == counted.variable.into() && effects.keeps(to.base);
        (walks && effects.changed.get(&array) == Some(&Use::Write) && !visit::any(&counted.body, &is_rival))
            .then_some((load, store, before))
    })
}

/// Passes the stored value to the load in `latest`.
pub fn forward(body: &mut Vec<Statement>, load: usize, store: usize, latest: Var) {
    let (Statement::Let(result, _), Statement::Store(_, value)) = (&body[load], &body[store]) else {
        unreachable!("they have been found by `forwardable`")
    };
    let (read, kept) =
        (Statement::Let(*result, Rvalue::Copy(latest.into())), Statement::Let(latest, Rvalue::Copy(*value)));
    body[load] = read;
    body.insert(store + 1, kept);
}

/// Regroups each minimum or maximum of three, so that the operand that waits for `latest` joins last.
pub fn shorten_recurrence(b: &mut Builder<'_>, body: &mut Vec<Statement>, latest: Var, uses: &UseCounts) {
    let (mut waiting, mut pairs) = (FxHashSet::<Operand>::from_iter([latest.into()]), FxHashMap::default());
    b.rewrite(body, |b, mut statement| {
        if let Statement::Let(var, value) = &mut statement {
            if let Rvalue::Binary(op @ (Binary::Min | Binary::Max), x, y) = *value {
                let ordered = |x, y| if waiting.contains(&x) { (x, y) } else { (y, x) };
                let (mut late, mut early) = ordered(x, y);
                if let Some(&(inner_late, inner_early)) = pairs.get(&(op, late))
                    && !waiting.contains(&early)
                {
                    (late, early) = (inner_late, b.binary(op, inner_early, early));
                    *value = Rvalue::Binary(op, late, early);
                }
                let is_fixed = |operand: Operand| operand.var().is_none_or(|var| uses.is_fixed(var));
                if waiting.contains(&late)
                    && !waiting.contains(&early)
                    && [(*var).into(), late, early].into_iter().all(is_fixed)
                {
                    pairs.insert((op, Operand::Var(*var)), (late, early));
                }
            }
            if !value.all_operands(|operand| !waiting.contains(&operand)) {
                waiting.insert((*var).into());
            }
        }
        b.emit(statement);
    });
}
