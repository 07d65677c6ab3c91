//! Statistics, histograms and quantiles.

mod autodiff;
mod backend;
#[cfg(feature = "gpu")]
mod cube;
#[cfg(feature = "flex")]
mod flex;
#[cfg(feature = "fusion")]
pub(crate) mod fusion;
mod gradients;
mod histogram;
mod masked;
mod methods;
mod module;
mod outputs;
mod quantiles;
#[cfg(feature = "fusion")]
mod requests;
mod statistics;

pub use imgproc_plan::ops::reduce::{Bins, MAX_BINS, MAX_QUANTILE_COUNT, Scope, Statistic};

pub use self::histogram::Histogram;
pub use self::masked::Masked;
pub use self::methods::{ReduceExt, Reduction};
pub use self::module::Reduce;
pub use self::quantiles::Quantiles;
pub use self::statistics::Statistics;

pub(crate) mod prelude {
    pub use super::{Histogram, Quantiles, Reduce, ReduceExt, Reduction, Statistic};
}
