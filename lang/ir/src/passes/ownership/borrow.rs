//! Finds the variables that need no reference of their own.
//!
//! In `rows[i][j]` the row is kept alive by `rows`, as long as nothing changes `rows` or gives it away before
//! the row's last use. Counting it would cost two atomic operations for each element that is read.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use spmd_abi::Passing;

use crate::passes::effects::UseCounts;
use crate::program::{Function, Statement};
use crate::value::{Class, Operand, Rvalue, Var};
use crate::visit::Use;

/// For each borrowing variable, the owner that has to outlive it; `None` if the caller or the rank holds it.
pub type Borrows = FxHashMap<Var, Option<Var>>;

/// The statements of a function, numbered in the order of the text.
#[derive(Default)]
struct Lifetimes {
    now: usize,
    lives: FxHashMap<Var, Lifetime>,
    /// Variables that are read out of something, in order, each with its source and whether it is a plain copy.
    candidates: Vec<(Var, Option<Operand>, bool)>,
    /// The open loops: where each began, and the older variables that are read in it.
    loops: Vec<(usize, Vec<Var>)>,
}

#[derive(Default)]
struct Lifetime {
    start: usize,
    end: usize,
    /// Where it is changed or given away, in order.
    disturbances: Vec<usize>,
    is_kept: bool,
}

pub fn find(function: &Function) -> Borrows {
    let uses = UseCounts::of(function);
    let mut lifetimes = Lifetimes::default();
    lifetimes.body(&function.body, &function.variables);
    let lent = function.parameters.iter().filter(|(_, passing)| *passing == Passing::Borrowed);
    let mut borrows: Borrows = lent.map(|&(var, _)| (var, None)).collect();
    for &(var, source, is_copy) in lifetimes.candidates.iter().filter(|(var, ..)| uses.is_fixed(*var)) {
        let owner = source
            .and_then(Operand::var)
            .and_then(|source| borrows.get(&source).copied().unwrap_or(Some(source)));
        let life = &lifetimes.lives[&var];
        let is_safe = owner.is_none_or(|owner| {
            let disturbances = &lifetimes.lives[&owner].disturbances;
            let next = disturbances.get(disturbances.partition_point(|&at| at <= life.start));
            // A copy that is kept had better be a move.
            next.is_none_or(|&at| at > life.end) && !(is_copy && life.is_kept)
        });
        if is_safe {
            borrows.insert(var, owner);
        }
    }
    borrows
}

/// Whether the statement only marks an object as present. It keeps nothing unless its result is kept.
pub fn is_pin(statement: &Statement) -> bool {
    matches!(statement, Statement::Let(_, Rvalue::Present(_)))
}

impl Lifetimes {
    fn body(&mut self, body: &[Statement], classes: &PrimaryMap<Var, Class>) {
        for statement in body {
            self.now += 1;
            if let Statement::Let(var, value) = *statement
                && classes[var] == Class::Object
            {
                self.candidates.push(match value {
                    Rvalue::Copy(source) | Rvalue::Present(source) => (var, Some(source), true),
                    Rvalue::Load(address) => (var, Some(address.array), false),
                    Rvalue::Capture(closure, _) => (var, Some(closure), false),
                    _ => (var, None, false),
                });
            }
            statement.variables(|var, usage| {
                if classes[var] == Class::Object {
                    self.mention(var, usage);
                }
            });
            if statement.is_loop() {
                self.loops.push((self.now, Vec::new()));
            }
            statement.bodies().for_each(|inner| self.body(inner, classes));
            if let Some((_, read)) = self.loops.pop_if(|_| statement.is_loop()) {
                read.into_iter().for_each(|var| self.lives.entry(var).or_default().end = self.now);
            }
        }
    }

    fn mention(&mut self, var: Var, usage: Use) {
        let life = self.lives.entry(var).or_default();
        life.end = self.now;
        life.is_kept |= usage == Use::Consume;
        if usage == Use::Define {
            life.start = self.now;
        }
        if usage == Use::Consume || usage.changes() {
            life.disturbances.push(self.now);
        }
        // A variable from before a loop is needed until that loop ends.
        if let Some((_, read)) = self.loops.iter_mut().find(|(start, _)| *start > life.start) {
            read.push(var);
        }
    }
}
