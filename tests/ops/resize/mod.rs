//! Resize, resize fused with an argmax, and the Gaussian blur.

mod argmax;
mod arguments;
pub mod blur;
mod dtypes;
mod edge_cases;
mod gradients;
mod kernels;
mod properties;
mod recorded;
pub mod reference;
mod runner;
mod ties;

pub use runner::run;
