//! Removes computations whose results nothing needs. Checks always stay: a failure is an effect.
//!
//! A tiny array that is only ever written goes too, which leaves one whose loads have all been forwarded in registers.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::program::{Function, Statement};
use crate::value::{Space, Var};
use crate::visit;

pub fn run(function: &mut Function) {
    let mut tiny = FxHashSet::default();
    visit::walk(&function.body, &mut |statement| {
        if let Statement::Allocate(allocation) = statement {
            tiny.extend(
                (allocation.is_tiny() && allocation.recycled.is_empty()).then_some(allocation.result),
            );
        }
    });
    let removable_result = |statement: &Statement| removable_result(statement, &tiny);
    let mut needs: Vec<(Var, Var)> = Vec::new();
    let mut work: Vec<Var> = function.parameters.iter().map(|&(var, _)| var).collect();
    visit::walk(&function.body, &mut |statement| {
        let result = removable_result(statement);
        statement.variables(|var, usage| match result {
            _ if !usage.reads() => {}
            Some(result) => needs.push((result, var)),
            None => work.push(var),
        });
    });
    needs.sort_unstable();
    let mut is_needed = SecondaryMap::<Var, bool>::new();
    while let Some(var) = work.pop() {
        if !std::mem::replace(&mut is_needed[var], true) {
            let first = needs.partition_point(|&(result, _)| result < var);
            work.extend(
                needs[first..].iter().take_while(|(result, _)| *result == var).map(|&(_, operand)| operand),
            );
        }
    }
    visit::retain(&mut function.body, &mut |statement| match statement {
        Statement::If(_, then, otherwise) => !(then.is_empty() && otherwise.is_empty()),
        _ => removable_result(statement).is_none_or(|var| is_needed[var]),
    });
}

fn removable_result(statement: &Statement, tiny: &FxHashSet<Var>) -> Option<Var> {
    match statement {
        Statement::Let(var, _) | Statement::LoadVector(var, _) => Some(*var),
        Statement::Closure(closure) => Some(closure.result),
        Statement::Allocate(allocation) => tiny.get(&allocation.result).copied(),
        Statement::Store(address, _) if address.space == Space::Array => {
            tiny.get(&address.array.var()?).copied()
        }
        _ => None,
    }
}
