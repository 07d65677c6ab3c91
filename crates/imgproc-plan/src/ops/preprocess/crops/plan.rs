//! The validated crops of a batch of frames.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::filter::{CropFilter, CropKernel};
use super::geometry::{CropAxis, CropGeometry, locate_box};
use super::options::{CropOptions, Fit};
use crate::ops::preprocess::format::CHANNEL_COUNT;
use crate::ops::preprocess::frames::FrameSet;
use crate::ops::preprocess::normalization::{Normalization, NormalizationPlan};
use crate::ops::preprocess::options::PreprocessOptions;
use crate::ops::preprocess::plan::validate_coordinates;
use crate::ops::resize::{
    Coordinates, NearestMode, Region, ResizeOptions, Samples, Step, Target, validate_footprint,
};
use crate::{Error, MAX_SIDE, Result, validate_equal, validate_size};

/// A GPU unit spends at least 3 loop iterations on each row of a window, and Mesa's software driver
/// silently stops it after 65,535.
const MAX_WINDOW_HEIGHT: usize = 1 << 14;

/// The tables of the box filter are computed in f64. This offset, in pixels, exceeds their rounding
/// errors, so a pixel center on the edge of a window gets the result of exact arithmetic.
const BOX_FILTER_TIE_BIAS: f64 = 1e-8;

/// Upper bounds on the source pixels that outputs read.
///
/// If a box keeps its aspect ratio, rounding the length of its content can make the actual values
/// along one axis up to 1.5 times as large.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowBounds {
    /// The height and width of the filter window of one output.
    pub size: [usize; 2],
    /// The number of source rows between the windows of consecutive output rows.
    pub row_step: usize,
}

impl WindowBounds {
    fn merge(self, other: Self) -> Self {
        let size = [0, 1].map(|axis| self.size[axis].max(other.size[axis]));
        Self { size, row_step: self.row_step.max(other.row_step) }
    }
}

/// The validated crops of one batch of frames.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CropPlan {
    /// The frames.
    pub frames: Arc<FrameSet>,
    /// The number of boxes in each frame.
    pub boxes_per_frame: usize,
    /// The filter.
    pub filter: CropFilter,
    /// The bounds for all boxes.
    pub window_bounds: WindowBounds,
    options: CropOptions,
    /// The resize of a box, without its target and region.
    resize: ResizeOptions,
    normalization: NormalizationPlan,
}

impl CropOptions {
    /// Validates the options for `frames` and their boxes. `values` gives the channel order, the
    /// normalization, the fill value and the default filter.
    ///
    /// `read_boxes` returns the `4 * boxes_per_frame` values of each frame. It is called only if a
    /// box as large as a frame would exceed the limits on the filter window.
    pub fn plan(
        self,
        frames: Arc<FrameSet>,
        boxes_per_frame: usize,
        values: &PreprocessOptions,
        read_boxes: impl FnOnce() -> Vec<f32>,
    ) -> Result<CropPlan> {
        validate_size("`size`", self.size)?;
        let (resize, filter) = self.resolve_filter(&values.resize)?;
        validate_coordinates(&resize)?;
        let mut plan = CropPlan {
            normalization: NormalizationPlan::new(values, frames.format())?,
            window_bounds: WindowBounds::default(),
            options: self,
            frames,
            boxes_per_frame,
            filter,
            resize,
        };
        if boxes_per_frame > 0 {
            plan.window_bounds = plan
                .validate_windows(plan.frames.sizes().map(|size| (size, plan.get_max_box(size))))
                .or_else(|_| plan.validate_boxes(&read_boxes()))?;
        }
        Ok(plan)
    }
}

impl CropPlan {
    /// Checks a decoded plan for a tensor of frames with `shape`.
    pub fn validate(&self, shape: &[usize]) -> Result<()> {
        self.frames.validate(shape)?;
        validate_size("`size`", self.options.size)?;
        validate_coordinates(&self.resize)?;
        validate_equal("`filter`", self.filter, self.options.resolve_filter(&self.resize)?.1)?;
        // The two bounds can come from different frames, so their product has no limit of its own.
        let window = self.window_bounds.size.map(|side| side.min(MAX_SIDE));
        window
            .into_iter()
            .try_for_each(|side| validate_footprint([side, 1], window, self.options.size))
    }

    /// The shape of the output.
    pub fn output_shape(&self) -> [usize; 4] {
        let [height, width] = self.options.size;
        [self.frames.sizes().len() * self.boxes_per_frame, CHANNEL_COUNT, height, width]
    }

    /// The normalization of each channel of a frame.
    pub fn normalizations(&self) -> [Normalization; CHANNEL_COUNT] {
        self.normalization.channels()
    }

    /// The maximum number of source pixels of one output, for any box in these frames.
    pub fn max_footprint(&self) -> usize {
        let get_footprint =
            |size| self.get_window_bounds(size, self.get_max_box(size)).size.iter().product();
        self.frames.sizes().map(get_footprint).max().unwrap_or(0)
    }

    /// The argument of [`locate_box()`].
    pub fn geometry(&self) -> CropGeometry {
        let CropOptions { size: [height, width], boxes, fit, .. } = self.options;
        let [[_, start_second_coefficient], [end_first_coefficient, end_second_coefficient]] =
            boxes.corner_matrix();
        let coordinates = self.resize.coordinates.unwrap_or(Coordinates::HalfPixel);
        let (sample_shift, sample_phase) = match coordinates {
            Coordinates::Asymmetric | Coordinates::AlignCorners => (0.5, 0.0),
            Coordinates::HalfPixelUnshifted => (0.5, 0.5),
            _ => (0.0, 0.5),
        };
        let aligns_corners = coordinates == Coordinates::AlignCorners;
        let pins_single_output = aligns_corners || coordinates == Coordinates::PytorchHalfPixel;
        let is_floored = self.filter.kernel == CropKernel::Nearest(NearestMode::Floor);
        CropGeometry {
            y_index: boxes.y_index(),
            start_second_coefficient,
            end_first_coefficient,
            end_second_coefficient,
            height: height as f32,
            width: width as f32,
            keeps_aspect_ratio: u32::from(fit != Fit::Stretch),
            leading_padding_fraction: if fit == Fit::Centre { 0.5 } else { 0.0 },
            sample_shift,
            sample_phase,
            corner_inset: f32::from(aligns_corners),
            pins_single_output: u32::from(pins_single_output),
            floor_bias: if is_floored { 0.5 } else { 0.0 },
            margin_fraction: f32::from(self.options.unclipped),
        }
    }

    /// The size of the largest box in a frame of `size`. An unclipped box extends beyond the frame by
    /// at most the frame's longer side, which bounds its filter window.
    fn get_max_box(&self, size: [usize; 2]) -> [usize; 2] {
        let margin = if self.options.unclipped { size[0].max(size[1]) } else { 0 };
        size.map(|side| side + 2 * margin)
    }

    /// The weight tables for a box with these `axes`, or `None` if the box is empty.
    pub fn build_step(&self, frame_size: [usize; 2], axes: [&CropAxis; 2]) -> Option<Step> {
        let bias = if self.filter.kernel == CropKernel::Box { BOX_FILTER_TIE_BIAS } else { 0.0 };
        let region = Region {
            origin: axes.map(|axis| f64::from(axis.start) + bias),
            size: axes.map(|axis| axis.extent.into()),
        };
        let visible = axes.map(|axis| axis.visible_start as usize..axis.visible_end as usize);
        if visible.iter().any(|outputs| outputs.is_empty()) {
            return None;
        }
        let target = Target::Size(axes.map(|axis| axis.len as usize));
        let resize = ResizeOptions { target, region: Some(region), ..self.resize };
        let resize = resize.plan_region(frame_size, region, Samples::BytesToFloat).ok()?;
        let offset = axes.map(|axis| (axis.offset + axis.visible_start) as isize);
        // A GPU cannot repeat another library's f64 rounding errors, so all devices use exact ties.
        let resize = resize.with_exact_ties().select_outputs(visible);
        Some(resize.get_canvas_step(self.options.size, offset))
    }

    fn get_window_bounds(&self, frame_size: [usize; 2], box_size: [usize; 2]) -> WindowBounds {
        let CropFilter { kernel, widens, replicates_border, .. } = self.filter;
        let ratios = [0, 1].map(|axis| box_size[axis].div_ceil(self.options.size[axis]));
        let ratios = match self.options.fit {
            Fit::Stretch => ratios,
            _ => [ratios[0].max(ratios[1]); 2],
        };
        let size = [0, 1].map(|axis| {
            let tap_count = 2 * kernel.support() * if widens { ratios[axis] } else { 1 } + 1;
            if replicates_border { tap_count } else { tap_count.min(frame_size[axis]) }
        });
        WindowBounds { size, row_step: ratios[0].min(box_size[0]) }
    }

    fn validate_boxes(&self, boxes: &[f32]) -> Result<WindowBounds> {
        let geometry = &self.geometry();
        let frame_sizes =
            self.frames.sizes().flat_map(|size| std::iter::repeat_n(size, self.boxes_per_frame));
        self.validate_windows(frame_sizes.enumerate().filter_map(|(index, size)| {
            let (rows, columns) =
                locate_box(boxes, index, geometry, size[0] as f32, size[1] as f32);
            let box_size = [&rows, &columns].map(|axis| axis.extent.ceil() as usize);
            (rows.len > 0.0).then_some((size, box_size))
        }))
    }

    /// Rejects a box whose filter window is too large. Each of `sizes` is that of a frame and of a
    /// box in it.
    fn validate_windows(
        &self,
        mut sizes: impl Iterator<Item = ([usize; 2], [usize; 2])>,
    ) -> Result<WindowBounds> {
        let crop_size = self.options.size;
        sizes.try_fold(WindowBounds::default(), |merged, (frame_size, box_size)| {
            let bounds = self.get_window_bounds(frame_size, box_size);
            validate_footprint(bounds.size, box_size, crop_size)?;
            if bounds.size[0] > MAX_WINDOW_HEIGHT {
                return Err(Error::new(
                    "the filter height of `boxes`",
                    format_args!("{} rows for {box_size:?} to {crop_size:?}", bounds.size[0]),
                    format_args!("at most {MAX_WINDOW_HEIGHT}; resize the frame first"),
                ));
            }
            Ok(merged.merge(bounds))
        })
    }
}
