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

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use spmd_abi::Passing;

use crate::build::Emit;
use crate::program::{Argument, Function, Statement};
use crate::value::{Class, Operand, Var};

/// What goes before and after a statement that takes the references of `moved` and gives `defined` theirs.
pub fn around(
    statement: &Statement,
    moved: &[Var],
    defined: &[Var],
    classes: &PrimaryMap<Var, Class>,
) -> (Vec<Statement>, Vec<Statement>) {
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
                    && classes[var] == Class::Object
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

/// Adds the roots of parameters and releases, and numbers the slots from 0.
pub fn finish(function: &mut Function) {
    let owned = function
        .parameters
        .iter()
        .filter(|&&(var, passing)| passing != Passing::Borrowed && function.variables[var] == Class::Object);
    function.body.splice(..0, owned.map(|&(var, _)| root(var, var.into())));
    let mut slots = FxHashMap::default();
    let mut slot = |number: u32| {
        let next = slots.len() as u32;
        *slots.entry(number).or_insert(next)
    };
    function.rewrite(|b, mut statement| {
        match &mut statement {
            Statement::Root(number, _) => *number = slot(*number),
            Statement::Release(var) => b.emit(Statement::Root(slot(var.as_u32()), Operand::Null)),
            _ => {}
        }
        b.emit(statement);
    });
    function.roots = slots.len() as u32;
}

/// Until [`finish`], a variable's number stands for its slot.
fn root(var: Var, object: Operand) -> Statement {
    Statement::Root(var.as_u32(), object)
}
