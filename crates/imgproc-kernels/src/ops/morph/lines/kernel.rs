//! The lines kernel and its launch.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::config::{LinesBlueprint, LinesConfig, RUN_LEN};
use crate::device::KernelClient;
use crate::device::launch::get_launch_size;
use crate::ops::morph::arguments::PassArguments;
use crate::ops::morph::evaluate::{BatchOrigin, evaluate_program, init_carried};
use crate::ops::morph::reader::{InputBuffers, LoadParams, Reader, load_band_row_table};
use crate::ops::morph::writer::{StoreParams, Writer};
use crate::primitives::math::clear_top_bit;

pub fn launch_lines_kernel(client: &KernelClient, config: &LinesConfig, arguments: &PassArguments) {
    let cube_count = config.cubes_per_band * config.strips.band_count;
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, config.blueprint.unit_count);
    // SAFETY: `PassArguments` covers global memory. `runs_per_row` leaves room for the halo, so the
    // window of each run ends within its row of the tile.
    unsafe {
        lines_kernel::launch_unchecked(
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
            LinesParamsLaunch {
                channel_count: config.channel_count,
                padded_width: config.padded_width,
                runs_per_row: config.blueprint.runs_per_row(),
            },
            config.blueprint.clone(),
            arguments.types,
        );
    }
}

#[derive(CubeType, CubeLaunch)]
struct LinesParams {
    channel_count: usize,
    padded_width: FastDivmod<usize>,
    runs_per_row: FastDivmod<usize>,
}

/// Van Herk's algorithm for a rectangle, with both passes in one launch.
///
/// The rows of all images are concatenated, each with its halo. For each batch of rows:
///
/// 1. Vertical pass: each unit takes one column, with its partial maxima in registers. It writes
///    the completed rows to the shared tile, and prefetches the next batch.
/// 2. Horizontal pass: each unit computes a run of `RUN_LEN` outputs in one row of the tile.
/// 3. It stores that run if its columns are contiguous in memory. Otherwise the runs pass through a
///    second tile, and each unit stores one column.
///
/// Barriers follow steps 1 and 2, so idle units must not return early.
#[cube(launch_unchecked, address_type = "dynamic")]
fn lines_kernel<I: Numeric, O: Numeric, V: Size, W: Size>(
    input: &InputBuffers<I, V>,
    output: &mut [Vector<O, W>],
    load_params: &LoadParams,
    store_params: &StoreParams,
    params: &LinesParams,
    #[comptime] blueprint: LinesBlueprint,
    #[define(I, O)] _types: [ElemType; 2],
) {
    let (format, batch_height) = comptime!((blueprint.load.format, blueprint.load.batch_height));
    let (output_width, tile_pitch) =
        comptime!((blueprint.runs_per_row() * RUN_LEN, blueprint.tile_pitch()));
    let (stores_runs, second_tile_start) =
        comptime!((blueprint.stores_runs(), batch_height * tile_pitch));
    let mut tile = Shared::<[u32]>::new_aligned_slice(comptime!(blueprint.shared_len()), 16usize);

    let (unit, channel) = (UNIT_POS as usize, CUBE_POS % params.channel_count);
    let (cube_in_band, band) = store_params.band_count.div_mod(CUBE_POS / params.channel_count);
    let first_column = cube_in_band * output_width;
    let (input_group, input_column) = params.padded_width.div_mod(first_column + unit);
    let mut reader = Reader::new(
        load_params,
        input_group * params.channel_count + channel,
        input_column,
        comptime!(blueprint.halo[1][0]),
        blueprint.load,
    );
    let mut carried = init_carried(comptime!(blueprint.vertical_program.clone()), format);
    let origin = BatchOrigin::unused();

    let (row_pair, run_index) = params.runs_per_row.div_mod(unit / 2);
    let run_row = 2 * row_pair + unit % 2;
    // The last factor shows the compiler that the window starts on a four-word vector.
    let window_start = clear_top_bit(
        (run_row * comptime!(tile_pitch / 4) + run_index * comptime!(RUN_LEN / 4)) * 4,
    );
    let (output_group, x) = params
        .padded_width
        .div_mod(first_column + if comptime!(stores_runs) { run_index * RUN_LEN } else { unit });
    let image_index = output_group * params.channel_count + channel;
    let has_output = x < store_params.width && image_index < store_params.image_count;
    let writer = Writer::new(store_params, image_index, band, x, blueprint.store);

    let row_table = load_band_row_table(load_params, band, blueprint.load);
    reader.prefetch_batch::<I, V>(input, &row_table, load_params, 0);
    for batch in 0..load_params.batch_count {
        let column_maxima = evaluate_program(
            &reader.encode_batch(load_params),
            &mut carried,
            &origin,
            comptime!(blueprint.vertical_program.clone()),
            format,
        );
        #[unroll]
        for row in 0..batch_height {
            tile[row * tile_pitch + unit] = column_maxima[row];
        }
        if batch + 1 < load_params.batch_count {
            reader.prefetch_batch::<I, V>(input, &row_table, load_params, batch + 1);
        }
        sync_cube();

        let first_row =
            batch * batch_height - comptime!(blueprint.halo[0][0] + blueprint.halo[0][1]);
        if run_row < batch_height
            && first_row + run_row < store_params.strip_height
            && (has_output || comptime!(!stores_runs))
        {
            let mut window = Sequence::<u32>::new();
            #[unroll]
            for i in 0..comptime!(RUN_LEN + blueprint.halo_width()) {
                window.push(tile[window_start + i]);
            }
            let mut no_carried =
                init_carried(comptime!(blueprint.horizontal_program.clone()), format);
            let results = evaluate_program(
                &window,
                &mut no_carried,
                &origin,
                comptime!(blueprint.horizontal_program.clone()),
                format,
            );
            if comptime!(stores_runs) {
                let y = first_row + run_row;
                let operand_words = writer.prefetch_operand(store_params, y, 1usize);
                writer.write_row::<O, W>(output, &operand_words, store_params, y, &results, 0usize);
            } else {
                #[unroll]
                for i in 0..RUN_LEN {
                    tile[window_start + comptime!(second_tile_start + i)] = results[i];
                }
            }
        }
        sync_cube();

        if comptime!(!stores_runs) && has_output && unit < output_width {
            let operand_words = writer.prefetch_operand(store_params, first_row, batch_height);
            let mut results = Sequence::<u32>::new();
            #[unroll]
            for row in 0..batch_height {
                results.push(tile[comptime!(second_tile_start + row * tile_pitch) + unit]);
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
    }
}
