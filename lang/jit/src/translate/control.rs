//! Branches, loops, checks and polls.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F64, I64};
use cranelift_codegen::ir::{self, Block};
use spmd_abi::{CHECK_VALUES, Context, Site};
use spmd_ir::program::{BlockId, CheckFailure, For, Statement};
use spmd_ir::value::{Operand, Rvalue, Var};

use super::variables::Edge;
use super::{Flow, Translator};
use crate::builder::{MEMORY, ins};
use crate::thunks::FEW_VALUES;

impl Translator<'_> {
    pub(super) fn conditional(
        &mut self,
        condition: Operand,
        then: &[Statement],
        otherwise: &[Statement],
    ) -> Flow {
        let condition = self.operand(condition);
        let blocks = [&then, &otherwise].map(|arm| match arm.last() {
            Some(Statement::Unreachable) => self.b.cold_block(),
            _ => self.b.new_block(),
        });
        self.b.branch(condition, blocks[0], blocks[1]);
        let (mark, mut edges) = (self.variables.mark(), Vec::new());
        for (block, arm) in blocks.into_iter().zip([then, otherwise]) {
            self.b.block = block;
            if self.body(arm) == Flow::Continues {
                edges.push(self.variables.edge(self.b.block, mark));
            }
            self.variables.undo(mark);
        }
        self.join(mark, &edges)
    }

    pub(super) fn block(&mut self, label: BlockId, body: &[Statement]) -> Flow {
        self.exits.insert(label, (self.variables.mark(), Vec::new()));
        if self.body(body) == Flow::Continues {
            self.leave(label);
        }
        let (mark, edges) = self.exits.remove(&label).expect("it was inserted above");
        self.join(mark, &edges)
    }

    pub(super) fn leave(&mut self, label: BlockId) {
        let (mark, edges) = self.exits.get_mut(&label).expect("a break lies inside its block");
        edges.push(self.variables.edge(self.b.block, *mark));
    }

    pub(super) fn repeat(&mut self, body: &[Statement]) {
        let carried = self.variables.carried(body);
        let head = self.loop_head(&carried);
        if self.body(body) == Flow::Continues {
            let values = self.values(&carried);
            self.b.jump(head, &values);
        }
    }

    /// The test is at the bottom, and compares with the first value that the variable does not take.
    pub(super) fn counted(&mut self, counted: &For) {
        let [start, end, step] = [counted.start, counted.end, counted.step].map(|bound| self.operand(bound));
        let (runs, stop) = if counted.step == Operand::Int(1) {
            (ins!(self.b, icmp(IntCC::SignedLessThan, start, end)), end)
        } else {
            let iterations = self.trip_count(counted.start, counted.end, counted.step);
            let distance = ins!(self.b, imul(iterations, step));
            (iterations, ins!(self.b, iadd(start, distance)))
        };
        let (mark, skipped) = (self.variables.mark(), self.b.new_block());
        self.b.leave_if(runs, false, skipped, &[]);
        let mut edges = vec![self.variables.edge(skipped, mark)];
        let mut carried = self.variables.carried(&counted.body);
        carried.push(counted.variable);
        self.variables.set(counted.variable, start);
        let head = self.loop_head(&carried);
        if self.body(&counted.body) == Flow::Continues {
            let next = ins!(self.b, iadd(self.variables.get(counted.variable), step));
            let goes_on = ins!(self.b, icmp(IntCC::NotEqual, next, stop));
            let mut values = self.values(&carried[..carried.len() - 1]);
            values.push(next);
            self.b.leave_if(goes_on, true, head, &values);
            edges.push(self.variables.edge(self.b.block, mark));
        }
        self.join(mark, &edges);
    }

    pub(super) fn check(&mut self, condition: &Rvalue, failure: &CheckFailure) {
        let fails = self.b.cold_block();
        if let Rvalue::Binary(op, a, b) = *condition
            && let Some((exact, ..)) = op.family()
        {
            let (result, overflows) = self.overflowing(op, a, b);
            self.b.leave_if(overflows, true, fails, &[]);
            self.checked = Some((exact, a, b, result));
        } else {
            let holds = self.value(condition);
            self.b.leave_if(holds, false, fails, &[]);
        }
        let next = std::mem::replace(&mut self.b.block, fails);
        let thunks = self.linked.thunks;
        let (thunk, count) = match failure.values.len() {
            ..=FEW_VALUES => (thunks.fail_with_few, FEW_VALUES),
            _ => (thunks.fail_with_all, CHECK_VALUES),
        };
        let mut arguments =
            vec![self.b.site(failure.site), self.b.address_of(Box::leak(Box::new(failure.check)))];
        let values = failure.values.iter().copied().chain(std::iter::repeat(Operand::Int(0)));
        arguments.extend(values.take(count).map(|value| self.as_word(value)));
        self.b.call(thunk, &arguments);
        self.b.unreachable();
        self.b.block = next;
    }

    /// Only a prologue can find the stack full. Elsewhere it is enough to see whether the limit has been raised.
    pub(super) fn poll(&mut self, site: Site, is_prologue: bool) {
        const { assert!(offset_of!(Context, limit) == 0) };
        let context = self.b.context();
        let limit = ins!(self.b, atomic_load(I64, MEMORY, context));
        let is_below = if is_prologue {
            let stack = ins!(self.b, get_stack_pointer(I64));
            ins!(self.b, icmp(IntCC::UnsignedLessThan, stack, limit))
        } else {
            ins!(self.b, icmp_imm_s(IntCC::SignedLessThan, limit, 0))
        };
        let slow = self.b.cold_block();
        self.b.leave_if(is_below, true, slow, &[]);
        let next = std::mem::replace(&mut self.b.block, slow);
        let site = self.b.site(site);
        self.b.call(self.linked.thunks.poll, &[site]);
        self.b.jump(next, &[]);
        self.b.block = next;
    }

    fn join(&mut self, mark: usize, edges: &[Edge]) -> Flow {
        if edges.is_empty() {
            return Flow::Jumps;
        }
        self.variables.join(&mut self.b, mark, edges);
        Flow::Continues
    }

    fn loop_head(&mut self, carried: &[Var]) -> Block {
        let (head, values) = (self.b.new_block(), self.values(carried));
        self.b.jump(head, &values);
        for (&var, parameter) in carried.iter().zip(self.b.enter(head, &values)) {
            self.variables.set(var, parameter);
        }
        head
    }

    fn values(&self, vars: &[Var]) -> Vec<ir::Value> {
        vars.iter().map(|&var| self.variables.get(var)).collect()
    }

    /// An operand as a failure hands it over.
    fn as_word(&mut self, operand: Operand) -> ir::Value {
        let mut value = self.operand(operand);
        if self.b.type_of(value) == F32 {
            value = ins!(self.b, fpromote(F64, value));
        }
        if self.b.type_of(value) == F64 { self.bits(value) } else { value }
    }
}
