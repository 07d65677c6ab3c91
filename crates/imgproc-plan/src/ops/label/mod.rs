//! Connected components, region statistics, filters of components, and Otsu's threshold.

mod components;
mod rectangle;
mod regions;

pub use components::{Connectivity, Criterion, FilterPlan, LabelPlan};
pub use rectangle::{NO_LEFT_POINT, NO_RIGHT_POINT, encode_point, fit_rectangle};
pub use regions::{MAX_ROTATED_BOX_SIDE, Property, RegionPlan};

/// The maximum number of histogram bins for Otsu's threshold. It bounds the width of the integers
/// in which the variances are compared exactly.
pub const MAX_OTSU_BINS: usize = 4096;
