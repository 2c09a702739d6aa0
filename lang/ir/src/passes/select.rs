//! Turns short branches into selects, which cannot be mispredicted, and `a and b` into one test.
//!
//! ```text
//! if v0 { v1 = Add(v2, 1); v2 = v1 }        v1 = Add(v2, 1); v2 = Select(v0, v1, v2)
//! ```
//! Where both arms compute something, a test for overflow in one does not stand in the way: it is excused if the other is taken.

use rustc_hash::FxHashMap;

use super::effects::UseCounts;
use crate::assigned::Assigned;
use crate::build::{Builder, Emit};
use crate::program::{BlockId, Function, Statement};
use crate::value::{Binary, Class, Operand, Rvalue, Unary, Var};
use crate::visit;

/// The operations that may be done in vain, in both arms together.
const MAX_SPECULATED: usize = 4;

/// Only in a block this short do breaks become nested branches, which keeps the nesting shallow.
const MAX_BLOCK: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Candidates {
    /// Only choices of one integer, such as a minimum. The vectoriser does better with any other branch as it is.
    Integers,
    All,
}

struct Selector {
    uses: UseCounts,
    scope: Candidates,
}

pub fn run(function: &mut Function, scope: Candidates) {
    let selector = Selector { uses: UseCounts::of(function), scope };
    function.rewrite(|b, mut statement| {
        if let Statement::Block(label, body) = &mut statement
            && visit::is_within(body, MAX_BLOCK)
        {
            selector.merge_exits(b, *label, body);
            if nest_exits(*label, body) {
                return b.body.append(body);
            }
        }
        b.emit(statement);
    });
    let mut reached = FxHashMap::default();
    Assigned::new(function).pass(&function.body, &mut |statement, assigned| {
        let branch = std::slice::from_ref(statement);
        if matches!(statement, Statement::If(..)) && visit::is_within(branch, 4 * MAX_SPECULATED) {
            reached.insert(std::ptr::from_ref(statement), assigned.among(branch));
        }
    });
    let mut branches = Vec::new();
    visit::walk(&function.body, &mut |statement| {
        if let Statement::If(..) = statement {
            branches.push(reached.remove(&std::ptr::from_ref(statement)));
        }
    });
    function.edit(|b, body| selector.body(b, body, &mut branches.into_iter()));
}

/// Moves what follows a conditional break into the branch's other arm. Returns whether no break to the block is left.
fn nest_exits(label: BlockId, body: &mut Vec<Statement>) -> bool {
    let is_exit = |statement: &Statement| matches!(statement, Statement::Break(to) if *to == label);
    body.pop_if(|last| is_exit(last));
    let exits = |statement: &Statement| visit::any(std::slice::from_ref(statement), &is_exit);
    let Some(position) = body.iter().position(exits) else { return true };
    let mut rest = body.split_off(position + 1);
    if let Statement::If(_, then, otherwise) = &mut body[position] {
        let jumps = |arm: &[Statement]| arm.last().is_some_and(Statement::is_jump);
        if jumps(then) && !jumps(otherwise) {
            otherwise.append(&mut rest);
        } else if jumps(otherwise) && !jumps(then) {
            then.append(&mut rest);
        }
        if rest.is_empty() {
            return nest_exits(label, then) & nest_exits(label, otherwise);
        }
    }
    body.append(&mut rest);
    false
}

impl Selector {
    /// Joins tests that leave a block one after another, with nothing between them but cheap arithmetic.
    fn merge_exits(&self, b: &mut Builder<'_>, label: BlockId, body: &mut Vec<Statement>) {
        // A guard keeps its tests apart, for the loop around it to take one by one.
        if visit::any(body, &|statement| matches!(statement, Statement::For(_))) {
            return;
        }
        b.rewrite(body, |b, statement| {
            let is_cheap = |each: &&Statement| {
                matches!(each, Statement::Let(var, _) if self.uses.is_fixed(*var))
                    && cost(b.function, each).is_some()
            };
            let between = b.body.iter().rev().take(MAX_SPECULATED).take_while(is_cheap).count();
            let earlier = b.body.len().checked_sub(between + 1);
            if let Some((second, to)) = statement.as_break_unless()
                && let Some((first, first_to)) = earlier.and_then(|at| b.body[at].as_break_unless())
                && (to, first_to) == (label, label)
            {
                b.body.remove(b.body.len() - between - 1);
                let both = b.binary(Binary::And, first, second);
                return b.break_unless(both, label);
            }
            b.emit(statement);
        });
    }

    /// `branches` gives, for each branch in turn that is short, which of its variables have a value before it.
    fn body(
        &self,
        b: &mut Builder<'_>,
        body: &mut Vec<Statement>,
        branches: &mut impl Iterator<Item = Option<Vec<Var>>>,
    ) {
        b.rewrite(body, |b, mut statement| {
            let earlier = if let Statement::If(..) = statement { branches.next().flatten() } else { None };
            statement.bodies_mut().for_each(|inner| self.body(b, inner, branches));
            match &statement {
                Statement::If(condition, then, otherwise)
                    if let Some(earlier) = earlier
                        && self.pays(b.function, then, otherwise) =>
                {
                    let condition = b.compute(Rvalue::Copy(*condition));
                    let [first, second] = [(then, true), (otherwise, false)]
                        .map(|(arm, answer)| self.speculate(b, arm, condition, answer));
                    let mut vars: Vec<Var> = first.keys().chain(second.keys()).copied().collect();
                    vars.sort_unstable();
                    vars.dedup();
                    let mut choose = |var: &Var| {
                        let kept = earlier.contains(var).then_some(Operand::Var(*var));
                        match [&first, &second].map(|arm| arm.get(var).copied().or(kept)) {
                            [Some(then), Some(otherwise)] => b.select(condition, then, otherwise),
                            [then, otherwise] => then.or(otherwise).expect("an arm assigns it"),
                        }
                    };
                    let chosen: Vec<_> = vars.iter().map(&mut choose).collect();
                    b.assign(&vars, &chosen);
                }
                _ => b.emit(statement),
            }
        });
    }

    fn pays(&self, function: &Function, then: &[Statement], otherwise: &[Statement]) -> bool {
        let is_choice = self.scope == Candidates::All && !then.is_empty() && !otherwise.is_empty();
        let is_excused = |statement: &Statement| {
            is_choice
                && matches!(statement, Statement::Check(Rvalue::Binary(op, ..), _) if op.is_test() && op.family().is_some())
        };
        let arms = || then.iter().chain(otherwise).filter(|statement| !is_excused(statement));
        let Some(work) = arms().map(|statement| cost(function, statement)).sum::<Option<usize>>() else {
            return false;
        };
        let mut chosen = arms().filter_map(|statement| match *statement {
            Statement::Let(var, _) if !self.uses.is_fixed(var) => Some(var),
            _ => None,
        });
        match (self.scope, chosen.next()) {
            (Candidates::All, _) => work <= MAX_SPECULATED && chosen.count() < MAX_SPECULATED,
            (Candidates::Integers, Some(first)) => {
                work <= 2 && function.class(first) == Class::Int && chosen.all(|var| var == first)
            }
            (Candidates::Integers, None) => false,
        }
    }

    /// Emits an arm without its assignments to other variables, and gives the values that those would get.
    fn speculate(
        &self,
        b: &mut Builder<'_>,
        arm: &[Statement],
        condition: Operand,
        answer: bool,
    ) -> FxHashMap<Var, Operand> {
        let mut assigned = FxHashMap::default();
        for statement in arm {
            let mut statement = statement.clone();
            statement.operands_mut(|operand, usage| {
                if let Some(&value) =
                    operand.var().and_then(|var| assigned.get(&var)).filter(|_| usage.reads())
                {
                    *operand = value;
                }
            });
            let (var, value) = match statement {
                Statement::Let(var, value) => (var, value),
                Statement::Check(test, failure) => {
                    let is_other_arm = if answer { Binary::Equal } else { Binary::NotEqual };
                    let excuse = Statement::Check(Rvalue::Binary(is_other_arm, condition, 0.into()), failure);
                    let holds = b.compute(test);
                    b.emit(Statement::If(holds, Vec::new(), vec![excuse]));
                    continue;
                }
                _ => unreachable!("the arm has only computations and checks"),
            };
            if self.uses.is_fixed(var) {
                b.emit(Statement::Let(var, value));
            } else {
                assigned.insert(var, b.compute(value));
            }
        }
        assigned
    }
}

/// The operations that a statement takes, if it is quick and can run whatever the condition.
fn cost(function: &Function, statement: &Statement) -> Option<usize> {
    let Statement::Let(var, value) = statement else { return None };
    match value {
        _ if !matches!(function.class(*var), Class::Int | Class::F64 | Class::F32) => None,
        Rvalue::Copy(_) => Some(0),
        // An array that may be null comes out of a `Present`, which is refused above.
        Rvalue::Extent(..) => Some(1),
        Rvalue::Binary(op, ..) if op.is_division() || *op == Binary::FloatDivide => None,
        Rvalue::Unary(Unary::Sqrt, _) => None,
        Rvalue::Unary(..) | Rvalue::Binary(..) | Rvalue::Select(..) if !value.is_call() => Some(1),
        _ => None,
    }
}
