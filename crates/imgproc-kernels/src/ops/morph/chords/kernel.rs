//! The chords kernel and its launch.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::FastDivmod;

use super::config::{BATCH_HEIGHT, ChordsBlueprint, ChordsConfig};
use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size};
use crate::device::types::Record;
use crate::ops::morph::arguments::PassArguments;
use crate::ops::morph::epilogue::Epilogue;
use crate::ops::morph::keys::max_packed;
use crate::ops::morph::reader::{InputBuffers, LoadConfig, LoadParams, Reader, encode_column};
use crate::ops::morph::writer::{StoreParams, Writer};
use crate::primitives::math::clear_top_bit;

/// `steps` holds the records of the `StepTable` for `config`.
pub fn launch_chords_kernel(
    client: &KernelClient,
    config: &ChordsConfig,
    steps: &Handle,
    arguments: &PassArguments,
) {
    let cube_count = config.cubes_per_band * config.strips.band_count;
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, config.blueprint.unit_count);
    // SAFETY: `PassArguments` covers global memory. The offset of each step is inside a block, and
    // the tile has a spare row.
    unsafe {
        chords_kernel::launch_unchecked(
            client,
            cube_count,
            cube_dim,
            arguments.address_type(),
            arguments.input_vector_size(),
            arguments.output_vector_size(),
            arguments.bind_input(),
            arguments.bind_output(),
            arguments.bind_load_params(),
            arguments.bind_store_params(),
            ChordsParamsLaunch {
                steps: bind_buffer(steps, 4),
                padded_width: config.padded_width,
                output_unit_count: config.output_unit_count(),
                left_halo: config.left_halo,
            },
            config.blueprint,
            arguments.types,
        );
    }
}

#[derive(CubeType, CubeLaunch)]
struct ChordsParams {
    steps: Box<[Record]>,
    padded_width: FastDivmod<usize>,
    output_unit_count: usize,
    left_halo: usize,
}

/// Urbach and Wilkinson's algorithm in a shared tile, of which each unit takes one column.
///
/// 1. For each level of the step table, the units either load the tile for a new block of the
///    element, or double the length of the horizontal runs whose maxima the tile holds.
/// 2. Each output unit accumulates that level's lookups in registers, for all rows of the strip.
/// 3. After the last level, each output unit stores its column.
///
/// Steps 1 and 3 have barriers, so idle units must not return early.
#[allow(clippy::needless_range_loop, reason = "kernels have no iterators")]
#[cube(launch_unchecked, address_type = "dynamic")]
fn chords_kernel<I: Numeric, O: Numeric, V: Size, W: Size>(
    input: &InputBuffers<I, V>,
    output: &mut [Vector<O, W>],
    load_params: &LoadParams,
    store_params: &StoreParams,
    params: &ChordsParams,
    #[comptime] blueprint: ChordsBlueprint,
    #[define(I, O)] _types: [ElemType; 2],
) {
    let (format, height, pitch) =
        comptime!((blueprint.load.format, blueprint.block_height, blueprint.unit_count));
    let mut tile = Shared::<[u32]>::new_slice(comptime!(blueprint.tile_len()));
    let unit = UNIT_POS as usize;
    let (cube_in_band, band) = store_params.band_count.div_mod(CUBE_POS);
    let (image_index, x) =
        params.padded_width.div_mod(cube_in_band * params.output_unit_count + unit);
    let has_output = unit < params.output_unit_count
        && x < store_params.width
        && image_index < store_params.image_count;

    let mut maxima = Array::<u32>::new(height);
    #[unroll]
    for row in 0..height {
        maxima[row] = u32::new(comptime!(i64::from(format.identity())));
    }
    let mut header_index = 1usize;
    while header_index < params.steps[0].extract(0usize) as usize {
        let header = params.steps[header_index];
        let extension_offset = header.extract(0usize) as usize;
        let level_end = header.extract(3usize) as usize;
        if extension_offset == 0 {
            sync_cube();
            let column = x + header.extract(2usize) as usize;
            let mut reader =
                Reader::new(load_params, image_index, column, params.left_halo, blueprint.load);
            let first_batch = band * load_params.batch_count + header.extract(1usize) as usize;
            for batch in 0..comptime!(blueprint.batches_per_tile()) {
                reader.prefetch_batch::<I, V>(
                    input,
                    &load_params.row_table,
                    load_params,
                    first_batch + batch,
                );
                let keys = reader.encode_batch(load_params);
                #[unroll]
                for row in 0..BATCH_HEIGHT {
                    tile[(batch * BATCH_HEIGHT + row) * pitch + unit] = keys[row];
                }
            }
        } else {
            let mut extended = Sequence::<u32>::new();
            #[unroll]
            for row in 0..comptime!(2 * height - 1) {
                extended.push(max_packed(
                    tile[unit + row * pitch],
                    tile[clear_top_bit(unit + extension_offset) + row * pitch],
                    format,
                ));
            }
            sync_cube();
            #[unroll]
            for row in 0..comptime!(2 * height - 1) {
                tile[unit + row * pitch] = extended[row];
            }
        }
        sync_cube();

        if has_output {
            for index in header_index + 1..level_end {
                let first = clear_top_bit(unit + params.steps[index].extract(0usize) as usize);
                let second = clear_top_bit(unit + params.steps[index].extract(1usize) as usize);
                #[unroll]
                for row in 0..height {
                    maxima[row] = max_packed(
                        maxima[row],
                        max_packed(tile[first + row * pitch], tile[second + row * pitch], format),
                        format,
                    );
                }
            }
        }
        header_index = level_end;
    }

    // The maxima pass through the tile, so that the loop that stores them need not be unrolled.
    sync_cube();
    #[unroll]
    for row in 0..height {
        tile[unit + row * pitch] = maxima[row];
    }
    if has_output {
        let writer = Writer::new(store_params, image_index, band, x, blueprint.store);
        for y in 0..store_params.strip_height {
            let keys = tile[unit + y * pitch];
            let operand_words = writer.prefetch_operand(store_params, y, 1usize);
            let mut results = Sequence::<u32>::new();
            if comptime!(blueprint.store.epilogue == Epilogue::MergeOperand) {
                results.push(max_packed(
                    keys,
                    encode_operand(&operand_words, blueprint.load),
                    format,
                ));
            } else {
                results.push(keys);
            }
            writer.write_row::<O, W>(output, &operand_words, store_params, y, &results, 0usize);
        }
    }
}

/// The packed keys of one column of the operand, given its pixel in each strip.
#[cube]
fn encode_operand(operand_words: &Sequence<u32>, #[comptime] config: LoadConfig) -> u32 {
    let mut words = Array::<u32>::new(comptime!(config.format.strip_count));
    #[unroll]
    for strip in 0..comptime!(config.format.strip_count) {
        words[strip] = operand_words[strip];
    }
    encode_column(&words, 0usize, 0usize, config)
}
