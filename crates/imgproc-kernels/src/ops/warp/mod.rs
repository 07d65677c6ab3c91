//! Warps, grid sampling, remapping, warped crops and RoIAlign, with their gradients, and the
//! estimation of matrices.

mod backward;
mod bytes;
mod crops;
mod fixed_point;
mod forward;
mod layers;
mod matrices;
mod pixel;
mod positions;
mod roi;
mod select;
mod shared_tile;
mod tiling;
mod values;

pub use backward::{compute_grid_gradient, compute_image_gradient};
pub use crops::warp_crops;
pub use forward::{warp, warp_with_algorithm};
pub use matrices::{estimate_transforms, resolve_matrices};
pub use roi::{compute_roi_gradient, roi_align};
pub use select::{WarpAlgorithm, WarpProblem, select_warp_algorithm};
