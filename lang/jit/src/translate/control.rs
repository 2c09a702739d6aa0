//! Branches, loops, checks and polls.

use std::mem::offset_of;

use spmd_abi::{Context, Site};
use spmd_ir::program::{BlockId, CheckFailure, Flow, For, Statement};
use spmd_ir::value::{Binary, Class, Operand, Rvalue, Unary, Var};
use spmd_ir::visit;

use super::Translator;
use super::variables::Edge;
use crate::machine::TargetMachine;

/// An enclosing block.
pub struct Exits<M: TargetMachine> {
    /// Where the log of the variables stood at its start.
    mark: usize,
    /// How many loops lie around it.
    loops: usize,
    edges: Vec<Edge<M>>,
}

impl<M: TargetMachine> Translator<'_, M> {
    pub(super) fn conditional(
        &mut self,
        condition: Operand,
        then: &[Statement],
        otherwise: &[Statement],
    ) -> Flow {
        let condition = self.operand(condition);
        let blocks = [then, otherwise].map(|arm| self.is_rare(arm)).map(|is_cold| self.m.new_block(is_cold));
        self.m.branch(condition, blocks[0], blocks[1]);
        let (mark, mut edges) = (self.variables.mark(), Vec::new());
        for (block, arm) in blocks.into_iter().zip([then, otherwise]) {
            self.m.switch_to(block);
            if self.body(arm) == Flow::Continues {
                edges.push(self.variables.edge(self.m.current(), mark));
            }
            self.variables.undo(mark);
        }
        self.join(mark, &edges)
    }

    /// Whether an arm belongs out of line: it fails or only checks, grows an array, or does little but leave a loop.
    fn is_rare(&self, arm: &[Statement]) -> bool {
        let is_brief = arm.iter().all(|statement| statement.bodies().next().is_none());
        match arm.last() {
            Some(Statement::Unreachable) => true,
            Some(Statement::Check(..)) => arm.len() == 1,
            Some(Statement::Break(label)) => is_brief && self.exits[label].loops < self.loops,
            Some(Statement::Return(_)) => is_brief && self.loops > 0,
            _ => arm.iter().any(|statement| matches!(statement, Statement::Grow(..))),
        }
    }

    pub(super) fn block(&mut self, label: BlockId, body: &[Statement]) -> Flow {
        self.exits.insert(label, Exits { mark: self.variables.mark(), loops: self.loops, edges: Vec::new() });
        if self.body(body) == Flow::Continues {
            self.leave(label);
        }
        let Exits { mark, edges, .. } = self.exits.remove(&label).expect("it was inserted above");
        self.join(mark, &edges)
    }

    pub(super) fn leave(&mut self, label: BlockId) {
        let Exits { mark, edges, .. } = self.exits.get_mut(&label).expect("a break lies inside its block");
        edges.push(self.variables.edge(self.m.current(), *mark));
    }

    pub(super) fn repeat(&mut self, body: &[Statement]) {
        let carried = self.variables.carried(body);
        let head = self.open_loop(&carried);
        if self.body(body) == Flow::Continues {
            self.m.jump(head, &self.values(&carried));
        }
        self.close_loop();
    }

    /// The test is at the bottom, and compares with the first value that the variable does not take.
    pub(super) fn counted(&mut self, counted: &For) {
        let [start, end, step] = [counted.start, counted.end, counted.step].map(|bound| self.operand(bound));
        let (runs, stop) = match counted.step {
            Operand::Int(1) => (self.integer(Binary::Less, start, end), end),
            Operand::Int(-1) => (self.integer(Binary::Less, end, start), end),
            _ => {
                let iterations = self.trip_count(counted.start, counted.end, counted.step);
                let distance = self.integer(Binary::WrappingMultiply, iterations, step);
                (iterations, self.integer(Binary::WrappingAdd, start, distance))
            }
        };
        let (mark, skipped) = (self.variables.mark(), self.m.new_block(false));
        self.leave_if(runs, false, skipped);
        let mut edges = vec![self.variables.edge(skipped, mark)];
        let mut carried = self.variables.carried(&counted.body);
        carried.push(counted.variable);
        self.variables.set(counted.variable, start);
        let (head, outer) = (self.open_loop(&carried), self.outer_counters.len());
        if counted.step == 1.into() && visit::any(&counted.body, &Statement::is_loop) {
            self.outer_counters.push(counted.variable.into());
        }
        let flow = self.body(&counted.body);
        self.outer_counters.truncate(outer);
        if flow == Flow::Continues {
            let next = self.integer(Binary::WrappingAdd, self.variables.get(counted.variable), step);
            // This way round, Cranelift lays the way back next to the test.
            let is_last = self.integer(Binary::Equal, next, stop);
            let (again, done) = (self.m.new_block(false), self.m.new_block(false));
            self.m.branch(is_last, done, again);
            let mut values = self.values(&carried[..carried.len() - 1]);
            values.push(next);
            self.m.switch_to(again);
            self.m.jump(head, &values);
            edges.push(self.variables.edge(done, mark));
        }
        self.close_loop();
        self.join(mark, &edges);
    }

    pub(super) fn check(&mut self, condition: &Rvalue, failure: &CheckFailure) {
        let fails = self.m.new_block(true);
        if let Rvalue::Binary(op, a, b) = *condition
            && let Some((exact, ..)) = op.family()
        {
            let [x, y] = [a, b].map(|operand| self.operand(operand));
            self.checked = Some((Rvalue::Binary(exact, a, b), self.m.checked(op, x, y, fails)));
        } else {
            let holds = self.value(condition);
            self.leave_if(holds, false, fails);
        }
        let next = self.m.current();
        self.m.switch_to(fails);
        let values: Vec<_> = failure.values.iter().map(|&value| self.as_word(value)).collect();
        self.m.call_fail(failure.site, Box::leak(Box::new(failure.check)), &values);
        self.m.unreachable();
        self.m.switch_to(next);
    }

    /// Only a prologue can find the stack full. In a loop it is enough to see whether the limit has been raised.
    pub(super) fn poll(&mut self, site: Site) {
        let (limit, zero) = (self.stack_limit(), self.int(0));
        let is_raised = self.integer(Binary::Less, limit, zero);
        self.poll_if(is_raised, site);
    }

    pub fn stack_limit(&mut self) -> M::Value {
        const { assert!(offset_of!(Context, limit) == 0) };
        let context = self.m.context();
        self.m.load_acquire(context)
    }

    pub fn poll_if(&mut self, condition: M::Value, site: Site) {
        self.rarely(condition, true, &[], |this| {
            this.m.call_poll(site);
            Vec::new()
        });
    }

    /// Runs a cold path if the condition has this answer, and gives its values or else the `usual` ones.
    pub(super) fn rarely(
        &mut self,
        condition: M::Value,
        answer: bool,
        usual: &[M::Value],
        path: impl FnOnce(&mut Self) -> Vec<M::Value>,
    ) -> Vec<M::Value> {
        let (cold, join) = (self.m.new_block(true), self.m.new_block(false));
        self.leave_if(condition, answer, cold);
        self.m.jump(join, usual);
        self.m.switch_to(cold);
        let values = path(self);
        self.m.jump(join, &values);
        self.m.switch_to(join);
        self.m.parameters(usual)
    }

    /// Goes to a new block if the condition has this answer, and on in another if not.
    pub fn leave_if(&mut self, condition: M::Value, answer: bool, target: M::Block) {
        let stay = self.m.new_block(false);
        let (then, otherwise) = if answer { (target, stay) } else { (stay, target) };
        self.m.branch(condition, then, otherwise);
        self.m.switch_to(stay);
    }

    fn join(&mut self, mark: usize, edges: &[Edge<M>]) -> Flow {
        if edges.is_empty() {
            return Flow::Jumps;
        }
        self.variables.join(&mut self.m, mark, edges);
        Flow::Continues
    }

    fn open_loop(&mut self, carried: &[Var]) -> M::Block {
        let (head, values) = (self.m.new_block(false), self.values(carried));
        self.m.open_loop();
        self.m.jump(head, &values);
        self.m.switch_to(head);
        for (&var, parameter) in carried.iter().zip(self.m.parameters(&values)) {
            self.variables.set(var, parameter);
        }
        self.loops += 1;
        head
    }

    fn close_loop(&mut self) {
        self.m.close_loop();
        self.loops -= 1;
    }

    fn values(&self, vars: &[Var]) -> Vec<M::Value> {
        vars.iter().map(|&var| self.variables.get(var)).collect()
    }

    /// An operand as a failure hands it over.
    fn as_word(&mut self, operand: Operand) -> M::Value {
        let (value, class) = (self.operand(operand), self.function.class(operand));
        match class {
            Class::F32 => {
                let wide = self.m.unary(Unary::Promote, value, class);
                self.m.unary(Unary::Bits, wide, Class::F64)
            }
            Class::F64 => self.m.unary(Unary::Bits, value, class),
            _ => value,
        }
    }
}
