//! A least-recently-used cache that holds the tables of all ops within one memory budget.

use std::any::{Any, TypeId};
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::quality::RandomState;
use lru::LruCache;

/// Every entry counts as at least this size, which bounds the number of entries too.
const MIN_ENTRY_BYTES: usize = 16 << 10;

/// Maps keys of any type to values of any type. The newest entry is kept even if it exceeds the
/// budget alone.
pub struct TableCache {
    max_bytes: usize,
    /// Every call hashes its plan, which is up to several KB. SipHash takes microseconds for that.
    hasher: RandomState,
    state: Mutex<State>,
}

struct State {
    /// Indexed by the hash of the key. Keys whose hashes collide replace each other.
    entries: LruCache<u64, Entry>,
    total_bytes: usize,
}

struct Entry {
    key: Box<dyn Any + Send>,
    value: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

impl TableCache {
    /// An empty cache with a budget of `max_bytes`.
    pub fn new(max_bytes: usize) -> Self {
        let state = State { entries: LruCache::unbounded(), total_bytes: 0 };
        Self { max_bytes, hasher: RandomState::default(), state: Mutex::new(state) }
    }

    /// The value of type `V` for `key`. On a miss, `build` returns the value and its size in bytes,
    /// or no size for a value that must not be cached.
    pub fn get_or_build<K, V>(&self, key: K, build: impl FnOnce() -> (V, Option<usize>)) -> Arc<V>
    where
        K: Hash + Eq + Send + 'static,
        V: Send + Sync + 'static,
    {
        let hash = self.hasher.hash_one((TypeId::of::<(K, V)>(), &key));
        if let Some(entry) = self.lock().entries.get(&hash)
            && entry.key.downcast_ref() == Some(&key)
            && let Ok(value) = entry.value.clone().downcast()
        {
            return value;
        }
        // The lock is released, so that building a large table blocks no other thread.
        let (value, bytes) = build();
        let value = Arc::new(value);
        if let Some(bytes) = bytes {
            let bytes = bytes.max(MIN_ENTRY_BYTES);
            self.insert(hash, Entry { key: Box::new(key), value: value.clone(), bytes });
        }
        value
    }

    fn insert(&self, hash: u64, entry: Entry) {
        let max_bytes = self.max_bytes.max(entry.bytes);
        let mut state = self.lock();
        state.total_bytes += entry.bytes;
        state.total_bytes -= state.entries.put(hash, entry).map_or(0, |replaced| replaced.bytes);
        while state.total_bytes > max_bytes
            && let Some((_, evicted)) = state.entries.pop_lru()
        {
            state.total_bytes -= evicted.bytes;
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_BYTES: usize = 1 << 20;

    #[test]
    fn cache_evicts_least_recently_used_and_keeps_oversized_newest_entry() {
        let cache = TableCache::new(MAX_BYTES);
        let get = |key, value, bytes| *cache.get_or_build(key, || (value, Some(bytes)));
        get('a', 1, MAX_BYTES / 2);
        get('b', 2, MAX_BYTES / 2);
        assert_eq!(get('a', 0, 0), 1);
        get('c', 3, MAX_BYTES / 2);
        assert_eq!([get('a', 0, 0), get('b', 0, 0)], [1, 0]);

        get('d', 4, MAX_BYTES * 2);
        assert_eq!([get('d', 0, 0), get('a', 0, 0)], [4, 0]);
    }

    #[test]
    fn cache_separates_types_and_gives_them_one_budget() {
        let cache = TableCache::new(MAX_BYTES);
        cache.get_or_build(7u32, || (1u8, Some(MAX_BYTES / 2)));
        assert_eq!(*cache.get_or_build(7u32, || (2u16, Some(MAX_BYTES / 2))), 2);
        assert_eq!(*cache.get_or_build(7i32, || (3u8, Some(MAX_BYTES / 2))), 3);
        assert_eq!(*cache.get_or_build(7u32, || (0u16, None)), 2);
        assert_eq!(*cache.get_or_build(7u32, || (0u8, None)), 0);
    }

    #[test]
    fn cache_rebuilds_value_without_size() {
        let cache = TableCache::new(MAX_BYTES);
        assert_eq!(*cache.get_or_build('a', || (1, None)), 1);
        assert_eq!(*cache.get_or_build('a', || (2, Some(0))), 2);
    }
}
