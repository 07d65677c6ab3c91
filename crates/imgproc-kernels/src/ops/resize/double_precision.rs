//! The kernel for f64 images, with f64 weights and sums.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::Taps;
use imgproc_plan::ops::resize::{ResizePlan, Step};

use super::tables::{TableHandles, Tables};
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type};
use crate::device::types::F64;
use crate::device::{KernelClient, TableUploader, get_tables};
use crate::primitives::image::Image;
use crate::primitives::view::{DenseShape, View, bind_dense_shape, bind_view};

const UNITS_PER_CUBE: usize = 256;

/// Resizes the last two axes of `input`, with one launch for each step of the plan.
pub fn resize_f64(client: &KernelClient, input: TensorHandle, plan: &ResizePlan) -> TensorHandle {
    let passes = get_tables(client, *plan, |uploader| {
        let upload_step = |step: &Step<f64>| {
            (
                step.output_size(),
                [&step.rows, &step.columns].map(|taps| upload_axis(uploader, taps)),
            )
        };
        plan.build_f64_steps().iter().map(upload_step).collect::<Vec<_>>()
    });
    let mut image = Image::new(input);
    assert_eq!([image.layout.rows.len, image.layout.columns.len], plan.source_size());
    for (size, [vertical, horizontal]) in passes.iter() {
        let output = image.empty_like(client, *size, F64, 1);
        let cube_count = output.tensor.shape().num_elements().div_ceil(UNITS_PER_CUBE);
        let (cube_count, cube_dim) = get_launch_size(client, cube_count, UNITS_PER_CUBE);
        direct_sum_kernel::launch(
            client,
            cube_count,
            cube_dim,
            select_address_type(&image.tensor, &output.tensor),
            DirectSumParamsLaunch {
                input: bind_buffer(&image.tensor.handle, F64.size()),
                view: bind_view(&image.layout.to_planar()),
                vertical: vertical.bind_f64(),
                horizontal: horizontal.bind_f64(),
                shape: bind_dense_shape(&output.layout),
                fill: plan.fill_f64(),
            },
            bind_buffer(&output.tensor.handle, F64.size()),
        );
        image = output;
    }
    image.tensor
}

/// The first table has a record `[first sample, length, first weight, 0]` for each entry, and the
/// second has the weights.
fn upload_axis(uploader: &mut TableUploader, taps: &Taps<f64>) -> TableHandles {
    // A buffer must not be empty, although every window may be.
    let (mut records, mut weights) = (Vec::new(), vec![0.0]);
    for window in taps.entries() {
        records
            .push([window.first, window.weights.len(), weights.len(), 0].map(|field| field as u32));
        weights.extend_from_slice(window.weights);
    }
    TableHandles::upload(uploader, &records, &weights, taps)
}

#[derive(CubeType, CubeLaunch)]
struct DirectSumParams {
    input: Box<[f64]>,
    view: View,
    vertical: Tables<f64>,
    horizontal: Tables<f64>,
    shape: DenseShape,
    fill: f64,
}

/// The first sample, the length and the first weight of the window of output `index`.
#[cube]
fn load_window(tables: &Tables<f64>, index: usize) -> (usize, usize, usize) {
    let (entry, sample_offset) = tables.entries.find_entry(index);
    let record = tables.rows[entry];
    (
        record.extract(0usize) as usize + sample_offset,
        record.extract(1usize) as usize,
        record.extract(2usize) as usize,
    )
}

/// Each unit sums the window of one output value. It skips zero weights, which would turn an
/// infinity into a NaN.
#[cube(launch, address_type = "dynamic")]
fn direct_sum_kernel(params: &DirectSumParams, output: &mut [f64]) {
    if ABSOLUTE_POS >= params.shape.value_count {
        terminate!();
    }
    let (image_index, y, x) = params.shape.get_coordinates();
    let (top, height, first_vertical_weight) = load_window(&params.vertical, y);
    let (left, width, first_horizontal_weight) = load_window(&params.horizontal, x);
    let start = params.view.get_image_offset(image_index) + left * params.view.column_stride;
    let mut sum = 0f64;
    for row in 0..height {
        let row_weight = params.vertical.columns[first_vertical_weight + row];
        let row_start = start + (top + row) * params.view.row_stride;
        let mut row_sum = 0f64;
        for column in 0..width {
            let weight = params.horizontal.columns[first_horizontal_weight + column];
            let value = params.input[row_start + column * params.view.column_stride];
            row_sum = select(weight == 0f64, row_sum, row_sum + weight * value);
        }
        sum = select(row_weight == 0f64, sum, sum + row_weight * row_sum);
    }
    output[ABSOLUTE_POS] = select(height == 0 || width == 0, params.fill, sum);
}
