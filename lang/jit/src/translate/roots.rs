//! The function's frame of the shadow stack.

use std::mem::offset_of;

use cranelift_codegen::ir::types::I64;
use spmd_abi::{Context, RootFrame};
use spmd_ir::value::Operand;

use super::Translator;

impl Translator<'_> {
    pub(super) fn push_roots(&mut self) {
        let count = self.function.roots;
        if count == 0 {
            return;
        }
        let frame = self.b.reserve(&mut None, offset(count));
        let parent = self.b.load_context(I64, offset_of!(Context, roots));
        let (context, length, null) = (self.b.context(), self.b.int(count.into()), self.b.int(0));
        self.b.store(parent, frame, offset_of!(RootFrame, parent));
        self.b.store(length, frame, offset_of!(RootFrame, length));
        (0..count).for_each(|slot| self.b.store(null, frame, offset(slot)));
        self.b.store(frame, context, offset_of!(Context, roots));
    }

    pub(super) fn pop_roots(&mut self) {
        if self.function.roots > 0 {
            let frame = self.b.load_context(I64, offset_of!(Context, roots));
            let (parent, context) =
                (self.b.load(I64, frame, offset_of!(RootFrame, parent)), self.b.context());
            self.b.store(parent, context, offset_of!(Context, roots));
        }
    }

    /// The frame is found through the context, since a piece of a long function uses its caller's.
    pub(super) fn root(&mut self, slot: u32, object: Operand) {
        let (frame, object) = (self.b.load_context(I64, offset_of!(Context, roots)), self.operand(object));
        self.b.store(object, frame, offset(slot));
    }
}

fn offset(slot: u32) -> usize {
    size_of::<RootFrame>() + size_of::<usize>() * slot as usize
}
