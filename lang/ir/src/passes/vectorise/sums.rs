//! Takes float sums out of the branches that they are made under, so that the serial part has none to mispredict.
//!
//! ```text
//! if c { sum += x }        term = -0.0; if c { term = x }; sum += term
//! ```
//! Adding -0.0 changes no float, not even the sign of a zero.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::build::{Builder, Emit};
use crate::program::Statement;
use crate::value::{Binary, Class, Operand, Rvalue, Var};
use crate::visit;

/// The sums that now end a loop's body.
pub struct Lifted {
    pub count: usize,
    /// A flag that is set in each iteration that has a term for any of them.
    pub has_terms: Var,
}

struct Lifter<'a> {
    mentions: FxHashMap<Var, u32>,
    locals: &'a mut FxHashSet<Var>,
    has_terms: Var,
    before: Vec<Statement>,
    after: Vec<Statement>,
}

pub fn lift(b: &mut Builder<'_>, body: &mut Vec<Statement>, locals: &mut FxHashSet<Var>) -> Option<Lifted> {
    let mut mentions = FxHashMap::default();
    visit::walk_variables(body, |var, _| *mentions.entry(var).or_default() += 1);
    let has_terms = b.function.variable(Class::Int);
    let mut lifter = Lifter { mentions, locals, has_terms, before: Vec::new(), after: Vec::new() };
    lifter.inside(b, body);
    let Lifter { before, after, .. } = lifter;
    let count = after.len();
    (count > 0).then(|| {
        locals.insert(has_terms);
        body.splice(..0, before.into_iter().chain([Statement::Let(has_terms, Rvalue::Copy(0.into()))]));
        body.extend(after);
        Lifted { count, has_terms }
    })
}

impl Lifter<'_> {
    fn inside(&mut self, b: &mut Builder<'_>, body: &mut [Statement]) {
        for inner in body.iter_mut().filter(|statement| !statement.is_loop()).flat_map(Statement::bodies_mut)
        {
            self.inside(b, inner);
            b.rewrite(inner, |b, statement| self.statement(b, statement));
        }
    }

    fn statement(&mut self, b: &mut Builder<'_>, statement: Statement) {
        if let Statement::Let(sum, Rvalue::Copy(Operand::Var(next))) = statement
            && let Some(&Statement::Let(result, Rvalue::Binary(op, old, value))) = b.body.last()
            && matches!(op, Binary::FloatAdd | Binary::FloatSubtract)
            && (result, old) == (next, sum.into())
            && [sum, next].iter().all(|var| self.mentions[var] == 2)
            && !self.locals.contains(&sum)
            && self.locals.contains(&next)
        {
            let (class, zero) = (b.function.class(sum), if op == Binary::FloatAdd { -0.0 } else { 0.0 });
            let zero = if class == Class::F64 { Operand::f64(zero) } else { Operand::f32(zero as f32) };
            let term = b.function.variable(class);
            self.locals.insert(term);
            b.body.pop();
            b.assign(&[term, self.has_terms], &[value, 1.into()]);
            self.before.push(Statement::Let(term, Rvalue::Copy(zero)));
            return self.after.push(Statement::Let(sum, Rvalue::Binary(op, old, term.into())));
        }
        b.emit(statement);
    }
}
