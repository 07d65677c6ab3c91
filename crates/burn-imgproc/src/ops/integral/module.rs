//! The module and the tensor method.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::kind::Numeric;
use burn::tensor::{DType, Int, Shape, Tensor};
use imgproc_plan::ops::integral::{IntegralOptions, Sums};
use imgproc_plan::{Error, Pixel, Result, with_size};
use serde::{Deserialize, Serialize};

use super::backend::{IntegralOps, to_dtype};
use crate::extension::{
    Image, ImageKind, check_tensor, get_image_size, select_pixel_type, supports_dtype,
    unwrap_or_panic, validate_dtype,
};

/// The integral image (summed-area table) as a module. Each output value is the sum of all pixels
/// above it and to its left.
///
/// An integer image gives exact integers, in a dtype that it cannot overflow. A float image gives f64,
/// and has a gradient. [`sums`](Self::sums) selects another dtype.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let image = Tensor::<2>::from_floats([[1.0, 2.0], [3.0, 4.0]], &device);
/// let integral = Integral::new().padded();
/// let table = integral.forward(image);
/// assert_eq!(table.to_data(), TensorData::from([[0.0, 0.0, 0.0], [0.0, 1.0, 3.0], [0.0, 4.0, 10.0]]));
///
/// let right_column = Tensor::from_ints([[0, 1, 2, 1]], &device);
/// assert_eq!(integral.box_sums(table, right_column).into_scalar::<f64>(), 6.0);
/// ```
#[derive(Module, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(alias("summed-area table", "SummedAreaTable"))]
pub struct Integral {
    /// The padding and the dtype of the output.
    #[module(skip)]
    pub options: IntegralOptions,
}

impl Integral {
    /// An inclusive integral: the output has the input's size, and each sum includes its own pixel.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a leading row and column of zeros, as OpenCV does.
    #[must_use]
    pub fn padded(self) -> Self {
        Self { options: IntegralOptions { padded: true, ..self.options } }
    }

    /// Sets the output dtype.
    #[must_use]
    #[doc(alias("sdepth", "dtype"))]
    pub fn sums(self, sums: Sums) -> Self {
        Self { options: IntegralOptions { sums: Some(sums), ..self.options } }
    }

    /// Computes the integral image of each `[H, W]` image of `images`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(&self, images: Tensor<D, K>) -> Tensor<D, K> {
        unwrap_or_panic("integral", self.try_forward(images))
    }

    /// Computes the integral image of each `[H, W]` image of `images`.
    ///
    /// `images` is `[.., H, W]` with any strides, of dtype f32, f16, bf16, f64, u8, u16 or i16.
    /// The output is `[.., H, W]`, or `[.., H + 1, W + 1]` if `options.padded`, with the dtype of `options.sums`.
    ///
    /// # Errors
    ///
    /// - `images` has a rank below 2 or another dtype, or an image has 2³¹ pixels or more.
    /// - `options.sums` is not for that dtype, could overflow, or is not supported by the device.
    /// - The output exceeds the device's buffer limit.
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        images: Tensor<D, K>,
    ) -> Result<Tensor<D, K>> {
        let (device, pixel) =
            (images.device(), select_pixel_type(images.dtype(), &Pixel::SUMMABLE)?);
        validate_dtype(&device, images.dtype())?;
        let supports_type = |output_type| supports_dtype(&device, to_dtype(output_type));
        let plan = self.options.plan(get_image_size(&images)?, pixel, supports_type)?;
        let (shape, dtype) = (with_size(&images.dims(), plan.size()), to_dtype(plan.output_type()));
        check_tensor(&device, &shape, dtype)?;
        if images.dims().contains(&0) {
            return Ok(create_zero_output(images, shape.into(), dtype));
        }
        Ok(<Dispatch as IntegralOps>::integral(Image::from_tensor(images), plan).into_tensor())
    }

    /// Computes the sums of `boxes` from `tables`, an output of this module.
    ///
    /// # Panics
    ///
    /// If [`try_box_sums`](Self::try_box_sums) returns an error.
    #[track_caller]
    pub fn box_sums<const D: usize, K: ImageKind + Numeric>(
        &self,
        tables: Tensor<D, K>,
        boxes: Tensor<2, Int>,
    ) -> Tensor<D, K> {
        unwrap_or_panic("box_sums", self.try_box_sums(tables, boxes))
    }

    /// Computes the sums of `boxes` from `tables`, an output of this module.
    ///
    /// `boxes` is `[N, 4]`, with rows `[y, x, height, width]` in the range of i32. The output is
    /// `[.., 1, N]`, with the dtype of `tables`. Boxes are clipped to the image, and a box with a
    /// side of zero or less has the sum 0.
    ///
    /// # Errors
    ///
    /// If `tables` has a rank below 2, or `boxes` is not `[N, 4]`.
    pub fn try_box_sums<const D: usize, K: ImageKind + Numeric>(
        &self,
        tables: Tensor<D, K>,
        boxes: Tensor<2, Int>,
    ) -> Result<Tensor<D, K>> {
        let (table_size, padding) = (get_image_size(&tables)?, i32::from(self.options.padded));
        let [box_count, 4] = boxes.dims() else {
            let shape = format_args!("{:?}", boxes.dims());
            return Err(Error::new("the shape of `boxes`", shape, "[N, 4]"));
        };
        if box_count == 0 || tables.dims().contains(&0) {
            let (shape, dtype) = (with_size(&tables.dims(), [1, box_count]), tables.dtype());
            return Ok(create_zero_output(tables, shape.into(), dtype));
        }
        // The last index before each box and the last index in it. Without padding, they can be -1.
        let get_bounds = |axis: usize| {
            let get_column = |column| boxes.clone().narrow(1, column, 1).cast(DType::I32);
            let [start, len] = [axis, 2 + axis].map(get_column);
            let len = len.clamp_min(0).min_pair(start.clone().clamp_min(0).neg() + i32::MAX);
            [start.clone(), start + len]
                .map(|bound| bound.clamp(0, table_size[axis] as i32 - padding) + (padding - 1))
        };
        let ([top, bottom], [left, right]) = (get_bounds(0), get_bounds(1));
        // `gather_nd` indexes the leading axes.
        let tables = tables.permute(std::array::from_fn(|axis| (axis + D - 2) % D));
        let gather_corner = |y: &Tensor<2, Int>, x: &Tensor<2, Int>| {
            let indices = Tensor::cat(vec![y.clone(), x.clone()], 1).clamp_min(0).unsqueeze::<3>();
            let values = tables.clone().gather_nd::<3, D>(indices);
            let mask_shape: [usize; D] =
                std::array::from_fn(|axis| if axis == 1 { box_count } else { 1 });
            let is_outside = y.clone().min_pair(x.clone()).lower_elem(0);
            let is_outside = is_outside.reshape(mask_shape).expand(values.dims());
            values.mask_fill(is_outside, 0)
        };
        let sums = (gather_corner(&bottom, &right) - gather_corner(&bottom, &left))
            - (gather_corner(&top, &right) - gather_corner(&top, &left));
        Ok(sums.permute(std::array::from_fn(|axis| (axis + 2) % D)))
    }
}

/// Zeros of `shape` and `dtype`. Unlike `Tensor::zeros`, they are tracked if `input` is.
pub(crate) fn create_zero_output<const D: usize, K: ImageKind>(
    input: Tensor<D, K>,
    shape: Shape,
    dtype: DType,
) -> Tensor<D, K> {
    if !Image::is_tracked(&input) {
        return Tensor::zeros(shape, (&input.device(), dtype));
    }
    let input = input.into_dispatch();
    Tensor::from_dispatch(<Dispatch as IntegralOps>::create_zero_output(input, shape, dtype))
}

/// The integral image (summed-area table) as a tensor method. [`Integral`] has the options.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let table = Tensor::<2>::ones([2, 3], &device).integral();
/// assert_eq!(table.into_data(), TensorData::from([[1.0, 2.0, 3.0], [2.0, 4.0, 6.0]]));
/// ```
pub trait IntegralExt {
    /// The inclusive integral of each image of `[.., H, W]`, with the same shape. It is f64 for float
    /// images, and an exact integer type for u8, u16 and i16 images.
    ///
    /// # Panics
    ///
    /// If [`Integral::try_forward`] returns an error.
    #[must_use]
    fn integral(self) -> Self;
}

impl<const D: usize, K: ImageKind> IntegralExt for Tensor<D, K> {
    #[track_caller]
    fn integral(self) -> Self {
        Integral::new().forward(self)
    }
}
