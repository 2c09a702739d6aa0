//! Loads and stores of vectors, by each [`Method`]. None touches a byte outside the span of its active elements.

use iced_x86::Code::{self, *};
use regalloc2::VReg;
use spmd_ir::Method;
use spmd_ir::value::Binary;
use spmd_ir::vector::Lane;

use super::X86;
use super::instruction::MachineOperand::{self, Def, EarlyDef, Immediate, Mask, Spent, Use};
use super::instruction::{Base, Effect, GENERAL, MemoryOperand, VECTOR};
use super::opcodes::{self, by_size, conversion};
use crate::machine::{LaneAccess, LaneSpacing, Pointer};

pub type Access = LaneAccess<VReg>;

impl X86<'_> {
    pub(super) fn load_vector(&mut self, access: &Access) -> VReg {
        let (cell, size) = (access.cell.size(), access.lane.size());
        let narrow = match access.method {
            Method::Contiguous => return self.load_contiguous(access),
            Method::Permuted if let Some(forwards) = self.as_forwards(access) => {
                let loaded = self.load_contiguous(&forwards);
                return self.reverse(loaded, size);
            }
            Method::Permuted if !self.has_masks() => return self.load_every_other(access),
            Method::Permuted => return self.load_permuted(access),
            Method::LaneByLane => self.load_each(access),
            Method::Gathered => self.gather(access),
        };
        if cell == size { narrow } else { self.extend(narrow, cell, size, access.cell.is_signed()) }
    }

    pub(super) fn store_vectors(&mut self, mut stores: &[(Access, VReg)]) {
        while let Some(&(ref access, value)) = stores.first() {
            let mut count = 1;
            match access.method {
                Method::Contiguous => self.store_contiguous(access, value),
                Method::Permuted if let Some(forwards) = self.as_forwards(access) => {
                    let reversed = self.reverse(value, access.lane.size());
                    self.store_contiguous(&forwards, reversed);
                }
                Method::Permuted => count = self.store_permuted(stores),
                Method::LaneByLane => self.store_each(access, value),
                Method::Gathered => self.scatter(access, value),
            }
            stores = &stores[count..];
        }
    }

    fn load_contiguous(&mut self, access: &Access) -> VReg {
        let (cell, size, width) = (access.cell.size(), access.lane.size(), self.width());
        let memory = MachineOperand::Memory(self.memory(access.first));
        let code = self.code(match access.cell.is_signed() {
            _ if cell == size => opcodes::LOAD[by_size(size)],
            true => opcodes::SIGN_EXTEND[conversion(cell, size)],
            false => opcodes::ZERO_EXTEND[conversion(cell, size)],
        });
        match access.mask {
            None => self.define(code, VECTOR, &[Def(width), memory], Effect::Pinned),
            Some(mask) if self.has_masks() => {
                self.define(code, VECTOR, &[Def(width), memory, Mask(mask, true)], Effect::Pinned)
            }
            Some(mask) => self.define(
                VEX_Vpmaskmovd_ymm_ymm_m256,
                VECTOR,
                &[Def(width), Use(mask, width), memory],
                Effect::Pinned,
            ),
        }
    }

    /// For AVX2 and adjacent cells from the last to the first, the same cells in order.
    fn as_forwards(&self, access: &Access) -> Option<Access> {
        let first = Pointer { offset: access.first.offset + access.cell.size() as i32 - 32, ..access.first };
        (!self.has_masks() && matches!(access.distance, LaneSpacing::Cells(-1)))
            .then_some(Access { first, ..*access })
    }

    fn reverse(&mut self, vector: VReg, size: u32) -> VReg {
        if size == 8 {
            return self.pure(
                VEX_Vpermpd_ymm_ymmm256_imm8,
                VECTOR,
                &[Def(32), Use(vector, 32), Immediate(0b0001_1011)],
            );
        }
        let order = self.table(Lane::I32, |number| i64::from(7 - number));
        self.packed(opcodes::PERMUTE_32, order, vector)
    }

    /// The second of the two vectors ends at the last cell, so it has those that are wanted in its odd lanes.
    fn load_every_other(&mut self, access: &Access) -> VReg {
        let [first, second] = [0, 32 - access.cell.size() as i32].map(|bytes| {
            self.load_contiguous(&Access {
                first: Pointer { offset: access.first.offset + bytes, ..access.first },
                ..*access
            })
        });
        let mixed = match access.cell.size() {
            8 => self.packed_with(VEX_Vshufpd_ymm_ymm_ymmm256_imm8, first, second, 0b1010),
            _ => self.packed_with(VEX_Vshufps_ymm_ymm_ymmm256_imm8, first, second, 0b1101_1000),
        };
        self.pure(VEX_Vpermpd_ymm_ymmm256_imm8, VECTOR, &[Def(32), Use(mixed, 32), Immediate(0b1101_1000)])
    }

    fn store_contiguous(&mut self, access: &Access, value: VReg) {
        let (cell, size, width) = (access.cell.size(), access.lane.size(), self.width());
        let memory = self.memory(access.first);
        let code = match access.mask {
            Some(mask) if !self.has_masks() => {
                return self.emit(
                    VEX_Vpmaskmovd_m256_ymm_ymm,
                    &[MachineOperand::Memory(memory), Use(mask, width), Use(value, width)],
                    Effect::Always,
                );
            }
            _ if cell == size => self.code(opcodes::STORE[by_size(size)]),
            _ if self.has_masks() => opcodes::TRUNCATE[conversion(cell, size)],
            _ => return self.store_halves(memory, value, cell, size),
        };
        self.store_masked(code, memory, value, access.mask);
    }

    pub(super) fn store_masked(
        &mut self,
        code: Code,
        memory: MemoryOperand,
        value: VReg,
        mask: Option<VReg>,
    ) {
        let arguments = [MachineOperand::Memory(memory), Use(value, self.width())]
            .into_iter()
            .chain(mask.map(|mask| Mask(mask, false)));
        self.emit(code, &arguments.collect::<Vec<_>>(), Effect::Always);
    }

    /// AVX2 cuts lanes down by moving bytes within each half of a vector.
    fn store_halves(&mut self, memory: MemoryOperand, value: VReg, cell: u32, size: u32) {
        let pattern = self.table(Lane::I8, |byte| i64::from((byte % 16 / cell * size + byte % cell) % 16));
        let (packed, bytes) =
            (self.packed([VEX_Vpshufb_ymm_ymm_ymmm256, INVALID], value, pattern), 16 * cell / size);
        for half in 0..2 {
            let piece = self.piece(packed, half);
            self.store_piece(memory.plus((half * bytes) as i32), piece, bytes, 0);
        }
    }

    /// The address of each lane. Four share a base, and differ by multiples of the distance.
    fn addresses(&mut self, access: &Access) -> Vec<MemoryOperand> {
        let (first, lanes) = (self.memory(access.first), self.listing.target.lanes(access.lane) as i32);
        let bytes = match access.distance {
            LaneSpacing::Cells(step) => {
                return (0..lanes).map(|lane| first.plus(lane * step * access.cell.size() as i32)).collect();
            }
            LaneSpacing::Bytes(bytes) => bytes,
            LaneSpacing::Indexes(indexes, stride) => return self.indexed(access.first, indexes, stride),
        };
        let (mut base, three) = (self.address(first), self.int(3));
        let (thrice, mut addresses) = (self.integer(Binary::WrappingMultiply, bytes, three), Vec::new());
        for _ in 0..lanes / 4 {
            let at = |index| MemoryOperand { base: Base::Register(base), index, displacement: 0 };
            addresses.extend([None, Some((bytes, 1, 8)), Some((bytes, 2, 8)), Some((thrice, 1, 8))].map(at));
            base = self.address(at(Some((bytes, 4, 8))));
        }
        addresses
    }

    fn indexed(&mut self, first: Pointer<VReg>, indexes: VReg, stride: u32) -> Vec<MemoryOperand> {
        let start = self.memory(Pointer { offset: 0, ..first });
        let base = if first.index.is_some() { self.address(start) } else { first.base };
        let lanes = self.width() / 8;
        let address = |lane: u32| {
            let piece = self.piece(indexes, lane / 2);
            let index = match lane % 2 {
                0 => self.pure(self.code(opcodes::TO_GENERAL[1]), GENERAL, &[Def(8), Use(piece, 16)]),
                _ => self.pure(
                    self.code(opcodes::EXTRACT[3]),
                    GENERAL,
                    &[Def(8), Use(piece, 16), Immediate(1)],
                ),
            };
            self.memory(Pointer { base, index: Some((index, stride)), ..first })
        };
        (0..lanes).map(address).collect()
    }

    /// The cells side by side, from the start of a register.
    fn load_each(&mut self, access: &Access) -> VReg {
        let (cell, mut vector) = (access.cell.size(), None);
        for (addresses, number) in self.addresses(access).chunks(16 / cell as usize).zip(0..) {
            let mut piece = match cell {
                4 | 8 => self.define(
                    self.code(opcodes::LOAD_SCALAR[usize::from(cell == 8)]),
                    VECTOR,
                    &[Def(16), MachineOperand::Memory(addresses[0])],
                    Effect::Pinned,
                ),
                _ => self.repeated(0, 8),
            };
            for (&address, position) in addresses.iter().zip(0..).skip(usize::from(cell >= 4)) {
                let arguments =
                    [Def(16), Use(piece, 16), MachineOperand::Memory(address), Immediate(position)];
                let (opcode, arguments) = match cell {
                    8 => ([VEX_Vmovhps_xmm_xmm_m64, EVEX_Vmovhps_xmm_xmm_m64], &arguments[..3]),
                    _ => (opcodes::INSERT[by_size(cell)], &arguments[..]),
                };
                piece = self.define(self.code(opcode), VECTOR, arguments, Effect::Pinned);
            }
            let width = self.width();
            vector = Some(vector.map_or(piece, |others| {
                self.pure(
                    self.code(opcodes::INSERT_128),
                    VECTOR,
                    &[Def(width), Use(others, width), Use(piece, 16), Immediate(number)],
                )
            }));
        }
        vector.expect("a vector has lanes")
    }

    fn store_each(&mut self, access: &Access, value: VReg) {
        let (cell, size) = (access.cell.size(), access.lane.size());
        for (addresses, number) in self.addresses(access).chunks(16 / size as usize).zip(0..) {
            let piece = self.piece(value, number);
            addresses
                .iter()
                .zip(0..)
                .for_each(|(&address, lane)| self.store_piece(address, piece, cell, lane * size / cell));
        }
    }

    /// 128 bits of a vector.
    fn piece(&mut self, vector: VReg, number: u32) -> VReg {
        if number == 0 {
            return vector;
        }
        self.pure(
            self.code(opcodes::EXTRACT_128),
            VECTOR,
            &[Def(16), Use(vector, self.width()), Immediate(number.into())],
        )
    }

    fn store_piece(&mut self, address: MemoryOperand, piece: VReg, bytes: u32, position: u32) {
        let arguments = [MachineOperand::Memory(address), Use(piece, 16), Immediate(position.into())];
        let (opcode, arguments) = match (bytes, position) {
            (4 | 8, 0) => (opcodes::STORE_SCALAR[usize::from(bytes == 8)], &arguments[..2]),
            (8, _) => ([VEX_Vmovhps_m64_xmm, EVEX_Vmovhps_m64_xmm], &arguments[..2]),
            _ => (opcodes::EXTRACT[by_size(bytes)], &arguments[..]),
        };
        self.emit(self.code(opcode), arguments, Effect::Always);
    }

    /// The operand of a gather or scatter, and the mask that the instruction ruins.
    fn scattered(&mut self, access: &Access) -> (MachineOperand, VReg) {
        let (lane, first) = (access.lane.integer(), self.memory(access.first));
        let (indexes, scale) = match access.distance {
            LaneSpacing::Cells(step) => {
                (self.table(lane, |number| i64::from(number) * i64::from(step)), access.cell.size())
            }
            LaneSpacing::Indexes(indexes, stride @ (1 | 2 | 4 | 8)) => (indexes, stride),
            LaneSpacing::Indexes(indexes, stride) => {
                let stride = self.int(stride.into());
                (self.vector_integer(Binary::WrappingMultiply, indexes, stride, lane), 1)
            }
            LaneSpacing::Bytes(bytes) => {
                let numbers = self.table(lane, i64::from);
                (self.vector_integer(Binary::WrappingMultiply, numbers, bytes, lane), 1)
            }
        };
        let memory = MemoryOperand {
            base: Base::Register(self.address(first)),
            index: Some((indexes, scale, self.width())),
            displacement: 0,
        };
        let mask = access.mask.unwrap_or_else(|| {
            let all = self.int(-1);
            if self.has_masks() { self.mask_of_bits(all) } else { self.splat(all, lane) }
        });
        (MachineOperand::Memory(memory), mask)
    }

    fn gather(&mut self, access: &Access) -> VReg {
        let (memory, mut mask) = self.scattered(access);
        let width = self.width() * access.cell.size() / access.lane.size();
        let opcode = match (access.lane.size(), access.cell.size()) {
            (4, _) => [VEX_Vpgatherdd_ymm_vm32y_ymm, EVEX_Vpgatherdd_zmm_k1_vm32z],
            (_, 4) => [VEX_Vpgatherqd_xmm_vm64y_xmm, EVEX_Vpgatherqd_ymm_k1_vm64z],
            _ => [VEX_Vpgatherqq_ymm_vm64y_ymm, EVEX_Vpgatherqq_zmm_k1_vm64z],
        };
        if !self.has_masks() && width < self.width() {
            mask = self.low_halves(mask);
        }
        self.define(self.code(opcode), VECTOR, &[EarlyDef(width), memory, Spent(mask, width)], Effect::Pinned)
    }

    fn scatter(&mut self, access: &Access, value: VReg) {
        let (memory, mask) = self.scattered(access);
        let (code, value) = match (access.lane.size(), access.cell.size()) {
            (4, _) => (EVEX_Vpscatterdd_vm32z_k1_zmm, Use(value, 64)),
            (_, 4) => (EVEX_Vpscatterqd_vm64z_k1_ymm, Use(self.low_halves(value), 32)),
            _ => (EVEX_Vpscatterqq_vm64z_k1_zmm, Use(value, 64)),
        };
        self.emit(code, &[memory, value, Spent(mask, 8)], Effect::Always);
    }
}
