//! A float loop in a form simple enough to assemble without Cranelift, whose vectors end at 128 bits.

use crate::value::{Address, Binary, Cell, Operand, Unary, Var};

/// The width of a kernel's vectors.
pub const VECTOR_BYTES: usize = 32;

/// How many vectors a kernel may hold at once, counting its reductions.
pub const MAX_VECTORS: usize = 14;

pub const MAX_STREAMS: usize = 13;

/// Runs some iterations of a loop, a vector's worth at a time.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// `F64` or `F32`. Only the first has reductions, iterations, and streams with gaps.
    pub cell: Cell,
    /// The loop's variable on the first iteration.
    pub start: Operand,
    /// A positive multiple of the number of lanes.
    pub iterations: Operand,
    pub streams: Vec<Stream>,
    /// Floats that are the same on every iteration.
    pub inputs: Vec<Operand>,
    /// Variables that gather a value from each iteration, and the operation with which each does.
    pub reductions: Vec<(Var, Binary)>,
    /// A step names an earlier one's result by its position.
    pub steps: Vec<Step>,
}

/// A walk along an array, one element for each iteration.
#[derive(Clone, Copy, Debug)]
pub struct Stream {
    /// The element at which the loop's variable is 0.
    pub origin: Address,
    pub is_written: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Input(usize),
    /// The loop's variable as a float, which is exact. The operand is the number of lanes.
    Induction(usize),
    Load {
        stream: usize,
        offset: i32,
    },
    Store {
        stream: usize,
        offset: i32,
        value: usize,
    },
    /// `Sqrt`, `Floor`, `Ceil` or `Round`.
    Unary(Unary, usize),
    /// Float arithmetic, `FloatMin` or `FloatMax`; or `And` or `Xor` on the bits.
    Binary(Binary, usize, usize),
    /// Sums take their lanes in order. For `FloatMin` and `FloatMax` the order makes no difference.
    Reduce {
        reduction: usize,
        value: usize,
    },
}

impl Kernel {
    pub fn lanes(&self) -> usize {
        VECTOR_BYTES / self.cell_size()
    }

    pub fn cell_size(&self) -> usize {
        if self.cell == Cell::F64 { 8 } else { 4 }
    }

    /// For each step, the last one that reads its result, or itself.
    pub fn last_uses(&self) -> Vec<usize> {
        let mut last: Vec<usize> = (0..self.steps.len()).collect();
        for (position, step) in self.steps.iter().enumerate() {
            step.operands().for_each(|operand| last[operand] = position);
        }
        last
    }

    /// The most vectors that are held at once, if each input is loaded where it is used.
    pub fn vectors(&self) -> usize {
        let last = self.last_uses();
        let live = |at: usize| 1 + last[..at].iter().filter(|&&end| end > at).count();
        (0..self.steps.len()).map(live).max().unwrap_or(0)
            + self.reductions.len()
            + usize::from(self.uses_induction())
    }

    pub fn uses_induction(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Induction(_)))
    }
}

impl Step {
    pub fn operands(self) -> impl Iterator<Item = usize> {
        let operands = match self {
            Step::Input(_) | Step::Load { .. } => [None, None],
            Step::Induction(a)
            | Step::Unary(_, a)
            | Step::Store { value: a, .. }
            | Step::Reduce { value: a, .. } => [Some(a), None],
            Step::Binary(_, a, b) => [Some(a), Some(b)],
        };
        operands.into_iter().flatten()
    }
}
