//! The input of kernel selection.

use imgproc_plan::Layout;
use imgproc_plan::ops::morph::{MorphPlan, Pass};

use super::epilogue::Epilogue;

/// One pass of a plan, on an input of a known layout.
#[derive(Clone, Copy, Debug)]
pub struct PassProblem<'a> {
    /// The source of the pixel type, the border and the forced method.
    pub plan: &'a MorphPlan,
    pub pass: &'a Pass,
    /// The layout of the input.
    pub layout: &'a Layout,
    /// The size of one stored value.
    pub value_bytes: usize,
    pub epilogue: Epilogue,
    /// The size in bits of an input value, if the kernel compares those values to get its pixels.
    pub compared_bit_count: Option<usize>,
}

impl PassProblem<'_> {
    /// The number of columns from one pixel to the next.
    ///
    /// It is 1 unless the kernel treats interleaved channels as columns. That keeps loads and stores
    /// contiguous, but widens the window, so it applies to at most `max_channel_count` channels.
    pub fn select_pixel_stride(&self, max_channel_count: usize) -> usize {
        let channel_count = self.layout.channels.len;
        let has_dense_rows = self.layout.has_dense_rows()
            && !matches!(self.epilogue, Epilogue::SubtractOperand { has_dense_rows: false, .. });
        if has_dense_rows && channel_count <= max_channel_count { channel_count } else { 1 }
    }
}

/// `layout` as the single-channel images that a kernel with `pixel_stride` processes.
pub fn to_kernel_layout(layout: &Layout, pixel_stride: usize) -> Layout {
    if pixel_stride > 1 { layout.to_flat_rows() } else { layout.to_planar() }
}
