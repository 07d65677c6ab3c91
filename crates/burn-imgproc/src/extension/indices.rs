//! A replacement for Burn's `arange`.

use burn::tensor::{DType, Device, Int, Tensor};

/// Under fusion, Burn's `arange` is a cumulative sum with a loop of its length in each unit. Its time
/// is quadratic, and Mesa's software driver ends a loop after 65,535 iterations.
const MAX_ARANGE_LEN: usize = 1 << 13;

/// The integers `0..len`. A long range is computed as the outer sum of two short ones.
pub fn create_indices(len: usize, device: &Device) -> Tensor<1, Int> {
    let create_range = |len: usize| Tensor::<1, Int>::arange(0..len as i64, (device, DType::I32));
    if len <= MAX_ARANGE_LEN {
        return create_range(len);
    }
    let row_len = len.isqrt();
    let row_starts = create_range(len.div_ceil(row_len)) * row_len as i32;
    let indices = row_starts.unsqueeze_dim::<2>(1) + create_range(row_len).unsqueeze_dim::<2>(0);
    indices.flatten::<1>(0, 1).narrow(0, 0, len)
}
