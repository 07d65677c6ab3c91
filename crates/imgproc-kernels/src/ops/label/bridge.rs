//! Joins runs of a mask that are connected through an adjacent row, before the forest is built.
//!
//! Under 8- and 26-connectivity, each neighbour of a gap of one or two pixels is also a neighbour of
//! one of the two runs around the gap. So if those runs are connected, filling the gap changes no
//! component. It halves the runs of noise, and leaves one run in each word of a checkerboard.

use cubecl::prelude::*;
use cubecl::server::Handle;
use imgproc_plan::Foreground;
use imgproc_plan::ops::label::{Connectivity, LabelPlan};

use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type_for_lens};
use crate::primitives::bitmask::Bitmask;
use crate::primitives::quads::{ItemGrid, bind_grid};

const UNITS_PER_CUBE: usize = 256;

/// The words of `bitmask`, with gaps filled if that keeps the components of `plan`.
pub fn bridge_gaps(client: &KernelClient, bitmask: &Bitmask, plan: &LabelPlan) -> Handle {
    let has_all_corners =
        matches!(plan.connectivity, Connectivity::Eight | Connectivity::TwentySix);
    if !has_all_corners || plan.foreground == Foreground::Labels {
        return bitmask.words.clone();
    }
    let (word_count, [_, height, words_per_row]) = (bitmask.word_count(), bitmask.shape);
    let bridged = client.empty(4 * word_count);
    let (cube_count, cube_dim) =
        get_launch_size(client, word_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    bridge_gaps_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([word_count]),
        BridgeParamsLaunch {
            words: bind_buffer(&bitmask.words, 4),
            grid: bind_grid(bitmask.shape),
            height,
            words_per_row,
        },
        bind_buffer(&bridged, 4),
    );
    bridged
}

#[derive(CubeType, CubeLaunch)]
struct BridgeParams {
    words: Box<[u32]>,
    grid: ItemGrid,
    height: usize,
    words_per_row: usize,
}

/// Each unit fills the gaps within one word that the row above or the row below covers.
#[cube(launch, address_type = "dynamic")]
fn bridge_gaps_kernel(params: &BridgeParams, bridged: &mut [u32]) {
    let index = ABSOLUTE_POS;
    if index >= params.grid.item_count {
        terminate!();
    }
    let (_, y, _) = params.grid.get_coordinates(index);
    // Instead of a missing row, this reads the word itself, which covers none of its gaps.
    let above = params.words[select(y > 0, index - params.words_per_row, index)];
    let below = params.words[select(y + 1 < params.height, index + params.words_per_row, index)];
    let bits = params.words[index];
    let singles = (bits << 1) & (bits >> 1) & (above | below);
    let pair_starts = (bits << 1) & (bits >> 2) & ((above & (above >> 1)) | (below & (below >> 1)));
    bridged[index] = bits | singles | pair_starts | (pair_starts << 1);
}
