//! Lays a listing out and encodes it: a jump over the constants, the hot blocks, the cold ones, and a stub for calls.

use cranelift_module::FuncId;
use iced_x86::Code::{self, *};
use iced_x86::{Encoder, MemoryOperand, OpKind, Register};
use regalloc2::{Allocation, Block, Edit, InstOrEdit, Output, PReg, RegClass};
use spmd_abi::Site;
use spmd_ir::Target;

use super::allocate::{Flattened, allocate};
use super::instruction::{Base, GENERAL, Instruction, MASK, MachineOperand, Terminator, VECTOR, Width};
use super::{Listing, opcodes};
use crate::Error;
use crate::generate::MachineCode;

const ALIGNMENT: usize = 64;

/// The registers that System V has a callee keep, but for the frame pointer and the context.
const CALLEE_SAVED: [Register; 4] = [Register::RBX, Register::R12, Register::R13, Register::R14];
const CALLER_SAVED: [usize; 9] = [0, 1, 2, 6, 7, 8, 9, 10, 11];

/// Where a function of Rust's takes its arguments, and the bytes above its return address that it may overwrite.
const ARGUMENTS: [Register; 3] = match cfg!(windows) {
    true => [Register::RCX, Register::RDX, Register::R8],
    false => [Register::RDI, Register::RSI, Register::RDX],
};
const HOME_SPACE: usize = if cfg!(windows) { ALIGNMENT } else { 0 };

/// What the stub puts on the stack, at most.
const STUB_FRAME: usize = HOME_SPACE + 64 * (32 + 4);

const JUMP: u8 = 0xe9;
const CALL: u8 = 0xe8;

/// An operand as it is encoded.
#[derive(Clone, Copy)]
enum Placed {
    Register(Register),
    Memory(MemoryOperand),
    Immediate(i64),
}

struct Assembler<'a> {
    listing: &'a Listing,
    encoder: Encoder,
    bytes: Vec<u8>,
    /// The end of each displacement that is yet to be filled in, with its block. The stub comes after the last.
    fixups: Vec<(usize, usize)>,
    frame_size: usize,
    lines: Vec<(usize, Site)>,
}

pub fn assemble(id: FuncId, mut listing: Listing) -> Result<MachineCode, Error> {
    let (flat, output) = allocate(&mut listing).map_err(Error::from)?;
    let frame_size = listing.frame_size + 8 * output.num_spillslots;
    let mut assembler = Assembler {
        listing: &listing,
        encoder: Encoder::new(64),
        bytes: Vec::new(),
        fixups: Vec::new(),
        lines: Vec::new(),
        frame_size,
    };
    assembler.function(&flat, &output);
    let frame_size = frame_size + 2 * ALIGNMENT + STUB_FRAME;
    Ok(MachineCode {
        id,
        bytes: assembler.bytes,
        alignment: ALIGNMENT as u64,
        relocations: Vec::new(),
        frame_size,
        calls: Vec::new(),
        lines: assembler.lines,
    })
}

fn register(physical: PReg, width: Width) -> Register {
    let number = physical.hw_enc() as u32;
    match (physical.class(), width) {
        (MASK, _) => Register::K0 + number,
        // The four high bytes come between.
        (GENERAL, 1) => Register::AL + if number < 4 { number } else { number + 4 },
        (GENERAL, 2) => Register::AX + number,
        (GENERAL, 4) => Register::EAX + number,
        (GENERAL, _) => Register::RAX + number,
        (_, 16) => Register::XMM0 + number,
        (_, 32) => Register::YMM0 + number,
        _ => Register::ZMM0 + number,
    }
}

fn at(base: Register, displacement: usize) -> Placed {
    Placed::Memory(MemoryOperand::with_base_displ(base, displacement as i64))
}

impl Assembler<'_> {
    fn function(&mut self, flat: &Flattened, output: &Output) {
        let Listing { order, blocks, pool, .. } = self.listing;
        let mut positions = vec![0; blocks.len()];
        order.iter().enumerate().for_each(|(position, &number)| positions[number] = position);
        let steps = |number: usize| output.block_insts_and_edits(flat, Block::new(positions[number]));
        // A block that only jumps is passed over, unless it is its own loop or the entry.
        let forward = |number: usize| match blocks[number].terminator {
            Terminator::Jump(target, _)
                if number != order[0]
                    && positions[target] != positions[number]
                    && steps(number).count() == 1 =>
            {
                Some(target)
            }
            _ => None,
        };
        let destination = |number: usize| {
            std::iter::successors(Some(number), |&each| forward(each))
                .take(blocks.len())
                .last()
                .unwrap_or(number)
        };
        let mut laid_out: Vec<usize> =
            order.iter().copied().filter(|&number| forward(number).is_none()).collect();
        laid_out.sort_by_key(|&number| blocks[number].is_cold);

        self.bytes =
            [&[JUMP][..], &((ALIGNMENT + pool.len() - 5) as u32).to_le_bytes(), &[0; ALIGNMENT - 5], pool]
                .concat();
        self.open_frame(&CALLEE_SAVED, self.frame_size);
        let mut offsets = vec![0; blocks.len() + 1];
        for (position, &number) in laid_out.iter().enumerate() {
            if blocks[number].is_aligned {
                self.align();
            }
            offsets[number] = self.bytes.len();
            let mut instructions = blocks[number].instructions.iter();
            for step in steps(number) {
                match step {
                    InstOrEdit::Edit(&Edit::Move { from, to }) => self.shift(from, to),
                    InstOrEdit::Inst(inst) => {
                        let Some((instruction, result)) = instructions.next() else { continue };
                        let line = result.and_then(|result| self.listing.line_of(result));
                        self.lines.extend(line.map(|site| (self.bytes.len(), site)));
                        self.instruction(instruction, output.inst_allocs(inst));
                    }
                }
            }
            self.terminator(&blocks[number].terminator, laid_out.get(position + 1).copied(), &destination);
        }
        if self.listing.makes_calls {
            offsets[blocks.len()] = self.bytes.len();
            self.stub();
        }
        for &(end, block) in &self.fixups {
            self.bytes[end - 4..end].copy_from_slice(&(offsets[block] as i32 - end as i32).to_le_bytes());
        }
    }

    /// Pads with instructions that do nothing, unless that takes more than three.
    fn align(&mut self) {
        const NOPS: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        while let padding @ 1..=24 = self.bytes.len().wrapping_neg() % ALIGNMENT {
            self.bytes.extend(NOPS[padding.min(NOPS.len()) - 1]);
        }
    }

    fn terminator(
        &mut self,
        terminator: &Terminator,
        next: Option<usize>,
        destination: &impl Fn(usize) -> usize,
    ) {
        let last = match *terminator {
            Terminator::Unreachable => return self.encode(Ud2, &[]),
            Terminator::Return => {
                self.encode(VEX_Vzeroupper, &[]);
                return self.close_frame(&CALLEE_SAVED);
            }
            Terminator::Jump(target, _) => destination(target),
            Terminator::Branch(condition, then, otherwise) => {
                let (then, otherwise) = (destination(then), destination(otherwise));
                let is_turned = next == Some(then) || self.listing.blocks[otherwise].is_cold;
                let (condition, taken, other) = if is_turned {
                    (condition.opposite(), otherwise, then)
                } else {
                    (condition, then, otherwise)
                };
                self.relative(&[0x0f, 0x80 | condition.number()], taken);
                other
            }
        };
        if next != Some(last) {
            self.relative(&[JUMP], last);
        }
    }

    fn relative(&mut self, opcode: &[u8], block: usize) {
        self.bytes.extend(opcode.iter().chain(&[0; 4]));
        self.fixups.push((self.bytes.len(), block));
    }

    /// The frame pointer lets a report walk the stack, and lets the stack pointer be aligned for vectors.
    fn open_frame(&mut self, saved: &[Register], size: usize) {
        let (frame, stack) = (Placed::Register(Register::RBP), Placed::Register(Register::RSP));
        self.encode(Push_r64, &[frame]);
        self.encode(Mov_r64_rm64, &[frame, stack]);
        saved.iter().for_each(|&each| self.encode(Push_r64, &[Placed::Register(each)]));
        self.encode(Sub_rm64_imm32, &[stack, Placed::Immediate(size as i64)]);
        self.encode(And_rm64_imm32, &[stack, Placed::Immediate(-(ALIGNMENT as i64))]);
    }

    fn close_frame(&mut self, saved: &[Register]) {
        for (&each, word) in saved.iter().zip(1..) {
            self.encode(
                Mov_r64_rm64,
                &[
                    Placed::Register(each),
                    Placed::Memory(MemoryOperand::with_base_displ(Register::RBP, -8 * word)),
                ],
            );
        }
        self.encode(Leaveq, &[]);
        self.encode(Retnq, &[]);
    }

    /// Calls the function whose address and arguments lie at the bottom of the caller's frame, and leaves its result
    /// there. It keeps every register, so that a cold call costs the loop around it nothing.
    fn stub(&mut self) {
        let masks = if self.listing.target == Target::Avx512 { 1..8 } else { 0..0 };
        let vectors = (0..self.listing.target.registers() as usize)
            .map(|number| (PReg::new(number, VECTOR), HOME_SPACE + 64 * number));
        let words = CALLER_SAVED
            .into_iter()
            .map(|number| PReg::new(number, GENERAL))
            .chain(masks.map(|number| PReg::new(number, MASK)));
        let saved: Vec<(PReg, usize)> =
            vectors.chain(words.zip((HOME_SPACE + 64 * 32..).step_by(8))).collect();
        let outgoing = |word: usize| at(Register::RBP, 16 + 8 * word);
        self.open_frame(&[], STUB_FRAME - 2 * ALIGNMENT);
        saved
            .iter()
            .for_each(|&(each, offset)| self.copy(each.class(), at(Register::RSP, offset), self.whole(each)));
        self.encode(VEX_Vzeroupper, &[]);
        ARGUMENTS
            .into_iter()
            .zip(1..)
            .for_each(|(each, word)| self.copy(GENERAL, Placed::Register(each), outgoing(word)));
        self.encode(Call_rm64, &[outgoing(0)]);
        self.copy(GENERAL, outgoing(0), Placed::Register(Register::RAX));
        saved
            .iter()
            .for_each(|&(each, offset)| self.copy(each.class(), self.whole(each), at(Register::RSP, offset)));
        self.close_frame(&[]);
    }

    fn whole(&self, physical: PReg) -> Placed {
        Placed::Register(register(
            physical,
            if physical.class() == VECTOR { self.listing.target.bytes() } else { 8 },
        ))
    }

    fn place(&self, allocation: Allocation, width: Width) -> Placed {
        match allocation.as_reg() {
            Some(physical) => Placed::Register(register(physical, width)),
            None => at(Register::RSP, self.listing.frame_size + 8 * allocation.index()),
        }
    }

    /// A move that the allocator asks for. One side is always a register, and it leaves the flags alone.
    fn shift(&mut self, from: Allocation, to: Allocation) {
        let class = from.as_reg().or(to.as_reg()).expect("the allocator moves through a register").class();
        let width = if class == VECTOR { self.listing.target.bytes() } else { 8 };
        self.copy(class, self.place(to, width), self.place(from, width));
    }

    fn copy(&mut self, class: RegClass, to: Placed, from: Placed) {
        let is_wide = usize::from(self.listing.target == Target::Avx512);
        let code = match (class, matches!(to, Placed::Memory(_))) {
            (GENERAL, false) => Mov_r64_rm64,
            (GENERAL, true) => Mov_rm64_r64,
            (VECTOR, false) => opcodes::MOVE[is_wide],
            (VECTOR, true) => opcodes::STORE[3][is_wide],
            (_, false) => VEX_Kmovq_kr_km64,
            (_, true) => VEX_Kmovq_m64_kr,
        };
        self.encode(code, &[to, from]);
    }

    fn instruction(&mut self, instruction: &Instruction, allocations: &[Allocation]) {
        match instruction.code {
            INVALID
                if matches!(
                    instruction.arguments[..],
                    [MachineOperand::FixedDef(_) | MachineOperand::Tied(..)]
                ) =>
            {
                return;
            }
            Call_rel32_64 => return self.relative(&[CALL], self.listing.blocks.len()),
            _ => {}
        }
        let (mut allocations, mut operands, mut mask) =
            (allocations.iter().copied(), smallvec::SmallVec::<[Placed; 4]>::new(), None);
        let mut next = || allocations.next().expect("each operand has been allocated");
        let in_register = |allocation: Allocation, width| {
            register(allocation.as_reg().expect("it has to be a register"), width)
        };
        for argument in &instruction.arguments {
            match *argument {
                MachineOperand::Def(width)
                | MachineOperand::EarlyDef(width)
                | MachineOperand::Use(_, width)
                | MachineOperand::Any(_, width) => operands.push(self.place(next(), width)),
                MachineOperand::Spent(input, _) if input.class() == MASK => {
                    mask = Some((in_register([next(), next()][0], 8), false))
                }
                MachineOperand::Tied(_, width) | MachineOperand::Spent(_, width) => {
                    operands.push(self.place([next(), next()][1], width))
                }
                MachineOperand::Mask(_, zeroes) => mask = Some((in_register(next(), 8), zeroes)),
                MachineOperand::Immediate(value) => operands.push(Placed::Immediate(value)),
                MachineOperand::FixedUse(..) | MachineOperand::FixedDef(_) | MachineOperand::Ruins(_) => {
                    next();
                }
                MachineOperand::Memory(memory) => {
                    let (base, origin) = match memory.base {
                        Base::Register(_) => (in_register(next(), 8), 0),
                        Base::Context => (Register::R15, 0),
                        Base::Stack => (Register::RSP, 0),
                        Base::Frame => (Register::RBP, 0),
                        Base::Pool => (Register::RIP, ALIGNMENT as i64),
                    };
                    let (index, scale) = memory
                        .index
                        .map_or((Register::None, 1), |(_, scale, width)| (in_register(next(), width), scale));
                    let displacement = origin + i64::from(memory.displacement);
                    operands.push(Placed::Memory(MemoryOperand::with_base_index_scale_displ_size(
                        base,
                        index,
                        scale,
                        displacement,
                        u32::from(displacement != 0),
                    )));
                }
            }
        }
        self.encode_masked(instruction.code, &operands, mask);
    }

    fn encode(&mut self, code: Code, operands: &[Placed]) {
        self.encode_masked(code, operands, None);
    }

    fn encode_masked(&mut self, code: Code, operands: &[Placed], mask: Option<(Register, bool)>) {
        let mut instruction = iced_x86::Instruction::with(code);
        for (&operand, position) in operands.iter().zip(0..) {
            match operand {
                Placed::Register(register) => instruction.set_op_register(position, register),
                Placed::Memory(memory) => {
                    instruction.set_op_kind(position, OpKind::Memory);
                    instruction.set_memory_base(memory.base);
                    instruction.set_memory_index(memory.index);
                    instruction.set_memory_index_scale(memory.scale);
                    instruction.set_memory_displ_size(if memory.base == Register::RIP {
                        8
                    } else {
                        memory.displ_size
                    });
                    instruction.set_memory_displacement64(memory.displacement as u64);
                }
                Placed::Immediate(value) => {
                    instruction.set_op_kind(position, immediate_kind(code));
                    instruction.set_immediate_i64(position, value);
                }
            }
        }
        if let Some((register, zeroes)) = mask {
            instruction.set_op_mask(register);
            instruction.set_zeroing_masking(zeroes);
        }
        let position = self.bytes.len() as u64;
        self.encoder.set_buffer(std::mem::take(&mut self.bytes));
        self.encoder
            .encode(&instruction, position)
            .unwrap_or_else(|error| panic!("{code:?} cannot be encoded: {error}"));
        self.bytes = self.encoder.take_buffer();
    }
}

fn immediate_kind(code: Code) -> OpKind {
    match code {
        Mov_r64_imm64 => OpKind::Immediate64,
        Mov_rm32_imm32 => OpKind::Immediate32,
        Mov_rm16_imm16 => OpKind::Immediate16,
        Mov_rm64_imm32 | Add_rm64_imm32 | Sub_rm64_imm32 | And_rm64_imm32 | Or_rm64_imm32
        | Xor_rm64_imm32 | Cmp_rm64_imm32 | Imul_r64_rm64_imm32 => OpKind::Immediate32to64,
        _ => OpKind::Immediate8,
    }
}
