//! The loop optimiser, which Cranelift lacks.
//!
//! Vectors reorder no operation within a turn, and a sum is still taken one turn after another, so results are the
//! same to the last bit. The loop as it was takes the turns that are left over, or all of them if its accesses turn
//! out to overlap.

mod affine;
mod dependence;
mod hoist;
mod plan;
mod vectorise;
mod version;
mod widen;

use self::plan::Plan;
use super::effects::Census;
use super::tidy;
use crate::program::{For, Function, Statement, Static};
use crate::visit;

pub fn run(function: &mut Function, statics: &[Static], has_kernels: bool) {
    if !visit::any(&function.body, &Statement::is_loop) {
        return;
    }
    hoist::run(function);
    rewrite_innermost(function, &version::rewrite);
    tidy(function, statics);
    rewrite_innermost(function, &|function, census, counted, out| {
        let mut whole = Statement::For(Box::new(counted.clone()));
        if let Some(plan) = Plan::new(function, census, &counted, &mut whole)
            && let wide = has_kernels.then(|| widen::emit(&plan, function, out)).flatten()
            && let Some(rest) = wide.or_else(|| vectorise::emit(&plan, function, out))
            && let Statement::For(remainder) = &mut whole
        {
            remainder.start = rest;
        }
        out.push(whole);
    });
    tidy(function, statics);
    hoist::run(function);
}

/// Replaces a counted loop with the statements that it appends.
type Rewrite<'a> = &'a dyn Fn(&mut Function, &Census, For, &mut Vec<Statement>);

/// Rewrites each counted loop that has no loop inside it.
fn rewrite_innermost(function: &mut Function, rewrite: Rewrite<'_>) {
    fn descend(function: &mut Function, census: &Census, body: &mut Vec<Statement>, rewrite: Rewrite<'_>) {
        for mut statement in std::mem::take(body) {
            match statement {
                Statement::For(counted) if !visit::any(&counted.body, &Statement::is_loop) => {
                    rewrite(function, census, *counted, body);
                }
                _ => {
                    statement.bodies_mut().for_each(|inner| descend(function, census, inner, rewrite));
                    body.push(statement);
                }
            }
        }
    }
    let census = Census::of(function);
    let mut body = std::mem::take(&mut function.body);
    descend(function, &census, &mut body, rewrite);
    function.body = body;
}
