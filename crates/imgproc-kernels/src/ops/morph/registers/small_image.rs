//! The work on the border that a small image can skip, where that border is a single value.

use imgproc_plan::Border;
use imgproc_plan::ops::morph::Pass;

/// With more rows than this for each halo row, skipping the halo saved less than its setup cost.
const MAX_ROWS_PER_HALO_ROW: usize = 8;

/// The rows of a single strip must fit the shared row table.
const MAX_SINGLE_STRIP_HEIGHT: usize = 64;

/// The height of a batch that is the whole image, and the number of values in a unit's window of
/// it. Both are as many as the registers hold.
const MAX_SINGLE_BATCH_HEIGHT: usize = 8;
const MAX_SINGLE_BATCH_VALUE_COUNT: usize = 160;

/// In longer rows the halo wastes few units, and selecting the fill segment would still take
/// registers.
const MAX_SEGMENTS_PER_HALO_SEGMENT: usize = 16;

/// Whether the image is a single strip, which starts at its first row and not in the halo above.
pub fn is_single_strip(pass: &Pass, border: Border) -> bool {
    let (height, [up, down]) = (pass.output_size[0], pass.halo()[0]);
    border == Border::Ignore
        && height == pass.input_size[0]
        && height <= MAX_SINGLE_STRIP_HEIGHT.min(MAX_ROWS_PER_HALO_ROW * (up + down))
}

/// The height of a batch that covers a whole single-strip image, if `window_width` allows one.
pub fn select_single_batch_height(pass: &Pass, window_width: usize) -> Option<usize> {
    let height = pass.output_size[0].next_power_of_two();
    (height <= MAX_SINGLE_BATCH_HEIGHT && height * window_width <= MAX_SINGLE_BATCH_VALUE_COUNT)
        .then_some(height)
}

/// Whether rows of `segment_count` segments are concatenated without their `halo` segments. With a
/// radius of 1, those segments have so little work that omitting them was up to 10% slower.
pub fn should_omit_halo(
    pass: &Pass,
    border: Border,
    segment_count: usize,
    halo: [usize; 2],
) -> bool {
    matches!(border, Border::Ignore | Border::Constant(_))
        && pass.output_size[1] == pass.input_size[1]
        && pass.radius()[1] > 1
        && segment_count <= MAX_SEGMENTS_PER_HALO_SEGMENT * (halo[0] + halo[1])
}
