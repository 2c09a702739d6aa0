//! The loop optimiser, which Cranelift lacks.

mod affine;
mod dependence;
mod hoist;
mod vectorise;
mod version;

use super::effects::Census;
use super::tidy;
use crate::program::{For, Function, Statement, Static};
use crate::visit;

pub fn run(function: &mut Function, statics: &[Static]) {
    if !visit::any(&function.body, &Statement::is_loop) {
        return;
    }
    hoist::run(function);
    rewrite_innermost(function, version::rewrite);
    tidy(function, statics);
    hoist::run(function);
    rewrite_innermost(function, vectorise::rewrite);
    tidy(function, statics);
}

/// Replaces a counted loop with the statements that it appends.
type Rewrite = fn(&mut Function, &Census, For, &mut Vec<Statement>);

/// Rewrites each counted loop that has no loop inside it.
fn rewrite_innermost(function: &mut Function, rewrite: Rewrite) {
    fn descend(function: &mut Function, census: &Census, body: &mut Vec<Statement>, rewrite: Rewrite) {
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
