//! Otsu's threshold, in exact integer arithmetic.
//!
//! For a lower class of `count` pixels whose bin indices add up to `sum`, the between-class variance
//! is proportional to `(total_sum * count - sum * total_count)² / (count * (total_count - count))`.
//! Near its maximum, neighbouring bins differ by less than the precision of f32. So fractions are
//! compared by cross-multiplication, as *limbs*: lists of 16-bit digits, the least significant first.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::with_size;

use crate::device::KernelClient;
use crate::device::launch::{allocate_tensor, bind_buffer, get_launch_size, select_address_type};
use crate::device::types::{I32, Record};
use crate::primitives::wide::{add_wide, create_wide, multiply_words};

const UNITS_PER_CUBE: usize = 256;

/// For contiguous i32 `histograms` of `[.., 1, bins]`, the last bin of the lower class, as
/// `[.., 1, 1]` of i32. It is the first bin that maximizes the between-class variance.
pub fn find_otsu_bins(client: &KernelClient, histograms: TensorHandle) -> TensorHandle {
    let output = allocate_tensor(client, with_size(histograms.shape(), [1, 1]), I32);
    let image_count = output.shape().num_elements();
    let (cube_count, cube_dim) = get_launch_size(client, image_count, UNITS_PER_CUBE);
    otsu_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type(&histograms, &output),
        OtsuParamsLaunch {
            histograms: bind_buffer(&histograms.handle, 4),
            image_count,
            bin_count: histograms.shape().num_elements() / image_count,
        },
        bind_buffer(&output.handle, 4),
    );
    output
}

#[derive(CubeType, CubeLaunch)]
struct OtsuParams {
    histograms: Box<[u32]>,
    image_count: usize,
    bin_count: usize,
}

/// Extends a lower class by `bin`. A class is its pixel count, the two words of its sum, and its
/// last bin.
#[cube]
fn add_bin(class: Record, bin: usize, count: u32) -> Record {
    let previous_sum = create_wide(class.extract(1usize), class.extract(2usize));
    let sum = add_wide(previous_sum, multiply_words(bin as u32, count));
    let mut result = Vector::<u32, Const<4>>::new(class.extract(0usize) + count);
    result.insert(1usize, sum.extract(0usize));
    result.insert(2usize, sum.extract(1usize));
    result.insert(3usize, bin as u32);
    result
}

#[cube]
fn split_word(word: u32) -> Sequence<u32> {
    let mut limbs = Sequence::<u32>::new();
    limbs.push(word & 0xffff);
    limbs.push(word >> 16);
    limbs
}

/// The sum of `class`, which is below 2⁴³.
#[cube]
fn split_sum(class: Record) -> Sequence<u32> {
    let mut limbs = split_word(class.extract(1usize));
    limbs.push(class.extract(2usize));
    limbs
}

#[cube]
fn multiply_limbs(a: &Sequence<u32>, b: &Sequence<u32>) -> Sequence<u32> {
    let (a_len, b_len) = comptime!((a.len(), b.len()));
    let mut product = Sequence::<u32>::new();
    let mut low = 0u32;
    #[unroll]
    for limb in 0..comptime!(a_len + b_len) {
        let mut high = 0u32;
        #[unroll]
        for i in 0..a_len {
            if comptime!(i <= limb && limb < i + b_len) {
                let term = a[i] * b[comptime!(limb - i)];
                low += term & 0xffff;
                high += term >> 16;
            }
        }
        product.push(low & 0xffff);
        low = high + (low >> 16);
    }
    product
}

/// `a - b` for limbs of equal length, and whether it is negative.
#[cube]
fn subtract_limbs(a: &Sequence<u32>, b: &Sequence<u32>) -> (Sequence<u32>, bool) {
    let mut difference = Sequence::<u32>::new();
    let mut borrow = 0u32;
    #[unroll]
    for i in 0..comptime!(a.len()) {
        let limb = a[i] - b[i] - borrow;
        difference.push(limb & 0xffff);
        borrow = limb >> 31;
    }
    (difference, borrow != 0)
}

/// The numerator of the variance of `class`, times the denominator of that of `other`.
#[cube]
fn multiply_fractions(class: Record, other: Record, total: Record) -> Sequence<u32> {
    let (total_count, other_count) = (total.extract(0usize), other.extract(0usize));
    let (difference, _) = subtract_limbs(
        &multiply_limbs(&split_sum(total), &split_word(class.extract(0usize))),
        &multiply_limbs(&split_sum(class), &split_word(total_count)),
    );
    let denominator = multiply_limbs(
        &split_word(max(other_count, 1u32)),
        &split_word(max(total_count - other_count, 1u32)),
    );
    multiply_limbs(&multiply_limbs(&difference, &difference), &denominator)
}

/// A cube has one histogram.
///
/// 1. Each unit sums the whole histogram, and the bins before its own consecutive ones.
/// 2. It finds the best of its bins.
/// 3. The cube finds the best of those with a tree reduction in shared memory.
///
/// Steps 2 and 3 are one loop, so that the long comparison is compiled once. It has barriers, so
/// surplus cubes repeat the last histogram.
#[cube(launch, address_type = "dynamic")]
fn otsu_kernel(params: &OtsuParams, output: &mut [u32]) {
    let mut shared_classes = Shared::<[Record]>::new_slice(UNITS_PER_CUBE);
    let (unit, image_index) = (UNIT_POS as usize, min(CUBE_POS, params.image_count - 1));
    let (bin_count, start) = (params.bin_count, image_index * params.bin_count);
    let bins_per_unit = bin_count.div_ceil(UNITS_PER_CUBE);
    let first_bin = unit * bins_per_unit;
    let mut total = Vector::<u32, Const<4>>::new(0u32);
    let mut class = Vector::<u32, Const<4>>::new(0u32);
    let mut best = Vector::<u32, Const<4>>::new(0u32);
    for bin in 0..bin_count {
        total = add_bin(total, bin, params.histograms[start + bin]);
        if bin <= first_bin {
            class = total;
            best = total;
        }
    }
    for step in 1..bins_per_unit + comptime!(UNITS_PER_CUBE.ilog2() as usize) {
        shared_classes[unit] = best;
        sync_cube();
        if step >= bins_per_unit {
            class =
                shared_classes[min(unit + (1usize << (step - bins_per_unit)), UNITS_PER_CUBE - 1)];
        } else if first_bin + step < bin_count {
            class = add_bin(class, first_bin + step, params.histograms[start + first_bin + step]);
        }
        sync_cube();
        // `class` is never of an earlier bin than `best`, so a tie keeps `best`.
        let (_, is_better) = subtract_limbs(
            &multiply_fractions(best, class, total),
            &multiply_fractions(class, best, total),
        );
        if is_better {
            best = class;
        }
    }
    if unit == 0 {
        output[image_index] = best.extract(3usize);
    }
}
