//! Statistics of each image, column or row.

use serde::{Deserialize, Serialize};

use crate::{Error, Pixel, Result, validate_pixel_count};

/// A statistic of a set of pixels.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let image = Tensor::<2>::from_floats([[0.0, 7.0], [4.0, 1.0]], &device);
/// let statistics = image.statistics([Statistic::Mean, Statistic::MaxAt]);
/// assert_eq!(statistics.mean.unwrap().into_scalar::<f32>(), 3.0);
/// assert_eq!(statistics.max_at.unwrap().into_data(), TensorData::from([[0, 1]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Statistic {
    /// The sum.
    Sum,
    /// The sum divided by the count.
    Mean,
    /// The population variance: the mean squared deviation from the mean.
    Variance,
    /// The minimum.
    Min,
    /// The maximum.
    Max,
    /// The argmin: the first position of the minimum.
    #[doc(alias = "argmin")]
    MinAt,
    /// The argmax: the first position of the maximum.
    #[doc(alias = "argmax")]
    MaxAt,
    /// The number of nonzero pixels.
    Nonzero,
    /// The number of pixels that the mask selects.
    Count,
}

impl Statistic {
    /// Whether it is the position of the minimum or the maximum.
    pub fn is_position(self) -> bool {
        matches!(self, Self::MinAt | Self::MaxAt)
    }

    /// All statistics, in the order of a backend's outputs.
    pub const ALL: [Self; 9] = {
        use Statistic::*;
        [Sum, Mean, Variance, Min, Max, MinAt, MaxAt, Nonzero, Count]
    };

    /// Whether its output is a float. The other outputs are i32.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Sum | Self::Mean | Self::Variance | Self::Min | Self::Max)
    }

    /// Whether it is the minimum or the maximum.
    pub fn is_extremum(self) -> bool {
        matches!(self, Self::Min | Self::Max)
    }

    /// Its value for an empty set of pixels.
    pub fn empty_value(self) -> f32 {
        match self {
            Self::Sum | Self::Nonzero | Self::Count => 0.0,
            Self::Mean | Self::Variance => f32::NAN,
            Self::Min => f32::INFINITY,
            Self::Max => f32::NEG_INFINITY,
            Self::MinAt | Self::MaxAt => -1.0,
        }
    }
}

/// The axes to reduce: the pixels that one output value covers.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{Scope, prelude::*};
///
/// # let device = Device::flex();
/// let image = Tensor::<2>::from_floats([[1.0, 2.0], [3.0, 4.0]], &device);
/// let sums = |scope| Reduce { statistics: vec![Statistic::Sum], scope }.forward(image.clone());
/// assert_eq!(sums(Scope::Column).sum.unwrap().into_data(), TensorData::from([[4f32, 6.0]]));
/// assert_eq!(sums(Scope::Row).sum.unwrap().into_data(), TensorData::from([[3f32], [7.0]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// A whole image.
    Image,
    /// A column, so that the results make a row.
    Column,
    /// A row, so that the results make a column.
    Row,
    /// The last three axes. The slices of a volume are reduced as one image.
    Volume,
}

impl Scope {
    /// Whether the height and the width are reduced.
    fn reduced_axes(self) -> [bool; 2] {
        [self != Self::Row, self != Self::Column]
    }

    /// The axes of a tensor of `rank` that are reduced, and those that are kept.
    pub fn partition_axes(self, rank: usize) -> [Vec<usize>; 2] {
        (0..rank).partition(|&axis| axis + 2 >= rank && self.reduced_axes()[axis + 2 - rank]).into()
    }

    /// The size of the output for an image of `input_size`.
    pub fn get_output_size(self, input_size: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| if self.reduced_axes()[axis] { 1 } else { input_size[axis] })
    }
}

/// A set of statistics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StatisticSet(u16);

impl StatisticSet {
    /// Whether it contains any of `statistics`.
    pub fn contains_any(self, statistics: &[Statistic]) -> bool {
        statistics.iter().any(|&statistic| self.contains(statistic))
    }

    /// Whether it contains `statistic`.
    #[inline]
    pub fn contains(self, statistic: Statistic) -> bool {
        self.0 >> statistic as u16 & 1 == 1
    }

    /// Its members, in the order of [`Statistic::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Statistic> {
        Statistic::ALL.into_iter().filter(move |&statistic| self.contains(statistic))
    }

    /// The statistics that an accumulator must track to compute this set.
    pub fn to_tracked(self) -> Self {
        use Statistic::*;
        let get_dependencies = |statistic| match statistic {
            Mean => [Sum, Count],
            Variance => [Variance, Count],
            MinAt => [MinAt, Min],
            MaxAt => [MaxAt, Max],
            other => [other; 2],
        };
        self.iter().flat_map(get_dependencies).collect()
    }
}

impl FromIterator<Statistic> for StatisticSet {
    fn from_iter<I: IntoIterator<Item = Statistic>>(statistics: I) -> Self {
        Self(statistics.into_iter().fold(0, |set, statistic| set | 1 << statistic as u16))
    }
}

/// A validated reduction of images of one size and type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReducePlan {
    /// The type of the image.
    pub pixel: Pixel,
    /// The size of the input.
    pub input_size: [usize; 2],
    /// The axes to reduce.
    pub scope: Scope,
    /// The statistics to output.
    pub requested: StatisticSet,
}

impl ReducePlan {
    /// Validates `input_size`, and that `requested` is not empty.
    pub fn new(
        requested: StatisticSet,
        scope: Scope,
        input_size: [usize; 2],
        pixel: Pixel,
    ) -> Result<Self> {
        validate_pixel_count(input_size)?;
        if requested.iter().next().is_none() {
            return Err(Error::new("`statistics`", "empty", "a list of at least one statistic"));
        }
        Ok(Self { pixel, input_size, scope, requested })
    }

    /// Whether the output for `statistic` is a point `[y, x]` and not a scalar.
    pub fn is_point(&self, statistic: Statistic) -> bool {
        self.scope == Scope::Image && statistic.is_position()
    }

    /// The type of the output for `statistic`.
    pub fn get_output_type(&self, statistic: Statistic) -> Pixel {
        match self.pixel {
            _ if !statistic.is_float() => Pixel::I32,
            Pixel::F64 => Pixel::F64,
            Pixel::F16 | Pixel::BF16 if statistic.is_extremum() => self.pixel,
            _ => Pixel::F32,
        }
    }

    /// The lengths of the last two axes of the output for `statistic`.
    pub fn get_output_size(&self, statistic: Statistic) -> [usize; 2] {
        if self.is_point(statistic) { [1, 2] } else { self.scope.get_output_size(self.input_size) }
    }
}
