//! Spares a recursive function most of its calls: a small one is inlined into itself, and then its base cases are
//! inlined at each call that is left.

use spmd_abi::{Passing, Site};

use super::{apply, callees, inline, tidy};
use crate::program::{Argument, Call, Callee, Function, FunctionId, Statement, Statics};
use crate::sites::Sites;
use crate::value::{Operand, Var};
use crate::visit;

/// Limits in statements: on what self-inlining may make of a function, and on its base cases.
const MAX_UNROLLED: usize = 200;
const MAX_BASE_CASES: usize = 30;

const MAX_LEVELS: usize = 3;

pub fn run(function: &mut Function, id: FunctionId, statics: &Statics, sites: &mut Sites) {
    let calls = |function: &Function| callees(function).into_iter().filter(|&callee| callee == id).count();
    if calls(function) == 0 {
        return;
    }
    let mut expand = |function: &mut Function, copy: &Function| {
        apply(function, "recursion", |function| {
            inline::run(function, &|callee| (callee == id).then_some(copy), statics, sites)
        });
        tidy(function, statics);
    };
    let whole = Function { is_inlined: true, ..function.clone() };
    for _ in 0..MAX_LEVELS {
        let size = visit::size(&function.body) + calls(function) * visit::size(&whole.body);
        if size <= MAX_UNROLLED && !visit::any(&whole.body, &Statement::is_loop) {
            expand(function, &whole);
        }
    }
    if let Some(base_cases) = base_cases(whole, id, statics) {
        expand(function, &Function { is_inlined: true, ..base_cases });
    }
}

/// A function that returns where `function` would without any effect, and otherwise calls it.
fn base_cases(mut function: Function, id: FunctionId, statics: &Statics) -> Option<Function> {
    let results: Vec<Var> =
        function.results.clone().into_iter().map(|class| function.variable(class)).collect();
    let argument = |&(var, passing): &(Var, Passing)| match passing {
        Passing::Inout => Argument::Inout(var),
        _ => Argument::Borrowed(var.into()),
    };
    let arguments = function.parameters.iter().map(argument).collect();
    let returned = Statement::Return(results.iter().copied().map(Operand::Var).collect());
    let call = Call { callee: Callee::Function(id), arguments, results, site: Site::INHERITED };
    let parameters: Vec<Var> = function.parameters.iter().map(|&(var, _)| var).collect();
    cut_at_effects(&mut function.body, &parameters, &[Statement::Call(Box::new(call)), returned]);
    tidy(&mut function, statics);
    let count = |test: fn(&Statement) -> bool| {
        let mut count = 0;
        visit::walk(&function.body, &mut |statement| count += usize::from(test(statement)));
        count
    };
    let calls = count(|statement| matches!(statement, Statement::Call(_)));
    let returns = count(|statement| matches!(statement, Statement::Return(_)));
    (calls == 1 && returns > 1 && visit::is_within(&function.body, MAX_BASE_CASES)).then_some(function)
}

/// Ends each path with `ending`, after the last branch before its first effect.
fn cut_at_effects(body: &mut Vec<Statement>, parameters: &[Var], ending: &[Statement]) {
    let is_branch = |statement: &Statement| matches!(statement, Statement::If(..) | Statement::Block(..));
    let is_effect = |statement: &Statement| match statement {
        Statement::Let(var, value) => parameters.contains(var) || value.is_call(),
        _ => !(is_branch(statement) || statement.is_jump() || matches!(statement, Statement::Check(..))),
    };
    let first = body.iter().position(is_effect);
    if let Some(first) = first {
        body.truncate(body[..first].iter().rposition(is_branch).map_or(0, |last| last + 1));
    }
    body.iter_mut()
        .flat_map(Statement::bodies_mut)
        .for_each(|inner| cut_at_effects(inner, parameters, ending));
    if first.is_some() {
        body.extend_from_slice(ending);
    }
}
