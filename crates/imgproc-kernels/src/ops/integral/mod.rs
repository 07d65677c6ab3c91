//! Integral images (summed-area tables), by a tiled reduce-then-scan.
//!
//! No tile waits for another. If each image is one tile, there is one launch. Otherwise:
//!
//! 1. A first pass sums the columns and the rows of each tile.
//! 2. The same algorithm integrates those sums, which gives the carries into each tile.
//! 3. A second pass integrates each tile, starting from its carries.

mod accumulator;
mod kernel;
mod launch;
mod select;

pub use launch::integral;
