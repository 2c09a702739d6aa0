//! Splits a loop's body into what can run in lanes and what has to follow it, for one lane after another.
//!
//! ```text
//! x = f(a[i])                 in lanes:       x = f(a[i]); c = x > 0
//! if x > 0 { sum += x }       for each lane:  if c { sum += x }
//! ```
//! A statement is serial if it mentions a serial variable, or runs under a serial condition, and what it changes is
//! then serial too. Branches on other conditions appear in both parts.

use rustc_hash::FxHashSet;

use crate::passes::effects::Effects;
use crate::program::{BlockId, Statement};
use crate::value::{Operand, Var};
use crate::visit::{self, Use};

/// The serial part of a loop's body.
#[derive(Default)]
pub struct Serial {
    pub body: Vec<Statement>,
    /// The variables that it reads and the parallel part sets.
    pub inputs: Vec<Var>,
    /// A flag that the parallel part sets in each lane where this part does anything.
    pub probe: Option<Var>,
    /// The variables that nothing outside the loop mentions.
    pub locals: FxHashSet<Var>,
}

struct Slicer<'a> {
    effects: &'a Effects,
    serial: &'a mut FxHashSet<Var>,
    /// The blocks that lie in the body. A break to any other leaves the loop.
    blocks: FxHashSet<BlockId>,
    /// The blocks that end with a loop, so that leaving one skips nothing else.
    tight: FxHashSet<BlockId>,
    /// What serial statements have read so far. They run last, so a later statement that changes it has to wait.
    read_serially: FxHashSet<Var>,
    /// Whether a serial statement so far may end the rank. What follows may be safe only because that one has not.
    may_have_failed: bool,
}

/// Gives the parallel part and the serial one, or `None` if nothing is gained or a serial statement leaves the loop.
pub fn slice(
    body: &[Statement],
    effects: &Effects,
    locals: &FxHashSet<Var>,
    serial: &mut FxHashSet<Var>,
) -> Option<(Vec<Statement>, Serial)> {
    visit::walk(body, &mut |statement| {
        if let Statement::Unshare(array, _) | Statement::Grow(array, _) = *statement {
            serial.insert(array);
        }
    });
    if serial.is_empty() {
        return Some((body.to_vec(), Serial::default()));
    }
    let mut tight = FxHashSet::default();
    visit::walk(body, &mut |statement| {
        if let Statement::Block(block, inner) = statement
            && inner.last().is_some_and(Statement::is_loop)
        {
            tight.insert(*block);
        }
    });
    let mut slicer = Slicer {
        effects,
        serial,
        blocks: blocks_in(body),
        tight,
        read_serially: FxHashSet::default(),
        may_have_failed: false,
    };
    let (parallel, body) = loop {
        let known = slicer.serial.len();
        slicer.read_serially.clear();
        slicer.may_have_failed = false;
        let (parallel, serial, _) = slicer.split(body, false);
        if slicer.serial.len() == known {
            break (parallel, serial);
        }
    };
    let is_work = |statement: &Statement| match statement {
        Statement::Let(..) => statement.access().is_none(),
        _ => matches!(statement, Statement::Store(..)),
    };
    let is_outweighed = visit::any(&body, &Statement::is_loop) && !visit::any(&parallel, &Statement::is_loop);
    if is_outweighed
        || visit::any(&body, &|statement| is_exit(statement, &slicer.blocks))
        || !visit::any(&parallel, &is_work)
    {
        return None;
    }
    let set_in_parallel = Effects::of(&parallel).changed;
    let mut inputs = Vec::new();
    visit::walk_variables(&body, |var, _| {
        inputs.extend((locals.contains(&var) && set_in_parallel.contains_key(&var)).then_some(var))
    });
    inputs.sort_unstable();
    inputs.dedup();
    Some((parallel, Serial { body, inputs, probe: None, locals: locals.clone() }))
}

pub fn blocks_in(body: &[Statement]) -> FxHashSet<BlockId> {
    let mut blocks = FxHashSet::default();
    visit::walk(body, &mut |statement| {
        if let Statement::Block(block, _) = statement {
            blocks.insert(*block);
        }
    });
    blocks
}

/// Whether a statement leaves the loop whose body has these blocks.
pub fn is_exit(statement: &Statement, blocks: &FxHashSet<BlockId>) -> bool {
    match statement {
        Statement::Break(block) => !blocks.contains(block),
        _ => statement.is_jump(),
    }
}

/// Whether every path through some statements leaves the loop.
pub fn always_exits(body: &[Statement], blocks: &FxHashSet<BlockId>) -> bool {
    body.split_last().is_some_and(|(last, before)| is_exit(last, blocks) && !visit::any_leaves(before))
}

impl Slicer<'_> {
    /// Gives the two parts, and whether a serial statement may break out of the list, which makes the rest serial.
    fn split(&mut self, body: &[Statement], mut is_forced: bool) -> (Vec<Statement>, Vec<Statement>, bool) {
        let (mut parallel, mut serial) = (Vec::new(), Vec::new());
        for statement in body {
            if is_forced || self.is_serial(statement) {
                self.mark(statement);
                is_forced |= visit::leaves(statement);
                serial.push(statement.clone());
                continue;
            }
            match statement {
                Statement::If(condition, then, otherwise) => {
                    is_forced |= self.branch(*condition, [then, otherwise], &mut parallel, &mut serial)
                }
                Statement::Block(block, inner) => {
                    let (inner_parallel, inner_serial, breaks) = self.split(inner, false);
                    is_forced |= breaks && visit::leaves(statement);
                    parallel.push(Statement::Block(*block, inner_parallel));
                    serial.extend(Some(Statement::Block(*block, inner_serial)).filter(does_something));
                }
                Statement::Break(_) => {
                    parallel.push(statement.clone());
                    serial.push(statement.clone());
                }
                // Its serial twin would need each lane's way out of the loop.
                _ if statement.is_loop() && self.breaks_beyond(statement) => {
                    self.mark(statement);
                    is_forced = true;
                    serial.push(statement.clone());
                }
                _ => parallel.push(statement.clone()),
            }
        }
        (parallel, serial, is_forced)
    }

    fn branch(
        &mut self,
        condition: Operand,
        arms: [&Vec<Statement>; 2],
        parallel: &mut Vec<Statement>,
        serial: &mut Vec<Statement>,
    ) -> bool {
        let [then, otherwise] = arms.map(|arm| match arm.last() {
            // The group bails out here, so its serial part never comes this way.
            Some(last) if always_exits(arm, &self.blocks) => (vec![last.clone()], Vec::new(), false),
            _ => self.split(arm, false),
        });
        parallel.push(Statement::If(condition, then.0, otherwise.0));
        if let Some(twin) = Some(Statement::If(condition, then.1, otherwise.1)).filter(does_something) {
            // The arms have been split by now, so a change in one of them is found through the variable itself.
            if let Some(var) = condition.var()
                && !Effects::of(&parallel[parallel.len() - 1..]).keeps(condition)
            {
                self.serial.insert(var);
            }
            self.read_serially.extend(condition.var());
            serial.push(twin);
        }
        then.2 || otherwise.2
    }

    /// Whether a loop breaks to a block of the body that does not end with a loop.
    fn breaks_beyond(&self, statement: &Statement) -> bool {
        let (whole, mut targets) = (std::slice::from_ref(statement), FxHashSet::default());
        let own = blocks_in(whole);
        visit::walk(whole, &mut |inner| {
            if let Statement::Break(block) = inner
                && self.blocks.contains(block)
                && !own.contains(block)
            {
                targets.insert(*block);
            }
        });
        targets.iter().any(|block| !self.tight.contains(block))
    }

    fn is_serial(&self, statement: &Statement) -> bool {
        let is_risky = match statement {
            Statement::Let(_, value) => !value.is_speculable(),
            _ => statement.is_loop() || statement.access().is_some(),
        };
        let mut is_serial = self.may_have_failed && is_risky;
        let mut look = |var: Var, usage: Use| {
            is_serial |= self.serial.contains(&var) || (usage.changes() && self.read_serially.contains(&var));
        };
        if statement.is_loop() {
            visit::walk_variables(std::slice::from_ref(statement), &mut look);
        } else {
            statement.variables(&mut look);
        }
        is_serial
    }

    fn mark(&mut self, statement: &Statement) {
        let may_stop = |each: &Statement| matches!(each, Statement::Check(..) | Statement::Loop(_));
        self.may_have_failed |= visit::any(std::slice::from_ref(statement), &may_stop);
        visit::walk_variables(std::slice::from_ref(statement), |var, usage| {
            // The parallel part would have written an array for all lanes before the first of them read it.
            if usage.changes() || self.effects.changed.get(&var) == Some(&Use::Write) {
                self.serial.insert(var);
            }
            self.read_serially.insert(var);
        });
    }
}

fn does_something(statement: &Statement) -> bool {
    let is_control =
        |inner: &Statement| matches!(inner, Statement::If(..) | Statement::Block(..) | Statement::Break(_));
    visit::leaves(statement) || visit::any(std::slice::from_ref(statement), &|inner| !is_control(inner))
}
