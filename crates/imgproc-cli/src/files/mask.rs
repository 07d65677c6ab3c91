//! Arrays as binary masks: the input of `label` and `distance`, and structuring elements.

use std::path::Path;

use anyhow::{Result, ensure};
use burn::prelude::*;
use burn::tensor::{BoolStore, DType};

use super::array::{Array, DeviceArray, ImageLayout};
use super::data::convert_data;
use super::image::ColorModel;

impl Array {
    /// Reads the nonzero values as booleans. An image is converted to grayscale, and its transparent
    /// pixels are false.
    pub fn read_mask(path: &Path) -> Result<Self> {
        let mut mask = Self::read_converted(path, |image| image.mask_by_alpha()?.into_gray())?;
        mask.source_dtype = DType::Bool(BoolStore::Native);
        mask.data = convert_data(mask.data, mask.source_dtype)?;
        mask.metadata.invalidate_values();
        // The slices of a tensor are never the color channels of an output image.
        let stack_shape = if mask.slice_count() == 1 { &[] } else { mask.leading_shape() };
        let layout = ImageLayout { stack_shape: stack_shape.into(), color: ColorModel::Gray };
        mask.image_layout = Some(layout);
        Ok(mask)
    }

    /// Uploads the result of [`Self::read_mask`] as `[N, D, H, W]`.
    pub fn upload_mask(&self, device: &Device) -> Result<Tensor<4, Bool>> {
        let DeviceArray::Bool(mask) = self.upload_batch(None, device)? else {
            unreachable!("a mask has booleans");
        };
        Ok(mask)
    }

    /// Returns the `[D, H, W]` and the entries of a structuring element. A tensor's nonzero values are
    /// set. An image is thresholded at half of its maximum brightness, which tolerates lossy
    /// compression.
    pub fn to_element_mask(&self) -> Result<([usize; 3], Vec<bool>)> {
        let ([height, width], depth) = (self.size(), self.get_volume_layout().depth());
        let volume_count = self.slice_count() / self.channel_count() / depth;
        ensure!(volume_count == 1, "it has {volume_count} images or volumes; expected 1");
        let (values, size): (Vec<f32>, _) = (self.data.iter().collect(), [depth, height, width]);
        if self.image_layout.is_none() {
            return Ok((size, values.into_iter().map(|value| value != 0.0).collect()));
        }
        let mut brightnesses = Vec::new();
        for page in values.chunks(self.channel_count() * height * width) {
            let mut channels: Vec<_> = page.chunks(height * width).collect();
            let alpha = channels.pop_if(|_| self.has_alpha());
            brightnesses.extend((0..height * width).map(|index| {
                channels.iter().map(|channel| channel[index]).fold(0.0, f32::max)
                    * alpha.map_or(1.0, |alpha| alpha[index])
            }));
        }
        let threshold = brightnesses.iter().copied().fold(0.0, f32::max) / 2.0;
        Ok((size, brightnesses.into_iter().map(|brightness| brightness > threshold).collect()))
    }
}
