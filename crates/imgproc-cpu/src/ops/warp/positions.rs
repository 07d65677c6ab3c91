//! The source positions of blocks of output pixels, which are counted in row-major order.

use std::ops::Range;

use bytemuck::Zeroable;
use imgproc_plan::ops::warp::{
    GridScale, GridUnits, PositionSource, Projection, WarpPlan, project_point, read_matrix,
    resolve_matrix,
};

use crate::primitives::point::{BLOCK_LEN, Block, TapValues};
use crate::primitives::tensor::TensorView;

/// The `[ys, xs]` of a block. If it has fewer pixels, the other positions repeat the first.
pub(super) type Positions = [Block<f32>; 2];

/// The output coordinates `[ys, xs]` of `pixels`, in images of `width`.
#[inline(always)]
pub(super) fn get_pixel_coordinates(pixels: Range<usize>, width: usize) -> Positions {
    let (mut y, mut x) = (pixels.start / width, pixels.start % width);
    let [mut ys, mut xs] = [[y as f32; BLOCK_LEN], [x as f32; BLOCK_LEN]];
    let mut start = 0;
    while start < pixels.len() {
        let end = pixels.len().min(start + width - x);
        ys[start..end].fill(y as f32);
        for (offset, value) in xs[start..end].iter_mut().enumerate() {
            *value = (x as i32 + offset as i32) as f32;
        }
        (start, y, x) = (end, y + 1, 0);
    }
    [ys, xs]
}

/// Applies `matrix` to each of `positions`.
#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
pub(super) fn project_positions<S: macerator::Simd>(
    matrix: &Projection,
    is_perspective: bool,
    positions: &mut Positions,
) {
    let [ys, xs] = positions;
    for (y, x) in ys.iter_mut().zip(xs) {
        (*x, *y) = project_point(matrix, *x, *y, is_perspective);
    }
}

/// The coordinates of a plan. Matrices must be contiguous f32, and a grid may have any strides.
pub(super) struct Coordinates<'a> {
    tensor: Option<TensorView<'a>>,
    source: PositionSource,
    /// The conversion of a grid's values along the height and the width.
    pub scales: [GridScale; 2],
    pub set_count: usize,
    pub output_size: [usize; 2],
}

impl<'a> Coordinates<'a> {
    pub fn new(tensor: Option<TensorView<'a>>, plan: &WarpPlan, input_size: [usize; 2]) -> Self {
        let shape = tensor.map_or(&[1][..], |tensor| tensor.shape);
        let units = match plan.source {
            PositionSource::Grid(units) => units,
            _ => GridUnits::Pixels,
        };
        Self {
            tensor,
            source: plan.source,
            scales: input_size.map(|len| units.get_scale(len)),
            set_count: shape[0],
            output_size: plan.get_output_size(shape),
        }
    }

    /// The positions of coordinate set `set`.
    pub fn get_set(&self, set: usize) -> CoordinateSet<'_> {
        let mapping = match (self.source, self.tensor) {
            (PositionSource::HostMatrix { projection, is_perspective, .. }, _) => {
                Mapping::Matrix(read_matrix(&projection, 0, 3), is_perspective)
            }
            (PositionSource::DeviceMatrices { is_inverse, .. }, Some(tensor)) => {
                let matrix =
                    read_matrix(&tensor.as_elements()[tensor.offset..], set, tensor.shape[1]);
                Mapping::Matrix(resolve_matrix(&matrix, is_inverse), tensor.shape[1] == 3)
            }
            (_, grid) => {
                let grid = grid.expect("the plan of a grid has a tensor");
                let start = grid.offset as isize + set as isize * grid.strides[0];
                Mapping::Grid(grid, start, Box::new(TapValues::zeroed()))
            }
        };
        CoordinateSet { coordinates: self, mapping }
    }
}

enum Mapping<'a> {
    /// The matrix, and whether its last row is used.
    Matrix(Projection, bool),
    /// The grid, the index of the set in its buffer, and scratch memory.
    Grid(TensorView<'a>, isize, Box<TapValues>),
}

/// The coordinates that one group of images uses.
pub(super) struct CoordinateSet<'a> {
    coordinates: &'a Coordinates<'a>,
    mapping: Mapping<'a>,
}

impl CoordinateSet<'_> {
    /// The source positions of at most one block of `pixels`.
    pub fn get_positions(&mut self, pixels: Range<usize>) -> Positions {
        let mut positions = get_pixel_coordinates(pixels, self.coordinates.output_size[1]);
        match &mut self.mapping {
            Mapping::Matrix(matrix, is_perspective) => {
                project_positions(matrix, *is_perspective, &mut positions);
            }
            Mapping::Grid(grid, start, values) => {
                let ([ys, xs], strides) = (&positions, grid.strides);
                let x_offsets: Block<isize> = std::array::from_fn(|i| {
                    ys[i] as isize * strides[1] + xs[i] as isize * strides[2]
                });
                let offsets = [x_offsets.map(|offset| offset + strides[3]), x_offsets];
                let loaded = values.load(grid, *start, &offsets);
                for (axis, GridScale { shift, scale, offset }) in
                    self.coordinates.scales.into_iter().enumerate()
                {
                    positions[axis] = loaded[axis].map(|value| (value + shift) * scale + offset);
                }
            }
        }
        positions
    }
}
