//! Warps, grid sampling, remapping, warped crops and RoIAlign, and the estimation of matrices.

mod autodiff;
mod backend;
mod crops;
#[cfg(feature = "gpu")]
mod cube;
mod estimate;
#[cfg(feature = "flex")]
mod flex;
#[cfg(feature = "fusion")]
pub(crate) mod fusion;
pub(crate) mod grid;
mod module;
mod projection;
#[cfg(feature = "fusion")]
mod requests;
mod roi;
mod validation;

pub use imgproc_plan::ops::warp::{
    BoxOrientation, GridPadding, GridSampleOptions, MAX_WARP_SIDE, RemapOptions, RoiAlignOptions,
    RoiPooling, WarpCropOptions, WarpFilter, WarpOptions,
};

#[cfg(feature = "gpu")]
pub(crate) use self::backend::WarpOps;
pub use self::crops::{CropRegions, WarpCrops, WarpMapping};
pub use self::estimate::{ARCFACE_TEMPLATE, estimate_homography, estimate_similarity};
pub use self::grid::{GridSample, GridSampleExt, Remap, RemapExt};
pub use self::module::{Warp, WarpExt, WarpMatrix};
pub use self::projection::create_affine_grid;
pub use self::roi::{RoiAlign, RoiAlignExt};

pub(crate) mod prelude {
    pub use super::{
        CropRegions, GridPadding, GridSample, GridSampleExt, Remap, RemapExt, RoiAlign,
        RoiAlignExt, Warp, WarpCrops, WarpExt, WarpFilter,
    };
}
