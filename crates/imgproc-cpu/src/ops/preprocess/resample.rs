//! Resamples an interleaved frame into a normalized planar image.

use imgproc_plan::ops::preprocess::{CHANNEL_COUNT, Normalization};
use rayon::prelude::*;

use crate::ops::resize::{Resampler, RowSink, Strip};
use crate::primitives::image::SingleImage;
use crate::primitives::storage::{Storage, narrow_run};
use crate::primitives::tensor::DataType;

/// Writes the three channels of `image` as `dtype`, one tile in each parallel task.
pub(super) fn resample_frame<O: Storage>(
    frame: &SingleImage<u8>,
    resampler: &Resampler,
    normalizations: [Normalization; CHANNEL_COUNT],
    image: &mut [O],
    dtype: DataType,
) {
    let [height, width] = resampler.step.output_size();
    let (mut channels, tiles) = (image.chunks_mut(height * width), resampler.get_tiles(1));
    let [first, second, third] = [(); CHANNEL_COUNT].map(|()| {
        channels.next().expect("`image` has three channels").par_chunks_mut(tiles.band * width)
    });
    (first, second, third).into_par_iter().enumerate().for_each(
        |(band, (first, second, third))| {
            let strips = (
                tiles.split_into_strips(first),
                tiles.split_into_strips(second),
                tiles.split_into_strips(third),
            );
            strips.into_par_iter().enumerate().for_each(|(strip, channels)| {
                let buffer = vec![0.0; tiles.strips[strip]];
                let mut sink =
                    PlanarSink { channels: channels.into(), dtype, normalizations, buffer };
                resampler.resample_tile(frame, [band, strip], &mut sink);
            });
        },
    );
}

/// Deinterleaves and normalizes the rows of one tile.
struct PlanarSink<'a, O> {
    /// The rows of the tile in each output channel.
    channels: [Vec<&'a mut [O]>; CHANNEL_COUNT],
    dtype: DataType,
    normalizations: [Normalization; CHANNEL_COUNT],
    /// One row of one channel.
    buffer: Vec<f32>,
}

impl<O: Storage> RowSink for PlanarSink<'_, O> {
    #[inline(always)]
    fn write_row(&mut self, row_in_band: usize, strip: &Strip, values: Option<&mut [f32]>) {
        let buffer = &mut self.buffer[..];
        for (channel, Normalization { output_channel, gain, bias, fill }) in
            self.normalizations.into_iter().enumerate()
        {
            match &values {
                Some(values) => {
                    let pixels = buffer.iter_mut().zip(values.as_chunks::<CHANNEL_COUNT>().0);
                    pixels.for_each(|(value, pixel)| *value = pixel[channel] * gain + bias);
                    strip.out_of_bounds.iter().for_each(|&x| buffer[x] = fill);
                }
                None => buffer.fill(fill),
            }
            narrow_run(self.dtype, buffer, self.channels[output_channel][row_in_band]);
        }
    }
}
