//! Loads of values of any type. WGSL has no u8 or u16, so there such values are read out of 32-bit
//! words. [`extract_packed()`] is the one function that knows their order in a word.

use cubecl::ir::UIntKind;
use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;

use crate::device::DeviceLimits;
use crate::device::launch::bind_buffer;
use crate::device::types::{U32, VECTOR_BYTES};

/// Value `index` of the values of `bit_count` bits in `word`, counted from the low end.
#[cube]
pub fn extract_packed(word: u32, index: usize, #[comptime] bit_count: usize) -> u32 {
    (word >> u32::cast_from(index * bit_count)) & comptime!(u32::MAX >> (32 - bit_count))
}

/// The bits of value `index` of `data`, whose item type is that of
/// [`DeviceLimits::get_bits_type`] for `bit_count`.
#[cube]
pub fn load_bits<I: Numeric>(data: &[I], index: usize, #[comptime] bit_count: usize) -> u32 {
    let item_bit_count = I::size_bits();
    let values_per_item = comptime!(item_bit_count / bit_count);
    let item = u32::cast_from(data[index / values_per_item]);
    if comptime!(values_per_item == 1) {
        item
    } else {
        extract_packed(item, index % values_per_item, bit_count)
    }
}

/// Element `index` of `data`, or byte `index` of it if `is_packed`.
#[cube]
pub fn load_value<I: Numeric, A: Numeric>(
    data: &[I],
    index: usize,
    #[comptime] is_packed: bool,
) -> A {
    if comptime!(is_packed) {
        A::cast_from(load_bits::<I>(data, index, 8usize))
    } else {
        A::cast_from(data[index])
    }
}

/// The 32 bits that start `shift` bits into `low` and continue in `high`. With `has_u64`, this
/// compiles to one instruction.
#[cube]
pub fn funnel_shift_right(low: u32, high: u32, shift: u32, #[comptime] has_u64: bool) -> u32 {
    if comptime!(has_u64) {
        u32::cast_from(
            ((u64::cast_from(high) << 32) | u64::cast_from(low)) >> u64::cast_from(shift),
        )
    } else {
        (low >> shift) | ((high << 1) << (31 - shift))
    }
}

/// How a unit reads `lanes` consecutive values with one load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VectorFormat {
    pub lanes: usize,
    /// The type of the buffer's items.
    pub item: ElemType,
    /// Whether each item is a word of four bytes.
    is_packed: bool,
}

impl VectorFormat {
    /// `lanes` must pass [`supports_lane_count`](Self::supports_lane_count).
    pub fn new(limits: &DeviceLimits, elem: ElemType, lanes: usize) -> Self {
        let is_packed = elem.size() == 1 && (lanes > 1 || limits.get_storage_type(elem) != elem);
        Self { lanes, item: if is_packed { U32 } else { elem }, is_packed }
    }

    /// Whether the device can read `lanes` values of `elem` with one load. `lanes` is a power of two.
    pub fn supports_lane_count(limits: &DeviceLimits, elem: ElemType, lanes: usize) -> bool {
        match elem {
            ElemType::UInt(UIntKind::U8) => lanes != 2 && lanes <= VECTOR_BYTES,
            _ => lanes * elem.size() <= VECTOR_BYTES && lanes <= limits.max_vector_size,
        }
    }

    /// The format that reads the same buffer one value at a time.
    pub fn to_scalar(self) -> Self {
        Self { lanes: 1, ..self }
    }

    /// The number of items in one load.
    pub fn vector_size(self) -> usize {
        if self.is_packed { self.lanes.div_ceil(4) } else { self.lanes }
    }

    /// The buffer of `tensor` as a kernel argument.
    pub fn bind(self, tensor: &TensorHandle) -> BufferArg {
        bind_buffer(&tensor.handle, self.item.size())
    }
}

/// Loads the values that start at `vector_index * format.lanes`, for [`extract_lane()`].
#[cube]
pub fn load_vector<I: Numeric, V: Size>(
    data: &[Vector<I, V>],
    vector_index: usize,
    #[comptime] format: VectorFormat,
) -> Vector<I, V> {
    if comptime!(format.is_packed && format.lanes == 1) {
        let word = u32::cast_from(data[vector_index / 4].extract(0usize));
        Vector::cast_from(extract_packed(word, vector_index % 4, 8usize))
    } else {
        data[vector_index]
    }
}

/// Value `lane` of a result of [`load_vector()`].
#[cube]
pub fn extract_lane<I: Numeric, V: Size, A: Numeric>(
    vector: Vector<I, V>,
    #[comptime] lane: usize,
    #[comptime] format: VectorFormat,
) -> A {
    if comptime!(format.is_packed) {
        let word = u32::cast_from(vector.extract(comptime!(lane / 4)));
        A::cast_from(extract_packed(word, comptime!(lane % 4), 8usize))
    } else {
        A::cast_from(vector.extract(lane))
    }
}
