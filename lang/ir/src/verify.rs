//! Checks the finished IR of a function, in builds with debug assertions.
//!
//! That every variable has a value where it is read catches most mistakes of a pass, long before they would show
//! as a wrong result.

use crate::assigned::Assigned;
use crate::program::{Function, Statement};
use crate::value::Operand;

pub fn function(function: &Function) {
    let mut inspect = |statement: &mut Statement, assigned: &Assigned| {
        statement.variables(|var, usage| {
            assert!(
                !usage.reads() || assigned.contains(var),
                "{} has no value in\n{function}",
                Operand::Var(var)
            );
        });
        match statement {
            Statement::Let(var, value) => {
                let class = value.class(|operand| function.class(operand));
                assert_eq!(class, function.class(*var), "{} in\n{function}", Operand::Var(*var));
            }
            Statement::Store(address, value) => {
                assert_eq!(address.cell.class(), function.class(*value), "{function}")
            }
            Statement::Return(values) => {
                let classes = values.iter().map(|&value| function.class(value));
                assert!(classes.eq(function.results.iter().copied()), "{function}");
            }
            _ => {}
        }
    };
    let reaches_end = Assigned::new(function).pass(&mut function.body.clone(), &mut inspect);
    assert!(!reaches_end, "control reaches the end of\n{function}");
}
