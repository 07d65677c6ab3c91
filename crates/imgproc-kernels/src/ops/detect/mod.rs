//! Decoding, non-maximum suppression and instance masks.

mod candidates;
mod nms;
mod outputs;
mod paste;
mod scores;
mod select;
mod suppress;

pub use nms::{NmsInputs, suppress_boxes, suppress_boxes_with_schedule};
pub use paste::{PasteInputs, paste_masks};
pub use select::{NmsSchedule, get_scratch_word_count, select_nms_schedule};
