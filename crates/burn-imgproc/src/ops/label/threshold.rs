//! Otsu's threshold and hysteresis thresholding.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{Bool, DType, Int, Shape, Tensor};
use imgproc_plan::ops::label::{Connectivity, Criterion, FilterPlan, LabelPlan, MAX_OTSU_BINS};
use imgproc_plan::{Error, Foreground, Result, with_size};
use serde::{Deserialize, Serialize};

use super::backend::LabelOps;
use super::convert::convert_to_f32;
use crate::extension::{Image, ImageKind, check_tensor, get_image_size, unwrap_or_panic};
use crate::ops::reduce::{Histogram, Reduce, Statistic};

/// Hysteresis thresholding as a module. It selects the pixels above `low` that are connected,
/// through such pixels, to a pixel above `high`.
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[doc(alias = "apply_hysteresis_threshold")]
pub struct Hysteresis {
    /// The lower threshold.
    pub low: f32,
    /// The upper threshold.
    pub high: f32,
    /// The neighbours of a pixel. It also selects between images and volumes.
    #[module(skip)]
    pub connectivity: Connectivity,
}

impl Hysteresis {
    /// A module with these thresholds.
    pub fn new(low: f32, high: f32, connectivity: Connectivity) -> Self {
        Self { low, high, connectivity }
    }

    /// Computes the mask.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(&self, images: Tensor<D, K>) -> Tensor<D, Bool> {
        unwrap_or_panic("hysteresis_threshold", self.try_forward(images))
    }

    /// Computes the mask of each image or volume of `images`, without synchronizing.
    ///
    /// `images` has any strides and any dtype. Its values are compared as f32.
    ///
    /// # Errors
    ///
    /// - `low` is above `high`, or either is NaN.
    /// - `images` has too few axes, or exceeds the size limits of
    ///   [`ComponentFilter::try_forward`](crate::ComponentFilter::try_forward).
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        images: Tensor<D, K>,
    ) -> Result<Tensor<D, Bool>> {
        let Self { low, high, connectivity } = *self;
        if low.partial_cmp(&high).is_none_or(|order| order.is_gt()) {
            return Err(Error::new("`low`", low, format_args!("at most `high`, which is {high}")));
        }
        let labeling = LabelPlan::new(&images.dims(), connectivity, Foreground::Nonzero)?;
        let plan = FilterPlan::new(labeling, Criterion::Marked)?;
        check_tensor(&images.device(), &images.dims(), DType::I32)?;
        if labeling.batch.is_empty() {
            return Ok(Tensor::empty(images.shape(), &images.device()));
        }
        let values = convert_to_f32(images);
        let mask = Image::from_tensor(values.clone().greater_elem(low));
        let markers = Some(Image::from_tensor(values.greater_elem(high)));
        Ok(<Dispatch as LabelOps>::filter_components(mask, markers.into(), plan).into_tensor())
    }
}

/// Otsu's threshold as a module: the threshold that maximizes the variance between the pixels above
/// it and the others.
///
/// For u8 images it is OpenCV's. For other dtypes it is scikit-image's for floats: the center of
/// one of `bin_count` bins between the image's minimum and maximum.
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[doc(alias("threshold_otsu", "THRESH_OTSU"))]
pub struct Otsu {
    /// The number of histogram bins, from 2 to [`MAX_OTSU_BINS`]. The default is 256. A u8 image
    /// always has one bin for each intensity.
    pub bin_count: usize,
}

impl Default for Otsu {
    fn default() -> Self {
        Self { bin_count: 256 }
    }
}

impl Otsu {
    /// Computes the thresholds.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(&self, images: Tensor<D, K>) -> Tensor<D> {
        unwrap_or_panic("otsu_threshold", self.try_forward(images))
    }

    /// Computes the threshold of each `[H, W]` image of `images`, without synchronizing.
    ///
    /// `images` is `[.., H, W]` with any strides and any dtype. The output is `[.., 1, 1]` of f32,
    /// and has no gradient. It is not finite for an image with a NaN or an infinity.
    ///
    /// # Errors
    ///
    /// - `bin_count` is below 2 or above [`MAX_OTSU_BINS`].
    /// - `images` has a rank below 2, or 2³¹ or more pixels in an image.
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        images: Tensor<D, K>,
    ) -> Result<Tensor<D>> {
        if !(2..=MAX_OTSU_BINS).contains(&self.bin_count) {
            let allowed = format_args!("from 2 to {MAX_OTSU_BINS}");
            return Err(Error::new("`bin_count`", self.bin_count, allowed));
        }
        imgproc_plan::validate_pixel_count(get_image_size(&images)?)?;
        if images.dims().contains(&0) {
            let shape = Shape::from(with_size(&images.dims(), [1, 1]));
            return Ok(Tensor::zeros(shape, (&images.device(), DType::F32)));
        }
        let find_bins = |histograms: Tensor<D, Int>| {
            let bins = <Dispatch as LabelOps>::find_otsu_bins(histograms.into_dispatch());
            convert_to_f32(Tensor::<D, Int>::from_dispatch(bins))
        };
        if images.dtype() == DType::U8 {
            return Ok(find_bins(Histogram::new(256, [0.0, 256.0]).try_forward(images)?));
        }
        check_tensor(&images.device(), &images.dims(), DType::F32)?;
        let values = convert_to_f32(images);
        let extrema = Reduce::new([Statistic::Min, Statistic::Max]).try_forward(values.clone())?;
        let [min, max] = [extrema.min, extrema.max].map(|value| value.expect("it is requested"));
        let range = max - min.clone();
        // The division can round the maximum to just above 1.
        let normalized_values = ((values - min.clone()) / range.clone()).clamp_max(1.0);
        let bins =
            find_bins(Histogram::new(self.bin_count, [0.0, 1.0]).try_forward(normalized_values)?);
        Ok(min + (bins + 0.5) / self.bin_count as f32 * range)
    }

    /// The pixels of `images` that are above the threshold of their image.
    ///
    /// # Errors
    ///
    /// Those of [`try_forward`](Self::try_forward), or the mask exceeds the device's buffer limit.
    pub fn binarize<const D: usize, K: ImageKind>(
        &self,
        images: Tensor<D, K>,
    ) -> Result<Tensor<D, Bool>> {
        let (thresholds, shape) = (self.try_forward(images.clone())?, images.dims());
        check_tensor(&images.device(), &shape, DType::F32)?;
        if shape.contains(&0) {
            return Ok(Tensor::empty(shape, &images.device()));
        }
        Ok(convert_to_f32(images).greater(thresholds.expand(shape)))
    }
}
