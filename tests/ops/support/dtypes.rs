//! Which devices have a dtype, and its range.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::check_tensor;
use burn_imgproc_workspace::devices;

/// The test devices on which the ops accept `dtype`, with their names. Those include the CPU.
pub fn get_devices_supporting(
    dtype: DType,
) -> impl Iterator<Item = &'static (&'static str, Device)> {
    // u8 and Bool work on every device, also where Burn does not report them.
    let is_universal = dtype == DType::U8 || dtype.is_bool();
    devices().iter().filter(move |(name, device)| {
        let is_supported = is_universal || check_tensor(device, &[1], dtype).is_ok();
        assert!(is_supported || !device.supports_dtype(dtype), "{name} rejects {dtype:?}");
        is_supported
    })
}

/// The lowest and the highest value of `dtype`, if it is u8, u16, i16 or i32.
pub fn get_integer_range(dtype: DType) -> Option<[f64; 2]> {
    match dtype {
        DType::U8 => Some([0.0, 255.0]),
        DType::U16 => Some([0.0, 65_535.0]),
        DType::I16 => Some([-32_768.0, 32_767.0]),
        DType::I32 => Some([i32::MIN, i32::MAX].map(f64::from)),
        _ => None,
    }
}
