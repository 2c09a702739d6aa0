//! Defines a kernel's code, and calls it.

use cranelift_codegen::ir::types::F64;
use spmd_ir::kernel::Kernel;
use spmd_ir::value::Address;

use super::Translator;
use crate::avx::{self, Frame};
use crate::builder::ins;

impl Translator<'_> {
    pub(super) fn kernel(&mut self, kernel: &Kernel) {
        let layout = Frame::of(kernel);
        let (frame, turns) = (self.frame(layout.size), self.operand(kernel.turns));
        self.b.store(turns, frame, 0);
        for (position, stream) in kernel.streams.iter().enumerate() {
            let (element, offset) = self.locate(&Address { index: kernel.start, ..stream.origin });
            let first = ins!(self.b, iadd_imm_s(element, i64::from(offset)));
            self.b.store(first, frame, layout.streams + 8 * position);
        }
        let floats =
            kernel.inputs.iter().copied().chain(kernel.totals.iter().map(|&(total, _)| total.into()));
        for (position, float) in floats.enumerate() {
            let float = self.operand(float);
            for part in (0..8).step_by(kernel.cell_size()) {
                self.b.store(float, frame, layout.inputs + 8 * position + part);
            }
        }
        for lane in (0..kernel.lanes()).filter(|_| kernel.counts_turns()) {
            let start = self.operand(kernel.start);
            let turn = ins!(self.b, iadd_imm_s(start, lane as i64));
            let turn = ins!(self.b, fcvt_from_sint(F64, turn));
            self.b.store(turn, frame, layout.first_turns + 8 * lane);
        }
        self.b.call_assembled(avx::assemble(kernel), frame);
        for (position, &(total, _)) in kernel.totals.iter().enumerate() {
            let value = self.b.load(F64, frame, layout.totals + 8 * position);
            self.variables.set(total, value);
        }
    }
}
