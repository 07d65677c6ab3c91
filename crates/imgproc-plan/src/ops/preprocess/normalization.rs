//! The conversion of 8-bit intensities to a network's input values.

use serde::{Deserialize, Serialize};

use super::channels::OutputChannels;
use super::format::{CHANNEL_COUNT, Format};
use super::options::{Fill, PreprocessOptions};
use crate::{Error, Result};

/// The mean of ImageNet's red, green and blue, on a scale of 0 to 1.
pub const IMAGENET_MEAN: [f64; 3] = [0.485, 0.456, 0.406];

/// The standard deviation of ImageNet's red, green and blue, on a scale of 0 to 1.
pub const IMAGENET_STD: [f64; 3] = [0.229, 0.224, 0.225];

/// The normalization of one resized channel of a frame: `intensity * gain + bias`.
#[derive(Clone, Copy, Debug)]
pub struct Normalization {
    /// The index of the channel in the output.
    pub output_channel: usize,
    /// The factor of the intensity.
    pub gain: f32,
    /// The offset that is added to the product.
    pub bias: f32,
    /// The output value of padding.
    pub fill: f32,
}

/// The validated normalization of all channels, in a hashable form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct NormalizationPlan {
    /// The bits of the gain, bias and fill value of each output channel.
    bits: [[u32; 3]; CHANNEL_COUNT],
    reverses_channels: bool,
}

impl NormalizationPlan {
    /// Keeps the intensities and the channel order.
    pub const IDENTITY: Self =
        Self { bits: [[1f32.to_bits(), 0, 0]; CHANNEL_COUNT], reverses_channels: false };

    /// For crops, which have color channels and constant padding.
    pub fn new(options: &PreprocessOptions, format: Format) -> Result<Self> {
        if options.channels != OutputChannels::Color {
            let value = format_args!("{:?}", options.channels);
            return Err(Error::new("`channels`", value, "`Color` for crops"));
        }
        Self::for_any_channels(options, format)
    }

    pub(super) fn for_any_channels(options: &PreprocessOptions, format: Format) -> Result<Self> {
        let PreprocessOptions { scale, mean, std, fill, swap_channels, .. } = *options;
        if let Fill::Value(values) = fill
            && !values.iter().all(|&value| (value as f32).is_finite())
        {
            return Err(Error::new("`fill`", format_args!("{values:?}"), "finite as f32"));
        }
        let coefficients: [_; CHANNEL_COUNT] = std::array::from_fn(|channel| {
            let (gain, bias) = (scale / std[channel], -mean[channel] / std[channel]);
            let fill = match fill {
                Fill::Level(intensities) => f64::from(intensities[channel]) * gain + bias,
                Fill::Reflect | Fill::Reflect101 => bias,
                Fill::Zero => 0.0,
                Fill::Value(values) => values[channel],
            };
            [gain, bias, fill].map(|value| value as f32)
        });
        if !coefficients.as_flattened().iter().all(|value| value.is_finite()) {
            let value = format_args!("`scale` {scale}, `mean` {mean:?} and `std` {std:?}");
            return Err(Error::new("the normalization", value, "finite, with no zero in `std`"));
        }
        let bits = coefficients.map(|channel| channel.map(f32::to_bits));
        Ok(Self { bits, reverses_channels: swap_channels != format.is_blue_first() })
    }

    /// The normalization of each channel of a frame, in memory order.
    pub fn channels(&self) -> [Normalization; CHANNEL_COUNT] {
        std::array::from_fn(|channel| {
            let output_channel =
                if self.reverses_channels { CHANNEL_COUNT - 1 - channel } else { channel };
            let [gain, bias, fill] = self.bits[output_channel].map(f32::from_bits);
            Normalization { output_channel, gain, bias, fill }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalization_rejects_non_finite_fill_and_zero_std() {
        let get_error = |value, std| {
            let fill = Fill::Value([0.0, value, 0.0]);
            let options = PreprocessOptions { fill, std, ..Default::default() };
            NormalizationPlan::new(&options, Format::Rgb).unwrap_err()
        };
        for value in [f64::NAN, f64::NEG_INFINITY, 1e39] {
            assert_eq!(get_error(value, [1.0; 3]).argument(), "`fill`");
        }
        assert_eq!(get_error(1.0, [0.0; 3]).argument(), "the normalization");
    }
}
