//! What is known on the way into and out of branches, blocks and loops.

use rustc_hash::FxHashMap;

use super::Simplifier;
use super::knowledge::{LogEntry, Term};
use crate::interval::Interval;
use crate::passes::effects::Effects;
use crate::program::{BlockId, Flow, For, Statement};
use crate::value::{Binary, Operand, Var};
use crate::visit::{self, Use};

/// What one arm of an `If` did.
struct ArmEffect {
    flow: Flow,
    changes: Vec<LogEntry>,
    /// The last term of each variable that it set, with its range there.
    held: FxHashMap<Var, Option<(Term, Interval)>>,
}

impl Simplifier<'_> {
    pub(super) fn compound(&mut self, mut statement: Statement, out: &mut Vec<Statement>) -> Flow {
        let flow = match &mut statement {
            Statement::If(Operand::Int(answer), then, otherwise) => {
                return self.append(std::mem::take(if *answer != 0 { then } else { otherwise }), out);
            }
            Statement::If(condition, then, otherwise) => self.branch(*condition, then, otherwise),
            Statement::Block(label, body) => {
                remove_final_breaks(body, *label);
                if !visit::any(body, &|inner| matches!(inner, Statement::Break(to) if to == label)) {
                    return self.append(std::mem::take(body), out);
                }
                let mark = self.known.mark();
                let flow = self.body(body);
                let is_left = self.left.remove(label);
                if !is_left {
                    out.append(body);
                    return flow;
                }
                remove_final_breaks(body, *label);
                self.known.undo(mark);
                self.forget_changes(body);
                Flow::Continues
            }
            Statement::Loop(body) => {
                self.forget_changes(body);
                self.body(body);
                Flow::Jumps
            }
            Statement::For(counted) => {
                if !self.counted(counted) {
                    return Flow::Continues;
                }
                Flow::Continues
            }
            _ => unreachable!("only statements with bodies are compound"),
        };
        out.push(statement);
        flow
    }

    fn branch(
        &mut self,
        condition: Operand,
        then: &mut Vec<Statement>,
        otherwise: &mut Vec<Statement>,
    ) -> Flow {
        let condition = self.known.term(condition);
        let (first, second) = (self.arm(condition, true, then), self.arm(condition, false, otherwise));
        match (first.flow, second.flow) {
            (Flow::Jumps, Flow::Jumps) => return Flow::Jumps,
            (Flow::Continues, Flow::Jumps) => self.known.redo(&first.changes),
            (Flow::Jumps, Flow::Continues) => self.known.redo(&second.changes),
            (Flow::Continues, Flow::Continues) => {
                for &var in
                    first.held.keys().chain(second.held.keys().filter(|var| !first.held.contains_key(var)))
                {
                    let before = self.known.held(var).map(|term| (term, self.known.range(term)));
                    let [a, b] = [&first, &second].map(|arm| arm.held.get(&var).copied().unwrap_or(before));
                    let merged = a.zip(b).map(|(a, b)| self.merge(a, b));
                    self.known.hold(var, merged);
                }
            }
        }
        Flow::Continues
    }

    fn arm(&mut self, condition: Term, answer: bool, body: &mut Vec<Statement>) -> ArmEffect {
        let mark = self.known.mark();
        self.known.assume(condition, answer);
        let flow = self.body(body);
        let changes = self.known.undo(mark);
        let (mut held, mut ranges) = (FxHashMap::default(), FxHashMap::default());
        for &change in &changes {
            match change {
                LogEntry::Held(var, term) => drop(held.insert(var, term)),
                LogEntry::Range(number, range) => drop(ranges.insert(Operand::Var(number), range)),
            }
        }
        let with_range =
            |term: Term| (term, ranges.get(&term).copied().unwrap_or_else(|| self.known.range(term)));
        let held = held.into_iter().map(|(var, term)| (var, term.map(with_range))).collect();
        ArmEffect { flow, changes, held }
    }

    fn merge(&mut self, (a, a_range): (Term, Interval), (b, b_range): (Term, Interval)) -> Term {
        let term = match a == b {
            true => a,
            false if self.known.shape(a) == self.known.shape(b) => self.known.same_shape(a),
            false => self.known.fresh(),
        };
        self.known.narrow(term, a_range.union(b_range));
        term
    }

    /// Returns whether the loop may run at all.
    fn counted(&mut self, counted: &mut For) -> bool {
        let [start, end, step] =
            [counted.start, counted.end, counted.step].map(|bound| self.known.term(bound));
        let step = self.known.range(step);
        if step.low > 0 && self.known.knows(Binary::LessOrEqual, end, start, true) {
            return false;
        }
        self.forget_changes(&counted.body);
        let (mark, variable) = (self.known.mark(), self.known.fresh());
        self.known.hold(counted.variable, Some(variable));
        self.observed.assign_unknown(counted.variable);
        if step.low > 0 {
            self.known.assume_order(start, variable, false);
            self.known.assume_order(variable, end, true);
        } else if step.high < 0 {
            self.known.assume_order(variable, start, false);
            self.known.assume_order(end, variable, true);
        } else {
            self.known.narrow(variable, self.known.range(start).union(self.known.range(end)));
        }
        self.body(&mut counted.body);
        self.known.undo(mark);
        true
    }

    /// Forgets what these statements may change. An array that is only written keeps its shape.
    fn forget_changes(&mut self, body: &[Statement]) {
        let effects = Effects::of(body);
        for (var, usage) in effects.changed {
            let term = (usage == Use::Write).then(|| {
                let before = self.known.term(var.into());
                self.known.same_shape(before)
            });
            self.known.hold(var, term);
        }
        if effects.calls {
            self.forget_segments();
        }
    }
}

/// Removes each `Break` that goes where control would go anyway.
fn remove_final_breaks(body: &mut Vec<Statement>, label: BlockId) {
    body.pop_if(|last| matches!(last, Statement::Break(to) if *to == label));
    if let Some(last @ (Statement::If(..) | Statement::Block(..))) = body.last_mut() {
        last.bodies_mut().for_each(|inner| remove_final_breaks(inner, label));
    }
}
