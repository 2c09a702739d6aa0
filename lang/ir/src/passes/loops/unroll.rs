//! Writes out the iterations of a short loop with constant bounds, so that its indexes and tables fold away.
//!
//! ```text
//! for k in 0..2 { s += W[k] * x }        s += W[0] * x; s += W[1] * x
//! ```

use spmd_abi::Site;

use crate::Verdict;
use crate::build::{Builder, Emit};
use crate::passes::effects::UseCounts;
use crate::program::{For, Function, LoopRole, MAX_UNROLLED, Statement};
use crate::value::{Address, Operand, Rvalue};
use crate::visit;

/// The limit for a loop that reads a constant table, as a lattice's 19 or 27 directions do.
const MAX_TABLE_ITERATIONS: i64 = 27;

/// Limits on the result, in statements. In another loop, unrolling may let that one be vectorised.
const ALONE: usize = 100;
const IN_LOOP: usize = 2400;

/// Returns whether it has unrolled any.
pub fn run(function: &mut Function, verdicts: &mut Vec<(Site, Verdict)>) -> bool {
    let uses = UseCounts::of(function);
    function.edit(|b, body| unroll_in(b, body, ALONE, &uses, verdicts))
}

fn unroll_in(
    b: &mut Builder<'_>,
    body: &mut Vec<Statement>,
    limit: usize,
    uses: &UseCounts,
    verdicts: &mut Vec<(Site, Verdict)>,
) -> bool {
    let mut has_unrolled = false;
    b.rewrite(body, |b, mut statement| {
        let inner_limit = if statement.is_loop() { IN_LOOP } else { limit };
        // The counts know nothing of what is unrolled inside, whose new variables are all local.
        let (first_new, locals) = (
            b.function.variables.len(),
            match &statement {
                Statement::For(counted) if iterations(counted).is_some() => {
                    Some(uses.local_to(std::slice::from_ref(&statement)))
                }
                _ => None,
            },
        );
        statement
            .bodies_mut()
            .for_each(|inner| has_unrolled |= unroll_in(b, inner, inner_limit, uses, verdicts));
        let (Statement::For(counted), Some(mut locals)) = (&mut statement, locals) else {
            return b.emit(statement);
        };
        let (Some(values), LoopRole::Source(_) | LoopRole::Generated(_)) =
            (iterations(counted), counted.role)
        else {
            return b.emit(statement);
        };
        let is_heavy = |inner: &Statement| {
            inner.is_loop() || matches!(inner, Statement::Call(_) | Statement::Allocate(_))
        };
        if !visit::is_within(&counted.body, limit / values.len().max(1))
            || visit::any(&counted.body, &is_heavy)
        {
            return b.emit(statement);
        }
        locals.extend(b.function.variables.keys().skip(first_new));
        counted.body.retain(|inner| !matches!(inner, Statement::Poll(_)));
        counted.body.insert(0, Statement::Unreachable);
        for value in values {
            counted.body[0] = Statement::Let(counted.variable, Rvalue::Copy(value.into()));
            let copy = b.duplicate_with(&counted.body, &locals);
            b.body.extend(copy);
        }
        has_unrolled = true;
        if let LoopRole::Source(site) = counted.role {
            verdicts.push((site, Verdict::Unrolled));
        }
    });
    has_unrolled
}

/// The values of the loop's variable, if they are few enough.
fn iterations(counted: &For) -> Option<Vec<i64>> {
    let (start, end, step) = (counted.start.int()?, counted.end.int()?, counted.step.int()?);
    let values = std::iter::successors(Some(start), |value| value.checked_add(step));
    let values = values.take_while(|&value| if step > 0 { value < end } else { value > end });
    let values: Vec<i64> = values.take(MAX_TABLE_ITERATIONS as usize + 1).collect();
    let reads_table = |statement: &Statement| matches!(statement.access(), Some((&Address { array: Operand::Static(_), index, .. }, _)) if index == counted.variable.into());
    let count = values.len() as i64;
    (count <= MAX_UNROLLED || (count <= MAX_TABLE_ITERATIONS && visit::any(&counted.body, &reads_table)))
        .then_some(values)
}
