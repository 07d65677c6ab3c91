//! The source position of each output pixel: from a matrix, or from a grid.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::FastDivmod;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::warp::{
    GridScale, GridUnits, MATRIX_LEN, PositionSource, Projection, Triple, WarpPlan, project_point,
};
use imgproc_plan::point::SampleRule;

use super::matrices::resolve_matrices;
use crate::device::KernelClient;
use crate::device::launch::bind_buffer;
use crate::device::types::F32;
use crate::primitives::point::{Footprint, bind_sample_rule};

/// How a kernel gets its source positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PositionKind {
    /// It applies a matrix of two rows.
    Affine,
    /// It applies a matrix of three rows.
    Perspective,
    /// It loads them.
    Grid,
}

impl PositionKind {
    /// The kind for `plan` and its tensor of `coordinates`.
    pub(super) fn new(plan: &WarpPlan, coordinates: Option<&TensorHandle>) -> Self {
        match (plan.source, coordinates.map(|tensor| tensor.shape()[1])) {
            (PositionSource::Grid(_), _) => Self::Grid,
            (PositionSource::HostMatrix { is_perspective: true, .. }, _) | (_, Some(3)) => {
                Self::Perspective
            }
            _ => Self::Affine,
        }
    }
}

/// The coordinates of a plan, ready for a launch.
pub(super) struct Coordinates {
    /// A grid, or matrices from the output to the input. For a matrix on the host it is not read.
    buffer: Handle,
    /// The type of the values of `buffer`.
    pub elem: ElemType,
    /// The strides of a grid.
    strides: [usize; 4],
    plan: WarpPlan,
    pub kind: PositionKind,
    pub set_count: usize,
    /// The height and width of the output.
    pub output_size: [usize; 2],
}

impl Coordinates {
    /// Matrices on the device take one small launch, which inverts and validates them.
    pub fn new(client: &KernelClient, tensor: Option<TensorHandle>, plan: &WarpPlan) -> Self {
        let kind = PositionKind::new(plan, tensor.as_ref());
        let shape = tensor.as_ref().map_or(vec![1], |tensor| tensor.shape().to_vec());
        let (buffer, elem, strides) = match (plan.source, tensor) {
            (PositionSource::DeviceMatrices { is_inverse, .. }, Some(matrices)) => {
                (resolve_matrices(client, &matrices, is_inverse).handle, F32, [0; 4])
            }
            (_, Some(grid)) => {
                let strides = std::array::from_fn(|axis| grid.strides()[axis]);
                (grid.handle, grid.dtype, strides)
            }
            (_, None) => (client.empty(F32.size()), F32, [0; 4]),
        };
        let output_size = plan.get_output_size(&shape);
        Self { buffer, elem, strides, plan: *plan, kind, set_count: shape[0], output_size }
    }

    /// The number of values in the buffer.
    pub fn buffer_len(&self) -> usize {
        self.buffer.size_in_used() as usize / self.elem.size()
    }

    pub fn bind_buffer(&self) -> BufferArg {
        bind_buffer(&self.buffer, self.elem.size())
    }

    /// The kernel argument for images of `input_size`, of which `groups_per_set` consecutive groups
    /// use one coordinate set.
    pub fn bind_sampler(&self, input_size: [usize; 2], groups_per_set: usize) -> SamplerLaunch {
        let (units, projection) = match self.plan.source {
            PositionSource::Grid(units) => (units, None),
            PositionSource::HostMatrix { projection, .. } => (GridUnits::Pixels, Some(projection)),
            PositionSource::DeviceMatrices { .. } => (GridUnits::Pixels, None),
        };
        let mut host_matrix = SequenceArg::new();
        projection.unwrap_or_default().into_iter().for_each(|value| host_matrix.push(value));
        let [vertical, horizontal] = input_size.map(|len| units.get_scale(len));
        let GridScale { shift: grid_shift, offset: grid_offset, .. } = vertical;
        let [set_stride, row_stride, column_stride, component_stride] = self.strides;
        SamplerLaunch {
            groups_per_set,
            host_matrix,
            has_host_matrix: projection.is_some().into(),
            set_stride,
            row_stride,
            column_stride,
            component_stride,
            grid_shift,
            grid_offset,
            grid_scale_x: horizontal.scale,
            grid_scale_y: vertical.scale,
            rule: bind_sample_rule(self.plan.rule),
            height: input_size[0] as u32,
            width: input_size[1] as u32,
            fill: self.plan.fill as f32,
        }
    }
}

/// What a kernel needs to find the taps of an output pixel, besides the buffer of coordinates.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Sampler {
    groups_per_set: FastDivmod<usize>,
    host_matrix: Sequence<f32>,
    has_host_matrix: u32,
    set_stride: usize,
    row_stride: usize,
    column_stride: usize,
    component_stride: usize,
    grid_shift: f32,
    grid_offset: f32,
    pub grid_scale_x: f32,
    pub grid_scale_y: f32,
    pub rule: SampleRule,
    /// The height of the input.
    pub height: u32,
    /// The width of the input.
    pub width: u32,
    pub fill: f32,
}

#[cube]
impl Sampler {
    /// The taps at `(x, y)`.
    pub fn get_footprint(&self, x: f32, y: f32, #[comptime] tap_count: usize) -> Footprint {
        Footprint::new(x, y, self.height, self.width, &self.rule, tap_count)
    }
}

/// The coordinates that one group uses.
#[derive(CubeType)]
pub(super) struct CoordinateSet {
    matrix: Projection,
    grid_start: usize,
}

#[cube]
pub(super) fn load_coordinate_set<G: Float>(
    coordinates: &[G],
    sampler: &Sampler,
    group: usize,
    #[comptime] kind: PositionKind,
) -> CoordinateSet {
    let set = sampler.groups_per_set.div(group);
    let mut values = Array::<f32>::new(MATRIX_LEN);
    #[unroll]
    for i in 0..MATRIX_LEN {
        values[i] = sampler.host_matrix[i];
    }
    if comptime!(kind != PositionKind::Grid) {
        load_device_matrix::<G>(coordinates, sampler, set, &mut values);
    }
    CoordinateSet {
        matrix: Projection {
            x: Triple { x: values[0], y: values[1], w: values[2] },
            y: Triple { x: values[3], y: values[4], w: values[5] },
            w: Triple { x: values[6], y: values[7], w: values[8] },
        },
        grid_start: set * sampler.set_stride,
    }
}

#[cube]
fn load_device_matrix<G: Float>(
    coordinates: &[G],
    sampler: &Sampler,
    set: usize,
    values: &mut Array<f32>,
) {
    if sampler.has_host_matrix == 0 {
        #[unroll]
        for i in 0..MATRIX_LEN {
            values[i] = f32::cast_from(coordinates[set * MATRIX_LEN + i]);
        }
    }
}

/// The source position `(x, y)` of a pixel, which must be within the output.
#[cube]
pub(super) fn get_position<G: Float>(
    coordinates: &[G],
    sampler: &Sampler,
    set: &CoordinateSet,
    row: u32,
    column: u32,
    #[comptime] kind: PositionKind,
) -> (f32, f32) {
    if comptime!(kind == PositionKind::Grid) {
        let index = set.grid_start
            + row as usize * sampler.row_stride
            + column as usize * sampler.column_stride;
        let x = f32::cast_from(coordinates[index]) + sampler.grid_shift;
        let y = f32::cast_from(coordinates[index + sampler.component_stride]) + sampler.grid_shift;
        (
            x * sampler.grid_scale_x + sampler.grid_offset,
            y * sampler.grid_scale_y + sampler.grid_offset,
        )
    } else {
        let is_perspective = comptime!(kind == PositionKind::Perspective);
        project_point(&set.matrix, column as f32, row as f32, is_perspective)
    }
}

/// Whether `0 <= position < limit`, as one comparison of the bits. It is false for -0 and for NaN.
#[cube]
pub(super) fn is_below(position: f32, limit: f32) -> bool {
    u32::reinterpret(position) < u32::reinterpret(limit)
}
