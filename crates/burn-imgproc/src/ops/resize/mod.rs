//! Resize, resize followed by argmax, and the Gaussian blur.

mod argmax;
mod autodiff;
mod backend;
mod blur;
#[cfg(feature = "gpu")]
mod cube;
#[cfg(feature = "flex")]
mod flex;
#[cfg(feature = "fusion")]
pub(crate) mod fusion;
mod labels;
mod module;
#[cfg(feature = "fusion")]
mod requests;
#[cfg(feature = "fusion")]
mod scratch;

pub use imgproc_plan::ops::resize::{
    Convention, Coordinates, Filter, MultipleRounding, NearestMode, OutputAxis, Region,
    ResizeOptions, Rounding, Target,
};

pub use self::argmax::{ResizeArgmax, ResizeArgmaxExt};
pub use self::blur::{Blur, BlurExt};
pub use self::module::{Resize, ResizeExt};
#[cfg(feature = "gpu")]
pub(crate) use self::{backend::ResizeOps, fusion::RESIZE_OP_ID, module::get_sample_kind};

pub(crate) mod prelude {
    pub use super::{
        Blur, BlurExt, Convention, Filter, Resize, ResizeArgmax, ResizeArgmaxExt, ResizeExt,
    };
}
