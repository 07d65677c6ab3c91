//! The backward pass of a rectangle, with both axes in one launch.

mod column;
mod config;
mod kernel;

pub use config::supports_rect_backward;
pub use kernel::run_rect_kernel;
