//! Lends rounds to non-blocking collectives. Making one takes time for each member, while all the others wait for it.

use super::round::{Round, RoundVisit};
use super::sync::atomic::AtomicBool;
use super::sync::atomic::Ordering::Relaxed;
use super::sync::{Arc, Mutex};

/// Enough for a loop that keeps a few collectives under way.
const MOST_SPARE: usize = 4;

const POISONED: &str = "nothing panics while it holds the spare rounds";

/// The rounds of one team that are not in use.
pub struct SpareRounds<T> {
    size: usize,
    rounds: Mutex<Vec<Round<T>>>,
}

/// A round for one turn. It becomes spare when this is dropped, unless a member has abandoned the turn.
pub struct Lease<T> {
    /// It is there until this is dropped.
    round: Option<Round<T>>,
    /// That of its turn.
    number: u64,
    spare: Arc<SpareRounds<T>>,
    is_abandoned: AtomicBool,
}

impl<T> SpareRounds<T> {
    pub fn new(size: usize) -> Arc<SpareRounds<T>> {
        Arc::new(SpareRounds { size, rounds: Mutex::new(Vec::new()) })
    }
}

impl<T: Default> Lease<T> {
    pub fn new(spare: &Arc<SpareRounds<T>>) -> Lease<T> {
        let used = spare.rounds.lock().expect(POISONED).pop();
        let round = used.unwrap_or_else(|| Round::new(spare.size, false));
        let number = round.last_number(0) + 1;
        Lease { round: Some(round), number, spare: Arc::clone(spare), is_abandoned: AtomicBool::new(false) }
    }

    pub fn round(&self) -> &Round<T> {
        self.round.as_ref().expect("it has not been given back")
    }

    /// The turn of a member that has posted.
    pub fn turn(&self, member: usize) -> RoundVisit<'_, T> {
        self.round().visit(member, self.number)
    }

    /// A member will never leave the turn, so the round's counters may stay half way.
    pub fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
    }
}

impl<T> Drop for Lease<T> {
    fn drop(&mut self) {
        if self.is_abandoned.load(Relaxed) {
            return;
        }
        let mut rounds = self.spare.rounds.lock().expect(POISONED);
        if rounds.len() < MOST_SPARE {
            rounds.extend(self.round.take());
        }
    }
}
