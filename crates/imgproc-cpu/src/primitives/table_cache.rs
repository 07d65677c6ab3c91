//! The one cache of weight tables in host memory.

use std::hash::Hash;
use std::sync::{Arc, LazyLock};

use imgproc_plan::TableCache;

/// The tables for a 4K image take about 200 KB, so this holds those of several hundred sizes.
const MAX_CACHED_BYTES: usize = 128 << 20;

static CACHE: LazyLock<TableCache> = LazyLock::new(|| TableCache::new(MAX_CACHED_BYTES));

/// The tables for `key`. On a cache miss, `build` returns them and their size in bytes.
pub fn get_tables<K, V>(key: K, build: impl FnOnce() -> (V, usize)) -> Arc<V>
where
    K: Hash + Eq + Send + 'static,
    V: Send + Sync + 'static,
{
    CACHE.get_or_build(key, || {
        let (tables, bytes) = build();
        (tables, Some(bytes))
    })
}
