//! Accesses to cells a few apart, such as a field of an array of structs: whole vectors, and permutations. AVX-512 only.

use iced_x86::Code::*;
use regalloc2::VReg;
use spmd_ir::Method;
use spmd_ir::value::Binary;
use spmd_ir::vector::Lane;

use super::X86;
use super::instruction::MachineOperand::{self, Any, Def, Mask, Tied, Use};
use super::instruction::{Effect, GENERAL, MemoryOperand, VECTOR};
use super::lanes::Access;
use super::opcodes::{self, by_size};
use crate::machine::LaneSpacing;

/// One of the whole vectors that cover the elements of an access. All fields of those elements have the same ones.
struct CoveringVector {
    memory: MemoryOperand,
    /// The position in it of every lane that it is the first to cover.
    positions: Vec<Option<u32>>,
}

impl CoveringVector {
    fn cells(&self) -> i64 {
        self.positions.iter().flatten().map(|position| 1 << position).sum()
    }

    fn lane_at(&self, position: u32) -> Option<u32> {
        self.positions.iter().position(|&each| each == Some(position)).map(|lane| lane as u32)
    }
}

impl X86<'_> {
    fn windows(&mut self, access: &Access) -> Vec<CoveringVector> {
        let LaneSpacing::Cells(step) = access.distance else { unreachable!("only a known step is permuted") };
        let (lanes, first) = (self.listing.target.lanes(access.lane) as i32, self.memory(access.first));
        let span = step * (lanes - 1);
        let (low, high) = (span.min(0) - access.neighbours[0], span.max(0) + access.neighbours[1]);
        let window = |from: i32| {
            let start = from.min(high + 1 - lanes).max(low);
            let position = |lane: i32| {
                (from..from + lanes).contains(&(lane * step)).then(|| (lane * step - start) as u32)
            };
            CoveringVector {
                memory: first.plus(start * access.lane.size() as i32),
                positions: (0..lanes).map(position).collect(),
            }
        };
        (low..=high).step_by(lanes as usize).map(window).collect()
    }

    /// The cells of a window that belong to active lanes. The lanes of a masked access are in the order of their cells.
    fn active_cells(&mut self, mask: VReg, lane: Lane, window: &CoveringVector) -> VReg {
        let skipped = window.positions.iter().take_while(|position| position.is_none()).count();
        let (bits, skipped, cells) =
            (self.bits_of_mask(mask, lane), self.int(skipped as i64), self.int(window.cells()));
        let bits = self.integer(Binary::UnsignedShiftRight, bits, skipped);
        let spread = self.pure(VEX_Pdep_r64_r64_rm64, GENERAL, &[Def(8), Use(bits, 8), Any(cells, 8)]);
        self.mask_of_bits(spread)
    }

    fn load_window(&mut self, access: &Access, window: &CoveringVector) -> VReg {
        let (code, memory) =
            (self.code(opcodes::LOAD[by_size(access.lane.size())]), MachineOperand::Memory(window.memory));
        if let Some(mask) = access.mask {
            let cells = self.active_cells(mask, access.lane, window);
            return self.define(code, VECTOR, &[Def(64), memory, Mask(cells, true)], Effect::Pinned);
        }
        if let Some(&vector) = self.windows.get(&window.memory) {
            return vector;
        }
        let vector = self.define(code, VECTOR, &[Def(64), memory], Effect::Pinned);
        self.windows.insert(window.memory, vector);
        vector
    }

    pub(super) fn load_permuted(&mut self, access: &Access) -> VReg {
        let windows = self.windows(access);
        let load = |window: CoveringVector| (self.load_window(access, &window), window.positions);
        let sources: Vec<_> = windows.into_iter().filter(|window| window.cells() != 0).map(load).collect();
        self.shuffle(&sources, access.lane)
    }

    /// Makes the first of these stores, with those after it that fill other fields of the same elements, and gives
    /// their number.
    pub(super) fn store_permuted(&mut self, stores: &[(Access, VReg)]) -> usize {
        let (first, lanes) = (stores[0].0, self.listing.target.lanes(stores[0].0.lane));
        let mut fields = vec![(self.windows(&first), stores[0].1)];
        for &(ref access, value) in &stores[1..] {
            if (access.method, access.lane.size(), access.mask)
                != (Method::Permuted, first.lane.size(), first.mask)
            {
                break;
            }
            let windows = self.windows(access);
            let fits = |(others, _): &(Vec<CoveringVector>, VReg)| {
                others.len() == windows.len()
                    && others
                        .iter()
                        .zip(&windows)
                        .all(|(a, b)| a.memory == b.memory && a.cells() & b.cells() == 0)
            };
            if !fields.iter().all(fits) {
                break;
            }
            fields.push((windows, value));
        }
        for number in 0..fields[0].0.len() {
            let parts = || {
                fields
                    .iter()
                    .map(|(windows, value)| (&windows[number], *value))
                    .filter(|part| part.0.cells() != 0)
            };
            let sources: Vec<_> = parts()
                .map(|(window, value)| (value, (0..lanes).map(|at| window.lane_at(at)).collect()))
                .collect();
            if sources.is_empty() {
                continue;
            }
            let cells: i64 = parts().map(|(window, _)| window.cells()).sum();
            let mask = match first.mask {
                Some(mask) => {
                    let masks: Vec<_> =
                        parts().map(|(window, _)| self.active_cells(mask, first.lane, window)).collect();
                    masks.into_iter().reduce(|a, b| self.mask_logic(Binary::Or, a, b))
                }
                None if cells.count_ones() == lanes => None,
                None => {
                    let bits = self.int(cells);
                    Some(self.mask_of_bits(bits))
                }
            };
            let (code, vector) =
                (self.code(opcodes::STORE[by_size(first.lane.size())]), self.shuffle(&sources, first.lane));
            self.store_masked(code, fields[0].0[number].memory, vector, mask);
        }
        fields.len()
    }

    /// Each source gives, for the lanes of the result that it fills, the lane of its own that goes there.
    fn shuffle(&mut self, sources: &[(VReg, Vec<Option<u32>>)], lane: Lane) -> VReg {
        let (is_wide, lanes) = (lane.size() == 8, self.listing.target.lanes(lane));
        let (mut vector, mut positions) = sources[0].clone();
        if sources.len() == 1 {
            let pattern = self.table(lane.integer(), |at| positions[at as usize].unwrap_or(0).into());
            let opcode =
                if is_wide { [INVALID, EVEX_Vpermq_zmm_k1z_zmm_zmmm512b64] } else { opcodes::PERMUTE_32 };
            return self.packed(opcode, pattern, vector);
        }
        let code =
            if is_wide { EVEX_Vpermi2q_zmm_k1z_zmm_zmmm512b64 } else { EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32 };
        for (other, taken) in &sources[1..] {
            let source =
                |at: u32| taken[at as usize].map(|own| own + lanes).or(positions[at as usize]).unwrap_or(0);
            let pattern = self.pooled_table(lane.integer(), |at| source(at).into());
            // There are too many patterns to keep in registers, so each is loaded for its one use to overwrite.
            let pattern =
                self.define(self.code(opcodes::LOAD[3]), VECTOR, &[Def(64), pattern], Effect::Pinned);
            vector = self.pure(code, VECTOR, &[Tied(pattern, 64), Use(vector, 64), Any(*other, 64)]);
            positions = (0..lanes).map(Some).collect();
        }
        vector
    }
}
