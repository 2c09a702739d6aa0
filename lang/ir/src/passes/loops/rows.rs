//! Takes a row out of an array of arrays once for a whole loop that writes it, where each write would take it out and
//! put it back. The other passes then see a plain array.
//!
//! ```text
//! for j in 0..n { a[i][j] -= a[k][j] }        if i != k { row = take a[i]; for j in 0..n { row[j] -= a[k][j] }; a[i] = row }
//! ```

use rustc_hash::FxHashSet;

use super::version::{MAX_NEST, fall_back, require_inside};
use crate::build::{Builder, Emit};
use crate::passes::effects::{Effects, UseCounts};
use crate::program::{Function, LoopRole, Statement};
use crate::value::{Address, Binary, Class, Operand, Rvalue, Var};
use crate::visit;

/// A cell that holds a row, with what a loop does to it.
struct Row {
    cell: Address,
    /// The variables in which the loop has the row while it is taken out.
    holders: FxHashSet<Var>,
    /// The other rows that the loop reads.
    others: Vec<Address>,
}

/// Returns whether any row was taken out.
pub fn run(function: &mut Function) -> bool {
    let uses = UseCounts::of(function);
    function.edit(|b, body| promote_in(b, body, &uses))
}

fn promote_in(b: &mut Builder<'_>, body: &mut Vec<Statement>, uses: &UseCounts) -> bool {
    let mut has_changed = false;
    b.rewrite(body, |b, mut statement| match rows_of(&statement, uses) {
        rows if rows.is_empty() => {
            statement.bodies_mut().for_each(|inner| has_changed |= promote_in(b, inner, uses));
            b.emit(statement);
        }
        rows => {
            has_changed = true;
            promote(b, statement, &rows, uses);
        }
    });
    has_changed
}

fn rows_of(statement: &Statement, uses: &UseCounts) -> Vec<Row> {
    let (whole, mut cells) = (std::slice::from_ref(statement), Vec::new());
    let is_counted =
        matches!(statement, Statement::For(counted) if matches!(counted.role, LoopRole::Source(_)));
    if !is_counted || !visit::is_within(whole, MAX_NEST) || visit::leaves(statement) {
        return Vec::new();
    }
    visit::walk(whole, &mut |inner| match inner {
        Statement::Take(_, cell) if !cells.contains(cell) => cells.push(*cell),
        _ => {}
    });
    if cells.is_empty() {
        return Vec::new();
    }
    let (effects, locals) = (Effects::of(whole), uses.local_to(whole));
    let rows = cells.into_iter().filter_map(|cell| row(cell, whole, &effects));
    rows.filter(|row| row.holders.is_subset(&locals)).collect()
}

fn row(cell: Address, body: &[Statement], effects: &Effects) -> Option<Row> {
    let is_invariant = |address: &Address| effects.keeps(address.base) && effects.keeps(address.index);
    let (mut row, mut is_possible) =
        (Row { cell, holders: FxHashSet::default(), others: Vec::new() }, is_invariant(&cell));
    let is_rival = |other: &Address| other.array == cell.array && !other.is_apart_from(&cell);
    let (mut holder, mut just_taken, mut mentioned_elsewhere) = (None, None, FxHashSet::default());
    visit::walk(body, &mut |statement| {
        match (statement, just_taken.take()) {
            (&Statement::Take(var, from), _) if from == cell => (holder, just_taken) = (Some(var), Some(var)),
            (&Statement::Let(var, Rvalue::Copy(source)), Some(taken)) if source == taken.into() => {
                holder = Some(var)
            }
            _ => row.holders.extend(holder),
        }
        statement.variables(|var, _| mentioned_elsewhere.extend((holder != Some(var)).then_some(var)));
        match *statement {
            Statement::Store(to, _) if to == cell => holder = None,
            Statement::Let(_, Rvalue::Load(from)) if from != cell && is_rival(&from) => {
                is_possible &= is_invariant(&from);
                row.others.push(from);
            }
            Statement::Take(_, other) | Statement::Store(other, _) if other != cell && is_rival(&other) => {
                is_possible = false
            }
            Statement::Let(_, Rvalue::Load(Address { array, .. }))
            | Statement::Take(_, Address { array, .. })
            | Statement::Store(Address { array, .. }, _)
                if array == cell.array => {}
            Statement::Let(_, Rvalue::Extent(..)) | Statement::Unshare(..) => {}
            _ => statement.variables(|var, _| is_possible &= cell.array != var.into()),
        }
    });
    // A holder that is read after its row has been put back has to keep the value that the row had then.
    (is_possible && row.holders.is_disjoint(&mentioned_elsewhere)).then_some(row)
}

fn promote(b: &mut Builder<'_>, original: Statement, rows: &[Row], uses: &UseCounts) {
    let (done, checked) = (b.function.label(), b.function.label());
    let (fast, ()) = b.nested(|b| {
        for Row { cell, others, .. } in rows {
            let (position, is_unshared) =
                (require_inside(b, cell, checked), b.compute(Rvalue::IsUnshared(cell.array)));
            b.break_unless(is_unshared, checked);
            for other in others {
                let other = require_inside(b, other, checked);
                let differs = b.binary(Binary::NotEqual, position, other);
                b.break_unless(differs, checked);
            }
        }
        let (mut body, mut stores) = (vec![original.clone()], Vec::new());
        for Row { cell, holders, .. } in rows {
            let row = b.function.variable(Class::Object);
            b.emit(Statement::Take(row, *cell));
            visit::rename(&mut body, |var| if holders.contains(&var) { row } else { var });
            b.rewrite_all(&mut body, &mut |b, statement| match statement {
                Statement::Take(var, from) if from == *cell && var == row => {}
                Statement::Take(var, from) if from == *cell => b.assign(&[var], &[row.into()]),
                Statement::Let(var, Rvalue::Copy(Operand::Var(source)))
                    if var == row && matches!(b.body.last(), Some(&Statement::Let(taken, Rvalue::Copy(from))) if (taken, from) == (source, row.into())) => {}
                Statement::Store(to, value) if to == *cell && value == row.into() => {}
                Statement::Store(to, value) if to == *cell => b.assign(&[row], &[value]),
                Statement::Let(var, Rvalue::Load(from)) if from == *cell => b.assign(&[var], &[row.into()]),
                _ => b.emit(statement),
            });
            stores.push(Statement::Store(*cell, row.into()));
        }
        b.body.extend(body.into_iter().chain(stores));
    });
    fall_back(b, fast, [done, checked], original, uses);
}
