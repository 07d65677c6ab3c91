//! The custom ops and their implementation for each backend. SURF has no gradient.

#[allow(clippy::module_inception, reason = "an op family of `burn-imgproc` has these file names")]
mod backend;
#[cfg(feature = "gpu")]
mod cube;
#[cfg(feature = "flex")]
mod flex;
#[cfg(any(feature = "gpu", feature = "remote"))]
mod fusion;
#[cfg(any(feature = "gpu", feature = "remote"))]
mod requests;
#[cfg(any(feature = "gpu", feature = "remote"))]
mod specs;

pub use backend::SurfOps;
#[cfg(feature = "remote")]
pub use fusion::register_handlers;
