//! The nested chords kernel and its launch.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::config::{ChordInstruction, NestedBlueprint, NestedConfig, STEP_HEIGHT};
use crate::device::KernelClient;
use crate::device::launch::get_launch_size;
use crate::device::types::Record;
use crate::ops::morph::arguments::PassArguments;
use crate::ops::morph::keys::max_packed;
use crate::ops::morph::reader::{InputBuffers, LoadParams, Reader};
use crate::ops::morph::writer::{StoreParams, Writer};
use crate::primitives::math::clear_top_bit;

/// The number of words in a vector of the shared tile.
const RECORD_LEN: usize = 4;

pub fn launch_nested_kernel(
    client: &KernelClient,
    config: &NestedConfig,
    arguments: &PassArguments,
) {
    let cube_count = config.cubes_per_band * config.strips.band_count;
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, config.blueprint.unit_count);
    // SAFETY: `PassArguments` covers global memory. The tile has a halo after the last unit's segment.
    unsafe {
        nested_kernel::launch_unchecked(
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
            NestedParamsLaunch { segments_per_row: config.segments_per_row },
            config.blueprint.clone(),
            arguments.types,
        );
    }
}

#[derive(CubeType, CubeLaunch)]
struct NestedParams {
    segments_per_row: FastDivmod<usize>,
}

/// A sliding window down a strip, whose cost for each pixel is the element's height plus its width.
///
/// The rows of all images are concatenated, each with its halo. Each unit has the partial maxima of
/// one segment in registers, for all output rows whose window contains the current row. For each
/// batch of rows:
///
/// 1. Each unit writes the keys of its segment to the shared tile, and prefetches the next batch.
///    The first units do the same for the halo after the cube's last segment.
/// 2. For each step, it stores the rows that the previous step completed.
/// 3. It then extends the maximum of one chord from the shortest to the longest, and adds each to
///    the partial maximum of its output row.
///
/// The store is first because it has branches. LLVM would move the updates of the partial maxima
/// behind those, and so keep every chord in a register, which was twice as slow.
///
/// Barriers follow steps 1 and 3, so idle units must not return early.
#[allow(clippy::needless_range_loop, reason = "kernels have no iterators")]
#[cube(launch_unchecked, address_type = "dynamic")]
fn nested_kernel<I: Numeric, O: Numeric, V: Size, W: Size>(
    input: &InputBuffers<I, V>,
    output: &mut [Vector<O, W>],
    load_params: &LoadParams,
    store_params: &StoreParams,
    params: &NestedParams,
    #[comptime] blueprint: NestedBlueprint,
    #[define(I, O)] _types: [ElemType; 2],
) {
    let (format, batch_height, segment_width) = comptime!((
        blueprint.load.format,
        blueprint.load.batch_height,
        blueprint.load.column_count
    ));
    let (keys_per_step, tile_pitch) =
        comptime!((blueprint.keys_per_step(), blueprint.tile_pitch()));
    let (row_delay, left_halo) =
        comptime!((blueprint.row_delay(), blueprint.footprint.halo()[1][0]));
    let carried_count = comptime!(row_delay * segment_width);
    let mut tile = Shared::<[Record]>::new_slice(comptime!(blueprint.tile_len() / RECORD_LEN));

    let unit_count = comptime!(blueprint.unit_count);
    let unit = UNIT_POS as usize;
    let (cube_in_band, band) = store_params.band_count.div_mod(CUBE_POS);
    let index = cube_in_band * unit_count + unit;
    let (image_index, segment) = params.segments_per_row.div_mod(index);
    let (halo_image_index, halo_segment) = params.segments_per_row.div_mod(index + unit_count);
    let x = segment * segment_width;
    let has_output = image_index < store_params.image_count && x < store_params.width;
    let has_halo = unit < comptime!(blueprint.halo_segment_count);

    let mut reader = Reader::new(load_params, image_index, x, left_halo, blueprint.load);
    let halo_x = halo_segment * segment_width;
    let mut halo_reader =
        Reader::new(load_params, halo_image_index, halo_x, left_halo, blueprint.load);
    let writer = Writer::new(store_params, image_index, band, x, blueprint.store);
    // Row-major, from the first row that the current step completes.
    let mut partials = Array::<u32>::new(comptime!(carried_count + keys_per_step));
    #[unroll]
    for i in 0..comptime!(carried_count + keys_per_step) {
        partials[i] = u32::new(comptime!(i64::from(format.identity())));
    }
    let operand_word_count = comptime!(STEP_HEIGHT * blueprint.store.operand_words_per_row());
    let mut operand_words = Array::<u32>::new(comptime!(operand_word_count.max(1)));
    #[unroll]
    for i in 0..operand_word_count {
        operand_words[i] = 0;
    }

    let first_batch = band * load_params.batch_count;
    reader.prefetch_batch::<I, V>(input, &load_params.row_table, load_params, first_batch);
    halo_reader.prefetch_batch::<I, V>(input, &load_params.row_table, load_params, first_batch);
    for batch in 0..load_params.batch_count {
        let next_batch = first_batch + min(batch + 1, load_params.batch_count - 1);
        write_segment(&mut tile, &reader.encode_batch(load_params), unit, tile_pitch);
        if has_halo {
            let keys = halo_reader.encode_batch(load_params);
            write_segment(&mut tile, &keys, unit + unit_count, tile_pitch);
            halo_reader.prefetch_batch::<I, V>(
                input,
                &load_params.row_table,
                load_params,
                next_batch,
            );
        }
        reader.prefetch_batch::<I, V>(input, &load_params.row_table, load_params, next_batch);
        sync_cube();

        if has_output {
            for step in 0..comptime!(batch_height / STEP_HEIGHT) {
                let first_row = batch * batch_height + step * STEP_HEIGHT - row_delay;
                let results = to_sequence(&partials, keys_per_step);
                #[unroll]
                for row in 0..STEP_HEIGHT {
                    writer.write_row::<O, W>(
                        output,
                        &to_sequence(&operand_words, operand_word_count),
                        store_params,
                        first_row - STEP_HEIGHT,
                        &results,
                        row,
                    );
                }
                let prefetched = writer.prefetch_operand(store_params, first_row, STEP_HEIGHT);
                #[unroll]
                for i in 0..operand_word_count {
                    operand_words[i] = prefetched[i];
                }
                #[unroll]
                for i in 0..carried_count {
                    partials[i] = partials[i + keys_per_step];
                }
                let window_start =
                    clear_top_bit(step * comptime!(keys_per_step / RECORD_LEN * tile_pitch) + unit);
                accumulate_step(&tile, window_start, &mut partials, comptime!(blueprint.clone()));
            }
        }
        sync_cube();
    }
}

/// The first `len` of `words`.
#[allow(clippy::needless_range_loop, reason = "kernels have no iterators")]
#[cube]
fn to_sequence(words: &Array<u32>, #[comptime] len: usize) -> Sequence<u32> {
    let mut sequence = Sequence::<u32>::new();
    #[unroll]
    for i in 0..len {
        sequence.push(words[i]);
    }
    sequence
}

/// Writes the `keys` of a batch as vectors, one to each row of `tile`.
#[cube]
fn write_segment(
    tile: &mut [Record],
    keys: &Sequence<u32>,
    segment: usize,
    #[comptime] tile_pitch: usize,
) {
    #[unroll]
    for row in 0..comptime!(keys.len() / RECORD_LEN) {
        let mut vector = Vector::<u32, Const<4>>::empty();
        #[unroll]
        for i in 0..RECORD_LEN {
            vector.insert(i, keys[comptime!(row * RECORD_LEN + i)]);
        }
        tile[segment + comptime!(row * tile_pitch)] = vector;
    }
}

/// Adds all chords of one step to `partials`, whose last rows it first sets to the identity.
#[allow(clippy::needless_range_loop, reason = "kernels have no iterators")]
#[cube]
fn accumulate_step(
    tile: &[Record],
    window_start: usize,
    partials: &mut Array<u32>,
    #[comptime] blueprint: NestedBlueprint,
) {
    let (format, segment_width) = comptime!((blueprint.load.format, blueprint.load.column_count));
    let key_count = comptime!(blueprint.keys_per_step());
    let mut chords = Array::<u32>::new(key_count);
    #[unroll]
    for i in 0..key_count {
        let identity = u32::new(comptime!(i64::from(format.identity())));
        chords[i] = identity;
        partials[comptime!(blueprint.row_delay() * segment_width + i)] = identity;
    }
    let instructions = comptime!(blueprint.list_instructions());
    let mut keys = Sequence::<u32>::new();
    #[unroll]
    for index in 0..comptime!(instructions.len()) {
        match comptime!(instructions[index]) {
            ChordInstruction::Load(segment) =>
            {
                #[unroll]
                for row in 0..comptime!(key_count / RECORD_LEN) {
                    let vector =
                        tile[window_start + comptime!(row * blueprint.tile_pitch() + segment)];
                    #[unroll]
                    for i in 0..RECORD_LEN {
                        keys.push(vector.extract(i));
                    }
                }
            }
            ChordInstruction::Extend(key_indices) =>
            {
                #[unroll]
                for i in 0..key_count {
                    let x = comptime!(i % segment_width);
                    chords[i] =
                        max_packed(chords[i], keys[comptime!(key_indices[x] + i - x)], format);
                }
            }
            ChordInstruction::Accumulate(row) =>
            {
                #[unroll]
                for i in 0..key_count {
                    let target = comptime!(row * segment_width + i);
                    partials[target] = max_packed(partials[target], chords[i], format);
                }
            }
        }
    }
}
