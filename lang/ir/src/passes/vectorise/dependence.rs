//! Whether the iterations of one group can touch the same cell in an order that the group would not keep.
//!
//! A position is a polynomial in the loop's variable and in other integers. What cannot be decided from its constants
//! is tested before the loop. Two variables name one array that is being written only where an allocation recycles
//! its operands, so apart from those, only accesses through the same variable can clash.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::shape::{Shapes, Uniformity};
use super::{Attempt, Setback};
use crate::Obstacle;
use crate::build::Emit;
use crate::program::{For, Function, Statement};
use crate::value::{Address, Binary, Operand, Rvalue, Var};
use crate::visit;

/// More tests than this take too long to make, and to compile.
const MAX_CONDITIONS: usize = 64;
const MAX_TERMS: usize = 16;

/// For each recycled operand, the result that may share its memory.
pub type Aliases = FxHashMap<Operand, Operand>;

/// A sum of products of variables, each with its coefficient. Its arithmetic wraps, as positions do.
#[derive(Clone, Default, PartialEq)]
pub struct Polynomial(BTreeMap<SmallVec<[Var; 2]>, i64>);

/// What has to hold when the loop starts.
#[derive(PartialEq)]
pub enum Independence {
    /// An access that is `distance` ahead of a store is in step with it, or a whole group away. A load that comes
    /// first in the body may also be ahead by less.
    Apart { distance: Polynomial, stride: Polynomial, may_lead: bool },
    /// Two walks, each its position where the loop's variable is 0 and its slope, have no cell in common.
    Disjoint([(Polynomial, Polynomial); 2]),
    /// Inner loops move by multiples of `row`, and a group does not span that much.
    WithinRow { row: Var, stride: i64 },
    /// The lanes of a store have a cell each.
    Moves(Polynomial),
}

struct Stream {
    address: Address,
    is_store: bool,
    is_in_loop: bool,
    /// The position is `invariant + slope * variable + inner`, where `inner` changes within an iteration.
    /// `None` if it is not of that form.
    form: Option<(Polynomial, Polynomial, Polynomial)>,
}

struct Walker<'a> {
    variable: Var,
    shapes: &'a Shapes,
    aliases: &'a Aliases,
    definitions: FxHashMap<Var, Polynomial>,
    walks: Vec<Stream>,
}

pub fn recycled_arrays(function: &Function) -> Aliases {
    let mut aliases = Aliases::default();
    visit::walk(&function.body, &mut |statement| {
        if let Statement::Allocate(new) = statement {
            aliases
                .extend(new.recycled.iter().map(|&(var, _)| (Operand::Var(var), Operand::Var(new.result))));
        }
    });
    aliases
}

pub fn conditions(
    body: &[Statement],
    counted: &For,
    shapes: &Shapes,
    aliases: &Aliases,
) -> Attempt<Vec<Independence>> {
    let mut walker = Walker {
        variable: counted.variable,
        shapes,
        aliases,
        definitions: FxHashMap::default(),
        walks: Vec::new(),
    };
    walker.body(body, false);
    let (walks, mut conditions) = (&walker.walks, Vec::new());
    for (position, store) in walks.iter().enumerate().filter(|(_, walk)| walk.is_store) {
        let array = store.address.array.var().expect("only a variable is written");
        for (other_position, other) in walks.iter().enumerate() {
            let is_same_field =
                (other.address.offset - store.address.offset) % store.address.stride as i32 == 0;
            if other.address.array != store.address.array
                || !is_same_field
                || (other.is_store && other_position < position)
            {
                continue;
            }
            let may_lead = other_position < position && !other.is_in_loop && !store.is_in_loop;
            match compare(store, other, may_lead, &Polynomial::of(counted.step), shapes) {
                Some(Some(condition)) if conditions.contains(&condition) => {}
                Some(condition) if conditions.len() < MAX_CONDITIONS => conditions.extend(condition),
                _ => return Err(Setback::Serial(array, Obstacle::Collision)),
            }
        }
    }
    Ok(conditions)
}

/// `None` if the two may clash, and otherwise what has to be tested, if anything.
fn compare(
    store: &Stream,
    other: &Stream,
    may_lead: bool,
    step: &Polynomial,
    shapes: &Shapes,
) -> Option<Option<Independence>> {
    let ((origin, slope, inner), (other_origin, other_slope, other_inner)) =
        (store.form.as_ref()?, other.form.as_ref()?);
    let (mut distance, stride) = (other_origin.plus(origin, -1), slope.times(step));
    if stride.0.is_empty() {
        return None;
    }
    if let Some(first) = inner.0.keys().chain(other_inner.0.keys()).next() {
        let divides_all =
            |row: &&Var| inner.0.keys().chain(other_inner.0.keys()).all(|term| term.contains(row));
        let &row = first.iter().filter(|&&var| !shapes.is_assigned(var)).find(divides_all)?;
        distance.0.retain(|term, _| !term.contains(&row));
        let stride = stride.constant().filter(|stride| stride.unsigned_abs() < 1 << 32)?;
        return (slope == other_slope && distance.0.is_empty())
            .then_some(Some(Independence::WithinRow { row, stride }));
    }
    if slope != other_slope {
        return Some(Some(Independence::Disjoint([
            (origin.clone(), slope.clone()),
            (other_origin.clone(), other_slope.clone()),
        ])));
    }
    match (distance.constant(), stride.constant()) {
        (Some(0), None) => Some(Some(Independence::Moves(stride))),
        (Some(distance), Some(stride)) if distance == 0 || distance.checked_rem(stride)? != 0 => Some(None),
        (Some(distance), Some(stride)) if may_lead && (distance > 0) == (stride > 0) => Some(None),
        // No group is as short as this.
        (Some(distance), Some(stride)) if (distance / stride).unsigned_abs() < 32 => None,
        _ => Some(Some(Independence::Apart { distance, stride, may_lead })),
    }
}

impl Walker<'_> {
    fn body(&mut self, body: &[Statement], is_in_loop: bool) {
        for statement in body {
            if let Some((address, is_store)) = statement.access() {
                let array = *self.aliases.get(&address.array).unwrap_or(&address.array);
                self.walks.push(Stream {
                    address: Address { array, ..*address },
                    is_store,
                    is_in_loop,
                    form: self.form(address),
                });
            } else if let Statement::Let(var, value) = statement
                && self.shapes.is_fixed(*var)
                && !self.shapes.blended.contains(var)
                && let Some(polynomial) =
                    self.expand(value).filter(|polynomial| polynomial.0.len() <= MAX_TERMS)
            {
                self.definitions.insert(*var, polynomial);
            }
            statement.bodies().for_each(|inner| self.body(inner, is_in_loop || statement.is_loop()));
        }
    }

    fn operand(&self, operand: Operand) -> Polynomial {
        operand
            .var()
            .and_then(|var| self.definitions.get(&var).cloned())
            .unwrap_or_else(|| Polynomial::of(operand))
    }

    fn expand(&self, value: &Rvalue) -> Option<Polynomial> {
        let Rvalue::Binary(op, a, b) = *value else { return None };
        Some(match (op.family().map_or(op, |(exact, ..)| exact), b) {
            _ if op.is_test() => return None,
            (Binary::Add, _) => self.operand(a).plus(&self.operand(b), 1),
            (Binary::Subtract, _) => self.operand(a).plus(&self.operand(b), -1),
            (Binary::Multiply, _) => Some(self.operand(a).times(&self.operand(b)))
                .filter(|product| product.0.keys().all(|term| term.len() <= 4))?,
            (Binary::ShiftLeft, Operand::Int(count @ 0..63)) => {
                self.operand(a).times(&Polynomial::of((1 << count).into()))
            }
            _ => return None,
        })
    }

    fn form(&self, address: &Address) -> Option<(Polynomial, Polynomial, Polynomial)> {
        let offset = Polynomial::of(i64::from(address.offset.div_euclid(address.stride as i32)).into());
        let position = self.operand(address.base).plus(&self.operand(address.index), 1).plus(&offset, 1);
        let (mut invariant, mut slope, mut inner): (Polynomial, Polynomial, Polynomial) = Default::default();
        for (mut term, coefficient) in position.0 {
            let with_variable = term.iter().position(|&var| var == self.variable).map(|at| term.remove(at));
            if term.iter().any(|&var| self.shapes.of_operand(var.into()) != Uniformity::Uniform) {
                return None;
            }
            match (with_variable, term.iter().any(|&var| self.shapes.is_assigned(var))) {
                (None, false) => &mut invariant,
                (Some(_), false) => &mut slope,
                (None, true) => &mut inner,
                (Some(_), true) => return None,
            }
            .0
            .insert(term, coefficient);
        }
        Some((invariant, slope, inner))
    }
}

impl Polynomial {
    fn of(operand: Operand) -> Polynomial {
        let (term, coefficient) = (operand.var().into_iter().collect(), operand.int().unwrap_or(1));
        Polynomial::default().plus(&Polynomial(BTreeMap::from([(term, coefficient)])), 1)
    }

    fn constant(&self) -> Option<i64> {
        self.0.iter().try_fold(0, |_, (term, &coefficient)| term.is_empty().then_some(coefficient))
    }

    fn plus(&self, other: &Polynomial, factor: i64) -> Polynomial {
        let mut sum = self.clone();
        for (term, coefficient) in &other.0 {
            let total = sum.0.entry(term.clone()).or_default();
            *total = total.wrapping_add(coefficient.wrapping_mul(factor));
        }
        sum.0.retain(|_, coefficient| *coefficient != 0);
        sum
    }

    fn times(&self, other: &Polynomial) -> Polynomial {
        self.0.iter().fold(Polynomial::default(), |product, (term, &coefficient)| {
            let multiplied = other.0.iter().map(|(factors, &other_coefficient)| {
                let mut factors: SmallVec<_> = term.iter().chain(factors).copied().collect();
                factors.sort_unstable();
                (factors, other_coefficient)
            });
            product.plus(&Polynomial(multiplied.collect()), coefficient)
        })
    }

    fn evaluate(&self, b: &mut impl Emit) -> Operand {
        self.0.iter().fold(0.into(), |sum, (term, &coefficient)| {
            let product = term.iter().fold(coefficient.into(), |product: Operand, &var| {
                b.binary(Binary::WrappingMultiply, product, var)
            });
            b.binary(Binary::WrappingAdd, sum, product)
        })
    }
}

impl Independence {
    /// If it is about a fixed cell and a walk over adjacent ones, the value of the loop's variable at which they meet.
    pub fn crossing(&self, b: &mut impl Emit) -> Option<Operand> {
        let Independence::Disjoint([(start, slope), (cell, no_slope)]) = self else { return None };
        (slope.constant() == Some(1) && no_slope.0.is_empty()).then(|| cell.plus(start, -1).evaluate(b))
    }

    /// Computes whether it holds for groups of `width` iterations. `ends` are the first and last values of the loop's
    /// variable, at which a position may overflow, since the loop need not reach it.
    pub fn test(&self, b: &mut impl Emit, width: Operand, ends: [Operand; 2]) -> Operand {
        use Binary::*;
        fn magnitude(b: &mut impl Emit, value: Operand) -> Operand {
            let negated = b.binary(WrappingSubtract, 0, value);
            b.binary(Max, value, negated)
        }
        match self {
            Independence::Moves(stride) => {
                let stride = stride.evaluate(b);
                b.binary(NotEqual, stride, 0)
            }
            Independence::WithinRow { row, stride } => {
                let (span, row) =
                    (b.binary(WrappingMultiply, width, stride.abs()), magnitude(b, (*row).into()));
                b.binary(LessOrEqual, span, row)
            }
            Independence::Apart { distance, stride, may_lead } => {
                let (distance, stride) = (distance.evaluate(b), stride.evaluate(b));
                let (gap, step) = (magnitude(b, distance), magnitude(b, stride));
                let share = b.binary(WrappingMultiply, step, width);
                let (is_far, is_between) = (b.binary(LessOrEqual, share, gap), b.binary(Less, gap, step));
                let mut holds = b.binary(Or, is_far, is_between);
                if *may_lead {
                    let signs = b.binary(Xor, distance, stride);
                    let leads = b.binary(LessOrEqual, 0, signs);
                    holds = b.binary(Or, holds, leads);
                }
                let below = b.binary(WrappingSubtract, step, 1);
                let is_sensible = b.binary(Below, below, spmd_abi::MAX_EXTENT);
                b.binary(And, holds, is_sensible)
            }
            Independence::Disjoint(walks) => {
                let mut is_exact = Operand::Int(1);
                let [(low, high), (other_low, other_high)] = walks.each_ref().map(|(origin, slope)| {
                    let (origin, slope) = (origin.evaluate(b), slope.evaluate(b));
                    let [first, last] = ends.map(|end| {
                        let distance = b.binary(WrappingMultiply, end, slope);
                        for fits in [b.binary(MultiplyFits, end, slope), b.binary(AddFits, origin, distance)]
                        {
                            is_exact = b.binary(And, is_exact, fits);
                        }
                        b.binary(WrappingAdd, origin, distance)
                    });
                    (b.binary(Min, first, last), b.binary(Max, first, last))
                });
                let (is_before, is_after) =
                    (b.binary(Less, high, other_low), b.binary(Less, other_high, low));
                let (moves, is_disjoint) = (b.binary(Less, low, high), b.binary(Or, is_before, is_after));
                let holds = b.binary(And, moves, is_disjoint);
                b.binary(And, holds, is_exact)
            }
        }
    }
}
