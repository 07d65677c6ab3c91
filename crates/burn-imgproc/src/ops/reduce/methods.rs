//! Reductions as tensor methods.

use burn::tensor::{Bool, Int, Tensor};

use super::histogram::Histogram;
use super::masked::Masked;
use super::module::Reduce;
use super::quantiles::Quantiles;
use super::statistics::{Statistics, unwrap_output};
use crate::{ImageKind, Statistic};

/// The operation that reduces each column or row.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let image = Tensor::<2>::from_floats([[1.0, 2.0], [3.0, 6.0]], &device);
/// let means = image.reduce_to_column(Reduction::Mean);
/// assert_eq!(means.into_data(), TensorData::from([[1.5f32], [4.5]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum.
    Sum,
    /// The mean.
    Mean,
    /// The minimum.
    Min,
    /// The maximum.
    Max,
}

impl Reduction {
    #[track_caller]
    fn apply<const D: usize, K: ImageKind>(
        self,
        input: Masked<D, K>,
        set_scope: fn(Reduce) -> Reduce,
    ) -> Tensor<D> {
        let statistic = match self {
            Self::Sum => Statistic::Sum,
            Self::Mean => Statistic::Mean,
            Self::Min => Statistic::Min,
            Self::Max => Statistic::Max,
        };
        let Statistics { sum, mean, min, max, .. } =
            set_scope(Reduce::new([statistic])).forward(input);
        unwrap_output(sum.or(mean).or(min).or(max))
    }
}

/// Reductions of the last two axes as methods of tensors, and of [`Masked`] ones. [`Statistics`]
/// describes the outputs.
///
/// The input is `[.., H, W]` with any strides, of dtype f32, f16, bf16, f64, u8, u16, i16 or, except
/// for histograms and quantiles, Bool.
/// A method panics if [`Reduce::try_forward`] or [`Histogram::try_forward`] returns an error.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let depth = Tensor::<3>::from_floats([[[2.0, 4.0], [0.0, 6.0]]], &device);
/// let (near, far) = depth.clone().masked(depth.clone().greater_elem(0.0)).min_max();
/// let scaled = (depth - near.clone()) / (far - near);
/// assert_eq!(scaled.reduce_to_row(Reduction::Max).into_data(), TensorData::from([[[0f32, 1.0]]]));
/// ```
pub trait ReduceExt<const D: usize, K: ImageKind>: Into<Masked<D, K>> {
    /// Selects the pixels where `mask` is true. Its axes of length 1 are broadcast.
    #[must_use]
    fn masked(self, mask: Tensor<D, Bool>) -> Masked<D, K> {
        let Masked { images, mask: previous_mask } = self.into();
        Masked { images, mask: Some(previous_mask.into_iter().fold(mask, Tensor::bool_and)) }
    }

    /// Several statistics of each image, from one read.
    #[must_use]
    #[track_caller]
    fn statistics(self, statistics: impl IntoIterator<Item = Statistic>) -> Statistics<D> {
        Reduce::new(statistics).forward(self)
    }

    /// The sum of each image, as `[.., 1, 1]`.
    #[must_use]
    #[track_caller]
    fn image_sum(self) -> Tensor<D> {
        unwrap_output(self.statistics([Statistic::Sum]).sum)
    }

    /// The mean of each image, as `[.., 1, 1]`.
    #[must_use]
    #[track_caller]
    fn image_mean(self) -> Tensor<D> {
        unwrap_output(self.statistics([Statistic::Mean]).mean)
    }

    /// The population variance of each image (the divisor is the pixel count), as `[.., 1, 1]`.
    #[must_use]
    #[track_caller]
    fn image_variance(self) -> Tensor<D> {
        unwrap_output(self.statistics([Statistic::Variance]).variance)
    }

    /// The minimum of each image, as `[.., 1, 1]`.
    #[must_use]
    #[track_caller]
    fn image_min(self) -> Tensor<D> {
        unwrap_output(self.statistics([Statistic::Min]).min)
    }

    /// The maximum of each image, as `[.., 1, 1]`.
    #[must_use]
    #[track_caller]
    fn image_max(self) -> Tensor<D> {
        unwrap_output(self.statistics([Statistic::Max]).max)
    }

    /// The minimum and the maximum of each image, each as `[.., 1, 1]`.
    #[must_use]
    #[track_caller]
    fn min_max(self) -> (Tensor<D>, Tensor<D>) {
        let outputs = self.statistics([Statistic::Min, Statistic::Max]);
        (unwrap_output(outputs.min), unwrap_output(outputs.max))
    }

    /// The minimum with its argmin, and the maximum with its argmax, of each image. A position is the
    /// first in row-major order, as `[.., 1, 2]` of i32 with `[y, x]` on the last axis.
    #[doc(alias = "minMaxLoc", alias = "argmin", alias = "argmax")]
    #[must_use]
    #[track_caller]
    fn min_max_at(self) -> [(Tensor<D>, Tensor<D, Int>); 2] {
        let outputs =
            self.statistics([Statistic::Min, Statistic::Max, Statistic::MinAt, Statistic::MaxAt]);
        [
            (unwrap_output(outputs.min), unwrap_output(outputs.min_at)),
            (unwrap_output(outputs.max), unwrap_output(outputs.max_at)),
        ]
    }

    /// The number of nonzero pixels of each image, as `[.., 1, 1]` of i32.
    #[must_use]
    #[track_caller]
    fn count_nonzero(self) -> Tensor<D, Int> {
        unwrap_output(self.statistics([Statistic::Nonzero]).nonzero)
    }

    /// Reduces each column, which gives `[.., 1, W]`.
    #[must_use]
    #[track_caller]
    fn reduce_to_row(self, reduction: Reduction) -> Tensor<D> {
        reduction.apply(self.into(), Reduce::to_row)
    }

    /// Reduces each row, which gives `[.., H, 1]`.
    #[must_use]
    #[track_caller]
    fn reduce_to_column(self, reduction: Reduction) -> Tensor<D> {
        reduction.apply(self.into(), Reduce::to_column)
    }

    /// The histogram of each image, as `[.., 1, bins]` of i32, with uniform bins over `range`, which is
    /// `[lowest, highest]`.
    #[must_use]
    #[track_caller]
    fn histogram(self, bins: usize, range: [f64; 2]) -> Tensor<D, Int> {
        Histogram::new(bins, range).forward(self)
    }

    /// Several statistics of each `[D, H, W]` volume, from one read.
    #[must_use]
    #[track_caller]
    fn volume_statistics(self, statistics: impl IntoIterator<Item = Statistic>) -> Statistics<D> {
        Reduce::new(statistics).over_volume().forward(self)
    }

    /// The histogram of each `[D, H, W]` volume, as `[.., 1, 1, bins]` of i32.
    #[must_use]
    #[track_caller]
    fn volume_histogram(self, bins: usize, range: [f64; 2]) -> Tensor<D, Int> {
        Histogram::new(bins, range).over_volume().forward(self)
    }

    /// The exact [`Quantiles`] of each image at `probabilities`, as `[.., 1, Q]`.
    #[doc(alias = "percentile")]
    #[must_use]
    #[track_caller]
    fn image_quantiles(self, probabilities: impl IntoIterator<Item = f64>) -> Tensor<D> {
        Quantiles::new(probabilities).forward(self)
    }

    /// The exact [`Quantiles`] of each `[D, H, W]` volume at `probabilities`, as `[.., 1, 1, Q]`.
    #[must_use]
    #[track_caller]
    fn volume_quantiles(self, probabilities: impl IntoIterator<Item = f64>) -> Tensor<D> {
        Quantiles::new(probabilities).over_volume().forward(self)
    }
}

impl<const D: usize, K: ImageKind> ReduceExt<D, K> for Tensor<D, K> {}
impl<const D: usize, K: ImageKind> ReduceExt<D, K> for Masked<D, K> {}
