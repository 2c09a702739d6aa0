//! What is known at one point of a function: which variables hold the same value, and what bounds it.
//!
//! Each distinct value has a *term*: a constant, or an `Operand::Var` whose number indexes this table and not
//! the function's variables. A value never changes, so a fact about a term holds wherever the test that showed it
//! dominates. Every change is logged, so that leaving a branch can undo it.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::interval::Interval;
use crate::program::EntryPoints;
use crate::value::{Address, Binary, Cell, Operand, Rvalue, Unary, Var};

pub type Term = Operand;

const STORES_LOOKED_PAST: usize = 16;

#[derive(Default)]
pub struct Knowledge {
    /// The term that each variable holds, if it has been looked at since it last became unknown.
    held: SecondaryMap<Var, Option<Term>>,
    terms: PrimaryMap<Var, Facts>,
    computed: FxHashMap<Rvalue, Term>,
    log: Vec<LogEntry>,
    /// The function's own.
    pub bounds: SecondaryMap<Var, Interval>,
}

pub struct Facts {
    /// The variable that stands for the term, for as long as `held` says that it holds it.
    leader: Option<Var>,
    range: Interval,
    pub definition: Option<Rvalue>,
    /// An earlier state of the same array, whose extents are this one's.
    pub shape: Term,
    /// Whether it is an array that nothing else has had a chance to hold.
    pub is_unshared: bool,
    /// The store that made this state of an array, addressed in the state before it.
    pub last_store: Option<Address>,
    pub closure: Option<(EntryPoints, Vec<Term>)>,
}

#[derive(Clone, Copy)]
pub enum LogEntry {
    Held(Var, Option<Term>),
    Range(Var, Interval),
}

impl Knowledge {
    pub fn new(bounds: SecondaryMap<Var, Interval>) -> Knowledge {
        Knowledge { bounds, ..Knowledge::default() }
    }

    pub fn forget_bound(&mut self, var: Var) {
        if self.bounds[var] != Interval::FULL {
            self.bounds[var] = Interval::FULL;
        }
    }

    pub fn fresh(&mut self) -> Term {
        let term = Operand::Var(self.terms.next_key());
        let range = Interval::FULL;
        self.terms.push(Facts {
            leader: None,
            range,
            definition: None,
            shape: term,
            is_unshared: false,
            last_store: None,
            closure: None,
        });
        term
    }

    /// A new state of an array, with the shape that it had.
    pub fn same_shape(&mut self, array: Term) -> Term {
        let (shape, term) = (self.shape(array), self.fresh());
        self.update(term, |facts| facts.shape = shape);
        term
    }

    pub fn shape(&self, array: Term) -> Term {
        self.facts(array).map_or(array, |facts| facts.shape)
    }

    pub fn facts(&self, term: Term) -> Option<&Facts> {
        term.var().map(|number| &self.terms[number])
    }

    pub fn update(&mut self, term: Term, change: impl FnOnce(&mut Facts)) {
        if let Operand::Var(number) = term {
            change(&mut self.terms[number]);
        }
    }

    pub fn definition(&self, term: Term) -> Option<Rvalue> {
        self.facts(term)?.definition
    }

    /// The term that an operand holds now.
    pub fn term(&mut self, operand: Operand) -> Term {
        let Operand::Var(var) = operand else { return operand };
        let term = self.held[var].unwrap_or_else(|| {
            let (term, bound) = (self.fresh(), self.bounds[var]);
            self.update(term, |facts| facts.range = bound);
            self.hold(var, Some(term));
            term
        });
        if self.leader(term).is_none() {
            self.set_leader(term, var);
        }
        self.narrowed(term)
    }

    /// The term, or the one number that it can be.
    pub fn narrowed(&self, term: Term) -> Term {
        self.range(term).constant().map_or(term, Operand::Int)
    }

    /// An operand that holds the term here, if there is one.
    pub fn leader(&self, term: Term) -> Option<Operand> {
        match self.facts(term) {
            None => Some(term),
            Some(facts) => facts.leader.filter(|&leader| self.held[leader] == Some(term)).map(Operand::Var),
        }
    }

    pub fn set_leader(&mut self, term: Term, var: Var) {
        self.update(term, |facts| facts.leader = Some(var));
    }

    pub fn held(&self, var: Var) -> Option<Term> {
        self.held[var]
    }

    pub fn hold(&mut self, var: Var, term: Option<Term>) {
        self.log.push(LogEntry::Held(var, std::mem::replace(&mut self.held[var], term)));
        if let Some(term) = term.filter(|&term| self.leader(term).is_none()) {
            self.set_leader(term, var);
        }
    }

    /// The term of a value over terms. Equal values get the same one.
    pub fn intern(&mut self, value: Rvalue) -> Term {
        if let Some(&term) = self.computed.get(&value) {
            return term;
        }
        let term = self.fresh();
        self.update(term, |facts| facts.definition = Some(value));
        self.equate(value, term);
        term
    }

    /// The term of a cell, which stores to other cells have left as it was.
    pub fn load(&mut self, address: Address) -> Term {
        let mut earlier = address;
        for _ in 0..STORES_LOOKED_PAST {
            if let Some(&term) = self.computed.get(&Rvalue::Load(earlier)) {
                return term;
            }
            match self.facts(earlier.array).and_then(|facts| facts.last_store) {
                // An object that is read before a store has to be read again, or it would need a reference of its own.
                Some(store) if store.is_apart_from(&address) && address.cell != Cell::Object => {
                    earlier.array = store.array
                }
                _ => break,
            }
        }
        self.intern(Rvalue::Load(address))
    }

    pub fn equate(&mut self, value: Rvalue, term: Term) {
        self.computed.insert(value, term);
    }

    pub fn forget(&mut self, value: &Rvalue) {
        self.computed.remove(value);
    }

    pub fn range(&self, term: Term) -> Interval {
        match term {
            Operand::Int(value) => Interval::point(value),
            _ => self.facts(term).map_or(Interval::FULL, |facts| facts.range),
        }
    }

    pub fn narrow(&mut self, term: Term, to: Interval) {
        let (Operand::Var(number), old) = (term, self.range(term)) else { return };
        if let Some(range) = old.intersection(to).filter(|&range| range != old) {
            self.log.push(LogEntry::Range(number, old));
            self.terms[number].range = range;
        }
    }

    /// Whether a test is known to give this answer.
    pub fn knows(&self, op: Binary, a: Term, b: Term, answer: bool) -> bool {
        let answer = Interval::point(answer.into());
        Interval::of_binary(op, self.range(a), self.range(b)) == answer
            || self.computed.get(&Rvalue::Binary(op, a, b)).is_some_and(|&term| self.range(term) == answer)
    }

    /// Records the answer of a condition, and what follows from it.
    pub fn assume(&mut self, condition: Term, answer: bool) {
        use Binary::*;
        let Some(definition) = self.definition(condition) else {
            return self.narrow(condition, Interval::point(answer.into()));
        };
        if self.range(condition).constant().is_some() {
            return;
        }
        self.narrow(condition, Interval::point(answer.into()));
        if let (Rvalue::Unary(Unary::Fits(cell), a), true) = (definition, answer) {
            return self.narrow(a, Interval::of_cell(cell));
        }
        let Rvalue::Binary(op, a, b) = definition else { return };
        match (op, answer) {
            (Less, true) => self.assume_order(a, b, true),
            (Less, false) => self.assume_order(b, a, false),
            (LessOrEqual, true) => self.assume_order(a, b, false),
            (LessOrEqual, false) => self.assume_order(b, a, true),
            (Below, true) => {
                self.narrow(a, Interval::NATURAL);
                self.assume_order(a, b, true);
            }
            (Equal, _) if b == Operand::Int(0) && Interval::BOOL.contains(self.range(a)) => {
                self.assume(a, !answer)
            }
            (And, true) | (Or, false) if Interval::BOOL.contains(self.range(a).union(self.range(b))) => {
                self.assume(a, answer);
                self.assume(b, answer);
            }
            (Equal, false) | (NotEqual, true) if b == Operand::Int(self.range(a).low) => {
                self.narrow(a, Interval::new(self.range(a).low.saturating_add(1), i64::MAX));
            }
            (Equal, true) | (NotEqual, false) if b.var().is_none() => self.narrow(a, self.range(b)),
            _ => {}
        }
    }

    /// Records `a < b`, or `a <= b`.
    pub fn assume_order(&mut self, a: Term, b: Term, is_strict: bool) {
        let gap = i64::from(is_strict);
        self.narrow(a, Interval::new(i64::MIN, self.range(b).high.saturating_sub(gap)));
        self.narrow(b, Interval::new(self.range(a).low.saturating_add(gap), i64::MAX));
        for op in if is_strict { &[Binary::Less, Binary::LessOrEqual][..] } else { &[Binary::LessOrEqual] } {
            let test = self.intern(Rvalue::Binary(*op, a, b));
            self.narrow(test, Interval::point(1));
        }
    }

    pub fn mark(&self) -> usize {
        self.log.len()
    }

    /// Undoes everything since the mark, and gives the changes that would do it again, in order.
    pub fn undo(&mut self, mark: usize) -> Vec<LogEntry> {
        let mut redo: Vec<LogEntry> = self.log.split_off(mark);
        for change in redo.iter_mut().rev() {
            match change {
                LogEntry::Held(var, term) => std::mem::swap(&mut self.held[*var], term),
                LogEntry::Range(number, range) => std::mem::swap(&mut self.terms[*number].range, range),
            }
        }
        redo
    }

    pub fn redo(&mut self, changes: &[LogEntry]) {
        for &change in changes {
            match change {
                LogEntry::Held(var, term) => self.hold(var, term),
                LogEntry::Range(number, range) => self.narrow(number.into(), range),
            }
        }
    }
}
