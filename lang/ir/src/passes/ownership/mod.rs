//! Counts references: the only pass that always runs.
//!
//! A variable owns one reference to its object while it is live. A last use that keeps the object moves that
//! reference, any other use that keeps it takes a new one, and a variable that dies otherwise is released on the
//! spot. Early exits need no special care, since liveness follows every path. Variables that merely look into
//! something that outlives them own nothing; see [`borrow`].

mod borrow;
mod count;
mod owners;
mod roots;

use rustc_hash::{FxHashMap, FxHashSet};
use spmd_abi::Passing;

use super::apply;
use crate::build::Emit;
use crate::program::{Argument, Callee, Function, FunctionId, Statement};
use crate::value::{Class, Operand, Rvalue, Var};
use crate::visit::{self, Use};

/// How each function takes its parameters.
pub type Modes = FxHashMap<FunctionId, Vec<Passing>>;

/// The functions come with callees before their callers. `modes` has any others that they call, and gets theirs.
pub fn run(functions: &mut [(FunctionId, Function)], modes: &mut Modes, keeps_roots: bool) {
    for (id, function) in functions.iter_mut() {
        pass_as_callees_ask(function, modes);
        take_over_kept_parameters(function);
        modes.insert(*id, function.parameters.iter().map(|&(_, passing)| passing).collect());
    }
    for (_, function) in functions {
        // Only now is that known of the callees in a cycle.
        pass_as_callees_ask(function, modes);
        separate_aliased_arguments(function);
        let borrows = borrow::find(function);
        apply(function, "ownership", |function| count::run(function, &borrows, keeps_roots));
    }
}

/// Makes a function own each parameter that it goes on to keep or change, so that a caller's last use moves all
/// the way in and `a = step(a)` copies nothing.
fn take_over_kept_parameters(function: &mut Function) {
    let mut kept: FxHashSet<Var> = FxHashSet::default();
    visit::walk(&function.body, &mut |statement| {
        if !borrow::is_pin(statement) {
            statement.variables(|var, usage| kept.extend((usage == Use::Consume).then_some(var)));
        }
    });
    for (var, passing) in &mut function.parameters {
        let is_object = function.variables[*var] == Class::Object;
        if *passing == Passing::Borrowed && is_object && kept.contains(var) && !function.is_adapter {
            *passing = Passing::Owned;
        }
    }
}

/// Once copies have been propagated, `a.extend(a)` passes one variable both `inout` and borrowed. The borrowed
/// argument needs a reference of its own, or the callee would take the array for unshared.
fn separate_aliased_arguments(function: &mut Function) {
    function.rewrite(|b, mut statement| {
        if let Statement::Call(call) = &mut statement {
            let is_lent = |var, arguments: &[Argument]| {
                arguments.iter().any(|other| matches!(*other, Argument::Inout(lent) if lent == var))
            };
            for position in 0..call.arguments.len() {
                if let Argument::Borrowed(Operand::Var(var)) = call.arguments[position]
                    && is_lent(var, &call.arguments)
                {
                    call.arguments[position] = Argument::Borrowed(b.compute(Rvalue::Copy(var.into())));
                }
            }
        }
        b.emit(statement);
    });
}

fn pass_as_callees_ask(function: &mut Function, modes: &Modes) {
    visit::walk_mut(&mut function.body, &mut |statement| {
        if let Statement::Call(call) = statement
            && let Callee::Function(id) = call.callee
        {
            for (argument, passing) in call.arguments.iter_mut().zip(modes.get(&id).into_iter().flatten()) {
                if *passing == Passing::Owned {
                    *argument = Argument::Owned(argument.operand());
                }
            }
        }
    });
}
