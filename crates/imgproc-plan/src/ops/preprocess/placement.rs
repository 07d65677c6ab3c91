//! The position of a frame in a preprocessed batch.

use std::ops::Range;

/// The transform from an image of a preprocessed batch back to its frame.
///
/// Points are `[y, x]`, in pixels from the top left corner of an image.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let frame = Frames::upload([(vec![0; 4 * 8 * 3], [4, 8])], &device).unwrap();
/// let batch = Preprocess::letterbox([4, 4]).forward(frame);
/// assert_eq!(batch.placements[0].content, [1..3, 0..4]);
/// assert_eq!(batch.placements[0].to_source([1.0, 3.0]), [0.0, 6.0]);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// The point of the frame at the top left corner of the output. Padding makes it negative.
    pub origin: [f64; 2],
    /// Frame pixels per output pixel.
    pub ratio: [f64; 2],
    /// The rows and columns of the output that are not padding.
    pub content: [Range<usize>; 2],
    /// The height and width of the frame.
    pub frame_size: [usize; 2],
    /// Whether the frame was rotated clockwise by 90°. `origin` and `ratio` then refer to the
    /// rotated frame.
    pub is_rotated: bool,
}

impl Placement {
    /// The point of the frame that corresponds to `point` of the output.
    pub fn to_source(&self, point: [f64; 2]) -> [f64; 2] {
        let [y, x] = [0, 1].map(|axis| self.origin[axis] + point[axis] * self.ratio[axis]);
        if self.is_rotated { [self.frame_size[0] as f64 - x, y] } else { [y, x] }
    }

    /// The height and width of the frame after its rotation, if it has one.
    pub fn get_rotated_size(&self) -> [usize; 2] {
        rotate_size(self.frame_size, self.is_rotated)
    }
}

pub(super) fn rotate_size([height, width]: [usize; 2], is_rotated: bool) -> [usize; 2] {
    if is_rotated { [width, height] } else { [height, width] }
}
