//! The definition of each operator of `burn-imgproc`: options, validation, shapes and weight tables.
//!
//! Options and an image size make a *plan*: small, hashable data that both the GPU kernels and the
//! CPU routines execute. Nothing here depends on Burn or on a device. Pairs are `[height, width]`.

mod common;
pub mod ops;

pub use common::border::Border;
pub use common::cache::TableCache;
pub use common::error::{Error, Result, validate_equal, validate_that};
pub use common::float::{is_finite, is_nan};
pub use common::layout::{Extent, Layout, PairedAxis, merge_axes, with_size};
pub use common::mask::{BatchShape, Foreground};
pub use common::pixel::Pixel;
pub use common::point;
pub use common::size::{
    MAX_MEASURED_PIXELS, MAX_SIDE, validate_host_tensor, validate_pixel_count, validate_size,
};
pub use common::taps::{Cycle, Taps, Weight, Window};
pub use common::trigonometry::compute_sine;
