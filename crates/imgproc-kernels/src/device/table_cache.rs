//! The one cache of the tables that kernels read: weights, borders, bin edges and frame layouts.

use std::hash::Hash;
use std::sync::{Arc, LazyLock};

use cubecl::prelude::Client;
use cubecl::server::Handle;
use cubecl_environment::stream::StreamId;
use imgproc_plan::TableCache;

use super::client::KernelClient;

/// The tables for a 4K image take about 200 KB, so this holds those of several hundred sizes.
const MAX_CACHED_BYTES: usize = 128 << 20;

static CACHE: LazyLock<TableCache> = LazyLock::new(|| TableCache::new(MAX_CACHED_BYTES));

/// Uploads the tables of one cache entry.
pub struct TableUploader<'a> {
    client: &'a Client,
    handles: Vec<Handle>,
}

impl TableUploader<'_> {
    /// Copies `table` to the device.
    pub fn upload<T: bytemuck::Pod>(&mut self, table: &[T]) -> Handle {
        let handle = self.client.create_from_slice(bytemuck::cast_slice(table));
        self.handles.push(handle.clone());
        handle
    }
}

/// The tables for `key` on the client's device, which `build` uploads on a cache miss.
///
/// Each stream has its own copy. A launch that reads another stream's buffer must wait for that
/// stream, which would invalidate a graph capture.
///
/// A failed upload returns a handle that carries the error, and every launch that reads the handle
/// is skipped. Such tables are returned, so that the output reports the error, but are not cached.
pub fn get_tables<K, V>(
    client: &KernelClient,
    key: K,
    build: impl FnOnce(&mut TableUploader) -> V,
) -> Arc<V>
where
    K: Hash + Eq + Send + 'static,
    V: Send + Sync + 'static,
{
    CACHE.get_or_build((client.service_id(), StreamId::current(), client.limits, key), || {
        let mut uploader = TableUploader { client, handles: Vec::new() };
        let tables = build(&mut uploader);
        let handles = &uploader.handles;
        let is_uploaded = handles.is_empty() || client.check(handles).is_ok();
        (tables, is_uploaded.then(|| handles.iter().map(|handle| handle.size() as usize).sum()))
    })
}
