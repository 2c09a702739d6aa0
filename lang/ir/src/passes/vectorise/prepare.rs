//! Brings the parallel part of a loop into the few forms that a group can write: computations, stores, checks that
//! bail out, and control flow that stays inside.

use rustc_hash::{FxHashMap, FxHashSet};
use spmd_abi::{Check, Site};

use super::recurrence::{Recurrences, first_mention};
use super::shape::{Shapes, Uniformity};
use super::slice::{Serial, blocks_in, is_exit};
use super::{Attempt, Setback};
use crate::Obstacle;
use crate::build::{Builder, Emit};
use crate::interval::Interval;
use crate::passes::InlinableFunctions;
use crate::passes::outline::suits_leaf;
use crate::passes::simplify::ReadRanges;
use crate::passes::{inline, select, tidy};
use crate::program::{
    Argument, BlockId, Call, Callee, CheckFailure, For, Function, FunctionId, LoopRole, MathFunctions,
    Statement, Statics,
};
use crate::value::{Binary, Operand, Rvalue, Var};
use crate::visit;

/// The code of the elementary functions, ready to be written out in a loop.
pub struct MathLibrary {
    ids: MathFunctions,
    bodies: FxHashMap<FunctionId, (Function, ReadRanges)>,
}

impl MathLibrary {
    pub fn new(ids: &MathFunctions, prepared: &InlinableFunctions, statics: &Statics) -> MathLibrary {
        let used = ids.0.values().filter_map(|id| Some((id, prepared.get(id)?.as_ref()?)));
        let bodies = used.map(|(id, function)| {
            let mut function = function.clone();
            select::run(&mut function, select::Candidates::All);
            let ranges = tidy(&mut function, statics);
            (*id, (function, ranges))
        });
        MathLibrary { ids: ids.clone(), bodies: bodies.collect() }
    }
}

/// A body without the checked copies of its inner loops. A failing guard then breaks to no block, and so bails out.
pub fn without_fallbacks(body: &[Statement]) -> Vec<Statement> {
    let mut kept: Vec<Statement> = Vec::new();
    for statement in body {
        if let Statement::For(counted) = statement
            && counted.role == LoopRole::Fallback
            && let Some(Statement::Block(checked, fast)) =
                kept.pop_if(|last| matches!(last, Statement::Block(..)))
        {
            // Its end leads to the checked copy too.
            let falls_through = !fast.last().is_some_and(Statement::is_jump);
            kept.extend(fast.into_iter().chain(falls_through.then_some(Statement::Break(checked))));
            break;
        }
        kept.push(match statement {
            Statement::If(condition, then, otherwise) => {
                Statement::If(*condition, without_fallbacks(then), without_fallbacks(otherwise))
            }
            Statement::Block(block, inner) => Statement::Block(*block, without_fallbacks(inner)),
            Statement::Loop(inner) => Statement::Loop(without_fallbacks(inner)),
            Statement::For(counted) => {
                Statement::For(Box::new(For { body: without_fallbacks(&counted.body), ..**counted }))
            }
            _ => statement.clone(),
        });
    }
    kept
}

pub fn prepare(
    b: &mut Builder<'_>,
    mut body: Vec<Statement>,
    serial: &mut Serial,
    recurrences: &Recurrences,
    library: &MathLibrary,
    ranges: &mut ReadRanges,
) -> Attempt<Vec<Statement>> {
    if visit::any(&serial.body, &|statement| !suits_leaf(b.function, statement)) {
        return Err(Setback::Final(Obstacle::Carried));
    }
    for delay in &recurrences.delays {
        let earlier = b.function.variable_like(b.function.describe(delay.var));
        ranges.include(earlier, ranges.of(delay.var.into()));
        let first = first_mention(delay.var, &body).expect("the body assigns it");
        body.retain(|statement| !matches!(*statement, Statement::Let(var, _) if var == delay.var));
        visit::rename(&mut body, |var| if var == delay.var { earlier } else { var });
        if first_mention(earlier, &body).is_some() {
            body.insert(
                first,
                Statement::Let(earlier, Rvalue::Binary(Binary::Splice, delay.var.into(), delay.source)),
            );
        }
    }
    if serial.probe.is_none()
        && let Some((probe, statements)) = probe(b, serial, ranges)
    {
        body.extend(statements);
        serial.probe = Some(probe);
    }
    b.rewrite_all(&mut body, &mut |b, statement| match statement {
        // A reduction makes its own checks, on the partial results.
        Statement::Check(condition, _)
            if !condition.all_operands(|operand| {
                operand.var().and_then(|var| recurrences.reduction_of(var)).is_none()
            }) => {}
        Statement::Let(var, value) if let Some(id) = library.ids.of(&value, b.function) => {
            let (callee, callee_ranges) = &library.bodies[&id];
            let mut arguments = Vec::new();
            value.operands(|operand| arguments.push(Argument::Borrowed(operand)));
            let call =
                Call { callee: Callee::Function(id), arguments, results: vec![var], site: Site::INHERITED };
            inline::expand(b, &call, callee, |old, new| ranges.include(new, callee_ranges.of(old.into())));
        }
        _ => b.emit(statement),
    });
    let blocks = blocks_in(&body);
    match exits_to_checks(b, &mut body, &blocks) {
        true => Err(Setback::Final(Obstacle::Short)),
        false => Ok(body),
    }
}

/// Replaces each branch that leaves the loop, or takes a rare path through a call, with a check that no lane takes it.
/// Returns whether the list itself is such a path.
fn exits_to_checks(b: &mut Builder<'_>, body: &mut Vec<Statement>, blocks: &FxHashSet<BlockId>) -> bool {
    let ends = |statement: &Statement| is_exit(statement, blocks) || matches!(statement, Statement::Call(_));
    if let Some(end) = body.iter().position(ends) {
        let kept = body[..end].iter().rposition(visit::leaves).map_or(0, |last| last + 1);
        body.splice(kept.., [bail_unless(Rvalue::Copy(0.into()))]);
        if kept == 0 {
            return true;
        }
    }
    b.rewrite(body, |b, mut statement| {
        let mut exits = [false; 2];
        for (inner, exits) in statement.bodies_mut().zip(&mut exits) {
            *exits = exits_to_checks(b, inner, blocks);
        }
        match (statement, exits) {
            (Statement::If(condition, then, _), [false, true]) => {
                b.emit(bail_unless(Rvalue::Copy(condition)));
                b.body.extend(then);
            }
            (Statement::If(condition, _, otherwise), [true, false]) => {
                b.emit(bail_unless(Rvalue::Binary(Binary::Equal, condition, 0.into())));
                b.body.extend(otherwise);
            }
            (statement, _) => b.emit(statement),
        }
    });
    false
}

/// The failure is never reported.
fn bail_unless(condition: Rvalue) -> Statement {
    Statement::Check(
        condition,
        Box::new(CheckFailure { check: Check::NoValue, values: Vec::new(), site: Site::INHERITED }),
    )
}

/// Statements that find whether the serial part would do anything for a lane, if no earlier lane of the group did.
/// A search for a maximum, say, then skips the serial part of nearly every group.
fn probe(
    b: &mut Builder<'_>,
    Serial { body: serial, locals, .. }: &Serial,
    ranges: &mut ReadRanges,
) -> Option<(Var, Vec<Statement>)> {
    let mut temporaries = FxHashMap::default();
    visit::walk(serial, &mut |statement| {
        if let Statement::Let(var, value) = *statement {
            let is_pure = locals.contains(&var)
                && value.is_speculable()
                && !matches!(value, Rvalue::Copy(_) | Rvalue::Extent(..) | Rvalue::Capacity(_));
            temporaries.entry(var).and_modify(|is_temporary| *is_temporary = false).or_insert(is_pure);
        }
    });
    let (flag, end) = (b.function.variable(crate::value::Class::Int), b.function.label());
    let mut body = serial.to_vec();
    if serial.is_empty() || cut_at_effects(&mut body, &temporaries, flag, end) {
        return None;
    }
    ranges.include(flag, Interval::BOOL);
    let body = b.duplicate(&[Statement::Block(end, body)], |function, var| {
        if temporaries.get(&var) != Some(&true) {
            return var;
        }
        let twin = function.variable(function.class(var));
        ranges.include(twin, ranges.of(var.into()));
        twin
    });
    Some((flag, [Statement::Let(flag, Rvalue::Copy(0.into()))].into_iter().chain(body).collect()))
}

/// Ends each path at its first effect, by setting the flag. Returns whether every path has one.
fn cut_at_effects(
    body: &mut Vec<Statement>,
    temporaries: &FxHashMap<Var, bool>,
    flag: Var,
    end: BlockId,
) -> bool {
    let is_effect = |statement: &Statement| match statement {
        Statement::Let(var, _) => !temporaries[var],
        _ => !matches!(statement, Statement::If(..) | Statement::Block(..) | Statement::Break(_)),
    };
    let first = body.iter().position(is_effect);
    let is_certain = first.is_some_and(|first| !visit::any_leaves(&body[..first]));
    body.truncate(first.unwrap_or(body.len()));
    body.iter_mut()
        .flat_map(Statement::bodies_mut)
        .for_each(|inner| _ = cut_at_effects(inner, temporaries, flag, end));
    if first.is_some() {
        body.extend([Statement::Let(flag, Rvalue::Copy(1.into())), Statement::Break(end)]);
    }
    is_certain
}

/// Turns each inner counted loop whose bounds differ between lanes into one with a test. Returns whether there was one.
pub fn uncount_divergent_loops(
    b: &mut Builder<'_>,
    body: &mut Vec<Statement>,
    shapes: &Shapes,
    ranges: &mut ReadRanges,
) -> Attempt<bool> {
    let (mut has_changed, mut is_refused) = (false, false);
    b.rewrite_all(body, &mut |b, statement| match statement {
        Statement::For(counted)
            if [counted.start, counted.end, counted.step]
                .iter()
                .any(|&bound| shapes.of_operand(bound) != Uniformity::Uniform) =>
        {
            let For { variable, start, end, step, body, .. } = *counted;
            (has_changed, is_refused) = (true, is_refused || !matches!(step, Operand::Int(1 | -1)));
            let (after, limit) = (b.function.label(), b.declare(Rvalue::Copy(end)));
            b.assign(&[variable], &[start]);
            let (iteration, (goes_on, next)) = b.nested(|b| {
                let (low, high) = if step == Operand::Int(1) { (variable, limit) } else { (limit, variable) };
                let goes_on = b.declare(Rvalue::Binary(Binary::Less, low.into(), high.into()));
                b.break_unless(goes_on.into(), after);
                b.body.extend(body);
                let next = b.declare(Rvalue::Binary(Binary::WrappingAdd, variable.into(), step));
                b.assign(&[variable], &[next.into()]);
                (goes_on, next)
            });
            ranges.include(goes_on, Interval::BOOL);
            [variable, limit, next]
                .into_iter()
                .for_each(|var| ranges.include(var, ranges.of(start).union(ranges.of(end))));
            b.emit(Statement::Block(after, vec![Statement::Loop(iteration)]));
        }
        _ => b.emit(statement),
    });
    if is_refused { Err(Setback::Final(Obstacle::Irregular)) } else { Ok(has_changed) }
}
