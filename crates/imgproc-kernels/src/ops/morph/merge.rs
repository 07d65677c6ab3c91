//! Merges one volume into another in place: see [`MergePlan`].

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::morph::{MergeOperation, MergePlan};

use super::window::{iterate_window_offsets, upload_source_indices};
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type};
use crate::device::types::{F32, F64, I32};
use crate::device::{KernelClient, get_tables};
use crate::primitives::border::OUT_OF_BOUNDS;
use crate::primitives::image::get_layout;
use crate::primitives::load::{extract_packed, load_value};
use crate::primitives::math::is_nan_as_f32;
use crate::primitives::view::{View, bind_view};

const UNITS_PER_CUBE: usize = 256;

/// The rows of a unit share its index divisions, and their loads are in flight together. With 16,
/// a closing of f16 took twice as long.
const ROWS_PER_UNIT: usize = 8;

/// Overwrites `target` with the result of `plan` for `target` and `source`.
///
/// Both are nonempty volumes with one shape and one dtype. No two values of `target` may share
/// memory, with each other or with `source`.
pub fn merge_volumes(
    client: &KernelClient,
    target: &TensorHandle,
    source: &TensorHandle,
    plan: &MergePlan,
) {
    let (elem, storage_type) = (target.dtype, client.limits.get_storage_type(target.dtype));
    let [target_layout, source_layout] =
        [target, source].map(|tensor| get_layout(tensor).to_planar());
    let (image_count, height, width) =
        (target_layout.image_count(), target_layout.rows.len, target_layout.columns.len);
    let strips_per_image = height.div_ceil(ROWS_PER_UNIT);
    let cube_count = (image_count * strips_per_image * width).div_ceil(UNITS_PER_CUBE);
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, UNITS_PER_CUBE);

    let (depth_plan, stage) = (&plan.depth, &plan.depth.stages[0]);
    let tables = get_tables(client, plan.clone(), |uploader| {
        let pass = depth_plan.create_pass(depth_plan.stages.clone());
        let offsets: Vec<_> = iterate_window_offsets(&stage.footprint).map(|[dz, _]| dz).collect();
        let [source_slices, _] = upload_source_indices(uploader, depth_plan.border(), &pass);
        [source_slices, uploader.upload(&offsets)]
    });
    let range = depth_plan.pixel.range();
    let fill = depth_plan.border_constant().unwrap_or(range[usize::from(stage.is_erosion)]);
    let scalar_type = match elem {
        F64 => F64,
        _ if elem.is_float() => F32,
        _ => I32,
    };
    let [fill, lowest, highest] =
        [fill, range[0], range[1]].map(|value| InputScalar::new(value, scalar_type));
    let params = MergeParamsLaunch {
        target_view: bind_view(&target_layout),
        source_view: bind_view(&source_layout),
        source_slices: bind_buffer(&tables[0], 4),
        offsets: bind_buffer(&tables[1], 4),
        offset_count: stage.footprint.offsets().count(),
        width_divisor: width,
        strips_per_image,
        depth_divisor: depth_plan.input_size[0],
        image_count,
        height,
        fill,
        lowest,
        highest,
        config: MergeConfig {
            operation: plan.operation,
            is_erosion: stage.is_erosion,
            is_float: elem.is_float(),
            is_packed: storage_type != elem,
        },
    };
    let address_type = select_address_type(target, source);
    let [target, source] =
        [target, source].map(|tensor| bind_buffer(&tensor.handle, storage_type.size()));
    if storage_type == elem {
        merge_kernel::launch(
            client,
            cube_count,
            cube_dim,
            address_type,
            target,
            source,
            params,
            elem,
        );
    } else {
        merge_bytes_kernel::launch(
            client,
            cube_count,
            cube_dim,
            address_type,
            target,
            source,
            params,
        );
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct MergeConfig {
    operation: MergeOperation,
    is_erosion: bool,
    is_float: bool,
    /// Whether the buffers are words of four bytes.
    is_packed: bool,
}

#[derive(CubeType, CubeLaunch)]
struct MergeParams {
    target_view: View,
    source_view: View,
    /// The source index of each slice that a window covers, from the start of the first window.
    source_slices: Box<[u32]>,
    /// Each offset along the depth, from the start of the window.
    offsets: Box<[u32]>,
    offset_count: usize,
    width_divisor: FastDivmod<usize>,
    strips_per_image: FastDivmod<usize>,
    depth_divisor: FastDivmod<usize>,
    image_count: usize,
    height: usize,
    /// The value of a slice without a source index.
    fill: InputScalar,
    lowest: InputScalar,
    highest: InputScalar,
    #[cube(comptime)]
    config: MergeConfig,
}

/// Each unit updates one column of a strip of rows.
#[cube(launch, address_type = "dynamic")]
fn merge_kernel<E: Numeric>(
    target: &mut [E],
    source: &[E],
    params: &MergeParams,
    #[define(E)] _elem: ElemType,
) {
    let strip = Strip::new(params);
    if strip.image_index >= params.image_count {
        terminate!();
    }
    let mut values = Array::<E>::new(ROWS_PER_UNIT);
    #[unroll]
    for row in 0..ROWS_PER_UNIT {
        values[row] = target[strip.get_target_offset(params, row)];
    }
    strip.merge_source::<E>(params, source, &mut values);
    #[unroll]
    for row in 0..ROWS_PER_UNIT {
        if strip.y + row < params.height {
            target[strip.get_target_offset(params, row)] = values[row];
        }
    }
}

/// [`merge_kernel()`] for a device without u8. Several units share a word, so each adds the change of
/// its own byte atomically. That never carries into another byte.
#[cube(launch, address_type = "dynamic")]
fn merge_bytes_kernel(target: &mut [Atomic<u32>], source: &[u32], params: &MergeParams) {
    let strip = Strip::new(params);
    if strip.image_index >= params.image_count {
        terminate!();
    }
    let mut previous = Sequence::<u32>::new();
    let mut values = Array::<u32>::new(ROWS_PER_UNIT);
    #[unroll]
    for row in 0..ROWS_PER_UNIT {
        let offset = strip.get_target_offset(params, row);
        let value = extract_packed(target[offset / 4].load(), offset % 4, 8usize);
        previous.push(value);
        values[row] = value;
    }
    strip.merge_source::<u32>(params, source, &mut values);
    #[unroll]
    for row in 0..ROWS_PER_UNIT {
        let (offset, change) = (strip.get_target_offset(params, row), values[row] - previous[row]);
        if strip.y + row < params.height && change != 0 {
            target[offset / 4].fetch_add(change << u32::cast_from(offset % 4 * 8));
        }
    }
}

/// The position of a unit's values.
#[derive(CubeType)]
struct Strip {
    image_index: usize,
    y: usize,
    x: usize,
    /// The offset in the target of the unit's column in row 0.
    target_offset: usize,
}

#[cube]
impl Strip {
    fn new(params: &MergeParams) -> Strip {
        let (strip_index, x) = params.width_divisor.div_mod(ABSOLUTE_POS);
        let (image_index, strip) = params.strips_per_image.div_mod(strip_index);
        let target_offset =
            params.target_view.get_image_offset(image_index) + x * params.target_view.column_stride;
        Strip { image_index, y: strip * ROWS_PER_UNIT, x, target_offset }
    }

    /// Row `row` of the strip, clamped to the image.
    fn get_y(&self, params: &MergeParams, row: usize) -> usize {
        min(self.y + row, params.height - 1)
    }

    fn get_target_offset(&self, params: &MergeParams, row: usize) -> usize {
        self.target_offset + self.get_y(params, row) * params.target_view.row_stride
    }

    /// Combines `values` with the source at each offset along the depth.
    fn merge_source<E: Numeric>(&self, params: &MergeParams, source: &[E], values: &mut Array<E>) {
        let (_volume_index, z) = params.depth_divisor.div_mod(self.image_index);
        let is_packed = comptime!(params.config.is_packed);
        for index in 0..params.offset_count {
            let slice = params.source_slices[z + params.offsets[index] as usize];
            let has_source = slice != OUT_OF_BOUNDS;
            let image_index = self.image_index - z + select(has_source, slice as usize, z);
            let start = params.source_view.get_image_offset(image_index)
                + self.x * params.source_view.column_stride;
            let mut loaded = Sequence::<E>::new();
            #[unroll]
            for row in 0..ROWS_PER_UNIT {
                let offset = start + self.get_y(params, row) * params.source_view.row_stride;
                loaded.push(load_value::<E, E>(source, offset, is_packed));
            }
            #[unroll]
            for row in 0..ROWS_PER_UNIT {
                let value = select(has_source, loaded[row], params.fill.get::<E>());
                values[row] = combine_values::<E>(values[row], value, params);
            }
        }
    }
}

#[cube]
fn combine_values<E: Numeric>(target: E, source: E, params: &MergeParams) -> E {
    let config = comptime!(params.config);
    if comptime!(config.operation == MergeOperation::Extremum) {
        let mut takes_source =
            if comptime!(config.is_erosion) { source < target } else { source > target };
        if comptime!(config.is_float) {
            takes_source =
                !is_nan_as_f32::<E>(target) && (takes_source || is_nan_as_f32::<E>(source));
        }
        select(takes_source, source, target)
    } else if comptime!(config.operation == MergeOperation::SubtractSource) {
        subtract_values::<E>(target, source, params)
    } else {
        subtract_values::<E>(source, target, params)
    }
}

/// `a - b`. For integers, it first clamps `a` so that the difference is in range.
#[cube]
fn subtract_values<E: Numeric>(a: E, b: E, params: &MergeParams) -> E {
    if comptime!(params.config.is_float) {
        a - b
    } else {
        let low = max(b, E::from_int(0)) + params.lowest.get::<E>();
        let high = min(b, E::from_int(0)) + params.highest.get::<E>();
        min(max(a, low), high) - b
    }
}
