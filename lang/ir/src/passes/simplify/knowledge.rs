//! What is known at one point of a function: which variables hold the same value, and what bounds it.
//!
//! Each distinct value has a *term*: a constant, or an `Operand::Var` whose number indexes this table and not
//! the function's variables. A value never changes, so a fact about a term holds wherever the test that showed it
//! dominates. Every change is logged, so that leaving a branch can undo it.

use rustc_hash::FxHashMap;

use super::range::Range;
use crate::program::Code;
use crate::value::{Binary, Operand, Value, Var};

pub type Term = Operand;

pub struct Knowledge {
    /// The term that each variable holds, if it has been looked at since it last became unknown.
    held: Vec<Option<Term>>,
    terms: Vec<Facts>,
    computed: FxHashMap<Value, Term>,
    log: Vec<Change>,
}

pub struct Facts {
    /// A variable that held it. It still does if `held` agrees.
    home: Option<Var>,
    range: Range,
    pub definition: Option<Value>,
    /// An earlier state of the same array, whose extents are this one's.
    pub shape: Term,
    /// Whether it is an array that nothing else has had a chance to hold.
    pub is_unshared: bool,
    pub closure: Option<(Code, Vec<Term>)>,
}

#[derive(Clone, Copy)]
pub enum Change {
    Held(Var, Option<Term>),
    Range(Var, Range),
}

impl Knowledge {
    pub fn new(variables: usize) -> Knowledge {
        Knowledge {
            held: vec![None; variables],
            terms: Vec::new(),
            computed: FxHashMap::default(),
            log: Vec::new(),
        }
    }

    pub fn fresh(&mut self) -> Term {
        let term = Operand::Var(Var(self.terms.len() as u32));
        let range = Range::FULL;
        self.terms.push(Facts {
            home: None,
            range,
            definition: None,
            shape: term,
            is_unshared: false,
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
        term.var().map(|number| &self.terms[number.index()])
    }

    pub fn update(&mut self, term: Term, change: impl FnOnce(&mut Facts)) {
        if let Operand::Var(number) = term {
            change(&mut self.terms[number.index()]);
        }
    }

    pub fn definition(&self, term: Term) -> Option<Value> {
        self.facts(term)?.definition
    }

    /// The term that an operand holds now.
    pub fn term(&mut self, operand: Operand) -> Term {
        let Operand::Var(var) = operand else { return operand };
        let term = self.held[var.index()].unwrap_or_else(|| {
            let term = self.fresh();
            self.hold(var, Some(term));
            term
        });
        if self.spell(term).is_none() {
            self.rehome(term, var);
        }
        self.narrowed(term)
    }

    /// The term, or the one number that it can be.
    pub fn narrowed(&self, term: Term) -> Term {
        self.range(term).constant().map_or(term, Operand::Int)
    }

    /// An operand that holds the term here, if there is one.
    pub fn spell(&self, term: Term) -> Option<Operand> {
        match self.facts(term) {
            None => Some(term),
            Some(facts) => facts.home.filter(|home| self.held[home.index()] == Some(term)).map(Operand::Var),
        }
    }

    pub fn rehome(&mut self, term: Term, var: Var) {
        self.update(term, |facts| facts.home = Some(var));
    }

    pub fn held(&self, var: Var) -> Option<Term> {
        self.held[var.index()]
    }

    pub fn hold(&mut self, var: Var, term: Option<Term>) {
        self.log.push(Change::Held(var, std::mem::replace(&mut self.held[var.index()], term)));
        if let Some(term) = term.filter(|&term| self.spell(term).is_none()) {
            self.rehome(term, var);
        }
    }

    /// The term of a value over terms. Equal values get the same one.
    pub fn intern(&mut self, value: Value) -> Term {
        if let Some(&term) = self.computed.get(&value) {
            return term;
        }
        let term = self.fresh();
        self.update(term, |facts| facts.definition = Some(value));
        self.equate(value, term);
        term
    }

    pub fn equate(&mut self, value: Value, term: Term) {
        self.computed.insert(value, term);
    }

    pub fn forget(&mut self, value: &Value) {
        self.computed.remove(value);
    }

    pub fn range(&self, term: Term) -> Range {
        match term {
            Operand::Int(value) => Range::point(value),
            _ => self.facts(term).map_or(Range::FULL, |facts| facts.range),
        }
    }

    pub fn narrow(&mut self, term: Term, to: Range) {
        let (Operand::Var(number), old) = (term, self.range(term)) else { return };
        if let Some(range) = old.intersection(to).filter(|&range| range != old) {
            self.log.push(Change::Range(number, old));
            self.terms[number.index()].range = range;
        }
    }

    /// Whether a test is known to give this answer.
    pub fn knows(&self, op: Binary, a: Term, b: Term, answer: bool) -> bool {
        let answer = Range::point(answer.into());
        Range::of_binary(op, self.range(a), self.range(b)) == answer
            || self.computed.get(&Value::Binary(op, a, b)).is_some_and(|&term| self.range(term) == answer)
    }

    /// Records the answer of a condition, and what follows from it.
    pub fn assume(&mut self, condition: Term, answer: bool) {
        use Binary::*;
        let Some(definition) = self.definition(condition) else {
            return self.narrow(condition, Range::point(answer.into()));
        };
        self.narrow(condition, Range::point(answer.into()));
        let Value::Binary(op, a, b) = definition else { return };
        match (op, answer) {
            (Less, true) => self.assume_order(a, b, true),
            (Less, false) => self.assume_order(b, a, false),
            (LessOrEqual, true) => self.assume_order(a, b, false),
            (LessOrEqual, false) => self.assume_order(b, a, true),
            // The bound is deliberately loose: `loops::version` moves loads above checks of other indexes.
            (Below, true) => self.narrow(
                a,
                if b.var().is_some() { Range::EXTENT } else { Range::new(0, self.range(b).high - 1) },
            ),
            (Equal, _) if b == Operand::Int(0) && Range::BOOL.contains(self.range(a)) => {
                self.assume(a, !answer)
            }
            (Equal, true) | (NotEqual, false) if b.var().is_none() => self.narrow(a, self.range(b)),
            _ => {}
        }
    }

    /// Records `a < b`, or `a <= b`.
    pub fn assume_order(&mut self, a: Term, b: Term, is_strict: bool) {
        let gap = i64::from(is_strict);
        self.narrow(a, Range::new(i64::MIN, self.range(b).high.saturating_sub(gap)));
        self.narrow(b, Range::new(self.range(a).low.saturating_add(gap), i64::MAX));
        for op in if is_strict { &[Binary::Less, Binary::LessOrEqual][..] } else { &[Binary::LessOrEqual] } {
            let test = self.intern(Value::Binary(*op, a, b));
            self.narrow(test, Range::point(1));
        }
    }

    pub fn mark(&self) -> usize {
        self.log.len()
    }

    /// Undoes everything since the mark, and gives the changes that would do it again, in order.
    pub fn undo(&mut self, mark: usize) -> Vec<Change> {
        let mut redo: Vec<Change> = self.log.split_off(mark);
        for change in redo.iter_mut().rev() {
            match change {
                Change::Held(var, term) => std::mem::swap(&mut self.held[var.index()], term),
                Change::Range(number, range) => std::mem::swap(&mut self.terms[number.index()].range, range),
            }
        }
        redo
    }

    pub fn redo(&mut self, changes: &[Change]) {
        for &change in changes {
            match change {
                Change::Held(var, term) => self.hold(var, term),
                Change::Range(number, range) => self.narrow(number.into(), range),
            }
        }
    }
}
