//! Connected components, their filters, region statistics and Otsu's threshold.
//!
//! Labeling works on a bitmask of the input, in which `bridge` joins runs. `forest` defines a union-find forest over the runs of
//! each word, `merge` builds it, `numbering` gives each root its label, and `components` writes the
//! labels. `accumulate` reduces any label map to a table, which `regions`, `rectangles` and `filter`
//! use. Only integer atomics are used, so every result has the same bits on every run.
//!
//! Masks and label maps have 8-bit or 32-bit values, and any strides.

mod accumulate;
mod bridge;
mod components;
mod filter;
mod forest;
mod measure;
mod merge;
mod numbering;
mod otsu;
mod rectangles;
mod regions;
mod select;

pub use components::label;
pub use filter::filter_components;
pub use otsu::find_otsu_bins;
pub use regions::{RegionTables, measure_boxes, measure_property};
