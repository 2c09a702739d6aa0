//! The vectors that each back end has: their width, which accesses they can make, and what those cost.

use crate::value::Cell;
use crate::vector::{Lane, VectorAccess};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Target {
    /// Cranelift's 128 bits, on any machine.
    Portable,
    Avx2,
    Avx512,
}

/// How a back end reaches the cells of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// One load or store.
    Contiguous,
    /// A few whole vectors that span the cells, and permutations.
    Permuted,
    /// A scalar access for each lane.
    LaneByLane,
    /// The processor's gather or scatter, which is worth its time only for the sake of a mask.
    Gathered,
}

/// The greatest distance between lanes, in cells, for which permuting whole vectors is the quickest way.
const MAX_PERMUTED_STEP: u32 = 8;

impl Target {
    /// The size of a vector.
    pub fn bytes(self) -> u32 {
        match self {
            Target::Portable => 16,
            Target::Avx2 => 32,
            Target::Avx512 => 64,
        }
    }

    pub fn lanes(self, lane: Lane) -> u32 {
        self.bytes() / lane.size()
    }

    /// How many vectors its registers hold.
    pub fn registers(self) -> u32 {
        if self == Target::Avx512 { 32 } else { 16 }
    }

    /// Whether a mask on an access costs next to nothing, so that the last iterations of a loop can use one.
    pub fn has_cheap_masks(self) -> bool {
        self == Target::Avx512
    }

    /// Whether it converts between `I64` and `F64` lanes.
    pub fn converts_i64(self) -> bool {
        self == Target::Avx512
    }

    /// Whether it has [`Binary::Compress`](crate::value::Binary) for these lanes.
    pub fn compresses(self, lane: Lane) -> bool {
        self != Target::Portable && lane.size() >= 4
    }

    /// Whether it has [`Binary::MultiplyHigh`](crate::value::Binary) for these lanes.
    pub fn multiplies_high(self, lane: Lane) -> bool {
        self != Target::Portable && lane == Lane::I16
    }

    /// Whether it shifts these lanes: all by one count, or each by its own.
    pub fn shifts(self, lane: Lane, each_by_its_own: bool) -> bool {
        match self {
            Target::Portable => !each_by_its_own,
            Target::Avx2 => lane.size() >= if each_by_its_own { 4 } else { 2 },
            Target::Avx512 => lane.size() >= 2,
        }
    }

    /// `None` if it cannot make the access.
    pub fn method(self, access: &VectorAccess, lane: Lane, is_store: bool) -> Option<Method> {
        let fills_lane = access.first.cell.size() == lane.size() && lane.size() >= 4;
        let (step, is_masked) = (access.step(), access.mask.is_some());
        let is_permuted = |step: i32| step.unsigned_abs() <= MAX_PERMUTED_STEP && (step > 0 || !is_masked);
        match self {
            Target::Avx512 if step == Some(1) => Some(Method::Contiguous),
            _ if step == Some(1) && !is_masked => Some(Method::Contiguous),
            Target::Portable => Some(Method::LaneByLane),
            Target::Avx2 if step == Some(1) && fills_lane => Some(Method::Contiguous),
            Target::Avx2
                if fills_lane && !is_masked && (step == Some(-1) || (step == Some(2) && !is_store)) =>
            {
                Some(Method::Permuted)
            }
            Target::Avx512 if fills_lane && step.is_some_and(is_permuted) => Some(Method::Permuted),
            _ if is_masked => {
                // Indexes in narrower lanes could overflow when they are scaled to bytes.
                let is_wide = lane.size() == 8
                    && matches!(access.first.cell, Cell::I64 | Cell::F64 | Cell::I32 | Cell::U32 | Cell::F32);
                let is_near = fills_lane && step.is_some();
                ((is_wide || is_near) && (self == Target::Avx512 || !is_store)).then_some(Method::Gathered)
            }
            _ => Some(Method::LaneByLane),
        }
    }
}
