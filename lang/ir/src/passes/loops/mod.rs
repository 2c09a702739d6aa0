//! The loop optimiser, which Cranelift lacks.
//!
//! Vectors reorder no operation within a iteration, and a sum is invariant taken one iteration after another, so results are the
//! same to the last bit. The loop as it was takes the iterations that are left over, or all of them if its accesses iteration
//! out to overlap.

mod candidate;
mod dependence;
mod hoist;
mod induction;
mod vectorise;
mod version;
mod widen;

use self::candidate::Candidate;
use super::effects::UseCounts;
use super::{apply, tidy};
use crate::build::{Builder, Emit};
use crate::program::{For, Function, Statement, Statics};
use crate::{Target, visit};

pub fn run(function: &mut Function, statics: &Statics, target: Target) {
    if !visit::any(&function.body, &Statement::is_loop) {
        return;
    }
    apply(function, "hoist", hoist::run);
    apply(function, "version", |function| rewrite_innermost(function, version::rewrite));
    tidy(function, statics);
    let aliases = dependence::recycled_arrays(function);
    let vectorise = |b: &mut Builder<'_>, uses: &UseCounts, mut counted: For| {
        if let Some(candidate) = Candidate::new(b.function, uses, &aliases, &counted)
            && let wide = (target == Target::Avx2).then(|| widen::emit(&candidate, b)).flatten()
            && let Some(rest) = wide.or_else(|| vectorise::emit(&candidate, b))
        {
            counted.start = rest;
        }
        b.emit(Statement::For(Box::new(counted)));
    };
    apply(function, "vectorise", |function| rewrite_innermost(function, vectorise));
    tidy(function, statics);
    apply(function, "hoist", hoist::run);
}

/// Replaces each counted loop that has no loop inside it with what `step` emits.
fn rewrite_innermost(function: &mut Function, step: impl Fn(&mut Builder<'_>, &UseCounts, For)) {
    let uses = UseCounts::of(function);
    function.rewrite(|b, statement| match statement {
        Statement::For(counted) if !visit::any(&counted.body, &Statement::is_loop) => {
            step(b, &uses, *counted)
        }
        _ => b.emit(statement),
    });
}
