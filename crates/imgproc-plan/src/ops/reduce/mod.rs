//! Statistics and histograms.

mod histogram;
mod quantiles;
mod statistics;

pub use histogram::*;
pub use quantiles::*;
pub use statistics::*;
