//! Argument checks that several ops share.

use burn::backend::Dispatch;
use burn::tensor::{DType, Device, Shape, Tensor};
use imgproc_plan::{Error, Pixel, Result, with_size};

use super::device::check_tensor;
use super::image::{Image, ImageKind};

/// The lengths of the last two axes.
pub fn get_image_size<const D: usize, K: ImageKind>(images: &Tensor<D, K>) -> Result<[usize; 2]> {
    let size = images.dims().last_chunk().copied();
    size.ok_or_else(|| Error::new("the tensor's rank", D, "at least 2"))
}

/// The depth, height and width of `volumes`.
///
/// # Errors
///
/// If the rank is below 3.
pub fn get_volume_size<const D: usize, K: ImageKind>(volumes: &Tensor<D, K>) -> Result<[usize; 3]> {
    let size = volumes.dims().last_chunk().copied();
    size.ok_or_else(|| Error::new("the tensor's rank", D, "at least 3 for a volume"))
}

/// The dtype of each pixel type except Bool, whose storage depends on the device.
const NUMERIC_DTYPES: [(Pixel, DType); 8] = [
    (Pixel::F32, DType::F32),
    (Pixel::F16, DType::F16),
    (Pixel::BF16, DType::BF16),
    (Pixel::F64, DType::F64),
    (Pixel::Byte, DType::U8),
    (Pixel::U16, DType::U16),
    (Pixel::I16, DType::I16),
    (Pixel::I32, DType::I32),
];

/// The dtype of a `pixel` type other than Bool.
pub(crate) fn to_numeric_dtype(pixel: Pixel) -> DType {
    NUMERIC_DTYPES.iter().find(|pair| pair.0 == pixel).expect("`pixel` is not Bool").1
}

/// The pixel type for `dtype`, if it is one of `allowed`.
pub fn select_pixel_type(dtype: DType, allowed: &[Pixel]) -> Result<Pixel> {
    let pixel = match dtype {
        DType::Bool(_) => Some(Pixel::Bool),
        _ => NUMERIC_DTYPES.iter().find(|pair| pair.1 == dtype).map(|pair| pair.0),
    };
    pixel.filter(|pixel| allowed.contains(pixel)).ok_or_else(|| {
        let names: Vec<_> = allowed.iter().map(|pixel| pixel.name()).collect();
        let list = match &names[..] {
            [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
            _ => names.concat(),
        };
        Error::new("the tensor's dtype", dtype.name(), list)
    })
}

/// The pixel type for `dtype`: any of [`Pixel::ALL`].
pub fn get_pixel_type(dtype: DType) -> Result<Pixel> {
    select_pixel_type(dtype, &Pixel::ALL)
}

/// The pixel type for `dtype`: f32, f16, bf16, u8, u16 or i16.
pub fn get_numeric_pixel_type(dtype: DType) -> Result<Pixel> {
    select_pixel_type(dtype, &Pixel::INTENSITIES)
}

/// Rejects any `dtype` except f32, f16 and bf16.
pub fn validate_float(dtype: DType) -> Result<()> {
    select_pixel_type(dtype, &Pixel::FLOATS).map(drop)
}

/// Rejects an `actual` device, which the error calls `argument`, unless it is `expected`.
pub fn validate_same_device(argument: &str, actual: &Device, expected: &Device) -> Result<()> {
    match actual == expected {
        true => Ok(()),
        false => {
            Err(Error::new(argument, format_args!("{actual:?}"), format_args!("{expected:?}")))
        }
    }
}

/// Runs an `op` whose output has the dtype of `images` and the image size `size`, if the device can
/// hold that output. An empty batch is reshaped without a launch.
pub fn map_images<const D: usize, const N: usize, K: ImageKind>(
    images: Tensor<D, K>,
    size: [usize; N],
    op: impl FnOnce(Image<Dispatch>) -> Image<Dispatch>,
) -> Result<Tensor<D, K>> {
    let shape = with_size(&images.dims(), size);
    check_tensor(&images.device(), &shape, images.dtype())?;
    if shape.contains(&0) {
        return Ok(images.reshape(Shape::from(shape)));
    }
    Ok(op(Image::from_tensor(images)).into_tensor())
}

/// For tensor methods, which panic on a wrong argument as Burn's own do.
#[track_caller]
pub fn unwrap_or_panic<T>(op_name: &str, result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{op_name}: {error}"),
    }
}
