//! Connected components, their filters, region statistics and Otsu's threshold.
//!
//! Masks and label maps have 8-bit or 32-bit values. All outputs are in row-major order.

mod components;
mod filter;
mod otsu;
mod regions;

pub use components::label;
pub use filter::filter_components;
pub use otsu::find_otsu_bins;
pub use regions::{measure_boxes, measure_property};
