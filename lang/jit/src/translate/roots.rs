//! The function's frame of the shadow stack.

use std::mem::offset_of;
use std::ops::Range;

use spmd_abi::{Context, RootFrame};
use spmd_ir::value::{Binary, Operand};

use super::Translator;
use crate::machine::TargetMachine;

const TOP: usize = offset_of!(Context, roots);

impl<M: TargetMachine> Translator<'_, M> {
    pub(super) fn push_roots(&mut self) {
        let count = self.function.roots;
        if count == 0 {
            return;
        }
        let (frame, parent) = (self.m.stack_slot(offset(count)), self.context_word(TOP));
        let (context, length, null) = (self.m.context(), self.int(count.into()), self.int(0));
        self.set_word(frame, offset_of!(RootFrame, parent), parent);
        self.set_word(frame, offset_of!(RootFrame, length), length);
        (0..count).for_each(|slot| self.set_word(frame, offset(slot), null));
        self.set_word(context, TOP, frame);
    }

    pub(super) fn pop_roots(&mut self) {
        if self.function.roots > 0 {
            let frame = self.context_word(TOP);
            let (parent, context) = (self.word(frame, offset_of!(RootFrame, parent)), self.m.context());
            self.set_word(context, TOP, parent);
        }
    }

    /// The frame is found through the context, since a piece of a long function uses its caller's.
    pub(super) fn root(&mut self, slot: u32, object: Operand) {
        let (frame, object) = (self.context_word(TOP), self.operand(object));
        self.set_word(frame, offset(slot), object);
    }

    pub(super) fn release_roots(&mut self, slots: &Range<u32>) {
        let frame = self.context_word(TOP);
        let [first, end] = [slots.start, slots.end]
            .map(|slot| self.with_constant(Binary::WrappingAdd, frame, offset(slot) as i64));
        let (head, again) = (self.m.new_block(false), self.m.new_block(false));
        self.m.jump(head, &[first]);
        self.m.switch_to(head);
        let slot = self.m.parameters(&[first])[0];
        let (object, null) = (self.word(slot, 0), self.int(0));
        self.set_word(slot, 0, null);
        self.m.release(object);
        let next = self.with_constant(Binary::WrappingAdd, slot, size_of::<usize>() as i64);
        let (goes_on, done) = (self.integer(Binary::NotEqual, next, end), self.m.new_block(false));
        self.m.branch(goes_on, again, done);
        self.m.switch_to(again);
        self.m.jump(head, &[next]);
        self.m.switch_to(done);
    }
}

fn offset(slot: u32) -> usize {
    size_of::<RootFrame>() + size_of::<usize>() * slot as usize
}
