//! Assembles a [`Kernel`] with 256-bit AVX, for x86-64. Every other machine uses Cranelift's own vectors.
//!
//! The code is a System V function of one pointer, to a frame of 8-byte words that [`Arguments`] lays out.

#![allow(clippy::useless_conversion, reason = "dynasm converts each register that is chosen at run time")]

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler, dynasm};
use spmd_ir::kernel::{Kernel, MAX_STREAMS, MAX_VECTORS, Step};
use spmd_ir::value::{Binary, Cell, Unary};

/// The general registers that hold the streams' addresses. `rax` counts iterations, and `rdi` points at the frame.
const POINTERS: [u8; MAX_STREAMS] = [1, 2, 6, 8, 9, 10, 11, 3, 5, 12, 13, 14, 15];
const CALLER_SAVED_POINTERS: usize = 7;

/// Vectors that hold nothing from one step to the next.
const SCRATCH: u8 = MAX_VECTORS as u8;
const OTHER_SCRATCH: u8 = SCRATCH + 1;

/// A short body is repeated until it has about this many steps, so that the loop's own instructions hardly count.
const UNROLLED_STEPS: usize = 48;
const MAX_UNROLL: usize = 4;

/// The offsets of a kernel's arguments. The number of iterations comes first.
pub struct Arguments {
    /// The address of each stream's first element.
    pub streams: usize,
    /// An `f32` fills its word by being there twice.
    pub inputs: usize,
    /// Read at the start, and written at the end.
    pub reductions: usize,
    /// The loop's variable in each lane of the first vector, as floats.
    pub first_inductions: usize,
    pub size: usize,
}

struct Assembler<'a> {
    code: VecAssembler<X64Relocation>,
    kernel: &'a Kernel,
    frame: Arguments,
    /// The reductions come first among the vectors, then the iterations, then the inputs that there is room for.
    first_input: u8,
    first_free: u8,
}

macro_rules! asm {
    ($this:expr; $($line:tt)*) => { dynasm!($this.code; .arch x64; $($line)*) };
}

/// One instruction, in its form for the kernel's kind of float.
macro_rules! packed {
    ($this:expr, $double:ident, $single:ident, $($operands:tt)*) => {
        if $this.kernel.cell == Cell::F64 {
            asm!($this; $double $($operands)*);
        } else {
            asm!($this; $single $($operands)*);
        }
    };
}

pub fn is_available() -> bool {
    #[cfg(all(target_arch = "x86_64", unix))]
    return std::arch::is_x86_feature_detected!("avx");
    #[cfg(not(all(target_arch = "x86_64", unix)))]
    false
}

pub fn assemble(kernel: &Kernel) -> Vec<u8> {
    let first_input = kernel.reductions.len() + usize::from(kernel.uses_induction());
    let first_free = first_input + kernel.inputs.len().min(MAX_VECTORS - kernel.vectors());
    let (code, frame) = (VecAssembler::new(0), Arguments::of(kernel));
    let mut assembler =
        Assembler { code, kernel, frame, first_input: first_input as u8, first_free: first_free as u8 };
    assembler.enter();
    let unroll = (UNROLLED_STEPS / kernel.steps.len()).clamp(1, MAX_UNROLL);
    if unroll > 1 {
        assembler.repeat(unroll);
    }
    assembler.repeat(1);
    assembler.leave();
    assembler.code.finalize().expect("every label is placed, and near")
}

impl Arguments {
    pub fn of(kernel: &Kernel) -> Arguments {
        let streams = 8;
        let inputs = streams + 8 * kernel.streams.len();
        let reductions = inputs + 8 * kernel.inputs.len();
        let first_inductions = reductions + 8 * kernel.reductions.len();
        Arguments {
            streams,
            inputs,
            reductions,
            first_inductions,
            size: first_inductions + 8 * kernel.lanes(),
        }
    }
}

impl Assembler<'_> {
    fn saved(&self) -> impl DoubleEndedIterator<Item = u8> + use<> {
        POINTERS.into_iter().take(self.kernel.streams.len()).skip(CALLER_SAVED_POINTERS)
    }

    fn enter(&mut self) {
        for pointer in self.saved() {
            asm!(self; push Rq(pointer));
        }
        asm!(self; mov rax, [rdi]);
        for (stream, &pointer) in POINTERS[..self.kernel.streams.len()].iter().enumerate() {
            asm!(self; mov Rq(pointer), [rdi + word(self.frame.streams, stream)]);
        }
        for reduction in 0..self.kernel.reductions.len() {
            self.broadcast(reduction as u8, word(self.frame.reductions, reduction));
        }
        if self.kernel.uses_induction() {
            asm!(self; vmovupd Ry(self.first_input - 1), [rdi + word(self.frame.first_inductions, 0)]);
        }
        for (input, vector) in (self.first_input..self.first_free).enumerate() {
            self.broadcast(vector, word(self.frame.inputs, input));
        }
    }

    fn leave(&mut self) {
        for (reduction, &(_, op)) in (0..).zip(&self.kernel.reductions) {
            if matches!(op, Binary::FloatMin | Binary::FloatMax) {
                // The loop is over, so any vector but the reductions is free.
                let other = self.kernel.reductions.len() as u8;
                asm!(self; vperm2f128 Ry(other), Ry(reduction), Ry(reduction), 1);
                self.binary(op, reduction, reduction, other);
                asm!(self; vpermilpd Ry(other), Ry(reduction), 0b0101);
                self.binary(op, reduction, reduction, other);
            }
            asm!(self; vmovsd QWORD [rdi + word(self.frame.reductions, reduction.into())], Rx(reduction));
        }
        for pointer in self.saved().rev() {
            asm!(self; pop Rq(pointer));
        }
        asm!(self; vzeroupper; ret);
    }

    /// A loop that runs while this many vectors' worth of iterations are left.
    fn repeat(&mut self, unroll: usize) {
        let lanes = self.kernel.lanes() as i32;
        let iterations = lanes * unroll as i32;
        asm!(self; sub rax, iterations; jb >done; .align 32; again:);
        for first in (0..iterations).step_by(lanes as usize) {
            self.body(first);
        }
        for (stream, pointer) in self.kernel.streams.iter().zip(POINTERS) {
            asm!(self; add Rq(pointer), iterations * stream.origin.stride as i32);
        }
        asm!(self; sub rax, iterations; jae <again; done:; add rax, iterations);
    }

    fn body(&mut self, first: i32) {
        let (kernel, last_uses) = (self.kernel, self.kernel.last_uses());
        let mut free: Vec<u8> = (self.first_free..SCRATCH).rev().collect();
        let mut held: Vec<u8> = Vec::new();
        for (position, &step) in kernel.steps.iter().enumerate() {
            if let Step::Input(input) = step
                && input < usize::from(self.first_free - self.first_input)
            {
                held.push(self.first_input + input as u8);
                continue;
            }
            for operand in step.operands().filter(|&operand| last_uses[operand] == position) {
                if held[operand] >= self.first_free && !free.contains(&held[operand]) {
                    free.push(held[operand]);
                }
            }
            let result = *free.last().expect("`Kernel::vectors` counts one for each step");
            free.pop_if(|_| last_uses[position] > position);
            held.push(result);
            match step {
                Step::Input(input) => self.broadcast(result, word(self.frame.inputs, input)),
                Step::Induction(lanes) => {
                    let iterations = self.first_input - 1;
                    asm!(self; vmovapd Ry(SCRATCH), Ry(iterations); vaddpd Ry(iterations), Ry(iterations), Ry(held[lanes]));
                    asm!(self; vmovapd Ry(result), Ry(SCRATCH));
                }
                Step::Load { stream, offset } => {
                    self.load(result, stream, self.offsets(stream, first, offset))
                }
                Step::Store { stream, offset, value } => {
                    self.store(held[value], stream, self.offsets(stream, first, offset))
                }
                Step::Unary(op, a) => self.unary(op, result, held[a]),
                Step::Binary(op, a, b) => self.binary(op, result, held[a], held[b]),
                Step::Reduce { reduction, value } => {
                    self.gather(kernel.reductions[reduction].1, reduction as u8, held[value])
                }
            }
        }
    }

    /// Where the first four lanes lie, from a stream's pointer.
    fn offsets(&self, stream: usize, first: i32, offset: i32) -> [i32; 4] {
        [0, 1, 2, 3].map(|lane| offset + (first + lane) * self.kernel.streams[stream].origin.stride as i32)
    }

    fn load(&mut self, vector: u8, stream: usize, at: [i32; 4]) {
        let pointer = POINTERS[stream];
        if (at[1] - at[0]) as usize == self.kernel.cell_size() {
            return asm!(self; vmovups Ry(vector), [Rq(pointer) + at[0]]);
        }
        for (half, at) in [(vector, &at[..2]), (SCRATCH, &at[2..])] {
            asm!(self; vmovsd Rx(half), QWORD [Rq(pointer) + at[0]]; vmovhpd Rx(half), Rx(half), QWORD [Rq(pointer) + at[1]]);
        }
        asm!(self; vinsertf128 Ry(vector), Ry(vector), Rx(SCRATCH), 1);
    }

    fn store(&mut self, vector: u8, stream: usize, at: [i32; 4]) {
        let pointer = POINTERS[stream];
        if (at[1] - at[0]) as usize == self.kernel.cell_size() {
            return asm!(self; vmovups [Rq(pointer) + at[0]], Ry(vector));
        }
        asm!(self; vextractf128 Rx(SCRATCH), Ry(vector), 1);
        for (half, at) in [(vector, &at[..2]), (SCRATCH, &at[2..])] {
            asm!(self; vmovlpd QWORD [Rq(pointer) + at[0]], Rx(half); vmovhpd QWORD [Rq(pointer) + at[1]], Rx(half));
        }
    }

    fn broadcast(&mut self, vector: u8, offset: i32) {
        asm!(self; vbroadcastsd Ry(vector), QWORD [rdi + offset]);
    }

    fn unary(&mut self, op: Unary, result: u8, a: u8) {
        let mode = match op {
            Unary::Round => 8,
            Unary::Floor => 9,
            Unary::Ceil => 10,
            _ => return packed!(self, vsqrtpd, vsqrtps, Ry(result), Ry(a)),
        };
        packed!(self, vroundpd, vroundps, Ry(result), Ry(a), mode);
    }

    fn binary(&mut self, op: Binary, result: u8, a: u8, b: u8) {
        match op {
            Binary::FloatAdd => packed!(self, vaddpd, vaddps, Ry(result), Ry(a), Ry(b)),
            Binary::FloatSubtract => packed!(self, vsubpd, vsubps, Ry(result), Ry(a), Ry(b)),
            Binary::FloatMultiply => packed!(self, vmulpd, vmulps, Ry(result), Ry(a), Ry(b)),
            Binary::FloatDivide => packed!(self, vdivpd, vdivps, Ry(result), Ry(a), Ry(b)),
            Binary::And => asm!(self; vandps Ry(result), Ry(a), Ry(b)),
            Binary::Xor => asm!(self; vxorps Ry(result), Ry(a), Ry(b)),
            _ => {
                // The instruction gives its second operand on a tie or a NaN. Asking both ways round settles the
                // sign of a zero, and lanes with a NaN are then filled with ones, which is a NaN.
                if op == Binary::FloatMin {
                    packed!(self, vminpd, vminps, Ry(SCRATCH), Ry(a), Ry(b));
                    packed!(self, vminpd, vminps, Ry(OTHER_SCRATCH), Ry(b), Ry(a));
                    asm!(self; vorps Ry(SCRATCH), Ry(SCRATCH), Ry(OTHER_SCRATCH));
                } else {
                    packed!(self, vmaxpd, vmaxps, Ry(SCRATCH), Ry(a), Ry(b));
                    packed!(self, vmaxpd, vmaxps, Ry(OTHER_SCRATCH), Ry(b), Ry(a));
                    asm!(self; vandps Ry(SCRATCH), Ry(SCRATCH), Ry(OTHER_SCRATCH));
                }
                packed!(self, vcmpunordpd, vcmpunordps, Ry(OTHER_SCRATCH), Ry(a), Ry(b));
                asm!(self; vorps Ry(result), Ry(SCRATCH), Ry(OTHER_SCRATCH));
            }
        }
    }

    fn gather(&mut self, op: Binary, reduction: u8, value: u8) {
        if matches!(op, Binary::FloatMin | Binary::FloatMax) {
            return self.binary(op, reduction, reduction, value);
        }
        asm!(self; vextractf128 Rx(SCRATCH), Ry(value), 1);
        for half in [value, SCRATCH] {
            asm!(self; vunpckhpd Rx(OTHER_SCRATCH), Rx(half), Rx(half));
            for lane in [half, OTHER_SCRATCH] {
                match op {
                    Binary::FloatAdd => asm!(self; vaddsd Rx(reduction), Rx(reduction), Rx(lane)),
                    _ => asm!(self; vsubsd Rx(reduction), Rx(reduction), Rx(lane)),
                }
            }
        }
    }
}

fn word(start: usize, position: usize) -> i32 {
    (start + 8 * position) as i32
}
