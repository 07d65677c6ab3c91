//! Divides a plan into passes of one stage, and each pass into tiles that run in parallel.

use std::cell::RefCell;

use imgproc_plan::Layout;
use imgproc_plan::ops::morph::{MorphPlan, Pass, Stage};

use super::keys::{KeyFormat, PixelBits};
use super::tile::{DifferenceOperand, TileParams, run_tile};
use crate::primitives::image::{Image, split_range};
use crate::primitives::memory;
use crate::primitives::reorder::run_interleaved;
use crate::primitives::tiles::Tiles;

/// Longer rectangles take several passes, which keeps a tile within the level 2 cache.
const MAX_RECT_SIDE: usize = 255;

const MIN_TILE_HEIGHT: usize = 16;

/// Shorter rows defeat the hardware prefetcher.
const MIN_TILE_ROW_BYTES: usize = 16384;

thread_local!(static SCRATCH: RefCell<Vec<u64>> = RefCell::default());

/// Runs `plan` on images of its input size. The output has no row padding.
pub fn morph<T: PixelBits>(input: &Image<T>, plan: &MorphPlan) -> Vec<T> {
    let halo = plan.first_stage().footprint.size().map(|side| side - 1);
    run_interleaved(input, plan.output_size, halo, |input| run_plan(input, plan))
}

fn run_plan<T: PixelBits>(input: &Image<T>, plan: &MorphPlan) -> Vec<T> {
    let run = |stages, operand| run_stages(input, plan, stages, operand);
    let use_input =
        |is_minuend| Some(DifferenceOperand { image: input, origin: plan.origin, is_minuend });
    match (&plan.stages[..], plan.subtrahend_stages.as_deref()) {
        (stages, None) => run(stages, None),
        (stages, Some([])) => run(stages, use_input(false)),
        ([], Some(subtrahend_stages)) => run(subtrahend_stages, use_input(true)),
        (stages, Some(subtrahend_stages)) => {
            let data = &run(subtrahend_stages, None);
            let layout = &get_dense_layout(input, plan.output_size);
            let image = &Image { data, dtype: input.dtype, offset: 0, layout };
            let operand = DifferenceOperand { image, origin: [0; 2], is_minuend: false };
            run_stages(input, plan, stages, Some(operand))
        }
    }
}

/// The layout of an intermediate result of `size`, with the channel order of `input`.
fn get_dense_layout<T>(input: &Image<T>, size: [usize; 2]) -> Layout {
    input.layout.to_dense(size, size[1] * input.layout.channels.len)
}

/// Applies `stages`, of which there is at least one. The last pass also computes the difference
/// with `operand`.
fn run_stages<T: PixelBits>(
    input: &Image<T>,
    plan: &MorphPlan,
    stages: &[Stage],
    operand: Option<DifferenceOperand<T>>,
) -> Vec<T> {
    let stages = stages.iter().flat_map(|stage| plan.decompose_stage(stage, MAX_RECT_SIDE));
    let passes = plan.create_passes(stages.map(|stage| vec![stage]).collect());
    let run = |input: &Image<T>, index: usize| {
        run_pass(input, plan, &passes[index], operand.filter(|_| index + 1 == passes.len()))
    };
    (1..passes.len()).fold(run(input, 0), |data, index| {
        let layout = &get_dense_layout(input, passes[index].input_size);
        run(&Image { data: &data, dtype: input.dtype, offset: 0, layout }, index)
    })
}

fn run_pass<T: PixelBits>(
    input: &Image<T>,
    plan: &MorphPlan,
    pass: &Pass,
    operand: Option<DifferenceOperand<T>>,
) -> Vec<T> {
    let ([height, width], channel_count) = (pass.output_size, input.layout.channels.len);
    let stage = &pass.stages[0];
    let min_tile_size = [MIN_TILE_HEIGHT, MIN_TILE_ROW_BYTES / size_of::<T>() / channel_count];
    let [tile_height, tile_width] = [0, 1].map(|axis| {
        // Three times the window limits the work on a tile's halo to a third on each axis.
        let max_len = min_tile_size[axis].max(3 * stage.footprint.size()[axis].min(MAX_RECT_SIDE));
        pass.output_size[axis].div_ceil(pass.output_size[axis].div_ceil(max_len))
    });
    let key_format = KeyFormat::new(plan.pixel, stage.is_erosion);
    let params = TileParams {
        plan,
        pass,
        steps: stage.footprint.to_table_steps(),
        key_format,
        fill_key: T::from_low_bits(plan.get_fill_bits(stage)).to_key(key_format),
        operand,
    };

    let row_len = width * channel_count;
    let len = input.layout.image_count() * height * row_len;
    // Zeroing the output first, on one core, would add a quarter to the time of a small element.
    let mut output = memory::with_capacity(len);
    let strips = split_range(0..row_len, tile_width * channel_count).map(|strip| strip.len());
    let tiles = Tiles { height, band: tile_height, strips: strips.collect() };
    let uninitialized = &mut output.spare_capacity_mut()[..len];
    tiles.for_each(uninitialized, height * row_len, |[image_index, band, strip], output_rows| {
        SCRATCH.with_borrow_mut(|scratch| {
            let tile_origin = [band * tile_height, strip * tile_width];
            run_tile(&params, input, image_index, tile_origin, output_rows, scratch);
            if 2 * scratch.len() > memory::MAX_RETAINED_VALUES {
                *scratch = Vec::new();
            }
        });
    });
    // SAFETY: the tiles cover all `len` values, and `run_tile` writes every column of every row.
    unsafe { output.set_len(len) };
    output
}
