//! The sequence of launches of a labeling, and the kernel that writes the labels.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::Foreground;
use imgproc_plan::ops::label::LabelPlan;

use super::bridge::bridge_gaps;
use super::forest::{ForestLayout, NODE_FLAG, RunWords, RunWordsLaunch, get_run_index};
use super::merge::{
    MergeParamsLaunch, encode_directions, merge_boundaries_kernel, merge_tiles_kernel,
};
use super::numbering::{
    CountRootsParamsLaunch, LabelRootsParamsLaunch, SCAN_UNITS_PER_CUBE, WORDS_PER_BLOCK,
    count_roots_kernel, label_roots_kernel, scan_blocks_kernel,
};
use super::select::{get_max_run_count, select_tile_shifts};
use crate::device::KernelClient;
use crate::device::launch::{
    allocate_tensor, bind_buffer, get_launch_size, select_address_type_for_lens,
};
use crate::device::types::{I32, Record};
use crate::primitives::bitmask::{Bitmask, WORD_LEN};
use crate::primitives::quads::{ItemGrid, QUAD_LEN, Slices, bind_grid};

const UNITS_PER_CUBE: usize = 256;

/// A label takes three dependent loads, so a unit has those of several quads in flight.
const QUADS_PER_UNIT: usize = 4;

/// The i32 labels of `input`, with its shape, and the number of components in each image.
pub fn label(
    client: &KernelClient,
    input: TensorHandle,
    plan: &LabelPlan,
) -> (TensorHandle, TensorHandle) {
    let (labels, counts) = label_slices(client, &Slices::new(input), plan);
    (labels.0.tensor, counts)
}

pub(super) fn label_slices(
    client: &KernelClient,
    input: &Slices,
    plan: &LabelPlan,
) -> (Slices, TensorHandle) {
    let bitmask = Bitmask::new(client, input, plan.foreground);
    let (shape @ [slice_count, height, words_per_row], word_count) =
        (bitmask.shape, bitmask.word_count());
    let (image_count, [depth, _, width]) = (plan.batch.image_count, plan.batch.size);
    let words_per_image = word_count / image_count;
    let entry_count = word_count * get_max_run_count(plan.foreground, width.min(WORD_LEN));
    let block_count = (word_count + 1).div_ceil(WORDS_PER_BLOCK);
    let [parents, tile_roots, word_roots, block_totals, block_ranks] =
        [entry_count, word_count, 2 * (word_count + 1), block_count, block_count]
            .map(|len| client.empty(4 * len));
    let (labels, counts) =
        (input.allocate_like(client, I32), allocate_tensor(client, [image_count], I32));
    let address_type =
        select_address_type_for_lens([input.buffer_len(), labels.buffer_len(), entry_count]);
    let bind = |handle| bind_buffer(handle, 4);
    let bridged_words = bridge_gaps(client, &bitmask, plan);
    let bind_runs = || RunWordsLaunch {
        words: bind(&bridged_words),
        word_count,
        is_label_map: plan.foreground == Foreground::Labels,
    };
    let bind_image_grid = || bind_grid([1, image_count, words_per_image]);
    let get_word_launch_size =
        || get_launch_size(client, word_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);

    let shifts = select_tile_shifts(plan, shape);
    let tile_shape = [0, 1, 2].map(|axis| shape[axis].div_ceil(1 << shifts[axis]));
    // The values of a mask are not read, so its strides and dtype compile no other kernel.
    let values = if plan.foreground == Foreground::Labels { input } else { &labels };
    let bind_merge_params = |grid_shape| MergeParamsLaunch {
        runs: bind_runs(),
        values: values.bind_words(),
        view: values.bind_scalar_view(),
        grid: bind_grid(grid_shape),
        slice_count,
        depth_divisor: depth,
        height,
        words_per_row,
        slice_shift: shifts[0],
        row_shift: shifts[1],
        column_shift: shifts[2],
        directions: encode_directions(plan.connectivity),
    };
    let (cube_count, cube_dim) =
        get_launch_size(client, tile_shape.iter().product(), 1 << shifts.iter().sum::<usize>());
    merge_tiles_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        bind_merge_params(tile_shape),
        bind(&parents),
        bind(&tile_roots),
    );
    if tile_shape[1..] != [1, 1] || (depth > 1 && tile_shape[0] > 1) {
        let (cube_count, cube_dim) = get_word_launch_size();
        let params = bind_merge_params(shape);
        merge_boundaries_kernel::launch(
            client,
            cube_count,
            cube_dim,
            address_type,
            params,
            bind(&parents),
        );
    }

    let (cube_count, cube_dim) = get_launch_size(client, block_count, SCAN_UNITS_PER_CUBE);
    count_roots_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        CountRootsParamsLaunch {
            parents: bind(&parents),
            tile_roots: bind(&tile_roots),
            grid: bind_image_grid(),
            block_count,
        },
        bind(&word_roots),
        bind(&block_totals),
    );
    scan_blocks_kernel::launch(
        client,
        CubeCount::new_single(),
        cube_dim,
        bind(&block_totals),
        bind(&block_ranks),
        block_count,
    );
    let (cube_count, cube_dim) = get_word_launch_size();
    label_roots_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        LabelRootsParamsLaunch {
            tile_roots: bind(&tile_roots),
            word_roots: bind(&word_roots),
            block_ranks: bind(&block_ranks),
            grid: bind_image_grid(),
            words_per_image,
        },
        bind(&parents),
        bind(&counts.handle),
    );

    let quad_shape = [image_count, depth * height, width.div_ceil(QUAD_LEN)];
    let cube_count = quad_shape.iter().product::<usize>().div_ceil(QUADS_PER_UNIT * UNITS_PER_CUBE);
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, UNITS_PER_CUBE);
    write_labels_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        WriteLabelsParamsLaunch {
            runs: bind_runs(),
            foreground: bind(&bitmask.words),
            entries: bind(&parents),
            grid: bind_grid(quad_shape),
            words_per_image,
            words_per_row,
        },
        labels.bind_words(),
    );
    (labels, counts)
}

#[derive(CubeType, CubeLaunch)]
struct WriteLabelsParams {
    runs: RunWords,
    /// The bitmask without the gaps that `runs` has filled.
    foreground: Box<[u32]>,
    /// For each node, its label or a node whose entry is its label.
    entries: Box<[u32]>,
    /// The quads of each row of each image.
    grid: ItemGrid,
    words_per_image: usize,
    words_per_row: usize,
}

/// Each unit looks up the labels of several quads without branches, and then stores them. In a
/// mask, two adjacent pixels share a lookup, since they cannot be in different runs.
#[cube(launch, address_type = "dynamic")]
fn write_labels_kernel(params: &WriteLabelsParams, output: &mut [Record]) {
    let first_quad = CUBE_POS * comptime!(QUADS_PER_UNIT * UNITS_PER_CUBE) + UNIT_POS as usize;
    let group_len = comptime!(if params.runs.is_label_map { 1usize } else { 2usize });
    let mut quads = Sequence::<Record>::new();
    #[unroll]
    for slot in 0..QUADS_PER_UNIT {
        let index = min(first_quad + comptime!(slot * UNITS_PER_CUBE), params.grid.item_count - 1);
        let (image_index, row, quad_column) = params.grid.get_coordinates(index);
        let x = quad_column * QUAD_LEN;
        let layout = ForestLayout {
            first_word: image_index * params.words_per_image,
            word_count: params.runs.word_count,
        };
        let word = layout.first_word + row * params.words_per_row + x / WORD_LEN;
        let (_, starts) = params.runs.load_word(word);
        let first_bit = (x % WORD_LEN) as u32;
        let quad_bits = params.foreground[word] >> first_bit;
        let mut quad = Vector::<u32, Const<4>>::new(0u32);
        #[unroll]
        for group in 0..comptime!(QUAD_LEN / group_len) {
            let group_mask = comptime!(((1u32 << group_len) - 1) << (group * group_len));
            let has_run = quad_bits & group_mask != 0;
            let run =
                get_run_index(starts, first_bit + comptime!(((group + 1) * group_len - 1) as u32));
            let entry =
                params.entries[select(has_run, run as usize * layout.word_count + word, 0usize)];
            let is_node = has_run && entry >= NODE_FLAG;
            let parent_entry = params.entries[select(is_node, layout.get_entry(entry), 0usize)];
            let label = select(is_node, parent_entry, entry);
            #[unroll]
            for i in 0..group_len {
                let lane = comptime!(group * group_len + i);
                quad.insert(lane, select(quad_bits & comptime!(1u32 << lane) != 0, label, 0u32));
            }
        }
        quads.push(quad);
    }
    #[unroll]
    for slot in 0..QUADS_PER_UNIT {
        let index = first_quad + comptime!(slot * UNITS_PER_CUBE);
        if index < params.grid.item_count {
            output[index] = quads[slot];
        }
    }
}
