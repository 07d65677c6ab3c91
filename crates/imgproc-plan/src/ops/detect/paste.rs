//! Pasting masks into frames: the plan, and the geometry that the CPU routine and the kernels share.
#![cfg_attr(feature = "cube", allow(missing_docs, reason = "`cube` generates undocumented items"))]

#[cfg(feature = "cube")]
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};

use crate::common::error::{Error, Result};
use crate::common::float::is_finite;
use crate::common::point::split_position;
use crate::ops::preprocess::crops::MAPPING_LEN;

/// The maximum number of prototypes. One unit loops over them.
pub const MAX_PROTOTYPE_COUNT: usize = 1 << 14;

/// Up to this side, f32 holds the center of each pixel exactly.
const MAX_PASTE_SIDE: usize = 1 << 23;

/// The bilinear resampling of masks `[N, K, h, w]` to frames `[N, K, H, W]`. Pairs are
/// `[height, width]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PastePlan {
    /// `N`.
    pub image_count: usize,
    /// `K`.
    pub masks_per_image: usize,
    /// The size of a mask or a prototype.
    pub mask_size: [usize; 2],
    /// The size of the network's input. Without a mapping table, it is that of the frames.
    pub input_size: [usize; 2],
    /// The size of the frames.
    pub frame_size: [usize; 2],
    /// Whether a mask covers its box, with zeros around it, and not the network's input.
    pub covers_box: bool,
    /// The output is true where the mask is greater than this. With `None`, it is the mask as f32.
    pub threshold: Option<f32>,
}

impl PastePlan {
    /// Rejects a NaN threshold, and a size that f32 coordinates cannot address.
    pub fn validate(&self) -> Result<()> {
        if self.threshold.is_some_and(f32::is_nan) {
            return Err(Error::new("`threshold`", "NaN", "a number"));
        }
        for (name, size) in [("masks", self.mask_size), ("frames", self.frame_size)] {
            if size.iter().any(|&side| side > MAX_PASTE_SIDE) {
                return Err(Error::new(
                    format_args!("the size of the {name}"),
                    format_args!("{size:?}"),
                    format_args!("at most {MAX_PASTE_SIDE} on each side"),
                ));
            }
        }
        Ok(())
    }

    /// The shape of the output.
    pub fn output_shape(&self) -> [usize; 4] {
        [self.image_count, self.masks_per_image, self.frame_size[0], self.frame_size[1]]
    }

    /// The argument of [`locate_mask()`] for the vertical axis, and that for the horizontal axis.
    pub fn get_axes(&self, has_table: bool, has_boxes: bool) -> [PasteAxis; 2] {
        [0, 1].map(|index| PasteAxis {
            index,
            mask_len: self.mask_size[index] as f32,
            input_len: self.input_size[index] as f32,
            frame_len: self.frame_size[index] as f32,
            has_table: has_table.into(),
            has_boxes: has_boxes.into(),
            covers_box: self.covers_box.into(),
        })
    }
}

/// One axis of a [`PastePlan`], as run-time values.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "cube", derive(CubeType, CubeLaunch))]
pub struct PasteAxis {
    /// 0 for the vertical axis, and 1 for the horizontal axis.
    pub index: usize,
    /// The length of a mask.
    pub mask_len: f32,
    /// The length of the network's input.
    pub input_len: f32,
    /// The length of a frame.
    pub frame_len: f32,
    /// Nonzero if a mapping table gives the position of the network's input in each frame.
    pub has_table: u32,
    /// Nonzero if each mask is cut to a box.
    pub has_boxes: u32,
    /// Nonzero for [`PastePlan::covers_box`].
    pub covers_box: u32,
}

/// The position of a mask along one axis of its frame.
#[cfg_attr(feature = "cube", derive(CubeType))]
pub struct MaskWindow {
    /// The frame coordinate of the start of the mask.
    pub origin: f32,
    /// Mask pixels per frame pixel.
    pub scale: f32,
    /// The first frame pixel that can be nonzero.
    pub first: usize,
    /// The end of those pixels. It is at most `first` if there are none.
    pub end: usize,
}

/// The two mask pixels that a frame pixel interpolates along one axis.
#[cfg_attr(feature = "cube", derive(CubeType))]
pub struct MaskTaps {
    /// The index of the first pixel.
    pub before: usize,
    /// The index of the second pixel. It equals `before` if `fraction` is 0.
    pub after: usize,
    /// The weight of the second pixel.
    pub fraction: f32,
    /// A factor that is below 1 where the zeros around a mask are interpolated too.
    pub gain: f32,
}

/// The window of a mask, from row `image` of a mapping table and the `Xyxy` box `box_index`.
/// It is empty if a coordinate of the box is not finite.
#[cfg_attr(feature = "cube", cube)]
pub fn locate_mask(
    table: &[f32],
    image: usize,
    boxes: &[f32],
    box_index: usize,
    axis: &PasteAxis,
) -> MaskWindow {
    let mut origin = 0.0f32;
    let mut extent = axis.input_len;
    let mut first = 0.0f32;
    let mut end = axis.frame_len;
    if axis.has_table != 0 {
        let index = image * MAPPING_LEN + axis.index;
        let ratio = table[index + 2];
        origin = table[index];
        extent *= ratio;
        first = (origin + table[index + 4] * ratio - 0.5).ceil();
        end = (origin + table[index + 6] * ratio - 0.5).ceil();
    }
    if axis.has_boxes != 0 {
        let index = 4 * box_index + 1 - axis.index;
        let (box_start, box_end) = (boxes[index], boxes[index + 2]);
        if axis.covers_box != 0 {
            origin = box_start;
            extent = box_end - box_start;
            first = (box_start - 0.5).ceil();
            end = (box_end - 0.5).ceil();
        } else {
            first = first.max(box_start.ceil());
            end = end.min(box_end.ceil());
        }
        if !is_finite(box_end - box_start) {
            first = 0.0;
            end = 0.0;
        }
    }
    MaskWindow {
        origin,
        scale: axis.mask_len / extent,
        first: first.max(0.0).min(axis.frame_len) as u32 as usize,
        end: end.max(0.0).min(axis.frame_len) as u32 as usize,
    }
}

/// The taps of frame pixel `pixel`.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn get_mask_taps(window: &MaskWindow, pixel: usize, axis: &PasteAxis) -> MaskTaps {
    let position = (pixel as f32 + 0.5 - window.origin) * window.scale - 0.5;
    let clamped = position.max(0.0).min(axis.mask_len - 1.0);
    let border_weight = if axis.covers_box != 0 { (position - clamped).abs() } else { 0.0f32 };
    let (whole, fraction) = split_position(clamped, true);
    let before = whole as u32 as usize;
    let after = if fraction > 0.0 { before + 1 } else { before };
    MaskTaps { before, after, fraction, gain: 1.0 - border_weight }
}

/// Interpolates the values of the two pixels of `taps`.
#[cfg_attr(feature = "cube", cube)]
#[inline(always)]
pub fn interpolate_taps(before: f32, after: f32, taps: &MaskTaps) -> f32 {
    (before + (after - before) * taps.fraction) * taps.gain
}
