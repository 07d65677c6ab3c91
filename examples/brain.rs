//! The steps around a 3-D segmentation network, on the T1 brain template of the test fixtures.
//!
//! `cargo run --release --example brain`
//!
//! `simulate_network` stands for a network. `tests/fixtures/volumes.py` has the same steps in SciPy,
//! up to the level set.

use std::error::Error;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::Statistic;
use burn_imgproc::prelude::*;
use nifti::{NiftiObject, ReaderOptions};

const SCAN_PATH: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/levelset/mni_t1.nii.gz");

fn main() -> Result<(), Box<dyn Error>> {
    let (name, device) = burn_imgproc_workspace::find_fastest_device();
    let (scan, spacing) = read_scan(&device)?;
    let [_, size @ ..] = scan.dims();

    let (input, _) = prepare_input(scan.clone(), spacing);
    let mask = extract_mask(simulate_network(input), size);
    let refined = LevelSet::new(spacing).try_from_mask(scan, mask.clone())?.mask;

    let millilitres_per_voxel = spacing.iter().product::<f64>() / 1000.0;
    for (step, mask) in [("network", mask), ("level set", refined)] {
        let voxel_count = mask.int().sum().into_scalar::<i32>();
        println!(
            "{name}: {:.0} ml after the {step}",
            f64::from(voxel_count) * millilitres_per_voxel
        );
    }
    Ok(())
}

/// Returns the scan as `[1, D, H, W]`, and its spacing as `[z, y, x]` in millimetres.
pub fn read_scan(device: &Device) -> Result<(Tensor<4>, [f64; 3]), Box<dyn Error>> {
    let file = ReaderOptions::new().read_file(SCAN_PATH)?;
    // The first axis of a NIfTI file varies fastest.
    let [depth, height, width] = [3, 2, 1].map(|axis| usize::from(file.header().dim[axis]));
    let spacing = [3, 2, 1].map(|axis| f64::from(file.header().pixdim[axis]));
    let data = TensorData::new(
        file.into_volume().into_nifti_typed_data::<u8>()?,
        [1, depth, height, width],
    );
    Ok((Tensor::from_data(data.convert::<f32>(), (device, DType::F32)), spacing))
}

/// Resamples `scan` to 1 mm, clips it to two percentiles of its foreground, and normalizes it.
/// Also returns those percentiles.
pub fn prepare_input(scan: Tensor<4>, spacing: [f64; 3]) -> (Tensor<4>, Tensor<4>) {
    let volume = scan.resize(Resize::spacing(spacing, [1.0; 3]));
    let foreground = volume.clone().greater_elem(0.01);
    let percentiles = volume.clone().masked(foreground).volume_quantiles([0.005, 0.995]);
    let [low, high] = [0, 1].map(|index| percentiles.clone().narrow(3, index, 1));
    let clipped = volume.max_pair(low).min_pair(high);
    let statistics = clipped.clone().volume_statistics([Statistic::Mean, Statistic::Variance]);
    let (mean, variance) = statistics.mean.zip(statistics.variance).expect("both were requested");
    ((clipped - mean) / variance.sqrt(), percentiles)
}

/// Logits `[2, D, H, W]` of the background and of bright tissue.
pub fn simulate_network(input: Tensor<4>) -> Tensor<4> {
    Tensor::cat(vec![input.full_like(1.5), input], 0)
}

/// Resamples `logits` to `size`, and returns the largest component of the closed foreground.
pub fn extract_mask(logits: Tensor<4>, size: [usize; 3]) -> Tensor<4, Bool> {
    let labels = logits.resize_argmax(Resize::to_volume(size).antialias(false));
    labels.equal_elem(1).close(Element::ball(1)).keep_largest(1, Connectivity::Six)
}
