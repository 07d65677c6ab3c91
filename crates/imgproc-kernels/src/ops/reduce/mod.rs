//! Statistics, histograms and quantiles, which traverse their input in the same way.

mod double_precision;
mod histogram;
mod layout;
mod outputs;
mod quantiles;
mod reader;
mod select;
mod statistics;
mod unaligned;

pub use histogram::{compute_histogram, compute_histogram_with};
pub use outputs::StatisticTensors;
pub use quantiles::compute_quantiles;
pub use select::{HistogramAlgorithm, StatisticsAlgorithm};
pub use statistics::{compute_statistics, compute_statistics_with};
