//! The morphology of Bool volumes with one bit for each voxel: see [`BitStage`].

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::Foreground;
use imgproc_plan::ops::morph::BitStage;

use crate::device::launch::{bind_buffer, get_launch_size, select_address_type_for_lens};
use crate::device::{KernelClient, get_tables};
use crate::primitives::bitmask::{Bitmask, get_bits_through};
use crate::primitives::load::funnel_shift_right;
use crate::primitives::quads::{ItemGrid, Slices, bind_grid};

const UNITS_PER_CUBE: usize = 256;

/// Applies `stages` to the last three axes of the mask `input`.
pub fn morph_bits(client: &KernelClient, input: TensorHandle, stages: &[BitStage]) -> TensorHandle {
    let depth = input.shape()[input.shape().len() - 3];
    let input = &Slices::new(input);
    let mut bitmask = Bitmask::new(client, input, Foreground::Nonzero);
    let (shape @ [_, height, words_per_row], word_count) = (bitmask.shape, bitmask.word_count());
    for stage in stages {
        let table = get_tables(client, stage.groups.clone(), |uploader| {
            let mut table = Vec::new();
            for group in &stage.groups {
                table.extend([[group.rows.len() as i32, 0], group.columns]);
                table.extend(&group.rows);
            }
            uploader.upload(&table)
        });
        for _ in 0..stage.repeat_count {
            let output = client.empty(4 * word_count);
            let (cube_count, cube_dim) =
                get_launch_size(client, word_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
            // SAFETY: the table is read within its own lengths, each word that is loaded is in the
            // volume of the unit's own word, and the store is guarded.
            unsafe {
                dilate_bits_kernel::launch_unchecked(
                    client,
                    cube_count,
                    cube_dim,
                    select_address_type_for_lens([word_count]),
                    DilateBitsParamsLaunch {
                        words: bind_buffer(&bitmask.words, 4),
                        table: bind_buffer(&table, 4),
                        grid: bind_grid(shape),
                        group_count: stage.groups.len(),
                        depth,
                        height,
                        words_per_row,
                        last_bit: (input.size()[2] - 1) as u32 % u32::BITS,
                        inversion: stage.inversion,
                        fill: stage.fill,
                        has_u64: client.limits.has_u64,
                    },
                    bind_buffer(&output, 4),
                );
            }
            bitmask.words = output;
        }
    }
    bitmask.unpack_like(client, input).0.tensor
}

#[derive(CubeType, CubeLaunch)]
struct DilateBitsParams {
    words: Box<[u32]>,
    /// For each group: its number of rows, its columns, and its rows.
    table: Box<[Vector<i32, Const<2>>]>,
    grid: ItemGrid,
    group_count: usize,
    depth: usize,
    height: usize,
    words_per_row: usize,
    /// The last bit of a row in its word.
    last_bit: u32,
    inversion: u32,
    fill: u32,
    #[cube(comptime)]
    has_u64: bool,
}

/// Each unit computes one word. For each group of chords:
///
/// 1. It takes the OR over the group's rows of that word and of the two beside it.
/// 2. It replaces the bits outside the row with the fill, and adds each shift to its result.
#[cube(launch_unchecked, address_type = "dynamic")]
fn dilate_bits_kernel(params: &DilateBitsParams, output: &mut [u32]) {
    if ABSOLUTE_POS >= params.grid.item_count {
        terminate!();
    }
    let (slice, y, column) = params.grid.get_coordinates(ABSOLUTE_POS);
    let (z, last_column) = (slice % params.depth, params.words_per_row - 1);
    let mut columns = Sequence::<usize>::new();
    let mut inside_bits = Sequence::<u32>::new();
    #[unroll]
    for side in 0..3usize {
        // A column of -1 wraps, and is then beyond the last one.
        let other = column + side - 1;
        let edge_bits = select(other == last_column, get_bits_through(params.last_bit), 0u32);
        columns.push(select(other <= last_column, other, column));
        inside_bits.push(select(other < last_column, 0xffff_ffffu32, edge_bits));
    }
    let mut result = 0u32;
    let mut start = 0usize;
    for _ in 0..params.group_count {
        let end = start + 2 + params.table[start].extract(0usize) as usize;
        let mut words = Array::<u32>::new(3usize);
        #[unroll]
        for side in 0..3usize {
            words[side] = 0u32;
        }
        for entry in start + 2..end {
            let offset = params.table[entry];
            let (other_z, other_y) =
                (z as i32 + offset.extract(0usize), y as i32 + offset.extract(1usize));
            let is_inside =
                (other_z as u32) < params.depth as u32 && (other_y as u32) < params.height as u32;
            let row = (slice - z + other_z as usize) * params.height + other_y as usize;
            let row_start = select(is_inside, row, 0usize) * params.words_per_row;
            #[unroll]
            for side in 0..3usize {
                let word = params.words[row_start + columns[side]] ^ params.inversion;
                words[side] |= select(is_inside, word, params.fill);
            }
        }
        #[unroll]
        for side in 0..3usize {
            words[side] = (words[side] & inside_bits[side]) | (params.fill & !inside_bits[side]);
        }
        let offsets = params.table[start + 1];
        for shift in (offsets.extract(0usize) + 32) as u32..(offsets.extract(1usize) + 33) as u32 {
            let low = select(shift < 32, words[0usize], words[1usize]);
            let high = select(shift < 32, words[1usize], words[2usize]);
            result |= funnel_shift_right(low, high, shift % 32, comptime!(params.has_u64));
        }
        start = end;
    }
    output[ABSOLUTE_POS] = (result ^ params.inversion) & inside_bits[1usize];
}
