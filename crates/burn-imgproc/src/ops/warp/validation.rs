//! The checks that warps, grid sampling and remapping share, and the call that follows them.

use burn::backend::Dispatch;
use burn::tensor::{DType, Tensor};
use imgproc_plan::ops::warp::{WarpFilter, WarpPlan, validate_warp_size};
use imgproc_plan::{Error, Pixel, Result, with_size};

use super::backend::WarpOps;
use crate::extension::{
    Image, ImageKind, check_tensor, get_image_size, select_pixel_type, validate_same_device,
};
use crate::ops::integral::create_zero_output;

/// The size of `images`, if a warp supports it.
pub(super) fn validate_images<const D: usize, K: ImageKind>(
    images: &Tensor<D, K>,
) -> Result<[usize; 2]> {
    let size = get_image_size(images)?;
    validate_warp_size("the size of `images`", size)?;
    Ok(size)
}

/// Checks that the tensor `name` has one coordinate set for all `images`, or one for each index of
/// their first axes. A set has the last `set_rank` axes. Returns the number of sets.
pub(super) fn count_sets<const D: usize, const M: usize, K: ImageKind>(
    name: &str,
    coordinates: &Tensor<M>,
    set_rank: usize,
    images: &Tensor<D, K>,
) -> Result<usize> {
    let argument = format!("the device of `{name}`");
    validate_same_device(&argument, &coordinates.device(), &images.device())?;
    let (shape, image_shape) = (coordinates.dims(), images.dims());
    let (leading, image_leading) = (&shape[..M - set_rank], &image_shape[..D - 2]);
    let count: usize = leading.iter().product();
    if count == 1 || image_leading.starts_with(leading) {
        return Ok(count);
    }
    let allowed = format_args!("of length 1, or the first axes of {image_leading:?} in `images`");
    let argument = format_args!("the batch shape of `{name}`");
    Err(Error::new(argument, format_args!("{leading:?}"), allowed))
}

/// `tensor` with rank `R` and `shape`. It keeps its strides if it has that shape already.
pub(super) fn reshape_if_needed<const D: usize, const R: usize>(
    tensor: Tensor<D>,
    shape: [usize; R],
) -> Tensor<R> {
    match tensor.dims()[..] == shape[..] {
        true => Tensor::from_dispatch(tensor.into_dispatch()),
        // Burn's `reshape` reads a length of zero as "unchanged".
        false if shape.contains(&0) => Tensor::empty(shape, (&tensor.device(), tensor.dtype())),
        false => tensor.reshape(shape),
    }
}

/// `fill` as a value of `dtype`: rounded and clamped for an integer, and 0 or 1 for a boolean.
fn convert_fill(fill: f64, dtype: DType) -> Result<f64> {
    if dtype.is_float() {
        return Ok(fill);
    }
    if fill.is_nan() {
        return Err(Error::new("the constant of `border`", fill, "a number for integers and Bool"));
    }
    let bit_count = 8 * dtype.size() as i32 - i32::from(dtype.is_int());
    let end = 2f64.powi(bit_count.min(63));
    let lowest = if dtype.is_int() { -end } else { 0.0 };
    Ok(match dtype.is_bool() {
        true => f64::from(fill != 0.0),
        false => fill.round_ties_even().clamp(lowest, end.next_down().floor()),
    })
}

/// Runs `plan`, if it supports the dtype of `images` and the device can hold the output.
pub(super) fn run_warp<const D: usize, const M: usize, K: ImageKind>(
    images: Tensor<D, K>,
    coordinates: Option<Tensor<M>>,
    plan: WarpPlan,
) -> Result<Tensor<D, K>> {
    let dtype = images.dtype();
    validate_filter(plan.filter, dtype)?;
    let plan = WarpPlan { fill: convert_fill(plan.fill, dtype)?, ..plan };
    let size = plan.get_output_size(&coordinates.as_ref().map_or([0; M], Tensor::dims));
    let shape = with_size(&images.dims(), size);
    check_tensor(&images.device(), &shape, dtype)?;
    if shape.contains(&0) {
        return Ok(create_zero_output(images, shape.into(), dtype));
    }
    validate_warp_size("the size of the output", size)?;
    let (images, coordinates) = (Image::from_tensor(images), coordinates.map(Image::from_tensor));
    Ok(<Dispatch as WarpOps>::warp(images, coordinates.into(), plan).into_tensor())
}

pub(super) fn validate_filter(filter: WarpFilter, dtype: DType) -> Result<()> {
    if filter != WarpFilter::Nearest
        && dtype != DType::F64
        && select_pixel_type(dtype, &Pixel::INTENSITIES).is_err()
    {
        let allowed = format_args!(
            "Nearest for `images` of {}; the other filters take floats, u8, u16 and i16",
            dtype.name()
        );
        return Err(Error::new("`filter`", format_args!("{filter:?}"), allowed));
    }
    Ok(())
}
