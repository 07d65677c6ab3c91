//! The kernel that builds the histograms of one digit.

use cubecl::prelude::*;

use super::keys::{
    Digit, TARGET_COUNT, convert_key_to_bits, find_histogram, get_pixel_bits, has_nan_bits,
};
use crate::device::types::Record;
use crate::ops::reduce::reader::{Batch, Input, LoadConfig, Reader};
use crate::primitives::reduce::UnitGroups;
use crate::primitives::view::Axes;
use crate::primitives::wide::{Wide, create_wide};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CountBlueprint {
    pub load: LoadConfig,
    pub max_bin_count: usize,
    /// Whether all prefixes are empty, so that there is only one histogram.
    pub is_first_pass: bool,
    /// The type of the pixels.
    pub elem: ElemType,
}

#[derive(CubeType, CubeLaunch)]
pub struct CountParams {
    /// For each target of each image: the two words of its prefix, and its rank among that prefix.
    pub targets: Box<[Record]>,
    pub digit: Digit,
    pub counters_per_image: usize,
    pub unit_groups: UnitGroups,
    pub output_axes: Axes,
}

/// The prefixes of the targets of an image.
#[cube]
pub fn load_prefixes(targets: &[Record], image_index: usize, digit: &Digit) -> Sequence<Wide> {
    let mut prefixes = Sequence::<Wide>::new();
    #[unroll]
    for target in 0..TARGET_COUNT {
        let record = targets[image_index * TARGET_COUNT + target];
        prefixes
            .push(digit.get_prefix(create_wide(record.extract(0usize), record.extract(1usize))));
    }
    prefixes
}

/// Counts the bits of `batch`. In the first pass, it returns whether a selected pixel is NaN.
#[cube]
fn count_batch<A: Numeric>(
    batch: &Batch<A>,
    prefixes: &Sequence<Wide>,
    digit: &Digit,
    counters: &mut [Atomic<u32>],
    #[comptime] blueprint: CountBlueprint,
) -> bool {
    let elem = comptime!(blueprint.elem);
    let mut has_nan = false;
    #[unroll]
    for i in 0..comptime!(batch.values.len()) {
        let (bits, is_selected) =
            (get_pixel_bits::<A>(batch.values[i], elem), batch.is_selected[i]);
        let mut histogram = 0usize;
        if comptime!(blueprint.is_first_pass) {
            let is_nan = has_nan_bits(bits, elem);
            has_nan = has_nan || (is_selected && is_nan);
        } else {
            histogram = find_histogram(prefixes, digit.get_prefix(bits), elem);
        }
        let index = histogram * digit.bin_count + digit.get_bin(bits, elem);
        let has_prefix = histogram < TARGET_COUNT;
        if is_selected && has_prefix {
            counters[index].fetch_add(1);
        }
    }
    has_nan
}

/// A privatized histogram of one chunk of one image. The first of an image's `counts` is nonzero if a
/// pixel is NaN, and the histograms of the targets follow it.
///
/// 1. The cube clears its counters in shared memory.
/// 2. Each unit counts the pixels that have the prefix of a target, with batches of vector loads, and
///    then with scalar loads for the heads and tails of unaligned runs. It compares and counts their
///    bits, which saves it the conversion to keys.
/// 3. The cube adds its nonzero counters to `counts`, in the order of the keys.
#[cube(launch, address_type = "dynamic")]
pub fn count_digits_kernel<I: Numeric, M: Numeric, V: Size, W: Size>(
    input: &Input<I, V, M, W>,
    params: &CountParams,
    counts: &mut [Atomic<u32>],
    #[comptime] blueprint: CountBlueprint,
    #[define(I, M)] _types: [ElemType; 2],
) {
    let elem = comptime!(blueprint.elem);
    let histogram_count = comptime!(if blueprint.is_first_pass { 1usize } else { TARGET_COUNT });
    let mut counters =
        Shared::<[Atomic<u32>]>::new_slice(comptime!(histogram_count * blueprint.max_bin_count));
    let (unit, groups, digit) = (UNIT_POS as usize, &params.unit_groups, &params.digit);
    let work = groups.get_work(unit);
    let image_index = params
        .output_axes
        .get_offset(work.output_group * groups.vectors_per_item + work.vector_index);
    let key_prefixes = load_prefixes(&params.targets, image_index, digit);
    let mut prefixes = Sequence::<Wide>::new();
    #[unroll]
    for target in 0..TARGET_COUNT {
        prefixes.push(digit.get_prefix(convert_key_to_bits(key_prefixes[target], elem)));
    }
    for index in range_stepped(unit, digit.bin_count * histogram_count, CUBE_DIM as usize) {
        counters[index].store(0);
    }
    sync_cube();

    let reader = Reader::new::<I, V, M, W>(input, &work, blueprint.load);
    let (step, end_item, mut item) = (groups.group_size, work.end_item, work.first_item);
    let mut has_nan = false;
    while item < end_item {
        let batch = reader.read_batch::<I, V, M, W, I>(input, item, step, end_item, false);
        let batch_has_nan = count_batch::<I>(&batch, &prefixes, digit, &mut counters, blueprint);
        has_nan = has_nan || batch_has_nan;
        item += comptime!(blueprint.load.batch_len) * step;
    }
    if comptime!(blueprint.load.is_unaligned) {
        let (start, end, scalar_step) =
            groups.get_strided_range(&work, input.unaligned_runs.scalar_count);
        for index in range_stepped(start, end, scalar_step) {
            let (batch, _) = reader.read_scalar::<I, V, M, W, M>(input, index);
            let batch_has_nan =
                count_batch::<M>(&batch, &prefixes, digit, &mut counters, blueprint);
            has_nan = has_nan || batch_has_nan;
        }
    }
    let image_start = image_index * params.counters_per_image;
    if has_nan {
        counts[image_start].store(1);
    }
    sync_cube();

    for bin in range_stepped(unit, digit.bin_count, CUBE_DIM as usize) {
        #[unroll]
        for histogram in 0..histogram_count {
            let bits = convert_key_to_bits(digit.append_bin(key_prefixes[histogram], bin), elem);
            let start = digit.bin_count * histogram;
            let count = counters[start + digit.get_bin(bits, elem)].load();
            if count > 0 {
                counts[image_start + 1 + start + bin].fetch_add(count);
            }
        }
    }
}
