//! The check of a GPU's scratch memory, which precedes the launch.

use burn::tensor::{DType, Device};
use imgproc_kernels::ops::detect as kernels;
use imgproc_plan::Result;
use imgproc_plan::ops::detect::NmsPlan;

use crate::extension::{check_tensor, get_limits};

/// Rejects a `plan` whose scratch memory exceeds the buffer limit of a GPU.
pub fn validate_scratch(device: &Device, plan: &NmsPlan) -> Result<()> {
    let Some(limits) = get_limits(device) else { return Ok(()) };
    check_tensor(device, &[kernels::get_scratch_word_count(plan, &limits)], DType::U32)
}
