//! Where each constant lies in a rank's globals.

use rustc_hash::FxHashMap;
use spmd_check::tree::ConstantId;

use crate::layout::Layout;
use crate::program::Leaf;

#[derive(Default)]
pub struct Globals {
    pub size: usize,
    constants: FxHashMap<ConstantId, usize>,
}

impl Globals {
    pub fn constant(&mut self, constant: ConstantId, layout: &Layout) -> Vec<Leaf> {
        let offset = *self.constants.entry(constant).or_insert_with(|| {
            let offset = self.size;
            self.size = (offset + layout.descriptor.size).next_multiple_of(8);
            offset
        });
        layout.leaves.iter().map(|leaf| leaf.shifted(offset)).collect()
    }
}
