//! Orders the vector instructions of each block so that few values are alive at once.
//!
//! A group of several vectors comes with each operation for all of them in turn. The processor overlaps them in any
//! order, so this follows one value to all that needs it before it starts on the next.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::instruction::{BasicBlock, Effect, GENERAL};

struct ListScheduler {
    /// For each instruction, those that have to come before it, and the movable ones that read its result.
    needs: Vec<SmallVec<[usize; 3]>>,
    readers: Vec<SmallVec<[usize; 3]>>,
    is_placed: Vec<bool>,
    order: Vec<usize>,
}

pub fn schedule(block: &mut BasicBlock) {
    let count = block.instructions.len();
    let (needs, readers) = (vec![SmallVec::new(); count], vec![SmallVec::new(); count]);
    let mut scheduler = ListScheduler { needs, readers, is_placed: vec![false; count], order: Vec::new() };
    let (mut definitions, mut start) = (FxHashMap::default(), 0);
    for (position, (instruction, result)) in block.instructions.iter().enumerate() {
        instruction.inputs(|input| scheduler.needs[position].extend(definitions.get(&input).copied()));
        definitions.extend(result.map(|result| (result, position)));
        if instruction.effect == Effect::Always {
            // Nothing passes a store or a call.
            scheduler.follow(start..position);
            scheduler.place(position);
            start = position + 1;
        } else if result.is_some_and(|result| result.class() != GENERAL) {
            for need in scheduler.needs[position].clone() {
                scheduler.readers[need].push(position);
            }
        } else if !scheduler.needs[position].iter().all(|&need| scheduler.is_placed[need]) {
            scheduler.follow(start..position);
            scheduler.place(position);
            start = position + 1;
        } else {
            // Scalar instructions keep their order, for the sake of the flags. No vector instruction changes those.
            scheduler.place(position);
        }
    }
    scheduler.follow(start..count);
    let mut instructions: Vec<_> = block.instructions.drain(..).map(Some).collect();
    block
        .instructions
        .extend(scheduler.order.into_iter().filter_map(|position| instructions[position].take()));
}

impl ListScheduler {
    /// Places these instructions. After each comes, of all that read what is placed, the first that takes least.
    fn follow(&mut self, range: std::ops::Range<usize>) {
        let mut waiting: Vec<usize> = Vec::new();
        for first in range.clone() {
            waiting.push(first);
            while let Some(at) = (0..waiting.len()).min_by_key(|&at| (self.missing(waiting[at]), waiting[at]))
            {
                let before = self.order.len();
                self.place(waiting.swap_remove(at));
                waiting.extend(self.order[before..].iter().flat_map(|&placed| &self.readers[placed]));
                waiting.retain(|&each| !self.is_placed[each]);
            }
        }
    }

    /// How many instructions would have to be placed first, counted to a small depth.
    fn missing(&self, position: usize) -> usize {
        let unplaced =
            |position: usize| self.needs[position].iter().copied().filter(|&need| !self.is_placed[need]);
        unplaced(position)
            .map(|need| 1 + unplaced(need).map(|deeper| 1 + unplaced(deeper).count()).sum::<usize>())
            .sum()
    }

    fn place(&mut self, position: usize) {
        let mut stack = vec![position];
        while let Some(&top) = stack.last() {
            match self.needs[top].iter().find(|&&need| !self.is_placed[need]) {
                Some(&need) => stack.push(need),
                None if std::mem::replace(&mut self.is_placed[top], true) => _ = stack.pop(),
                None => self.order.push(top),
            }
        }
    }
}
