//! The cache of tables on the device.

use std::cell::Cell;

use burn_imgproc::extension::cube::get_client;
use imgproc_kernels::device::{KernelClient, get_tables};

use crate::support::kernels::gpu_devices;

/// Requests a table of `byte_count` zeros twice, and counts the uploads.
fn count_uploads(client: &KernelClient, key: &'static str, byte_count: usize) -> usize {
    let upload_count = Cell::new(0);
    for _ in 0..2 {
        get_tables(client, key, |uploader| {
            upload_count.update(|count| count + 1);
            uploader.upload(&vec![0u8; byte_count])
        });
    }
    upload_count.get()
}

#[test]
fn table_is_uploaded_once_for_each_thread() {
    for (name, device) in gpu_devices() {
        let client = &get_client(device).unwrap();
        assert_eq!(count_uploads(client, "per thread", 64), 1, "{name}");
        std::thread::scope(|scope| {
            scope.spawn(|| assert_eq!(count_uploads(client, "per thread", 64), 1, "{name}"));
        });
        assert_eq!(count_uploads(client, "per thread", 64), 0, "{name}");
    }
}

#[test]
fn failed_upload_is_not_cached() {
    for (name, device) in gpu_devices() {
        let client = &get_client(device).unwrap();
        // An upload above the buffer limit fails as one without free memory does. On a large GPU,
        // it would need too much host memory.
        let max_bytes = client.properties().memory.max_page_size as usize;
        if max_bytes <= 256 << 20 {
            assert_eq!(count_uploads(client, "failing", max_bytes + 4096), 2, "{name}");
        }
        assert_eq!(count_uploads(client, "failing", 64), 1, "{name}");
    }
}
