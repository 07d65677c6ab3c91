//! The channels of the output, and the conversion to gray.

use serde::{Deserialize, Serialize};

use super::format::{CHANNEL_COUNT, Format};

/// The number of fraction bits of [`GrayCoefficients`].
pub const GRAY_FRACTION_BITS: u32 = 16;

/// BT.601's weights of red, green and blue. Their sum is exactly 1, so gray pixels do not change.
const GRAY_WEIGHTS: [u32; CHANNEL_COUNT] = [19_595, 38_470, 7_471];

/// The channels of the output. A frame is converted to gray before it is padded or resized.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OutputChannels {
    /// RGB, or BGR with `swap_channels`.
    #[default]
    Color,
    /// One channel, as from Pillow's `convert("L")`. It takes the first value of `mean`, `std` and
    /// `fill`.
    #[doc(alias = "Grayscale", alias = "Luma")]
    Gray,
    /// The gray intensity, rounded down, in three channels, as in SuperPoint.
    RepeatedGray,
}

/// The fixed-point conversion of a pixel to gray.
#[derive(Clone, Copy, Debug)]
pub struct GrayCoefficients {
    /// The weight of each channel of a frame, in memory order.
    pub weights: [u32; CHANNEL_COUNT],
    /// The offset that is added before the sum is rounded down.
    pub bias: u32,
}

impl OutputChannels {
    /// The number of channels.
    pub fn count(self) -> usize {
        if self == Self::Gray { 1 } else { CHANNEL_COUNT }
    }

    pub(super) fn get_gray_coefficients(self, format: Format) -> Option<GrayCoefficients> {
        let mut weights = GRAY_WEIGHTS;
        if format.is_blue_first() {
            weights.reverse();
        }
        let bias = u32::from(self == Self::Gray) << (GRAY_FRACTION_BITS - 1);
        (self != Self::Color).then_some(GrayCoefficients { weights, bias })
    }
}
