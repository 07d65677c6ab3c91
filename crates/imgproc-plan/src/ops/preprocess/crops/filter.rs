//! The filter of crops, with every default of its convention resolved.

use serde::{Deserialize, Serialize};

use super::options::CropOptions;
use crate::Result;
use crate::ops::resize::{Coordinates, FilterKernel, NearestMode, ResizeOptions, Rounding};

/// The weights of a filter, in the form that a GPU evaluates for each box.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CropKernel {
    /// The bilinear filter.
    Triangle,
    /// Keys' cubic filter.
    Cubic {
        /// The bits of the coefficient `a`, as an f32.
        coefficient_bits: u32,
    },
    /// A windowed sinc.
    Lanczos {
        /// The support radius.
        lobe_count: u8,
    },
    /// One source pixel.
    Nearest(NearestMode),
    /// Each source pixel is weighted by the fraction of it that the output pixel covers.
    Coverage {
        /// OpenCV's rule: if either axis is enlarged, the second tap takes the weight of all later
        /// taps.
        has_two_tap_mode: bool,
    },
    /// Equal weights for the source pixels whose centers the output pixel covers.
    Box,
    /// Equal weights for the source pixels that the output pixel overlaps.
    AdaptiveMean,
}

impl CropKernel {
    /// The support radius, as a multiple of the filter's width. For the filters that are not
    /// curves, it is an upper bound.
    pub fn support(self) -> usize {
        match self {
            Self::Cubic { .. } => 2,
            Self::Lanczos { lobe_count } => lobe_count.into(),
            _ => 1,
        }
    }

    /// Whether the weights are a continuous function of the distance from the sample position.
    pub fn is_curve(self) -> bool {
        matches!(self, Self::Triangle | Self::Cubic { .. } | Self::Lanczos { .. })
    }
}

/// The properties of a filter that a GPU kernel is specialized to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CropFilter {
    /// The weights.
    pub kernel: CropKernel,
    /// Whether the filter's width grows with the shrink ratio.
    pub widens: bool,
    /// Whether taps outside the frame read the nearest edge pixel. Otherwise they are dropped.
    pub replicates_border: bool,
    /// Whether output pixels tile the box exactly, as they do with half-pixel coordinates.
    pub is_half_pixel: bool,
    /// When intensities are rounded and clamped.
    pub rounding: Rounding,
}

impl CropOptions {
    /// The filter settings of the resize of each box, and the same as a [`CropFilter`].
    /// `inherited` is the resize of the preprocessing that gives the normalization.
    pub(super) fn resolve_filter(
        &self,
        inherited: &ResizeOptions,
    ) -> Result<(ResizeOptions, CropFilter)> {
        let source = match self.filter {
            Some(filter) => ResizeOptions { filter, ..Default::default() },
            None => *inherited,
        };
        let mut resize = ResizeOptions {
            filter: source.filter,
            like: source.like,
            antialias: self.antialias.or(source.antialias),
            coordinates: Some(source.get_coordinates()),
            nearest_mode: source.nearest_mode,
            cubic_coefficient: source.cubic_coefficient,
            exclude_outside: source.exclude_outside,
            rounding: source.rounding,
            ..Default::default()
        };
        let kernel = match resize.get_filter_kernel(true)? {
            FilterKernel::Triangle => CropKernel::Triangle,
            FilterKernel::Cubic { a_bits } => {
                CropKernel::Cubic { coefficient_bits: (f64::from_bits(a_bits) as f32).to_bits() }
            }
            FilterKernel::Lanczos { lobes } => CropKernel::Lanczos { lobe_count: lobes },
            FilterKernel::Nearest(mode) => CropKernel::Nearest(mode),
            FilterKernel::Coverage => CropKernel::Coverage { has_two_tap_mode: false },
            FilterKernel::TwoTapCoverage => CropKernel::Coverage { has_two_tap_mode: true },
            FilterKernel::Box => CropKernel::Box,
            FilterKernel::AdaptiveMean => CropKernel::AdaptiveMean,
            FilterKernel::Gaussian { .. } => unreachable!("only a blur has a Gaussian kernel"),
        };
        // Negative weights overshoot, so a result depends on the clamp after each pass. Without them,
        // rounding changes a result by at most 1, and omitting it is faster.
        let has_negative_weights = kernel.support() > 1;
        let rounding =
            if has_negative_weights { resize.get_u8_rounding() } else { Rounding::Never };
        resize.rounding = Some(rounding);
        let filter = CropFilter {
            kernel,
            widens: match kernel {
                CropKernel::Nearest(_) => false,
                _ => !kernel.is_curve() || resize.is_antialiased(),
            },
            replicates_border: kernel.is_curve() && !resize.excludes_outside(),
            is_half_pixel: matches!(
                resize.coordinates,
                Some(Coordinates::HalfPixel | Coordinates::HalfPixelSymmetric)
            ),
            rounding,
        };
        Ok((resize, filter))
    }
}
