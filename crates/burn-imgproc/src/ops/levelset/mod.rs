//! Level-set segmentation.

mod autodiff;
mod backend;
mod composed;
#[cfg(feature = "gpu")]
mod cube;
#[cfg(feature = "flex")]
mod flex;
mod fused;
#[cfg(feature = "fusion")]
pub(crate) mod fusion;
mod iterations;
mod module;
#[cfg(feature = "fusion")]
mod requests;
mod segmentation;

pub use imgproc_plan::ops::levelset::LevelSetOptions;

pub use self::module::{LevelSet, LevelSetExt};
pub use self::segmentation::Segmentation;

pub(crate) mod prelude {
    pub use super::{LevelSet, LevelSetExt};
}
