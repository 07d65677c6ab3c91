//! The options of the steps that come before the resize.

use serde::{Deserialize, Serialize};

use crate::ops::resize::Target;

/// Whether a frame is higher than wide, or wider than high.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FrameOrientation {
    /// Higher than wide.
    Portrait,
    /// Wider than high.
    Landscape,
}

impl FrameOrientation {
    /// Returns `None` for a square.
    pub(crate) fn from_size([height, width]: [usize; 2]) -> Option<Self> {
        (height != width).then_some(if height > width { Self::Portrait } else { Self::Landscape })
    }
}

/// Padding that is added to each frame before the resize, so that the filter reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FramePadding {
    /// To a square, with the frame in its top left corner, as in OWLv2.
    SquareTopLeft,
    /// To a square, with the frame in its center, as in LLaVA. An odd pixel is added at the end.
    SquareCentered,
    /// This many rows above and below, and columns on the left and on the right.
    Margin([usize; 2]),
    /// A margin of `3 √(side / 2)` at both ends of each side, as in ZoeDepth.
    SquareRootMargin,
    /// At the bottom and the right until each side has this length, but only if the mean of the two
    /// sides is shorter, as in PaddleOCR's detector.
    MinSide(usize),
}

impl FramePadding {
    /// The padding before a frame of `size`, and the padded size.
    pub(super) fn get_offset_and_size(self, size: [usize; 2]) -> ([usize; 2], [usize; 2]) {
        let long_side = size[0].max(size[1]);
        let add_margin = |margin: [usize; 2]| {
            (margin, [0, 1].map(|axis| size[axis].saturating_add(margin[axis].saturating_mul(2))))
        };
        match self {
            Self::SquareTopLeft => ([0; 2], [long_side; 2]),
            Self::SquareCentered => (size.map(|side| (long_side - side) / 2), [long_side; 2]),
            Self::Margin(margin) => add_margin(margin),
            Self::SquareRootMargin => {
                add_margin(size.map(|side| ((side as f64 / 2.0).sqrt() * 3.0) as usize))
            }
            Self::MinSide(min_side) if size[0].midpoint(size[1]) < min_side => {
                ([0; 2], size.map(|side| side.max(min_side)))
            }
            Self::MinSide(_) => ([0; 2], size),
        }
    }
}

/// A linear filter before the resize. Its weights are merged into those of the resize, so its result
/// is neither rounded nor clamped.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Prefilter {
    /// A Gaussian blur with a σ of `(ratio - 1) / 2` on each axis that shrinks: the antialiasing of
    /// scikit-image and OWLv2.
    Gaussian,
    /// Another resize with the same filter, as in Donut.
    Resize(Target),
}
