//! The frames of a fiber that waits away from a shared stack.
//!
//! Ranks run one program, so those that wait at one depth of one stack have nearly the same frames: the same return addresses, and the
//! same pointers into the stack. They share a model, and each keeps only its words at the positions where any have differed.
//! Words have 32 bits here, since pointers and small numbers differ only in their lower halves.

use std::sync::Arc;

/// A model only ever widens, also for another wait at its depth. So a stack starts afresh after so many fibers.
const MOST_SAVES: usize = 4096;

#[derive(Default)]
pub struct Frames {
    model: Option<Arc<FrameModel>>,
    /// One for each of the model's varying positions.
    own: Vec<u32>,
}

/// What the fibers of one stack are compared with.
#[derive(Default)]
pub struct Models {
    /// By a hash of their lengths.
    recent: [Option<Arc<FrameModel>>; 7],
    saves: usize,
}

struct FrameModel {
    words: Box<[u32]>,
    varying: Box<[u32]>,
    /// For each word, 0 if it varies and else all ones.
    fixed: Box<[i8]>,
}

impl Frames {
    /// In words.
    pub fn len(&self) -> usize {
        self.model.as_ref().map_or(0, |model| model.words.len())
    }

    /// What it does not share with others.
    pub fn own(&self) -> &[u32] {
        &self.own
    }

    pub fn restore(&self, words: &mut [u32]) {
        let Some(model) = &self.model else { return };
        words.copy_from_slice(&model.words);
        for (&position, &word) in model.varying.iter().zip(&self.own) {
            words[position as usize] = word;
        }
    }
}

impl Models {
    /// Replaces what `frames` held.
    pub fn save(&mut self, words: &[u32], frames: &mut Frames) {
        if self.saves == MOST_SAVES {
            *self = Models::default();
        }
        self.saves += 1;
        let slot = &mut self.recent[words.len() % self.recent.len()];
        let model = match slot.take().filter(|model| model.words.len() == words.len()) {
            Some(model) if model.fits(words) => model,
            other => Arc::new(FrameModel::new(
                words,
                other.and_then(|model| model.widen(words)).unwrap_or_default(),
            )),
        };
        let count = model.varying.len();
        // The old memory has just been read, so it is in the cache.
        if !(count..=count + count / 8).contains(&frames.own.capacity()) {
            frames.own = Vec::with_capacity(count);
        }
        frames.own.clear();
        frames.own.extend(model.varying.iter().map(|&position| words[position as usize]));
        frames.model = Some(Arc::clone(slot.insert(model)));
    }
}

impl FrameModel {
    fn new(words: &[u32], varying: Box<[u32]>) -> FrameModel {
        let mut fixed: Box<[i8]> = vec![-1; words.len()].into();
        varying.iter().for_each(|&position| fixed[position as usize] = 0);
        FrameModel { words: words.into(), varying, fixed }
    }

    fn fits(&self, words: &[u32]) -> bool {
        let triples = words.iter().zip(&self.words).zip(&self.fixed);
        spmd_os::vectorised(
            #[inline(always)]
            || triples.fold(0, |any, ((new, old), &fixed)| any | (new ^ old) & fixed as u32) == 0,
        )
    }

    /// The positions that vary once these words are among its fibers', unless that is most of them.
    fn widen(&self, words: &[u32]) -> Option<Box<[u32]>> {
        let varies = |&position: &usize| self.fixed[position] == 0 || self.words[position] != words[position];
        let varying: Box<[u32]> = (0..words.len()).filter(varies).map(|position| position as u32).collect();
        (varying.len() <= words.len() / 2).then_some(varying)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_come_back_as_they_were_and_keep_little_of_their_own() {
        let (mut random, mut models) = (fastrand::Rng::with_seed(1), Models::default());
        let mut all: Vec<(Vec<u32>, Frames)> = (0..MOST_SAVES + 100).map(|_| Default::default()).collect();
        // Each phase is a wait. Some are at one depth, and some have nothing in common between fibers.
        for (length, step) in [(60_usize, 30), (60, 7), (67, 10), (60, 1), (60, 30)] {
            let common = Vec::from_iter((0..length).map(|_| random.u32(..)));
            for (words, frames) in &mut all {
                words.clone_from(&common);
                words.iter_mut().step_by(step).for_each(|word| *word = random.u32(..));
                models.save(words, frames);
            }
            for (words, frames) in &all {
                let mut restored = vec![0; frames.len()];
                frames.restore(&mut restored);
                assert_eq!(restored, *words);
            }
            let mut last = all.iter().rev().take(10).map(|(_, frames)| frames);
            assert!(step == 1 || last.all(|frames| frames.own.len() == length.div_ceil(step)));
        }
    }
}
