//! What a processor returns besides its pixel values.

use crate::ops::preprocess::options::{Canvas, PreprocessOptions};
use crate::ops::preprocess::placement::Placement;

/// A property of the outputs of a processor class. A string is the name of a tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Output {
    /// The pixel values are u8.
    Bytes,
    /// `pixel_mask`, if the config pads.
    PixelMask,
    /// `[N, 2]`: the size of each frame.
    FrameSizes(&'static str),
    /// `[N, 2]`: the size of each resized frame.
    ResizedSizes(&'static str),
    /// `[N, 2]`: the rows and columns of patches.
    GridSizes(&'static str),
    /// `[N, 2]`: one row and one column of tiles.
    SingleTiles(&'static str),
    /// `[N, 3]`: 1 for the time axis, then the rows and columns of patches.
    VideoGridSizes(&'static str),
    /// `[N, padded count]`: 1 for a patch of the frame, and 0 for padding.
    PatchMask(&'static str),
    /// `[N]`: the `merge_size` of the patches.
    MergeSizes(&'static str),
    /// `[N]`: a constant.
    Constant(&'static str, usize),
}

/// A parsed preprocessing config: its options, and a description of the processor's outputs.
#[derive(Clone, Debug, PartialEq)]
pub struct ProcessorConfig {
    /// The options that compute the processor's `pixel_values`.
    pub options: PreprocessOptions,
    outputs: &'static [Output],
}

/// An integer output of a processor that depends only on the sizes of the frames.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetadataTensor {
    /// Its name in `transformers`, such as `image_grid_thw`.
    pub name: &'static str,
    /// The shape, whose first axis is that of the frames.
    pub shape: Vec<usize>,
    /// The values in row-major order.
    pub values: Vec<i64>,
}

impl ProcessorConfig {
    pub(super) fn new(options: PreprocessOptions, outputs: &'static [Output]) -> Self {
        Self { options, outputs }
    }

    /// Whether the processor returns its pixel values as u8.
    pub fn has_u8_output(&self) -> bool {
        self.outputs.contains(&Output::Bytes)
    }

    /// Whether the outputs include a `pixel_mask`.
    pub fn has_pixel_mask(&self) -> bool {
        let pads = !matches!(self.options.canvas, Canvas::Exact | Canvas::Crop(_));
        pads && self.outputs.contains(&Output::PixelMask)
    }

    /// The processor's outputs other than `pixel_values` and `pixel_mask`, for the `placements` of a
    /// batch.
    pub fn compute_metadata(&self, placements: &[Placement]) -> Vec<MetadataTensor> {
        let patches = self.options.patches.unwrap_or_default();
        let padded_count = patches.padded_count.unwrap_or(0);
        let compute_tensor = |&output: &Output| {
            let (name, row_len) = match output {
                Output::Bytes | Output::PixelMask => return None,
                Output::FrameSizes(name)
                | Output::ResizedSizes(name)
                | Output::GridSizes(name)
                | Output::SingleTiles(name) => (name, Some(2)),
                Output::VideoGridSizes(name) => (name, Some(3)),
                Output::PatchMask(name) => (name, Some(padded_count)),
                Output::MergeSizes(name) | Output::Constant(name, _) => (name, None),
            };
            let compute_row = |Placement { frame_size, ratio, .. }: &Placement| {
                let size = [0, 1].map(|i| (frame_size[i] as f64 / ratio[i]).round() as usize);
                let [rows, columns] = size.map(|side| side / patches.size.max(1));
                match output {
                    Output::Bytes | Output::PixelMask => Vec::new(),
                    Output::FrameSizes(_) => frame_size.to_vec(),
                    Output::ResizedSizes(_) => size.to_vec(),
                    Output::GridSizes(_) => vec![rows, columns],
                    Output::SingleTiles(_) => vec![1, 1],
                    Output::VideoGridSizes(_) => vec![1, rows, columns],
                    Output::PatchMask(_) => {
                        (0..padded_count).map(|index| usize::from(index < rows * columns)).collect()
                    }
                    Output::MergeSizes(_) => vec![patches.merge_size],
                    Output::Constant(_, value) => vec![value],
                }
            };
            Some(MetadataTensor {
                name,
                shape: std::iter::once(placements.len()).chain(row_len).collect(),
                values: placements.iter().flat_map(compute_row).map(|value| value as i64).collect(),
            })
        };
        self.outputs.iter().filter_map(compute_tensor).collect()
    }
}
