//! The back end for leaf functions on x86-64, with AVX2 or AVX-512. Cranelift's vectors end at 128 bits.
//!
//! It chooses instructions as the translator asks for them, merging and hoisting the pure ones on the way. regalloc2
//! then allocates their registers, and iced-x86 encodes them.

mod allocate;
mod encode;
mod instruction;
mod interleaved;
mod lanes;
mod machine;
mod opcodes;
mod scalar;
mod schedule;
mod vector;

use iced_x86::Code;
use regalloc2::{RegClass, VReg};
use rustc_hash::FxHashMap;
use spmd_abi::{Hooks, Site};
use spmd_ir::Target;
use spmd_ir::program::Function;
use spmd_ir::value::{Binary, Cell, Class, Var};
use spmd_ir::vector::Lane;

pub use self::encode::assemble;
use self::instruction::{
    Base, BasicBlock, Effect, GENERAL, Instruction, MachineOperand, MemoryOperand, RDI, Width,
};
use self::opcodes::Opcode;
use crate::machine::{Pointer, TargetMachine};
use crate::translate::{Linked, Translator};

/// The frame starts with the address of a function to call, which its result replaces, and its arguments. Then come
/// the values of a failed check.
const VALUES_OFFSET: usize = 64;
const OUTGOING_BYTES: usize = VALUES_OFFSET + 8 * spmd_abi::CHECK_VALUES;

/// A function whose registers are yet to be allocated.
pub struct Listing {
    target: Target,
    blocks: Vec<BasicBlock>,
    /// The blocks in the order in which they were first written to, which has each loop in one piece.
    order: Vec<usize>,
    inner_loops: Vec<InnermostLoop>,
    registers: usize,
    pool: Vec<u8>,
    /// The bytes of the frame below the spill slots.
    frame_size: usize,
    makes_calls: bool,
    /// For a profile: the values from which they come from another line, in order.
    lines: Vec<(usize, Site)>,
}

/// A loop with none inside it.
struct InnermostLoop {
    preheader: usize,
    /// Its part of the listing's first order.
    blocks: std::ops::Range<usize>,
}

struct X86<'a> {
    listing: Listing,
    hooks: &'a Hooks,
    current: usize,
    is_placed: Vec<bool>,
    values: Vec<Described>,
    /// For each open loop, the block that enters it.
    preheaders: Vec<usize>,
    /// Where the open loop starts in the order, if no loop has been closed since.
    loop_start: Option<usize>,
    /// The last result of each pure instruction, and its block.
    numbered: FxHashMap<Instruction, (VReg, usize)>,
    constants: FxHashMap<Vec<u8>, usize>,
    /// The vectors that this block has loaded for their fields, since its last store or call.
    windows: FxHashMap<MemoryOperand, VReg>,
    /// The address of the words for the function's results.
    results: Option<Pointer<VReg>>,
}

#[derive(Clone, Copy)]
struct Described {
    /// How many loops lie around its definition.
    depth: usize,
    origin: Foldable,
}

/// What a value is, where that lets an instruction that uses it do without it.
#[derive(Clone, Copy)]
enum Foldable {
    Unknown,
    Int(i64),
    /// A scalar float, or a vector, with these bits in each word.
    Bits(u64),
    Address(Base, usize),
    Test(Binary, VReg, VReg, Class),
    /// Whether a mask has any lane.
    Any(VReg, Lane),
    /// A mask from a comparison, or from its opposite.
    Comparison(Binary, VReg, VReg, Lane, bool),
    Not(VReg),
    /// A value shifted left, or right without a sign, by a constant.
    Shifted(Binary, VReg, i32),
}

pub fn translate(function: &Function, linked: &Linked<'_>, target: Target) -> Listing {
    // Some processors slow down for any use of 512 bits.
    let target =
        if function.variables.values().any(|class| class.lane().is_some()) { target } else { Target::Avx2 };
    let (blocks, order, inner_loops, pool) = Default::default();
    let listing = Listing {
        target,
        blocks,
        order,
        inner_loops,
        registers: 0,
        pool,
        frame_size: OUTGOING_BYTES,
        makes_calls: false,
        lines: Vec::new(),
    };
    let (is_placed, values, preheaders, numbered, constants, windows) = Default::default();
    let mut m = X86 {
        listing,
        hooks: linked.hooks,
        current: 0,
        is_placed,
        values,
        preheaders,
        loop_start: None,
        numbered,
        constants,
        windows,
        results: None,
    };
    let entry = m.new_block(false);
    m.switch_to(entry);
    let words = m.define(Code::INVALID, GENERAL, &[MachineOperand::FixedDef(RDI)], Effect::Always);
    let load = |(&(var, _), word): (&(Var, _), usize)| {
        m.load(cell_of(function.class(var)), Pointer::at(words, 8 * word))
    };
    let parameters = function.parameters.iter().zip(0..).map(load).collect();
    m.results = Some(Pointer::at(words, 8 * function.parameters.len()));
    let (mut this, body) = Translator::begin(m, function, linked, target, parameters);
    this.body(body);
    Listing { registers: this.m.values.len(), ..this.m.listing }
}

fn cell_of(class: Class) -> Cell {
    match class {
        Class::F64 => Cell::F64,
        Class::F32 => Cell::F32,
        _ => Cell::I64,
    }
}

impl Listing {
    fn line_of(&self, value: VReg) -> Option<Site> {
        Some(self.lines[self.lines.partition_point(|&(first, _)| first <= value.vreg()).checked_sub(1)?].1)
    }

    pub fn instructions(&self) -> usize {
        self.blocks.iter().map(|block| block.instructions.len()).sum()
    }
}

impl X86<'_> {
    fn has_masks(&self) -> bool {
        self.listing.target == Target::Avx512
    }

    /// That of a whole vector.
    fn width(&self) -> Width {
        self.listing.target.bytes()
    }

    fn code(&self, opcode: Opcode) -> Code {
        opcode[usize::from(self.has_masks())]
    }

    fn origin(&self, value: VReg) -> Foldable {
        self.values[value.vreg()].origin
    }

    fn describe(&mut self, value: VReg, origin: Foldable) -> VReg {
        self.values[value.vreg()].origin = origin;
        value
    }

    fn new_value(&mut self, class: RegClass, depth: usize) -> VReg {
        self.values.push(Described { depth, origin: Foldable::Unknown });
        VReg::new(self.values.len() - 1, class)
    }

    /// An instruction with no result.
    fn emit(&mut self, code: Code, arguments: &[MachineOperand], effect: Effect) {
        if effect == Effect::Always {
            self.windows.clear();
        }
        self.listing.blocks[self.current]
            .instructions
            .push((Instruction { code, arguments: arguments.into(), effect }, None));
    }

    /// A pure instruction goes before the loops that do not change its inputs, unless it is there already.
    fn define(&mut self, code: Code, class: RegClass, arguments: &[MachineOperand], effect: Effect) -> VReg {
        let instruction = Instruction { code, arguments: arguments.into(), effect };
        let mut depth = self.preheaders.len();
        if effect == Effect::Pure {
            if let Some(&(earlier, block)) = self.numbered.get(&instruction)
                && (block == self.current || self.preheaders.contains(&block))
            {
                return earlier;
            }
            if !self.listing.blocks[self.current].is_cold {
                let mut deepest = 0;
                instruction.inputs(|input| deepest = deepest.max(self.values[input.vreg()].depth));
                depth = depth.min(deepest);
            }
        }
        let block = self.preheaders.get(depth).copied().unwrap_or(self.current);
        let result = self.new_value(class, depth);
        if effect == Effect::Pure {
            self.numbered.insert(instruction.clone(), (result, block));
        }
        self.listing.blocks[block].instructions.push((instruction, Some(result)));
        result
    }

    fn pure(&mut self, code: Code, class: RegClass, arguments: &[MachineOperand]) -> VReg {
        self.define(code, class, arguments, Effect::Pure)
    }

    /// Where these bytes lie among the function's constants, aligned to their size.
    fn pooled(&mut self, bytes: Vec<u8>) -> MachineOperand {
        let pool = &mut self.listing.pool;
        let offset = *self.constants.entry(bytes).or_insert_with_key(|bytes| {
            pool.resize(pool.len().next_multiple_of(bytes.len()), 0);
            pool.extend(bytes);
            pool.len() - bytes.len()
        });
        MachineOperand::Memory(MemoryOperand::at(Base::Pool, offset))
    }
}
