//! Outputs that are sequences of flattened patches.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The maximum `size` and `merge_size`, which keeps the length of a patch within 32 bits.
const MAX_PATCH_SIZE: usize = 4096;
/// A kernel unrolls the stores of all copies.
const MAX_TEMPORAL_SIZE: usize = 4;

/// How an image is split into flattened square patches for a vision transformer.
///
/// The default is the layout of a ViT's patch embedding: patches of 16 × 16 in raster order, each as
/// `[C, size, size]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[doc(alias = "patchify")]
pub struct PatchLayout {
    /// The side of a patch, from 1 to 4096.
    pub size: usize,
    /// The patches of each block of `merge_size` × `merge_size` are consecutive, as in Qwen2-VL.
    pub merge_size: usize,
    /// The number of consecutive copies of each channel, from 1 to 4: Qwen2-VL's
    /// `temporal_patch_size`.
    pub temporal_size: usize,
    /// Whether a patch is `[size, size, C]`, as in SigLIP 2.
    pub channels_last: bool,
    /// Pads each frame's patches to this count with the fill value. With `None`, the patches of all
    /// frames are concatenated.
    pub padded_count: Option<usize>,
}

impl Default for PatchLayout {
    fn default() -> Self {
        Self { size: 16, merge_size: 1, temporal_size: 1, channels_last: false, padded_count: None }
    }
}

impl PatchLayout {
    /// Rejects invalid fields, and an image of `image_size` that does not split into whole blocks.
    pub(super) fn validate_image_size(&self, image_size: [usize; 2]) -> Result<()> {
        for (argument, value, max) in [
            ("`patches.size`", self.size, MAX_PATCH_SIZE),
            ("`patches.merge_size`", self.merge_size, MAX_PATCH_SIZE),
            ("`patches.temporal_size`", self.temporal_size, MAX_TEMPORAL_SIZE),
            ("`patches.padded_count`", self.padded_count.unwrap_or(1), 1 << 24),
        ] {
            if !(1..=max).contains(&value) {
                return Err(Error::new(argument, value, format_args!("from 1 to {max}")));
            }
        }
        let (block_side, count) = (self.size * self.merge_size, self.get_patch_count(image_size));
        let allowed = match self.padded_count {
            _ if !image_size.iter().all(|side| side.is_multiple_of(block_side)) => {
                format!("a multiple of {block_side} on each side, for whole patches")
            }
            Some(padded_count) if count > padded_count => {
                format!("at most {padded_count} patches of side {}", self.size)
            }
            _ => return Ok(()),
        };
        Err(Error::new("the size of a resized frame", format_args!("{image_size:?}"), allowed))
    }

    /// The number of patches of an image, without padding.
    pub(super) fn get_patch_count(&self, [height, width]: [usize; 2]) -> usize {
        (height / self.size) * (width / self.size)
    }

    /// The number of values in a patch.
    pub(super) fn get_patch_len(&self, channel_count: usize) -> usize {
        channel_count * self.temporal_size * self.size * self.size
    }

    /// The height to which an image is extended with padding, so that it has every padded patch.
    pub(super) fn get_padded_height(&self, [height, width]: [usize; 2]) -> usize {
        let patches_per_block_row = width / self.size * self.merge_size;
        self.padded_count.map_or(height, |count| {
            count.div_ceil(patches_per_block_row) * self.merge_size * self.size
        })
    }

    /// The distance between the copies of channels in a patch.
    pub(super) fn get_channel_stride(&self) -> usize {
        if self.channels_last { 1 } else { self.size * self.size }
    }

    /// The offset of each row and of each column of an image. A pixel is at their sum.
    pub(super) fn compute_offsets(
        &self,
        size: [usize; 2],
        channel_count: usize,
    ) -> [Vec<usize>; 2] {
        let (side, merge) = (self.size, self.merge_size);
        let patch_len = self.get_patch_len(channel_count);
        let pixel_stride = if self.channels_last { channel_count * self.temporal_size } else { 1 };
        // For each axis, the strides of blocks, of patches in a block, and of pixels in a patch.
        let strides = [
            [size[1] / side * merge * patch_len, merge * patch_len, side * pixel_stride],
            [merge * merge * patch_len, patch_len, pixel_stride],
        ];
        [0, 1].map(|axis| {
            let [block_stride, patch_stride, stride] = strides[axis];
            let get_offset = |index: usize| {
                let patch = index / side;
                patch / merge * block_stride + patch % merge * patch_stride + index % side * stride
            };
            (0..size[axis]).map(get_offset).collect()
        })
    }
}
