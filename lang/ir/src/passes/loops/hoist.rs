//! Moves out of every loop what is the same on each iteration and safe to do early: arithmetic, array headers,
//! constants, and making an array unshared. A run of tests on such values becomes one test.
//!
//! ```text
//! for v1 in 0..v0 {         v2 = Extent(v9, 0)
//!     v2 = Extent(v9, 0)    unshare v9
//!     unshare v9            for v1 in 0..v0 {
//!     v9[v1] = v2               v9[v1] = v2
//! }                         }
//! ```

use crate::build::{Builder, Emit};
use crate::passes::effects::{Effects, UseCounts};
use crate::program::{Function, Statement};
use crate::value::Binary;

struct Hoister<'a, 'f> {
    /// Emits before the loop.
    preheader: &'a mut Builder<'f>,
    uses: &'a UseCounts,
    effects: Effects,
}

/// Inner loops come first, so that what leaves one can leave the next too.
pub fn run(function: &mut Function) {
    let uses = UseCounts::of(function);
    function.rewrite(|preheader, mut statement| {
        if statement.is_loop() {
            let effects = Effects::of(std::slice::from_ref(&statement));
            let mut hoister = Hoister { preheader, uses: &uses, effects };
            statement.bodies_mut().for_each(|inner| hoister.body(inner, true));
        }
        preheader.emit(statement);
    });
}

impl Hoister<'_, '_> {
    /// `is_usual` says that a whole iteration of the loop passes through these statements.
    fn body(&mut self, body: &mut Vec<Statement>, is_usual: bool) {
        // Index of the last loop-invariant branch, if nothing since has had an effect.
        let mut invariant_branch: Option<usize> = None;
        for mut statement in std::mem::take(body) {
            if let Some((condition, label)) = statement.as_break_unless()
                && let Some(first) = invariant_branch.map(|position| &mut body[position])
                && let Some((earlier, _)) = first.as_break_unless().filter(|&(_, to)| to == label)
            {
                if self.effects.keeps(condition) {
                    let both = self.preheader.binary(Binary::And, earlier, condition);
                    *first = Statement::break_unless(both, label);
                    continue;
                }
            } else if let Some((condition, _)) = statement.as_break_unless() {
                invariant_branch = self.effects.keeps(condition).then_some(body.len());
            } else if !matches!(statement, Statement::Let(var, _) if self.uses.is_fixed(var)) {
                invariant_branch = None;
            }
            match &mut statement {
                Statement::Let(var, value)
                    if self.uses.is_fixed(*var)
                        && value.is_speculable()
                        && (is_usual || !value.is_call())
                        && self.effects.is_invariant(value) =>
                {
                    self.effects.changed.remove(var);
                    self.preheader.emit(statement);
                    continue;
                }
                // A write that is made only sometimes stays, or a large array might be copied for nothing.
                Statement::Unshare(array, _) if is_usual && self.effects.keeps_unshared(*array) => {
                    self.preheader.emit(statement);
                    continue;
                }
                Statement::If(..) | Statement::Block(..) => {
                    statement.bodies_mut().for_each(|inner| self.body(inner, false))
                }
                _ => {}
            }
            body.push(statement);
        }
    }
}
