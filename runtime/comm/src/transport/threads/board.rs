//! The quickest meeting of a few members: each posts a few bytes, and reads what all the others posted.
//!
//! That takes one move of a cache line, where climbing takes three, and no member touches another's objects.

use std::mem::MaybeUninit;

use super::FAN;
use super::round::Round;

/// It has at most [`Brief::MOST_MEMBERS`]. Each reads every other's cell, so the work grows as the square.
pub type Board = Round<Brief>;

/// A run of elements without pointers. The first few share a cache line with the cell's stamp.
#[repr(C)]
pub struct Brief {
    /// Where the part for each member ends, or else in the first how many elements there are.
    pub ends: [u16; FAN],
    /// Has the run, if that is too long for `short`. Most boards never need one.
    long: Option<Box<LongRun>>,
    short: [MaybeUninit<u64>; Brief::SHORT / 8],
    /// Keeps it while the runs are short again.
    spare: Option<Box<LongRun>>,
}

type LongRun = [MaybeUninit<u64>; Brief::CAPACITY / 8];

impl Brief {
    pub const MOST_MEMBERS: usize = FAN;
    /// In bytes. With more, the copies and each member's own reduction cost what a round does.
    pub const CAPACITY: usize = 1024;
    /// It makes a cell four cache lines.
    const SHORT: usize = 200;

    #[inline(always)]
    pub fn bytes(&self) -> *const u8 {
        self.long.as_ref().map_or(self.short.as_ptr(), |long| long.as_ptr()).cast()
    }

    /// Where to write a run of so many bytes, up to the capacity.
    #[inline(always)]
    pub fn room_for(&mut self, bytes: usize) -> *mut u8 {
        if (bytes > Brief::SHORT) != self.long.is_some() {
            self.change_room();
        }
        self.long.as_mut().map_or(self.short.as_mut_ptr(), |long| long.as_mut_ptr()).cast()
    }

    #[cold]
    fn change_room(&mut self) {
        if self.long.is_none() && self.spare.is_none() {
            self.spare = Some(Box::new([MaybeUninit::uninit(); _]));
        }
        std::mem::swap(&mut self.long, &mut self.spare);
    }
}

impl Default for Brief {
    fn default() -> Brief {
        Brief { ends: [0; _], long: None, short: [MaybeUninit::uninit(); _], spare: None }
    }
}
