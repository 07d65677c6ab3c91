//! The kernel that crops, resizes and normalizes boxes whose coordinates are on the device.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::preprocess::CHANNEL_COUNT;
use imgproc_plan::ops::preprocess::crops::{
    CropFilter, CropGeometry, CropGeometryLaunch, CropPlan, MAPPING_LEN, locate_box, write_mapping,
};
use imgproc_plan::ops::resize::Rounding;
use imgproc_plan::{Error, Result};

use super::select::{CropAlgorithm, CropProblem, UNITS_PER_CUBE, select_crop_algorithm};
use super::window::Window;
use crate::device::KernelClient;
use crate::device::launch::{
    allocate_tensor, bind_buffer, get_buffer_len, get_launch_size, select_address_type_for_lens,
};
use crate::device::types::{F32, U8};
use crate::primitives::frames::{
    ChannelNormalization, FrameConfig, FrameReader, WeightedSum, bind_frame_reader,
    bind_normalizations, create_frame_image, load_frame_pixel,
};
use crate::primitives::store::quantize_to_u8;

/// The crops of `boxes` as `elem`, and the f32 table of their mapping. `boxes` is contiguous f32.
pub fn crop_boxes(
    client: &KernelClient,
    frames: TensorHandle,
    boxes: &TensorHandle,
    plan: &CropPlan,
    elem: ElemType,
) -> (TensorHandle, TensorHandle) {
    let algorithm = select_crop_algorithm(&CropProblem::new(plan), &client.limits);
    launch_crops(client, frames, boxes, plan, elem, algorithm)
}

/// [`crop_boxes`] with a given `algorithm`.
///
/// # Errors
///
/// If `algorithm` does not support the filter windows of `plan` on this device.
pub fn crop_boxes_with_algorithm(
    client: &KernelClient,
    frames: TensorHandle,
    boxes: &TensorHandle,
    plan: &CropPlan,
    elem: ElemType,
    algorithm: CropAlgorithm,
) -> Result<(TensorHandle, TensorHandle)> {
    let problem = CropProblem::new(plan);
    if !algorithm.supports_problem(&problem, &client.limits) {
        let allowed = format_args!("one that supports {problem:?}");
        return Err(Error::new("`algorithm`", format_args!("{algorithm:?}"), allowed));
    }
    Ok(launch_crops(client, frames, boxes, plan, elem, algorithm))
}

fn launch_crops(
    client: &KernelClient,
    frames: TensorHandle,
    boxes: &TensorHandle,
    plan: &CropPlan,
    elem: ElemType,
    algorithm: CropAlgorithm,
) -> (TensorHandle, TensorHandle) {
    let frames = create_frame_image(frames, &plan.frames);
    let shape @ [crop_count, _, height, width] = plan.output_shape();
    let images = allocate_tensor(client, shape, elem);
    let mapping = allocate_tensor(client, [crop_count, MAPPING_LEN], F32);

    let storage_type = client.limits.get_storage_type(U8);
    let units_per_crop = algorithm.get_units_per_crop([height, width]);
    let unit_count = crop_count * units_per_crop;
    let (cube_count, cube_dim) =
        get_launch_size(client, unit_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    let lens = [get_buffer_len(&frames.tensor), get_buffer_len(&images), unit_count];
    crops_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens(lens),
        bind_buffer(&frames.tensor.handle, storage_type.size()),
        CropParamsLaunch {
            reader: bind_frame_reader(client, &frames, &plan.frames),
            boxes: bind_buffer(&boxes.handle, 4),
            geometry: bind_geometry(plan.geometry()),
            normalizations: bind_normalizations(&plan.normalizations(), height * width),
            width_divisor: width,
            units_per_crop,
            boxes_per_frame: plan.boxes_per_frame,
            height,
            width,
            crop_count,
        },
        bind_buffer(&images.handle, elem.size()),
        bind_buffer(&mapping.handle, 4),
        CropBlueprint {
            filter: plan.filter,
            rows_per_unit: algorithm.rows_per_unit(),
            taps_per_iteration: algorithm.taps_per_iteration(),
            frames: FrameConfig::new(&client.limits, plan.frames.format()),
        },
        [storage_type, elem],
    );
    (images, mapping)
}

fn bind_geometry(geometry: CropGeometry) -> CropGeometryLaunch {
    CropGeometryLaunch {
        y_index: geometry.y_index,
        start_second_coefficient: geometry.start_second_coefficient,
        end_first_coefficient: geometry.end_first_coefficient,
        end_second_coefficient: geometry.end_second_coefficient,
        height: geometry.height,
        width: geometry.width,
        keeps_aspect_ratio: geometry.keeps_aspect_ratio,
        leading_padding_fraction: geometry.leading_padding_fraction,
        sample_shift: geometry.sample_shift,
        sample_phase: geometry.sample_phase,
        corner_inset: geometry.corner_inset,
        pins_single_output: geometry.pins_single_output,
        floor_bias: geometry.floor_bias,
        margin_fraction: geometry.margin_fraction,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct CropBlueprint {
    filter: CropFilter,
    rows_per_unit: usize,
    taps_per_iteration: usize,
    frames: FrameConfig,
}

#[derive(CubeType, CubeLaunch)]
struct CropParams {
    reader: FrameReader,
    boxes: Box<[f32]>,
    geometry: CropGeometry,
    normalizations: Sequence<ChannelNormalization>,
    width_divisor: FastDivmod<usize>,
    units_per_crop: FastDivmod<usize>,
    boxes_per_frame: FastDivmod<usize>,
    height: usize,
    width: usize,
    crop_count: usize,
}

/// The result of a horizontal pass, rounded to 8-bit intensities, with a weight of 1.
#[cube]
fn quantize_row_sum(sum: WeightedSum) -> WeightedSum {
    // The sum of a skipped row is zero.
    let total_weight = sum.extract(3usize);
    let scale = 1.0 / select(total_weight == 0.0, 1.0f32, total_weight);
    let mut pixel = WeightedSum::new(1.0f32);
    #[unroll]
    for channel in 0..CHANNEL_COUNT {
        pixel.insert(channel, quantize_to_u8(sum.extract(channel) * scale));
    }
    pixel
}

/// A separable resize of each box, with weights that are computed on the fly. A unit computes
/// `rows_per_unit` consecutive outputs of one column.
///
/// 1. It locates its box in the frame. The first unit of each crop writes the row of `mapping`.
/// 2. It computes one horizontal window, and a vertical window for each of its outputs.
/// 3. For each source row in those windows, it runs the horizontal pass, and adds the result to
///    each output with that output's vertical weight.
/// 4. It divides each output by the sum of its weights, normalizes it, and stores it.
///
/// Windows are clipped to the frame, so any value in `boxes` is valid.
#[cube(launch, address_type = "dynamic")]
fn crops_kernel<I: Numeric, O: Numeric>(
    frames: &[I],
    params: &CropParams,
    images: &mut [O],
    mapping: &mut [f32],
    #[comptime] blueprint: CropBlueprint,
    #[define(I, O)] _types: [ElemType; 2],
) {
    let (filter, rows_per_unit) = comptime!((blueprint.filter, blueprint.rows_per_unit));
    let (crop, unit) = params.units_per_crop.div_mod(ABSOLUTE_POS);
    if crop >= params.crop_count {
        terminate!();
    }
    let frame = params.reader.get_frame(params.boxes_per_frame.div(crop));
    let (frame_height, frame_width) = (frame.height, frame.width);
    let geometry = &params.geometry;
    let (rows, columns) =
        locate_box(&params.boxes, crop, geometry, frame_height as f32, frame_width as f32);
    if unit == 0 {
        write_mapping(&rows, geometry, mapping, crop * MAPPING_LEN);
        write_mapping(&columns, geometry, mapping, crop * MAPPING_LEN + 1);
    }

    let (row_group, column) = params.width_divisor.div_mod(unit);
    let top = row_group * rows_per_unit;
    let is_enlarged = rows.len > rows.extent || columns.len > columns.extent;
    let horizontal = Window::new(&columns, geometry, column, frame_width, is_enlarged, filter);
    let mut verticals = Sequence::<Window>::new();
    let mut sums = Array::<WeightedSum>::new(rows_per_unit);
    let mut has_content = false;
    #[unroll]
    for row in 0..rows_per_unit {
        verticals.push(Window::new(&rows, geometry, top + row, frame_height, is_enlarged, filter));
        has_content = has_content || (horizontal.is_content && verticals.index(row).is_content);
        sums[row] = WeightedSum::new(0.0f32);
    }
    let (upper, lower) = (verticals.index(0usize), verticals.index(comptime!(rows_per_unit - 1)));
    // With aligned corners, the samples of a box that is lower than a pixel run upwards.
    let (first_tap, end_tap) = if comptime!(filter.is_half_pixel) {
        (upper.first, lower.end)
    } else {
        (min(upper.first, lower.first), max(upper.end, lower.end))
    };

    for row_tap in first_tap..select(has_content, end_tap, 0usize) {
        let offsets = frame.get_row_offsets(upper.get_source_index(row_tap, frame_height, filter));
        let mut weights = Sequence::<f32>::new();
        let mut total_magnitude = 0.0f32;
        #[unroll]
        for row in 0..rows_per_unit {
            let weight = verticals.index(row).get_weight(row_tap, filter);
            total_magnitude += weight.abs();
            weights.push(weight);
        }
        let mut sum = WeightedSum::new(0.0f32);
        let end = select(total_magnitude > 0.0, horizontal.end, 0usize);
        for left in range_stepped(horizontal.first, end, comptime!(blueprint.taps_per_iteration)) {
            #[unroll]
            for i in 0..comptime!(blueprint.taps_per_iteration) {
                let tap = left + i;
                if comptime!(i == 0) || tap < end {
                    let x = horizontal.get_source_index(tap, frame_width, filter);
                    let pixel = load_frame_pixel::<I>(
                        frames,
                        &params.reader,
                        &offsets,
                        x,
                        blueprint.frames,
                    );
                    sum += pixel * Vector::new(horizontal.get_weight(tap, filter));
                }
            }
        }
        if comptime!(filter.rounding == Rounding::EachPass) {
            sum = quantize_row_sum(sum);
        }
        #[unroll]
        for row in 0..rows_per_unit {
            sums[row] += sum * Vector::new(weights[row]);
        }
    }

    #[unroll]
    for row in 0..rows_per_unit {
        let (y, scale) = (top + row, 1.0 / sums[row].extract(3usize));
        let is_padding = !(horizontal.is_content && verticals.index(row).is_content);
        if y < params.height {
            let index = (crop * CHANNEL_COUNT * params.height + y) * params.width + column;
            #[unroll]
            for channel in 0..CHANNEL_COUNT {
                let normalization = &params.normalizations[channel];
                let mut intensity = sums[row].extract(channel) * scale;
                if comptime!(filter.rounding != Rounding::Never) {
                    intensity = quantize_to_u8(intensity);
                }
                images[index + normalization.offset] =
                    O::cast_from(normalization.apply(intensity, is_padding));
            }
        }
    }
}
