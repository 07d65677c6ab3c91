//! The kernels of RoIAlign and of its gradient.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::Layout;
use imgproc_plan::ops::warp::{
    Roi, RoiGeometry, RoiGeometryLaunch, RoiPlan, RoiPooling, locate_roi, locate_roi_sample,
};
use imgproc_plan::point::SampleRule;

use super::backward::get_dense_offset;
use super::fixed_point::{FixedPointSums, add_term, get_elementwise_size, get_term_scale};
use super::select::{prefers_interleaved_features, select_vector_size, to_vector_layout};
use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_buffer_len, select_address_type_for_lens};
use crate::primitives::image::get_layout;
use crate::primitives::load::VectorFormat;
use crate::primitives::math::max_or_nan;
use crate::primitives::point::{AxisTaps, Footprint, bind_sample_rule, interpolate};
use crate::primitives::transpose::interleave_channels;
use crate::primitives::view::{View, bind_view};

/// The number of channels, or vectors of channels, that share the taps of a sample. Each needs
/// registers for four loads: on an H100, 8 planar channels take 13% longer, and 2 vectors 7%.
const LOADS_PER_TAP: usize = 4;

/// More channels in vectors are no faster, and take twice the registers.
const MAX_CHANNELS_PER_UNIT: usize = 16;

/// The number of channels of a unit of the backward kernel.
const SCATTERED_CHANNEL_COUNT: usize = 4;

/// A unit has one bin of one box. Its channels are `lane_count` apart, and consecutive units have
/// consecutive lanes. A *chunk* is the channels of all lanes of a bin.
#[derive(CubeType, CubeLaunch)]
struct RoiParams {
    boxes: Box<[f32]>,
    geometry: RoiGeometry,
    rule: SampleRule,
    lane_divisor: FastDivmod<usize>,
    column_divisor: FastDivmod<usize>,
    row_divisor: FastDivmod<usize>,
    box_divisor: FastDivmod<usize>,
    lane_count: usize,
    channel_count: usize,
    bin_count: usize,
    height: u32,
    width: u32,
}

/// The work of one unit.
#[derive(CubeType)]
struct RoiItem {
    roi: Roi,
    box_index: usize,
    row: usize,
    column: usize,
    /// The index of the bin in its box.
    bin: usize,
    first_channel: usize,
}

/// The launch size and the kernel argument for `channel_count` vectors of channels.
fn bind_params(
    client: &KernelClient,
    boxes: &TensorHandle,
    plan: &RoiPlan,
    [channel_count, channels_per_unit, lane_count]: [usize; 3],
) -> (CubeCount, CubeDim, RoiParamsLaunch) {
    let [box_count, _, row_count, column_count] = plan.output_shape;
    let chunk_count = channel_count.div_ceil(channels_per_unit * lane_count);
    let unit_count = chunk_count * box_count * row_count * column_count * lane_count;
    let (cube_count, cube_dim) = get_elementwise_size(client, unit_count);
    let geometry = plan.geometry;
    let params = RoiParamsLaunch {
        boxes: bind_buffer(&boxes.handle, 4),
        geometry: RoiGeometryLaunch {
            boxes_per_image: geometry.boxes_per_image,
            image_count: geometry.image_count,
            row_count: geometry.row_count,
            column_count: geometry.column_count,
            spatial_scale: geometry.spatial_scale,
            sampling_ratio: geometry.sampling_ratio,
            is_aligned: geometry.is_aligned,
        },
        rule: bind_sample_rule(plan.rule()),
        lane_divisor: lane_count,
        column_divisor: column_count,
        row_divisor: row_count,
        box_divisor: box_count,
        lane_count,
        channel_count,
        bin_count: row_count * column_count,
        height: plan.feature_shape[2] as u32,
        width: plan.feature_shape[3] as u32,
    };
    (cube_count, cube_dim, params)
}

/// Chunks are the outermost index, so the features that concurrent cubes read fit the L2 cache.
#[cube]
fn locate_item(params: &RoiParams, #[comptime] channels_per_unit: usize) -> RoiItem {
    let (bin_index, lane) = params.lane_divisor.div_mod(ABSOLUTE_POS);
    let (row_index, column) = params.column_divisor.div_mod(bin_index);
    let (outer_index, row) = params.row_divisor.div_mod(row_index);
    let (chunk, box_index) = params.box_divisor.div_mod(outer_index);
    RoiItem {
        roi: locate_roi(&params.boxes, box_index, &params.geometry),
        box_index,
        row,
        column,
        bin: bin_index - outer_index * params.bin_count,
        first_channel: chunk * channels_per_unit * params.lane_count + lane,
    }
}

/// The taps of a sample of the unit's bin.
#[cube]
fn get_footprint(params: &RoiParams, item: &RoiItem, row: usize, column: usize) -> Footprint {
    let (y, has_y) = locate_roi_sample(&item.roi.rows, item.row, row, params.height as f32);
    let (x, has_x) = locate_roi_sample(&item.roi.columns, item.column, column, params.width as f32);
    Footprint {
        rows: AxisTaps::new(y, has_y, params.height, &params.rule, 2usize),
        columns: AxisTaps::new(x, has_x, params.width, &params.rule, 2usize),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct RoiBlueprint {
    pooling: RoiPooling,
    channels_per_unit: usize,
    is_interleaved: bool,
    format: VectorFormat,
}

/// The pooled `features` of `boxes`. The output is interleaved if the features are, or if it is
/// faster to interleave them first.
pub fn roi_align(
    client: &KernelClient,
    features: &TensorHandle,
    boxes: &TensorHandle,
    plan: &RoiPlan,
) -> TensorHandle {
    match get_layout(features).channels.len == 1 && prefers_interleaved_features(plan) {
        true => pool_boxes(client, &interleave_channels(client, features), boxes, plan),
        false => pool_boxes(client, features, boxes, plan),
    }
}

fn pool_boxes(
    client: &KernelClient,
    features: &TensorHandle,
    boxes: &TensorHandle,
    plan: &RoiPlan,
) -> TensorHandle {
    let (elem, strides) = (features.dtype, features.strides());
    let (layout, is_interleaved) =
        plan.get_feature_layout(std::array::from_fn(|axis| strides[axis] as isize));
    let vector_size = match is_interleaved && plan.pooling == RoiPooling::Average {
        true => select_vector_size(&layout, elem, &client.limits),
        false => 1,
    };
    let layout: &Layout = &to_vector_layout(&layout, vector_size);
    let channel_count = layout.channels.len;
    let channels_per_unit = LOADS_PER_TAP.min(MAX_CHANNELS_PER_UNIT / vector_size);
    let lane_count = if is_interleaved { channel_count.div_ceil(channels_per_unit) } else { 1 };
    let (cube_count, cube_dim, params) =
        bind_params(client, boxes, plan, [channel_count, channels_per_unit, lane_count]);

    let handle = client.empty(plan.output_shape.iter().product::<usize>() * elem.size());
    let strides = plan.get_output_strides(is_interleaved).to_vec();
    let output = TensorHandle::new(handle, plan.output_shape.to_vec(), strides, elem);
    let format = VectorFormat::new(&client.limits, elem, vector_size);
    // SAFETY: the index of each tap is within its axis, and that of an image is validated. The
    // channels that are loaded are clamped to existing ones, and each store is guarded.
    unsafe {
        roi_align_kernel::launch_unchecked(
            client,
            cube_count,
            cube_dim,
            select_address_type_for_lens([features, boxes, &output].map(get_buffer_len)),
            vector_size,
            format.bind(features),
            format.bind(&output),
            bind_view(layout),
            params,
            RoiBlueprint { pooling: plan.pooling, channels_per_unit, is_interleaved, format },
            elem,
        );
    }
    output
}

/// A unit loops over the samples of its bin. It computes the taps of a sample once, and accumulates
/// the sample for each of its channels in registers. Indices count vectors of `V` channels.
#[cube(launch_unchecked, address_type = "dynamic")]
fn roi_align_kernel<F: Float, V: Size>(
    features: &[Vector<F, V>],
    output: &mut [Vector<F, V>],
    view: &View,
    params: &RoiParams,
    #[comptime] blueprint: RoiBlueprint,
    #[define(F)] _elem: ElemType,
) {
    let slot_count = comptime!(blueprint.channels_per_unit);
    let is_average = comptime!(blueprint.pooling == RoiPooling::Average);
    let item = locate_item(params, slot_count);
    if item.first_channel >= params.channel_count {
        terminate!();
    }
    let image_start = view.get_image_offset(item.roi.image_index);
    let mut starts = Array::<usize>::new(slot_count);
    let mut results = Array::<Vector<f32, V>>::new(slot_count);
    #[unroll]
    for slot in 0..slot_count {
        let channel = min(item.first_channel + slot * params.lane_count, params.channel_count - 1);
        starts[slot] = image_start + channel * view.channel_stride;
        results[slot] = Vector::new(0.0f32);
    }
    for row in 0..item.roi.rows.sample_count {
        for column in 0..item.roi.columns.sample_count {
            let footprint = get_footprint(params, &item, row, column);
            if comptime!(is_average) {
                add_samples::<F, V>(features, view, &footprint, &starts, &mut results, blueprint);
            } else {
                #[unroll]
                for slot in 0..slot_count {
                    let value =
                        find_max_weighted_tap::<F, V>(features, starts[slot], view, &footprint);
                    let maximum = max_or_nan(results[slot].extract(0usize), value);
                    results[slot] = Vector::new(select(row + column == 0, value, maximum));
                }
            }
        }
    }
    #[unroll]
    for slot in 0..slot_count {
        let channel = item.first_channel + slot * params.lane_count;
        let index = if comptime!(blueprint.is_interleaved) {
            (item.box_index * params.bin_count + item.bin) * params.channel_count + channel
        } else {
            (item.box_index * params.channel_count + channel) * params.bin_count + item.bin
        };
        let mut result = results[slot];
        if comptime!(is_average) {
            result *= Vector::new(item.roi.sample_weight);
        }
        if channel < params.channel_count {
            output[index] = Vector::<F, V>::cast_from(result);
        }
    }
}

/// Adds the sample of the channel at each of `starts` to `sums`.
#[cube]
fn add_samples<F: Float, V: Size>(
    features: &[Vector<F, V>],
    view: &View,
    footprint: &Footprint,
    starts: &Array<usize>,
    sums: &mut Array<Vector<f32, V>>,
    #[comptime] blueprint: RoiBlueprint,
) {
    if footprint.is_covered() {
        #[unroll]
        for slot in 0..comptime!(blueprint.channels_per_unit) {
            let (start, sum) = (starts[slot], sums[slot]);
            sums[slot] = interpolate::<F, f32, V>(
                features,
                start,
                view,
                footprint,
                sum,
                2usize,
                blueprint.format,
            );
        }
    }
}

/// The largest product of a tap and its weight, or zero if the sample is not covered. `V` is 1.
#[cube]
fn find_max_weighted_tap<F: Float, V: Size>(
    features: &[Vector<F, V>],
    start: usize,
    view: &View,
    footprint: &Footprint,
) -> f32 {
    let mut maximum = 0.0f32;
    #[unroll]
    for tap in 0..4usize {
        let (row, column) = comptime!((tap / 2, tap % 2));
        let value = features[start + footprint.get_offset(view, row, column)].extract(0usize);
        let product = f32::cast_from(value) * footprint.get_weight(row, column);
        maximum = if comptime!(tap == 0) { product } else { max_or_nan(maximum, product) };
    }
    select(footprint.is_covered(), maximum, 0.0f32)
}

/// The gradient for the features, given the contiguous `gradient` for the output of average pooling.
pub fn compute_roi_gradient(
    client: &KernelClient,
    gradient: &TensorHandle,
    boxes: &TensorHandle,
    plan: &RoiPlan,
) -> TensorHandle {
    let sums = FixedPointSums::new(client, plan.feature_shape.into(), gradient);
    let (cube_count, cube_dim, params) =
        bind_params(client, boxes, plan, [plan.feature_shape[1], SCATTERED_CHANNEL_COUNT, 1]);
    let lens = [get_buffer_len(gradient), get_buffer_len(boxes), sums.word_count()];
    roi_scatter_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens(lens),
        bind_buffer(&gradient.handle, gradient.dtype.size()),
        sums.bind(),
        params,
        sums.len(),
        gradient.dtype,
    );
    sums.into_tensor(client, gradient.dtype)
}

/// The transpose of [`roi_align_kernel`]: a unit adds the gradient of its bin to each tap of each
/// sample.
#[cube(launch, address_type = "dynamic")]
fn roi_scatter_kernel<F: Float>(
    gradient: &[F],
    sums: &mut [Atomic<u32>],
    params: &RoiParams,
    sum_count: usize,
    #[define(F)] _elem: ElemType,
) {
    let item = locate_item(params, SCATTERED_CHANNEL_COUNT);
    if item.first_channel >= params.channel_count {
        terminate!();
    }
    let scale = get_term_scale(sums, sum_count) * item.roi.sample_weight;
    let mut values = Array::<f32>::new(SCATTERED_CHANNEL_COUNT);
    #[unroll]
    for slot in 0..SCATTERED_CHANNEL_COUNT {
        let channel = item.first_channel + slot;
        values[slot] = 0.0f32;
        if channel < params.channel_count {
            let image = item.box_index * params.channel_count + channel;
            values[slot] = f32::cast_from(gradient[image * params.bin_count + item.bin]) * scale;
        }
    }
    let area = params.height as usize * params.width as usize;
    let start = (item.roi.image_index * params.channel_count + item.first_channel) * area;
    for row in 0..item.roi.rows.sample_count {
        for column in 0..item.roi.columns.sample_count {
            let footprint = get_footprint(params, &item, row, column);
            #[unroll]
            for tap in 0..4usize {
                let (tap_row, tap_column) = comptime!((tap / 2, tap % 2));
                let index = start + get_dense_offset(&footprint, params.width, tap_row, tap_column);
                let weight = footprint.get_weight(tap_row, tap_column);
                let covered_weight = select(footprint.is_covered(), weight, 0.0f32);
                // A channel that does not exist has zero terms, which are not added.
                #[unroll]
                for slot in 0..SCATTERED_CHANNEL_COUNT {
                    add_term(sums, index + slot * area, values[slot] * covered_weight);
                }
            }
        }
    }
}
