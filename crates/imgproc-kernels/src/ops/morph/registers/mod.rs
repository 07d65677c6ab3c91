//! `Method::Registers`: the kernel for small elements, and for several fused stages.

mod config;
mod kernel;
mod small_image;

pub use config::{RegistersConfig, count_carried_values, get_max_channel_count};
pub use kernel::launch_registers_kernel;
