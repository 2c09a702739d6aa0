//! Drops the instructions that nothing needs, and shows the rest to regalloc2.

use iced_x86::Code;
use regalloc2::{
    Algorithm, Block, Inst, InstRange, MachineEnv, Operand, Output, PReg, PRegSet, RegAllocError, RegClass,
    RegallocOptions, VReg,
};
use rustc_hash::FxHashMap;
use spmd_ir::Target;

use super::instruction::{Effect, GENERAL, Instruction, MASK, MachineOperand, Terminator, VECTOR};
use super::{InnermostLoop, Listing};

/// All but the stack pointer, the frame pointer and the context.
const GENERAL_REGISTERS: [usize; 13] = [0, 1, 2, 6, 7, 8, 9, 10, 11, 3, 12, 13, 14];

/// A listing as the allocator sees it. Its blocks are in the listing's order, and each ends in its terminator.
#[derive(Default)]
pub struct Flattened {
    vector_words: usize,
    registers: usize,
    blocks: Vec<FlatBlock>,
    operands: Vec<Operand>,
    /// For each instruction, where its operands end and what kind it is.
    instructions: Vec<(usize, InstructionKind)>,
}

#[derive(Default)]
struct FlatBlock {
    first: usize,
    end: usize,
    parameters: Vec<VReg>,
    arguments: Vec<VReg>,
    successors: Vec<Block>,
    predecessors: Vec<Block>,
    is_cold: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum InstructionKind {
    Plain,
    Branch,
    End,
}

pub fn allocate(listing: &mut Listing) -> Result<(Flattened, Output), RegAllocError> {
    remove_dead_code(listing);
    listing.blocks.iter_mut().for_each(super::schedule::schedule);
    split_at_loops(listing);
    // Within its loop, a path that fails would count for as much as the loop itself.
    let blocks = &listing.blocks;
    listing.order.sort_by_key(|&number| {
        blocks[number].is_cold && matches!(blocks[number].terminator, Terminator::Unreachable)
    });
    let function = flatten(listing);
    let set = |class, numbers: &mut dyn Iterator<Item = usize>| {
        numbers.map(|number| PReg::new(number, class)).collect::<PRegSet>()
    };
    let masks = if listing.target == Target::Avx512 { 1..8 } else { 0..0 };
    let machine = MachineEnv {
        preferred_regs_by_class: [
            set(GENERAL, &mut GENERAL_REGISTERS.into_iter()),
            set(VECTOR, &mut (0..listing.target.registers() as usize)),
            set(MASK, &mut masks.into_iter()),
        ],
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let options = RegallocOptions {
        verbose_log: false,
        validate_ssa: cfg!(debug_assertions),
        algorithm: Algorithm::Ion,
    };
    regalloc2::run(&function, &machine, &options).map(|output| (function, output))
}

/// Sweeps backwards until no more is found to be needed, which takes one more time for each level of loops.
fn remove_dead_code(listing: &mut Listing) {
    let mut is_needed = vec![false; listing.registers];
    let mut kept: Vec<Vec<bool>> =
        listing.blocks.iter().map(|block| vec![false; block.instructions.len()]).collect();
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for &number in listing.order.iter().rev() {
            let block = &listing.blocks[number];
            if let Terminator::Jump(target, arguments) = &block.terminator {
                for (argument, parameter) in arguments.iter().zip(&listing.blocks[*target].parameters) {
                    has_grown |= is_needed[parameter.vreg()]
                        && !std::mem::replace(&mut is_needed[argument.vreg()], true);
                }
            }
            let mut needs_flags = matches!(block.terminator, Terminator::Branch(..));
            for ((instruction, result), is_kept) in block.instructions.iter().zip(&mut kept[number]).rev() {
                if !*is_kept
                    && (needs_flags
                        || instruction.effect == Effect::Always
                        || result.is_some_and(|result| is_needed[result.vreg()]))
                {
                    (*is_kept, has_grown) = (true, true);
                    instruction.inputs(|input| is_needed[input.vreg()] = true);
                }
                needs_flags = *is_kept && instruction.effect == Effect::ReadsFlags;
            }
        }
    }
    let parameters: Vec<Vec<bool>> = listing
        .blocks
        .iter()
        .map(|block| block.parameters.iter().map(|each| is_needed[each.vreg()]).collect())
        .collect();
    fn retain<T>(items: &mut Vec<T>, kept: &[bool]) {
        let mut kept = kept.iter();
        items.retain(|_| kept.next() == Some(&true));
    }
    for (number, block) in listing.blocks.iter_mut().enumerate() {
        retain(&mut block.instructions, &kept[number]);
        retain(&mut block.parameters, &parameters[number]);
        if let Terminator::Jump(target, arguments) = &mut block.terminator {
            retain(arguments, &parameters[*target]);
        }
    }
}

/// Gives each innermost loop copies of its own of the values that come from outside. The allocator favours short
/// lives, and would otherwise keep what the outer loops need in registers while it spills what this one does.
fn split_at_loops(listing: &mut Listing) {
    for InnermostLoop { preheader, blocks } in &listing.inner_loops {
        let numbers = &listing.order[blocks.clone()];
        let mut names: FxHashMap<VReg, VReg> = FxHashMap::default();
        for block in numbers.iter().chain([preheader]).map(|&number| &listing.blocks[number]) {
            let results = block.instructions.iter().filter_map(|&(_, result)| result);
            names.extend(results.chain(block.parameters.iter().copied()).map(|value| (value, value)));
        }
        let mut copies = Vec::new();
        for &number in numbers {
            let block = &mut listing.blocks[number];
            for (instruction, _) in block.instructions.iter_mut().filter(|_| !block.is_cold) {
                instruction.inputs_mut(|input| {
                    *input = *names.entry(*input).or_insert_with(|| {
                        let copy = VReg::new(listing.registers + copies.len(), input.class());
                        let arguments = [MachineOperand::Tied(*input, 8)].into_iter().collect();
                        copies.push((
                            Instruction { code: Code::INVALID, arguments, effect: Effect::Pinned },
                            Some(copy),
                        ));
                        copy
                    });
                });
            }
        }
        for &number in numbers {
            for (instruction, _) in &mut listing.blocks[number].instructions {
                instruction.inputs_mut(|input| *input = names.get(input).copied().unwrap_or(*input));
            }
        }
        listing.registers += copies.len();
        listing.blocks[*preheader].instructions.extend(copies);
    }
}

fn flatten(listing: &Listing) -> Flattened {
    let mut positions = vec![0; listing.blocks.len()];
    listing.order.iter().enumerate().for_each(|(position, &number)| positions[number] = position);
    let vector_words = listing.target.bytes() as usize / 8;
    let mut flat = Flattened { vector_words, registers: listing.registers, ..Flattened::default() };
    for block in listing.order.iter().map(|&number| &listing.blocks[number]) {
        let first = flat.instructions.len();
        for (instruction, result) in &block.instructions {
            instruction.operands(*result, &mut flat.operands, |class| {
                flat.registers += 1;
                VReg::new(flat.registers - 1, class)
            });
            flat.instructions.push((flat.operands.len(), InstructionKind::Plain));
        }
        let successors: Vec<_> =
            block.terminator.successors().into_iter().map(|number| Block::new(positions[number])).collect();
        flat.instructions.push((
            flat.operands.len(),
            if successors.is_empty() { InstructionKind::End } else { InstructionKind::Branch },
        ));
        let arguments = if let Terminator::Jump(_, arguments) = &block.terminator {
            arguments.clone()
        } else {
            Vec::new()
        };
        let (end, parameters) = (flat.instructions.len(), block.parameters.clone());
        flat.blocks.push(FlatBlock {
            first,
            end,
            parameters,
            arguments,
            successors,
            predecessors: Vec::new(),
            is_cold: block.is_cold,
        });
    }
    for position in 0..flat.blocks.len() {
        for successor in flat.blocks[position].successors.clone() {
            flat.blocks[successor.index()].predecessors.push(Block::new(position));
        }
    }
    flat
}

impl regalloc2::Function for Flattened {
    fn num_insts(&self) -> usize {
        self.instructions.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        InstRange::new(Inst::new(self.blocks[block.index()].first), Inst::new(self.blocks[block.index()].end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].parameters
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].is_cold
    }

    fn is_ret(&self, instruction: Inst) -> bool {
        self.instructions[instruction.index()].1 == InstructionKind::End
    }

    fn is_branch(&self, instruction: Inst) -> bool {
        self.instructions[instruction.index()].1 == InstructionKind::Branch
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments
    }

    fn inst_operands(&self, instruction: Inst) -> &[Operand] {
        let start = instruction.index().checked_sub(1).map_or(0, |before| self.instructions[before].0);
        &self.operands[start..self.instructions[instruction.index()].0]
    }

    fn inst_clobbers(&self, _: Inst) -> PRegSet {
        PRegSet::empty()
    }

    fn num_vregs(&self) -> usize {
        self.registers
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == VECTOR { self.vector_words } else { 1 }
    }
}
