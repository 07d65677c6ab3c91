//! The plain data from which a kernel is selected.

use cubecl::prelude::*;
use imgproc_plan::ops::preprocess::Format;
use imgproc_plan::ops::resize::{Rounding, Step};

use crate::device::types::{F32, VECTOR_BYTES};
use crate::primitives::image::Image;

/// The maximum number of interleaved channels that kernels treat as one pixel. With more, the
/// channels of one pixel already fill a memory transaction.
pub const MAX_PIXEL_CHANNELS: usize = 4;

/// One step of a resize, with the formats of its input and output.
#[derive(Clone, Copy)]
pub struct ResizeProblem<'a> {
    pub step: &'a Step,
    pub input: InputFormat,
    pub output_elem: ElemType,
    /// The type of the images, to which `step.rounding` rounds.
    pub source_elem: ElemType,
}

impl ResizeProblem<'_> {
    /// The type to which the step rounds and clamps, or f32 if it does not.
    pub fn rounded_elem(&self) -> ElemType {
        if self.step.rounding == Rounding::Never { F32 } else { self.source_elem }
    }
}

/// The properties of an input that kernel selection depends on, apart from its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InputFormat {
    pub elem: ElemType,
    /// The number of interleaved channels, which is 1 for a planar layout.
    pub channel_count: usize,
    pub has_dense_rows: bool,
    /// Whether rows are dense, and each starts on a multiple of [`VECTOR_BYTES`].
    pub has_aligned_rows: bool,
    /// The pixel format, for frames whose pixels are contiguous.
    pub frame_format: Option<Format>,
}

impl InputFormat {
    pub fn new(image @ Image { tensor, layout }: &Image) -> Self {
        Self {
            elem: tensor.dtype,
            channel_count: layout.channels.len,
            has_dense_rows: layout.has_dense_rows(),
            has_aligned_rows: image.has_aligned_rows(VECTOR_BYTES / tensor.dtype.size()),
            frame_format: None,
        }
    }

    pub fn from_frames(frames: &Image, format: Format) -> Self {
        let (layout, pixel_bytes) = (&frames.layout, format.pixel_bytes());
        let is_contiguous = layout.columns.stride == pixel_bytes as isize
            && layout.channels.stride == isize::from(pixel_bytes > 1);
        Self { frame_format: is_contiguous.then_some(format), ..Self::new(frames) }
    }

    /// The distance between pixels, if their values are contiguous.
    pub fn pixel_stride(self) -> Option<usize> {
        let dense_stride = self.has_dense_pixels().then_some(self.channel_count);
        self.frame_format.map(Format::pixel_bytes).or(dense_stride)
    }

    /// Whether rows are dense, with at most [`MAX_PIXEL_CHANNELS`] interleaved channels.
    pub fn has_dense_pixels(self) -> bool {
        self.has_dense_rows && self.channel_count <= MAX_PIXEL_CHANNELS
    }
}

/// The output of one step.
#[derive(Clone, Copy)]
pub struct OutputSpec {
    pub size: [usize; 2],
    pub elem: ElemType,
    /// The value of out-of-bounds outputs.
    pub fill: f32,
}
