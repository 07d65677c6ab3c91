//! Deterministic scatter-addition, for the gradient of an image.
//!
//! Float atomics depend on the order of the units, and WGSL may have none. Here each term is rounded
//! to an i32, on a scale that the largest upstream gradient sets, and added to a 64-bit integer of two
//! words. Integer addition is associative, so the sums are the same in every run.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::tensor::TensorHandle;
use cubecl::zspace::Shape;

use crate::device::KernelClient;
use crate::device::launch::{
    allocate_tensor, bind_buffer, get_launch_size, select_address_type_for_lens,
};

const UNITS_PER_CUBE: usize = 256;

/// With this many values for each unit, few units need an atomic operation for the maximum.
const VALUES_PER_UNIT: usize = 16;

/// The low word of a zero sum. In the middle of its range, small sums of either sign need no carry.
const LOW_WORD_BIAS: u32 = 1 << 31;

/// The biased exponent of a float that is not finite.
const NON_FINITE_EXPONENT: u32 = 255;

/// The sums for a tensor, in device memory: two words for each value, and then one word with the
/// largest biased exponent of the upstream gradient.
pub(super) struct FixedPointSums {
    words: Handle,
    shape: Shape,
}

impl FixedPointSums {
    /// Zero sums of `shape`, for terms that are at most the magnitude of a value of the contiguous
    /// tensor `gradient`.
    pub fn new(client: &KernelClient, shape: Shape, gradient: &TensorHandle) -> Self {
        let sums = Self { words: client.empty(4 * (2 * shape.num_elements() + 1)), shape };
        let (cube_count, cube_dim) = get_elementwise_size(client, sums.word_count());
        let address_type = select_address_type_for_lens([sums.word_count()]);
        clear_kernel::launch(client, cube_count, cube_dim, address_type, sums.bind(), sums.len());

        let value_count = gradient.shape().num_elements();
        let (cube_count, cube_dim) =
            get_elementwise_size(client, value_count.div_ceil(VALUES_PER_UNIT));
        find_exponent_kernel::launch(
            client,
            cube_count,
            cube_dim,
            select_address_type_for_lens([sums.word_count(), value_count]),
            bind_buffer(&gradient.handle, gradient.dtype.size()),
            sums.bind(),
            ExponentParamsLaunch { value_count, exponent_index: 2 * sums.len() },
            gradient.dtype,
        );
        sums
    }

    /// The number of sums.
    pub fn len(&self) -> usize {
        self.shape.num_elements()
    }

    pub fn word_count(&self) -> usize {
        2 * self.len() + 1
    }

    /// The words as a kernel argument.
    pub fn bind(&self) -> BufferArg {
        bind_buffer(&self.words, 4)
    }

    /// The sums as a contiguous tensor of `elem`. All are NaN if the upstream gradient is not finite.
    pub fn into_tensor(self, client: &KernelClient, elem: ElemType) -> TensorHandle {
        let output = allocate_tensor(client, self.shape.clone(), elem);
        let (cube_count, cube_dim) = get_elementwise_size(client, self.len());
        convert_kernel::launch(
            client,
            cube_count,
            cube_dim,
            select_address_type_for_lens([self.word_count()]),
            self.bind(),
            bind_buffer(&output.handle, elem.size()),
            self.len(),
            elem,
        );
        output
    }
}

/// The size of a launch with one unit for each of `unit_count` items.
pub(super) fn get_elementwise_size(client: &Client, unit_count: usize) -> (CubeCount, CubeDim) {
    get_launch_size(client, unit_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE)
}

/// The biased exponent of the power of two that scales floats of the biased `exponent` to below 2³⁰.
#[cube]
fn get_scale_exponent(exponent: u32) -> u32 {
    283u32 - max(exponent, 31u32)
}

/// The factor of the terms of [`add_term()`], for the words of `sum_count` sums.
#[cube]
pub(super) fn get_term_scale(words: &mut [Atomic<u32>], sum_count: usize) -> f32 {
    f32::reinterpret(get_scale_exponent(words[2 * sum_count].load()) << 23)
}

/// Adds `scaled_term` to sum `index`.
#[cube]
pub(super) fn add_term(words: &mut [Atomic<u32>], index: usize, scaled_term: f32) {
    let term = u32::reinterpret(i32::cast_from(clamp(scaled_term, -2e9f32, 2e9f32).round()));
    if term != 0 {
        let previous = words[2 * index].fetch_add(term);
        let carry = u32::cast_from(previous > 0xffff_ffffu32 - term) - (term >> 31);
        if carry != 0 {
            words[2 * index + 1].fetch_add(carry);
        }
    }
}

#[cube(launch, address_type = "dynamic")]
fn clear_kernel(words: &mut [u32], sum_count: usize) {
    if ABSOLUTE_POS <= 2 * sum_count {
        let is_low_word = ABSOLUTE_POS & 1 == 0 && ABSOLUTE_POS < 2 * sum_count;
        words[ABSOLUTE_POS] = u32::cast_from(is_low_word) * LOW_WORD_BIAS;
    }
}

#[derive(CubeType, CubeLaunch)]
struct ExponentParams {
    value_count: usize,
    exponent_index: usize,
}

#[cube(launch, address_type = "dynamic")]
fn find_exponent_kernel<F: Float>(
    gradient: &[F],
    words: &mut [Atomic<u32>],
    params: &ExponentParams,
    #[define(F)] _elem: ElemType,
) {
    let first = CUBE_POS * comptime!(VALUES_PER_UNIT * UNITS_PER_CUBE) + UNIT_POS as usize;
    let mut exponent = 0u32;
    #[unroll]
    for i in 0..VALUES_PER_UNIT {
        let value = gradient[min(first + i * UNITS_PER_CUBE, params.value_count - 1)];
        exponent = max(exponent, (u32::reinterpret(f32::cast_from(value)) << 1) >> 24);
    }
    if exponent > words[params.exponent_index].load() {
        words[params.exponent_index].fetch_max(exponent);
    }
}

#[cube(launch, address_type = "dynamic")]
fn convert_kernel<F: Float>(
    words: &[u32],
    output: &mut [F],
    sum_count: usize,
    #[define(F)] _elem: ElemType,
) {
    if ABSOLUTE_POS < sum_count {
        let exponent = words[2 * sum_count];
        let low = f32::cast_from(i32::reinterpret(words[2 * ABSOLUTE_POS] ^ LOW_WORD_BIAS));
        let high = f32::cast_from(i32::reinterpret(words[2 * ABSOLUTE_POS + 1]));
        let inverse_scale = f32::reinterpret((254u32 - get_scale_exponent(exponent)) << 23);
        let bits = u32::reinterpret((high * 4_294_967_296.0 + low) * inverse_scale);
        let nan_bits = (exponent << 23) | 0x40_0000u32;
        output[ABSOLUTE_POS] =
            F::cast_from(f32::reinterpret(select(exponent == NON_FINITE_EXPONENT, nan_bits, bits)));
    }
}
