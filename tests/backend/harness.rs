//! Running a test on each GPU, and checking which kernels it used.

use std::sync::{Mutex, PoisonError};

use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::module::interpolate;
use burn::tensor::ops::{InterpolateMode, InterpolateOptions};
use burn_imgproc::{ImageKind, get_kernel_usage, register_kernels};

use crate::support::Host;
use crate::support::kernels::gpu_devices;

/// Calls `test` for each GPU. Tests run one at a time, because the usage counts are global.
pub fn for_each_gpu(mut test: impl FnMut(&str, &Device)) {
    static LOCK: Mutex<()> = Mutex::new(());
    let _guard = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    register_kernels().unwrap();
    gpu_devices().for_each(|(name, device)| test(name, device));
}

/// The result of `compute`, with the numbers of replaced calls and of fallbacks of `op_name` in it.
pub fn count_calls<T>(op_name: &str, compute: impl FnOnce() -> T) -> (T, [u64; 2]) {
    let get_usage = || get_kernel_usage().get(op_name).copied().unwrap_or_default();
    let (before, result, after) = (get_usage(), compute(), get_usage());
    let replaced_count = after.replaced_count - before.replaced_count;
    (result, [replaced_count, after.fallback_count - before.fallback_count])
}

/// The value of the tensor from `compute`, in which `op_name` must run once, on our kernel.
#[track_caller]
pub fn expect_replaced<K: ImageKind>(
    op_name: &str,
    compute: impl FnOnce() -> Tensor<4, K>,
) -> Host {
    let (result, counts) = count_calls(op_name, || Host::download(compute()));
    assert_eq!(counts, [1, 0], "replaced calls and fallbacks of {op_name}");
    result
}

pub fn upload_to_cpu(image: &Host) -> Tensor<4> {
    image.upload(DType::F32, &Device::flex())
}

/// Burn's `interpolate` without `align_corners`.
pub fn upsample(input: Tensor<4>, mode: InterpolateMode, size: [usize; 2]) -> Tensor<4> {
    interpolate(
        input,
        InterpolateOptions::new(mode).with_align_corners(false).with_output_size(size),
    )
}

/// The gradient of `input` for the gradient `upstream` of the output of `op`.
pub fn compute_gradient(
    input: Tensor<4>,
    upstream: Tensor<4>,
    op: impl FnOnce(Tensor<4>) -> Tensor<4>,
) -> Tensor<4> {
    let input = input.autodiff().require_grad();
    let gradients = (op(input.clone()) * upstream.autodiff()).sum().backward();
    input.grad(&gradients).expect("the input requires a gradient")
}
