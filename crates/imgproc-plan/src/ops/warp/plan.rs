//! The validated form of a warp, of grid sampling and of remapping.

use serde::{Deserialize, Serialize};

use super::options::{
    GridPadding, GridSampleOptions, RemapOptions, WarpFilter, WarpOptions, validate_warp_size,
};
use super::projection::{MATRIX_LEN, is_invertible, read_matrix, resolve_matrix, write_projection};
use crate::point::{NearestTie, SampleRule};
use crate::{Border, Error, Result};

/// The units of the positions in a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GridUnits {
    /// Pixels.
    Pixels,
    /// -1 and 1 are the outer edges of the image.
    NormalizedEdges,
    /// -1 and 1 are the centers of the outermost pixels.
    NormalizedCenters,
}

/// Converts a value of a grid to pixels along one axis: `(value + shift) * scale + offset`. With
/// that order of the operations, ties fall as in PyTorch.
#[derive(Clone, Copy, Debug)]
pub struct GridScale {
    /// The addend of the value.
    pub shift: f32,
    /// The number of pixels in one unit of the grid.
    pub scale: f32,
    /// The addend of the product.
    pub offset: f32,
}

impl GridUnits {
    /// The conversion for an axis of `len` pixels.
    pub fn get_scale(self, len: usize) -> GridScale {
        let (shift, scale, offset) = match self {
            Self::Pixels => (0.0, 1.0, 0.0),
            Self::NormalizedEdges => (1.0, len as f32 / 2.0, -0.5),
            Self::NormalizedCenters => (1.0, (len - 1) as f32 / 2.0, 0.0),
        };
        GridScale { shift, scale, offset }
    }
}

/// What gives the source position of each output pixel.
///
/// A tensor of coordinates has `S` *coordinate sets* along its first axis. The images are divided
/// into `S` runs of equal length, and each run uses one set.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum PositionSource {
    /// A tensor `[S, h, w, 2]` of positions.
    Grid(GridUnits),
    /// A contiguous f32 tensor `[S, 2, 3]` or `[S, 3, 3]` of matrices.
    DeviceMatrices {
        /// The height and width of the output.
        size: [usize; 2],
        /// Whether the matrices map the output to the input.
        is_inverse: bool,
    },
    /// One matrix, and no tensor.
    HostMatrix {
        /// The height and width of the output.
        size: [usize; 2],
        /// The rows of the matrix that maps the output to the input.
        projection: [f32; MATRIX_LEN],
        /// Whether the last row is used.
        is_perspective: bool,
    },
}

/// A validated warp, grid sampling or remapping.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct WarpPlan {
    /// The interpolation filter.
    pub filter: WarpFilter,
    /// The border mode, and the ties of the nearest filter.
    pub rule: SampleRule,
    /// The value of a constant border and of invalid positions, which the images' dtype can hold.
    pub fill: f64,
    /// What gives the source positions.
    pub source: PositionSource,
}

impl WarpPlan {
    /// Checks a decoded plan for a tensor of coordinates with `coordinate_shape`, which is empty if
    /// there is none. Returns the number of coordinate sets.
    pub fn validate(&self, coordinate_shape: &[usize]) -> Result<usize> {
        self.rule.validate()?;
        let set_count = match (self.source, coordinate_shape) {
            (PositionSource::HostMatrix { .. }, []) => 1,
            (PositionSource::DeviceMatrices { .. }, &[count, 2 | 3, 3])
            | (PositionSource::Grid(_), &[count, _, _, 2]) => count,
            (source, shape) => {
                let (shape, allowed) = (format_args!("{shape:?}"), format!("that of {source:?}"));
                return Err(Error::new("the shape of the coordinates", shape, allowed));
            }
        };
        validate_warp_size("the size of the output", self.get_output_size(coordinate_shape))?;
        Ok(set_count)
    }

    /// The height and width of the output, given the shape of the tensor of coordinates.
    pub fn get_output_size(&self, coordinate_shape: &[usize]) -> [usize; 2] {
        match self.source {
            PositionSource::Grid(_) => [coordinate_shape[1], coordinate_shape[2]],
            PositionSource::DeviceMatrices { size, .. }
            | PositionSource::HostMatrix { size, .. } => size,
        }
    }
}

/// The constant of `border`, which is zero for the other modes.
pub(super) fn validate_border(border: Border) -> Result<f64> {
    match border {
        Border::Ignore => {
            let allowed = "Constant, Replicate, Reflect, Reflect101 or Wrap";
            Err(Error::new("`border`", "Ignore", allowed))
        }
        Border::Constant(value) => Ok(value),
        _ => Ok(0.0),
    }
}

impl WarpOptions {
    /// Validates the options for images of `input_size`, and matrices of `row_count` rows. The
    /// matrices are on the device, unless `host_matrix` has the rows of one.
    pub fn plan(
        &self,
        input_size: [usize; 2],
        row_count: usize,
        host_matrix: Option<&[f64]>,
    ) -> Result<WarpPlan> {
        let (size, is_inverse) = (self.size.unwrap_or(input_size), self.inverse);
        validate_warp_size("`size`", size)?;
        let is_perspective = row_count == 3;
        let source = match host_matrix {
            None => PositionSource::DeviceMatrices { size, is_inverse },
            Some(values) => {
                let narrowed: Vec<_> = values.iter().map(|&value| value as f32).collect();
                let matrix = &read_matrix(&narrowed, 0, row_count);
                if !is_invertible(matrix) {
                    let rows = format_args!("{:?}", values.as_chunks::<3>().0);
                    return Err(Error::new("`matrix`", rows, "finite and not singular in f32"));
                }
                let mut projection = [0.0; MATRIX_LEN];
                write_projection(&resolve_matrix(matrix, is_inverse), &mut projection, 0);
                PositionSource::HostMatrix { size, projection, is_perspective }
            }
        };
        let rule = SampleRule::new(self.border, NearestTie::Even);
        let fill = validate_border(self.border)?;
        Ok(WarpPlan { filter: self.filter, rule, fill, source })
    }
}

impl RemapOptions {
    /// Validates the options.
    pub fn plan(&self) -> Result<WarpPlan> {
        Ok(WarpPlan {
            filter: self.filter,
            rule: SampleRule::new(self.border, NearestTie::Even),
            fill: validate_border(self.border)?,
            source: PositionSource::Grid(GridUnits::Pixels),
        })
    }
}

impl GridSampleOptions {
    /// The plan for images and grids of any size.
    pub fn plan(&self) -> WarpPlan {
        // PyTorch reflects a position before it rounds it.
        let rule = match (self.padding, self.align_corners) {
            (GridPadding::Zeros, _) => SampleRule::new(Border::Constant(0.0), NearestTie::Even),
            (GridPadding::Border, _) => SampleRule::new(Border::Replicate, NearestTie::Even),
            (GridPadding::Reflection, true) => {
                SampleRule::new(Border::Reflect101, NearestTie::Even)
            }
            (GridPadding::Reflection, false) => {
                SampleRule::new(Border::Reflect, NearestTie::EvenSource)
            }
        };
        let units = match self.align_corners {
            true => GridUnits::NormalizedCenters,
            false => GridUnits::NormalizedEdges,
        };
        WarpPlan { filter: self.filter, rule, fill: 0.0, source: PositionSource::Grid(units) }
    }
}
