//! The registers kernel and its launch.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::config::{RegistersBlueprint, RegistersConfig};
use crate::device::KernelClient;
use crate::device::launch::get_launch_size;
use crate::ops::morph::arguments::PassArguments;
use crate::ops::morph::evaluate::{BatchOrigin, evaluate_program, init_carried};
use crate::ops::morph::reader::{
    InputBuffers, LoadParams, Reader, encode_fill, load_band_row_table,
};
use crate::ops::morph::writer::{StoreParams, Writer};
use crate::primitives::math::clear_top_bit;

pub fn launch_registers_kernel(
    client: &KernelClient,
    config: &RegistersConfig,
    arguments: &PassArguments,
) {
    let cube_count = config.cubes_per_band * config.strips.band_count;
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, config.blueprint.unit_count);
    // SAFETY: `PassArguments` covers global memory. Only units that are at least a halo from either
    // end of the cube read their neighbours' segments, and a tile that omits halos has the fill
    // segment.
    unsafe {
        registers_kernel::launch_unchecked(
            client,
            cube_count,
            cube_dim,
            arguments.address_type(),
            arguments.input_vector_size(),
            arguments.output_vector_size(),
            config.blueprint.load.column_count,
            arguments.bind_input(),
            arguments.bind_output(),
            arguments.bind_load_params(),
            arguments.bind_store_params(),
            RegistersParamsLaunch { segments_per_row: config.segments_per_row },
            config.blueprint.clone(),
            arguments.types,
        );
    }
}

#[derive(CubeType, CubeLaunch)]
struct RegistersParams {
    segments_per_row: FastDivmod<usize>,
}

/// A sliding window down a strip, with all partial maxima in registers.
///
/// Each unit processes one segment of `S` columns. The rows of all images are concatenated, with
/// halo segments between them, so that narrow images fill a cube too. For each batch of rows:
///
/// 1. Each unit writes the keys of its segment to the shared tile, and prefetches the next batch.
/// 2. Each output unit reads the window around its segment from the tile.
/// 3. It evaluates the program, and stores the rows that this batch completes.
///
/// Barriers follow steps 1 and 3, so idle units must not return early.
#[cube(launch_unchecked, address_type = "dynamic")]
fn registers_kernel<I: Numeric, O: Numeric, V: Size, W: Size, S: Size>(
    input: &InputBuffers<I, V>,
    output: &mut [Vector<O, W>],
    load_params: &LoadParams,
    store_params: &StoreParams,
    params: &RegistersParams,
    #[comptime] blueprint: RegistersBlueprint,
    #[define(I, O)] _types: [ElemType; 2],
) {
    let (unit_count, channel_count) =
        comptime!((blueprint.unit_count, blueprint.coalesced_channel_count));
    let (batch_height, segment_width) =
        comptime!((blueprint.load.batch_height, blueprint.load.column_count));
    let (left_halo, right_halo) = comptime!((blueprint.segment_halo[0], blueprint.segment_halo[1]));
    let (format, tile_pitch) = comptime!((blueprint.load.format, blueprint.tile_pitch()));
    let mut tile = Shared::<[Vector<u32, S>]>::new_slice(comptime!(blueprint.tile_len()));

    let unit = UNIT_POS as usize;
    let (cube_in_band, band) = store_params.band_count.div_mod(CUBE_POS);
    let index = cube_in_band * comptime!(blueprint.output_unit_count()) + unit;
    let omitted_count = comptime!(if blueprint.omits_halo { left_halo } else { 0 });
    let (image_group, segment_in_row) =
        params.segments_per_row.div_mod(max(index / channel_count, omitted_count) - omitted_count);
    let image_index =
        (image_group * channel_count + index % channel_count) * comptime!(format.image_count());
    // The segment's index from the start of the left halo.
    let segment = segment_in_row + omitted_count;
    let x = (segment - left_halo) * segment_width;
    let has_output = image_index < store_params.image_count
        && x < store_params.width
        && unit - comptime!(left_halo * channel_count) < comptime!(blueprint.output_unit_count());

    let mut reader = Reader::new(
        load_params,
        image_index,
        segment * segment_width,
        comptime!(left_halo * segment_width),
        blueprint.load,
    );
    let writer = Writer::new(store_params, image_index, band, x, blueprint.store);
    let mut carried = init_carried(comptime!(blueprint.program.clone()), format);
    if comptime!(blueprint.omits_halo) && unit < batch_height {
        tile[unit * tile_pitch + unit_count] =
            Vector::new(encode_fill(load_params, blueprint.load));
    }

    let row_table = load_band_row_table(load_params, band, blueprint.load);
    reader.prefetch_batch::<I, V>(input, &row_table, load_params, 0);
    for batch in 0..load_params.batch_count {
        let keys = reader.encode_batch(load_params);
        #[unroll]
        for row in 0..batch_height {
            let mut vector = Vector::<u32, S>::empty();
            #[unroll]
            for i in 0..segment_width {
                vector.insert(i, keys[comptime!(row * segment_width + i)]);
            }
            tile[row * tile_pitch + unit] = vector;
        }
        if batch + 1 < load_params.batch_count {
            reader.prefetch_batch::<I, V>(input, &row_table, load_params, batch + 1);
        }
        sync_cube();

        if has_output {
            let first_row =
                batch * batch_height - comptime!(blueprint.row_halo[0] + blueprint.row_halo[1]);
            let operand_words = writer.prefetch_operand(store_params, first_row, batch_height);
            let window_start = clear_top_bit(unit - comptime!(left_halo * channel_count));
            let mut window = Sequence::<u32>::new();
            #[unroll]
            for row in 0..batch_height {
                #[unroll]
                for neighbour in 0..comptime!(left_halo + 1 + right_halo) {
                    let mut tile_column = window_start + comptime!(neighbour * channel_count);
                    if comptime!(blueprint.omits_halo && neighbour != left_halo) {
                        let is_in_bounds = (segment + neighbour - 2 * left_halo) * segment_width
                            < store_params.width;
                        tile_column = clear_top_bit(select(is_in_bounds, tile_column, unit_count));
                    }
                    let vector = tile[tile_column + comptime!(row * tile_pitch)];
                    #[unroll]
                    for i in 0..segment_width {
                        window.push(vector.extract(i));
                    }
                }
            }
            let origin = BatchOrigin {
                y: (load_params.origin_y + batch * batch_height - comptime!(blueprint.row_halo[0]))
                    as u32,
                x: (load_params.origin_x + x) as u32,
                strip_starts: store_params.get_strip_starts(band, format),
                image_height: load_params.height as u32,
                image_width: load_params.columns.len as u32,
            };
            let results = evaluate_program(
                &window,
                &mut carried,
                &origin,
                comptime!(blueprint.program.clone()),
                format,
            );
            #[unroll]
            for row in 0..batch_height {
                writer.write_row::<O, W>(
                    output,
                    &operand_words,
                    store_params,
                    first_row,
                    &results,
                    row,
                );
            }
        }
        sync_cube();
    }
}
