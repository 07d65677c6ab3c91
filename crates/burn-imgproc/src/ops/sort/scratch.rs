//! The check of a GPU's scratch memory, which precedes the launch.

use burn::tensor::{DType, Device};
use imgproc_kernels::ops::sort as kernels;
use imgproc_plan::Result;
use imgproc_plan::ops::sort::SortPlan;

use crate::extension::{check_tensor, get_limits};

/// Rejects a `plan` whose scratch memory exceeds the buffer limit of a GPU.
pub fn validate_scratch(device: &Device, plan: &SortPlan, dtype: DType) -> Result<()> {
    let Some(limits) = get_limits(device) else { return Ok(()) };
    let word_count = kernels::get_scratch_word_count(plan, dtype.size(), &limits);
    check_tensor(device, &[word_count], DType::U32)
}
