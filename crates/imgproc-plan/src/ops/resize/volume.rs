//! The resize of a volume: a resize of its slices, and a resampling along its depth.

use serde::{Deserialize, Serialize};

use super::axis::Axis;
use super::modes::{Coordinates, Rounding};
use super::options::ResizeOptions;
use super::plan::{ResizePlan, validate_footprint};
use super::planner::Samples;
use super::target::Target;
use crate::{Error, MAX_SIDE, Result, Taps};

/// The positions of the outputs of a resize along one axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutputAxis {
    /// The number of outputs.
    pub len: usize,
    /// The center of the first output, as an index into the source.
    pub origin: f64,
    /// The distance between outputs, in source pixels.
    pub step: f64,
}

/// A validated resize of volumes of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VolumeResizePlan {
    /// The resize of each slice.
    pub slices: ResizePlan,
    depth: Axis,
}

/// One of the two-dimensional resizes that compute a [`VolumeResizePlan`] in sequence.
#[derive(Clone, Copy, Debug)]
pub struct VolumeStep {
    /// The resize of the last two axes.
    pub plan: ResizePlan,
    /// Whether the depth and the height are swapped before the resize, and again after it.
    pub swaps_depth: bool,
    /// Whether the output is f32, so that integers are rounded only once. Otherwise it has the
    /// dtype of the volume.
    pub is_output_f32: bool,
}

impl VolumeStep {
    /// This step as the first of two.
    fn without_rounding(self) -> Self {
        let plan = ResizePlan { rounding: Rounding::Never, ..self.plan };
        Self { plan, is_output_f32: self.plan.rounding != Rounding::Never, ..self }
    }
}

impl ResizeOptions {
    /// Validates the options for volumes of size `source`. The target must have three axes.
    pub fn plan_volume(&self, source: [usize; 3], samples: Samples) -> Result<VolumeResizePlan> {
        if !source.iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            let allowed = format_args!("from 1 to {MAX_SIDE} on each side");
            return Err(Error::new("the size of the volume", format_args!("{source:?}"), allowed));
        }
        let has_spacing = matches!(self.target, Target::Spacing { .. });
        let unsupported_options = [
            ("`region`", self.region.is_some()),
            ("`ratio`", self.ratio.is_some()),
            ("`Rounding::EachPass`", self.rounding == Some(Rounding::EachPass)),
            (
                "`CropAndResize`",
                matches!(self.coordinates, Some(Coordinates::CropAndResize { .. })),
            ),
            ("`only_shrink`", self.only_shrink && has_spacing),
        ];
        if let Some((name, _)) = unsupported_options.into_iter().find(|option| option.1) {
            return Err(Error::new(name, "set", format_args!("absent for {:?}", self.target)));
        }
        let plan_axes = |axes: [usize; 2]| {
            let (target, ratio) = select_target_axes(self.target, source, axes)?;
            let options = Self { target, ratio, rounding: Some(Rounding::Once), ..*self };
            options.plan(axes.map(|axis| source[axis]), samples)
        };
        Ok(VolumeResizePlan { slices: plan_axes([1, 2])?, depth: plan_axes([0, 0])?.axes[0] })
    }

    /// The outputs along each axis of an image or a volume of `size`.
    pub fn get_output_axes(&self, size: &[usize]) -> Result<Vec<OutputAxis>> {
        let axes = match (size, self.target.axis_count()) {
            (&[height, width], 2) => self.plan([height, width], Samples::Float)?.axes.to_vec(),
            (&[depth, height, width], 3) => {
                let plan = self.plan_volume([depth, height, width], Samples::Float)?;
                [&[plan.depth], &plan.slices.axes[..]].concat()
            }
            (_, axis_count) => {
                let allowed = format_args!("{axis_count} sides for {:?}", self.target);
                return Err(Error::new("`size`", format_args!("{size:?}"), allowed));
            }
        };
        let locate_outputs = |axis: &Axis| {
            let (edge, step) = axis.get_origin_and_ratio();
            OutputAxis { len: axis.output_len, origin: edge + (step - 1.0) / 2.0, step }
        };
        Ok(axes.iter().map(locate_outputs).collect())
    }
}

/// The target and the ratio for two `axes` of a volume of size `source`.
fn select_target_axes(
    target: Target,
    source: [usize; 3],
    axes: [usize; 2],
) -> Result<(Target, Option<[f64; 2]>)> {
    Ok(match target {
        Target::VolumeSize(size) => (Target::Size(axes.map(|axis| size[axis])), None),
        Target::VolumeScale(scale) => (Target::Scale(axes.map(|axis| scale[axis])), None),
        Target::Spacing { source: source_spacing, output: output_spacing, size } => {
            for (name, spacing) in [("`source`", source_spacing), ("`output`", output_spacing)] {
                if !spacing.iter().all(|&value| value > 0.0 && value.is_finite()) {
                    let spacing = format_args!("{spacing:?}");
                    return Err(Error::new(name, spacing, "a positive and finite spacing"));
                }
            }
            let [first, second] = axes.map(|axis| {
                let (len, ratio) =
                    (source[axis] as f64, output_spacing[axis] / source_spacing[axis]);
                match size {
                    Some(size) => (size[axis], ratio),
                    // A single output is at most twice as large as the volume.
                    None => {
                        ((len / ratio).round_ties_even().max(1.0) as usize, ratio.min(2.0 * len))
                    }
                }
            });
            (Target::Size([first.0, second.0]), Some([first.1, second.1]))
        }
        _ => return Err(Error::new("`target`", format_args!("{target:?}"), "that of a volume")),
    })
}

impl VolumeResizePlan {
    /// A Gaussian blur of floats, with a σ and a radius for each axis.
    pub fn blur(size: [usize; 3], axes: [(f64, usize); 3]) -> Result<Self> {
        let slices = ResizePlan::blur([size[1], size[2]], [axes[1], axes[2]])?;
        Ok(Self { slices, depth: ResizePlan::blur([size[0], 1], [axes[0], (0.0, 0)])?.axes[0] })
    }

    /// The plan that copies volumes of `size`.
    pub fn identity([depth, height, width]: [usize; 3]) -> Self {
        Self { slices: ResizePlan::identity([height, width]), depth: Axis::identity(depth) }
    }

    /// Checks a decoded plan for volumes of this size.
    pub fn validate(&self, [depth, height, width]: [usize; 3]) -> Result<()> {
        self.slices.validate([height, width])?;
        self.get_depth_plan(1).validate([depth, 1])
    }

    /// The size of the input.
    pub fn source_size(&self) -> [usize; 3] {
        let [height, width] = self.slices.source_size();
        [self.get_depth_plan(1).source_size()[0], height, width]
    }

    /// The size of the output.
    pub fn output_size(&self) -> [usize; 3] {
        self.gradient().source_size()
    }

    /// The plan of the backward pass, from the gradient of the output to that of the input.
    pub fn gradient(&self) -> Self {
        Self { slices: self.slices.gradient(), ..*self }
    }

    /// Builds the table of the depth axis.
    pub fn build_depth_taps(&self) -> Taps {
        let [depth, _] = self.get_depth_plan(1).build_taps();
        depth
    }

    /// An upper bound on the length of a window along the depth, in the forward pass.
    pub fn get_max_window_depth(&self) -> usize {
        self.depth.get_max_window_len()
    }

    /// Rejects windows that are too large for a kernel that sums each of them in one thread.
    pub fn validate_footprint(&self) -> Result<()> {
        let [height, width] = self.slices.axes.map(|axis| axis.get_footprint_len());
        let window = [self.depth.get_footprint_len().saturating_mul(height), width];
        validate_footprint(window, self.slices.source_size(), self.slices.output_size())
    }

    /// One or two steps that compute the plan, in the order with the smaller intermediate volume.
    pub fn list_steps(&self) -> Vec<VolumeStep> {
        let ([depth, height, width], [output_depth, output_height, output_width]) =
            (self.source_size(), self.output_size());
        if self.depth.is_identity() {
            return vec![self.create_slice_step()];
        }
        if self.slices.axes.iter().all(Axis::is_identity) {
            return vec![self.create_depth_step(width)];
        }
        let is_depth_first = output_depth as u128 * (height * width) as u128
            <= depth as u128 * (output_height * output_width) as u128;
        Vec::from(match is_depth_first {
            true => self.list_depth_first_steps(),
            false => {
                [self.create_slice_step().without_rounding(), self.create_depth_step(output_width)]
            }
        })
    }

    /// Two steps that compute the plan: one along the depth, and then one for the slices.
    pub fn list_depth_first_steps(&self) -> [VolumeStep; 2] {
        [self.create_depth_step(self.source_size()[2]).without_rounding(), self.create_slice_step()]
    }

    fn create_slice_step(&self) -> VolumeStep {
        VolumeStep { plan: self.slices, swaps_depth: false, is_output_f32: false }
    }

    fn create_depth_step(&self, width: usize) -> VolumeStep {
        VolumeStep { plan: self.get_depth_plan(width), swaps_depth: true, is_output_f32: false }
    }

    /// The resize of `[D, width]` images along the depth.
    fn get_depth_plan(&self, width: usize) -> ResizePlan {
        ResizePlan { axes: [self.depth, Axis::identity(width)], ..self.slices }
    }
}
