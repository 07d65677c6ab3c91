//! SURF's arithmetic for one position, sample or value, shared by the CPU and the GPU.
//!
//! The CPU calls these functions directly, and `#[cube]` also compiles them into the kernels. So
//! they have no early returns and no iterators. A slice of pixels or responses starts at one image.
#![allow(
    clippy::needless_range_loop,
    clippy::manual_range_contains,
    clippy::manual_div_ceil,
    clippy::manual_is_multiple_of,
    reason = "CubeCL lacks the alternatives"
)]

pub mod box_sum;
pub mod descriptor;
pub mod hessian;
pub mod intensity;
pub mod nearest;
pub mod orientation;
pub mod peaks;
pub mod quad;
pub mod rounding;
pub mod scale_space;
pub mod table;
pub mod trigonometry;
