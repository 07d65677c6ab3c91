//! Kernel selection, as pure functions of the problem and the device limits.

pub mod histogram;
pub mod statistics;
#[cfg(test)]
mod tests;

pub use histogram::HistogramAlgorithm;
pub use statistics::StatisticsAlgorithm;
