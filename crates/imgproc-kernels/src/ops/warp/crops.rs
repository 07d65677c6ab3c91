//! The kernel that warps and normalizes regions of frames.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::preprocess::CHANNEL_COUNT;
use imgproc_plan::ops::warp::{
    CONTENT_END, CONTENT_START, RECORD_LEN, RegionGeometry, RegionGeometryLaunch, SAMPLE_COUNTS,
    WarpCropPlan, get_sample_offset, normalize_sample, project_point, read_matrix, write_record,
};
use imgproc_plan::point::SampleRule;

use super::tiling::{TileShape, Tiling};
use crate::device::KernelClient;
use crate::device::launch::{
    allocate_tensor, bind_buffer, get_buffer_len, select_address_type_for_lens,
};
use crate::device::types::{F32, U8};
use crate::primitives::frames::{
    ChannelNormalization, Frame, FrameConfig, FrameReader, WeightedSum, bind_frame_reader,
    bind_normalizations, create_frame_image, load_frame_pixel,
};
use crate::primitives::point::{Footprint, bind_sample_rule};

/// The widths of crops are usually multiples of 16, such as 112, but not of 32. On an H100, tiles
/// of 8 or 32 take 13 to 18% longer.
const TILE_WIDTH: usize = 16;

/// The rows of a unit share the time for which it waits for its record. With the most samples of
/// antialiasing, this many rows stay within `MAX_WGPU_LOOP_ITERATIONS`.
const MAX_ROWS_PER_UNIT: usize = 8;

/// The crops of `regions` as `elem`, and their f32 records. `regions` is contiguous f32.
pub fn warp_crops(
    client: &KernelClient,
    frames: TensorHandle,
    regions: &TensorHandle,
    plan: &WarpCropPlan,
    elem: ElemType,
) -> (TensorHandle, TensorHandle) {
    let frames = create_frame_image(frames, &plan.frames);
    let shape @ [crop_count, _, height, width] = plan.output_shape();
    let images = allocate_tensor(client, shape, elem);
    let records = allocate_tensor(client, [crop_count, RECORD_LEN], F32);

    let step_count =
        TileShape::new([height, width], TILE_WIDTH, 1, 1).count_tiles([height, width])[0];
    let rows_per_unit = step_count.div_ceil(step_count.div_ceil(MAX_ROWS_PER_UNIT));
    let tile_shape = TileShape::new([height, width], TILE_WIDTH, rows_per_unit, 1).without_lanes();
    let (cube_count, cube_dim, tiling) = tile_shape.bind(client, [height, width], crop_count);
    let storage_type = client.limits.get_storage_type(U8);
    let lens = [&frames.tensor, regions, &images, &records].map(get_buffer_len);
    // SAFETY: the index of each tap is within its frame, the index of a crop is clamped to an
    // existing one, and each store is guarded.
    unsafe {
        warp_crops_kernel::launch_unchecked(
            client,
            cube_count,
            cube_dim,
            select_address_type_for_lens(lens),
            bind_buffer(&frames.tensor.handle, storage_type.size()),
            tiling,
            WarpCropParamsLaunch {
                reader: bind_frame_reader(client, &frames, &plan.frames),
                regions: bind_buffer(&regions.handle, 4),
                geometry: bind_geometry(plan.geometry()),
                rule: bind_sample_rule(plan.rule()),
                normalizations: bind_normalizations(&plan.normalizations(), height * width),
                regions_per_frame: plan.regions_per_frame,
            },
            bind_buffer(&images.handle, elem.size()),
            bind_buffer(&records.handle, 4),
            WarpCropBlueprint {
                tap_count: plan.options.filter.tap_count(),
                is_perspective: plan.is_perspective(),
                is_antialiased: plan.options.antialias,
                frames: FrameConfig::new(&client.limits, plan.frames.format()),
            },
            [storage_type, elem],
        );
    }
    (images, records)
}

fn bind_geometry(geometry: RegionGeometry) -> RegionGeometryLaunch {
    RegionGeometryLaunch {
        region_len: geometry.region_len,
        is_inverse: geometry.is_inverse,
        height: geometry.height,
        width: geometry.width,
        keeps_aspect_ratio: geometry.keeps_aspect_ratio,
        leading_padding_fraction: geometry.leading_padding_fraction,
        is_upright: geometry.is_upright,
        is_landscape: geometry.is_landscape,
        is_antialiased: geometry.is_antialiased,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct WarpCropBlueprint {
    tap_count: usize,
    is_perspective: bool,
    is_antialiased: bool,
    frames: FrameConfig,
}

#[derive(CubeType, CubeLaunch)]
struct WarpCropParams {
    reader: FrameReader,
    regions: Box<[f32]>,
    geometry: RegionGeometry,
    rule: SampleRule,
    normalizations: Sequence<ChannelNormalization>,
    regions_per_frame: FastDivmod<usize>,
}

/// Interpolation of frames of any format, directly from global memory. A cube computes a tile of one
/// crop.
///
/// 1. Its first unit computes the crop's record from its region, into shared memory. The first cube
///    of a crop also stores the record.
/// 2. After a barrier, each unit computes `rows_per_unit` pixels of one column, one at a time. An
///    antialiased pixel is the mean of a regular grid of samples.
/// 3. It normalizes each pixel, and stores it.
///
/// Any value in `regions` is valid.
#[cube(launch_unchecked, address_type = "dynamic")]
fn warp_crops_kernel<I: Numeric, O: Numeric>(
    frames: &[I],
    tiling: &Tiling,
    params: &WarpCropParams,
    images: &mut [O],
    records: &mut [f32],
    #[comptime] blueprint: WarpCropBlueprint,
    #[define(I, O)] _types: [ElemType; 2],
) {
    let mut record = Shared::<[f32]>::new_slice(RECORD_LEN);
    let item = tiling.locate_unit();
    let crop = min(item.layer, tiling.layer_count - 1);
    let frame = params.reader.get_frame(params.regions_per_frame.div(crop));
    if UNIT_POS == 0 {
        write_record(&params.regions, crop, &params.geometry, record.as_mut_slice());
    }
    sync_cube();
    let is_first_cube = item.layer == crop && item.tile_top == 0 && item.tile_left == 0;
    if is_first_cube && (UNIT_POS as usize) < RECORD_LEN {
        records[crop * RECORD_LEN + UNIT_POS as usize] = record[UNIT_POS as usize];
    }
    if item.layer != crop || item.column >= tiling.width {
        terminate!();
    }

    let matrix = read_matrix(record.as_slice(), 0usize, 3usize);
    let x = item.column as f32;
    let has_content = x >= record[CONTENT_START] && x < record[CONTENT_END];
    let (content_top, content_bottom) = (record[CONTENT_START + 1], record[CONTENT_END + 1]);
    let (column_count, row_count) = (record[SAMPLE_COUNTS], record[SAMPLE_COUNTS + 1]);
    let (column_spacing, row_spacing) = (1.0f32 / column_count, 1.0f32 / row_count);
    // The units of a cube work on adjacent rows in each step, so that they share cache lines.
    let rows_per_step = CUBE_DIM >> tiling.row_shift;
    let first_row = item.tile_top + (UNIT_POS >> tiling.row_shift);
    let end_row = min(item.tile_top + rows_per_step * tiling.rows_per_unit, tiling.height);
    for row in range_stepped(first_row, end_row, rows_per_step) {
        let y = row as f32;
        let mut sum = WeightedSum::new(0.0f32);
        if has_content && y >= content_top && y < content_bottom {
            if comptime!(blueprint.is_antialiased) {
                for sample_row in 0..row_count as usize {
                    for sample_column in 0..column_count as usize {
                        let (source_x, source_y) = project_point(
                            &matrix,
                            x + get_sample_offset(sample_column, column_spacing),
                            y + get_sample_offset(sample_row, row_spacing),
                            blueprint.is_perspective,
                        );
                        sum += sample_frame::<I>(
                            frames, params, &frame, source_x, source_y, blueprint,
                        );
                    }
                }
                sum *= Vector::new(column_spacing * row_spacing);
            } else {
                let (source_x, source_y) = project_point(&matrix, x, y, blueprint.is_perspective);
                sum = sample_frame::<I>(frames, params, &frame, source_x, source_y, blueprint);
            }
        }
        let index = (crop * CHANNEL_COUNT * tiling.height as usize + row as usize)
            * tiling.width as usize
            + item.column as usize;
        #[unroll]
        for channel in 0..CHANNEL_COUNT {
            let normalization = &params.normalizations[channel];
            images[index + normalization.offset] = O::cast_from(normalize_sample(
                sum.extract(channel),
                sum.extract(3usize),
                normalization.gain,
                normalization.bias,
                normalization.fill,
            ));
        }
    }
}

/// The weighted sum of the taps at `(x, y)` that are in the frame.
#[cube]
fn sample_frame<I: Numeric>(
    frames: &[I],
    params: &WarpCropParams,
    frame: &Frame,
    x: f32,
    y: f32,
    #[comptime] blueprint: WarpCropBlueprint,
) -> WeightedSum {
    let tap_count = comptime!(blueprint.tap_count);
    let footprint = Footprint::new(x, y, frame.height, frame.width, &params.rule, tap_count);
    let mut sum = WeightedSum::new(0.0f32);
    if footprint.is_covered() {
        #[unroll]
        for row in 0..tap_count {
            let offsets = frame.get_row_offsets(footprint.rows.indices[row] as usize);
            #[unroll]
            for column in 0..tap_count {
                let index = footprint.columns.indices[column] as usize;
                let pixel = load_frame_pixel::<I>(
                    frames,
                    &params.reader,
                    &offsets,
                    index,
                    blueprint.frames,
                );
                sum += pixel * Vector::new(footprint.get_weight(row, column));
            }
        }
    }
    sum
}
