//! The memory order and the conversion of u8 tensors, and views of volumes.

mod backend;
mod convert;
#[cfg(feature = "gpu")]
mod cube;
#[cfg(feature = "fusion")]
pub(crate) mod fusion;
mod methods;
#[cfg(feature = "fusion")]
mod requests;

pub(crate) use self::convert::{restore_dtype, stack_slices, widen_if_needed};
pub use self::methods::LayoutExt;

pub(crate) mod prelude {
    pub use super::LayoutExt;
}
