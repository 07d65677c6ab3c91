//! The backward pass of one erosion or dilation. It is deterministic and needs no atomics: each
//! input pixel gathers the gradients of the outputs whose argmax it is.
//!
//! `rect` does that for a rectangle in one launch, and `direct` for any element in two.

mod direct;
mod launch;
mod rect;

pub use launch::{morph_backward, supports_rect_backward};
