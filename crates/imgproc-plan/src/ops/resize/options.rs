//! The options of a resize, and their defaults in each convention.

use serde::{Deserialize, Serialize};

use super::convention::Convention;
use super::filter_kernel::FilterKernel;
use super::modes::{Coordinates, Filter, NearestMode, Region, Rounding};
use super::target::{MultipleRounding, Target};
use crate::{Error, Result};

/// The options of a resize.
///
/// `multiple`, `region` and `ratio` have no effect if they are `None`. The optional fields after
/// [`like`](Self::like) default to the choice of that convention.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{NearestMode, ResizeOptions, prelude::*};
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[1.0, 2.0, 3.0, 4.0]], &device);
/// let onnx = Resize::to([1, 2]).nearest().like(Convention::Onnx).options;
/// let ties_up = ResizeOptions { nearest_mode: Some(NearestMode::RoundPreferCeil), ..onnx };
/// assert_eq!(row.clone().resize(onnx).into_data(), TensorData::from([[1f32, 3.0]]));
/// assert_eq!(row.resize(ties_up).into_data(), TensorData::from([[2f32, 4.0]]));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ResizeOptions {
    /// The size of the output.
    pub target: Target,
    /// Round each side of the output to a multiple of this, after `only_shrink`.
    pub multiple: Option<usize>,
    /// The direction of that rounding. With `None` it is to the nearest multiple, except that with
    /// `only_shrink` a side that would exceed the source is rounded down.
    pub multiple_rounding: Option<MultipleRounding>,
    /// Keep the source's size along an axis that the target would enlarge.
    pub only_shrink: bool,
    /// The part of the source to resize.
    pub region: Option<Region>,
    /// Source pixels per output pixel, to override the ratio that follows from `target`.
    pub ratio: Option<[f64; 2]>,
    /// The interpolation filter.
    pub filter: Filter,
    /// The preset: the library whose results to reproduce.
    pub like: Convention,
    /// Whether the filter widens when shrinking.
    pub antialias: Option<bool>,
    /// The coordinate transformation.
    pub coordinates: Option<Coordinates>,
    /// How [`Filter::Nearest`] rounds a source coordinate.
    pub nearest_mode: Option<NearestMode>,
    /// The `a` of [`Filter::Bicubic`].
    pub cubic_coefficient: Option<f64>,
    /// Whether taps outside the image are dropped and the other weights renormalized, or repeat the edge.
    pub exclude_outside: Option<bool>,
    /// When integer values are rounded and clamped.
    pub rounding: Option<Rounding>,
}

/// Each method returns an option, or the convention's default for it.
impl ResizeOptions {
    pub(crate) fn is_antialiased(&self) -> bool {
        let default = matches!(self.like, Convention::Standard | Convention::Pillow);
        self.antialias.unwrap_or(default)
    }

    /// PyTorch switches to Pillow's filters, edges and rounding when it antialiases.
    fn follows_pillow(&self) -> bool {
        match self.like {
            Convention::Standard | Convention::Pillow => true,
            Convention::Torch => self.is_antialiased(),
            _ => false,
        }
    }

    pub(crate) fn excludes_outside(&self) -> bool {
        self.exclude_outside.unwrap_or(self.follows_pillow())
    }

    pub(crate) fn get_u8_rounding(&self) -> Rounding {
        let default = if self.follows_pillow() { Rounding::EachPass } else { Rounding::Once };
        self.rounding.unwrap_or(default)
    }

    /// Of the libraries that resize 16-bit integers, only Pillow rounds them between the passes.
    pub(super) fn get_halfword_rounding(&self) -> Rounding {
        match (self.rounding, self.like) {
            (Some(Rounding::EachPass), _) | (None, Convention::Pillow) => Rounding::EachPass,
            _ => Rounding::Once,
        }
    }

    /// Whether a scale determines the source coordinates, or only the output size.
    pub(super) fn uses_scale_for_coordinates(&self) -> bool {
        let is_adaptive_pool = self.like == Convention::Torch && self.filter == Filter::Area;
        self.like != Convention::Pillow && !is_adaptive_pool && self.region.is_none()
    }

    pub(crate) fn get_coordinates(&self) -> Coordinates {
        self.coordinates.unwrap_or(match (self.like, self.filter) {
            (Convention::Cuda4dnn, _) => Coordinates::Asymmetric,
            (Convention::OpenCv | Convention::Torch, Filter::Nearest) => Coordinates::Asymmetric,
            _ => Coordinates::HalfPixel,
        })
    }

    pub(crate) fn get_filter_kernel(&self, is_any_axis_enlarged: bool) -> Result<FilterKernel> {
        let allowed = self.like.get_filters();
        if !allowed.contains(&self.filter) {
            let allowed = format_args!("one that {:?} supports: {allowed:?}", self.like);
            return Err(Error::new("`filter`", format_args!("{:?}", self.filter), allowed));
        }
        Ok(match (self.filter, self.like) {
            (Filter::Nearest, _) => FilterKernel::Nearest(self.get_nearest_mode()),
            (Filter::Bilinear, _) => FilterKernel::Triangle,
            (Filter::Bicubic, _) => {
                FilterKernel::Cubic { a_bits: self.get_cubic_coefficient()?.to_bits() }
            }
            (Filter::Lanczos3, _) => FilterKernel::Lanczos { lobes: 3 },
            (Filter::Lanczos4, _) => FilterKernel::Lanczos { lobes: 4 },
            (Filter::Area, Convention::Pillow) => FilterKernel::Box,
            (Filter::Area, Convention::Torch) => FilterKernel::AdaptiveMean,
            (Filter::Area, Convention::OpenCv) if is_any_axis_enlarged => {
                FilterKernel::TwoTapCoverage
            }
            (Filter::Area, _) => FilterKernel::Coverage,
        })
    }

    pub(super) fn get_nearest_mode(&self) -> NearestMode {
        self.nearest_mode.unwrap_or(match (self.like, self.get_coordinates()) {
            (Convention::Onnx, _) => NearestMode::RoundPreferFloor,
            (_, Coordinates::Asymmetric) => NearestMode::Floor,
            _ => NearestMode::RoundPreferCeil,
        })
    }

    fn get_cubic_coefficient(&self) -> Result<f64> {
        match self.cubic_coefficient.unwrap_or(if self.follows_pillow() { -0.5 } else { -0.75 }) {
            // Outside this range, the weights at an edge can sum to zero.
            a @ -2.0..=2.0 => Ok(a),
            a => Err(Error::new("`cubic_coefficient`", a, "from -2 to 2")),
        }
    }
}
