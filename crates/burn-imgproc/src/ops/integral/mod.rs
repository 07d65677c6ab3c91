//! Integral images (summed-area tables).

mod autodiff;
mod backend;
#[cfg(feature = "gpu")]
mod cube;
#[cfg(feature = "flex")]
mod flex;
#[cfg(feature = "fusion")]
pub(crate) mod fusion;
mod module;
#[cfg(feature = "fusion")]
mod requests;

pub use imgproc_plan::ops::integral::{IntegralOptions, Sums};

pub(crate) use self::module::create_zero_output;
pub use self::module::{Integral, IntegralExt};

pub(crate) mod prelude {
    pub use super::{Integral, IntegralExt, Sums};
}
