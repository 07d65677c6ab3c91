//! Top-k and sort along an axis.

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
#[cfg(feature = "fusion")]
mod scratch;

pub use imgproc_plan::ops::sort::{MAX_SORT_LEN, SortOrder};

pub use self::module::{Sort, SortExt, Sorted, TopK};

pub(crate) mod prelude {
    pub use super::{Sort, SortExt, SortOrder, TopK};
}
