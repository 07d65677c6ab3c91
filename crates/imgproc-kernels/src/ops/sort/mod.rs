//! Top-k and sort along an axis.

mod kernels;
mod launch;
mod select;

pub use launch::top_k;
pub use select::get_scratch_word_count;
