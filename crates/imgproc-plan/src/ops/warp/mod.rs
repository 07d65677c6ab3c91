//! Ops that sample images at arbitrary positions: warps, grid sampling, remapping, warped crops and
//! RoIAlign, and the estimation of their matrices.
//!
//! Positions are `(x, y)`, and the center of a pixel is at its integer index, as in OpenCV.

mod crops;
mod estimate;
mod layout;
mod options;
mod plan;
mod projection;
mod regions;
mod roi;

pub use crops::{BoxOrientation, RegionFormat, WarpCropOptions, WarpCropPlan};
pub use estimate::*;
pub use layout::WarpLayout;
pub use options::{
    GridPadding, GridSampleOptions, MAX_WARP_SIDE, RemapOptions, WarpFilter, WarpOptions,
    validate_warp_size,
};
pub use plan::{GridScale, GridUnits, PositionSource, WarpPlan};
pub use projection::*;
pub use regions::*;
pub use roi::*;
