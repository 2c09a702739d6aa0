//! Instructions over virtual registers, and the blocks that hold them.
//!
//! The allocator's three classes are general registers, vector registers (which also hold scalar floats, in their
//! first lane), and AVX-512's masks.

use iced_x86::Code;
use regalloc2::{Operand, PReg, RegClass, VReg};
use smallvec::SmallVec;

pub const GENERAL: RegClass = RegClass::Int;
pub const VECTOR: RegClass = RegClass::Float;
pub const MASK: RegClass = RegClass::Vector;

pub const RAX: PReg = PReg::new(0, GENERAL);
pub const RDX: PReg = PReg::new(2, GENERAL);
pub const RDI: PReg = PReg::new(7, GENERAL);

/// How many bytes of a register an operand names.
pub type Width = u32;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub code: Code,
    pub arguments: SmallVec<[MachineOperand; 4]>,
    pub effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum MachineOperand {
    /// The result.
    Def(Width),
    /// The result, in a register that no input has.
    EarlyDef(Width),
    /// The result, which overwrites this input.
    Tied(VReg, Width),
    Use(VReg, Width),
    /// An input that may be in its spill slot.
    Any(VReg, Width),
    Memory(MemoryOperand),
    Immediate(i64),
    /// The writemask, and whether the lanes that it lacks become zero.
    Mask(VReg, bool),
    /// A register that the instruction reads and ruins.
    Spent(VReg, Width),
    /// The rest are not encoded.
    FixedUse(VReg, PReg),
    FixedDef(PReg),
    /// A register that gets a result that is not wanted.
    Ruins(PReg),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MemoryOperand {
    pub base: Base,
    /// With its scale, and its width: a vector, for a gather.
    pub index: Option<(VReg, u32, Width)>,
    pub displacement: i32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Base {
    Register(VReg),
    Context,
    Stack,
    /// The frame pointer.
    Frame,
    /// The function's constants.
    Pool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Effect {
    /// It can be merged, hoisted or left out.
    Pure,
    /// It stays in place, but is left out if nothing needs its result or its flags.
    Pinned,
    /// As `Pinned`, and it needs the flags of the instruction before it.
    ReadsFlags,
    Always,
}

/// The condition codes. Each is followed or preceded by its opposite.
#[derive(Clone, Copy)]
pub struct ConditionCode(u8);

#[derive(Default)]
pub struct BasicBlock {
    pub parameters: Vec<VReg>,
    /// Each with its result, if it has one.
    pub instructions: Vec<(Instruction, Option<VReg>)>,
    pub terminator: Terminator,
    pub is_cold: bool,
    /// Whether it starts an innermost loop.
    pub is_aligned: bool,
}

#[derive(Default)]
pub enum Terminator {
    #[default]
    Unreachable,
    Return,
    Jump(usize, Vec<VReg>),
    /// On the flags of the last instruction.
    Branch(ConditionCode, usize, usize),
}

impl ConditionCode {
    pub const OVERFLOW: ConditionCode = ConditionCode(0);
    pub const BELOW: ConditionCode = ConditionCode(2);
    pub const EQUAL: ConditionCode = ConditionCode(4);
    pub const ABOVE: ConditionCode = ConditionCode(7);
    pub const PARITY: ConditionCode = ConditionCode(10);
    pub const LESS: ConditionCode = ConditionCode(12);
    pub const GREATER: ConditionCode = ConditionCode(15);

    pub fn opposite(self) -> ConditionCode {
        ConditionCode(self.0 ^ 1)
    }

    /// Its low four bits in an opcode.
    pub fn number(self) -> u8 {
        self.0
    }

    pub fn set(self) -> Code {
        use Code::*;
        let all = [Seto_rm8, Setno_rm8, Setb_rm8, Setae_rm8, Sete_rm8, Setne_rm8, Setbe_rm8, Seta_rm8];
        let rest = [Sets_rm8, Setns_rm8, Setp_rm8, Setnp_rm8, Setl_rm8, Setge_rm8, Setle_rm8, Setg_rm8];
        [all, rest].as_flattened()[usize::from(self.0)]
    }

    pub fn conditional_move(self) -> Code {
        use Code::*;
        let pairs = [
            [Cmovo_r64_rm64, Cmovno_r64_rm64],
            [Cmovb_r64_rm64, Cmovae_r64_rm64],
            [Cmove_r64_rm64, Cmovne_r64_rm64],
            [Cmovbe_r64_rm64, Cmova_r64_rm64],
            [Cmovs_r64_rm64, Cmovns_r64_rm64],
            [Cmovp_r64_rm64, Cmovnp_r64_rm64],
            [Cmovl_r64_rm64, Cmovge_r64_rm64],
            [Cmovle_r64_rm64, Cmovg_r64_rm64],
        ];
        pairs.as_flattened()[usize::from(self.0)]
    }
}

impl MemoryOperand {
    pub fn at(base: Base, displacement: usize) -> MemoryOperand {
        MemoryOperand { base, index: None, displacement: displacement as i32 }
    }

    pub fn plus(self, bytes: i32) -> MemoryOperand {
        MemoryOperand { displacement: self.displacement + bytes, ..self }
    }
}

impl MachineOperand {
    fn inputs_mut(&mut self, mut visit: impl FnMut(&mut VReg)) {
        match self {
            MachineOperand::Tied(input, _)
            | MachineOperand::Use(input, _)
            | MachineOperand::Any(input, _)
            | MachineOperand::Mask(input, _)
            | MachineOperand::Spent(input, _)
            | MachineOperand::FixedUse(input, _) => visit(input),
            MachineOperand::Memory(MemoryOperand { base, index, .. }) => {
                if let Base::Register(base) = base {
                    visit(base);
                }
                index.iter_mut().for_each(|(index, ..)| visit(index));
            }
            _ => {}
        }
    }
}

impl Instruction {
    pub fn inputs(&self, mut visit: impl FnMut(VReg)) {
        for mut argument in self.arguments.iter().copied() {
            argument.inputs_mut(|input| visit(*input));
        }
    }

    pub fn inputs_mut(&mut self, mut visit: impl FnMut(&mut VReg)) {
        self.arguments.iter_mut().for_each(|argument| argument.inputs_mut(&mut visit));
    }

    /// Lists the operands for the allocator, in the order of the arguments. `temporary` makes a register for a value
    /// that nothing reads.
    pub fn operands(
        &self,
        result: Option<VReg>,
        into: &mut Vec<Operand>,
        mut temporary: impl FnMut(RegClass) -> VReg,
    ) {
        let (first, result) = (into.len(), || result.expect("an instruction that defines has a result"));
        for argument in &self.arguments {
            let position = into.len() - first;
            match *argument {
                MachineOperand::Def(_) => into.push(Operand::reg_def(result())),
                MachineOperand::EarlyDef(_) => into.push(Operand::reg_def_at_start(result())),
                MachineOperand::Tied(input, _) => {
                    into.extend([Operand::reg_use(input), Operand::reg_reuse_def(result(), position)])
                }
                MachineOperand::Spent(input, _) => into.extend([
                    Operand::reg_use(input),
                    Operand::reg_reuse_def(temporary(input.class()), position),
                ]),
                MachineOperand::Use(input, _) | MachineOperand::Mask(input, _) => {
                    into.push(Operand::reg_use(input))
                }
                MachineOperand::Any(input, _) => into.push(Operand::any_use(input)),
                MachineOperand::FixedUse(input, register) => {
                    into.push(Operand::reg_fixed_use(input, register))
                }
                MachineOperand::FixedDef(register) => into.push(Operand::reg_fixed_def(result(), register)),
                MachineOperand::Ruins(register) => {
                    into.push(Operand::reg_fixed_def(temporary(register.class()), register))
                }
                MachineOperand::Memory(MemoryOperand { base, index, .. }) => {
                    if let Base::Register(base) = base {
                        into.push(Operand::reg_use(base));
                    }
                    into.extend(index.map(|(index, ..)| Operand::reg_use(index)));
                }
                MachineOperand::Immediate(_) => {}
            }
        }
    }
}

impl Terminator {
    pub fn successors(&self) -> SmallVec<[usize; 2]> {
        match *self {
            Terminator::Jump(target, _) => SmallVec::from_slice(&[target]),
            Terminator::Branch(_, then, otherwise) => SmallVec::from_slice(&[then, otherwise]),
            _ => SmallVec::new(),
        }
    }
}
