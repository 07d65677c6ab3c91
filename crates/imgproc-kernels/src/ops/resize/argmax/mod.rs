//! The argmax over classes at each pixel of resized logits.

mod kernel;
mod launch;
mod tables;

pub use self::launch::{resize_argmax, resize_argmax_with_algorithm, resize_volume_argmax};
