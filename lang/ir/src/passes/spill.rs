//! Keeps variables in memory where hundreds are live at once.
//!
//! ```text
//!                           v7 = scratch@8
//! v1 = Add(v1, v2)          v8 = Add(v7, v2)
//!                           scratch@8 = v8
//! ```
//! SSA form and register allocation cost the number of live values times the number of blocks, and few of so many
//! values would get a register anyway. A linear scan picks those that live longest. A small loop gets its variables
//! before it starts and puts them back afterwards, so it runs as it would in a short function.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use rustc_hash::{FxHashMap, FxHashSet};

use super::intervals::{self, LiveInterval};
use crate::build::{Builder, Emit};
use crate::program::{Function, Statement};
use crate::value::{Address, Cell, Class, Operand, Rvalue, Var};
use crate::visit::{self, Use};

/// The scalars that stay in variables at any one place.
const MAX_LIVE: usize = 128;

/// The statements in a small loop.
const SMALL_LOOP: usize = 400;

const SLOT_BYTES: u32 = 8;

struct Spiller {
    slots: FxHashMap<Var, Address>,
    /// The `inout` parameters among them, which a return reads without naming them.
    returned: Vec<Var>,
}

/// References have been counted by now, so an object is a plain word.
pub fn run(function: &mut Function) {
    if function.variables.len() <= MAX_LIVE {
        return;
    }
    let spilled = choose(function);
    if spilled.is_empty() {
        return;
    }
    let slots = place(function, &spilled);
    let returned = function.inouts().filter(|var| slots.contains_key(var)).collect();
    let spiller = Spiller { slots, returned };
    // The roots of the parameters have to stay first.
    let mut rest = function.body.split_off(function.rooting().len());
    function.edit(|b, body| {
        let stores = b.function.parameters.iter().filter_map(|(var, _)| spiller.store(*var, *var));
        body.extend(stores);
        spiller.body(b, &mut rest);
        body.append(&mut rest);
    });
}

fn is_small_loop(statement: &Statement) -> bool {
    let whole = std::slice::from_ref(statement);
    visit::is_within(whole, SMALL_LOOP) && visit::any(whole, &Statement::is_loop) && !visit::leaves(statement)
}

fn cell(class: Class) -> Option<Cell> {
    match class {
        Class::Int => Some(Cell::I64),
        Class::F64 => Some(Cell::F64),
        Class::F32 => Some(Cell::F32),
        Class::Object => Some(Cell::Object),
        Class::Vector(_) | Class::Mask(_) => None,
    }
}

/// Wherever too many intervals overlap, spills the one that ends last. The result is in the order of the starts.
fn choose(function: &Function) -> Vec<LiveInterval> {
    let mut counters = FxHashSet::default();
    visit::walk(&function.body, &mut |statement| {
        if let Statement::For(counted) = statement {
            counters.insert(counted.variable);
        }
    });
    let mut intervals = intervals::of(function, &is_small_loop);
    intervals.retain(|&LiveInterval { var, start, end }| {
        start < end && cell(function.class(var)).is_some() && !counters.contains(&var)
    });
    let (mut active, mut spilled) = (BTreeSet::new(), Vec::new());
    for (position, interval) in intervals.iter().enumerate() {
        while active.first().is_some_and(|&(end, _)| end <= interval.start) {
            active.pop_first();
        }
        active.insert((interval.end, position));
        if active.len() > MAX_LIVE {
            spilled.extend(active.pop_last().map(|(_, position)| position));
        }
    }
    spilled.sort_unstable();
    spilled.into_iter().map(|position| intervals[position]).collect()
}

/// Gives each variable a slot of the scratch bytes, which it shares with those whose intervals lie apart from its own.
fn place(function: &mut Function, spilled: &[LiveInterval]) -> FxHashMap<Var, Address> {
    function.scratch = function.scratch.next_multiple_of(SLOT_BYTES);
    let (mut slots, mut taken) = (FxHashMap::default(), BinaryHeap::new());
    for &LiveInterval { var, start, end } in spilled {
        let offset = match taken.peek() {
            Some(&Reverse((until, offset))) if until < start => {
                taken.pop();
                offset
            }
            _ => {
                function.scratch += SLOT_BYTES;
                function.scratch - SLOT_BYTES
            }
        };
        taken.push(Reverse((end, offset)));
        let cell = cell(function.class(var)).expect("only scalars are spilled");
        slots.insert(var, Address::scratch(cell, offset, Operand::Int(0)));
    }
    slots
}

impl Spiller {
    fn body(&self, b: &mut Builder<'_>, body: &mut Vec<Statement>) {
        b.rewrite(body, |b, mut statement| {
            let is_atomic = is_small_loop(&statement);
            // What stands for each spilled variable: the copy that is loaded, and the one that is to be stored.
            let (mut loaded, mut changed) = (FxHashMap::default(), BTreeMap::new());
            let mut replace = |inner: &mut Statement| {
                inner.operands_mut(|operand, usage| {
                    let Operand::Var(var) = operand else { return };
                    let Some(&slot) = self.slots.get(var) else { return };
                    // A loop may not get as far as its assignment, so it starts with the old value.
                    let copy = match usage == Use::Define && !is_atomic {
                        true => b.function.variable(slot.cell.class()),
                        false => *loaded.entry(*var).or_insert_with(|| b.declare(Rvalue::Load(slot))),
                    };
                    if usage.changes() {
                        changed.insert(*var, copy);
                    }
                    *var = copy;
                })
            };
            if is_atomic {
                visit::walk_mut(std::slice::from_mut(&mut statement), &mut replace);
            } else {
                replace(&mut statement);
                statement.bodies_mut().for_each(|inner| self.body(b, inner));
            }
            if let Statement::Return(_) = statement {
                self.returned
                    .iter()
                    .for_each(|var| b.emit(Statement::Let(*var, Rvalue::Load(self.slots[var]))));
            }
            b.emit(statement);
            b.body.extend(changed.into_iter().filter_map(|(var, copy)| self.store(var, copy)));
        });
    }

    fn store(&self, var: Var, value: Var) -> Option<Statement> {
        Some(Statement::Store(*self.slots.get(&var)?, value.into()))
    }
}
