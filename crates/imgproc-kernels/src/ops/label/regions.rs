//! Converts accumulated records to the tables of region statistics. A unit has one row.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::label::{Property, RegionPlan};

use super::accumulate::{MeasureInputs, accumulate_records};
use super::measure::{Measure, decode_key, get_exponent};
use super::rectangles::fit_rectangles;
use crate::device::KernelClient;
use crate::device::launch::{
    allocate_tensor, bind_buffer, get_launch_size, select_address_type_for_lens,
};
use crate::device::types::{F32, I32};
use crate::primitives::quads::Slices;
use crate::primitives::wide::{
    Wide, convert_wide_to_f32, create_wide, multiply_wide, multiply_words, subtract_wide,
};

const UNITS_PER_CUBE: usize = 256;

/// A label map with the contiguous tables that [`measure_boxes`] returned for it.
pub struct RegionTables {
    /// The i32 label map.
    pub labels: TensorHandle,
    /// The areas.
    pub areas: TensorHandle,
    /// The bounding boxes.
    pub boxes: TensorHandle,
}

fn get_row_launch_size(
    client: &KernelClient,
    plan: &RegionPlan,
) -> (CubeCount, CubeDim, AddressType) {
    let (cube_count, cube_dim) =
        get_launch_size(client, plan.row_count().div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    let max_word_count = plan.row_count() * Measure::SecondMoments(3).word_count();
    let address_type = match client.limits.has_u64 {
        true => select_address_type_for_lens([max_word_count]),
        false => AddressType::U32,
    };
    (cube_count, cube_dim, address_type)
}

/// The largest label of each image of the i32 `labels`, and the areas and bounding boxes of its
/// regions. All are i32.
pub fn measure_boxes(
    client: &KernelClient,
    labels: TensorHandle,
    plan: &RegionPlan,
) -> [TensorHandle; 3] {
    let inputs = MeasureInputs { labels: &Slices::new(labels), values: None, extrema: None };
    let records = accumulate_records(client, inputs, plan, Measure::Boxes(plan.batch.axis_count));
    let [counts, areas, boxes] =
        [1, 2, 3].map(|rank| allocate_tensor(client, plan.box_shape()[..rank].to_vec(), I32));
    let (cube_count, cube_dim, address_type) = get_row_launch_size(client, plan);
    write_boxes_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        WriteBoxesParamsLaunch {
            records: bind_buffer(&records, 4),
            row_count: plan.row_count(),
            image_count: plan.batch.image_count,
            axis_count: plan.batch.axis_count,
        },
        BoxOutputsLaunch {
            counts: bind_buffer(&counts.handle, 4),
            areas: bind_buffer(&areas.handle, 4),
            boxes: bind_buffer(&boxes.handle, 4),
        },
    );
    [counts, areas, boxes]
}

/// The f32 table of `property`. `values` is the f32 image of [`Property::Intensities`].
pub fn measure_property(
    client: &KernelClient,
    RegionTables { labels, areas, boxes }: RegionTables,
    values: Option<TensorHandle>,
    plan: &RegionPlan,
    property: Property,
) -> TensorHandle {
    let (labels, values) = (&Slices::new(labels), values.map(Slices::new));
    let output = allocate_tensor(client, plan.get_shape(property), F32);
    let mut inputs = MeasureInputs { labels, values: values.as_ref(), extrema: None };
    let measure = match property {
        Property::Centroids => Measure::FirstMoments(plan.batch.axis_count),
        Property::Covariances => Measure::SecondMoments(plan.batch.axis_count),
        Property::Intensities => Measure::Sum,
        Property::RotatedBoxes => {
            fit_rectangles(client, labels, [&areas, &boxes], plan, &output);
            return output;
        }
    };
    let extrema = (measure == Measure::Sum)
        .then(|| accumulate_records(client, inputs, plan, Measure::Extrema));
    inputs.extrema = extrema.as_ref();
    let sums = accumulate_records(client, inputs, plan, measure);
    let (cube_count, cube_dim, address_type) = get_row_launch_size(client, plan);
    write_property_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        WritePropertyParamsLaunch {
            sums: bind_buffer(&sums, 4),
            extrema: bind_buffer(extrema.as_ref().unwrap_or(&sums), 4),
            areas: bind_buffer(&areas.handle, 4),
            row_count: plan.row_count(),
        },
        bind_buffer(&output.handle, 4),
        measure,
    );
    output
}

#[derive(CubeType, CubeLaunch)]
struct WriteBoxesParams {
    records: Box<[u32]>,
    row_count: usize,
    image_count: usize,
    axis_count: usize,
}

#[derive(CubeType, CubeLaunch)]
struct BoxOutputs {
    counts: Box<[u32]>,
    areas: Box<[u32]>,
    boxes: Box<[u32]>,
}

#[cube(launch, address_type = "dynamic")]
fn write_boxes_kernel(params: &WriteBoxesParams, outputs: &mut BoxOutputs) {
    let (row, axis_count) = (ABSOLUTE_POS, params.axis_count);
    if row >= params.row_count {
        terminate!();
    }
    let word_count = 2 * axis_count + 1;
    if row < params.image_count {
        outputs.counts[row] = params.records[params.row_count * word_count + row];
    }
    let area = params.records[row * word_count + 2 * axis_count];
    outputs.areas[row] = area;
    for axis in 0..axis_count {
        let low = !params.records[row * word_count + 2 * axis];
        let high = params.records[row * word_count + 2 * axis + 1];
        outputs.boxes[2 * row * axis_count + axis] = select(area == 0, 0u32, low);
        outputs.boxes[(2 * row + 1) * axis_count + axis] = select(area == 0, 0u32, high + 1 - low);
    }
}

#[derive(CubeType, CubeLaunch)]
struct WritePropertyParams {
    sums: Box<[u32]>,
    extrema: Box<[u32]>,
    areas: Box<[u32]>,
    row_count: usize,
}

#[cube]
impl WritePropertyParams {
    fn load_sum(&self, index: usize) -> Wide {
        create_wide(self.sums[index], self.sums[index + 1])
    }
}

/// Writes the bits of f32 values, since a shader compiler may assume that floats are finite.
#[cube(launch, address_type = "dynamic")]
fn write_property_kernel(
    params: &WritePropertyParams,
    output: &mut [u32],
    #[comptime] measure: Measure,
) {
    if ABSOLUTE_POS >= params.row_count {
        terminate!();
    }
    if comptime!(measure == Measure::Sum) {
        write_intensities(params, ABSOLUTE_POS, output);
    } else {
        write_moments(params, ABSOLUTE_POS, output, measure);
    }
}

#[cube]
fn write_intensities(params: &WritePropertyParams, row: usize, output: &mut [u32]) {
    let area = params.areas[row];
    let (inverted_min_key, max_key) = (params.extrema[2 * row], params.extrema[2 * row + 1]);
    let (min_bits, max_bits) = (decode_key(!inverted_min_key), decode_key(max_key));
    let exponent = get_exponent(inverted_min_key, max_key);
    let fixed_mean =
        convert_wide_to_f32(params.load_sum(2 * row)) / f32::cast_from(max(area, 1u32));
    let mean = fixed_mean * f32::reinterpret((exponent - 29) << 23);
    let mut mean_bits =
        u32::reinterpret(min(max(mean, f32::reinterpret(min_bits)), f32::reinterpret(max_bits)));
    if exponent == 255 {
        // The mean is a NaN, which is both extrema, or an infinity, unless there are both signs.
        let (has_low, has_high) = (min_bits == 0xff80_0000u32, max_bits == 0x7f80_0000u32);
        mean_bits = select(has_low, select(has_high, 0x7fc0_0000u32, min_bits), max_bits);
    }
    output[row] = select(area == 0, 0u32, mean_bits);
    output[params.row_count + row] = select(area == 0, 0u32, min_bits);
    output[2 * params.row_count + row] = select(area == 0, 0u32, max_bits);
}

/// The sums are first moved, in exact integers, to an origin at the pixel nearest to the centroid.
/// So no large f32 values cancel.
#[cube]
fn write_moments(
    params: &WritePropertyParams,
    row: usize,
    output: &mut [u32],
    #[comptime] measure: Measure,
) {
    let (first_axis, axis_count) = comptime!((measure.first_axis(), 3 - measure.first_axis()));
    let (area, start) = (params.areas[row], row * comptime!(measure.word_count()));
    let divisor = f32::cast_from(max(area, 1u32));
    let mut origin = Sequence::<u32>::new();
    let mut moved_sums = Sequence::<Wide>::new();
    let mut offsets = Sequence::<f32>::new();
    #[unroll]
    for axis in 0..axis_count {
        let sum = params.load_sum(start + comptime!(2 * axis));
        let coordinate = u32::cast_from(convert_wide_to_f32(sum) / divisor + 0.5);
        let moved_sum = subtract_wide(sum, multiply_words(coordinate, area));
        origin.push(coordinate);
        moved_sums.push(moved_sum);
        offsets.push(convert_wide_to_f32(moved_sum) / divisor);
    }
    #[unroll]
    for a in 0..axis_count {
        if comptime!(matches!(measure, Measure::FirstMoments(_))) {
            output[row * axis_count + a] = u32::reinterpret(f32::cast_from(origin[a]) + offsets[a]);
        } else {
            #[unroll]
            for b in 0..axis_count {
                let word = comptime!(measure.get_product_word(first_axis + a, first_axis + b));
                let sum = params.load_sum(start + comptime!(2 * a));
                let product_sum = subtract_wide(
                    subtract_wide(
                        params.load_sum(start + word),
                        multiply_wide(moved_sums[b], origin[a]),
                    ),
                    multiply_wide(sum, origin[b]),
                );
                let covariance =
                    convert_wide_to_f32(product_sum) / divisor - offsets[a] * offsets[b];
                output[(row * axis_count + a) * axis_count + b] = u32::reinterpret(covariance);
            }
        }
    }
}
