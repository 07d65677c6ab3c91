//! Zeroed buffers, and stores of 8-bit and 16-bit values. WGSL has no such integers, so there a kernel either assembles
//! whole words with [`insert_packed()`], or writes one value per word for [`pack_image`] to pack.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::FastDivmod;

use super::image::Image;
use super::load::load_bits;
use crate::device::KernelClient;
use crate::device::launch::{
    bind_buffer, get_buffer_len, get_launch_size, select_address_type, select_address_type_for_lens,
};
use crate::device::types::{I16, Record, U8};

const UNITS_PER_CUBE: usize = 256;

/// With 4 words for each unit, enough loads are in flight to hide their latency.
const WORDS_PER_UNIT: usize = 4;

/// Clamps `value` to the range of `elem` and rounds it, halves upwards. `elem` is u8, u16 or i16, or
/// a float, for which `value` is unchanged.
#[cube]
pub fn quantize(value: f32, #[comptime] elem: ElemType) -> f32 {
    if comptime!(elem.is_float()) { value } else { (saturate(value, elem) + 0.5).floor() }
}

/// Clamps `value` to the range of `elem`, which is u8, u16 or i16.
#[cube]
fn saturate(value: f32, #[comptime] elem: ElemType) -> f32 {
    let lowest = comptime!(if elem == I16 { f32::from(i16::MIN) } else { 0.0 });
    let highest = comptime!(lowest + ((1u64 << elem.size_bits()) - 1) as f32);
    clamp(value, f32::new(lowest), f32::new(highest))
}

/// [`quantize()`] for u8.
#[cube]
pub fn quantize_to_u8(value: f32) -> f32 {
    quantize(value, comptime!(U8))
}

/// Adding this even float leaves an integer of up to 22 bits in the low bits of the sum.
///
/// Its own low bits are not zero, so that an integer subtraction remains before a narrow store.
/// NVIDIA's assembler converts the value of a float that is stored as 8 or 16 bits, and does not
/// truncate its bits.
const ROUNDING_BIAS: f32 = 12_582_914.0;

/// Clamps `value` to the range of `elem`, which is u8, u16 or i16, and rounds it, ties to even.
///
/// It adds a bias, because a conversion instruction is four times as slow. The clamp also keeps a
/// shader compiler from adding that bias to one term of `value`, which would round twice.
#[cube]
pub fn quantize_ties_even(value: f32, #[comptime] elem: ElemType) -> i32 {
    round_ties_even(saturate(value, elem))
}

/// Rounds a `value` below 2²¹ in magnitude. The compiler must not reorder float additions.
#[cube]
pub fn round_ties_even(value: f32) -> i32 {
    i32::reinterpret(value + ROUNDING_BIAS) - comptime!(ROUNDING_BIAS.to_bits() as i32)
}

/// `word` with `value` as number `index` of its values of `bit_count` bits, counted from the low
/// end. Those bits of `word` must be zero, and `value` must fit them.
#[cube]
pub fn insert_packed(
    word: u32,
    value: u32,
    #[comptime] index: usize,
    #[comptime] bit_count: usize,
) -> u32 {
    word | (value << comptime!((index * bit_count) as u32))
}

/// A kernel's `output` as a tensor of `elem` that Burn can read. Where the device has no such type,
/// Burn cannot skip row padding either.
pub fn pack_if_needed(client: &KernelClient, output: Image, elem: ElemType) -> Image {
    let is_padded = output.pitch() != output.row_len();
    let is_emulated = client.limits.get_storage_type(elem) != elem;
    if output.tensor.dtype != elem || (is_padded && is_emulated) {
        pack_image(client, &output, elem)
    } else {
        output
    }
}

/// Copies an image, whose values may occupy a word each, to an image of `elem` without padding.
pub fn pack_image(client: &KernelClient, unpacked: &Image, elem: ElemType) -> Image {
    let size = [unpacked.layout.rows.len, unpacked.layout.columns.len];
    let packed = unpacked.empty_like(client, size, elem, 1);
    let value_count = packed.tensor.shape().num_elements();
    let cube_count = (value_count * elem.size()).div_ceil(4 * WORDS_PER_UNIT * UNITS_PER_CUBE);
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, UNITS_PER_CUBE);
    pack_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type(&unpacked.tensor, &packed.tensor),
        PackParamsLaunch {
            input: bind_buffer(&unpacked.tensor.handle, 4),
            row_len_divisor: unpacked.row_len(),
            row_len: unpacked.row_len(),
            pitch: unpacked.pitch(),
            last_input_index: get_buffer_len(&unpacked.tensor) - 1,
            value_count,
            input_bit_count: 8 * unpacked.tensor.dtype.size(),
            output_bit_count: 8 * elem.size(),
        },
        bind_buffer(&packed.tensor.handle, 4),
    );
    packed
}

#[derive(CubeType, CubeLaunch)]
struct PackParams {
    input: Box<[u32]>,
    row_len_divisor: FastDivmod<usize>,
    row_len: usize,
    pitch: usize,
    last_input_index: usize,
    value_count: usize,
    #[cube(comptime)]
    input_bit_count: usize,
    #[cube(comptime)]
    output_bit_count: usize,
}

/// Packs consecutive values into words and removes row padding.
///
/// 1. Each unit loads the values of `WORDS_PER_UNIT` output words, with clamped indices.
/// 2. It stores those words that are inside the output.
#[cube(launch, address_type = "dynamic")]
fn pack_kernel(params: &PackParams, output: &mut [u32]) {
    let first_word = CUBE_POS * comptime!(WORDS_PER_UNIT * UNITS_PER_CUBE) + UNIT_POS as usize;
    let values_per_word = comptime!(32 / params.output_bit_count);
    let (row_len, pitch) = (params.row_len, params.pitch);
    let mut words = Sequence::<u32>::new();
    #[unroll]
    for slot in 0..WORDS_PER_UNIT {
        let word_index = first_word + comptime!(slot * UNITS_PER_CUBE);
        let first_value = min(word_index * values_per_word, params.value_count - 1);
        let (row, column) = params.row_len_divisor.div_mod(first_value);
        let mut input_index = row * pitch + column;
        let mut remaining_in_row = row_len - column;
        let mut word = 0u32;
        #[unroll]
        for i in 0..values_per_word {
            let clamped_index = min(input_index, params.last_input_index);
            let value = load_bits::<u32>(&params.input, clamped_index, params.input_bit_count);
            word = insert_packed(word, value, i, params.output_bit_count);
            input_index += select(remaining_in_row == 1, pitch - row_len + 1, 1usize);
            remaining_in_row = select(remaining_in_row == 1, row_len, remaining_in_row - 1);
        }
        words.push(word);
    }
    #[unroll]
    for slot in 0..WORDS_PER_UNIT {
        let word_index = first_word + comptime!(slot * UNITS_PER_CUBE);
        if word_index * values_per_word < params.value_count {
            output[word_index] = words[slot];
        }
    }
}

/// A buffer of at least `word_count` zeros.
pub fn allocate_zeros(client: &KernelClient, word_count: usize) -> Handle {
    let len = word_count.div_ceil(4);
    let words = client.empty(16 * len);
    let (cube_count, cube_dim) =
        get_launch_size(client, len.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    let address_type = select_address_type_for_lens([word_count]);
    clear_kernel::launch(client, cube_count, cube_dim, address_type, bind_buffer(&words, 4), len);
    words
}

#[cube(launch, address_type = "dynamic")]
fn clear_kernel(output: &mut [Record], len: usize) {
    if ABSOLUTE_POS < len {
        output[ABSOLUTE_POS] = Vector::<u32, Const<4>>::new(0u32);
    }
}
