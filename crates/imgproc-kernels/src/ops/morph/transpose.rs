//! Long rectangles on many interleaved channels, where a horizontal window would span too many
//! values. The horizontal pass runs on a `[H, W, C]` view of the `[C, H, W]` tensor, which copies
//! nothing. There each row of pixels is an image, and the window is vertical.

use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::morph::{Footprint, Pass, Stage};

use super::epilogue::EpilogueOperand;
use crate::primitives::image::Image;

/// The equivalent of `pass` on transposed images, if it is a horizontal line. Rows become images,
/// so the pass must use every row of its input and of `operand`.
pub fn transpose_pass(
    pass: &Pass,
    channel_count: usize,
    operand: Option<EpilogueOperand>,
) -> Option<Pass> {
    let ([row_halo, column_halo], height) = (pass.halo(), pass.output_size[0]);
    let uses_all_rows = pass.input_size[0] == height
        && operand.is_none_or(|operand| operand.image.layout.rows.len == height);
    (row_halo == [0; 2] && uses_all_rows).then(|| Pass {
        stages: vec![Stage {
            footprint: Footprint::rect([column_halo, row_halo]),
            ..pass.stages[0]
        }],
        input_size: [pass.input_size[1], channel_count],
        origin: [pass.origin[1], 0],
        output_size: [pass.output_size[1], channel_count],
    })
}

/// A `[.., H, W, C]` view of a `[.., C, H, W]` image.
pub fn to_channels_last(image: &Image) -> Image {
    rotate_last_axes(image, 1)
}

/// A `[.., C, H, W]` view of a `[.., H, W, C]` image.
pub fn to_channels_first(image: &Image) -> Image {
    rotate_last_axes(image, 2)
}

fn rotate_last_axes(Image { tensor, .. }: &Image, shift: usize) -> Image {
    let [shape, strides] = [tensor.shape().to_vec(), tensor.strides().to_vec()].map(|mut axes| {
        axes.last_chunk_mut::<3>().expect("the tensor has a channel axis").rotate_left(shift);
        axes
    });
    Image::new(TensorHandle::new(tensor.handle.clone(), shape, strides, tensor.dtype))
}
