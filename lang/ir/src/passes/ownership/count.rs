//! Inserts retains and releases, walking backwards with the set of owners that are still needed.

use std::collections::BTreeSet;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spmd_abi::Passing;

use super::borrow::Borrows;
use super::roots;
use crate::program::{BlockId, Function, Statement};
use crate::value::{Class, Rvalue, Var};
use crate::visit::{self, Use};

type Live = BTreeSet<Var>;

/// So many are sooner copied than sorted into those that a statement mentions and the rest.
const FEW_OWNERS: usize = 8;

struct RefCounter<'a> {
    classes: &'a PrimaryMap<Var, Class>,
    borrows: &'a Borrows,
    keeps_roots: bool,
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
    let objects = function.parameters.iter().filter(|&&(var, _)| function.variables[var] == Class::Object);
    let returned =
        objects.clone().filter(|(_, passing)| *passing == Passing::Inout).map(|&(var, _)| var).collect();
    let owned = objects.filter(|(_, passing)| *passing != Passing::Borrowed).map(|&(var, _)| var).collect();
    let mut counter = RefCounter {
        classes: &function.variables,
        borrows,
        keeps_roots,
        returned,
        targets: FxHashMap::default(),
    };
    let mut live = Live::new();
    counter.body(&mut function.body, &mut live);
    counter.release_on_entry(&mut function.body, &owned, &live);
}

impl RefCounter<'_> {
    /// Releases what is live on the way into a body but not needed by it. A body that ends the process need not.
    fn release_on_entry(&self, body: &mut Vec<Statement>, held: &Live, needed: &Live) {
        let escapes = |statement: &Statement| matches!(statement, Statement::Break(_) | Statement::Return(_));
        if self.keeps_roots
            || !matches!(body.last(), Some(Statement::Unreachable))
            || visit::any(body, &escapes)
        {
            body.splice(..0, held.difference(needed).map(|&var| Statement::Release(var)));
        }
    }

    /// Turns what is live after the body into what is live before it.
    fn body(&mut self, body: &mut Vec<Statement>, live: &mut Live) {
        let mut reversed = Vec::with_capacity(body.len());
        while let Some(mut statement) = body.pop() {
            let outside = self.set_aside(&statement, live);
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
                        reversed.extend(live.difference(&after).map(|&var| Statement::Release(var)));
                    }
                    for inner in statement.bodies_mut() {
                        let mut inner_live = live.clone();
                        self.body(inner, &mut inner_live);
                        self.release_on_entry(inner, live, &inner_live);
                    }
                }
                Statement::Break(label) => live.clone_from(&self.targets[label]),
                Statement::Let(var, value)
                    if self.is_owner(*var)
                        && (!live.contains(var) || *value == Rvalue::Copy((*var).into())) =>
                {
                    continue;
                }
                _ => {
                    self.simple(statement, live, &mut reversed);
                    continue;
                }
            }
            reversed.push(statement);
            if let Some(outside) = outside {
                let inside = std::mem::replace(live, outside);
                live.extend(inside);
            }
        }
        reversed.reverse();
        *body = reversed;
    }

    /// Takes out the owners that merely stay live across a branch or a loop, or each would copy them all.
    fn set_aside(&self, statement: &Statement, live: &mut Live) -> Option<Live> {
        if live.len() <= FEW_OWNERS || statement.bodies().next().is_none() || visit::leaves(statement) {
            return None;
        }
        let mut outside = std::mem::take(live);
        visit::walk(std::slice::from_ref(statement), &mut |inner| {
            let Demands { defined, needed, kept } = self.demands(inner);
            live.extend(defined.into_iter().chain(needed).chain(kept).filter(|var| outside.remove(var)));
        });
        Some(outside)
    }

    fn simple(&self, statement: Statement, live: &mut Live, reversed: &mut Vec<Statement>) {
        let Demands { defined, needed, kept } = self.demands(&statement);
        if statement.is_jump() {
            live.clear();
        }
        let mut released: Live = defined.iter().copied().filter(|var| !live.remove(var)).collect();
        released.extend(needed.iter().filter(|&&var| live.insert(var)));
        // An owner that is not needed again moves into one of the places that keep it.
        let (retained, moved): (Vec<Var>, Vec<Var>) =
            kept.into_iter().partition(|&var| !self.is_owner(var) || !live.insert(var));
        if let Statement::Return(_) = statement {
            // Nothing runs after a return, and all that it hands out has its own reference by then.
            reversed.push(statement);
            reversed.extend(released.into_iter().map(Statement::Release));
        } else {
            reversed.extend(released.into_iter().map(Statement::Release));
            let (before, after) = match self.keeps_roots {
                true => roots::around(&statement, &moved, &defined, self.classes),
                false => Default::default(),
            };
            reversed.extend(after);
            if let Statement::Let(var, value) = statement
                && self.is_owner(var)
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
                    live.extend(other_live);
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
                    let mut iteration = Live::new();
                    self.flow(&counted.body, &mut iteration);
                    live.extend(iteration);
                }
                Statement::Break(label) => live.clone_from(&self.targets[label]),
                _ => {
                    let Demands { defined, needed, kept } = self.demands(statement);
                    if statement.is_jump() {
                        live.clear();
                    }
                    for var in &defined {
                        live.remove(var);
                    }
                    live.extend(needed.into_iter().chain(kept).filter(|&var| self.is_owner(var)));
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

    fn is_owner(&self, var: Var) -> bool {
        self.classes[var] == Class::Object && !self.borrows.contains_key(&var)
    }
}
