//! The validated preprocessing of a batch of frames.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::channels::{GrayCoefficients, OutputChannels};
use super::format::{CHANNEL_COUNT, Format};
use super::frames::FrameSet;
use super::geometry::FrameGeometry;
use super::normalization::{Normalization, NormalizationPlan};
use super::options::{Canvas, Fill, PreprocessOptions};
use super::patches::PatchLayout;
use super::placement::Placement;
use crate::ops::resize::{Convention, Coordinates, ResizeOptions, Step};
use crate::{Error, MAX_SIDE, Result, validate_size, validate_that};

/// The maximum number of output values of one frame. Kernels have 32-bit offsets within an image,
/// and the padding of patches can extend it to twice its length.
const MAX_IMAGE_LEN: usize = 1 << 31;

/// The validated preprocessing of one batch of frames.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PreprocessPlan {
    /// One for each distinct frame size.
    geometries: Vec<FrameGeometry>,
    /// For each frame, its index in `geometries`.
    step_indices: Vec<usize>,
    normalization: NormalizationPlan,
    channels: OutputChannels,
    /// The color of frame padding in the output's channel order, unless that is black or a mirror.
    border_color: Option<[u8; CHANNEL_COUNT]>,
    patches: Option<PatchLayout>,
    /// Whether very narrow frames need the vertical pass first. PyTorch never runs it first.
    splits_narrow_frames: bool,
    frames: Arc<FrameSet>,
}

/// Two plans for the frames of one size that need the vertical pass first. The fused launch always
/// runs the horizontal pass first, and intensities are rounded and clamped between the passes.
pub struct VerticalFirstPlans {
    /// The indices of those frames in the batch.
    pub frame_indices: Vec<usize>,
    /// The vertical pass, from the batch's tensor to u8 images.
    pub vertical: PreprocessPlan,
    /// The remaining steps, on those images as stacked frames.
    pub horizontal: PreprocessPlan,
}

impl PreprocessPlan {
    /// The plans for each frame size that
    /// [`split_vertical_first`](crate::ops::resize::ResizePlan::split_vertical_first) applies to.
    pub fn split_vertical_first(&self) -> Vec<VerticalFirstPlans> {
        let split = |geometry: &FrameGeometry| {
            let passes = geometry.resize.split_vertical_first()?;
            (self.splits_narrow_frames && self.has_color_images() && geometry.is_plain_resize())
                .then_some(())?;
            let [vertical, mut horizontal] = passes.map(FrameGeometry::from_resize);
            (horizontal.offset, horizontal.canvas) = (geometry.offset, geometry.canvas);
            let (size, [height, width]) = (geometry.frame_size, vertical.canvas);
            let sizes = self.frames.sizes().enumerate();
            let frame_indices: Vec<_> =
                sizes.filter_map(|(i, s)| (s == size).then_some(i)).collect();
            let stacked =
                FrameSet::from_stacked([frame_indices.len(), height, width, CHANNEL_COUNT]);
            let step_indices = vec![0; frame_indices.len()];
            Some(VerticalFirstPlans {
                frame_indices,
                vertical: Self {
                    geometries: vec![vertical],
                    step_indices: step_indices.clone(),
                    normalization: NormalizationPlan::IDENTITY,
                    frames: self.frames.select_size(size).into(),
                    border_color: None,
                    ..*self
                },
                horizontal: Self {
                    geometries: vec![horizontal],
                    step_indices,
                    frames: stacked.expect("the sizes are validated").into(),
                    border_color: None,
                    ..*self
                },
            })
        };
        self.geometries.iter().filter_map(split).collect()
    }

    /// The shape of the output: `[N, C, H, W]` for images, `[N, 1, patch count, patch length]` for
    /// padded patches, and `[1, 1, patch count, patch length]` for concatenated patches.
    pub fn output_shape(&self) -> [usize; 4] {
        let (frame_count, [height, width]) = (self.step_indices.len(), self.geometries[0].canvas);
        let Some(patches) = self.patches else {
            return [frame_count, self.channels.count(), height, width];
        };
        let patch_len = patches.get_patch_len(self.channels.count());
        match patches.padded_count {
            Some(count) => [frame_count, 1, count, patch_len],
            None => [1, 1, self.iterate_image_lens().sum::<usize>() / patch_len, patch_len],
        }
    }

    /// Whether the output is `[N, 3, H, W]` in color.
    pub fn has_color_images(&self) -> bool {
        self.patches.is_none() && self.channels == OutputChannels::Color
    }

    /// The number of output values of each frame. They are consecutive in the output.
    pub fn iterate_image_lens(&self) -> impl Iterator<Item = usize> {
        self.step_indices.iter().map(|&index| self.get_image_len(&self.geometries[index]))
    }

    fn get_image_len(&self, geometry: &FrameGeometry) -> usize {
        let (channel_count, size @ [height, width]) = (self.channels.count(), geometry.canvas);
        self.patches.map_or(channel_count * height * width, |patches| {
            let count = patches.padded_count.unwrap_or(patches.get_patch_count(size));
            count * patches.get_patch_len(channel_count)
        })
    }

    /// For each distinct frame size, the weight tables from the rotated frame to the whole canvas.
    /// The weights of constant frame padding are omitted, so a window's sum can be below 1.
    pub fn build_steps(&self) -> Vec<Step> {
        self.geometries.iter().map(|geometry| self.build_step(geometry, false)).collect()
    }

    /// As [`build_steps`](Self::build_steps), for frames that have a border of one pixel in the
    /// [`border_color`](Self::border_color), if there is one.
    pub fn build_bordered_steps(&self) -> Vec<Step> {
        let has_border = self.border_color.is_some();
        self.geometries.iter().map(|geometry| self.build_step(geometry, has_border)).collect()
    }

    fn build_step(&self, geometry: &FrameGeometry, has_border: bool) -> Step {
        let mut step = geometry.build_step(has_border);
        if let Some(patches) = self.patches {
            let padding_rows = geometry.canvas[0]..patches.get_padded_height(geometry.canvas);
            padding_rows.for_each(|_| step.rows.push(0, []));
        }
        step
    }

    /// The offset within its image of each output row and each output column of `step`. A pixel is at
    /// their sum. It is not stored if that is beyond the image, as in a partial row of padded patches.
    pub fn compute_output_offsets(&self, step: &Step) -> [Vec<usize>; 2] {
        let size @ [height, width] = step.output_size();
        match self.patches {
            Some(patches) => patches.compute_offsets(size, self.channels.count()),
            None => [(0..height).map(|y| y * width).collect(), (0..width).collect()],
        }
    }

    /// The distance between the values of a pixel in consecutive output channels.
    pub fn channel_stride(&self) -> usize {
        let [height, width] = self.geometries[0].canvas;
        self.patches.map_or(height * width, |patches| patches.get_channel_stride())
    }

    /// The frames.
    pub fn frames(&self) -> &Arc<FrameSet> {
        &self.frames
    }

    /// Whether frame `index` is rotated clockwise by 90° before the tables apply.
    pub fn is_rotated(&self, index: usize) -> bool {
        self.geometries[self.step_indices[index]].is_rotated
    }

    /// If any frame is rotated, the layout of all frames after that step, with four bytes per pixel.
    pub fn get_rotated_frames(&self) -> Result<Option<FrameSet>> {
        let get_shape = |&index: &usize| self.geometries[index].get_rotated_size().into();
        let create_frames =
            || FrameSet::from_concatenated(Format::Rgba, self.step_indices.iter().map(get_shape));
        self.geometries.iter().any(|geometry| geometry.is_rotated).then(create_frames).transpose()
    }

    /// For each frame, its index in the result of [`build_steps`](Self::build_steps).
    pub fn step_indices(&self) -> &[usize] {
        &self.step_indices
    }

    /// One normalization for each value that is stored for a pixel. They cycle through the channels
    /// of a frame, in memory order.
    pub fn normalizations(&self) -> Vec<Normalization> {
        let copy_count = self.patches.map_or(1, |patches| patches.temporal_size);
        let is_stored = |channel: &Normalization| channel.output_channel < self.channels.count();
        let create_copy = |copy: usize| {
            self.normalization.channels().into_iter().filter(is_stored).map(move |channel| {
                let output_channel = channel.output_channel * copy_count + copy;
                Normalization { output_channel, ..channel }
            })
        };
        (0..copy_count).flat_map(create_copy).collect()
    }

    /// The conversion of each pixel of the frames, if the output is gray.
    pub fn gray_coefficients(&self) -> Option<GrayCoefficients> {
        self.channels.get_gray_coefficients(self.frames.format())
    }

    /// The color of frame padding in the frames' memory order, unless that is black or a mirror.
    pub fn border_color(&self) -> Option<[u8; CHANNEL_COUNT]> {
        let (color, is_gray) = (self.border_color?, self.channels != OutputChannels::Color);
        let channels = self.normalization.channels();
        Some(channels.map(|channel| color[if is_gray { 0 } else { channel.output_channel }]))
    }

    /// The placement of each frame.
    pub fn placements(&self) -> Vec<Placement> {
        let placements: Vec<_> = self.geometries.iter().map(FrameGeometry::get_placement).collect();
        self.step_indices.iter().map(|&index| placements[index].clone()).collect()
    }

    /// The height and width of each frame's image, before it is split into patches.
    pub fn get_image_sizes(&self) -> Vec<[usize; 2]> {
        self.step_indices.iter().map(|&index| self.geometries[index].canvas).collect()
    }

    /// Checks a decoded plan for a tensor of frames with `shape`.
    pub fn validate(&self, shape: &[usize]) -> Result<()> {
        self.frames.validate(shape)?;
        self.geometries.iter().try_for_each(FrameGeometry::validate)?;
        let get_size = |&index: &usize| Some(self.geometries.get(index)?.frame_size);
        let is_valid = self.step_indices.iter().map(get_size).eq(self.frames.sizes().map(Some))
            && (self.patches.is_some()
                || self.geometries.iter().all(|other| other.canvas == self.geometries[0].canvas));
        validate_that(is_valid, "the shape of `frames`", shape, "that of the plan")?;
        self.validate_image_sizes()
    }

    fn validate_image_sizes(&self) -> Result<()> {
        for geometry in &self.geometries {
            if let Some(patches) = self.patches {
                patches.validate_image_size(geometry.canvas)?;
            }
            let len = self.get_image_len(geometry);
            if len > MAX_IMAGE_LEN {
                return Err(Error::new("the output length of one frame", len, "at most 2^31"));
            }
        }
        Ok(())
    }
}

impl PreprocessOptions {
    /// Validates the options for `frames`.
    pub fn plan(&self, frames: Arc<FrameSet>) -> Result<PreprocessPlan> {
        validate_coordinates(&self.resize)?;
        let batch_aspect_ratio =
            self.size_rule.map_or(0.0, |rule| rule.get_batch_aspect_ratio(frames.sizes()));
        let mut geometries = Vec::new();
        let mut index_by_size = HashMap::new();
        let mut step_indices = Vec::with_capacity(frames.sizes().len());
        for size in frames.sizes() {
            step_indices.push(match index_by_size.entry(size) {
                Entry::Occupied(entry) => *entry.get(),
                Entry::Vacant(entry) => {
                    geometries.push(FrameGeometry::new(self, size, batch_aspect_ratio)?);
                    *entry.insert(geometries.len() - 1)
                }
            });
        }
        let common_canvas = self.get_canvas_size(&geometries)?;
        for geometry in &mut geometries {
            geometry.canvas = common_canvas.unwrap_or(geometry.canvas);
            geometry.offset = self.align.corner(geometry.resize.output_size(), geometry.canvas);
        }
        let plan = PreprocessPlan {
            geometries,
            step_indices,
            normalization: NormalizationPlan::for_any_channels(self, frames.format())?,
            channels: self.channels,
            border_color: self.get_border_color()?,
            patches: self.patches,
            splits_narrow_frames: self.resize.like != Convention::Torch,
            frames,
        };
        plan.validate_image_sizes()?;
        Ok(plan)
    }

    fn get_border_color(&self) -> Result<Option<[u8; CHANNEL_COUNT]>> {
        match (self.frame_padding, self.fill) {
            (None, _) | (_, Fill::Level([0, 0, 0]) | Fill::Reflect | Fill::Reflect101) => Ok(None),
            (_, Fill::Level(color)) => Ok(Some(color)),
            (_, fill) => {
                let allowed = "`Level`, `Reflect` or `Reflect101` if `frame_padding` is set";
                Err(Error::new("`fill`", format_args!("{fill:?}"), allowed))
            }
        }
    }

    /// Returns `None` if each frame keeps its resized size.
    fn get_canvas_size(&self, geometries: &[FrameGeometry]) -> Result<Option<[usize; 2]>> {
        let mut sizes = geometries.iter().map(|geometry| geometry.resize.output_size());
        let get_maximum = |a: [usize; 2], b: [usize; 2]| [a[0].max(b[0]), a[1].max(b[1])];
        let max_size = sizes.clone().fold([0; 2], get_maximum);
        let reject_size = |size: [usize; 2], allowed: String| {
            Err(Error::new("the size of a resized frame", format_args!("{size:?}"), allowed))
        };
        let canvas = match self.canvas {
            Canvas::Exact => {
                if let Some(size) = sizes.find(|&size| size != max_size && self.patches.is_none()) {
                    let allowed = "the same for all frames, unless `canvas` crops or pads them";
                    return reject_size(size, allowed.into());
                }
                return Ok(None);
            }
            Canvas::Pad(canvas) => {
                if let Some(size) = sizes.find(|size| size[0] > canvas[0] || size[1] > canvas[1]) {
                    return reject_size(size, format!("within the padded `size` of {canvas:?}"));
                }
                canvas
            }
            Canvas::Crop(canvas) => canvas,
            Canvas::PadToAtLeast(min_size) => get_maximum(min_size, max_size),
            Canvas::PadToMultiple(multiple @ 1..=MAX_SIDE) => {
                max_size.map(|side| side.next_multiple_of(multiple))
            }
            Canvas::PadToNextMultiple(multiple @ 1..=MAX_SIDE) => {
                max_size.map(|side| (side + 1).next_multiple_of(multiple))
            }
            Canvas::PadToMultiple(multiple) | Canvas::PadToNextMultiple(multiple) => {
                let allowed = format_args!("from 1 to {MAX_SIDE}");
                return Err(Error::new("`multiple`", multiple, allowed));
            }
        };
        validate_size("the size of `canvas`", canvas)?;
        Ok(Some(canvas))
    }
}

/// Rejects the one coordinate mode that can sample outside a frame.
pub(super) fn validate_coordinates(resize: &ResizeOptions) -> Result<()> {
    if let Some(Coordinates::CropAndResize { .. }) = resize.coordinates {
        let allowed = "another mode; use `region` to crop a frame";
        return Err(Error::new("`coordinates`", "CropAndResize", allowed));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plan_reports_size_of_frame_larger_than_padded_canvas() {
        let pad = |size| {
            let shapes = [[480, 640], [500, 375]].into_iter().map(Into::into);
            let frames = FrameSet::from_concatenated(Format::Rgb, shapes).unwrap();
            let options = PreprocessOptions { canvas: Canvas::Pad(size), ..Default::default() };
            options.plan(frames.into())
        };
        assert!(pad([512, 512]).unwrap_err().to_string().contains("frame is [480, 640]"));
        assert!(pad([490, 640]).unwrap_err().to_string().contains("frame is [500, 375]"));
        assert!(pad([500, 640]).is_ok());
    }
}
