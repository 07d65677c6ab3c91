//! The resize layer and its tensor method.

use std::sync::Arc;

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Tensor};
use imgproc_plan::ops::resize::{
    Convention, Coordinates, Filter, MultipleRounding, NearestMode, OutputAxis, Region,
    ResizeOptions, Rounding, Samples, Target, VolumeResizePlan,
};
use imgproc_plan::{Error, Result, with_size};
use serde::{Deserialize, Serialize};

use super::backend::ResizeOps;
use crate::extension::{
    ImageKind, check_tensor, get_image_size, get_volume_size, map_images, unwrap_or_panic,
};

/// A resize of the last two axes, or the last three: an argument for [`ResizeExt::resize`], and a layer for a model.
///
/// By default it is bilinear, with half-pixel centres, and antialiased when shrinking, as in Pillow.
/// It takes f32, f16, bf16, f64, u8, u16 and i16. Masks and other integers are labels, and need
/// [`nearest`](Self::nearest). Every filter has a gradient.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[0.0, 8.0]], &device);
/// let layer = Resize::to([1, 4]).like(Convention::Cuda4dnn);
/// assert_eq!(layer.forward(row).into_data(), TensorData::from([[0f32, 4.0, 8.0, 8.0]]));
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
#[doc(alias = "interpolate", alias = "upsample", alias = "downsample")]
pub struct Resize {
    /// The options that the builder methods set.
    #[module(skip)]
    pub options: ResizeOptions,
}

impl Resize {
    /// Resizes to this height and width.
    pub fn to(size: [usize; 2]) -> Self {
        Target::Size(size).into()
    }

    /// Scales by the same factor along both axes.
    pub fn scale(factor: f64) -> Self {
        Self::scales([factor; 2])
    }

    /// Scales by one factor for the height and one for the width. Sizes are rounded down, and the
    /// factors determine the source coordinates, unless the [`Convention`] differs.
    pub fn scales(factors: [f64; 2]) -> Self {
        Target::Scale(factors).into()
    }

    /// Resizes volumes to this depth, height and width.
    #[doc(alias("trilinear", "zoom"))]
    pub fn to_volume(size: [usize; 3]) -> Self {
        Target::VolumeSize(size).into()
    }

    /// Scales the depth, the height and the width of volumes, as [`scales`](Self::scales) does.
    pub fn volume_scales(factors: [f64; 3]) -> Self {
        Target::VolumeScale(factors).into()
    }

    /// Resamples volumes from the voxel spacing `source` to exactly `output`. Both are `[z, y, x]`.
    /// Sizes are rounded to the nearest. [`Target::Spacing`] can also set them.
    #[doc(alias = "resample")]
    pub fn spacing(source: [f64; 3], output: [f64; 3]) -> Self {
        Target::Spacing { source, output, size: None }.into()
    }

    /// Scales so that the shorter side becomes `side`. The other side is rounded down.
    pub fn shortest(side: usize) -> Self {
        Target::Shortest(side).into()
    }

    /// Scales so that the longer side becomes `side`. The other side is rounded to the nearest.
    pub fn longest(side: usize) -> Self {
        Target::Fit([side; 2]).into()
    }

    /// Rounds each side of the output to the nearest multiple of `multiple`. With
    /// [`only_shrink`](Self::only_shrink), a side that would then exceed the source is rounded down.
    /// [`multiple_rounding`](Self::multiple_rounding) selects another rule.
    pub fn multiple_of(self, multiple: usize) -> Self {
        ResizeOptions { multiple: Some(multiple), ..self.options }.into()
    }

    /// Sets the direction in which [`multiple_of`](Self::multiple_of) rounds. It applies after
    /// [`only_shrink`](Self::only_shrink), so a side can exceed the source by less than one multiple.
    pub fn multiple_rounding(self, rounding: MultipleRounding) -> Self {
        ResizeOptions { multiple_rounding: Some(rounding), ..self.options }.into()
    }

    /// Limits each side of the target to that of the source, so that the image is not enlarged.
    pub fn only_shrink(self) -> Self {
        ResizeOptions { only_shrink: true, ..self.options }.into()
    }

    /// Resizes only the rectangle of `size` whose top left corner is `origin`: see [`Region`].
    pub fn region(self, origin: [f64; 2], size: [f64; 2]) -> Self {
        ResizeOptions { region: Some(Region { origin, size }), ..self.options }.into()
    }

    /// Sets the distance between outputs in source pixels, independently of the sizes.
    pub fn ratio(self, ratio: [f64; 2]) -> Self {
        ResizeOptions { ratio: Some(ratio), ..self.options }.into()
    }

    /// Uses this filter.
    pub fn filter(self, filter: Filter) -> Self {
        ResizeOptions { filter, ..self.options }.into()
    }

    /// Uses [`Filter::Nearest`].
    pub fn nearest(self) -> Self {
        self.filter(Filter::Nearest)
    }

    /// Uses [`Filter::Bicubic`].
    pub fn bicubic(self) -> Self {
        self.filter(Filter::Bicubic)
    }

    /// Uses [`Filter::Lanczos3`].
    pub fn lanczos3(self) -> Self {
        self.filter(Filter::Lanczos3)
    }

    /// Uses [`Filter::Area`].
    pub fn area(self) -> Self {
        self.filter(Filter::Area)
    }

    /// Selects a preset that reproduces another library. The methods below override parts of it, in
    /// any order.
    #[doc(alias = "preset")]
    pub fn like(self, like: Convention) -> Self {
        ResizeOptions { like, ..self.options }.into()
    }

    /// Sets whether the filter widens when shrinking.
    pub fn antialias(self, antialias: bool) -> Self {
        ResizeOptions { antialias: Some(antialias), ..self.options }.into()
    }

    /// Sets the coordinate transformation.
    pub fn coordinates(self, coordinates: Coordinates) -> Self {
        ResizeOptions { coordinates: Some(coordinates), ..self.options }.into()
    }

    /// Sets how the nearest filter rounds a source coordinate.
    pub fn nearest_mode(self, mode: NearestMode) -> Self {
        ResizeOptions { nearest_mode: Some(mode), ..self.options }.into()
    }

    /// Sets the `a` of the bicubic filter: -0.5 in Pillow, -0.75 in OpenCV.
    pub fn cubic_coefficient(self, a: f64) -> Self {
        ResizeOptions { cubic_coefficient: Some(a), ..self.options }.into()
    }

    /// Sets whether taps outside the image are dropped and the weights renormalized. Otherwise they
    /// repeat the edge pixel.
    pub fn exclude_outside(self, exclude: bool) -> Self {
        ResizeOptions { exclude_outside: Some(exclude), ..self.options }.into()
    }

    /// Sets when integers are rounded and clamped.
    pub fn rounding(self, rounding: Rounding) -> Self {
        ResizeOptions { rounding: Some(rounding), ..self.options }.into()
    }

    /// The output size for an image of `size`.
    ///
    /// # Errors
    ///
    /// If an option or either size is out of range.
    pub fn output_size(&self, size: [usize; 2]) -> Result<[usize; 2]> {
        Ok(self.options.plan(size, Samples::Float)?.output_size())
    }

    /// The number and the source positions of the outputs along each axis, for an image or a volume
    /// of `size`. They give the world coordinates of a resampled scan.
    ///
    /// # Errors
    ///
    /// If an option or a size is out of range, or `size` does not have the axes of the target.
    pub fn output_axes(&self, size: &[usize]) -> Result<Vec<OutputAxis>> {
        self.options.get_output_axes(size)
    }

    /// Resizes `images`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(&self, images: Tensor<D, K>) -> Tensor<D, K> {
        unwrap_or_panic("resize", self.try_forward(images))
    }

    /// Resizes each `[H, W]` image of `images`, or each `[D, H, W]` volume if the target has three axes.
    ///
    /// `images` is `[.., H, W]` or `[.., D, H, W]` with any strides. f32, f16, bf16, f64, u8, u16 and i16 support every
    /// filter, and Bool and the other integers only the nearest one. The output has the same dtype,
    /// leading axes and channel layout.
    ///
    /// # Errors
    ///
    /// - `images` has too few axes, another dtype, or a dtype that its device lacks.
    /// - An option is out of range, or the dtype or the convention does not support the filter.
    /// - The target is a volume, with `region`, `ratio`, `CropAndResize` or `Rounding::EachPass`.
    /// - The input or the output has a side of zero or above [`MAX_SIDE`](crate::MAX_SIDE).
    /// - The output exceeds the device's buffer limit.
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        images: Tensor<D, K>,
    ) -> Result<Tensor<D, K>> {
        let samples = get_sample_kind(images.dtype())?;
        if self.options.target.axis_count() == 3 {
            let plan = self.options.plan_volume(get_volume_size(&images)?, samples)?;
            return resize_volumes(images, plan);
        }
        let plan = self.options.plan(get_image_size(&images)?, samples)?;
        let run_plan = |image, plan| <Dispatch as ResizeOps>::resize(image, Arc::new(plan));
        map_images(images, plan.output_size(), |image| match plan.split_vertical_first() {
            Some(plans) => plans.into_iter().fold(image, run_plan),
            None => run_plan(image, plan),
        })
    }
}

/// Runs `plan`, if the device can hold its output and any intermediate volume.
pub(super) fn resize_volumes<const D: usize, K: ImageKind>(
    volumes: Tensor<D, K>,
    plan: VolumeResizePlan,
) -> Result<Tensor<D, K>> {
    if let [first, _] = plan.list_steps()[..] {
        let ([depth, height, width], [rows, columns]) =
            (plan.source_size(), first.plan.output_size());
        let size = if first.swaps_depth { [rows, height, width] } else { [depth, rows, columns] };
        let dtype = if first.is_output_f32 { DType::F32 } else { volumes.dtype() };
        check_tensor(&volumes.device(), &with_size(&volumes.dims(), size), dtype)?;
    }
    map_images(volumes, plan.output_size(), |volume| {
        <Dispatch as ResizeOps>::resize_volume(volume, Arc::new(plan))
    })
}

pub(crate) fn get_sample_kind(dtype: DType) -> Result<Samples> {
    let bits = 8 * dtype.size() as u8;
    match dtype {
        DType::F32 | DType::F16 | DType::BF16 | DType::F64 => Ok(Samples::Float),
        DType::U16 | DType::I16 => Ok(Samples::Halfword { signed: dtype == DType::I16 }),
        DType::U8 => Ok(Samples::Byte),
        DType::Bool(_) => Ok(Samples::Label { bits: 1, signed: false }),
        _ if dtype.is_uint() => Ok(Samples::Label { bits, signed: false }),
        _ if dtype.is_int() => Ok(Samples::Label { bits: bits - 1, signed: true }),
        _ => Err(Error::new(
            "the tensor's dtype",
            dtype.name(),
            "f32, f16, bf16, f64, an integer or Bool",
        )),
    }
}

impl From<ResizeOptions> for Resize {
    fn from(options: ResizeOptions) -> Self {
        Self { options }
    }
}

impl From<Target> for Resize {
    fn from(target: Target) -> Self {
        ResizeOptions { target, ..Default::default() }.into()
    }
}

impl From<[usize; 2]> for Resize {
    fn from(size: [usize; 2]) -> Self {
        Self::to(size)
    }
}

impl From<[usize; 3]> for Resize {
    fn from(size: [usize; 3]) -> Self {
        Self::to_volume(size)
    }
}

impl From<&Resize> for Resize {
    fn from(resize: &Resize) -> Self {
        resize.clone()
    }
}

/// [`Resize`] as a tensor method.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[0.0, 8.0]], &device);
/// assert_eq!(row.clone().resize([1, 4]).into_data(), TensorData::from([[0f32, 2.0, 6.0, 8.0]]));
/// assert_eq!(row.resize(Resize::scale(3.0).nearest()).dims(), [3, 6]);
/// ```
pub trait ResizeExt {
    /// Resizes the last two axes to a `[height, width]`, the last three to a `[depth, height, width]`,
    /// or with the options of a [`Resize`].
    ///
    /// # Panics
    ///
    /// If [`Resize::try_forward`] returns an error.
    #[must_use]
    fn resize(self, resize: impl Into<Resize>) -> Self;
}

impl<const D: usize, K: ImageKind> ResizeExt for Tensor<D, K> {
    #[track_caller]
    fn resize(self, resize: impl Into<Resize>) -> Self {
        resize.into().forward(self)
    }
}
