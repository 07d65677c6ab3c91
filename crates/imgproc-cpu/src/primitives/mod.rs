//! Building blocks that the routines of several op families share.

pub mod image;
pub mod memory;
pub(crate) mod point;
pub(crate) mod reorder;
pub(crate) mod row_block;
pub(crate) mod runs;
pub mod sample;
pub mod storage;
pub mod table_cache;
pub mod tensor;
pub(crate) mod tiles;
pub(crate) mod transpose;
pub(crate) mod weighted_sum;
