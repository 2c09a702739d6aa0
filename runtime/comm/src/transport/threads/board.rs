//! The quickest meeting of a few members: each posts a few bytes, and reads what all the others posted.
//!
//! That takes one move of a cache line, where a round with a last member takes three.

use super::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use super::sync::atomic::{AtomicU64, fence};

pub type Words = [u64; 2];

pub struct Board(Box<[MemberLine]>);

/// A member's postings for odd and even turns. Two are enough: it cannot begin the turn after next before
/// all have begun the next, and so have read this one.
#[repr(align(128))]
#[derive(Default)]
struct MemberLine([Posting; 2]);

#[derive(Default)]
struct Posting {
    turn: AtomicU64,
    digest: AtomicU64,
    words: [AtomicU64; 2],
}

impl Board {
    pub fn new(size: usize) -> Board {
        Board((0..size).map(|_| MemberLine::default()).collect())
    }

    /// Gives the turn. Of the members that ask [`is_full`](Self::is_full) after this, at least one hears yes.
    #[inline]
    pub fn post(&self, member: usize, digest: u64, words: Words) -> u64 {
        let MemberLine([even, odd]) = &self.0[member];
        let turn = even.turn.load(Relaxed).max(odd.turn.load(Relaxed)) + 1;
        let posting = self.posting(member, turn);
        posting.digest.store(digest, Relaxed);
        posting.words.iter().zip(words).for_each(|(place, word)| place.store(word, Relaxed));
        posting.turn.store(turn, Release);
        fence(SeqCst);
        turn
    }

    #[inline]
    pub fn is_full(&self, turn: u64) -> bool {
        (0..self.0.len()).all(|member| self.posting(member, turn).turn.load(Acquire) == turn)
    }

    /// Whether all members agree, in a turn that is full.
    #[inline]
    pub fn all_have(&self, turn: u64, digest: u64) -> bool {
        (0..self.0.len()).all(|member| self.posting(member, turn).digest.load(Relaxed) == digest)
    }

    /// What a member posted, in a turn that is full.
    #[inline]
    pub fn words(&self, member: usize, turn: u64) -> Words {
        self.posting(member, turn).words.each_ref().map(|word| word.load(Relaxed))
    }

    /// No member may be active.
    pub fn reset(&self) {
        self.0.iter().flat_map(|line| &line.0).for_each(|posting| posting.turn.store(0, Relaxed));
    }

    fn posting(&self, member: usize, turn: u64) -> &Posting {
        &self.0[member].0[turn as usize % 2]
    }
}
