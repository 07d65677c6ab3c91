//! Top-k and sort along an axis: a [`SortPlan`], and the keys that order the values of any dtype.

mod key;
mod plan;

pub use key::*;
pub use plan::{MAX_SORT_LEN, SortOrder, SortPlan, ValueEncoding};
