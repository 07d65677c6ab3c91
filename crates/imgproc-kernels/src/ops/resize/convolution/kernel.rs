//! The device code of the convolution kernel.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use crate::device::types::Record;
use crate::primitives::math::clear_top_bit;
use crate::primitives::view::View;

/// The number of output rows of a unit. With half as many, a blur with σ = 8 took 27% longer.
pub const GROUP_LEN: usize = 32;

/// The number of rows that a unit loads at once. With twice as many, that blur took 13% longer, and a
/// prefetch of the next block cost 4%.
pub const BLOCK_LEN: usize = 8;

/// Twice as many were 3% slower.
pub const UNITS_PER_CUBE: usize = 64;

/// An odd distance between the columns in shared memory avoids bank conflicts.
const TILE_PITCH: usize = GROUP_LEN + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConvolutionBlueprint {
    /// Whether the values of a column are adjacent in the output, instead of those of a row.
    pub is_output_transposed: bool,
    /// Whether the scales apply to the input instead of the output, as in a backward pass.
    pub scales_input: bool,
}

/// A [`Convolution`](imgproc_plan::ops::resize::Convolution) on the device.
#[derive(CubeType, CubeLaunch)]
pub struct ConvolutionTables {
    pub first_weight: f32,
    /// The bits of the other weights, padded to whole blocks.
    pub weights: Box<[Record]>,
    pub scales: Box<[f32]>,
    pub radius: usize,
    /// The height minus the length of `scales`.
    pub omitted_scale_count: usize,
}

#[cube]
impl ConvolutionTables {
    fn load_scale(&self, y: usize) -> f32 {
        self.scales[y - min(max(y, self.radius) - self.radius, self.omitted_scale_count)]
    }
}

#[derive(CubeType, CubeLaunch)]
pub struct ConvolutionParams {
    pub input: View,
    pub output: View,
    /// The number of groups of rows in an image, and of tiles of columns.
    pub group_count: FastDivmod<usize>,
    pub tile_count: FastDivmod<usize>,
    pub image_count: usize,
    pub height: usize,
    pub width: usize,
}

/// A vertical convolution with a sliding window of rows in registers.
///
/// A unit computes a group of rows of one column, so it uses each value and each weight that it loads
/// for many products. A horizontal convolution is this kernel on a transposed image.
///
/// 1. Each unit loads the rows of the first tap.
/// 2. For each block of further taps, it appends as many rows to its window, accumulates the products
///    and shifts the window.
/// 3. It stores its sums. For a transposed output, the cube first exchanges them through shared memory,
///    so that the stores are coalesced.
///
/// Step 3 has a barrier, so units beyond the width repeat the last column, and store equal values.
#[cube(launch_unchecked, address_type = "dynamic")]
pub fn convolution_kernel<I: Numeric, O: Numeric>(
    input: &[I],
    output: &mut [O],
    tables: &ConvolutionTables,
    params: &ConvolutionParams,
    #[comptime] blueprint: ConvolutionBlueprint,
    #[define(I, O)] _types: [ElemType; 2],
) {
    // Adjacent cubes have adjacent groups, so their common rows come from the cache.
    let (outer_index, group_index) = params.group_count.div_mod(CUBE_POS);
    let (image_index, tile_index) = params.tile_count.div_mod(outer_index);
    if image_index >= params.image_count {
        terminate!();
    }
    let (unit, top, left) =
        (UNIT_POS as usize, group_index * GROUP_LEN, tile_index * UNITS_PER_CUBE);
    let column = PaddedColumn {
        start: params.input.get_image_offset(image_index)
            + min(left + unit, params.width - 1) * params.input.column_stride,
        row_stride: params.input.row_stride,
        height: params.height,
        scales_input: comptime!(blueprint.scales_input),
    };

    let mut window = Array::<f32>::new(comptime!(GROUP_LEN + BLOCK_LEN));
    column.load_rows::<I>(input, tables, top, &mut window, 0usize, GROUP_LEN);
    let mut sums = Array::<f32>::new(GROUP_LEN);
    #[unroll]
    for y in 0..GROUP_LEN {
        sums[y] = tables.first_weight * window[y];
    }
    let tap_count = 2 * tables.radius;
    let full_block_count = tap_count / BLOCK_LEN;
    for block in 0..full_block_count {
        // Otherwise the compiler keeps an induction variable for each row of a block.
        let position = clear_top_bit(top + GROUP_LEN + block * BLOCK_LEN);
        column.load_rows::<I>(input, tables, position, &mut window, GROUP_LEN, BLOCK_LEN);
        accumulate_block(tables, block, &window, &mut sums, false);
        #[unroll]
        for y in 1..GROUP_LEN {
            window[y] = window[y + BLOCK_LEN];
        }
    }
    let first_tap = full_block_count * BLOCK_LEN;
    if first_tap < tap_count {
        let position = top + GROUP_LEN + first_tap;
        column.load_rows::<I>(input, tables, position, &mut window, GROUP_LEN, BLOCK_LEN);
        accumulate_block(tables, full_block_count, &window, &mut sums, true);
    }

    let (view, image_offset) = (&params.output, params.output.get_image_offset(image_index));
    if comptime!(blueprint.is_output_transposed) {
        let column_step = comptime!(UNITS_PER_CUBE / GROUP_LEN);
        let mut tile = Shared::<[f32]>::new_slice(comptime!(UNITS_PER_CUBE * TILE_PITCH));
        #[unroll]
        for y in 0..GROUP_LEN {
            tile[unit * TILE_PITCH + y] = sums[y];
        }
        sync_cube();
        let (tile_x, tile_y) = (unit / GROUP_LEN, unit % GROUP_LEN);
        let (x, y) = (left + tile_x, top + tile_y);
        if y < params.height {
            let scale = load_output_scale(tables, y, blueprint);
            let start = image_offset + y * view.row_stride;
            #[unroll]
            for i in 0..GROUP_LEN {
                let value =
                    tile[tile_x * TILE_PITCH + tile_y + comptime!(i * column_step * TILE_PITCH)];
                let clamped_x = min(x + comptime!(i * column_step), params.width - 1);
                output[start + clamped_x * view.column_stride] = O::cast_from(scale * value);
            }
        }
    } else if left + unit < params.width {
        let start = image_offset + (left + unit) * view.column_stride;
        #[unroll]
        for i in 0..GROUP_LEN {
            sums[i] *= load_output_scale(tables, min(top + i, params.height - 1), blueprint);
        }
        #[unroll]
        for i in 0..GROUP_LEN {
            if top + i < params.height {
                output[start + (top + i) * view.row_stride] = O::cast_from(sums[i]);
            }
        }
    }
}

#[cube]
fn load_output_scale(
    tables: &ConvolutionTables,
    y: usize,
    #[comptime] blueprint: ConvolutionBlueprint,
) -> f32 {
    if comptime!(blueprint.scales_input) { 1.0f32.runtime() } else { tables.load_scale(y) }
}

/// Adds the products of the taps of `block`. Its first tap reads `window` from index 1. If `is_partial`,
/// the padding taps are skipped, because zero times infinity is NaN.
#[cube]
fn accumulate_block(
    tables: &ConvolutionTables,
    block: usize,
    window: &Array<f32>,
    sums: &mut Array<f32>,
    #[comptime] is_partial: bool,
) {
    let pair_count = tables.radius - block * comptime!(BLOCK_LEN / 2);
    #[unroll]
    for record in 0..comptime!(BLOCK_LEN / 4) {
        let weights = tables.weights[block * comptime!(BLOCK_LEN / 4) + record];
        #[unroll]
        for pair in 0..2usize {
            if comptime!(!is_partial) || pair_count > comptime!(2 * record + pair) {
                #[unroll]
                for i in 0..comptime!(2 * GROUP_LEN) {
                    let (lane, y) = comptime!((2 * pair + i / GROUP_LEN, i % GROUP_LEN));
                    sums[y] += f32::reinterpret(weights.extract(lane))
                        * window[comptime!(1 + 4 * record + lane + y)];
                }
            }
        }
    }
}

/// A column of the input with `radius` zeros before it, and any number after it.
#[derive(CubeType)]
struct PaddedColumn {
    start: usize,
    row_stride: usize,
    height: usize,
    #[cube(comptime)]
    scales_input: bool,
}

#[cube]
impl PaddedColumn {
    /// Loads `count` rows from `position` into `window`, from `first_index`.
    fn load_rows<I: Numeric>(
        &self,
        input: &[I],
        tables: &ConvolutionTables,
        position: usize,
        window: &mut Array<f32>,
        #[comptime] first_index: usize,
        #[comptime] count: usize,
    ) {
        let radius = tables.radius;
        // Only the rows within `radius` of a border have a scale other than 1.
        let margin = radius * comptime!(usize::from(self.scales_input));
        if position >= radius + margin && position + count + margin <= radius + self.height {
            let start = self.start + (position - radius) * self.row_stride;
            #[unroll]
            for i in 0..count {
                window[first_index + i] = f32::cast_from(input[start + self.row_stride * i]);
            }
        } else {
            #[unroll]
            for i in 0..count {
                let y = min(max(position + i, radius) - radius, self.height - 1);
                let mut value = f32::cast_from(input[self.start + y * self.row_stride]);
                if comptime!(self.scales_input) {
                    value *= tables.load_scale(y);
                }
                window[first_index + i] = select(y + radius == position + i, value, 0.0f32);
            }
        }
    }
}
