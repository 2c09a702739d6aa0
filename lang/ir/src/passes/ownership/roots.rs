//! Mirrors each owning variable in a slot of a shadow stack, so that the runtime can release what a failed rank held.
//!
//! ```text
//!                           root 0 = null
//! v2 = call f(owned v1)     v2 = call f(owned v1)
//!                           root 1 = v2
//! release v2                root 1 = null
//!                           release v2
//! ```
//! Wherever a rank can fail, each reference is in exactly one place: a slot, an object, or the runtime's hands.
//! A slot is null while its variable is dead, so one statement can release a whole range of them.

use fixedbitset::FixedBitSet;

use super::owners::Owners;
use crate::build::Emit;
use crate::program::{Argument, Function, Statement};
use crate::value::{Operand, Var};

/// What goes before and after a statement that takes the references of `moved` and gives `defined` theirs.
pub fn around(
    statement: &Statement,
    moved: &[Var],
    defined: &[Var],
    owners: &Owners,
) -> (Vec<Statement>, Vec<Statement>) {
    let root = |var, object| root(owners, var, object);
    let mut before: Vec<Statement> = moved.iter().map(|&var| root(var, Operand::Null)).collect();
    let mut after: Vec<Statement> = defined.iter().map(|&var| root(var, var.into())).collect();
    let mut lend = |var: Var| {
        before.push(root(var, Operand::Null));
        after.push(root(var, var.into()));
    };
    match statement {
        Statement::Unshare(var, _) | Statement::Grow(var, _) => lend(*var),
        Statement::Call(call) => {
            for argument in &call.arguments {
                if let Argument::Inout(var) = *argument
                    && owners.contains(var)
                {
                    lend(var);
                }
            }
        }
        // The recycled arrays have moved by the time that the allocation fails.
        Statement::Allocate(allocation) => {
            before.extend(allocation.recycled.iter().map(|&(var, source)| root(var, source)));
        }
        Statement::Take(_, address) => after.push(Statement::Store(*address, Operand::Null)),
        _ => {}
    }
    (before, after)
}

/// Releases the slots that are held and not needed, in as few ranges as pass over no needed one.
pub fn release(held: &FixedBitSet, needed: &FixedBitSet) -> Vec<Statement> {
    let mut dying = held.clone();
    dying.difference_with(needed);
    let mut releases = Vec::new();
    while let Some(start) = dying.minimum() {
        let mut later = needed.clone();
        later.remove_range(..start);
        let end = later.minimum().or(dying.maximum().map(|last| last + 1)).expect("a slot is dying");
        releases.push(Statement::ReleaseRoots(start as u32..end as u32));
        dying.remove_range(..end);
    }
    releases
}

/// Adds the roots of parameters and releases.
pub fn finish(function: &mut Function, owners: &Owners) {
    let owned = function.parameters.iter().filter(|&&(var, _)| owners.contains(var));
    function.body.splice(..0, owned.map(|&(var, _)| root(owners, var, var.into())));
    function.rewrite(|b, statement| {
        if let Statement::Release(var) = statement {
            b.emit(root(owners, var, Operand::Null));
        }
        b.emit(statement);
    });
    function.roots = owners.count() as u32;
}

fn root(owners: &Owners, var: Var, object: Operand) -> Statement {
    Statement::Root(owners.number(var) as u32, object)
}
