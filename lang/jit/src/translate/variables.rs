//! Puts the IR's variables into SSA form as its structure is walked.
//!
//! Cranelift's own builder keeps a table of blocks for each variable, which is quadratic in a long function.
//! Here a variable that is assigned once is just its value, and the others are logged, so that a branch can be
//! undone and a join knows which of them differ.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_codegen::entity::SecondaryMap;
use spmd_ir::program::{Function, Statement};
use spmd_ir::value::Var;
use spmd_ir::visit;

use crate::machine::TargetMachine;

pub struct Variables<M: TargetMachine> {
    values: SecondaryMap<Var, Option<M::Value>>,
    assignments: SecondaryMap<Var, u32>,
    log: Vec<(Var, Option<M::Value>)>,
}

/// A block that is yet to be ended with a jump to a join, and what has been assigned on the way to it.
pub struct Edge<M: TargetMachine> {
    block: M::Block,
    assigned: BTreeMap<Var, M::Value>,
}

impl<M: TargetMachine> Variables<M> {
    pub fn new(function: &Function) -> Self {
        let mut assignments = SecondaryMap::<Var, u32>::new();
        function.parameters.iter().for_each(|&(var, _)| assignments[var] += 1);
        assigned_in(&function.body, |var| assignments[var] += 1);
        Variables { values: SecondaryMap::new(), assignments, log: Vec::new() }
    }

    pub fn get(&self, var: Var) -> M::Value {
        self.values[var].expect("the IR assigns a variable before it reads it")
    }

    pub fn set(&mut self, var: Var, value: M::Value) {
        let old = self.values[var].replace(value);
        if self.assignments[var] > 1 {
            self.log.push((var, old));
        }
    }

    pub fn mark(&self) -> usize {
        self.log.len()
    }

    pub fn undo(&mut self, mark: usize) {
        self.log.drain(mark..).rev().for_each(|(var, old)| self.values[var] = old);
    }

    pub fn edge(&self, block: M::Block, mark: usize) -> Edge<M> {
        Edge { block, assigned: self.log[mark..].iter().map(|&(var, _)| (var, self.get(var))).collect() }
    }

    /// Goes on where the edges meet, with the variables as they were at the mark plus what the edges assigned.
    pub fn join(&mut self, m: &mut M, mark: usize, edges: &[Edge<M>]) {
        self.undo(mark);
        let join = m.new_block(false);
        let (mut differing, mut arguments) = (Vec::new(), vec![Vec::new(); edges.len()]);
        let vars: BTreeSet<Var> = edges.iter().flat_map(|edge| edge.assigned.keys().copied()).collect();
        for var in vars {
            let incoming = edges.iter().map(|edge| edge.assigned.get(&var).copied().or(self.values[var]));
            // One that has no value on some path is not read again.
            let Some(incoming) = incoming.collect::<Option<Vec<M::Value>>>() else { continue };
            if incoming.iter().all(|&value| value == incoming[0]) {
                self.set(var, incoming[0]);
            } else {
                differing.push(var);
                arguments.iter_mut().zip(incoming).for_each(|(list, argument)| list.push(argument));
            }
        }
        for (edge, arguments) in edges.iter().zip(&arguments) {
            m.switch_to(edge.block);
            m.jump(join, arguments);
        }
        m.switch_to(join);
        differing.into_iter().zip(m.parameters(&arguments[0])).for_each(|(var, value)| self.set(var, value));
    }

    /// The variables that carry a value from one iteration of a loop to the next.
    pub fn carried(&self, body: &[Statement]) -> Vec<Var> {
        let mut carried = Vec::new();
        assigned_in(body, |var| carried.extend(self.values[var].map(|_| var)));
        carried.sort_unstable();
        carried.dedup();
        carried
    }
}

/// Visits each assignment. Writing an array's elements or its length leaves the pointer to it as it is.
fn assigned_in(body: &[Statement], mut visit: impl FnMut(Var)) {
    visit::walk(body, &mut |statement| match statement {
        Statement::Store(..) | Statement::StoreVector(..) | Statement::SetLength(..) => {}
        Statement::Take(var, _) => visit(*var),
        _ => statement.variables(|var, usage| {
            if usage.changes() {
                visit(var);
            }
        }),
    });
}
