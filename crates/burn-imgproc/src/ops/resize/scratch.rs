//! The check of a GPU's scratch memory, which precedes the launch.

use burn::tensor::{DType, Device};
use imgproc_kernels::ops::resize as kernels;
use imgproc_plan::Result;

use crate::extension::{check_tensor, get_limits};

/// Rejects `problem` if `device` must store the resized logits of `shape`, and cannot hold them.
pub(super) fn validate_argmax_intermediate(
    device: &Device,
    shape: &[usize],
    problem: kernels::ArgmaxProblem,
) -> Result<()> {
    // The first condition saves ordinary calls the query of the device.
    if problem.exceeds_loop_limit()
        && let Some(limits) = get_limits(device)
        && kernels::select_argmax_algorithm(&problem, &limits) == kernels::ArgmaxAlgorithm::TwoPass
    {
        return check_tensor(device, shape, DType::F32);
    }
    Ok(())
}
