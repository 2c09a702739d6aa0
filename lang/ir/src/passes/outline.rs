//! Moves nests of loops that call nothing into leaf functions, for the back end whose vectors are wide.
//!
//! The nest is the largest such statement, so that a short inner loop does not pay for a call and for its constants
//! each time. No vector is alive outside a leaf. A nest without vectors gains by having the registers to itself.

use std::ptr;

use rustc_hash::FxHashMap;
use spmd_abi::{Passing, Site};

use super::effects::{Effects, UseCounts};
use super::vectorise::cost;
use crate::assigned::Assigned;
use crate::build::{Builder, Emit};
use crate::program::{Argument, Call, Callee, Function, FunctionId, LoopRole, Statement};
use crate::value::{Cell, Class, Operand, Rvalue, Var};
use crate::visit::{self, Use};

/// A larger nest is left to Cranelift, but for its inner loops.
const MAX_NEST: usize = 5000;

/// In a function with no more variables than this, a single loop without vectors gains less than a call costs.
const UNCROWDED: usize = 80;

/// One iteration of so many statements outweighs a call.
const LONG_BODY: usize = 80;

struct Outliner<'a> {
    uses: UseCounts,
    /// For each nest in the order of the text, the variables that it mentions and that have a value before it.
    inputs: std::vec::IntoIter<Vec<Var>>,
    define: &'a mut dyn FnMut(Function) -> FunctionId,
}

pub fn run(function: &mut Function, define: &mut dyn FnMut(Function) -> FunctionId) {
    let mut nests = Vec::new();
    find_nests(function, &function.body, &mut nests);
    if nests.is_empty() {
        return;
    }
    let mut inputs = Vec::new();
    Assigned::new(function).pass(&function.body, &mut |statement, assigned| {
        if nests.get(inputs.len()).is_some_and(|&nest| ptr::eq(nest, statement)) {
            inputs.push(assigned.among(std::slice::from_ref(statement)));
        }
    });
    let mut outliner = Outliner { uses: UseCounts::of(function), inputs: inputs.into_iter(), define };
    function.edit(|b, body| outliner.body(b, body));
}

/// Whether a leaf function can hold the statement itself.
pub fn suits_leaf(function: &Function, statement: &Statement) -> bool {
    match statement {
        Statement::Call(_) | Statement::Allocate(_) | Statement::Closure(_) | Statement::Return(_) => false,
        Statement::Take(..) | Statement::SetGlobal(..) => false,
        Statement::Store(address, _) => address.cell != Cell::Object,
        // Counting a reference would take a slow call.
        Statement::Let(var, Rvalue::Copy(_)) => function.class(*var) != Class::Object,
        Statement::Let(_, value) => !value.is_call(),
        _ => true,
    }
}

fn is_nest(function: &Function, statement: &Statement) -> bool {
    let whole = std::slice::from_ref(statement);
    let has_vector = |inner: &Statement| match *inner {
        Statement::Let(var, _) | Statement::LoadVector(var, _) => function.class(var).lane().is_some(),
        _ => false,
    };
    let is_vector_code = matches!(statement, Statement::Block(_, body) if body.iter().any(has_vector));
    matches!(statement, Statement::For(_) | Statement::Block(..))
        && (is_vector_code || visit::is_within(whole, MAX_NEST))
        && !visit::any(whole, &|inner| !suits_leaf(function, inner))
        && (visit::any(whole, &has_vector) || is_worth_a_call(function, whole))
        && !visit::leaves(statement)
}

fn is_worth_a_call(function: &Function, nest: &[Statement]) -> bool {
    let is_hot = |statement: &Statement| match statement {
        Statement::For(counted) => counted.role != LoopRole::Once && cost::iterations(counted) >= 16.0,
        _ => statement.is_loop(),
    };
    // A lone `while` is often a search of a few steps.
    let is_hot_for = |statement: &Statement| matches!(statement, Statement::For(_)) && is_hot(statement);
    let has_hot_loop =
        |outer: &Statement| outer.is_loop() && outer.bodies().any(|body| visit::any(body, &is_hot));
    let is_long_while = |statement: &Statement| matches!(statement, Statement::Loop(body) if !visit::is_within(body, LONG_BODY));
    visit::any(nest, &has_hot_loop)
        || visit::any(nest, &is_long_while)
        || (function.variables.len() > UNCROWDED && visit::any(nest, &is_hot_for))
}

fn find_nests<'a>(function: &Function, body: &'a [Statement], nests: &mut Vec<&'a Statement>) {
    for statement in body {
        if is_nest(function, statement) {
            nests.push(statement);
        } else {
            statement.bodies().for_each(|inner| find_nests(function, inner, nests));
        }
    }
}

impl Outliner<'_> {
    fn body(&mut self, b: &mut Builder<'_>, body: &mut Vec<Statement>) {
        b.rewrite(body, |b, mut statement| {
            if is_nest(b.function, &statement) {
                let inputs = self.inputs.next().expect("each nest can be reached");
                return self.outline(b, vec![statement], &inputs);
            }
            statement.bodies_mut().for_each(|inner| self.body(b, inner));
            b.emit(statement);
        });
    }

    fn outline(&mut self, b: &mut Builder<'_>, mut body: Vec<Statement>, inputs: &[Var]) {
        let (changed, locals) = (Effects::of(&body).changed, self.uses.local_to(&body));
        let argument = |&var: &Var| match changed.contains_key(&var) {
            true => Argument::Inout(var),
            false => Argument::Borrowed(var.into()),
        };
        let arguments: Vec<Argument> = inputs.iter().map(argument).collect();
        let mut assigned = Assigned::with(inputs);
        let returns = assigned.pass(&body, &mut |_, _| {});
        let mut results = assigned.among(&body);
        results.retain(|var| {
            changed.get(var) == Some(&Use::Define)
                && !locals.contains(var)
                && inputs.binary_search(var).is_err()
        });
        if returns {
            body.push(Statement::Return(results.iter().copied().map(Operand::Var).collect()));
        }
        let passing = |var| if changed.contains_key(&var) { Passing::Inout } else { Passing::Borrowed };
        let leaf = extract(b.function, body, inputs.iter().map(|&var| (var, passing(var))), &results);
        let callee = Callee::Function((self.define)(Function { is_leaf: true, ..leaf }));
        b.emit(Statement::Call(Box::new(Call { callee, arguments, results, site: Site::INHERITED })));
        if !returns {
            b.emit(Statement::Unreachable);
        }
    }
}

/// Makes a function of some of another's statements. Its call has no site, and shows in no report.
pub fn extract(
    whole: &Function,
    mut body: Vec<Statement>,
    parameters: impl Iterator<Item = (Var, Passing)>,
    results: &[Var],
) -> Function {
    let mut part = Function {
        name: whole.name.clone(),
        site: whole.site,
        results: results.iter().map(|&var| whole.class(var)).collect(),
        labels: whole.labels,
        scratch: whole.scratch,
        ..Function::default()
    };
    let mut names: FxHashMap<Var, Var> = FxHashMap::default();
    let mut renamed = |var: Var| *names.entry(var).or_insert_with(|| part.variable_like(whole.describe(var)));
    let parameters = parameters.map(|(var, passing)| (renamed(var), passing)).collect();
    visit::rename(&mut body, renamed);
    Function { parameters, body, ..part }
}
