//! Counts of the calls that the optimization has seen.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

static USAGE: Mutex<BTreeMap<&'static str, KernelUsage>> = Mutex::new(BTreeMap::new());

/// How often one of Burn's ops, or a pair of ops, ran on this crate's kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelUsage {
    /// The number of calls that ran on this crate's kernel. For a pair, they ran as one launch.
    pub replaced_count: u64,
    /// The number of calls that ran as they would without
    /// [`register_kernels`](crate::register_kernels), because of their dtype, shape or options.
    pub fallback_count: u64,
}

/// The calls that [`register_kernels`](crate::register_kernels) has handled so far in this process.
///
/// A key is the name of Burn's op, such as `interpolate` or `interpolate_backward`, or one of the
/// pairs `resize + add`, `resize + comparison` and `comparison + morphology`. Ops that were never
/// called are absent. Burn defers ops, so read a result or synchronize the device first.
pub fn get_kernel_usage() -> BTreeMap<&'static str, KernelUsage> {
    USAGE.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Counts one call of `op_name`.
#[cfg(feature = "gpu")]
pub(super) fn record_call(op_name: &'static str, is_replaced: bool) {
    let mut usage_by_name = USAGE.lock().unwrap_or_else(PoisonError::into_inner);
    let usage = usage_by_name.entry(op_name).or_default();
    usage.replaced_count += u64::from(is_replaced);
    usage.fallback_count += u64::from(!is_replaced);
}
