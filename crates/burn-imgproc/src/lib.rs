//! Image operators for [Burn](https://burn.dev) with the conventions of OpenCV, Pillow and ONNX.
//!
//! The last two axes of a tensor are height and width, and any number may come before them. That
//! is the order of Burn's layers, and not that of burn-vision's morphology, which is channels-last.
//! Sizes and points are `[height, width]` and `[y, x]`.
//!
//! ```
//! use burn::prelude::*;
//! use burn_imgproc::prelude::*;
//!
//! # let device = Device::flex();
//! let images = Tensor::<4>::ones([2, 3, 480, 640], &device);
//! let small = images.resize([224, 224]);
//! let large = small.resize(Resize::scale(2.0).nearest());
//! assert_eq!(large.dims(), [2, 3, 448, 448]);
//! ```
//!
//! Enable the feature of each backend that you use: `flex`, `wgpu`, `cuda`, `vulkan`, `metal`,
//! `webgpu`, `rocm` or `remote`.

pub mod extension;
mod fusion;
#[cfg_attr(
    not(any(feature = "flex", feature = "fusion")),
    allow(unused_variables, reason = "no backend uses the arguments")
)]
mod ops;
pub mod prelude;
#[cfg(feature = "remote")]
pub mod remote;
pub mod stream;

pub use extension::{ImageKind, check_tensor};
pub use fusion::{KernelUsage, get_kernel_usage, register_kernels};
pub use imgproc_plan::{Border, Error, MAX_MEASURED_PIXELS, MAX_SIDE, Result};
pub use ops::detect::*;
pub use ops::distance::*;
pub use ops::integral::*;
pub use ops::label::*;
pub use ops::layout::*;
pub use ops::levelset::*;
pub use ops::morph::*;
pub use ops::preprocess::*;
pub use ops::reduce::*;
pub use ops::resize::*;
pub use ops::sort::*;
pub use ops::warp::*;
