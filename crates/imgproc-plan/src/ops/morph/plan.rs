//! Validation of the options, and the division of an operation into passes.

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use super::footprint::Footprint;
use super::options::{MAX_ITERATIONS, Method, MorphOptions, Operation};
use super::pass::{Pass, Stage};
use crate::{Border, Error, Pixel, Result, validate_equal, validate_size, validate_that};

/// The maximum number of outputs that the backward pass searches for one input pixel. A GPU unit
/// takes one loop iteration for each, and Mesa's software driver allows it 65,535.
const MAX_BACKWARD_WINDOW_AREA: usize = 255 * 255;

/// A validated morphological operation on images of one size and pixel type.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct MorphPlan {
    /// The pixel type.
    pub pixel: Pixel,
    /// The size of the input.
    pub input_size: [usize; 2],
    /// The coordinates in the input of the first output pixel.
    pub origin: [usize; 2],
    /// The size of the output.
    pub output_size: [usize; 2],
    /// The stages that compute the output, or the minuend of a difference. With no stages, that is
    /// the input itself.
    pub stages: Vec<Stage>,
    /// The stages that compute the subtrahend, if the operation is a difference.
    pub subtrahend_stages: Option<Vec<Stage>>,
    /// The GPU algorithm that is forced.
    pub method: Option<Method>,
    /// A `Constant` holds zero here and its value in `constant_bits`, so that equality is reflexive.
    border: Border,
    constant_bits: u64,
}

impl Eq for MorphPlan {}

impl MorphPlan {
    /// Checks a decoded plan for images of `size` and `pixel`.
    pub fn validate(&self, size: [usize; 2], pixel: Pixel) -> Result<()> {
        validate_size("the size of `images`", size)?;
        validate_equal("the images", (size, pixel), (self.input_size, self.pixel))?;
        validate_region([self.origin, self.output_size], size)?;
        validate_that(self.border != Border::Wrap, "`border`", self.border, "another mode")?;
        let mut stages: Vec<_> =
            self.stages.iter().chain(self.subtrahend_stages.iter().flatten()).collect();
        validate_stage_count(stages.len())?;
        stages.dedup();
        stages.into_iter().try_for_each(|Stage { footprint, .. }| {
            footprint.validate()?;
            self.method.map_or(Ok(()), |method| method.validate_footprint(footprint))
        })
    }

    /// The border mode, without the value of a `Constant`: see
    /// [`get_fill_bits`](Self::get_fill_bits).
    pub fn border(&self) -> Border {
        self.border
    }

    /// The bits of the pixel that `stage` reads where the border has no source index.
    pub fn get_fill_bits(&self, stage: &Stage) -> u64 {
        match self.border {
            Border::Constant(_) => self.constant_bits,
            _ if stage.is_erosion => to_pixel_bits(self.pixel, f64::INFINITY),
            _ => to_pixel_bits(self.pixel, self.pixel.range()[0]),
        }
    }

    /// The value of a constant border.
    pub fn border_constant(&self) -> Option<f64> {
        matches!(self.border, Border::Constant(_)).then(|| match self.pixel {
            Pixel::F16 => f16::from_bits(self.constant_bits as u16).into(),
            Pixel::BF16 => bf16::from_bits(self.constant_bits as u16).into(),
            Pixel::F64 => f64::from_bits(self.constant_bits),
            Pixel::F32 => f32::from_bits(self.constant_bits as u32).into(),
            Pixel::I16 => (self.constant_bits as i16).into(),
            Pixel::I32 | Pixel::U16 | Pixel::Byte | Pixel::Bool => {
                (self.constant_bits as i32).into()
            }
        })
    }

    /// Whether `stage` gives the same output with this border as with [`Border::Ignore`].
    pub fn is_border_redundant(&self, stage: &Stage) -> bool {
        let footprint = &stage.footprint;
        match self.border {
            Border::Ignore => true,
            Border::Constant(_) | Border::Wrap => false,
            // A rectangle contains its anchor, so it covers each edge pixel whose copy it covers.
            Border::Replicate => footprint.is_rect(),
            // A centered rectangle covers each pixel whose mirror image it covers.
            Border::Reflect | Border::Reflect101 => {
                footprint.is_rect()
                    && footprint.halo().iter().all(|[before, after]| before == after)
            }
        }
    }

    /// The pass that computes the output from the input with `stages`.
    pub fn create_pass(&self, stages: Vec<Stage>) -> Pass {
        let Self { input_size, origin, output_size, .. } = *self;
        Pass { stages, input_size, origin, output_size }
    }

    /// One pass for each group of stages. Each computes only the region that the later ones read.
    pub fn create_passes(&self, groups: Vec<Vec<Stage>>) -> Vec<Pass> {
        let (mut origin, mut size) = (self.origin, self.output_size);
        let mut passes = Vec::new();
        for (index, stages) in groups.into_iter().enumerate().rev() {
            let mut pass = Pass { stages, input_size: self.input_size, origin, output_size: size };
            if index > 0 {
                for (axis, radius) in pass.radius().into_iter().enumerate() {
                    let end = self.input_size[axis].min(origin[axis] + size[axis] + radius);
                    origin[axis] = origin[axis].saturating_sub(radius);
                    size[axis] = end - origin[axis];
                    pass.origin[axis] -= origin[axis];
                }
                pass.input_size = size;
            }
            passes.push(pass);
        }
        passes.reverse();
        passes
    }

    /// Decomposes a rectangular `stage` into a sequence of rectangles with no side above
    /// `max_side`. A stage that has no such decomposition is returned unchanged.
    pub fn decompose_stage(&self, stage: &Stage, max_side: usize) -> Vec<Stage> {
        let (footprint, halo) = (&stage.footprint, stage.footprint.halo());
        // Only after a centered window is the reflection of the output right for the next stage.
        let is_reflecting = matches!(self.border, Border::Reflect | Border::Reflect101);
        let is_off_center = halo.iter().any(|[before, after]| before.abs_diff(*after) > 1);
        let side = footprint.max_side();
        if side <= max_side || !footprint.is_rect() || (is_reflecting && is_off_center) {
            return vec![stage.clone()];
        }
        let part_count = (side - 1).div_ceil(max_side - 3);
        let create_part = |index: usize| {
            let divide =
                |total: usize| total * (index + 1) / part_count - total * index / part_count;
            let halo = halo.map(|sides| {
                let symmetric_len = sides[0].min(sides[1]);
                sides.map(|side| divide(symmetric_len) + divide(side - symmetric_len))
            });
            Stage { footprint: Footprint::rect(halo), ..*stage }
        };
        (0..part_count).map(create_part).collect()
    }

    /// A single-stage plan for each of `stages`, or one that copies the input if there are none.
    pub fn create_stage_plans(&self, stages: &[Stage]) -> Vec<Self> {
        let stages = if stages.is_empty() { &[Stage::identity()] } else { stages };
        let to_plan = |pass| Self { method: None, ..self.with_pass(pass) };
        let groups = stages.iter().map(|stage| vec![stage.clone()]);
        self.create_passes(groups.collect()).into_iter().map(to_plan).collect()
    }

    /// [`create_stage_plans`](Self::create_stage_plans) with each rectangle as a horizontal and then
    /// a vertical line, which for the backward pass keeps the first argmax in row-major order.
    pub fn create_separated_plans(&self, stages: &[Stage]) -> Vec<Self> {
        self.create_stage_plans(&stages.iter().flat_map(Stage::separate_axes).collect::<Vec<_>>())
    }

    /// The plan that computes only `pass`.
    pub fn with_pass(&self, Pass { stages, input_size, origin, output_size }: Pass) -> Self {
        Self { stages, input_size, origin, output_size, subtrahend_stages: None, ..*self }
    }

    /// The plan that applies only `stage`, to whole images of `size`.
    pub fn with_stage(&self, stage: Stage, size: [usize; 2]) -> Self {
        let stages = vec![stage];
        self.with_pass(Pass { stages, input_size: size, origin: [0; 2], output_size: size })
    }

    /// Rejects an element that is too large for the backward pass.
    pub fn validate_backward(&self) -> Result<()> {
        // All stages have the same element or its reflection, so the first stands for them.
        for stage in self.first_stage().separate_axes() {
            let [height, width] = self.create_pass(vec![stage]).radius().map(|side| 2 * side + 1);
            if height * width > MAX_BACKWARD_WINDOW_AREA {
                let argument = "the window of `element`, centered on its anchor,";
                let allowed = format_args!(
                    "at most {MAX_BACKWARD_WINDOW_AREA} pixels (255 × 255) for a tensor that \
                     requires a gradient"
                );
                return Err(Error::new(argument, format_args!("{height} × {width}"), allowed));
            }
        }
        Ok(())
    }

    /// The first of `stages`, or else of `subtrahend_stages`.
    pub fn first_stage(&self) -> &Stage {
        let mut stages = self.stages.iter().chain(self.subtrahend_stages.iter().flatten());
        stages.next().expect("a plan has at least one stage")
    }
}

impl MorphOptions {
    /// Validates the options for images of `input_size`, and returns the plan of `operation`.
    pub fn plan(
        &self,
        operation: Operation,
        input_size: [usize; 2],
        pixel: Pixel,
    ) -> Result<MorphPlan> {
        validate_size("the size of `images`", input_size)?;
        let region @ [origin, output_size] = self.region.unwrap_or([[0; 2], input_size]);
        validate_region(region, input_size)?;
        let (border, constant) = match self.border {
            Border::Constant(value) if value.is_nan() && !pixel.is_float() => {
                let allowed = "a number for integer and Bool images";
                return Err(Error::new("the constant of `border`", value, allowed));
            }
            Border::Constant(value) => (Border::Constant(0.0), value),
            Border::Wrap => {
                let allowed = "Ignore, Constant, Replicate, Reflect or Reflect101 in morphology";
                return Err(Error::new("`border`", "Wrap", allowed));
            }
            other => (other, 0.0),
        };
        let (footprint, repeat_count) = self.resolve_iterations(input_size)?;
        if let Some(method) = self.method {
            method.validate_footprint(&footprint)?;
        }

        let (stages, subtrahend_stages) = operation.list_stages(|is_erosion, is_reflected| {
            let footprint = if is_reflected { footprint.reflected() } else { footprint.clone() };
            vec![Stage { footprint, is_erosion }; repeat_count]
        });
        Ok(MorphPlan {
            pixel,
            input_size,
            origin,
            output_size,
            stages,
            subtrahend_stages,
            method: self.method,
            border,
            constant_bits: to_pixel_bits(pixel, constant),
        })
    }

    /// The footprint and its repeat count. As in OpenCV, the iterations of a full rectangle are one
    /// larger rectangle.
    fn resolve_iterations(&self, input_size: [usize; 2]) -> Result<(Footprint, usize)> {
        let (footprint, iterations) = (self.element.to_footprint()?, self.iterations);
        if iterations > MAX_ITERATIONS {
            let allowed = format_args!("at most {MAX_ITERATIONS}");
            return Err(Error::new("`iterations`", iterations, allowed));
        }
        if iterations > 0 && !self.element.is_full(&footprint) {
            return Ok((footprint, iterations));
        }
        let halo =
            [0, 1].map(|axis| repeat_halo(footprint.halo()[axis], iterations, input_size[axis]));
        Ok((Footprint::rect(halo), 1))
    }
}

fn validate_region([origin, size]: [[usize; 2]; 2], input_size: [usize; 2]) -> Result<()> {
    let is_valid =
        |axis: usize| size[axis] > 0 && origin[axis].saturating_add(size[axis]) <= input_size[axis];
    if (0..2).all(is_valid) {
        return Ok(());
    }
    let allowed = format_args!("nonempty and inside the image of size {input_size:?}");
    Err(Error::new("`region`", format_args!("size {size:?} at origin {origin:?}"), allowed))
}

/// Rejects more stages than an opening or a gradient has after the most iterations.
pub(super) fn validate_stage_count(count: usize) -> Result<()> {
    let max_count = 2 * MAX_ITERATIONS;
    let allowed = format_args!("from 1 to {max_count}");
    validate_that((1..=max_count).contains(&count), "the number of stages", count, allowed)
}

/// The halo of the line that equals `iterations` of a line with `halo`, on an axis of `len`.
pub(super) fn repeat_halo(halo: [usize; 2], iterations: usize, len: usize) -> [usize; 2] {
    // Twice the image covers a full period of any border. Rounding that up lets images of similar
    // sizes share a compiled kernel.
    halo.map(|side| (2 * len).next_multiple_of(64).min(side * iterations))
}

/// The bits of the pixel nearest to `value`.
fn to_pixel_bits(pixel: Pixel, value: f64) -> u64 {
    match pixel {
        Pixel::F32 => (value as f32).to_bits().into(),
        Pixel::F16 => f16::from_f64(value).to_bits().into(),
        Pixel::BF16 => bf16::from_f64(value).to_bits().into(),
        Pixel::F64 => value.to_bits(),
        Pixel::Byte => (value.round_ties_even() as u8).into(),
        Pixel::U16 => (value.round_ties_even() as u16).into(),
        Pixel::I16 => (value.round_ties_even() as i16).cast_unsigned().into(),
        Pixel::I32 => (value.round_ties_even() as i32).cast_unsigned().into(),
        Pixel::Bool => (value != 0.0).into(),
    }
}
