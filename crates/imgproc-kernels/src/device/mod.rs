//! What kernels need from the device: its limits, buffers, launch sizes and cached tables.

mod client;
pub mod launch;
mod limits;
mod staging;
mod table_cache;
pub mod types;

pub use client::KernelClient;
pub use limits::DeviceLimits;
pub use staging::allocate_pinned;
pub use table_cache::{TableUploader, get_tables};
