//! The path of one frame size from the frame to the canvas, as one weight table for each axis.
//!
//! Padding, the prefilter and the resize are all linear and separable, so their product is one table.

use serde::{Deserialize, Serialize};

use super::frame_steps::{FrameOrientation, Prefilter};
use super::options::{Fill, PreprocessOptions};
use super::placement::{Placement, rotate_size};
use crate::ops::resize::{ResizeOptions, ResizePlan, Samples, Step, gaussian, validate_footprint};
use crate::{
    Border, Cycle, MAX_SIDE, Result, Taps, Window, validate_equal, validate_size, validate_that,
};

/// What padding contains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum PaddingMode {
    Constant,
    Reflect,
    Reflect101,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "a plan has one for each frame size")]
enum PrefilterPlan {
    Gaussian,
    Resize(ResizePlan),
}

/// The validated steps for frames of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FrameGeometry {
    pub frame_size: [usize; 2],
    pub is_rotated: bool,
    padding_mode: PaddingMode,
    /// The position of the rotated frame in the padded frame.
    frame_offset: [usize; 2],
    padded_size: [usize; 2],
    prefilter: Option<PrefilterPlan>,
    pub resize: ResizePlan,
    /// The position of the resized frame on the canvas.
    pub offset: [isize; 2],
    pub canvas: [usize; 2],
}

impl FrameGeometry {
    /// Only `resize`, on a canvas of its output size.
    pub fn from_resize(resize: ResizePlan) -> Self {
        Self {
            frame_size: resize.source_size(),
            is_rotated: false,
            padding_mode: PaddingMode::Constant,
            frame_offset: [0; 2],
            padded_size: resize.source_size(),
            prefilter: None,
            resize,
            offset: [0; 2],
            canvas: resize.output_size(),
        }
    }

    /// The steps up to the resize, on a canvas of its output size.
    pub fn new(
        options: &PreprocessOptions,
        frame_size: [usize; 2],
        batch_aspect_ratio: f64,
    ) -> Result<Self> {
        let orientations = options.rotate_to.zip(FrameOrientation::from_size(frame_size));
        let is_rotated = orientations.is_some_and(|(requested, actual)| requested != actual);
        let size = rotate_size(frame_size, is_rotated);
        let (frame_offset, padded_size) = (options.frame_padding)
            .map_or(([0; 2], size), |padding| padding.get_offset_and_size(size));
        validate_size("the size of a padded frame", padded_size)?;

        let mut resize = options.resize;
        let (prefilter, source_size) = match options.prefilter {
            None => (None, padded_size),
            Some(Prefilter::Gaussian) => (Some(PrefilterPlan::Gaussian), padded_size),
            Some(Prefilter::Resize(target)) => {
                let first = ResizeOptions { target, multiple: None, region: None, ..resize };
                let first = first.plan(padded_size, Samples::BytesToFloat)?;
                (Some(PrefilterPlan::Resize(first)), first.output_size())
            }
        };
        if let Some(rule) = options.size_rule {
            let extent = resize.region.map_or(source_size.map(|side| side as f64), |r| r.size);
            resize.target = rule.get_target(extent, batch_aspect_ratio)?;
        }
        let resize = resize.plan(source_size, Samples::BytesToFloat)?;
        let geometry = Self {
            frame_size,
            is_rotated,
            padding_mode: match options.fill {
                Fill::Reflect => PaddingMode::Reflect,
                Fill::Reflect101 => PaddingMode::Reflect101,
                _ => PaddingMode::Constant,
            },
            frame_offset,
            padded_size,
            prefilter,
            ..Self::from_resize(resize)
        };
        geometry.validate_footprint()?;
        Ok(geometry)
    }

    /// Checks a decoded geometry.
    pub fn validate(&self) -> Result<()> {
        validate_size("the size of a padded frame", self.padded_size)?;
        validate_size("the size of `canvas`", self.canvas)?;
        let fits = |axis: usize| {
            self.frame_offset[axis].saturating_add(self.get_rotated_size()[axis])
                <= self.padded_size[axis]
                && self.offset[axis].unsigned_abs() <= MAX_SIDE
        };
        let offsets = (self.frame_offset, self.offset);
        validate_that(fits(0) && fits(1), "the offsets of a frame", offsets, "within its padding")?;
        let mut size = self.padded_size;
        let prefilter = match self.prefilter {
            Some(PrefilterPlan::Resize(first)) => Some(first),
            _ => None,
        };
        for plan in prefilter.into_iter().chain([self.resize]) {
            plan.validate(size)?;
            validate_equal("the source size of a resize", plan.axes.map(|a| a.source_len), size)?;
            size = plan.output_size();
        }
        self.validate_footprint()
    }

    fn validate_footprint(&self) -> Result<()> {
        self.resize.validate_footprint()?;
        let Some(prefilter) = self.prefilter else { return Ok(()) };
        let window = [0, 1].map(|axis| {
            let len = self.resize.get_max_window_size()[axis];
            let len = match prefilter {
                PrefilterPlan::Gaussian => len + 2 * self.get_blur_parameters(axis).1,
                PrefilterPlan::Resize(first) => {
                    (len * self.padded_size[axis]).div_ceil(first.output_size()[axis])
                        + first.get_max_window_size()[axis]
                }
            };
            len.min(self.padded_size[axis])
        });
        validate_footprint(window, self.padded_size, self.resize.output_size())
    }

    /// The σ and the radius of the Gaussian prefilter, in f32 as in PyTorch.
    fn get_blur_parameters(&self, axis: usize) -> (f64, usize) {
        let ratio = self.padded_size[axis] as f32 / self.resize.output_size()[axis] as f32;
        let sigma = ((ratio - 1.0) / 2.0).max(0.0);
        (sigma.into(), (3.0 * sigma).ceil() as usize)
    }

    /// The size of the frame after its rotation.
    pub fn get_rotated_size(&self) -> [usize; 2] {
        rotate_size(self.frame_size, self.is_rotated)
    }

    /// Whether the resize reads the frame directly, and padding is constant.
    pub fn is_plain_resize(&self) -> bool {
        *self == Self { offset: self.offset, canvas: self.canvas, ..Self::from_resize(self.resize) }
    }

    /// The tables from the rotated frame to the canvas.
    ///
    /// With `has_border`, the source has one more pixel at both ends of each axis, which takes the
    /// weights of constant frame padding. Otherwise those weights are omitted.
    pub fn build_step(&self, has_border: bool) -> Step {
        let border = match self.padding_mode {
            PaddingMode::Constant => Border::Ignore,
            PaddingMode::Reflect => Border::Reflect,
            PaddingMode::Reflect101 => Border::Reflect101,
        };
        let Step { rows, columns, rounding } = match border {
            Border::Ignore => self.resize.get_canvas_step(self.canvas, self.offset),
            _ => self.build_mirrored_step(border),
        };
        let mut taps = [rows, columns];
        match self.prefilter {
            None => {}
            Some(PrefilterPlan::Gaussian) => {
                taps = [0, 1].map(|axis| self.apply_blur(&taps[axis], axis));
            }
            Some(PrefilterPlan::Resize(first)) => {
                let first_taps = first.build_taps();
                taps = [0, 1].map(|axis| {
                    substitute_samples(&taps[axis], self.padded_size[axis], |index| {
                        let window = first_taps[axis].window(index);
                        window.span().zip(window.weights.iter().copied())
                    })
                });
            }
        }
        if has_border || self.padded_size != self.get_rotated_size() {
            taps =
                [0, 1].map(|axis| self.apply_frame_padding(&taps[axis], axis, border, has_border));
        }
        let [rows, columns] = taps;
        Step { rows, columns, rounding }
    }

    /// The tables of the resize, for a canvas whose padding mirrors the resized frame.
    fn build_mirrored_step(&self, border: Border) -> Step {
        let step = self.resize.get_canvas_step(self.resize.output_size(), [0; 2]);
        let [rows, columns] = [(0, &step.rows), (1, &step.columns)].map(|(axis, resized)| {
            let mut taps = Taps::new(resized.source_len(), Cycle::NONE);
            for position in (0..self.canvas[axis] as isize).map(|index| index - self.offset[axis]) {
                let output = border.get_source_index(position, resized.output_len());
                let window = resized.window(output.expect("a mirror covers every position"));
                taps.push(window.first, window.weights.iter().copied());
            }
            taps
        });
        Step { rows, columns, ..step }
    }

    fn apply_blur(&self, taps: &Taps, axis: usize) -> Taps {
        let ((sigma, radius), len) = (self.get_blur_parameters(axis), self.padded_size[axis]);
        let distances = -(radius as isize)..=radius as isize;
        let weights: Vec<_> = distances.clone().map(|d| gaussian(d as f64, sigma)).collect();
        let sum: f64 = weights.iter().sum();
        substitute_samples(taps, len, |index| {
            distances.clone().zip(&weights).filter_map(move |(distance, weight)| {
                let source = Border::Reflect101.get_source_index(index as isize + distance, len)?;
                Some((source, (weight / sum) as f32))
            })
        })
    }

    fn apply_frame_padding(
        &self,
        taps: &Taps,
        axis: usize,
        mode: Border,
        has_border: bool,
    ) -> Taps {
        let (len, offset) = (self.get_rotated_size()[axis], self.frame_offset[axis]);
        let (mode, margin) = if has_border { (Border::Replicate, 1) } else { (mode, 0) };
        substitute_samples(taps, len + 2 * margin, |index| {
            let position = (index + margin) as isize - offset as isize;
            mode.get_source_index(position, len + 2 * margin).map(|source| (source, 1.0))
        })
    }

    pub fn get_placement(&self) -> Placement {
        let size = self.get_rotated_size();
        let axes = [0, 1].map(|axis| {
            let (mut origin, mut ratio) = self.resize.axes[axis].get_origin_and_ratio();
            if let Some(PrefilterPlan::Resize(first)) = self.prefilter {
                let (first_origin, first_ratio) = first.axes[axis].get_origin_and_ratio();
                (origin, ratio) = (first_origin + origin * first_ratio, ratio * first_ratio);
            }
            origin -= self.frame_offset[axis] as f64;
            let mut content = [0, self.resize.output_size()[axis] as isize];
            if self.padded_size[axis] > size[axis] && ratio > 0.0 {
                // The outputs that overlap the frame. The tolerance absorbs the error of `ratio`.
                let [start, end] = [0.0, size[axis] as f64].map(|edge| (edge - origin) / ratio);
                let bounds = [(start + 1e-6).floor(), (end - 1e-6).ceil()];
                content = bounds.map(|bound| (bound as isize).clamp(0, content[1]));
            }
            let (offset, canvas_len) = (self.offset[axis], self.canvas[axis] as isize);
            let [start, end] = content.map(|index| (offset + index).clamp(0, canvas_len) as usize);
            (origin - offset as f64 * ratio, ratio, start..end)
        });
        Placement {
            origin: axes.each_ref().map(|axis| axis.0),
            ratio: axes.each_ref().map(|axis| axis.1),
            content: axes.map(|axis| axis.2),
            frame_size: self.frame_size,
            is_rotated: self.is_rotated,
        }
    }
}

/// The matrix product of `taps` and the weights that `get_terms` gives for each of its samples, as
/// pairs of an index below `source_len` and a weight.
fn substitute_samples<Terms: IntoIterator<Item = (usize, f32)>>(
    taps: &Taps,
    source_len: usize,
    get_terms: impl Fn(usize) -> Terms,
) -> Taps {
    let mut product = Taps::new(source_len, Cycle::NONE);
    let (mut terms, mut sums) = (Vec::new(), Vec::new());
    for window @ Window { weights, .. } in taps.windows() {
        terms.clear();
        for (sample, weight) in window.span().zip(weights) {
            let scale_term = |(index, factor): (usize, f32)| (index, weight * factor);
            terms.extend(get_terms(sample).into_iter().map(scale_term));
        }
        let indices = terms.iter().map(|term| term.0);
        let first = indices.clone().min().unwrap_or(0);
        sums.resize(indices.max().map_or(0, |last| last + 1 - first), 0.0);
        terms.iter().for_each(|&(index, weight)| sums[index - first] += weight);
        product.push(first, sums.drain(..));
    }
    product
}
