//! Unroll-and-jam: where each iteration of a loop updates the same row, runs several of them in one walk along it.
//!
//! ```text
//! for k in 0..n {                             for k in (0..n).by(2) {
//!     x = a[k]                                    x = a[k]; y = a[k + 1]
//!     for j in 0..m { c[j] += x * b[k, j] }       for j in 0..m { t = c[j]; t += x * b[k, j]; t += y * b[k + 1, j]; c[j] = t }
//! }                                           }
//! ```
//! Each element still gets its updates in their order. The nest has no checks left, so no error can move.

use spmd_abi::Site;

use super::promote;
use crate::Verdict;
use crate::build::{Builder, Emit};
use crate::passes::effects::{Effects, UseCounts};
use crate::program::{BlockId, For, Function, LoopRole, Statement};
use crate::value::{Address, Binary, Cell, Class, Operand, Rvalue, Space};
use crate::visit::{self, Use};

const COPIES: i64 = 4;

/// In a longer body, loading and storing the row is a small part of the work.
const MAX_BODY: usize = 40;

/// Returns whether it has changed any loop.
pub fn run(function: &mut Function, verdicts: &mut Vec<(Site, Verdict)>) -> bool {
    let (uses, before) = (UseCounts::of(function), verdicts.len());
    function.rewrite(|b, statement| match &statement {
        Statement::For(outer)
            if let (LoopRole::Source(site), Operand::Int(1)) = (outer.role, outer.step)
                && visit::is_within(&outer.body, MAX_BODY)
                && let Some(cells) = updated_cells(&statement, &uses) =>
        {
            jam(b, &statement, &cells, &uses);
            verdicts.push((site, Verdict::Jammed));
        }
        _ => b.emit(statement),
    });
    verdicts.len() > before
}

/// The cells that the inner loop writes, if the nest can be jammed.
fn updated_cells(nest: &Statement, uses: &UseCounts) -> Option<Vec<Address>> {
    let nest = std::slice::from_ref(nest);
    let (effects, locals) = (Effects::of(nest), uses.local_to(nest));
    let inner = inner_loop(nest[0].bodies().next()?, &effects, &mut Vec::new())?;
    let is_plain = |statement: &Statement| match statement {
        Statement::Let(_, value) => !value.is_call(),
        _ => matches!(statement, Statement::Store(..) | Statement::Poll(_)),
    };
    let is_private = |(var, &usage): (_, &Use)| match usage {
        Use::Write => !effects.escaping.contains(var),
        _ => locals.contains(var),
    };
    if !inner.body.iter().all(is_plain) || !effects.changed.iter().all(is_private) {
        return None;
    }
    let stored = inner.body.iter().filter_map(Statement::access).filter(|&(_, is_store)| is_store);
    let mut cells: Vec<Address> = Vec::new();
    for (&cell, _) in stored {
        let walks = cell.index == inner.variable.into()
            && effects.keeps(cell.base)
            && cell.cell != Cell::Object
            && !cell.array.var().is_none_or(|array| locals.contains(&array));
        // The fields of one element are apart. Different elements of a row are not.
        let element = |cell: &Address| (cell.base, cell.offset.div_euclid(cell.stride as i32));
        (walks && cells.iter().all(|other| other.array != cell.array || element(other) == element(&cell)))
            .then_some(())?;
        cells.extend((!cells.contains(&cell)).then_some(cell));
    }
    let is_stray = |statement: &Statement| {
        statement.access().is_some_and(|(address, _)| {
            address.space != Space::Array
                || (cells.iter().any(|cell| cell.array == address.array) && !cells.contains(address))
        })
    };
    (!cells.is_empty() && !visit::any(nest, &is_stray)).then_some(cells)
}

/// The loop that a body ends with, if all iterations take the same way there and only compute on it.
fn inner_loop<'a>(body: &'a [Statement], effects: &Effects, blocks: &mut Vec<BlockId>) -> Option<&'a For> {
    let (last, before) = body.split_last()?;
    let is_harmless = |statement: &Statement| match statement.as_break_unless() {
        Some((condition, block)) => effects.keeps(condition) && blocks.contains(&block),
        None => matches!(statement, Statement::Let(..) | Statement::Poll(_)),
    };
    before.iter().all(is_harmless).then_some(())?;
    match last {
        Statement::For(inner) => [inner.start, inner.end, inner.step]
            .into_iter()
            .all(|bound| effects.keeps(bound))
            .then_some(inner),
        Statement::If(condition, then, otherwise) if effects.keeps(*condition) && otherwise.is_empty() => {
            inner_loop(then, effects, blocks)
        }
        Statement::Block(block, inner) => {
            blocks.push(*block);
            inner_loop(inner, effects, blocks)
        }
        _ => None,
    }
}

fn jam(b: &mut Builder<'_>, nest: &Statement, cells: &[Address], uses: &UseCounts) {
    let Statement::For(outer) = nest else { unreachable!("it is a counted loop") };
    let locals = uses.local_to(std::slice::from_ref(nest));
    let iterations = b.compute(Rvalue::TripCount(outer.start, outer.end, outer.step));
    let whole = b.binary(Binary::And, iterations, -COPIES);
    let (middle, variable) =
        (b.binary(Binary::WrappingAdd, outer.start, whole), b.function.variable(Class::Int));
    let copy = |number: i64| {
        let first =
            Statement::Let(outer.variable, Rvalue::Binary(Binary::Add, variable.into(), number.into()));
        b.duplicate_with(&[&[first], &outer.body[..]].concat(), &locals)
    };
    let copies = (0..COPIES).map(copy).collect();
    let body = fuse(b, copies, cells);
    b.emit(Statement::For(Box::new(For { variable, end: middle, step: COPIES.into(), body, ..**outer })));
    b.emit(Statement::For(Box::new(For { start: middle, ..For::clone(outer) })));
}

/// Joins copies of a body that has an [`inner_loop`]. The first one's polls, tests and blocks serve for all.
fn fuse(b: &mut Builder<'_>, copies: Vec<Vec<Statement>>, cells: &[Address]) -> Vec<Statement> {
    let (mut fused, mut lasts) = (Vec::new(), Vec::new());
    for mut copy in copies {
        let is_first = lasts.is_empty();
        lasts.extend(copy.pop());
        fused
            .extend(copy.into_iter().filter(|statement| is_first || matches!(statement, Statement::Let(..))));
    }
    let mut bodies: Vec<_> =
        lasts.iter_mut().filter_map(|last| last.bodies_mut().next().map(std::mem::take)).collect();
    let body = if let Statement::For(first) = &lasts[0] {
        for (body, last) in bodies.iter_mut().zip(&lasts) {
            let Statement::For(own) = last else { unreachable!("the copies are alike") };
            visit::rename(body, |var| if var == own.variable { first.variable } else { var });
        }
        let cells: Vec<_> =
            cells.iter().map(|&cell| Address { index: first.variable.into(), ..cell }).collect();
        let mut updates = bodies.concat();
        let (loads, stores) = b.nested(|b| promote::promote(b, &mut updates, &cells));
        [loads, updates, stores].concat()
    } else {
        fuse(b, bodies, cells)
    };
    let mut last = lasts.swap_remove(0);
    *last.bodies_mut().next().expect("it has a body") = body;
    fused.push(last);
    fused
}
