//! Builds a text that only a failure shows inside the branch that fails.
//!
//! The message of `assert(ok, "bad {a}")` is evaluated before the test. Appending to a text has no effect but its
//! result, so it can wait, and a loop full of assertions allocates nothing.

use spmd_abi::PrimitiveEffects;

use super::effects::{Effects, UseCounts};
use crate::build::Emit;
use crate::program::{Argument, Callee, Function, Primitives, Statement};
use crate::value::{Operand, Rvalue, Var};

/// How many statements before a failing branch are looked at.
const REACH: usize = 32;

pub fn run(function: &mut Function, primitives: &Primitives) {
    let uses = UseCounts::of(function);
    function.rewrite(|b, mut statement| {
        if let Statement::If(_, then, otherwise) = &mut statement {
            for arm in [then, otherwise] {
                if let Some(Statement::Unreachable) = arm.last() {
                    sink(&mut b.body, arm, &uses, primitives);
                }
            }
        }
        b.emit(statement);
    });
}

/// Moves the last text that is built at the end of `before` into the arm, if nothing else needs it.
fn sink(
    before: &mut Vec<Statement>,
    arm: &mut Vec<Statement>,
    uses: &UseCounts,
    primitives: &Primitives,
) -> Option<()> {
    let near = before.len().saturating_sub(REACH);
    let text = before[near..].iter().rev().find_map(|statement| appended_to(statement, primitives))?;
    let begins = |statement: &Statement| matches!(statement, Statement::Let(var, Rvalue::Copy(Operand::Static(_))) if *var == text);
    let start = near + before[near..].iter().rposition(begins)?;
    if before[start..].iter().any(|statement| statement.bodies().next().is_some()) {
        return None;
    }
    let builds =
        |statement: &Statement| begins(statement) || appended_to(statement, primitives) == Some(text);
    let (mut moved, kept): (Vec<Statement>, Vec<Statement>) =
        before[start..].iter().cloned().partition(builds);
    // What stays may compute the inserted values, but each of them only once.
    let (changed, mut is_safe) = (Effects::of(&kept), true);
    crate::visit::walk_variables(&moved, |var, _| is_safe &= changed.keeps(var.into()) || uses.is_fixed(var));
    moved.extend(arm.iter().cloned());
    if is_safe && uses.local_to(&moved).contains(&text) {
        before.splice(start.., kept);
        *arm = moved;
    }
    Some(())
}

/// The one variable that a call of a pure primitive changes.
fn appended_to(statement: &Statement, primitives: &Primitives) -> Option<Var> {
    let Statement::Call(call) = statement else { return None };
    let (Callee::Primitive(id), [Argument::Inout(text), rest @ ..]) = (call.callee, &call.arguments[..])
    else {
        return None;
    };
    let only_reads = rest.iter().all(|argument| matches!(argument, Argument::Borrowed(_)));
    (primitives[id].effects == PrimitiveEffects::Pure && only_reads && call.results.is_empty())
        .then_some(*text)
}
