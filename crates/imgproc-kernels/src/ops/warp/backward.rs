//! The gradients of a warp. All tensors are contiguous, except a grid.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::warp::WarpPlan;
use imgproc_plan::point::{compute_tap_derivative, has_source};
use imgproc_plan::with_size;

use super::fixed_point::{FixedPointSums, add_term, get_elementwise_size, get_term_scale};
use super::positions::{Coordinates, PositionKind, Sampler, get_position, load_coordinate_set};
use crate::device::KernelClient;
use crate::device::launch::{
    allocate_tensor, bind_buffer, get_buffer_len, select_address_type_for_lens,
};
use crate::device::types::F32;
use crate::primitives::math::is_finite;
use crate::primitives::point::{AxisTaps, Footprint};

/// The number of images for which a unit adds terms. More would share its taps, but leave small
/// outputs with too few units.
const MAX_SCATTERED_IMAGES: usize = 8;

/// The number of images whose terms a unit sums. Each such run needs a partial sum in memory.
const MAX_SUMMED_IMAGES: usize = 64;

/// A unit has one output pixel, in one *run* of consecutive images of one coordinate set.
#[derive(CubeType, CubeLaunch)]
struct BackwardParams {
    output_width: FastDivmod<usize>,
    output_height: FastDivmod<usize>,
    runs_per_set: FastDivmod<usize>,
    run_len: usize,
    images_per_set: usize,
    set_count: usize,
    output_area: usize,
    input_area: usize,
}

/// The work of one unit.
#[derive(CubeType)]
struct BackwardItem {
    footprint: Footprint,
    first_image: usize,
    end_image: usize,
    /// The index of the pixel in its output image.
    pixel: usize,
    is_active: bool,
}

/// The kernel argument for runs of `run_len` images, and the number of runs in a set.
fn bind_params(
    gradient: &TensorHandle,
    coordinates: &Coordinates,
    [input_height, input_width]: [usize; 2],
    run_len: usize,
) -> (BackwardParamsLaunch, usize) {
    let ([output_height, output_width], set_count) =
        (coordinates.output_size, coordinates.set_count);
    let output_area = output_height * output_width;
    let images_per_set = gradient.shape().num_elements() / output_area / set_count;
    let runs_per_set = images_per_set.div_ceil(run_len);
    let params = BackwardParamsLaunch {
        output_width,
        output_height,
        runs_per_set,
        run_len,
        images_per_set,
        set_count,
        output_area,
        input_area: input_height * input_width,
    };
    (params, runs_per_set)
}

#[cube]
fn locate_item<G: Float>(
    coordinates: &[G],
    sampler: &Sampler,
    params: &BackwardParams,
    #[comptime] kind: PositionKind,
    #[comptime] tap_count: usize,
) -> BackwardItem {
    let (outer_index, column) = params.output_width.div_mod(ABSOLUTE_POS);
    let (run_index, row) = params.output_height.div_mod(outer_index);
    let (set_index, run) = params.runs_per_set.div_mod(run_index);
    let set =
        load_coordinate_set::<G>(coordinates, sampler, min(set_index, params.set_count - 1), kind);
    let (x, y) = get_position::<G>(coordinates, sampler, &set, row as u32, column as u32, kind);
    let set_start = set_index * params.images_per_set;
    BackwardItem {
        footprint: sampler.get_footprint(x, y, tap_count),
        first_image: set_start + run * params.run_len,
        end_image: set_start + min((run + 1) * params.run_len, params.images_per_set),
        pixel: ABSOLUTE_POS - run_index * params.output_area,
        is_active: set_index < params.set_count,
    }
}

/// The index of a tap in a contiguous image of `width`.
#[cube]
pub(super) fn get_dense_offset(
    footprint: &Footprint,
    width: u32,
    #[comptime] row: usize,
    #[comptime] column: usize,
) -> usize {
    footprint.rows.indices[row] as usize * width as usize
        + footprint.columns.indices[column] as usize
}

/// The gradient for images of `input_size`, given the `gradient` for their warp.
pub fn compute_image_gradient(
    client: &KernelClient,
    gradient: &TensorHandle,
    coordinates: Option<TensorHandle>,
    plan: &WarpPlan,
    input_size: [usize; 2],
) -> TensorHandle {
    let coordinates = &Coordinates::new(client, coordinates, plan);
    let sums =
        FixedPointSums::new(client, with_size(gradient.shape(), input_size).into(), gradient);
    let (params, runs_per_set) =
        bind_params(gradient, coordinates, input_size, MAX_SCATTERED_IMAGES);
    let output_area: usize = coordinates.output_size.iter().product();
    let (cube_count, cube_dim) =
        get_elementwise_size(client, coordinates.set_count * runs_per_set * output_area);
    let lens = [get_buffer_len(gradient), sums.word_count(), coordinates.buffer_len()];
    scatter_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens(lens),
        bind_buffer(&gradient.handle, gradient.dtype.size()),
        coordinates.bind_buffer(),
        sums.bind(),
        coordinates.bind_sampler(input_size, 1),
        params,
        coordinates.kind,
        plan.filter.tap_count(),
        [gradient.dtype, coordinates.elem],
    );
    sums.into_tensor(client, gradient.dtype)
}

/// The transpose of interpolation: a unit adds the gradient of its pixel, times the weight of each
/// tap, to the sum of that tap.
#[cube(launch, address_type = "dynamic")]
fn scatter_kernel<F: Float, G: Float>(
    gradient: &[F],
    coordinates: &[G],
    sums: &mut [Atomic<u32>],
    sampler: &Sampler,
    params: &BackwardParams,
    #[comptime] kind: PositionKind,
    #[comptime] tap_count: usize,
    #[define(F, G)] _types: [ElemType; 2],
) {
    let item = locate_item::<G>(coordinates, sampler, params, kind, tap_count);
    let footprint = &item.footprint;
    if item.is_active && footprint.is_covered() {
        let scale =
            get_term_scale(sums, params.set_count * params.images_per_set * params.input_area);
        for image in item.first_image..item.end_image {
            let value = f32::cast_from(gradient[image * params.output_area + item.pixel]) * scale;
            #[unroll]
            for row in 0..tap_count {
                #[unroll]
                for column in 0..tap_count {
                    let offset = get_dense_offset(footprint, sampler.width, row, column);
                    let term = value * footprint.get_weight(row, column);
                    add_term(sums, image * params.input_area + offset, term);
                }
            }
        }
    }
}

/// Partial sums of the gradient for `grid`, given the `gradient` for the warp of `images`. They are
/// f32 of shape `[S, P, h × w × 2]`, and the gradient is their sum over `P`.
pub fn compute_grid_gradient(
    client: &KernelClient,
    gradient: &TensorHandle,
    images: &TensorHandle,
    grid: TensorHandle,
    plan: &WarpPlan,
) -> TensorHandle {
    let coordinates = &Coordinates::new(client, Some(grid), plan);
    let input_size = *images.shape().last_chunk().expect("an image has two axes");
    let (params, runs_per_set) = bind_params(gradient, coordinates, input_size, MAX_SUMMED_IMAGES);
    let output_area: usize = coordinates.output_size.iter().product();
    let shape = [coordinates.set_count, runs_per_set, 2 * output_area];
    let partials = allocate_tensor(client, shape, F32);
    let (cube_count, cube_dim) = get_elementwise_size(client, shape[0] * shape[1] * output_area);
    let [gradient_len, image_len, partial_len] = [gradient, images, &partials].map(get_buffer_len);
    grid_gradient_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([
            gradient_len,
            image_len,
            partial_len,
            coordinates.buffer_len(),
        ]),
        bind_buffer(&gradient.handle, gradient.dtype.size()),
        coordinates.bind_buffer(),
        bind_buffer(&images.handle, images.dtype.size()),
        bind_buffer(&partials.handle, 4),
        coordinates.bind_sampler(input_size, 1),
        params,
        plan.filter.tap_count(),
        [gradient.dtype, coordinates.elem],
    );
    partials
}

/// The derivative of the weight of `tap`, on an axis of `len` pixels. It is zero without a source.
#[cube]
fn get_tap_derivative(
    taps: &AxisTaps,
    sampler: &Sampler,
    len: u32,
    #[comptime] tap: usize,
    #[comptime] tap_count: usize,
) -> f32 {
    let is_inside = has_source(taps.first + comptime!(tap as i32), len as i32, &sampler.rule);
    select(is_inside, compute_tap_derivative(taps.fraction, tap, tap_count), 0.0f32)
}

/// A unit interpolates each of its images with the derivatives of the weights, and sums the products
/// with their gradients. The derivatives of all taps add up to zero, so subtracting the fill value
/// from each pixel accounts for the taps without a source.
#[cube(launch, address_type = "dynamic")]
fn grid_gradient_kernel<F: Float, G: Float>(
    gradient: &[F],
    coordinates: &[G],
    images: &[F],
    partials: &mut [f32],
    sampler: &Sampler,
    params: &BackwardParams,
    #[comptime] tap_count: usize,
    #[define(F, G)] _types: [ElemType; 2],
) {
    let item =
        locate_item::<G>(coordinates, sampler, params, comptime!(PositionKind::Grid), tap_count);
    if !item.is_active {
        terminate!();
    }
    let footprint = &item.footprint;
    let (rows, columns) = (&footprint.rows, &footprint.columns);
    let fill = select(is_finite(sampler.fill), sampler.fill, 0.0f32);
    let mut sum_x = 0.0f32;
    let mut sum_y = 0.0f32;
    for image in item.first_image..select(footprint.is_covered(), item.end_image, 0usize) {
        let mut slope_x = 0.0f32;
        let mut slope_y = 0.0f32;
        #[unroll]
        for row in 0..tap_count {
            let row_derivative = get_tap_derivative(rows, sampler, sampler.height, row, tap_count);
            #[unroll]
            for column in 0..tap_count {
                let offset = get_dense_offset(footprint, sampler.width, row, column);
                let value = f32::cast_from(images[image * params.input_area + offset]) - fill;
                let column_derivative =
                    get_tap_derivative(columns, sampler, sampler.width, column, tap_count);
                slope_x += value * (rows.weights[row] * column_derivative);
                slope_y += value * (row_derivative * columns.weights[column]);
            }
        }
        let upstream = f32::cast_from(gradient[image * params.output_area + item.pixel]);
        sum_x += upstream * slope_x;
        sum_y += upstream * slope_y;
    }
    partials[2 * ABSOLUTE_POS] = sum_x * sampler.grid_scale_x;
    partials[2 * ABSOLUTE_POS + 1] = sum_y * sampler.grid_scale_y;
}
