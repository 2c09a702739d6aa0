//! Lets the members of a communicator or window find the one object that they share.

use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::ContextId;

/// Each member comes here once. Whoever is first has to keep the object alive until all have come.
pub struct Registry<T>([CachePadded<Mutex<RegistryShard<T>>>; 32]);

type RegistryShard<T> = FxHashMap<ContextId, Weak<T>>;

impl<T> Registry<T> {
    pub fn join(&self, context: ContextId, make: impl FnOnce() -> T) -> Arc<T> {
        let mut shard = self.0[context.maker.index() % self.0.len()].lock();
        if let Some(object) = shard.get(&context).and_then(Weak::upgrade) {
            return object;
        }
        if shard.len() == shard.capacity() {
            shard.retain(|_, object| object.strong_count() > 0);
            let live = shard.len();
            shard.reserve(live);
        }
        let object = Arc::new(make());
        shard.insert(context, Arc::downgrade(&object));
        object
    }

    pub fn for_each(&self, visit: impl Fn(&T)) {
        for shard in &self.0 {
            shard.lock().values().filter_map(Weak::upgrade).for_each(|object| visit(&object));
        }
    }
}

impl<T> Default for Registry<T> {
    fn default() -> Registry<T> {
        Registry(std::array::from_fn(|_| CachePadded::default()))
    }
}
