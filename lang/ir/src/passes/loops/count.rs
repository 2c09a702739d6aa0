//! Turns a `while` that steps a variable towards a bound into a counted loop, which the other passes know more about.
//!
//! ```text
//! while i < n { …a[i]…; i += 2 }        for k in (i..n).by(2) { …a[k]…; i = k + 2 }
//! ```

use spmd_abi::Site;

use super::version::{MAX_NEST, fall_back};
use crate::build::{Builder, Emit};
use crate::passes::effects::{Effects, UseCounts};
use crate::program::{BlockId, For, Function, LoopRole, Statement};
use crate::value::{Binary, Class, Operand, Rvalue, Var};
use crate::visit;

struct Counting {
    counter: Var,
    bound: Operand,
    step: Operand,
    /// 1 if the counter rises, and -1 if it falls.
    direction: i64,
    includes_bound: bool,
    exit: BlockId,
    site: Site,
}

/// Returns whether any loop has become a counted one.
pub fn run(function: &mut Function) -> bool {
    let uses = UseCounts::of(function);
    function.edit(|b, body| count_in(b, body, &uses))
}

fn count_in(b: &mut Builder<'_>, body: &mut Vec<Statement>, uses: &UseCounts) -> bool {
    let mut has_changed = false;
    b.rewrite(body, |b, mut statement| {
        let counting = if let Statement::Loop(inner) = &statement { recognise(inner, uses) } else { None };
        let found = counting.map(|counting| (counting, statement.clone()));
        statement.bodies_mut().for_each(|inner| has_changed |= count_in(b, inner, uses));
        match (statement, found) {
            (Statement::Loop(inner), Some((counting, original))) => {
                has_changed = true;
                convert(b, inner, original, &counting, uses);
            }
            (statement, _) => b.emit(statement),
        }
    });
    has_changed
}

fn recognise(body: &[Statement], uses: &UseCounts) -> Option<Counting> {
    use Statement::{Let, Poll};
    let [
        Poll(site),
        Let(test, Rvalue::Binary(op, low, high)),
        leave,
        rest @ ..,
        Let(counter, Rvalue::Copy(next)),
    ] = body
    else {
        return None;
    };
    let (_, exit) = leave.as_break_unless().filter(|&(condition, _)| condition == (*test).into())?;
    let (direction, bound) = match Operand::Var(*counter) {
        _ if !matches!(op, Binary::Less | Binary::LessOrEqual) || !visit::is_within(body, MAX_NEST) => {
            return None;
        }
        counter if counter == *low => (1, *high),
        counter if counter == *high => (-1, *low),
        _ => return None,
    };
    let step = rest.iter().find_map(|statement| match *statement {
        Let(sum, Rvalue::Binary(Binary::Add, old, step))
            if (sum.into(), old) == (*next, (*counter).into()) && uses.is_fixed(sum) =>
        {
            Some(step)
        }
        _ => None,
    })?;
    let effects = Effects::of(body);
    let is_steady = effects.keeps(bound) && effects.keeps(step) && Effects::of(rest).keeps((*counter).into());
    let is_sensible = step.int().is_none_or(|step| step.signum() == direction);
    let includes_bound = *op == Binary::LessOrEqual;
    (is_steady && is_sensible).then_some(Counting {
        counter: *counter,
        bound,
        step,
        direction,
        includes_bound,
        exit,
        site: *site,
    })
}

fn convert(
    b: &mut Builder<'_>,
    mut body: Vec<Statement>,
    original: Statement,
    counting: &Counting,
    uses: &UseCounts,
) {
    let Counting { counter, bound, step, direction, includes_bound, exit, site } = *counting;
    let (done, checked, variable) = (b.function.label(), b.function.label(), b.function.variable(Class::Int));
    let advance = body.pop().expect("it ends by setting the counter");
    if let Statement::Let(_, test) = &mut body[1] {
        *test = Rvalue::Copy(1.into());
    }
    visit::rename(&mut body, |var| if var == counter { variable } else { var });
    body.push(advance);
    let is_certain = step.int().is_some() && !includes_bound;
    let (fast, ()) = b.nested(|b| {
        let (low, high) = if direction == 1 { (0.into(), step) } else { (step, 0.into()) };
        let beyond = if includes_bound { direction } else { 0 };
        let conditions =
            [Rvalue::Binary(Binary::Less, low, high), Rvalue::Binary(Binary::AddFits, bound, beyond.into())];
        for condition in conditions.into_iter().filter(|_| !is_certain) {
            let holds = b.compute(condition);
            b.break_unless(holds, checked);
        }
        let (start, end) = (b.compute(Rvalue::Copy(counter.into())), b.binary(Binary::Add, bound, beyond));
        b.emit(Statement::For(Box::new(For {
            variable,
            start,
            end,
            step,
            body,
            role: LoopRole::Source(site),
        })));
        b.emit(Statement::Break(exit));
    });
    if is_certain {
        return b.body.extend(fast);
    }
    fall_back(b, fast, [done, checked], original, uses);
}
