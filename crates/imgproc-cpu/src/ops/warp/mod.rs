//! Warps, grid sampling, remapping, warped crops and RoIAlign, with their gradients, and the
//! estimation of matrices.

mod backward;
mod crops;
mod forward;
mod matrices;
mod output;
mod positions;
mod roi;

pub use backward::{compute_grid_gradient, compute_image_gradient};
pub use crops::warp_crops;
pub use forward::warp;
pub use matrices::{estimate_transforms, resolve_matrices};
pub use roi::{compute_roi_gradient, roi_align};
