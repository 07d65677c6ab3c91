//! Morphology.

mod autodiff;
mod backend;
mod backward;
mod combine;
#[cfg(feature = "gpu")]
mod cube;
#[cfg(feature = "flex")]
mod flex;
#[cfg(feature = "fusion")]
pub(crate) mod fusion;
mod module;
#[cfg(feature = "fusion")]
mod requests;
mod volume;

pub use imgproc_plan::ops::morph::{
    Element, MAX_ELEMENT_SIDE, MAX_ITERATIONS, MAX_VOLUME_ELEMENT_SIDE, Method, MorphOptions,
    Operation,
};

pub use self::module::{Morph, MorphExt};
#[cfg(feature = "gpu")]
pub(crate) use self::{backend::MorphOps, fusion::MORPH_OP_ID};

pub(crate) mod prelude {
    pub use super::{Element, Morph, MorphExt, MorphOptions, Operation};
}
