//! Defines a kernel's code, and calls it.

use cranelift_codegen::ir::types::F64;
use spmd_ir::kernel::Kernel;
use spmd_ir::value::Address;

use super::Translator;
use crate::avx::{self, Arguments};
use crate::builder::ins;

impl Translator<'_> {
    pub(super) fn kernel(&mut self, kernel: &Kernel) {
        let layout = Arguments::of(kernel);
        let (frame, iterations) = (self.frame(layout.size), self.operand(kernel.iterations));
        self.b.store(iterations, frame, 0);
        for (position, stream) in kernel.streams.iter().enumerate() {
            let (element, offset) = self.locate(&Address { index: kernel.start, ..stream.origin });
            let first = ins!(self.b, iadd_imm_s(element, i64::from(offset)));
            self.b.store(first, frame, layout.streams + 8 * position);
        }
        let floats = kernel
            .inputs
            .iter()
            .copied()
            .chain(kernel.reductions.iter().map(|&(reduction, _)| reduction.into()));
        for (position, float) in floats.enumerate() {
            let float = self.operand(float);
            for part in (0..8).step_by(kernel.cell_size()) {
                self.b.store(float, frame, layout.inputs + 8 * position + part);
            }
        }
        let counted_lanes = if kernel.uses_induction() { kernel.lanes() } else { 0 };
        for lane in 0..counted_lanes {
            let start = self.operand(kernel.start);
            let iteration = ins!(self.b, iadd_imm_s(start, lane as i64));
            let iteration = ins!(self.b, fcvt_from_sint(F64, iteration));
            self.b.store(iteration, frame, layout.first_inductions + 8 * lane);
        }
        self.b.call_assembled(avx::assemble(kernel), frame);
        for (position, &(reduction, _)) in kernel.reductions.iter().enumerate() {
            let value = self.b.load(F64, frame, layout.reductions + 8 * position);
            self.variables.set(reduction, value);
        }
    }
}
