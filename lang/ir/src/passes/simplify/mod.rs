//! One forward walk that propagates copies and constants, merges equal computations, removes the checks that
//! ranges prove, drops branches that cannot be taken, and turns calls of known function values into direct ones.
//!
//! ```text
//! v1 = And(v0, 7)           v1 = And(v0, 7)
//! v2 = v1
//! check Below(v2, 8)
//! v3 = Add(v2, 0)
//! return v3                 return v1
//! ```

mod bounds;
mod flow;
mod fold;
mod knowledge;
mod masks;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashSet;

use self::bounds::Observed;
pub use self::bounds::ReadRanges;
use self::knowledge::{Knowledge, Term};
use super::effects::UseCounts;
use crate::interval::Interval;
use crate::program::{
    Allocation, Argument, BlockId, Call, Callee, Flow, Function, Statement, Static, Statics,
};
use crate::value::{Address, Binary, Cell, Class, Operand, Rvalue, Space, Unary, Var};
use crate::visit::Use;

struct Simplifier<'a> {
    known: Knowledge,
    statics: &'a Statics,
    uses: UseCounts,
    classes: &'a PrimaryMap<Var, Class>,
    /// The blocks that some remaining `Break` leaves.
    left: FxHashSet<BlockId>,
    /// The reads of segments' headers since the last call, which may have freed a window.
    segment_reads: Vec<Rvalue>,
    observed: Observed,
}

/// Gives what each integer variable can hold where it is read.
pub fn run(function: &mut Function, statics: &Statics) -> ReadRanges {
    let known = Knowledge::new(std::mem::take(&mut function.bounds));
    let (uses, classes) = (UseCounts::of(function), &function.variables);
    let (left, segment_reads, observed) = Default::default();
    let mut simplifier = Simplifier { known, statics, uses, classes, left, segment_reads, observed };
    for &(parameter, _) in &function.parameters {
        simplifier.known.term(parameter.into());
        simplifier.observed.assign_unknown(parameter);
    }
    simplifier.body(&mut function.body);
    function.bounds = simplifier.known.bounds;
    simplifier.observed.finish(&mut function.bounds)
}

impl Simplifier<'_> {
    fn body(&mut self, body: &mut Vec<Statement>) -> Flow {
        let statements = std::mem::replace(body, Vec::with_capacity(body.len()));
        self.append(statements, body)
    }

    fn append(&mut self, statements: Vec<Statement>, out: &mut Vec<Statement>) -> Flow {
        match statements.into_iter().all(|statement| self.statement(statement, out) == Flow::Continues) {
            true => Flow::Continues,
            false => Flow::Jumps,
        }
    }

    fn statement(&mut self, mut statement: Statement, out: &mut Vec<Statement>) -> Flow {
        // This is a question about the variable, not about its value.
        if let Statement::Let(var, Rvalue::IsUnshared(_) | Rvalue::Capacity(_)) = statement {
            self.known.hold(var, None);
            self.observed.assign_unknown(var);
            out.push(statement);
            return Flow::Continues;
        }
        self.substitute_leaders(&mut statement);
        match &mut statement {
            Statement::If(..) | Statement::Block(..) | Statement::Loop(_) | Statement::For(_) => {
                return self.compound(statement, out);
            }
            Statement::Let(var, value) => {
                let term = self.evaluate(value);
                self.observe_assignment(*var, term);
                if self.known.held(*var) == Some(term) {
                    return Flow::Continues;
                }
                let was_held_by_temporary = self
                    .known
                    .leader(term)
                    .and_then(Operand::var)
                    .is_some_and(|leader| self.uses.is_fixed(leader));
                self.known.hold(*var, Some(term));
                // Going on through the temporary would keep a second reference, and the next write would copy.
                if was_held_by_temporary && self.classes[*var] == Class::Object && !self.uses.is_fixed(*var) {
                    self.known.set_leader(term, *var);
                }
            }
            Statement::Check(condition, _) => {
                let mut simplified = *condition;
                match self.evaluate(&mut simplified) {
                    Operand::Int(0) => {
                        *condition = simplified;
                        out.extend([statement, Statement::Unreachable]);
                        return Flow::Jumps;
                    }
                    Operand::Int(_) => return Flow::Continues,
                    term => self.known.assume(term, true),
                }
                // A test that is made again is cheaper than its answer kept in a register.
                if !matches!(simplified, Rvalue::Copy(_)) {
                    *condition = simplified;
                }
            }
            Statement::Store(address, value) => self.store(address, Some(*value)),
            Statement::Take(var, address) => {
                self.store(address, None);
                self.known.hold(*var, None);
            }
            Statement::Unshare(var, _) => {
                let array = self.known.term((*var).into());
                if self.known.facts(array).is_some_and(|facts| facts.is_unshared) {
                    return Flow::Continues;
                }
                self.written(*var);
            }
            Statement::Grow(var, _) => drop(self.written(*var)),
            Statement::SetLength(var, length) => self.new_array(*var, &[*length]),
            Statement::Allocate(allocation) => {
                let aliases = self.allocation(allocation);
                out.push(statement);
                return self.append(aliases, out);
            }
            Statement::Closure(closure) => {
                let captured =
                    closure.captures.iter().map(|&(_, operand)| self.known.term(operand)).collect();
                let term = self.known.fresh();
                self.known.update(term, |facts| facts.closure = Some((closure.code, captured)));
                self.known.hold(closure.result, Some(term));
            }
            Statement::Call(call) if !matches!(call.callee, Callee::Announcement(_)) => {
                self.devirtualise(call);
                self.forget_segments();
                statement.variables(|var, usage| {
                    if usage.changes() {
                        self.observed.assign_unknown(var);
                        self.known.hold(var, None);
                    }
                });
            }
            Statement::LoadVector(var, _) => self.known.hold(*var, None),
            Statement::StoreVector(access, _) => {
                if let Operand::Var(array) = access.first.array {
                    self.written(array);
                }
            }
            Statement::Break(label) => drop(self.left.insert(*label)),
            _ => {}
        }
        let flow = if statement.is_jump() { Flow::Jumps } else { Flow::Continues };
        out.push(statement);
        flow
    }

    /// Replaces each operand that is only read with the first variable that holds the same, or a constant.
    fn substitute_leaders(&mut self, statement: &mut Statement) {
        // The test of whether a value fits is the one place where it may not.
        let is_observed = !matches!(statement, Statement::Check(Rvalue::Unary(Unary::Fits(_), _), _));
        statement.operands_mut(|operand, usage| {
            if !usage.changes() {
                let term = self.known.term(*operand);
                *operand = self.known.leader(term).unwrap_or(*operand);
                if is_observed {
                    self.observed.read(*operand, self.known.range(term));
                }
                if usage != Use::Inspect {
                    self.known.update(term, |facts| facts.is_unshared = false);
                }
            }
        });
    }

    /// Simplifies a value in place, and gives its term.
    fn evaluate(&mut self, value: &mut Rvalue) -> Term {
        let over_terms = value.map(|operand| self.known.term(operand));
        let is_vector =
            |operand: Operand| operand.var().is_some_and(|var| self.classes[var].lane().is_some());
        let is_scalar = value.all_operands(|operand| !is_vector(operand));
        let folded = if is_scalar {
            fold::fold(&self.known, self.statics, over_terms)
        } else {
            masks::fold(&self.known, over_terms)
        };
        let term = match folded {
            Rvalue::Copy(term) => term,
            Rvalue::Load(address) if address.space != Space::Array => self.known.fresh(),
            Rvalue::Load(address) => self.known.load(address),
            Rvalue::Extent(array, axis) => self.known.intern(Rvalue::Extent(self.known.shape(array), axis)),
            Rvalue::SegmentExtent(..) | Rvalue::SegmentMemory(_) => {
                self.segment_reads.push(folded);
                self.known.intern(folded)
            }
            _ => self.known.intern(folded),
        };
        if is_scalar {
            self.known.narrow(term, fold::range(&self.known, &folded));
        }
        let term = self.known.narrowed(term);
        if let Some(operand) = self.known.leader(term) {
            *value = Rvalue::Copy(operand);
        } else if folded.all_operands(|term| self.known.leader(term).is_some()) {
            *value = folded.map(|term| self.known.leader(term).unwrap_or(term));
        }
        if !matches!(value, Rvalue::Unary(Unary::Fits(_), _)) {
            // Folding may have brought in operands that the statement did not have.
            value.operands(|operand| {
                let term = self.known.term(operand);
                self.observed.read(operand, self.known.range(term));
            });
        }
        term
    }

    fn store(&mut self, address: &mut Address, value: Option<Operand>) {
        let (base, index) = (self.known.term(address.base), self.known.term(address.index));
        let folded = fold::address(&self.known, Address { base, index, ..*address });
        if let (Some(base), Some(index)) = (self.known.leader(folded.base), self.known.leader(folded.index)) {
            *address = Address { base, index, ..folded };
        }
        let Address { array: Operand::Var(var), space: Space::Array, .. } = *address else { return };
        let before = self.known.term(var.into());
        let array = self.written(var);
        self.known.update(array, |facts| facts.last_store = Some(Address { array: before, ..folded }));
        // An object that has been stored is not used again, since that would take another reference.
        if let Some(value) = value
            && address.cell != Cell::Object
        {
            let stored = self.known.term(value);
            self.known.equate(Rvalue::Load(Address { array, ..folded }), stored);
        }
    }

    /// Gives a variable a new state, after something that leaves it the only holder of its array.
    fn written(&mut self, var: Var) -> Term {
        let before = self.known.term(var.into());
        let after = self.known.same_shape(before);
        self.known.update(after, |facts| facts.is_unshared = true);
        self.known.hold(var, Some(after));
        after
    }

    fn new_array(&mut self, var: Var, extents: &[Operand]) {
        let array = self.known.fresh();
        for (axis, &extent) in (0..).zip(extents) {
            let extent = self.known.term(extent);
            self.known.narrow(extent, Interval::EXTENT);
            self.known.equate(Rvalue::Extent(array, axis), extent);
        }
        self.known.update(array, |facts| facts.is_unshared = true);
        self.known.hold(var, Some(array));
    }

    /// Gives the copies that take the place of recycled arrays that are constant or named twice.
    fn allocation(&mut self, allocation: &mut Allocation) -> Vec<Statement> {
        let mut aliases = Vec::new();
        for (var, source) in std::mem::take(&mut allocation.recycled) {
            match allocation.recycled.iter().find(|(_, earlier)| *earlier == source) {
                Some(&(first, _)) => aliases.push(Statement::Let(var, Rvalue::Copy(first.into()))),
                None if source.var().is_none() => aliases.push(Statement::Let(var, Rvalue::Copy(source))),
                None => allocation.recycled.push((var, source)),
            }
        }
        allocation.recycled.iter().for_each(|&(var, _)| self.known.hold(var, None));
        self.new_array(allocation.result, &allocation.extents);
        aliases
    }

    fn devirtualise(&mut self, call: &mut Call) {
        let Callee::Value(callee) = call.callee else { return };
        let term = self.known.term(callee);
        let (code, captured) = match (term, self.known.facts(term).and_then(|facts| facts.closure.as_ref())) {
            (Operand::Static(id), _) if let Static::Function { code, .. } = &self.statics[id] => {
                (*code, &[][..])
            }
            (_, Some((code, captured))) => (*code, &captured[..]),
            _ => return,
        };
        let leaders = captured.iter().map(|&term| self.known.leader(term).map(Argument::Borrowed));
        if let Some(captured) = leaders.collect::<Option<Vec<_>>>() {
            call.callee = Callee::Function(code.direct);
            call.arguments.iter_mut().for_each(|argument| *argument = Argument::Borrowed(argument.operand()));
            call.arguments.splice(..0, captured);
        }
    }

    fn observe_assignment(&mut self, var: Var, term: Term) {
        if self.uses.is_fixed(var) {
            // It may yet move to where its operands are not known to be what they are here.
            return self.known.forget_bound(var);
        }
        let step = match (self.known.definition(term), self.known.held(var)) {
            (Some(Rvalue::Binary(Binary::Add, a, b)), Some(old)) if a == old || b == old => {
                Some(self.known.range(if a == old { b } else { a }))
            }
            _ => None,
        };
        self.observed.assign(var, self.known.range(term), step);
    }

    fn forget_segments(&mut self) {
        self.segment_reads.drain(..).for_each(|read| self.known.forget(&read));
    }
}
