//! The frames of a fiber that waits away from a shared stack.
//!
//! Ranks run one program, so those that wait at one depth of one stack have nearly the same frames: the same return addresses, and the
//! same pointers into the stack. Each keeps only the words in which it differs from an earlier one.

use std::sync::Arc;

/// Words are compared in groups of so many, each with a mask of those that differ.
const GROUP: usize = usize::BITS as usize;

#[derive(Default)]
pub struct Frames {
    model: Option<Arc<[usize]>>,
    /// For each group its mask, and then the words that the mask names.
    changes: Box<[usize]>,
}

/// What the fibers of one stack are compared with.
#[derive(Default)]
pub struct Models {
    /// By a hash of their lengths.
    recent: [Option<Arc<[usize]>>; 7],
    scratch: Vec<usize>,
}

impl Frames {
    /// In words.
    pub fn len(&self) -> usize {
        self.model.as_ref().map_or(0, |model| model.len())
    }

    pub fn restore(&self, words: &mut [usize]) {
        words.copy_from_slice(self.model.as_deref().unwrap_or_default());
        let mut changes = self.changes.iter().copied();
        for group in words.chunks_mut(GROUP) {
            let mask = changes.next().unwrap_or(0);
            positions(mask).zip(&mut changes).for_each(|(position, word)| group[position] = word);
        }
    }
}

impl Models {
    pub fn save(&mut self, words: &[usize]) -> Frames {
        let Models { recent, scratch } = self;
        let slot = &mut recent[words.len() % recent.len()];
        if let Some(model) = slot.as_ref().filter(|model| model.len() == words.len()) {
            scratch.clear();
            spmd_os::vectorised(
                #[inline(always)]
                || {
                    for (group, old) in words.chunks(GROUP).zip(model.chunks(GROUP)) {
                        let pairs = group.iter().zip(old).enumerate();
                        let mask = pairs.fold(0, |mask, (position, (new, old))| {
                            mask | usize::from(new != old) << position
                        });
                        scratch.push(mask);
                        scratch.extend(positions(mask).map(|position| group[position]));
                    }
                },
            );
            if scratch.len() <= words.len() / 2 {
                return Frames { model: Some(Arc::clone(model)), changes: scratch[..].into() };
            }
        }
        Frames { model: Some(Arc::clone(slot.insert(words.into()))), changes: Box::default() }
    }
}

/// Those of the bits that are set.
#[inline(always)]
fn positions(mut mask: usize) -> impl Iterator<Item = usize> {
    (0..mask.count_ones()).map(move |_| {
        let position = mask.trailing_zeros() as usize;
        mask &= mask - 1;
        position
    })
}
