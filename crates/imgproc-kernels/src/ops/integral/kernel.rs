//! The kernel of both passes.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::accumulator::{Adder, create_zero, to_accumulator};
use crate::primitives::load::{VectorFormat, extract_lane, load_vector};
use crate::primitives::scan::{ScanLayout, exclusive_scan, get_shared_len};
use crate::primitives::view::View;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// Writes each tile's column sums to `column_carries`, and its row sums to `row_carries`.
    SumTiles,
    /// Writes the output. `column_carries` holds each column's sum above each tile row, and
    /// `row_carries` the output value at the end of each tile column.
    Integrate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blueprint {
    pub pass: Pass,
    pub input_format: VectorFormat,
    /// Whether each item of the input and the output is one accumulator.
    pub integrates_accumulators: bool,
    pub is_padded: bool,
    pub has_column_carries: bool,
    pub has_row_carries: bool,
    pub units_per_cube: usize,
    pub rows_per_batch: usize,
    pub columns_per_unit: usize,
    pub coalesced_channel_count: usize,
}

impl Blueprint {
    fn columns_per_load(self) -> usize {
        if self.integrates_accumulators { 1 } else { self.input_format.lanes }
    }
}

#[derive(CubeType, CubeLaunch)]
pub struct IntegralBuffers<A: Numeric, P: Size, O: Numeric, W: Size> {
    pub column_carries: Box<[Vector<A, P>]>,
    pub row_carries: Box<[Vector<A, P>]>,
    pub output: Box<[Vector<O, W>]>,
}

#[derive(CubeType, CubeLaunch)]
pub struct IntegralParams {
    pub view: View,
    pub image_count: FastDivmod<usize>,
    pub height: usize,
    pub width: usize,
    /// The number of tile rows that this pass visits.
    pub tile_row_count: usize,
    pub tile_height: usize,
    pub tile_column_count: FastDivmod<usize>,
    pub units_per_tile: usize,
    pub group_size: usize,
    pub output_pitch: usize,
    /// This and the next two are the strides of `column_carries`.
    pub carry_image_stride: usize,
    pub carry_tile_row_stride: usize,
    pub carry_column_stride: usize,
    pub row_carry_pitch: usize,
}

/// The columns of a tile that one unit computes.
#[derive(CubeType)]
struct Strip {
    image_index: usize,
    tile_row: usize,
    tile_column: usize,
    x: usize,
    start_y: usize,
    /// Exclusive. It is zero for an idle unit.
    end_y: usize,
    image_offset: usize,
}

#[cube]
impl IntegralParams {
    /// This unit's position in the cube, after the units of each group are made consecutive.
    fn get_rank(&self, #[comptime] channel_count: usize) -> usize {
        let unit = UNIT_POS as usize;
        let offset = unit & (channel_count * self.group_size - 1);
        unit - offset + offset % channel_count * self.group_size + offset / channel_count
    }

    /// The image index varies fastest, so that interleaved channels share cache lines.
    fn get_strip(&self, rank: usize, #[comptime] blueprint: Blueprint) -> Strip {
        let rank_in_group = rank & (self.group_size - 1);
        let group = (CUBE_POS * comptime!(blueprint.units_per_cube) + rank) / self.group_size;
        let (tile, image_index) = self.image_count.div_mod(group);
        let (tile_row, tile_column) = self.tile_column_count.div_mod(tile);
        let start_y = tile_row * self.tile_height;
        let x = (tile_column * self.units_per_tile + rank_in_group)
            * comptime!(blueprint.columns_per_unit);
        let is_active = tile_row < self.tile_row_count
            && rank_in_group < self.units_per_tile
            && x < self.output_pitch;
        let end_y = select(is_active, min(start_y + self.tile_height, self.height), 0usize);
        let image_offset = self.view.get_image_offset(image_index);
        Strip { image_index, tile_row, tile_column, x, start_y, end_y, image_offset }
    }
}

/// Loads the batch that starts at row `y`, with coordinates clamped to the strip and the image.
#[cube]
fn prefetch_batch<I: Numeric, V: Size>(
    prefetched: &mut Array<Vector<I, V>>,
    input: &[Vector<I, V>],
    params: &IntegralParams,
    strip: &Strip,
    y: usize,
    #[comptime] blueprint: Blueprint,
) {
    let lanes = comptime!(blueprint.columns_per_load());
    let loads_per_row = comptime!(blueprint.columns_per_unit / lanes);
    if y < strip.end_y {
        #[unroll]
        for i in 0..comptime!(blueprint.rows_per_batch * loads_per_row) {
            let row = min(y + comptime!(i / loads_per_row), strip.end_y - 1);
            let column = min(strip.x + comptime!(i % loads_per_row * lanes), params.width - lanes);
            let index = strip.image_offset
                + row * params.view.row_stride
                + column * params.view.column_stride;
            prefetched[i] = load_vector::<I, V>(input, index / lanes, blueprint.input_format);
        }
    }
}

/// Value `i` of a batch in row-major order, or zero unless it `is_in_bounds`.
#[cube]
fn extract_value<I: Numeric, V: Size, A: Numeric, P: Size>(
    prefetched: &Array<Vector<I, V>>,
    is_in_bounds: bool,
    #[comptime] i: usize,
    #[comptime] blueprint: Blueprint,
) -> Vector<A, P> {
    let lanes = comptime!(blueprint.columns_per_load());
    let vector =
        select(is_in_bounds, prefetched[comptime!(i / lanes)], Vector::new(I::from_int(0)));
    if comptime!(blueprint.integrates_accumulators) {
        Vector::<A, P>::cast_from(vector)
    } else {
        let value = extract_lane::<I, V, A>(vector, comptime!(i % lanes), blueprint.input_format);
        to_accumulator::<A, P>(value)
    }
}

/// The inclusive prefix sums along each row of a unit's own columns.
#[derive(CubeType)]
struct RowPrefixes<A: Numeric, P: Size> {
    /// In row-major order.
    sums: Sequence<Vector<A, P>>,
    /// The last sum of each row.
    totals: Sequence<Vector<A, P>>,
    #[cube(comptime)]
    width: usize,
}

#[cube]
fn compute_row_prefixes<A: Numeric, P: Size>(
    values: &Sequence<Vector<A, P>>,
    adder: &Adder,
    #[comptime] width: usize,
) -> RowPrefixes<A, P> {
    let mut sums = Sequence::<Vector<A, P>>::new();
    let mut totals = Sequence::<Vector<A, P>>::new();
    #[unroll]
    for i in 0..comptime!(values.len()) {
        let sum = if comptime!(i % width == 0) {
            values[i]
        } else {
            adder.add::<A, P>(sums[comptime!(i - 1)], values[i])
        };
        sums.push(sum);
        if comptime!(i % width == width - 1) {
            totals.push(sum);
        }
    }
    RowPrefixes::<A, P> { sums, totals, width }
}

#[cube]
impl<A: Numeric, P: Size> RowPrefixes<A, P> {
    /// Adds `row`, shifted right by `padding` columns, to `column_sums`. `group_prefix` is the sum
    /// of that row over the preceding units of the group.
    fn accumulate_row(
        &self,
        column_sums: &mut Array<Vector<A, P>>,
        group_prefix: Vector<A, P>,
        adder: &Adder,
        #[comptime] row: usize,
        #[comptime] padding: usize,
    ) {
        #[unroll]
        for i in 0..comptime!(self.width) {
            let row_prefix = if comptime!(i < padding) {
                group_prefix
            } else {
                let unit_prefix = self.sums[comptime!(row * self.width + i - padding)];
                adder.add::<A, P>(group_prefix, unit_prefix)
            };
            column_sums[i] = adder.add::<A, P>(column_sums[i], row_prefix);
        }
    }
}

/// Stores a unit's columns of one row, starting at value `index` of `output`.
#[cube]
fn store_row<A: Numeric, P: Size, O: Numeric, W: Size>(
    output: &mut [Vector<O, W>],
    index: usize,
    sums: &Array<Vector<A, P>>,
    #[comptime] blueprint: Blueprint,
) {
    let lanes = W::value();
    if comptime!(blueprint.integrates_accumulators) {
        #[unroll]
        for i in 0..comptime!(blueprint.columns_per_unit) {
            output[index + i] = Vector::<O, W>::cast_from(sums[i]);
        }
    } else {
        #[unroll]
        for i in 0..comptime!(blueprint.columns_per_unit / lanes) {
            let mut vector = Vector::<O, W>::empty();
            #[unroll]
            for lane in 0..lanes {
                let sum = sums[comptime!(i * lanes + lane)];
                vector.insert(lane, O::cast_from(sum.extract(0usize)));
            }
            output[index / lanes + i] = vector;
        }
    }
}

/// Sums or integrates tiles. A group of units moves down a tile, with a few columns for each unit.
///
/// 1. In [`Pass::Integrate`], the column sums start from the scanned carries of the rows above.
/// 2. For each batch of rows, each unit computes the prefix sums of its own columns, and prefetches
///    the next batch. An exclusive scan across the group completes the prefix sums.
/// 3. [`Pass::Integrate`] adds each row to the column sums, and stores them plus the row's carry.
///    [`Pass::SumTiles`] stores each row's total, and the sums of the input's columns at the end.
///
/// The scan has barriers, so idle units must not return early.
#[cube(launch, address_type = "dynamic")]
pub fn integral_kernel<I: Numeric, A: Numeric, O: Numeric, V: Size, P: Size, W: Size>(
    input: &[Vector<I, V>],
    buffers: &mut IntegralBuffers<A, P, O, W>,
    params: &IntegralParams,
    adder: &Adder,
    #[comptime] blueprint: Blueprint,
    #[define(I, A, O)] _types: [ElemType; 3],
) {
    let (batch_height, width) = comptime!((blueprint.rows_per_batch, blueprint.columns_per_unit));
    let (lanes, padding) = comptime!((blueprint.columns_per_load(), blueprint.is_padded as usize));
    let writes_output = comptime!(blueprint.pass == Pass::Integrate);
    let scans_rows = comptime!(writes_output || blueprint.has_row_carries);
    let mut shared = Shared::<[Vector<A, P>]>::new_slice(comptime!(if scans_rows {
        batch_height * get_shared_len(blueprint.units_per_cube)
    } else {
        1
    }));
    let rank = params.get_rank(comptime!(blueprint.coalesced_channel_count));
    let scan_layout = ScanLayout {
        rank,
        segment_len: params.group_size,
        opaque_zero: adder.opaque_zero as usize,
        units_per_cube: comptime!(blueprint.units_per_cube),
    };
    let strip = params.get_strip(rank, blueprint);
    let mut prefetched = Array::<Vector<I, V>>::new(comptime!(batch_height * width / lanes));
    prefetch_batch::<I, V>(&mut prefetched, input, params, &strip, strip.start_y, blueprint);

    let mut column_sums = Array::<Vector<A, P>>::new(width);
    #[unroll]
    for i in 0..width {
        column_sums[i] = create_zero::<A, P>();
    }
    let carry_start =
        strip.image_index * params.carry_image_stride + strip.x * params.carry_column_stride;
    let output_start =
        strip.image_index * (params.height + padding) * params.output_pitch + strip.x;
    if comptime!(writes_output && blueprint.is_padded) && strip.tile_row == 0 && strip.end_y > 0 {
        store_row::<A, P, O, W>(&mut buffers.output, output_start, &column_sums, blueprint);
    }

    if comptime!(writes_output && blueprint.has_column_carries) {
        // The carries are scanned as one more row above the tile.
        let mut carries = Sequence::<Vector<A, P>>::new();
        #[unroll]
        for i in 0..width {
            let mut carry = create_zero::<A, P>();
            if strip.tile_row > 0 && strip.end_y > 0 && strip.x + i < params.width {
                let row_start = carry_start + (strip.tile_row - 1) * params.carry_tile_row_stride;
                carry = buffers.column_carries[row_start + i * params.carry_column_stride];
            }
            carries.push(carry);
        }
        let prefixes = compute_row_prefixes::<A, P>(&carries, adder, width);
        let group_prefixes = exclusive_scan::<Vector<A, P>, Adder>(
            &prefixes.totals,
            &mut shared,
            &scan_layout,
            adder,
        );
        prefixes.accumulate_row(&mut column_sums, group_prefixes[0usize], adder, 0usize, padding);
        // The following scans have more rows, and so another layout in shared memory.
        sync_cube();
    }

    for batch in 0..params.tile_height.div_ceil(batch_height) {
        let batch_y = strip.start_y + batch * batch_height;
        let mut values = Sequence::<Vector<A, P>>::new();
        #[unroll]
        for i in 0..comptime!(batch_height * width) {
            let (row, column) = comptime!((i / width, i % width));
            let is_in_bounds = batch_y + row < strip.end_y
                && strip.x + comptime!(column / lanes * lanes) < params.width;
            values.push(extract_value::<I, V, A, P>(&prefetched, is_in_bounds, i, blueprint));
            if comptime!(!writes_output) {
                column_sums[column] = adder.add::<A, P>(column_sums[column], values[i]);
            }
        }
        let prefixes = compute_row_prefixes::<A, P>(&values, adder, width);
        let next_y = batch_y + batch_height;
        prefetch_batch::<I, V>(&mut prefetched, input, params, &strip, next_y, blueprint);

        if comptime!(scans_rows) {
            let group_prefixes = exclusive_scan::<Vector<A, P>, Adder>(
                &prefixes.totals,
                &mut shared,
                &scan_layout,
                adder,
            );
            #[unroll]
            for row in 0..batch_height {
                let y = batch_y + row;
                let carry_index = (strip.image_index * params.height + y) * params.row_carry_pitch
                    + strip.tile_column;
                if comptime!(writes_output) && y < strip.end_y {
                    let group_prefix = group_prefixes[row];
                    prefixes.accumulate_row(&mut column_sums, group_prefix, adder, row, padding);
                    let mut carry = create_zero::<A, P>();
                    if comptime!(blueprint.has_row_carries) && strip.tile_column > 0 {
                        carry = buffers.row_carries[carry_index - 1];
                    }
                    let mut sums = Array::<Vector<A, P>>::new(width);
                    #[unroll]
                    for i in 0..width {
                        sums[i] = if comptime!(blueprint.has_row_carries) {
                            adder.add::<A, P>(carry, column_sums[i])
                        } else {
                            column_sums[i]
                        };
                    }
                    let index = output_start + (y + padding) * params.output_pitch;
                    store_row::<A, P, O, W>(&mut buffers.output, index, &sums, blueprint);
                }
                if comptime!(!writes_output)
                    && y < strip.end_y
                    && rank & (params.group_size - 1) == params.units_per_tile - 1
                {
                    buffers.row_carries[carry_index] =
                        adder.add::<A, P>(group_prefixes[row], prefixes.totals[row]);
                }
            }
        }
    }

    if comptime!(!writes_output && blueprint.has_column_carries) && strip.end_y > 0 {
        let row_start = carry_start + strip.tile_row * params.carry_tile_row_stride;
        #[unroll]
        for i in 0..width {
            buffers.column_carries[row_start + i * params.carry_column_stride] = column_sums[i];
        }
    }
}
