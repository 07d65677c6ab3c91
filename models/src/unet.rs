//! A small U-Net, which holds resizes and an opening as ordinary layers.

use std::path::Path;

use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::{Initializer, PaddingConfig2d};
use burn::prelude::*;
use burn::store::{FloatCastAdapter, ModuleSnapshot, SafetensorsStore};
use burn::tensor::activation::relu;
use burn::tensor::{DType, FloatDType, IntDType};
use burn_imgproc::prelude::*;

use crate::error::Error;

/// The number of 2× downsampling steps. Image sides must be multiples of 2 to this power.
const DOWNSAMPLE_COUNT: usize = 2;

/// A U-Net for semantic segmentation of RGB images.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc_models::UNet;
///
/// # let device = Device::flex();
/// let images = Tensor::zeros([2, 3, 32, 48], &device);
/// let labels = UNet::new(3, 4, &device).segment(images, [128, 192]);
/// assert_eq!(labels.dims(), [2, 1, 128, 192]);
/// ```
#[derive(Module, Debug)]
pub struct UNet {
    encoder: Vec<Conv2d>,
    decoder: Vec<Conv2d>,
    head: Conv2d,
    downsample: Resize,
    upsample: Resize,
    opening: Morph,
}

impl UNet {
    /// Creates a network with random weights, `class_count` outputs and `width` channels at full
    /// resolution.
    pub fn new(class_count: usize, width: usize, device: &Device) -> Self {
        let create_conv = |channels, kernel_size| {
            Conv2dConfig::new(channels, [kernel_size; 2])
                .with_padding(PaddingConfig2d::Same)
                .with_initializer(Initializer::KaimingUniform {
                    gain: 2f64.sqrt(),
                    fan_out_only: false,
                })
                .init(device)
        };
        let get_input_channels = |level: usize| if level == 0 { 3 } else { width << (level - 1) };
        Self {
            encoder: (0..=DOWNSAMPLE_COUNT)
                .map(|level| create_conv([get_input_channels(level), width << level], 3))
                .collect(),
            decoder: (0..DOWNSAMPLE_COUNT)
                .map(|level| create_conv([(3 * width) << level, width << level], 3))
                .collect(),
            head: create_conv([width, class_count], 1),
            downsample: Resize::scale(0.5).antialias(false),
            upsample: Resize::scale(2.0),
            opening: Morph::new(Operation::Open, Element::rect([3, 3])),
        }
    }

    /// Computes the logits `[N, class_count, H, W]` of `images` `[N, 3, H, W]`. `H` and `W` must be
    /// multiples of 4.
    pub fn forward(&self, images: Tensor<4>) -> Tensor<4> {
        self.forward_with(images, Resize::forward)
    }

    /// Like [`Self::forward`], but calls `resize` for each resize layer, to compare implementations.
    pub fn forward_with(
        &self,
        images: Tensor<4>,
        resize: impl Fn(&Resize, Tensor<4>) -> Tensor<4>,
    ) -> Tensor<4> {
        let (mut features, mut skips) = (relu(self.encoder[0].forward(images)), Vec::new());
        for conv in &self.encoder[1..] {
            skips.push(features.clone());
            features = relu(conv.forward(resize(&self.downsample, features)));
        }
        for (conv, skip) in self.decoder.iter().zip(skips).rev() {
            // Concatenates in the channels-last layout, which convolutions produce and require.
            let parts =
                [resize(&self.upsample, features), skip].map(|part| part.permute([0, 2, 3, 1]));
            features = relu(conv.forward(Tensor::cat(parts.into(), 3).permute([0, 3, 1, 2])));
        }
        self.head.forward(features)
    }

    /// Labels `[N, 1, H, W]` at the output size of `resize`. They are i32, unless `resize` is a
    /// [`ResizeArgmax`] with another `dtype`. A 3 × 3 opening gives small regions the lowest label
    /// around them, and class 0 is the background.
    pub fn segment(&self, images: Tensor<4>, resize: impl Into<ResizeArgmax>) -> Tensor<4, Int> {
        let labels = self.forward(images).resize_argmax(resize);
        match labels.dtype() {
            DType::U8 => self.opening.forward(labels),
            _ => self.opening.forward(labels.cast(FloatDType::F32)).cast(IntDType::I32),
        }
    }

    /// Writes the weights to `path` as safetensors, overwriting an existing file.
    ///
    /// # Errors
    ///
    /// The file cannot be written.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let mut store = SafetensorsStore::from_file(path).overwrite(true);
        self.save_into(&mut store).map_err(|error| Error::file(path, error))
    }

    /// Loads the weights from the safetensors file at `path`, for input of `dtype`.
    ///
    /// # Errors
    ///
    /// The file is missing or corrupt, or a tensor is missing or has another shape.
    pub fn load(mut self, path: &Path, dtype: DType) -> Result<Self, Error> {
        let mut store =
            SafetensorsStore::from_file(path).with_from_adapter(FloatCastAdapter::to(dtype));
        self.load_from(&mut store).map_err(|error| Error::file(path, error))?;
        Ok(self)
    }
}
