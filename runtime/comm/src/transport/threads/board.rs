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
    words: [MaybeUninit<u64>; Brief::CAPACITY / 8],
}

impl Brief {
    pub const MOST_MEMBERS: usize = FAN;
    /// In bytes. With more, the copies and each member's own reduction cost what a round does.
    pub const CAPACITY: usize = 1024;

    #[inline(always)]
    pub fn bytes(&self) -> *const u8 {
        self.words.as_ptr().cast()
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self) -> *mut u8 {
        self.words.as_mut_ptr().cast()
    }
}

impl Default for Brief {
    fn default() -> Brief {
        Brief { ends: [0; _], words: [MaybeUninit::uninit(); _] }
    }
}
