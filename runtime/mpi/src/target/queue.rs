//! The lock of one target and its queue, as words in memory that the ranks of the target's node share.
//!
//! Those ranks need no help from a target that is computing. One word alone keeps holders apart; the queue only decides
//! who tries for it, so a stale look at the queue is never worse than unfair.

use serde::{Deserialize, Serialize};
use spmd_comm::transport::{Lock, LockRequest};

use super::sync::AtomicU64;
use super::sync::Ordering::SeqCst;

/// The words begin with the holders, the number of waiting requests and the highest ticket. Then each member has a slot.
const HOLDERS: usize = 0;
const WAITING: usize = 1;
const LAST_TICKET: usize = 2;
const SLOTS: usize = 3;

/// The holders are this, or the number of readers.
const WRITER: u64 = 1 << 63;

/// The lock of one target. All its words are 0 at first.
#[derive(Clone, Copy)]
pub struct LockQueue<'a> {
    words: &'a [AtomicU64],
    target: usize,
}

/// What a rank does at one target. It gives a number, which is 0 unless said otherwise.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum LockStep {
    /// Gives 1 if it has taken the lock. The request stays in the queue.
    Take {
        request: LockRequest,
        overtakes: bool,
    },
    Release(Lock),
    /// Gives a ticket that is fit for this target.
    Draw {
        holds_exclusive: bool,
    },
    Join(LockRequest),
    Leave(LockRequest),
}

impl<'a> LockQueue<'a> {
    /// How many words it takes in a window of so many members.
    pub fn words(members: usize) -> usize {
        SLOTS + members
    }

    pub fn new(words: &'a [AtomicU64], target: usize) -> LockQueue<'a> {
        LockQueue { words, target }
    }

    pub fn clear(&self) {
        self.words.iter().for_each(|word| word.store(0, SeqCst));
    }

    pub fn step(&self, step: LockStep) -> u64 {
        let words = self.words;
        match step {
            LockStep::Take { request, overtakes } => return self.take(request, overtakes).into(),
            LockStep::Release(lock) => _ = words[HOLDERS].fetch_sub(share(lock), SeqCst),
            LockStep::Draw { holds_exclusive } => {
                return LockRequest::ticket(words[LAST_TICKET].load(SeqCst), holds_exclusive, self.waiting());
            }
            LockStep::Join(LockRequest { ticket, member, lock }) => {
                let kind =
                    self.kinds().iter().position(|&kind| kind == lock).expect("the lock is on this target");
                words[LAST_TICKET].fetch_max(ticket.next_multiple_of(2), SeqCst);
                words[SLOTS + member].store(ticket << 2 | kind as u64, SeqCst);
                words[WAITING].fetch_add(1, SeqCst);
            }
            LockStep::Leave(request) => {
                words[SLOTS + request.member].store(0, SeqCst);
                words[WAITING].fetch_sub(1, SeqCst);
            }
        }
        0
    }

    pub fn first_ahead(&self, request: LockRequest) -> Option<LockRequest> {
        request.first_ahead(self.waiting())
    }

    fn take(&self, request: LockRequest, overtakes: bool) -> bool {
        let obstacles = if request.lock.is_exclusive() { u64::MAX } else { WRITER };
        let enter = |holders: u64| {
            let is_due = holders & obstacles == 0 && (overtakes || self.first_ahead(request).is_none());
            is_due.then(|| holders + share(request.lock))
        };
        self.words[HOLDERS].fetch_update(SeqCst, SeqCst, enter).is_ok()
    }

    fn waiting(&self) -> impl Iterator<Item = LockRequest> {
        let slots = if self.words[WAITING].load(SeqCst) == 0 { &[] } else { &self.words[SLOTS..] };
        slots.iter().enumerate().filter_map(|(member, slot)| {
            let word = slot.load(SeqCst);
            (word != 0).then(|| LockRequest {
                ticket: word >> 2,
                member,
                lock: self.kinds()[word as usize & 3],
            })
        })
    }

    /// A slot has its request's ticket, which is never 0, and below that the position of its lock among these.
    fn kinds(&self) -> [Lock; 3] {
        Lock::covering(self.target)
    }
}

/// What a lock adds to the holders.
fn share(lock: Lock) -> u64 {
    if lock.is_exclusive() { WRITER } else { 1 }
}
