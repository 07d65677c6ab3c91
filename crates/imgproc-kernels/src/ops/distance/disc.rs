//! Erosion and dilation of a mask by a large disc: see [`DiscPlan`].
//!
//! A *chunk* is 32 rows of one column. Its *summary* is a word with a bit for each row that its own
//! segments cover, and a word with the number of rows that they cover above it and below it.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::distance::{DiscPlan, DiscStage};
use imgproc_plan::ops::morph::MorphPlan;

use super::rows::{create_row_records, get_row_distances};
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type_for_lens};
use crate::device::types::Record;
use crate::device::{KernelClient, get_tables};
use crate::primitives::bitmask::{WORD_LEN, get_bits_through};
use crate::primitives::image::Image;
use crate::primitives::quads::{ItemGrid, QUAD_LEN, Slices, bind_grid, store_quad};

const UNITS_PER_CUBE: usize = 256;

const CHUNK_HEIGHT: usize = 32;

/// The number of rows whose loads a unit has in flight.
const BATCH_LEN: usize = 8;

/// Below this radius, morphology's own kernels are faster.
const MIN_RADIUS: usize = 16;

/// The half-height for a pixel that is too far from any site. Its segment covers no row.
const NO_SEGMENT: i32 = -(CHUNK_HEIGHT as i32);

/// The equivalent of `plan`, if that is faster for images without interleaved channels.
pub(crate) fn select_disc_plan(plan: &MorphPlan) -> Option<DiscPlan> {
    DiscPlan::new(plan, MIN_RADIUS)
}

/// The output of `plan`, if it is faster to compute from distances.
pub(crate) fn try_morph_by_distance(
    client: &KernelClient,
    input: &Image,
    plan: &MorphPlan,
) -> Option<TensorHandle> {
    let disc = select_disc_plan(plan).filter(|_| input.layout.channels.len == 1)?;
    let table = get_tables(client, ("disc", disc.half_heights.clone()), |uploader| {
        let half_heights = disc.half_heights.iter().map(|&half_height| half_height as i32);
        uploader.upload(&half_heights.chain([NO_SEGMENT]).collect::<Vec<_>>())
    });
    let run = |input: Slices, stage| run_stage(client, &input, &disc, &table, stage);
    Some(disc.stages.iter().fold(Slices::new(input.tensor.clone()), run).0.tensor)
}

fn run_stage(
    client: &KernelClient,
    input: &Slices,
    disc: &DiscPlan,
    half_heights: &Handle,
    stage: &DiscStage,
) -> Slices {
    let [slice_count, height, width] = input.size();
    let records = create_row_records(client, input, stage.sites(), disc.half_heights.len());
    let (chunk_count, quads_per_row) = (height.div_ceil(CHUNK_HEIGHT), width.div_ceil(QUAD_LEN));
    let quad_count = slice_count * chunk_count * quads_per_row;
    let [masks, extents] = [(); 2].map(|()| client.empty(16 * quad_count));
    let output = input.allocate_like(client, input.0.tensor.dtype);
    let address_type = select_address_type_for_lens([output.buffer_len()]);

    let (cube_count, cube_dim) =
        get_launch_size(client, (QUAD_LEN * quad_count).div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    summarize_chunks_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        SummarizeParamsLaunch {
            records: bind_buffer(&records, 4),
            half_heights: bind_buffer(half_heights, 4),
            grid: bind_grid([slice_count, chunk_count, QUAD_LEN * quads_per_row]),
            height,
            words_per_row: width.div_ceil(WORD_LEN),
            max_distance: disc.half_heights.len() as u32,
        },
        SummariesLaunch { masks: bind_buffer(&masks, 4), extents: bind_buffer(&extents, 4) },
    );
    let (cube_count, cube_dim) =
        get_launch_size(client, quad_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    write_coverage_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        output.vector_size(),
        CoverageParamsLaunch {
            masks: bind_buffer(&masks, 4),
            extents: bind_buffer(&extents, 4),
            grid: bind_grid([slice_count, chunk_count, quads_per_row]),
            chunk_count,
            quads_per_row,
            height,
            width,
            chunk_radius: disc.half_heights[0].div_ceil(CHUNK_HEIGHT),
            margin_y: stage.covered_margins[0],
            margin_x: stage.covered_margins[1],
            inversion: if stage.is_erosion { u32::MAX } else { 0 },
            bit_count: output.bit_count(),
        },
        output.bind_words(),
    );
    output
}

#[derive(CubeType, CubeLaunch)]
struct SummarizeParams {
    records: Box<[Record]>,
    /// The half-height for each distance up to `max_distance`, which has [`NO_SEGMENT`].
    half_heights: Box<[i32]>,
    grid: ItemGrid,
    height: usize,
    words_per_row: usize,
    max_distance: u32,
}

#[derive(CubeType, CubeLaunch)]
struct Summaries {
    masks: Box<[u32]>,
    /// The rows above in the low half, and those below in the high half.
    extents: Box<[u32]>,
}

/// Each unit summarizes one chunk, from the row records of its rows.
#[cube(launch, address_type = "dynamic")]
fn summarize_chunks_kernel(params: &SummarizeParams, summaries: &mut Summaries) {
    if ABSOLUTE_POS >= params.grid.item_count {
        terminate!();
    }
    let (slice, chunk, x) = params.grid.get_coordinates(ABSOLUTE_POS);
    let top = chunk * CHUNK_HEIGHT;
    let first_word = (slice * params.height + top) * params.words_per_row + x / WORD_LEN;
    let last_row = min(params.height - top, CHUNK_HEIGHT) - 1;
    let mut mask = 0u32;
    let mut first_covered = 0i32;
    let mut last_covered = 31i32;
    for first_row in range_stepped(0usize, last_row + 1, BATCH_LEN) {
        #[unroll]
        for i in 0..BATCH_LEN {
            let row = min(first_row + i, last_row);
            let record = params.records[first_word + row * params.words_per_row];
            let (left, right) = get_row_distances(record, (x % WORD_LEN) as u32);
            let half_height =
                params.half_heights[min(min(left, right), params.max_distance) as usize];
            let (start, end) = (row as i32 - half_height, row as i32 + half_height);
            let bits = (0xffff_ffffu32 << (max(start, 0i32) as u32 & 31))
                & get_bits_through(min(end, 31i32) as u32 & 31);
            mask |= select(half_height >= 0, bits, 0u32);
            first_covered = min(first_covered, start);
            last_covered = max(last_covered, end);
        }
    }
    summaries.masks[ABSOLUTE_POS] = mask;
    summaries.extents[ABSOLUTE_POS] =
        (-first_covered) as u32 | (((last_covered - 31) as u32) << 16);
}

#[derive(CubeType, CubeLaunch)]
struct CoverageParams {
    masks: Box<[Record]>,
    extents: Box<[Record]>,
    grid: ItemGrid,
    chunk_count: usize,
    quads_per_row: usize,
    height: usize,
    width: usize,
    /// The number of chunks on each side whose segments can cover part of a chunk.
    chunk_radius: usize,
    margin_y: usize,
    margin_x: usize,
    inversion: u32,
    #[cube(comptime)]
    bit_count: usize,
}

/// The bits of the first `row_count` rows of a chunk, for any `row_count`.
#[cube]
fn get_first_rows(row_count: i32) -> u32 {
    select(row_count > 0, get_bits_through(clamp(row_count - 1, 0i32, 31i32) as u32), 0u32)
}

/// A unit has the chunks of one quad.
///
/// 1. It adds the rows that the chunks above and below cover, and those that the border covers.
/// 2. It stores a quad for each row.
#[cube(launch, address_type = "dynamic")]
fn write_coverage_kernel<W: Size>(params: &CoverageParams, output: &mut [Vector<u32, W>]) {
    if ABSOLUTE_POS >= params.grid.item_count {
        terminate!();
    }
    let (slice, chunk, quad_column) = params.grid.get_coordinates(ABSOLUTE_POS);
    let (top, quads_per_row) = (chunk * CHUNK_HEIGHT, params.quads_per_row);
    // For each column, the rows before `ends` and those from `starts` on are covered.
    let mut ends = Array::<i32>::new(QUAD_LEN);
    let mut starts = Array::<i32>::new(QUAD_LEN);
    #[unroll]
    for i in 0..QUAD_LEN {
        ends[i] = params.margin_y as i32 - top as i32;
        starts[i] = (params.height - top) as i32 - params.margin_y as i32;
    }
    for gap in 0..min(params.chunk_radius, chunk) {
        let extents = params.extents[ABSOLUTE_POS - (gap + 1) * quads_per_row];
        #[unroll]
        for i in 0..QUAD_LEN {
            ends[i] = max(ends[i], (extents.extract(i) >> 16) as i32 - (gap * CHUNK_HEIGHT) as i32);
        }
    }
    for gap in 0..min(params.chunk_radius, params.chunk_count - 1 - chunk) {
        let extents = params.extents[ABSOLUTE_POS + (gap + 1) * quads_per_row];
        #[unroll]
        for i in 0..QUAD_LEN {
            let start = ((gap + 1) * CHUNK_HEIGHT) as i32 - (extents.extract(i) & 0xffff) as i32;
            starts[i] = min(starts[i], start);
        }
    }
    let own_masks = params.masks[ABSOLUTE_POS];
    let mut masks = Sequence::<u32>::new();
    #[unroll]
    for i in 0..QUAD_LEN {
        let x = quad_column * QUAD_LEN + i;
        let is_in_margin = x < params.margin_x || x + params.margin_x >= params.width;
        let mask = own_masks.extract(i) | get_first_rows(ends[i]) | !get_first_rows(starts[i]);
        masks.push(select(is_in_margin, 0xffff_ffffu32, mask) ^ params.inversion);
    }
    let first_quad = (slice * params.height + top) * quads_per_row + quad_column;
    for row in 0..min(params.height - top, CHUNK_HEIGHT) {
        let mut values = Sequence::<u32>::new();
        #[unroll]
        for i in 0..QUAD_LEN {
            values.push((masks[i] >> row as u32) & 1);
        }
        store_quad::<W>(
            output,
            first_quad + row * quads_per_row,
            &values,
            comptime!(params.bit_count),
        );
    }
}
