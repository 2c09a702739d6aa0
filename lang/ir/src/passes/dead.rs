//! Removes computations whose results nothing needs. Checks always stay: a failure is an effect.

use crate::program::{Function, Statement};
use crate::value::Var;
use crate::visit;

pub fn run(function: &mut Function) {
    let mut needs: Vec<(Var, Var)> = Vec::new();
    let mut work: Vec<Var> = function.parameters.iter().map(|&(var, _)| var).collect();
    visit::walk(&mut function.body, &mut |statement| {
        let result = removable_result(statement);
        statement.variables(|var, usage| match result {
            _ if !usage.reads() => {}
            Some(result) => needs.push((result, var)),
            None => work.push(var),
        });
    });
    needs.sort_unstable();
    let mut is_needed = vec![false; function.variables.len()];
    while let Some(var) = work.pop() {
        if !std::mem::replace(&mut is_needed[var.index()], true) {
            let first = needs.partition_point(|&(result, _)| result < var);
            work.extend(
                needs[first..].iter().take_while(|(result, _)| *result == var).map(|&(_, operand)| operand),
            );
        }
    }
    sweep(&mut function.body, &is_needed);
}

fn removable_result(statement: &Statement) -> Option<Var> {
    match statement {
        Statement::Let(var, _) => Some(*var),
        Statement::Closure(closure) => Some(closure.result),
        _ => None,
    }
}

fn sweep(body: &mut Vec<Statement>, is_needed: &[bool]) {
    body.retain_mut(|statement| {
        statement.bodies_mut().for_each(|inner| sweep(inner, is_needed));
        match statement {
            Statement::If(_, then, otherwise) => !(then.is_empty() && otherwise.is_empty()),
            _ => removable_result(statement).is_none_or(|var| is_needed[var.index()]),
        }
    });
}
