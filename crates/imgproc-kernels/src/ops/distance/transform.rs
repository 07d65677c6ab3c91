//! The sequence of passes of a distance transform, and the kernel of the first.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::distance::{DistancePlan, INFINITE_COST};

use super::columns::{CostImage, run_column_pass};
use super::rows::{NO_SITE, create_row_records, get_row_distances};
use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type_for_lens};
use crate::device::types::{F32, I32, Record};
use crate::primitives::bitmask::WORD_LEN;
use crate::primitives::quads::{ItemGrid, QUAD_LEN, Slices, bind_grid};

const UNITS_PER_CUBE: usize = 256;

/// The f32 distances of `input`, which has 8-bit or 32-bit values, and the i32 indices of the
/// nearest sites if `plan.has_indices`. Both have its shape.
pub fn compute_distances(
    client: &KernelClient,
    input: TensorHandle,
    plan: &DistancePlan,
) -> (TensorHandle, Option<TensorHandle>) {
    let input = Slices::new(input);
    let [depth, height, width] = plan.batch.size;
    let padded_size = [depth, height, width.next_multiple_of(QUAD_LEN)];
    let mut image = run_row_pass(client, &input, plan);
    for axis in (plan.last_axis()..2).rev() {
        let block_count = plan.batch.image_count * padded_size[..axis].iter().product::<usize>();
        let shape = [block_count, padded_size[axis], padded_size[axis + 1..].iter().product()];
        image =
            run_column_pass(client, image, shape, plan.get_scale(axis), axis == plan.last_axis());
    }
    let shape = input.0.tensor.shape();
    let strides = input.0.layout.to_dense([height, width], padded_size[2]).get_strides(shape);
    let wrap = |handle, elem| TensorHandle::new(handle, shape.clone(), strides.clone(), elem);
    (wrap(image.costs, F32), image.indices.map(|indices| wrap(indices, I32)))
}

fn run_row_pass(client: &KernelClient, input: &Slices, plan: &DistancePlan) -> CostImage {
    let [depth, height, width] = plan.batch.size;
    let records = create_row_records(client, input, plan.sites, width);
    let shape = [plan.batch.image_count, depth * height, width.div_ceil(QUAD_LEN)];
    let quad_count: usize = shape.iter().product();
    let output = CostImage::allocate(client, QUAD_LEN * quad_count, plan.has_indices);
    let (cube_count, cube_dim) =
        get_launch_size(client, quad_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    write_row_costs_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([QUAD_LEN * quad_count]),
        RowCostParamsLaunch {
            records: bind_buffer(&records, 4),
            grid: bind_grid(shape),
            rows_per_image: depth * height,
            width,
            scale: plan.get_scale(2),
            has_indices: plan.has_indices,
        },
        bind_buffer(&output.costs, 4),
        output.bind_output_indices(client),
    );
    output
}

#[derive(CubeType, CubeLaunch)]
struct RowCostParams {
    records: Box<[Record]>,
    /// The quads of each row of each image.
    grid: ItemGrid,
    rows_per_image: usize,
    width: usize,
    scale: f32,
    #[cube(comptime)]
    has_indices: bool,
}

/// Each unit writes the costs of one quad, from the row record of its word.
#[cube(launch, address_type = "dynamic")]
fn write_row_costs_kernel(
    params: &RowCostParams,
    costs: &mut [Vector<f32, Const<4>>],
    indices: &mut [Record],
) {
    if ABSOLUTE_POS >= params.grid.item_count {
        terminate!();
    }
    let (image_index, row, quad_column) = params.grid.get_coordinates(ABSOLUTE_POS);
    let x = quad_column * QUAD_LEN;
    let row_start = (image_index * params.rows_per_image + row) * params.width.div_ceil(WORD_LEN);
    let record = params.records[row_start + x / WORD_LEN];
    let mut quad_costs = Vector::<f32, Const<4>>::new(0.0f32);
    let mut quad_indices = Vector::<u32, Const<4>>::new(0u32);
    #[unroll]
    for i in 0..QUAD_LEN {
        let (left, right) = get_row_distances(record, (x % WORD_LEN + i) as u32);
        let (distance, has_site) = (f32::cast_from(min(left, right)), min(left, right) < NO_SITE);
        quad_costs.insert(i, select(has_site, distance * distance * params.scale, INFINITE_COST));
        if comptime!(params.has_indices) {
            let index = (row * params.width + x + i) as u32;
            let nearest = select(left <= right, index - left, index + right);
            quad_indices.insert(i, select(has_site, nearest, 0xffff_ffffu32));
        }
    }
    costs[ABSOLUTE_POS] = quad_costs;
    if comptime!(params.has_indices) {
        indices[ABSOLUTE_POS] = quad_indices;
    }
}
