//! The backward pass for any element: one kernel scans the element for the argmax of each output,
//! and another gathers the gradients of each input pixel.

use std::sync::Arc;

use cubecl::prelude::*;
use cubecl::server::Handle;
use imgproc_plan::ops::morph::{MorphPlan, Pass};

use crate::device::launch::{
    MAX_WGPU_LOOP_ITERATIONS, bind_buffer, get_launch_size, select_address_type,
};
use crate::device::types::{F32, F64, U32};
use crate::device::{KernelClient, TableUploader, get_tables};
use crate::ops::morph::window::{iterate_window_offsets, upload_source_indices};
use crate::primitives::border::OUT_OF_BOUNDS;
use crate::primitives::image::Image;
use crate::primitives::math::is_nan_as_f32;
use crate::primitives::view::{DenseShape, View, bind_dense_shape, bind_view};

const UNITS_PER_CUBE: usize = 256;

/// The gradient for `input`, given the `gradient` for the output of a plan of one stage.
pub fn run_direct_kernels(
    client: &KernelClient,
    input: &Image,
    gradient: &Image,
    plan: &Arc<MorphPlan>,
) -> Image {
    let pass = plan.create_pass(plan.stages.clone());
    let tables =
        get_tables(client, plan.clone(), |uploader| ArgmaxTables::new(uploader, plan, &pass));

    let elem = input.tensor.dtype;
    let arithmetic_elem = if elem == F64 { F64 } else { F32 };
    let argmax = input.empty_like(client, pass.output_size, U32, 1);
    let input_gradient = input.empty_like(client, pass.input_size, elem, 1);
    let address_type = select_address_type(&input.tensor, &input_gradient.tensor)
        .max(select_address_type(&gradient.tensor, &argmax.tensor));
    let bind_planar_view = |image: &Image| bind_view(&image.layout.to_planar());
    let get_launch_size = |image: &Image| {
        let cube_count = image.tensor.shape().num_elements().div_ceil(UNITS_PER_CUBE);
        get_launch_size(client, cube_count, UNITS_PER_CUBE)
    };

    let (cube_count, cube_dim) = get_launch_size(&argmax);
    argmax_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        ArgmaxParamsLaunch {
            input: bind_buffer(&input.tensor.handle, elem.size()),
            input_view: bind_planar_view(input),
            source_rows: bind_buffer(&tables.source_rows, 4),
            source_columns: bind_buffer(&tables.source_columns, 4),
            offsets: bind_buffer(&tables.offsets, 4),
            offset_count: tables.offset_count,
            shape: bind_dense_shape(&argmax.layout),
            window: bind_window(&pass),
            sign: if pass.stages[0].is_erosion { -1.0 } else { 1.0 },
            constant: InputScalar::new(plan.border_constant().unwrap_or(0.0), arithmetic_elem),
            has_constant: plan.border_constant().is_some(),
        },
        bind_buffer(&argmax.tensor.handle, 4),
        [elem, arithmetic_elem],
    );
    let (cube_count, cube_dim) = get_launch_size(&input_gradient);
    gather_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        GatherParamsLaunch {
            argmax: bind_buffer(&argmax.tensor.handle, 4),
            argmax_view: bind_planar_view(&argmax),
            gradient: bind_buffer(&gradient.tensor.handle, elem.size()),
            gradient_view: bind_planar_view(gradient),
            shape: bind_dense_shape(&input_gradient.layout),
            window: bind_window(&pass),
            output_height: pass.output_size[0],
            output_width: pass.output_size[1],
            uses_flat_loop: client.limits.is_wgpu && exceeds_nested_loop_limit(&pass),
        },
        bind_buffer(&input_gradient.tensor.handle, elem.size()),
        [elem, arithmetic_elem],
    );
    input_gradient
}

/// Whether loops over the rows and columns of the window need too many iterations. Each row adds
/// one of the outer loop, and one that ends the inner loop. The plan limits the window's area, so a
/// flat loop always fits.
fn exceeds_nested_loop_limit(pass: &Pass) -> bool {
    let [height, width] = pass.radius().map(|radius| 2 * radius + 1);
    (height + 1) * (width + 2) > MAX_WGPU_LOOP_ITERATIONS
}

struct ArgmaxTables {
    /// The source index of each row that a window covers, from the top of the first window.
    source_rows: Handle,
    /// The same for columns.
    source_columns: Handle,
    /// Each offset of the element as `y, x` from the top left corner of the window.
    offsets: Handle,
    offset_count: usize,
}

impl ArgmaxTables {
    fn new(uploader: &mut TableUploader, plan: &MorphPlan, pass: &Pass) -> Self {
        let [source_rows, source_columns] = upload_source_indices(uploader, plan.border(), pass);
        let offsets: Vec<_> = iterate_window_offsets(&pass.stages[0].footprint).collect();
        Self {
            source_rows,
            source_columns,
            offsets: uploader.upload(&offsets),
            offset_count: offsets.len(),
        }
    }
}

/// The input pixels that an output can read with any border: those within a radius of its anchor.
#[derive(CubeType, CubeLaunch)]
struct Window {
    origin_y: usize,
    origin_x: usize,
    radius_y: usize,
    radius_x: usize,
}

fn bind_window(pass: &Pass) -> WindowLaunch {
    let ([origin_y, origin_x], [radius_y, radius_x]) = (pass.origin, pass.radius());
    WindowLaunch { origin_y, origin_x, radius_y, radius_x }
}

#[cube]
impl Window {
    /// The row-major index of an input pixel within the window of an output.
    fn get_index(&self, output_y: usize, output_x: usize, input_y: usize, input_x: usize) -> u32 {
        let row = input_y + self.radius_y - self.origin_y - output_y;
        let column = input_x + self.radius_x - self.origin_x - output_x;
        (row * (2 * self.radius_x + 1) + column) as u32
    }
}

#[derive(CubeType, CubeLaunch)]
struct ArgmaxParams<F: Float> {
    input: Box<[F]>,
    input_view: View,
    source_rows: Box<[u32]>,
    source_columns: Box<[u32]>,
    offsets: Box<[u32]>,
    offset_count: usize,
    shape: DenseShape,
    window: Window,
    /// -1 for an erosion, whose argmin is the argmax of the negated values.
    sign: f32,
    constant: InputScalar,
    #[cube(comptime)]
    has_constant: bool,
}

/// Each unit scans the element for one output, and stores the window index of the first maximum or
/// the first NaN. It stores `OUT_OF_BOUNDS` if that is the border's constant, or if there is none.
/// `F` is the type of the pixels, and `A` that of the arithmetic.
#[cube(launch, address_type = "dynamic")]
fn argmax_kernel<F: Float, A: Float>(
    params: &ArgmaxParams<F>,
    argmax: &mut [u32],
    #[define(F, A)] _types: [ElemType; 2],
) {
    if ABSOLUTE_POS >= params.shape.value_count {
        terminate!();
    }
    let (image_index, y, x) = params.shape.get_coordinates();
    let image_offset = params.input_view.get_image_offset(image_index);
    let sign = A::cast_from(params.sign);
    let mut argmax_index = OUT_OF_BOUNDS.runtime();
    let mut best = A::from_int(0);
    let mut is_first = true;
    for i in 0..params.offset_count {
        let row = params.source_rows[y + params.offsets[2 * i] as usize];
        let column = params.source_columns[x + params.offsets[2 * i + 1] as usize];
        let has_source = row != OUT_OF_BOUNDS && column != OUT_OF_BOUNDS;
        let mut value = params.constant.get::<A>();
        if has_source {
            let offset = image_offset
                + row as usize * params.input_view.row_stride
                + column as usize * params.input_view.column_stride;
            value = A::cast_from(params.input[offset]);
        }
        let is_better = is_first
            || (!is_nan_as_f32::<A>(best)
                && (is_nan_as_f32::<A>(value) || sign * value > sign * best));
        if is_better && (comptime!(params.has_constant) || has_source) {
            let index = params.window.get_index(y, x, row as usize, column as usize);
            argmax_index = select(has_source, index, OUT_OF_BOUNDS);
            best = value;
            is_first = false;
        }
    }
    argmax[ABSOLUTE_POS] = argmax_index;
}

#[derive(CubeType, CubeLaunch)]
struct GatherParams<F: Float> {
    argmax: Box<[u32]>,
    argmax_view: View,
    gradient: Box<[F]>,
    gradient_view: View,
    shape: DenseShape,
    window: Window,
    output_height: usize,
    output_width: usize,
    #[cube(comptime)]
    uses_flat_loop: bool,
}

/// The sum of the gradients for the input pixel at `y, x`.
#[derive(CubeType)]
struct GradientAccumulator<A: Float> {
    y: usize,
    x: usize,
    argmax_offset: usize,
    gradient_offset: usize,
    sum: A,
}

#[cube]
impl<A: Float> GradientAccumulator<A> {
    /// Adds the gradient of the output at `y, x`, if this pixel is its argmax.
    fn add_output<F: Float>(&mut self, params: &GatherParams<F>, y: usize, x: usize) {
        let argmax_index = params.argmax[self.argmax_offset
            + y * params.argmax_view.row_stride
            + x * params.argmax_view.column_stride];
        if argmax_index == params.window.get_index(y, x, self.y, self.x) {
            let offset = self.gradient_offset
                + y * params.gradient_view.row_stride
                + x * params.gradient_view.column_stride;
            self.sum += A::cast_from(params.gradient[offset]);
        }
    }
}

/// Each unit scans, in row-major order, the outputs whose windows contain one input pixel, and sums
/// the gradients of those whose argmax is that pixel.
#[cube(launch, address_type = "dynamic")]
fn gather_kernel<F: Float, A: Float>(
    params: &GatherParams<F>,
    input_gradient: &mut [F],
    #[define(F, A)] _types: [ElemType; 2],
) {
    if ABSOLUTE_POS >= params.shape.value_count {
        terminate!();
    }
    let (image_index, input_y, input_x) = params.shape.get_coordinates();
    let mut accumulator = GradientAccumulator::<A> {
        y: input_y,
        x: input_x,
        argmax_offset: params.argmax_view.get_image_offset(image_index),
        gradient_offset: params.gradient_view.get_image_offset(image_index),
        sum: A::from_int(0),
    };
    let (start_y, end_y) = get_output_range(
        input_y,
        params.window.origin_y,
        params.window.radius_y,
        params.output_height,
    );
    let (start_x, end_x) = get_output_range(
        input_x,
        params.window.origin_x,
        params.window.radius_x,
        params.output_width,
    );
    if comptime!(params.uses_flat_loop) {
        let width = max(end_x, start_x) - start_x;
        for i in 0..(max(end_y, start_y) - start_y) * width {
            accumulator.add_output::<F>(params, start_y + i / width, start_x + i % width);
        }
    } else {
        for y in start_y..end_y {
            for x in start_x..end_x {
                accumulator.add_output::<F>(params, y, x);
            }
        }
    }
    input_gradient[ABSOLUTE_POS] = F::cast_from(accumulator.sum);
}

/// The start and end of the outputs on one axis that are within `radius` of `input_index`. The end
/// may be less than the start.
#[cube]
fn get_output_range(
    input_index: usize,
    origin: usize,
    radius: usize,
    output_len: usize,
) -> (usize, usize) {
    let start = max(input_index, origin + radius) - (origin + radius);
    (start, min(max(input_index + radius + 1, origin) - origin, output_len))
}
