//! Decoding, non-maximum suppression and instance masks.

mod lines;
mod nms;
mod paste;
mod scores;

pub use nms::{NmsInputs, suppress_boxes};
pub use paste::{PasteInputs, paste_masks};
