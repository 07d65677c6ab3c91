//! Interpolation of images that have transparency.

use anyhow::Result;
use burn::prelude::*;

use crate::files::Array;
use crate::memory::{check_available_memory, uses_host_memory};

/// Resamples the `batch` of `input` to items of `size` with premultiplied alpha, so that the color
/// of transparent pixels does not bleed into their neighbors.
pub fn resample_premultiplied(
    batch: Tensor<4>,
    input: &Array,
    size: [usize; 3],
    resample: impl Fn(Tensor<4>) -> burn_imgproc::Result<Tensor<4>>,
) -> Result<Tensor<4>> {
    /// The number of temporary tensors of the image's size that exist at one time.
    const TEMPORARY_COUNT: usize = 4;
    let [item_count, depth, height, width] = batch.dims();
    let [output_depth, output_height, output_width] = size;
    let output_shape = [item_count, output_depth, output_height, output_width];
    burn_imgproc::check_tensor(&batch.device(), &output_shape, batch.dtype())?;
    if uses_host_memory(&batch.device()) {
        let pixel_count = (depth * height * width).max(size.iter().product());
        check_available_memory(TEMPORARY_COUNT * item_count * pixel_count * batch.dtype().size())?;
    }
    let resample_channels = |channels: Tensor<5>| -> Result<Tensor<5>> {
        let [image_count, channel_count, ..] = channels.dims();
        let output =
            resample(channels.reshape([image_count * channel_count, depth, height, width]))?;
        Ok(output.reshape([image_count, channel_count, output_depth, output_height, output_width]))
    };

    let (channel_count, white) = (input.channel_count(), input.white_level());
    let images = batch.reshape([item_count / channel_count, channel_count, depth, height, width]);
    let alpha = images.clone().narrow(1, channel_count - 1, 1);
    let colors = images.narrow(1, 0, channel_count - 1) * (alpha.clone() / white);
    let (colors, alpha) = (resample_channels(colors)?, resample_channels(alpha)?);
    let colors = colors / (alpha.clone() / white).clamp_min(1e-4);
    // Floats are not limited to the white level: they can hold high dynamic range.
    let colors = if input.source_dtype().is_float() { colors } else { colors.clamp(0.0, white) };
    Ok(Tensor::cat(vec![colors, alpha], 1).reshape(output_shape))
}
