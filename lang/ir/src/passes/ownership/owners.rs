//! Numbers the variables that own references. A number is a bit in a set of live owners, and a slot among the roots.

use cranelift_entity::SecondaryMap;
use fixedbitset::FixedBitSet;

use super::borrow::Borrows;
use crate::passes::intervals;
use crate::program::Function;
use crate::value::{Class, Var};

/// In the order in which they die, so that those that an early exit leaves behind are neighbours.
pub struct Owners {
    vars: Vec<Var>,
    numbers: SecondaryMap<Var, Option<u32>>,
}

impl Owners {
    pub fn new(function: &Function, borrows: &Borrows) -> Owners {
        let mut intervals = intervals::of(function, &|_| false);
        intervals
            .retain(|each| function.class(each.var) == Class::Object && !borrows.contains_key(&each.var));
        intervals.sort_by_key(|each| each.end);
        let vars: Vec<Var> = intervals.into_iter().map(|each| each.var).collect();
        let numbers = vars.iter().copied().zip((0..).map(Some)).collect();
        Owners { vars, numbers }
    }

    pub fn count(&self) -> usize {
        self.vars.len()
    }

    pub fn contains(&self, var: Var) -> bool {
        self.numbers[var].is_some()
    }

    pub fn number(&self, var: Var) -> usize {
        self.numbers[var].expect("the variable is an owner") as usize
    }

    pub fn var(&self, number: usize) -> Var {
        self.vars[number]
    }

    pub fn empty_set(&self) -> FixedBitSet {
        FixedBitSet::with_capacity(self.count())
    }
}
