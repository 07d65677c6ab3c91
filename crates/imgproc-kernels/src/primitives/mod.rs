//! Building blocks that the kernels of several op families share.

pub mod bitmask;
pub mod border;
pub mod frames;
pub mod image;
pub mod load;
pub mod math;
pub mod point;
pub mod quads;
pub mod reduce;
pub mod scan;
pub mod sort;
pub mod sorted_runs;
pub mod store;
pub mod threshold;
pub mod transpose;
pub mod view;
pub mod wide;
