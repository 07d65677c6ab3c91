//! Morphology.
//!
//! `forward` runs a plan as a sequence of passes. `grouping` and `transpose` decide which stages
//! form a pass, and `select` chooses one of four kernels for each: `registers`, `lines`, `nested`
//! or `chords`. `MorphPlan::method` forces a kernel. All four load through `reader`, take maxima of
//! the packed `keys`, and store through `writer`. f64 has its own kernel, `double_precision`,
//! and so do Bool volumes, `bits`. `merge` joins the passes over other volumes.
//!
//! Output rows are divided into *strips*. The strips whose keys share a word form a *band*, and a
//! cube processes part of one band, a *batch* of rows at a time.

mod arguments;
mod backward;
mod bits;
mod chords;
mod double_precision;
mod epilogue;
mod evaluate;
mod forward;
mod grouping;
mod keys;
mod lines;
mod merge;
mod nested;
mod problem;
mod program;
mod reader;
mod registers;
mod select;
mod strips;
mod subtract;
mod transpose;
mod window;
mod writer;

pub use backward::{morph_backward, supports_rect_backward};
pub use bits::morph_bits;
pub use forward::{morph, morph_with_threshold, supports_threshold};
pub use merge::merge_volumes;
