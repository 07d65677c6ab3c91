//! The registration of the optimization with Burn.

use imgproc_plan::Result;

/// Makes Burn run its own `interpolate`, `adaptive_avg_pool2d`, `max_pool2d` of stride 1 and
/// `grid_sample_2d` on this crate's kernels, on every GPU of the process.
///
/// Call it before the first tensor operation on a GPU. Models need no change, and keep their results.
/// `interpolate` also gains the backward passes that Burn lacks on a GPU. A dtype or a shape that the
/// kernels do not support, or on which they are not faster, still runs on Burn's kernel.
/// [`get_kernel_usage`](crate::get_kernel_usage) shows which kernels ran.
///
/// It also fuses an addition or a comparison with a scalar into the resize before it, and a comparison
/// into the morphology after it. It has no effect on the CPU, and a second call has no effect.
///
/// # Errors
///
/// - A tensor operation has already run on a GPU.
/// - Burn's default device is a GPU, but this crate has no GPU feature enabled.
///
/// # Example
///
/// ```
/// use burn::nn::interpolate::Interpolate2dConfig;
/// use burn::prelude::*;
///
/// # fn main() -> burn_imgproc::Result<()> {
/// burn_imgproc::register_kernels()?;
///
/// # let device = Device::flex();
/// let upsample = Interpolate2dConfig::new().with_scale_factor(Some([2.0, 2.0])).init();
/// assert_eq!(upsample.forward(Tensor::ones([1, 8, 20, 30], &device)).dims(), [1, 8, 40, 60]);
/// # Ok(())
/// # }
/// ```
#[doc(alias = "setPreferableBackend")]
pub fn register_kernels() -> Result<()> {
    cfg_select! {
        feature = "gpu" => {
            // A failure is final too, because Burn never reopens its registry.
            static RESULT: std::sync::LazyLock<Result<()>> =
                std::sync::LazyLock::new(super::optimization::register_provider);
            RESULT.clone()
        }
        _ => crate::check_tensor(&Default::default(), &[1], burn::tensor::DType::F32),
    }
}
