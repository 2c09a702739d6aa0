//! Writes the code of one group of iterations.
//!
//! A group is a few vectors wide, and each value has a *part* for each. All of them have lanes of one size. Checks
//! are gathered into a mask and stores are put off, so that the group can bail out with nothing changed.

mod arithmetic;
mod checks;
mod control;
mod division;
mod filter;
mod finish;
mod memory;
mod packing;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::control::OpenConstruct;
use self::memory::PendingStore;
use super::shape::Uniformity;
use super::skeleton::Accumulator;
use super::{Analysed, Attempt, Setback};
use crate::Obstacle;
use crate::build::{Builder, Emit};
use crate::interval::Interval;
use crate::program::{BlockId, Function, Statement};
use crate::value::{Binary, Class, Operand, Rvalue, Unary, Var};
use crate::vector::Lane;

type Vectors = SmallVec<[Operand; 4]>;

/// Where a group lies in its loop.
pub struct GroupPosition<'a> {
    pub lane_size: u32,
    pub vectors: usize,
    /// The loop's variable in lane 0.
    pub first: Operand,
    /// How many lanes have an iteration. It is a constant only if all do.
    pub count: Operand,
    pub bail: BlockId,
    /// Counts up what inner loops gain on scalar code, and down what they lose through idle lanes.
    pub credit: Var,
    /// One for each reduction.
    pub accumulators: &'a [Accumulator],
}

/// A variable's values in all the lanes.
#[derive(Clone)]
enum Lanes {
    Uniform(Operand),
    Linear {
        first: Operand,
        stride: Operand,
    },
    Vector(Vectors),
    /// Zeros and ones.
    Mask(Vectors),
}

/// What is known of the active lanes without looking at them.
#[derive(Clone, Copy)]
struct ActiveLanes {
    is_full: bool,
    is_nonempty: bool,
}

struct GroupBuilder<'a, 'f> {
    b: &'a mut Builder<'f>,
    analysed: &'a Analysed<'a>,
    frame: GroupPosition<'a>,
    /// The lanes of integers and of masks.
    int: Lane,
    /// The values of the variables that are assigned once and used nearby.
    values: FxHashMap<Var, Lanes>,
    /// The others, whose values are in variables of the vector code.
    joined: FxHashMap<Var, Lanes>,
    /// What each variable was last computed from.
    definitions: FxHashMap<Var, Rvalue>,
    /// The last computation, if it has changed none of its own operands.
    latest: Option<(Var, Rvalue)>,
    /// Variables that hold the active lanes.
    active: Vectors,
    activity: ActiveLanes,
    scopes: Vec<OpenConstruct>,
    loops: Vec<packing::InnerLoop>,
    /// The scratch bytes that hold packed vectors while the inner loops run.
    packed_bytes: u32,
    /// The lanes that have passed the checks since the last time that the group could bail out.
    passed: Option<Vectors>,
    /// Those that have failed one under a mask, with all parts in one, since masks are scarce there.
    failed: Option<Operand>,
    pending: Vec<PendingStore>,
    /// How many of those are from before the statements at hand, which the vector code may skip or repeat.
    held_over: usize,
    /// Whether memory may have been written, after which the group cannot bail out.
    is_committed: bool,
    /// The iterations that inner loops have left before the group gives up on them.
    fuel: Option<Var>,
}

pub fn emit(b: &mut Builder<'_>, analysed: &Analysed<'_>, frame: GroupPosition<'_>) -> Attempt<()> {
    let (int, activity) = (
        Lane::of(Class::Int, frame.lane_size),
        ActiveLanes { is_full: frame.count.int().is_some(), is_nonempty: true },
    );
    let (values, joined, definitions, active, scopes, pending) = Default::default();
    let mut group = GroupBuilder {
        b,
        analysed,
        frame,
        int,
        values,
        joined,
        definitions,
        latest: None,
        active,
        activity,
        scopes,
        loops: Vec::new(),
        packed_bytes: 0,
        passed: None,
        failed: None,
        pending,
        held_over: 0,
        is_committed: false,
        fuel: None,
    };
    let entered = group.first_lanes();
    group.active = group.copies(&entered);
    group.values.insert(
        analysed.counted.variable,
        Lanes::Linear { first: group.frame.first, stride: analysed.counted.step },
    );
    analysed.shapes.joined().into_iter().try_for_each(|var| group.declare_joined(var))?;
    group.begin_reductions();
    group.fill_tank();
    group.list(&analysed.parallel, None)?;
    group.set_active(&entered, activity);
    group.finish()
}

impl Emit for GroupBuilder<'_, '_> {
    fn cursor(&mut self) -> (&mut Function, &mut Vec<Statement>) {
        self.b.cursor()
    }
}

impl Lanes {
    fn operands(&self) -> Vectors {
        match self {
            Lanes::Uniform(value) => [*value].into_iter().collect(),
            Lanes::Linear { first, stride } => [*first, *stride].into_iter().collect(),
            Lanes::Vector(parts) | Lanes::Mask(parts) => parts.clone(),
        }
    }

    fn map(&self, mut change: impl FnMut(Operand) -> Operand) -> Lanes {
        match self {
            Lanes::Uniform(value) => Lanes::Uniform(change(*value)),
            Lanes::Linear { first, stride } => {
                Lanes::Linear { first: change(*first), stride: change(*stride) }
            }
            Lanes::Vector(parts) => Lanes::Vector(parts.iter().copied().map(change).collect()),
            Lanes::Mask(parts) => Lanes::Mask(parts.iter().copied().map(change).collect()),
        }
    }
}

impl GroupBuilder<'_, '_> {
    /// The lanes in one part.
    fn lanes(&self) -> i64 {
        self.analysed.target.lanes(self.int).into()
    }

    fn lane_of(&self, operand: Operand) -> Lane {
        Lane::of(self.b.function.class(operand), self.frame.lane_size)
    }

    fn range(&self, operand: Operand) -> Interval {
        self.analysed.ranges.of(operand)
    }

    fn is_flag(&self, operand: Operand) -> bool {
        self.b.function.class(operand) == Class::Int && Interval::BOOL.contains(self.range(operand))
    }

    fn each(&mut self, a: &Vectors, mut value: impl FnMut(Operand) -> Rvalue) -> Vectors {
        a.iter().map(|&a| self.compute(value(a))).collect()
    }

    fn apply(&mut self, op: Unary, a: &Vectors) -> Vectors {
        self.each(a, |a| Rvalue::Unary(op, a))
    }

    fn zip(&mut self, op: Binary, a: &Vectors, b: &Vectors) -> Vectors {
        a.iter().zip(b).map(|(&a, &b)| self.compute(Rvalue::Binary(op, a, b))).collect()
    }

    fn zip_with(&mut self, op: Binary, a: &Vectors, scalar: impl Into<Operand>) -> Vectors {
        let b = self.splat(scalar.into());
        self.zip(op, a, &b)
    }

    fn blend(&mut self, mask: &Vectors, a: &Vectors, b: &Vectors) -> Vectors {
        (0..mask.len()).map(|part| self.select(mask[part], a[part], b[part])).collect()
    }

    fn copies(&mut self, parts: &Vectors) -> Vectors {
        self.each(parts, Rvalue::Copy)
    }

    fn set(&mut self, vars: &Vectors, values: &Vectors) {
        for (var, &value) in vars.iter().zip(values) {
            if let Operand::Var(var) = *var {
                self.assign(&[var], &[value]);
            }
        }
    }

    fn splat(&mut self, scalar: Operand) -> Vectors {
        SmallVec::from_elem(self.unary(Unary::Splat(self.lane_of(scalar)), scalar), self.frame.vectors)
    }

    fn splat_mask(&mut self, condition: Operand) -> Vectors {
        SmallVec::from_elem(self.unary(Unary::SplatMask(self.int), condition), self.frame.vectors)
    }

    /// The lanes that have an iteration.
    fn first_lanes(&mut self) -> Vectors {
        if self.activity.is_full {
            return self.splat_mask(1.into());
        }
        let numbers = self.compute(Rvalue::LaneNumbers(self.int));
        let part = |this: &mut Self, part: i64| {
            let count = this.binary(Binary::WrappingSubtract, this.frame.count, part * this.lanes());
            // It has to fit a lane.
            let count =
                if this.int == Lane::I8 { this.binary(Binary::Min, count, this.lanes()) } else { count };
            let count = this.unary(Unary::Splat(this.int), count);
            this.binary(Binary::Less, numbers, count)
        };
        (0..self.frame.vectors as i64).map(|number| part(self, number)).collect()
    }

    /// A joined variable is copied, since it may be assigned while its old value is still needed.
    fn read(&mut self, operand: Operand) -> Lanes {
        let Operand::Var(var) = operand else { return Lanes::Uniform(operand) };
        match self.joined.get(&var).cloned() {
            Some(vars) => {
                vars.map(|each| if each.var().is_some() { self.compute(Rvalue::Copy(each)) } else { each })
            }
            None => self.values.get(&var).cloned().unwrap_or(Lanes::Uniform(operand)),
        }
    }

    fn vector(&mut self, operand: Operand) -> Attempt<Vectors> {
        let lanes = self.read(operand);
        self.as_vector(lanes)
    }

    /// An integer is cut to the size of a lane.
    fn as_vector(&mut self, lanes: Lanes) -> Attempt<Vectors> {
        Ok(match lanes {
            Lanes::Vector(parts) => parts,
            Lanes::Uniform(value) => self.splat(value),
            Lanes::Mask(mask) => {
                let (ones, zeros) = (self.splat(1.into()), self.splat(0.into()));
                self.blend(&mask, &ones, &zeros)
            }
            Lanes::Linear { first, stride } => {
                let numbers = self.compute(Rvalue::LaneNumbers(self.int));
                let part = |this: &mut Self, part: i64| {
                    let before = this.unary(Unary::Splat(this.int), (part * this.lanes()).into());
                    this.binary(Binary::WrappingAdd, numbers, before)
                };
                let mut offsets: Vectors =
                    (0..self.frame.vectors as i64).map(|number| part(self, number)).collect();
                if stride != 1.into() {
                    offsets = self.multiply(&offsets, Lanes::Uniform(stride))?;
                }
                self.zip_with(Binary::WrappingAdd, &offsets, first)
            }
        })
    }

    fn mask(&mut self, operand: Operand) -> Attempt<Vectors> {
        let lanes = self.read(operand);
        self.as_mask(lanes)
    }

    fn as_mask(&mut self, lanes: Lanes) -> Attempt<Vectors> {
        Ok(match lanes {
            Lanes::Mask(parts) => parts,
            Lanes::Uniform(condition) => self.splat_mask(condition),
            _ => {
                let vector = self.as_vector(lanes)?;
                let is_zero = self.zip_with(Binary::Equal, &vector, 0);
                self.apply(Unary::Not, &is_zero)
            }
        })
    }

    /// Its first value is never used: it only gives the variable one on every path.
    fn declare_joined(&mut self, var: Var) -> Attempt<()> {
        let (class, recurrences) = (self.b.function.class(var), &self.analysed.recurrences);
        let zero = Operand::zero(class);
        let lanes = match self.analysed.shapes.of_operand(var.into()) {
            _ if class == Class::Object => return Err(Setback::Serial(var, Obstacle::Objects)),
            Uniformity::Uniform => Lanes::Uniform(self.compute(Rvalue::Copy(zero))),
            Uniformity::Linear(stride) => {
                let stride = stride.map_or_else(|| self.compute(Rvalue::Copy(zero)), Operand::Int);
                Lanes::Linear { first: self.compute(Rvalue::Copy(zero)), stride }
            }
            Uniformity::Varying if self.is_flag(var.into()) && recurrences.reduction_of(var).is_none() => {
                let none = self.splat_mask(zero);
                Lanes::Mask(self.copies(&none))
            }
            Uniformity::Varying => {
                let zeros = self.splat(zero);
                Lanes::Vector(self.copies(&zeros))
            }
        };
        self.joined.insert(var, lanes);
        Ok(())
    }

    fn bind(&mut self, var: Var, value: Lanes) -> Attempt<()> {
        let Some(vars) = self.joined.get(&var).cloned() else {
            self.values.insert(var, value);
            return Ok(());
        };
        let mut new = match vars {
            Lanes::Vector(_) => self.as_vector(value)?,
            Lanes::Mask(_) => self.as_mask(value)?,
            _ => value.operands(),
        };
        let (old, active) = (vars.operands(), self.active.clone());
        // The first assignment to run has nothing to keep.
        let has_value = self.definitions.contains_key(&var)
            || self.analysed.shapes.outlives_loop(var)
            || self.analysed.recurrences.covers(var);
        if self.is_divergent() && self.analysed.shapes.blended.contains(&var) && has_value {
            new = match vars {
                Lanes::Mask(_) => self.blend_masks(&active, &new, &old),
                _ => self.blend(&active, &new, &old),
            };
        }
        self.set(&old, &new);
        Ok(())
    }

    fn blend_masks(&mut self, condition: &Vectors, a: &Vectors, b: &Vectors) -> Vectors {
        let (taken, kept) = (self.zip(Binary::And, a, condition), self.zip(Binary::AndNot, b, condition));
        self.zip(Binary::Or, &taken, &kept)
    }
}
