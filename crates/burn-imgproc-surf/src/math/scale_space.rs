//! The sizes of the octaves and of their filters.

#[cfg(feature = "gpu")]
use cubecl::prelude::*;

/// The maximum size of a keypoint or a filter, in pixels. It keeps the sums of a descriptor's patch
/// within a u32.
pub const MAX_SIZE: usize = 1460;
pub const MAX_OCTAVE_COUNT: usize = 7;
pub const MAX_LAYER_COUNT: usize = 8;

/// The side of a box filter, in pixels.
pub fn get_filter_side(octave: usize, layer: usize) -> usize {
    (9 + 6 * layer) << octave
}

/// The scale space of one image. Octave `o` samples every `2^o`-th row and column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "gpu", derive(CubeType, CubeLaunch))]
pub struct ScaleSpace {
    pub height: usize,
    pub width: usize,
    /// The distance between the rows of the integral image.
    pub pitch: usize,
    pub octave_count: usize,
    /// The number of layers that can have keypoints. An octave has one more on each side of them.
    pub layer_count: usize,
    /// The number of positions in one layer, summed over the octaves.
    pub position_count: usize,
}

impl ScaleSpace {
    /// It omits the octaves that would be empty. The integral image has no row padding.
    pub fn new([height, width]: [usize; 2], octave_count: usize, layer_count: usize) -> Self {
        let octave_count = octave_count.min(height.min(width).ilog2() as usize + 1);
        let position_count =
            (0..octave_count).map(|octave| (height >> octave) * (width >> octave)).sum();
        Self { height, width, pitch: width + 1, octave_count, layer_count, position_count }
    }

    /// The height and the width of each octave.
    pub fn octave_sizes(&self) -> impl Iterator<Item = [usize; 2]> {
        (0..self.octave_count).map(|octave| [self.height >> octave, self.width >> octave])
    }

    /// The number of responses of one image.
    pub fn response_count(&self) -> usize {
        self.position_count * (self.layer_count + 2)
    }

    /// The maximum number of keypoints in one image. No two of them are adjacent.
    pub fn key_capacity(&self) -> usize {
        let block_counts =
            self.octave_sizes().map(|[height, width]| height.div_ceil(2) * width.div_ceil(2));
        block_counts.sum::<usize>() * self.layer_count.div_ceil(2)
    }
}
