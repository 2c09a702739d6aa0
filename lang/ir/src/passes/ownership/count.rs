//! Inserts retains and releases, walking backwards with the set of owners that are still needed.
//!
//! Each early exit releases what is live there, which for many owners and many exits would be quadratic. Such a
//! function keeps [`roots`], and an exit releases ranges of them.

use std::collections::BTreeSet;

use cranelift_entity::PrimaryMap;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::borrow::Borrows;
use super::owners::Owners;
use super::roots;
use crate::program::{BlockId, Function, Statement};
use crate::value::{Class, Rvalue, Var};
use crate::visit::{self, Use};

/// Owners, by their numbers.
type Live = FixedBitSet;

/// So many are always released one by one.
const FEW_OWNERS: usize = 16;

/// Without roots a function may have this many releases in longer rows, and one more for each of its statements.
const SPARE_RELEASES: usize = 500;

struct RefCounter<'a> {
    classes: &'a PrimaryMap<Var, Class>,
    borrows: &'a Borrows,
    owners: &'a Owners,
    keeps_roots: bool,
    /// How many more releases may stand in long rows. `None` once there have been too many.
    budget: Option<usize>,
    /// The `inout` parameters that hold objects, which every return hands back.
    returned: Vec<Var>,
    /// What is live after each enclosing block.
    targets: FxHashMap<BlockId, Live>,
}

/// What one statement does with objects.
#[derive(Default)]
struct Demands {
    defined: SmallVec<[Var; 2]>,
    /// Owners that have to hold their objects throughout.
    needed: SmallVec<[Var; 4]>,
    /// One for each reference that it keeps, from an owner or not.
    kept: SmallVec<[Var; 4]>,
}

pub fn run(function: &mut Function, borrows: &Borrows, keeps_roots: bool) {
    let owners = Owners::new(function, borrows);
    if !keeps_roots {
        let uncounted = if owners.count() > FEW_OWNERS { function.body.clone() } else { Vec::new() };
        if count(function, borrows, &owners, false) {
            return;
        }
        function.body = uncounted;
    }
    count(function, borrows, &owners, true);
    roots::finish(function, &owners);
}

/// Returns whether the releases have fitted the budget. If not, the body is of no more use.
fn count(function: &mut Function, borrows: &Borrows, owners: &Owners, keeps_roots: bool) -> bool {
    let mut counter = RefCounter {
        classes: &function.variables,
        borrows,
        owners,
        keeps_roots,
        budget: Some(SPARE_RELEASES + visit::size(&function.body)),
        returned: function.inouts().filter(|&var| owners.contains(var)).collect(),
        targets: FxHashMap::default(),
    };
    let (mut live, mut passed) = (owners.empty_set(), owners.empty_set());
    let parameters = function.parameters.iter().filter(|&&(var, _)| owners.contains(var));
    passed.extend(parameters.map(|&(var, _)| owners.number(var)));
    counter.body(&mut function.body, &mut live);
    counter.release_on_entry(&mut function.body, &passed, &live);
    counter.budget.is_some()
}

impl RefCounter<'_> {
    /// Releases what is live on the way into a body but not needed by it. A body that ends the process need not.
    fn release_on_entry(&mut self, body: &mut Vec<Statement>, held: &Live, needed: &Live) {
        let escapes = |statement: &Statement| matches!(statement, Statement::Break(_) | Statement::Return(_));
        if self.keeps_roots
            || !matches!(body.last(), Some(Statement::Unreachable))
            || visit::any(body, &escapes)
        {
            body.splice(..0, self.releases(held, needed));
        }
    }

    /// Releases the owners that are held and not needed.
    fn releases(&mut self, held: &Live, needed: &Live) -> Vec<Statement> {
        let count = held.difference_count(needed);
        if count > FEW_OWNERS {
            if self.keeps_roots {
                return roots::release(held, needed);
            }
            self.budget = self.budget.and_then(|budget| budget.checked_sub(count));
            if self.budget.is_none() {
                return Vec::new();
            }
        }
        held.difference(needed).map(|number| Statement::Release(self.owners.var(number))).collect()
    }

    /// Turns what is live after the body into what is live before it.
    fn body(&mut self, body: &mut Vec<Statement>, live: &mut Live) {
        let mut reversed = Vec::with_capacity(body.len());
        while let Some(mut statement) = body.pop() {
            match &mut statement {
                Statement::If(_, then, otherwise) => {
                    let mut other_live = live.clone();
                    self.body(then, live);
                    self.body(otherwise, &mut other_live);
                    let either = &*live | &other_live;
                    self.release_on_entry(then, &either, live);
                    self.release_on_entry(otherwise, &either, &other_live);
                    *live = either;
                }
                Statement::Block(label, inner) => {
                    self.targets.insert(*label, live.clone());
                    self.body(inner, live);
                    self.targets.remove(label);
                }
                Statement::Loop(_) | Statement::For(_) => {
                    let after = live.clone();
                    self.flow(std::slice::from_ref(&statement), live);
                    if matches!(statement, Statement::For(_)) {
                        reversed.extend(self.releases(live, &after));
                    }
                    for inner in statement.bodies_mut() {
                        let mut inner_live = live.clone();
                        self.body(inner, &mut inner_live);
                        self.release_on_entry(inner, live, &inner_live);
                    }
                }
                Statement::Break(label) => live.clone_from(&self.targets[label]),
                Statement::Let(var, value)
                    if self.owners.contains(*var)
                        && (!live.contains(self.owners.number(*var))
                            || *value == Rvalue::Copy((*var).into())) =>
                {
                    continue;
                }
                _ => {
                    self.simple(statement, live, &mut reversed);
                    continue;
                }
            }
            reversed.push(statement);
        }
        reversed.reverse();
        *body = reversed;
    }

    fn simple(&self, statement: Statement, live: &mut Live, reversed: &mut Vec<Statement>) {
        let Demands { defined, needed, kept } = self.demands(&statement);
        if statement.is_jump() {
            live.clear();
        }
        let number = |var| self.owners.number(var);
        let mut released: BTreeSet<Var> = defined.iter().copied().filter(|&var| !live[number(var)]).collect();
        defined.iter().for_each(|&var| live.remove(number(var)));
        released.extend(needed.iter().filter(|&&var| !live.put(number(var))));
        // An owner that is not needed again moves into one of the places that keep it.
        let (retained, moved): (Vec<Var>, Vec<Var>) =
            kept.into_iter().partition(|&var| !self.owners.contains(var) || live.put(number(var)));
        if let Statement::Return(_) = statement {
            // Nothing runs after a return, and all that it hands out has its own reference by then.
            reversed.push(statement);
            reversed.extend(released.into_iter().map(Statement::Release));
        } else {
            reversed.extend(released.into_iter().map(Statement::Release));
            let (before, after) = match self.keeps_roots {
                true => roots::around(&statement, &moved, &defined, self.owners),
                false => Default::default(),
            };
            reversed.extend(after);
            if let Statement::Let(var, value) = statement
                && self.owners.contains(var)
                && !matches!(value, Rvalue::Copy(_) | Rvalue::Present(_))
            {
                reversed.push(Statement::Retain(var.into()));
            }
            reversed.push(statement);
            reversed.extend(before.into_iter().rev());
        }
        reversed.extend(retained.into_iter().map(|var| Statement::Retain(var.into())));
    }

    /// Liveness alone. One pass over a loop is enough: a second iteration reads nothing that the first does not.
    fn flow(&mut self, body: &[Statement], live: &mut Live) {
        for statement in body.iter().rev() {
            match statement {
                Statement::If(_, then, otherwise) => {
                    let mut other_live = live.clone();
                    self.flow(then, live);
                    self.flow(otherwise, &mut other_live);
                    live.union_with(&other_live);
                }
                Statement::Block(label, inner) => {
                    self.targets.insert(*label, live.clone());
                    self.flow(inner, live);
                }
                Statement::Loop(inner) => {
                    live.clear();
                    self.flow(inner, live);
                }
                Statement::For(counted) => {
                    let mut iteration = self.owners.empty_set();
                    self.flow(&counted.body, &mut iteration);
                    live.union_with(&iteration);
                }
                Statement::Break(label) => live.clone_from(&self.targets[label]),
                _ => {
                    let Demands { defined, needed, kept } = self.demands(statement);
                    if statement.is_jump() {
                        live.clear();
                    }
                    defined.into_iter().for_each(|var| live.remove(self.owners.number(var)));
                    let read = needed.into_iter().chain(kept).filter(|&var| self.owners.contains(var));
                    live.extend(read.map(|var| self.owners.number(var)));
                }
            }
        }
    }

    fn demands(&self, statement: &Statement) -> Demands {
        let mut demands = Demands::default();
        let is_borrowing = matches!(*statement, Statement::Let(var, _) if self.borrows.contains_key(&var));
        statement.variables(|var, usage| {
            if self.classes[var] != Class::Object {
                return;
            }
            let is_kept = usage == Use::Consume && !is_borrowing;
            if is_kept {
                demands.kept.push(var);
            }
            match self.borrows.get(&var) {
                Some(owner) if usage != Use::Define => demands.needed.extend(*owner),
                None if usage == Use::Define => demands.defined.push(var),
                None if !is_kept => demands.needed.push(var),
                _ => {}
            }
        });
        if let Statement::Return(_) = statement {
            demands.kept.extend(self.returned.iter().copied());
        }
        demands
    }
}
