//! Structuring elements as the user describes them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::footprint::{Chord, ElementSlice, Footprint, reflect_slices};
use crate::{Error, Result};

/// The maximum height or width of a structuring element.
pub const MAX_ELEMENT_SIDE: usize = 2049;

/// The maximum depth, height or width of the structuring element of a volume.
pub const MAX_VOLUME_ELEMENT_SIDE: usize = 255;

/// A voxel whose distance exceeds the radius of a ball by this fraction is still inside it. Files
/// store spacings as f32.
const BALL_TOLERANCE: f64 = 1e-6;

/// Each chord costs work at every pixel. A random mask of 255 × 255 has about this many.
const MAX_CHORD_COUNT: usize = 1 << 14;

/// A flat structuring element: the neighbourhood of a pixel that a morphological operation reads.
///
/// Sizes are `[height, width]`. The anchor is the entry that lies on the output pixel. By default
/// it is `[height / 2, width / 2]`, as in OpenCV. An element is validated when it is used: see
/// `Morph::try_forward`.
///
/// An element with a depth, such as [`ball`](Self::ball), makes an operation 3-D.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let dot = Tensor::<2>::from_floats([[0.0, 1.0, 0.0]], &device);
/// let pair = Element::rect([1, 2]); // The pixel and its left neighbour.
/// assert_eq!(dot.clone().dilate(pair.clone()).into_data(), TensorData::from([[0f32, 1.0, 1.0]]));
/// assert_eq!(dot.dilate(pair.anchor([0, 0])).into_data(), TensorData::from([[1f32, 1.0, 0.0]]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[doc(alias("StructuringElement", "getStructuringElement", "footprint", "kernel"))]
pub struct Element {
    shape: Shape,
    size: [usize; 2],
    #[serde(default)]
    anchor: Option<[usize; 2]>,
    #[serde(default)]
    reflected: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    depth: Option<Depth>,
}

/// The third axis of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Depth {
    len: usize,
    anchor: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Shape {
    Rect,
    Cross,
    Ellipse,
    Disc,
    Diamond,
    Mask(Arc<[bool]>),
    Ball { radius: f64, spacing: [f64; 3] },
}

/// Validation rejects a NaN in a ball.
impl Eq for Shape {}

impl Element {
    fn new(shape: Shape, size: [usize; 2]) -> Self {
        Self { shape, size, anchor: None, reflected: false, depth: None }
    }

    fn new_3d(shape: Shape, [len, height, width]: [usize; 3]) -> Self {
        Self { depth: Some(Depth { len, anchor: None }), ..Self::new(shape, [height, width]) }
    }

    /// A full rectangle.
    pub fn rect(size: [usize; 2]) -> Self {
        Self::new(Shape::Rect, size)
    }

    /// The row and the column of the anchor, as in OpenCV.
    pub fn cross(size: [usize; 2]) -> Self {
        Self::new(Shape::Cross, size)
    }

    /// OpenCV's ellipse, which is not always symmetric under transposition.
    pub fn ellipse(size: [usize; 2]) -> Self {
        Self::new(Shape::Ellipse, size)
    }

    /// A disk: the offsets with `x² + y² ≤ radius²`, as in scikit-image.
    #[doc(alias("disk", "circle"))]
    pub fn disc(radius: usize) -> Self {
        Self::new(Shape::Disc, [radius.saturating_mul(2).saturating_add(1); 2])
    }

    /// The offsets with `|x| + |y| ≤ radius`.
    pub fn diamond(radius: usize) -> Self {
        Self { shape: Shape::Diamond, ..Self::disc(radius) }
    }

    /// An element of any shape. `entries` has `height * width` booleans in row-major order.
    pub fn mask(size: [usize; 2], entries: impl IntoIterator<Item = bool>) -> Self {
        Self::new(Shape::Mask(entries.into_iter().collect()), size)
    }

    /// A full box of `[depth, height, width]`, for volumes.
    #[doc(alias("box", "cube"))]
    pub fn cuboid(size: [usize; 3]) -> Self {
        Self::new_3d(Shape::Rect, size)
    }

    /// The three lines through the anchor of a box. With sides of 3, it is SciPy's default.
    pub fn cross_3d(size: [usize; 3]) -> Self {
        Self::new_3d(Shape::Cross, size)
    }

    /// The offsets with `x² + y² + z² ≤ radius²`, as in scikit-image.
    #[doc(alias = "sphere")]
    pub fn ball(radius: usize) -> Self {
        Self::ball_with_spacing(radius as f64, [1.0; 3])
    }

    /// The voxels within `radius` of the anchor, for a voxel `spacing` of `[z, y, x]`. Both have the
    /// same unit, such as millimetres.
    #[doc(alias = "ellipsoid")]
    pub fn ball_with_spacing(radius: f64, spacing: [f64; 3]) -> Self {
        let get_side = |spacing: f64| {
            (2.0 * (radius / spacing * (1.0 + BALL_TOLERANCE)).floor() + 1.0) as usize
        };
        Self::new_3d(Shape::Ball { radius, spacing }, spacing.map(get_side))
    }

    /// An element of any shape, for volumes. `entries` has `depth * height * width` booleans in
    /// row-major order.
    pub fn mask_3d(size: [usize; 3], entries: impl IntoIterator<Item = bool>) -> Self {
        Self::new_3d(Shape::Mask(entries.into_iter().collect()), size)
    }

    /// The number of axes that an operation with this element works on: 2 or 3.
    pub fn axis_count(&self) -> usize {
        2 + usize::from(self.depth.is_some())
    }

    /// Sets the anchor to entry `[z, y, x]`, counted before any reflection. An element without a
    /// depth gets one of 1.
    pub fn anchor_3d(self, [z, y, x]: [usize; 3]) -> Self {
        let len = self.depth.map_or(1, |depth| depth.len);
        Self { depth: Some(Depth { len, anchor: Some(z) }), ..self.anchor([y, x]) }
    }

    /// Sets the anchor to entry `[y, x]`, counted before any reflection.
    #[doc(alias = "origin")]
    pub fn anchor(self, anchor: [usize; 2]) -> Self {
        Self { anchor: Some(anchor), ..self }
    }

    /// The element rotated by 180° about its anchor. A dilation by the result equals SciPy's
    /// dilation by `self`.
    pub fn reflected(self) -> Self {
        Self { reflected: !self.reflected, ..self }
    }

    /// Whether all entries are true. `footprint` is that of `self`.
    pub(super) fn is_full(&self, footprint: &Footprint) -> bool {
        footprint.is_rect() && footprint.size() == self.size
    }

    /// Whether all entries of an element with a depth are true. `slices` are those of `self`.
    pub(super) fn is_full_box(&self, slices: &[ElementSlice]) -> bool {
        self.depth.is_some_and(|depth| depth.len == slices.len())
            && slices.iter().all(|slice| self.is_full(&slice.footprint))
    }

    /// Validates an element with a depth, and returns its nonempty slices in the order of their offsets.
    pub(super) fn to_slices(&self) -> Result<Vec<ElementSlice>> {
        let Depth { len: depth, anchor: anchor_z } = self.depth.expect("the element has a depth");
        let size @ [_, height, width] = [depth, self.size[0], self.size[1]];
        if let Shape::Ball { radius, spacing } = self.shape {
            if !(0.0..f64::INFINITY).contains(&radius) {
                return Err(Error::new("`radius`", radius, "finite, and not negative"));
            }
            if !spacing.iter().all(|&value| value > 0.0 && value.is_finite()) {
                return Err(Error::new(
                    "`spacing`",
                    format_args!("{spacing:?}"),
                    "positive and finite",
                ));
            }
        }
        if !size.iter().all(|side| (1..=MAX_VOLUME_ELEMENT_SIDE).contains(side)) {
            let allowed = format_args!("from 1 to {MAX_VOLUME_ELEMENT_SIDE} on each side");
            return Err(Error::new("the size of `element`", format_args!("{size:?}"), allowed));
        }
        let [anchor_y, anchor_x] = self.anchor.unwrap_or([height / 2, width / 2]);
        let anchor @ [anchor_z, ..] = [anchor_z.unwrap_or(depth / 2), anchor_y, anchor_x];
        if anchor.iter().zip(size).any(|(&index, len)| index >= len) {
            let allowed = format_args!("inside `element`, whose size is {size:?}");
            return Err(Error::new("`anchor`", format_args!("{anchor:?}"), allowed));
        }
        let area = height * width;
        if let Shape::Mask(entries) = &self.shape
            && entries.len() != depth * area
        {
            let allowed = format_args!("{depth} × {height} × {width} = {}", depth * area);
            return Err(Error::new("the length of `entries`", entries.len(), allowed));
        }

        let mut slices = Vec::new();
        for z in 0..depth {
            let create_mask = |is_set: &dyn Fn(usize, usize) -> bool| {
                Shape::Mask((0..area).map(|index| is_set(index / width, index % width)).collect())
            };
            let shape = match &self.shape {
                Shape::Cross if z != anchor_z => {
                    create_mask(&|y, x| [y, x] == [anchor_y, anchor_x])
                }
                Shape::Mask(entries) => Shape::Mask(entries[z * area..][..area].into()),
                Shape::Ball { radius, spacing } => create_mask(&|y, x| {
                    let offsets =
                        [z, y, x].into_iter().zip(size).map(|(index, len)| index.abs_diff(len / 2));
                    let squares =
                        offsets.zip(spacing).map(|(offset, step)| (offset as f64 * step).powi(2));
                    squares.sum::<f64>().sqrt() <= radius * (1.0 + BALL_TOLERANCE)
                }),
                shape => shape.clone(),
            };
            if !matches!(&shape, Shape::Mask(entries) if !entries.contains(&true)) {
                let footprint =
                    Self { shape, depth: None, reflected: false, ..*self }.to_footprint()?;
                slices.push(ElementSlice { dz: z as isize - anchor_z as isize, footprint });
            }
        }
        if slices.is_empty() {
            return Err(Error::new("`element`", "empty", "nonzero in at least one entry"));
        }
        Ok(if self.reflected { reflect_slices(&slices) } else { slices })
    }

    /// Validates the element, and converts it to chords.
    pub(super) fn to_footprint(&self) -> Result<Footprint> {
        if self.depth.is_some() || matches!(self.shape, Shape::Ball { .. }) {
            return Err(Error::new("`element`", "that of a volume", "that of an image"));
        }
        let size @ [height, width] = self.size;
        let size_text = format_args!("{height} high and {width} wide");
        if !size.iter().all(|side| (1..=MAX_ELEMENT_SIDE).contains(side)) {
            let allowed = format_args!("from 1 to {MAX_ELEMENT_SIDE} on each side");
            return Err(Error::new("`element`", size_text, allowed));
        }
        let anchor @ [anchor_y, anchor_x] = self.anchor.unwrap_or([height / 2, width / 2]);
        if anchor_y >= height || anchor_x >= width {
            let value = format_args!("at row {anchor_y} and column {anchor_x}");
            let allowed = format_args!("inside `element`, which is {size_text}");
            return Err(Error::new("`anchor`", value, allowed));
        }
        if let Shape::Mask(entries) = &self.shape
            && entries.len() != height * width
        {
            let allowed = format_args!("{height} × {width} = {}", height * width);
            return Err(Error::new("the length of `entries`", entries.len(), allowed));
        }

        let mut chords = Vec::new();
        for y in 0..height {
            self.visit_runs(y, anchor, |start, end| {
                let (dy, dx) = (y as isize - anchor_y as isize, start as isize - anchor_x as isize);
                chords.push(Chord { dy, dx, len: end.min(width) - start });
            });
        }
        if chords.is_empty() {
            return Err(Error::new("`element`", "empty", "nonzero in at least one entry"));
        }
        if chords.len() > MAX_CHORD_COUNT {
            let argument = "the number of horizontal runs of nonzero entries in `element`";
            let allowed = format_args!("at most {MAX_CHORD_COUNT}");
            return Err(Error::new(argument, chords.len(), allowed));
        }
        let footprint = Footprint::new(chords);
        Ok(if self.reflected { footprint.reflected() } else { footprint })
    }

    /// Calls `visit` with the start and end column of each run of true entries in row `y`. The end
    /// may exceed the width.
    fn visit_runs(&self, y: usize, anchor: [usize; 2], mut visit: impl FnMut(usize, usize)) {
        let [height, width] = self.size;
        let (radius, center_x) = (height / 2, width / 2);
        let dy = y.abs_diff(radius);
        let half_width = match &self.shape {
            Shape::Cross if y != anchor[0] => return visit(anchor[1], anchor[1] + 1),
            Shape::Rect | Shape::Cross => center_x,
            Shape::Ellipse if radius == 0 => 0,
            Shape::Ellipse => {
                let squared_ratio =
                    (radius * radius - dy * dy) as f64 * (1.0 / (radius * radius) as f64);
                (center_x as f64 * squared_ratio.sqrt()).round_ties_even() as usize
            }
            Shape::Disc => (radius * radius - dy * dy).isqrt(),
            Shape::Diamond => radius - dy,
            Shape::Ball { .. } => unreachable!("the slices of a ball are masks"),
            Shape::Mask(entries) => {
                let mut start = 0;
                for run in entries[y * width..][..width].chunk_by(|a, b| a == b) {
                    if run[0] {
                        visit(start, start + run.len());
                    }
                    start += run.len();
                }
                return;
            }
        };
        visit(center_x.saturating_sub(half_width), center_x + half_width + 1);
    }
}
