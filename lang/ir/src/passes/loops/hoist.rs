//! Moves out of every loop what is the same on each turn and safe to do early: arithmetic, array headers,
//! constants, and making an array unshared. A run of tests on such values becomes one test.

use crate::passes::effects::{Census, Effects};
use crate::program::{Function, Statement};
use crate::value::{Binary, Unary, Value};

struct Hoister<'a> {
    function: &'a mut Function,
    census: &'a Census,
    effects: Effects,
    hoisted: &'a mut Vec<Statement>,
}

pub fn run(function: &mut Function) {
    let census = Census::of(function);
    let mut body = std::mem::take(&mut function.body);
    descend(function, &mut body, &census);
    function.body = body;
}

/// Inner loops come first, so that what leaves one can leave the next too.
fn descend(function: &mut Function, body: &mut Vec<Statement>, census: &Census) {
    for mut statement in std::mem::take(body) {
        statement.bodies_mut().for_each(|inner| descend(function, inner, census));
        if statement.is_loop() {
            let effects = Effects::of(std::slice::from_mut(&mut statement));
            let mut hoister = Hoister { function, census, effects, hoisted: body };
            statement.bodies_mut().for_each(|inner| hoister.body(inner, true));
        }
        body.push(statement);
    }
}

impl Hoister<'_> {
    /// `is_usual` says that a whole turn of the loop passes through these statements.
    fn body(&mut self, body: &mut Vec<Statement>, is_usual: bool) {
        // The position of a test of something still, after which nothing has had an effect.
        let mut still_test: Option<usize> = None;
        for mut statement in std::mem::take(body) {
            if let Some((condition, label)) = statement.as_break_unless()
                && let Some(first) = still_test.map(|position| &mut body[position])
                && let Some((earlier, _)) = first.as_break_unless().filter(|&(_, to)| to == label)
            {
                if self.effects.leaves_alone(condition) {
                    let both =
                        self.function.compute(self.hoisted, Value::Binary(Binary::And, earlier, condition));
                    *first = Statement::break_unless(both, label);
                    continue;
                }
            } else if let Some((condition, _)) = statement.as_break_unless() {
                still_test = self.effects.leaves_alone(condition).then_some(body.len());
            } else if !matches!(statement, Statement::Let(var, _) if self.census.is_fixed(var)) {
                still_test = None;
            }
            match &mut statement {
                Statement::Let(var, value)
                    if self.census.is_fixed(*var)
                        && value.is_speculable()
                        && (is_usual || is_cheap(value))
                        && self.effects.is_invariant(value) =>
                {
                    self.effects.changed.remove(var);
                    self.hoisted.push(statement);
                    continue;
                }
                // A write that is made only sometimes stays, or a large array might be copied for nothing.
                Statement::Unshare(array, _) if is_usual && self.effects.keeps_unshared(*array) => {
                    self.hoisted.push(statement);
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

fn is_cheap(value: &Value) -> bool {
    use Binary::{Atan2, FloatFloorDivide, FloatPower, FloatRemainder, Hypot};
    use Unary::{Cos, Exp, Log, Log2, Sin, Tan};
    !matches!(
        value,
        Value::Unary(Exp | Log | Log2 | Sin | Cos | Tan, _)
            | Value::Binary(FloatFloorDivide | FloatRemainder | FloatPower | Atan2 | Hypot, ..)
    )
}
