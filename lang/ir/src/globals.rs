//! Where each constant, and each variable of a prompt, lies in a rank's globals.

use rustc_hash::FxHashMap;
use spmd_abi::Type;
use spmd_check::tree::ConstantId;

use crate::layout::Layout;
use crate::program::Leaf;
use crate::value::Operand;

/// Room for one value, at the same place on every rank.
#[derive(Clone)]
pub struct GlobalSlot {
    offset: usize,
    layout: Layout,
}

#[derive(Default)]
pub struct Globals {
    pub size: usize,
    pub constants: FxHashMap<ConstantId, GlobalSlot>,
    /// The constants that earlier programs found to be plain numbers.
    pub numbers: FxHashMap<ConstantId, Vec<Operand>>,
    /// The offsets that can be used again, by their size.
    vacant: FxHashMap<usize, Vec<usize>>,
}

impl GlobalSlot {
    /// In bytes, and a multiple of 8.
    pub fn offset(&self) -> usize {
        self.offset
    }

    pub fn ty(&self) -> &'static Type {
        self.layout.descriptor
    }

    pub(crate) fn leaves(&self) -> impl Iterator<Item = Leaf> {
        self.layout.leaves.iter().map(|leaf| leaf.shifted(self.offset))
    }
}

impl Globals {
    pub fn constant(&mut self, constant: ConstantId, layout: &Layout) -> Vec<Leaf> {
        if !self.constants.contains_key(&constant) {
            let slot = self.allocate(layout.clone());
            self.constants.insert(constant, slot);
        }
        self.constants[&constant].leaves().collect()
    }

    pub fn allocate(&mut self, layout: Layout) -> GlobalSlot {
        let size = layout.descriptor.size.next_multiple_of(8);
        let offset = self.vacant.get_mut(&size).and_then(Vec::pop).unwrap_or_else(|| {
            self.size += size;
            self.size - size
        });
        GlobalSlot { offset, layout }
    }

    pub fn free(&mut self, slot: GlobalSlot) {
        self.vacant.entry(slot.ty().size.next_multiple_of(8)).or_default().push(slot.offset);
    }
}
