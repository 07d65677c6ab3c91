//! What an op family is built on, here or in another crate such as `burn-imgproc-surf`.
//!
//! An op is a method of a `#[backend_extension]` trait. The modules here help to implement that
//! trait for each backend; `CONTRIBUTING.md` in the repository lists the steps. This API follows
//! Burn's backend API, so it may change in any release.

pub mod autodiff;
mod constant;
mod container;
#[cfg(feature = "gpu")]
pub mod cube;
mod device;
#[cfg(feature = "flex")]
pub mod flex;
#[cfg(feature = "fusion")]
pub mod fusion;
#[cfg(feature = "hub")]
pub mod hub;
mod image;
mod indices;
mod mask;
#[cfg(feature = "remote")]
pub(crate) mod served_device;
mod text;
mod validation;

pub use constant::upload_constant;
#[cfg(feature = "gpu")]
pub(crate) use container::HostValues;
pub use container::{TensorContainer, TensorVisitor};
#[cfg(feature = "fusion")]
pub use device::get_limits;
pub(crate) use device::{allocate_staging, validate_upload};
pub use device::{check_tensor, has_kernels, is_wgpu, supports_dtype, validate_dtype};
pub use image::{Image, ImageKind, Optional};
pub use indices::create_indices;
pub(crate) use mask::{into_mask_image, validate_mask_dtype};
pub use text::read_text;
pub(crate) use validation::to_numeric_dtype;
pub use validation::{
    get_image_size, get_numeric_pixel_type, get_pixel_type, get_volume_size, map_images,
    select_pixel_type, unwrap_or_panic, validate_float, validate_same_device,
};
