//! Checks a function after each pass, in builds with debug assertions.
//!
//! That every variable has a value where it is read catches most mistakes of a pass, long before they would show
//! as a wrong result.

use crate::assigned::Assigned;
use crate::program::{Function, Statement};

pub fn after(pass: &str, function: &Function) {
    if !cfg!(debug_assertions) {
        return;
    }
    let reaches_end = Assigned::new(function).pass(&function.body, &mut |statement, assigned| {
        statement.variables(|var, usage| {
            assert!(
                !usage.reads() || assigned.contains(var),
                "after `{pass}`, {var} has no value in\n{function}"
            );
        });
        assert!(
            classes_agree(statement, function),
            "after `{pass}`, `{statement}` mixes classes in\n{function}"
        );
    });
    assert!(!reaches_end, "after `{pass}`, control reaches the end of\n{function}");
}

fn classes_agree(statement: &Statement, function: &Function) -> bool {
    match statement {
        Statement::Let(var, value) => value.class(|operand| function.class(operand)) == function.class(*var),
        Statement::Store(address, value) => address.cell.class() == function.class(*value),
        Statement::Return(values) => {
            values.iter().map(|&value| function.class(value)).eq(function.results.iter().copied())
        }
        _ => true,
    }
}
