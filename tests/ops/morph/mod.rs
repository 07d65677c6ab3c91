//! Morphology.

mod arguments;
mod backward;
mod conventions;
mod device_limits;
mod dtypes;
mod properties;
mod recorded;
pub mod reference;
pub mod runner;

pub use runner::run_morph;
