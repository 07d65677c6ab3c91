//! [`register_kernels`]: a fusion optimization that runs Burn's own ops on this crate's kernels.

#[cfg(feature = "gpu")]
mod optimization;
mod register;
mod usage;

pub use register::register_kernels;
pub use usage::{KernelUsage, get_kernel_usage};
