//! What several stages share.

use std::sync::Arc;

use imgproc_cpu::primitives::table_cache::get_tables;

use crate::math::scale_space::ScaleSpace;
use crate::math::table::build_table;

/// The cached constant table of `scale_space`.
pub fn get_table(scale_space: &ScaleSpace) -> Arc<Vec<u32>> {
    get_tables(*scale_space, || {
        let table = build_table(scale_space);
        let byte_count = size_of_val(table.as_slice());
        (table, byte_count)
    })
}

/// The number of values in one integral image.
pub fn get_integral_len(scale_space: &ScaleSpace) -> usize {
    (scale_space.height + 1) * scale_space.pitch
}
