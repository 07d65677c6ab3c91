//! `Method::Lines`: the separable kernel for larger rectangles.

mod config;
mod kernel;

pub use config::{LinesConfig, MAX_LINES_SIDE, RUN_LEN};
pub use kernel::launch_lines_kernel;
