//! A complete run on `[N, D, H, W]` volumes, with the handling of degenerate volumes and large values.
//!
//! Each of those cases shows in the final means. So an ordinary run downloads only the means, and the
//! data is inspected only if one of them is irregular.

use burn::tensor::{Bool, DType, Tensor, TensorData};
use imgproc_plan::ops::levelset::{LevelSetOptions, LevelSetPlan, MAX_KERNEL_RADIUS};

use super::composed::ComposedSolver;
use super::fused::run_fused;
use super::segmentation::BatchOutput;
use crate::extension::has_kernels;
use crate::{Blur, Error, ReduceExt, Result};

/// Below this magnitude, neither a sum of 2³¹ values nor the distance from a mean overflows f32.
pub const MAX_UNSCALED_MAGNITUDE: f32 = 1e29;

/// 2⁻³², which brings every f32 below that magnitude. A power of two does not change the segmentation.
const LARGE_DATA_SCALE: f32 = 1.0 / (1u64 << 32) as f32;

/// The two means of a constant volume differ only by rounding, which is far below this fraction.
const MIN_RELATIVE_CONTRAST: f32 = 1e-4;

/// Segments each volume of `data`. `create_phi` returns the initial φ, and is called again if the run
/// must be repeated with scaled data. `report` receives the number of iterations that have started.
pub fn segment_volumes(
    data: &Tensor<4>,
    create_phi: &dyn Fn() -> Tensor<4>,
    blur: &Blur,
    options: &LevelSetOptions,
    report: &mut dyn FnMut(usize),
) -> Result<BatchOutput> {
    let (volume_count, device) = (data.dims()[0], &data.device());
    let per_volume = [volume_count, 1, 1, 1];
    let upload = |values: Vec<f32>| {
        Tensor::<4>::from_data(TensorData::new(values, per_volume), (device, DType::F32))
    };
    if options.iterations == 0 {
        compute_finite_ranges("`volumes`", data)?;
        let means = [(); 2].map(|()| upload(vec![f32::NAN; volume_count]));
        let iteration_counts = Tensor::zeros(per_volume, (device, DType::I32));
        return Ok(BatchOutput { phi: create_phi(), means, iteration_counts });
    }
    let plan = LevelSetPlan::new(options, &blur.axes);
    let mut run_iterations =
        |data: &Tensor<4>| match plan.max_radius() <= MAX_KERNEL_RADIUS || !has_kernels(device) {
            true => Ok(run_fused(data, create_phi(), &plan, report)),
            false => ComposedSolver::new(data, blur, options).run_iterations(create_phi(), report),
        };

    let mut output = run_iterations(data)?;
    let mut means = download_means(&output);
    if means.iter().copied().all(are_means_regular) {
        return Ok(output);
    }
    let ranges = compute_finite_ranges("`volumes`", data)?;
    let get_scale =
        |range: &[f32; 2]| match range.iter().all(|bound| bound.abs() < MAX_UNSCALED_MAGNITUDE) {
            true => 1.0,
            false => LARGE_DATA_SCALE,
        };
    let scales: Vec<f32> = ranges.iter().map(get_scale).collect();
    if scales.contains(&LARGE_DATA_SCALE) {
        output = run_iterations(&(data.clone().cast(DType::F32) * upload(scales.clone())))?;
        means = download_means(&output);
    }

    // Now a mean is NaN only if its region is empty.
    let is_degenerate: Vec<bool> = means
        .iter()
        .zip(&ranges)
        .map(|(means, [min, max])| min == max || means.iter().any(|mean| mean.is_nan()))
        .collect();
    output.means = [0, 1].map(|region| {
        let get_mean = |volume: usize| match is_degenerate[volume] {
            true => f32::NAN,
            false => (means[volume][region] / scales[volume]).clamp(f32::MIN, f32::MAX),
        };
        upload((0..volume_count).map(get_mean).collect())
    });
    let is_degenerate =
        Tensor::<4, Bool>::from_data(TensorData::new(is_degenerate, per_volume), device);
    output.phi = output.phi.mask_fill(is_degenerate.expand(data.dims()), -options.threshold);
    Ok(output)
}

/// The foreground and background means of each volume.
fn download_means(output: &BatchOutput) -> Vec<[f32; 2]> {
    let means: Vec<f32> = Tensor::cat(output.means.to_vec(), 1).into_data().iter().collect();
    means.as_chunks().0.to_vec()
}

/// False if the means could come from an empty region, a constant volume, a value that is not
/// finite, or an overflow.
fn are_means_regular([inside, outside]: [f32; 2]) -> bool {
    let magnitude = inside.abs() + outside.abs();
    magnitude < MAX_UNSCALED_MAGNITUDE
        && (inside - outside).abs() > MIN_RELATIVE_CONTRAST * magnitude
}

/// The minimum and the maximum of each volume of `tensor`, or an error about `argument` if one of
/// them is not finite.
pub fn compute_finite_ranges(argument: &str, tensor: &Tensor<4>) -> Result<Vec<[f32; 2]>> {
    let (minima, maxima) = tensor.clone().min_max();
    let bounds: Vec<f32> = Tensor::cat(vec![minima, maxima], 1).into_data().iter().collect();
    if let Some(value) = bounds.iter().find(|bound| !bound.is_finite()) {
        return Err(Error::new(format_args!("a value of {argument}"), value, "finite"));
    }
    let merge_slices = |bounds: &[f32]| {
        [
            bounds.iter().copied().fold(f32::MAX, f32::min),
            bounds.iter().copied().fold(f32::MIN, f32::max),
        ]
    };
    Ok(bounds.chunks(2 * tensor.dims()[1]).map(merge_slices).collect())
}
