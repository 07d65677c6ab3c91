//! The tables of the kernels that scan an element offset by offset.

use cubecl::server::Handle;
use imgproc_plan::Border;
use imgproc_plan::ops::morph::{Footprint, Pass};

use crate::device::TableUploader;
use crate::primitives::border::build_index_table;

/// For a pass of one stage, the source index of each row that a window covers, from the top of the
/// first window, and the same for columns.
pub fn upload_source_indices(
    uploader: &mut TableUploader,
    border: Border,
    pass: &Pass,
) -> [Handle; 2] {
    [0, 1].map(|axis| {
        let [before, after] = pass.halo()[axis];
        let start = pass.origin[axis] as isize - before as isize;
        let coordinates = (start..).take(before + pass.output_size[axis] + after);
        uploader.upload(&build_index_table(border, coordinates, pass.input_size[axis], 1))
    })
}

/// Each offset of `footprint` as `[y, x]` from the top left corner of its window.
pub fn iterate_window_offsets(footprint: &Footprint) -> impl Iterator<Item = [u32; 2]> {
    let anchor = footprint.halo().map(|[before, _]| before as isize);
    footprint.offsets().map(move |offset| [0, 1].map(|axis| (offset[axis] + anchor[axis]) as u32))
}
