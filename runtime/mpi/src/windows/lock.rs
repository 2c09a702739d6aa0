//! The locks of a window, as a few words that are only ever added to. So they are the same in shared memory and on remote atomics,
//! need no help from a target that is computing, and take the same room and steps however many members there are.
//!
//! A lock passes one or two gates. Each target has one for its readers and writers, and the first member's part has another for
//! `lock_all` and the writers of all targets, as in foMPI. A gate's holders alone keep locks apart. Its queue only decides who tries: a
//! request notes how many have joined before it, and is due when as many of those that exclude it have left.

use spmd_comm::transport::{Lock, LockRequest};

/// A gate's words. The holders of each of its two classes and the number that wait, in 21 bits each; then how many of each class have
/// joined its queue and have left it, in 32 bits each.
const STATE: usize = 0;
const JOINED: usize = 1;
const LEFT: usize = 2;
/// Those of a part's two gates.
pub const WORDS: usize = 6;

const FIELD: u32 = 21;
const WAITER: u64 = 1 << (2 * FIELD);

/// The words of all members' parts.
pub trait Words {
    /// Gives what was there. Adding 0 only reads.
    fn fetch_add(&self, member: usize, word: usize, delta: u64) -> u64;

    /// It need not be complete when it returns, but comes before any later call for that member.
    fn add(&self, member: usize, word: usize, delta: u64) {
        self.fetch_add(member, word, delta);
    }
}

/// A request in the queues of its gates.
pub struct Ticket {
    lock: Lock,
    /// For each gate, how many had joined before; `None` where the request goes ahead of them.
    before: [Option<u64>; 2],
}

/// How far a request is from its turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Distance {
    /// How many are to leave before it.
    pub requests: u32,
    /// Stands for the first of them.
    pub first: Option<LockRequest>,
}

#[derive(Clone, Copy)]
struct Gate {
    member: usize,
    first_word: usize,
    /// 1 for a writer, and else 0.
    class: u32,
    /// Whether holders of each class are in the way.
    obstacles: [bool; 2],
}

/// Takes the lock, unless a holder or a waiting request is in its way.
#[inline]
pub fn try_lock(words: &impl Words, lock: Lock) -> bool {
    enter(words, lock, !(WAITER - 1))
}

#[inline]
pub fn unlock(words: &impl Words, lock: Lock) {
    gates(lock)
        .for_each(|gate| words.add(gate.member, gate.first_word + STATE, gate.holder().wrapping_neg()));
}

impl Ticket {
    /// A rank that `holds_exclusive` goes ahead of a waiting `lock_all`, which is waiting for that very rank.
    pub fn draw(words: &impl Words, lock: Lock, holds_exclusive: bool) -> Ticket {
        let mut before = [None; 2];
        for (gate, before) in gates(lock).zip(&mut before) {
            words.add(gate.member, gate.first_word + STATE, WAITER);
            *before = Some(words.fetch_add(gate.member, gate.first_word + JOINED, gate.in_queue()));
        }
        // A `lock_all` that has joined between a writer's two draws waits for that writer, and a later writer that waits for the
        // `lock_all` may have drawn first at the target. Going ahead there keeps the three from waiting for each other.
        if let ([Some(joined), Some(_)], Some(of_all)) = (before, gates(lock).next())
            && words.fetch_add(of_all.member, of_all.first_word + JOINED, 0) as u32 != joined as u32
        {
            before[1] = None;
        }
        if holds_exclusive && !matches!(lock, Lock::Shared(_)) {
            before[0] = None;
        }
        Ticket { lock, before }
    }

    pub fn distance(&self, words: &impl Words) -> Distance {
        let mut distance = Distance { requests: 0, first: None };
        for (gate, before) in gates(self.lock).zip(self.before) {
            let Some(before) = before else { continue };
            let left = words.fetch_add(gate.member, gate.first_word + LEFT, 0);
            for class in [1, 0].into_iter().filter(|&class| gate.obstacles[class]) {
                let [before, left] = [before, left].map(|counts| (counts >> (32 * class)) as u32);
                let ahead = (before.wrapping_sub(left) as i32).max(0) as u32;
                let first =
                    LockRequest { ticket: left.into(), member: gate.member, lock: gate.lock_of(class) };
                distance = Distance {
                    requests: distance.requests + ahead,
                    first: distance.first.or((ahead > 0).then_some(first)),
                };
            }
        }
        distance
    }

    /// Takes the lock and leaves the queues, unless a holder is in its way. It looks before it tries, so that two who cannot have
    /// their locks do not keep a third from its own.
    pub fn take(&self, words: &impl Words) -> bool {
        let is_free =
            |gate: Gate| words.fetch_add(gate.member, gate.first_word + STATE, 0) & gate.in_the_way() == 0;
        let is_held = gates(self.lock).all(is_free) && enter(words, self.lock, 0);
        for gate in gates(self.lock).filter(|_| is_held) {
            words.add(gate.member, gate.first_word + LEFT, gate.in_queue());
            words.add(gate.member, gate.first_word + STATE, WAITER.wrapping_neg());
        }
        is_held
    }
}

impl Gate {
    #[inline]
    fn holder(self) -> u64 {
        1 << (FIELD * self.class)
    }

    fn in_queue(self) -> u64 {
        1 << (32 * self.class)
    }

    /// The bits of the state that count the holders who are.
    #[inline]
    fn in_the_way(self) -> u64 {
        let field =
            |class: u32| u64::from(self.obstacles[class as usize]) * (((1 << FIELD) - 1) << (FIELD * class));
        field(0) | field(1)
    }

    fn lock_of(self, class: usize) -> Lock {
        match (class, self.first_word) {
            (0, 0) => Lock::Shared(self.member),
            (0, _) => Lock::All,
            _ => Lock::Exclusive(self.member),
        }
    }
}

/// Passes all the gates, or none. `more` has further bits of a state that turn it back.
#[inline]
fn enter(words: &impl Words, lock: Lock, more: u64) -> bool {
    let is_shut = |gate: Gate| {
        words.fetch_add(gate.member, gate.first_word + STATE, gate.holder()) & (gate.in_the_way() | more) != 0
    };
    let Some(shut) = gates(lock).position(is_shut) else { return true };
    gates(lock)
        .take(shut + 1)
        .for_each(|gate| words.add(gate.member, gate.first_word + STATE, gate.holder().wrapping_neg()));
    false
}

#[inline]
fn gates(lock: Lock) -> impl Iterator<Item = Gate> {
    let is_writer = lock.is_exclusive();
    let of_all = Gate {
        member: 0,
        first_word: WORDS / 2,
        class: is_writer.into(),
        obstacles: [is_writer, !is_writer],
    };
    let of_target =
        |member| Gate { member, first_word: 0, class: is_writer.into(), obstacles: [is_writer, true] };
    (!matches!(lock, Lock::Shared(_))).then_some(of_all).into_iter().chain(lock.target().map(of_target))
}
