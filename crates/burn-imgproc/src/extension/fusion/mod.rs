//! Ops as custom operations in Burn's fusion IR, for a GPU and for a remote device.
//!
//! Burn's `#[backend_extension]` macro can generate a `Fusion` implementation, but puts only
//! primitive arguments in the IR. [`custom_ops!`] puts all options there, so that a fusion
//! optimization or a remote server can read them with [`decode_options`].

#[cfg(feature = "gpu")]
mod cube;
mod encoding;
mod macros;
mod operands;
#[cfg(feature = "remote")]
mod remote;
mod spec;

pub use burn::backend::fusion::custom::TensorSpec;
#[cfg(feature = "gpu")]
pub use cube::{FusedTensor, queue_cube_op};
pub use encoding::decode_options;
pub use operands::{Operands, Primitive, Slots};
#[cfg(feature = "remote")]
pub use remote::{RegisterHandlers, ServedBackend, queue_remote_op, register_handler};
pub use spec::{SpecExt, ToSpec, collect_specs, describe_images, describe_tensor};

#[doc(inline)]
pub use crate::__custom_ops as custom_ops;
