//! Checks the finished IR of a function, in builds with debug assertions.
//!
//! It follows every path with the set of variables that have a value, which catches most mistakes of a pass
//! long before they would show as a wrong result.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::program::{Function, Label, Statement};
use crate::value::{Operand, Var};

/// `None` where control cannot be.
type Assigned = Option<BTreeSet<Var>>;

struct Verifier<'a> {
    function: &'a Function,
    /// What has a value at every `Break` out of each enclosing block.
    exits: FxHashMap<Label, Assigned>,
}

pub fn function(function: &mut Function) {
    let mut body = function.body.clone();
    let mut assigned = Some(function.parameters.iter().map(|&(var, _)| var).collect());
    Verifier { function, exits: FxHashMap::default() }.body(&mut body, &mut assigned);
    assert!(assigned.is_none(), "control reaches the end of\n{function}");
}

fn meet(a: Assigned, b: Assigned) -> Assigned {
    match (a, b) {
        (Some(a), Some(b)) => Some(&a & &b),
        (a, b) => a.or(b),
    }
}

impl Verifier<'_> {
    fn body(&mut self, body: &mut [Statement], assigned: &mut Assigned) {
        let function = self.function;
        for statement in body {
            let Some(set) = assigned else { return };
            statement.variables(|var, usage| {
                assert!(
                    !usage.reads() || set.contains(&var),
                    "{} has no value in\n{function}",
                    Operand::Var(var)
                );
                set.insert(var);
            });
            match statement {
                Statement::Let(var, value) => {
                    let class = value.class(|operand| function.class(operand));
                    assert_eq!(class, function.class(*var), "{} in\n{function}", Operand::Var(*var));
                }
                Statement::Store(address, value) => {
                    assert_eq!(address.cell.class(), function.class(*value), "{function}")
                }
                Statement::If(_, then, otherwise) => {
                    let mut other = assigned.clone();
                    self.body(then, assigned);
                    self.body(otherwise, &mut other);
                    *assigned = meet(assigned.take(), other);
                }
                Statement::Block(label, inner) => {
                    self.exits.insert(*label, None);
                    self.body(inner, assigned);
                    *assigned = meet(assigned.take(), self.exits.remove(label).flatten());
                }
                Statement::Loop(inner) => self.body(inner, &mut assigned.take()),
                Statement::For(counted) => self.body(&mut counted.body, &mut assigned.clone()),
                Statement::Break(label) => {
                    let exit =
                        self.exits.get_mut(label).unwrap_or_else(|| panic!("a stray break in\n{function}"));
                    *exit = meet(exit.take(), assigned.take());
                }
                Statement::Return(values) => {
                    assert!(
                        values
                            .iter()
                            .map(|&value| function.class(value))
                            .eq(function.results.iter().copied()),
                        "{function}"
                    );
                    *assigned = None;
                }
                Statement::Unreachable => *assigned = None,
                _ => {}
            }
        }
    }
}
