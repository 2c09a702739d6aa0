//! Builds a text that only a failure shows inside the branch that fails.
//!
//! The message of `assert(ok, "bad {a}")` is evaluated before the test. Appending to a text has no effect but its
//! result, so it can wait, and a loop full of assertions allocates nothing.

use super::effects::{Census, Effects};
use crate::program::{Argument, Callee, Function, Primitive, Statement};
use crate::value::{Operand, Value, Var};
use spmd_abi::Support;

/// How many statements before a failing branch are looked at.
const REACH: usize = 32;

pub fn run(function: &mut Function, primitives: &[Primitive]) {
    let census = Census::of(function);
    descend(&mut function.body, &census, primitives);
}

fn descend(body: &mut Vec<Statement>, census: &Census, primitives: &[Primitive]) {
    for mut statement in std::mem::take(body) {
        statement.bodies_mut().for_each(|inner| descend(inner, census, primitives));
        if let Statement::If(_, then, otherwise) = &mut statement {
            for arm in
                [then, otherwise].into_iter().filter(|arm| matches!(arm.last(), Some(Statement::Unreachable)))
            {
                sink(body, arm, census, primitives);
            }
        }
        body.push(statement);
    }
}

/// Moves the last text that is built at the end of `before` into the arm, if nothing else needs it.
fn sink(
    before: &mut Vec<Statement>,
    arm: &mut Vec<Statement>,
    census: &Census,
    primitives: &[Primitive],
) -> Option<()> {
    let near = before.len().saturating_sub(REACH);
    let text = before[near..].iter().rev().find_map(|statement| appended_to(statement, primitives))?;
    let begins = |statement: &Statement| matches!(statement, Statement::Let(var, Value::Copy(Operand::Static(_))) if *var == text);
    let start = near + before[near..].iter().rposition(begins)?;
    if before[start..].iter().any(|statement| statement.bodies().next().is_some()) {
        return None;
    }
    let builds =
        |statement: &Statement| begins(statement) || appended_to(statement, primitives) == Some(text);
    let (mut moved, mut kept): (Vec<Statement>, Vec<Statement>) =
        before[start..].iter().cloned().partition(builds);
    // What stays may compute the inserted values, but each of them only once.
    let (changed, mut is_safe) = (Effects::of(&mut kept), true);
    crate::visit::walk_variables(&mut moved, |var, _| {
        is_safe &= changed.leaves_alone(var.into()) || census.is_fixed(var)
    });
    moved.extend(arm.iter().cloned());
    if is_safe && census.local_to(&mut moved).contains(&text) {
        before.splice(start.., kept);
        *arm = moved;
    }
    Some(())
}

fn appended_to(statement: &Statement, primitives: &[Primitive]) -> Option<Var> {
    let Statement::Call(call) = statement else { return None };
    let (Callee::Primitive(id), Some(&Argument::Inout(text))) = (call.callee, call.arguments.first()) else {
        return None;
    };
    let name = primitives[id.0 as usize].name.as_str();
    [Support::Append, Support::AppendFormatted].map(Support::name).contains(&name).then_some(text)
}
