//! Finds the variables that outlive an iteration and yet need no order: reductions, and values of the last iteration.
//!
//! A float sum is not among them, since its result depends on the order.

use rustc_hash::FxHashSet;

use crate::interval::Interval;
use crate::passes::effects::Effects;
use crate::passes::simplify::ReadRanges;
use crate::program::{Function, Statement};
use crate::value::{Binary, Cell, Class, Operand, Rvalue, Unary, Var};
use crate::visit::{self, Use};

#[derive(Clone, Default)]
pub struct Recurrences {
    pub reductions: Vec<Reduction>,
    pub delays: Vec<Delay>,
}

/// A variable that is only ever combined with other values by one associative and commutative operation. Each lane
/// keeps a partial result, and those are combined after the loop.
#[derive(Clone)]
pub struct Reduction {
    pub var: Var,
    pub op: Binary,
    /// The variable, and the temporaries through which its value passes.
    pub web: FxHashSet<Var>,
    /// What a sum is checked to fit in, if it is checked.
    pub checked: Option<Cell>,
    /// All that one iteration can add to a sum. It is unbounded if an inner loop adds.
    pub per_iteration: Interval,
    /// All that any one step can add.
    pub per_step: Interval,
}

/// A variable that each iteration sets to `source`, and reads only before that: lane `n` sees lane `n - 1`'s.
#[derive(Clone, Copy)]
pub struct Delay {
    pub var: Var,
    pub source: Operand,
}

impl Recurrences {
    pub fn find(
        body: &[Statement],
        effects: &Effects,
        locals: &FxHashSet<Var>,
        function: &Function,
        ranges: &ReadRanges,
    ) -> Recurrences {
        let mut carried: Vec<Var> =
            effects.changed.keys().copied().filter(|var| !locals.contains(var)).collect();
        carried.retain(|&var| function.class(var) != Class::Object);
        carried.sort_unstable();
        let mut found = Recurrences::default();
        for var in carried {
            match reduction(var, body, locals, ranges) {
                Some(reduction) => found.reductions.push(reduction),
                None => found.delays.extend(delay(var, body)),
            }
        }
        found
    }

    pub fn covers(&self, var: Var) -> bool {
        self.reduction_of(var).is_some() || self.delays.iter().any(|delay| delay.var == var)
    }

    pub fn reduction_of(&self, var: Var) -> Option<&Reduction> {
        self.reductions.iter().find(|reduction| reduction.web.contains(&var))
    }

    pub fn without(&self, serial: &FxHashSet<Var>) -> Recurrences {
        let mut kept = self.clone();
        kept.reductions.retain(|reduction| !serial.contains(&reduction.var));
        kept.delays.retain(|delay| !serial.contains(&delay.var));
        kept
    }
}

impl Reduction {
    pub fn is_sum(&self) -> bool {
        self.op == Binary::WrappingAdd
    }

    pub fn holds(&self, operand: Operand) -> bool {
        operand.var().is_some_and(|var| self.web.contains(&var))
    }

    /// Takes note of one statement. `None` if it uses the web in some other way.
    fn visit(&mut self, statement: &Statement, in_loop: bool, ranges: &ReadRanges) -> Option<()> {
        let mut mentions = false;
        statement.variables(|var, _| mentions |= self.web.contains(&var));
        match *statement {
            _ if !mentions => {}
            Statement::Let(_, Rvalue::Copy(a)) if self.holds(a) => {}
            Statement::Let(_, Rvalue::Select(condition, a, b))
                if !self.holds(condition) && self.holds(a) && self.holds(b) => {}
            Statement::Let(_, Rvalue::Binary(op, a, b)) if self.holds(a) != self.holds(b) => {
                self.step(op, self.holds(a), ranges.of(if self.holds(a) { b } else { a }), in_loop)?;
            }
            Statement::Check(Rvalue::Binary(Binary::AddFits | Binary::SubtractFits, a, b), _)
                if self.holds(a) != self.holds(b) =>
            {
                self.checked.get_or_insert(Cell::I64);
            }
            Statement::Check(Rvalue::Unary(Unary::Fits(Cell::I32), a), _) if self.holds(a) => {
                self.checked = Some(Cell::I32)
            }
            _ => return None,
        }
        statement
            .bodies()
            .flatten()
            .try_for_each(|inner| self.visit(inner, in_loop || statement.is_loop(), ranges))
    }

    fn step(&mut self, op: Binary, is_on_left: bool, operand: Interval, in_loop: bool) -> Option<()> {
        use Binary::*;
        let (op, added) = match op {
            Add | WrappingAdd => (WrappingAdd, operand),
            Subtract | WrappingSubtract if is_on_left => {
                (WrappingAdd, Interval::of_binary(Subtract, Interval::point(0), operand))
            }
            Min | Max | FloatMin | FloatMax | And | Or | Xor => (op, operand),
            _ => return None,
        };
        let added = added.union(Interval::point(0));
        self.per_step = self.per_step.union(added);
        self.per_iteration =
            if in_loop { Interval::FULL } else { Interval::of_binary(Add, self.per_iteration, added) };
        let earlier = std::mem::replace(&mut self.op, op);
        (earlier == op || earlier == UNKNOWN).then_some(())
    }
}

/// Stands for the operation until a step shows it.
const UNKNOWN: Binary = Binary::Splice;

fn reduction(
    var: Var,
    body: &[Statement],
    locals: &FxHashSet<Var>,
    ranges: &ReadRanges,
) -> Option<Reduction> {
    let mut web = FxHashSet::from_iter([var]);
    // A variable of an inner loop can be read before the statement that brings it into the web.
    for _ in 0..2 {
        visit::walk(body, &mut |statement| {
            if let Statement::Let(result, value) = statement
                && !value.all_operands(|operand| operand.var().is_none_or(|read| !web.contains(&read)))
            {
                web.insert(*result);
            }
        });
    }
    if web.iter().any(|each| *each != var && !locals.contains(each)) {
        return None;
    }
    let nothing = Interval::point(0);
    let mut reduction =
        Reduction { var, op: UNKNOWN, web, checked: None, per_iteration: nothing, per_step: nothing };
    body.iter().try_for_each(|statement| reduction.visit(statement, false, ranges))?;
    // The web has to be closed: nothing outside it may be computed from it.
    let escapes = |statement: &Statement| matches!(statement, Statement::Let(result, value) if !reduction.web.contains(result) && !value.all_operands(|operand| !reduction.holds(operand)));
    // A reduction's own checks stand in only for those of its steps.
    let (mut steps, mut is_covered) = (FxHashSet::default(), true);
    visit::walk(body, &mut |statement| {
        if let Statement::Let(_, Rvalue::Binary(op, a, b)) = *statement {
            steps.extend(op.family().map(|(.., fits)| Rvalue::Binary(fits, a, b)));
        }
    });
    visit::walk(body, &mut |statement| {
        if let Statement::Check(test @ Rvalue::Binary(_, a, b), _) = *statement {
            is_covered &= !(reduction.holds(a) || reduction.holds(b)) || steps.contains(&test);
        }
    });
    let is_sound = reduction.op != UNKNOWN
        && is_covered
        && (reduction.is_sum() || reduction.checked.is_none())
        && !visit::any(body, &escapes);
    is_sound.then_some(reduction)
}

fn delay(var: Var, body: &[Statement]) -> Option<Delay> {
    let count = |statements: &[Statement], of: Operand, counts: fn(Use) -> bool| {
        let mut count = 0;
        visit::walk_variables(statements, |each, usage| {
            count += usize::from(Some(each) == of.var() && counts(usage))
        });
        count
    };
    let first = first_mention(var, body)?;
    let (position, source) = body.iter().enumerate().find_map(|(position, statement)| match *statement {
        Statement::Let(to, Rvalue::Copy(source)) if to == var => Some((position, source)),
        _ => None,
    })?;
    let is_simple = count(body, var.into(), Use::changes) == 1
        && count(&body[position..], var.into(), Use::reads) == 0
        && count(&body[first..], source, Use::changes) == 0;
    is_simple.then_some(Delay { var, source })
}

/// The position of the first statement that mentions a variable, at any depth.
pub fn first_mention(var: Var, body: &[Statement]) -> Option<usize> {
    body.iter().position(|statement| {
        let mut mentions = false;
        visit::walk_variables(std::slice::from_ref(statement), |each, _| mentions |= each == var);
        mentions
    })
}
