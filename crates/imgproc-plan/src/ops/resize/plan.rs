//! The validated resize that devices execute.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::axis::{Axis, MAX_BLUR_RADIUS};
use super::convolution::Convolution;
use super::filter_kernel::FilterKernel;
use super::modes::Rounding;
use super::steps::Step;
use crate::{Error, Result, Taps, Weight, validate_equal, validate_size};

/// A validated resize of images of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ResizePlan {
    pub(crate) axes: [Axis; 2],
    pub(crate) rounding: Rounding,
    pub(super) fill_bits: u64,
    pub(super) is_transposed: bool,
}

/// This allows bicubic shrinking by 88 times on both axes.
const MAX_FOOTPRINT: usize = 1 << 17;

pub(crate) fn validate_footprint(
    window: [usize; 2],
    source_size: [usize; 2],
    output_size: [usize; 2],
) -> Result<()> {
    // Kernels read blocks of 4 × 4 pixels.
    let footprint = (window[0] + 4) * (window[1] + 4);
    if footprint > MAX_FOOTPRINT {
        let value = format_args!("{footprint} for {source_size:?} to {output_size:?}");
        let allowed = format_args!("at most {MAX_FOOTPRINT}; shrink the image with `Resize` first");
        return Err(Error::new("the number of source pixels for one output", value, allowed));
    }
    Ok(())
}

impl ResizePlan {
    /// A Gaussian blur of floats, with a σ and a radius for each axis.
    pub fn blur(size: [usize; 2], axes: [(f64, usize); 2]) -> Result<Self> {
        validate_size("the size of `images`", size)?;
        let create_axis = |axis: usize| match axes[axis] {
            (sigma, _) if !(sigma >= 0.0 && sigma.is_finite()) => {
                Err(Error::new("`sigma`", sigma, "finite, and not negative"))
            }
            (_, radius) if radius > MAX_BLUR_RADIUS => {
                Err(Error::new("`radius`", radius, format_args!("at most {MAX_BLUR_RADIUS}")))
            }
            (0.0, _) | (_, 0) => Ok(Axis::identity(size[axis])),
            (sigma, radius) => {
                let kernel =
                    FilterKernel::Gaussian { sigma_bits: sigma.to_bits(), radius: radius as u16 };
                Ok(Axis { kernel, excludes_outside: true, ..Axis::identity(size[axis]) })
            }
        };
        Ok(Self { axes: [create_axis(0)?, create_axis(1)?], ..Self::identity(size) })
    }

    /// The plan that copies images of `size`.
    pub fn identity(size: [usize; 2]) -> Self {
        let axes = size.map(Axis::identity);
        Self { axes, rounding: Rounding::Never, fill_bits: 0, is_transposed: false }
    }

    /// Checks a decoded plan for images of `size`.
    pub fn validate(&self, size: [usize; 2]) -> Result<()> {
        self.axes.iter().try_for_each(Axis::validate)?;
        validate_equal("the size of `images`", size, self.source_size())
    }

    /// The size of the input.
    pub fn source_size(&self) -> [usize; 2] {
        self.axes.map(|axis| if self.is_transposed { axis.output_len } else { axis.source_len })
    }

    /// The size of the output.
    pub fn output_size(&self) -> [usize; 2] {
        self.axes.map(|axis| if self.is_transposed { axis.source_len } else { axis.output_len })
    }

    /// Builds the weight tables, with long windows split. Callers cache them.
    pub fn build_steps(&self) -> Vec<Step> {
        self.build_steps_for_rows(0..self.output_size()[0])
    }

    /// [`build_steps`](Self::build_steps) for only the rows `output_rows` of the output.
    pub fn build_steps_for_rows(&self, output_rows: Range<usize>) -> Vec<Step> {
        let [rows, columns] = self.build_taps();
        Step { rows: rows.select_outputs(output_rows), columns, rounding: self.rounding }
            .split_long_windows()
    }

    /// The radius along each axis, if this is a blur or its gradient. It builds no table.
    pub fn get_blur_radii(&self) -> Option<[usize; 2]> {
        let [rows, columns] = self.axes.map(|axis| axis.get_blur());
        Some([rows?.1, columns?.1])
    }

    /// Builds the vertical and the horizontal convolution, if this is a blur or its gradient.
    pub fn build_convolutions(&self) -> Option<[Convolution; 2]> {
        let [rows, columns] = self.axes.map(|axis| {
            axis.get_blur()
                .map(|(sigma, radius)| Convolution::gaussian(sigma, radius, axis.source_len))
        });
        Some([rows?, columns?])
    }

    /// Whether this is the plan of a backward pass.
    pub fn is_gradient(&self) -> bool {
        self.is_transposed
    }

    /// Builds the vertical and the horizontal table, without splitting long windows.
    pub fn build_taps(&self) -> [Taps; 2] {
        self.build_typed_taps()
    }

    /// Builds f64 tables whose two-dimensional windows are small or have one axis. Callers cache
    /// them.
    pub fn build_f64_steps(&self) -> Vec<Step<f64>> {
        let [rows, columns] = self.build_typed_taps();
        let steps = Step { rows, columns, rounding: self.rounding }.split_long_windows();
        steps.into_iter().flat_map(Step::separate_axes).collect()
    }

    fn build_typed_taps<W: Weight>(&self) -> [Taps<W>; 2] {
        self.axes.map(|axis| {
            if self.is_transposed { axis.build_taps::<W>().transposed() } else { axis.build_taps() }
        })
    }

    /// The same plan, but ties follow exact arithmetic instead of a library's rounding errors.
    pub(crate) fn with_exact_ties(self) -> Self {
        Self { axes: self.axes.map(|axis| Axis { tie_rule: None, ..axis }), ..self }
    }

    /// The plan for only the rows and columns of `outputs`. It must have exact ties.
    pub(crate) fn select_outputs(mut self, outputs: [Range<usize>; 2]) -> Self {
        for (axis, outputs) in self.axes.iter_mut().zip(outputs) {
            axis.origin += outputs.start as i128 * axis.step;
            axis.output_len = outputs.len();
        }
        self
    }

    /// Builds the tables for a `canvas` on which the top left corner of the output is at `offset`.
    pub(crate) fn get_canvas_step(&self, canvas: [usize; 2], offset: [isize; 2]) -> Step {
        let [rows, columns] =
            [0, 1].map(|axis| self.axes[axis].build_canvas_taps(canvas[axis], offset[axis]));
        Step { rows, columns, rounding: self.rounding }
    }

    /// An upper bound on the window length of each axis in the forward pass. It builds no table.
    pub fn get_max_window_size(&self) -> [usize; 2] {
        self.axes.map(|axis| axis.get_max_window_len())
    }

    /// Rejects windows that are too large for a kernel that sums each of them in one thread.
    pub fn validate_footprint(&self) -> Result<()> {
        validate_footprint(
            self.axes.map(|axis| axis.get_footprint_len()),
            self.source_size(),
            self.output_size(),
        )
    }

    /// The value of outputs whose window is empty.
    pub fn fill(&self) -> f32 {
        self.fill_f64() as f32
    }

    /// [`fill`](Self::fill) for f64 images.
    pub fn fill_f64(&self) -> f64 {
        f64::from_bits(self.fill_bits)
    }

    /// The plan of the backward pass, from the gradient of the output to that of the input.
    pub fn gradient(&self) -> Self {
        Self { is_transposed: !self.is_transposed, fill_bits: 0, ..*self }
    }

    /// Two plans to run in sequence, if Pillow 12 runs the vertical pass first: on an integer image
    /// whose height shrinks and is over 100 times its width.
    pub fn split_vertical_first(&self) -> Option<[Self; 2]> {
        let [rows, columns] = self.axes;
        let applies = self.rounding == Rounding::EachPass
            && !rows.extrapolates
            && rows.output_len < rows.source_len
            && rows.source_len > 100 * columns.source_len;
        applies.then(|| {
            [[rows, Axis::identity(columns.source_len)], [Axis::identity(rows.output_len), columns]]
                .map(|axes| Self { axes, ..*self })
        })
    }
}
