//! ResNet as timm and torchvision build it, with the stride on the 3 × 3 convolution.

use std::path::Path;

use burn::module::Param;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::pool::{MaxPool2d, MaxPool2dConfig};
use burn::nn::{BatchNorm, BatchNormConfig, Linear, LinearConfig, PaddingConfig2d};
use burn::prelude::*;
use burn::store::{FloatCastAdapter, HalfPrecisionAdapter, ModuleAdapter, PyTorchToBurnAdapter};
use burn::tensor::DType;
use burn::tensor::activation::relu;
use burn::tensor::module::conv2d;
use burn::tensor::ops::ConvOptions;
use burn_imgproc::ReduceExt;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::weights::load_weights;

/// Regular expressions that map timm's tensor names to the field paths here, applied in order.
/// The backbone may be a field `backbone` of another network.
pub(crate) const KEY_REMAPPINGS: [(&str, &str); 10] = [
    (r"^(backbone\.)?conv1\.", "${1}stem.conv."),
    (r"^(backbone\.)?bn1\.", "${1}stem.norm."),
    (r"\.downsample\.0\.", ".shortcut.conv."),
    (r"\.downsample\.1\.", ".shortcut.norm."),
    (r"\.conv(\d)\.", ".step$1.conv."),
    (r"\.bn(\d)\.", ".step$1.norm."),
    (r"^(backbone\.)?layer1\.", "${1}stages.0."),
    (r"^(backbone\.)?layer2\.", "${1}stages.1."),
    (r"^(backbone\.)?layer3\.", "${1}stages.2."),
    (r"^(backbone\.)?layer4\.", "${1}stages.3."),
];

/// The ResNet architecture. It serializes as timm's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Depth {
    /// 18 layers, in basic blocks of two convolutions.
    ResNet18,
    /// 50 layers, in bottleneck blocks of three convolutions.
    ResNet50,
}

impl Depth {
    /// The number of residual blocks in each stage.
    pub(crate) fn block_counts(self) -> [usize; 4] {
        match self {
            Self::ResNet18 => [2, 2, 2, 2],
            Self::ResNet50 => [3, 4, 6, 3],
        }
    }
}

/// A residual network for classification.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc_models::{Depth, ResNet};
///
/// # let device = Device::flex();
/// let network = ResNet::new(Depth::ResNet18, 10, &device);
/// assert_eq!(network.forward(Tensor::zeros([1, 3, 64, 64], &device)).dims(), [1, 10]);
/// ```
#[derive(Module, Debug)]
pub struct ResNet {
    stem: ConvNorm,
    pool: MaxPool2d,
    stages: Vec<Vec<Block>>,
    fc: Linear,
}

impl ResNet {
    /// Creates a network with random weights and `class_count` outputs.
    pub fn new(depth: Depth, class_count: usize, device: &Device) -> Self {
        let expansion = match depth {
            Depth::ResNet18 => 1,
            Depth::ResNet50 => 4,
        };
        let mut channels = 64;
        let stages = depth.block_counts().into_iter().enumerate().map(|(stage, block_count)| {
            let width = 64 << stage;
            let create_block = |index| {
                let stride = if stage > 0 && index == 0 { 2 } else { 1 };
                let input_channels = std::mem::replace(&mut channels, width * expansion);
                Block::new([input_channels, width, channels], stride, device)
            };
            (0..block_count).map(create_block).collect()
        });
        Self {
            stem: ConvNorm::new([3, 64], 7, 2, device),
            pool: MaxPool2dConfig::new([3, 3])
                .with_strides([2, 2])
                .with_padding(PaddingConfig2d::Explicit(1, 1, 1, 1))
                .init(),
            stages: stages.collect(),
            fc: LinearConfig::new(channels, class_count).init(device),
        }
    }

    /// Loads the weights from timm's safetensors file at `path`, for input of `dtype` (f32 or f16).
    ///
    /// # Errors
    ///
    /// The file is missing or corrupt, or its tensor names or shapes differ from this network's.
    pub fn load_timm(mut self, path: &Path, dtype: DType) -> Result<Self, Error> {
        let adapter = PyTorchToBurnAdapter.chain(FloatCastAdapter::to(DType::F32));
        if dtype == DType::F16 {
            let adapter = adapter.chain(HalfPrecisionAdapter::new().without_module("Linear"));
            load_weights(&mut self, "ResNet", path, KEY_REMAPPINGS, adapter)?;
        } else {
            load_weights(&mut self, "ResNet", path, KEY_REMAPPINGS, adapter)?;
        }
        Ok(self)
    }

    /// The network without its classifier, and the channel count of its features.
    pub(crate) fn into_backbone(self) -> (Backbone, usize) {
        let Self { stem, pool, stages, fc } = self;
        (Backbone { stem, pool, stages }, fc.weight.lazy_shape()[0])
    }

    /// Computes the f32 logits `[N, class_count]` of normalized `images` `[N, 3, H, W]`.
    pub fn forward(&self, images: Tensor<4>) -> Tensor<2> {
        self.logits(self.features(images))
    }

    /// Computes the last stage's f32 feature map `[N, C, H / 32, W / 32]` of `images` `[N, 3, H, W]`.
    pub fn features(&self, images: Tensor<4>) -> Tensor<4> {
        compute_features(&self.stem, &self.pool, &self.stages, images)
    }

    /// Computes the logits `[N, class_count]` from the output of [`Self::features`].
    pub fn logits(&self, features: Tensor<4>) -> Tensor<2> {
        self.fc.forward(features.image_mean().squeeze_dims(&[2, 3]))
    }

    /// Computes the class activation map (CAM) `[N, 1, h, w]` of `features` `[N, C, h, w]`.
    ///
    /// `classes` `[N]` holds one class index for each image.
    #[doc(alias = "CAM")]
    pub fn activation_map(&self, features: Tensor<4>, classes: Tensor<1, Int>) -> Tensor<4> {
        let weights = self.fc.weight.val().select(1, classes).transpose();
        (features * weights.unsqueeze_dims(&[2, 3])).sum_dim(1)
    }

    /// Folds each batch normalization into its convolution, in `dtype`. The result is for inference only.
    ///
    /// For f16, enable Burn's `autotune`: its tensor-core convolutions accumulate in f32, while its
    /// direct convolution accumulates in f16.
    #[must_use]
    pub fn folded(self, dtype: DType) -> Self {
        let Self { stem, pool, stages, fc } = self;
        let Backbone { stem, pool, stages } = Backbone { stem, pool, stages }.folded(dtype);
        Self { stem, pool, stages, fc }
    }
}

/// The convolutional layers of a [`ResNet`]. That has them as its own fields, because their paths
/// are in stored weights.
#[derive(Module, Debug)]
pub(crate) struct Backbone {
    stem: ConvNorm,
    pool: MaxPool2d,
    stages: Vec<Vec<Block>>,
}

impl Backbone {
    /// The same as [`ResNet::folded`].
    pub fn folded(self, dtype: DType) -> Self {
        let fold_norm = |step: ConvNorm| step.fold_norm(dtype);
        let fold_block = |Block { step1, step2, step3, shortcut }| Block {
            step1: fold_norm(step1),
            step2: fold_norm(step2),
            step3: step3.map(fold_norm),
            shortcut: shortcut.map(fold_norm),
        };
        let stages =
            self.stages.into_iter().map(|stage| stage.into_iter().map(fold_block).collect());
        Self { stem: fold_norm(self.stem), stages: stages.collect(), ..self }
    }

    /// The same as [`ResNet::features`].
    pub fn forward(&self, images: Tensor<4>) -> Tensor<4> {
        compute_features(&self.stem, &self.pool, &self.stages, images)
    }
}

fn compute_features(
    stem: &ConvNorm,
    pool: &MaxPool2d,
    stages: &[Vec<Block>],
    images: Tensor<4>,
) -> Tensor<4> {
    let pooled = pool.forward(relu(stem.forward(images)));
    stages.iter().flatten().fold(pooled, |x, block| block.forward(x)).cast(DType::F32)
}

#[derive(Module, Debug)]
struct Block {
    step1: ConvNorm,
    step2: ConvNorm,
    step3: Option<ConvNorm>,
    shortcut: Option<ConvNorm>,
}

impl Block {
    /// Creates a basic block, or a bottleneck block if `width` is less than `output`. All three are
    /// channel counts.
    fn new([input, width, output]: [usize; 3], stride: usize, device: &Device) -> Self {
        let create_step =
            |channels, kernel_size, stride| ConvNorm::new(channels, kernel_size, stride, device);
        let shortcut =
            (stride != 1 || input != output).then(|| create_step([input, output], 1, stride));
        let (step1, step2) = match width < output {
            true => (create_step([input, width], 1, 1), create_step([width, width], 3, stride)),
            false => (create_step([input, width], 3, stride), create_step([width, width], 3, 1)),
        };
        Self {
            step1,
            step2,
            step3: (width < output).then(|| create_step([width, output], 1, 1)),
            shortcut,
        }
    }

    fn forward(&self, input: Tensor<4>) -> Tensor<4> {
        let remaining_steps = [&self.step2].into_iter().chain(&self.step3);
        let residual = remaining_steps
            .fold(self.step1.forward(input.clone()), |x, step| step.forward(relu(x)));
        relu(residual + self.shortcut.iter().fold(input, |x, shortcut| shortcut.forward(x)))
    }
}

#[derive(Module, Debug)]
struct ConvNorm {
    conv: Conv2d,
    /// `None` after it has been folded into the convolution.
    norm: Option<BatchNorm>,
}

impl ConvNorm {
    fn new(channels: [usize; 2], kernel_size: usize, stride: usize, device: &Device) -> Self {
        let conv =
            Conv2dConfig::new(channels, [kernel_size; 2]).with_stride([stride; 2]).with_bias(false);
        Self { conv: conv.init(device), norm: Some(BatchNormConfig::new(channels[1]).init(device)) }
    }

    /// Computes in f32 unless `norm` is folded. Burn's direct convolution would accumulate in f16,
    /// which reorders classes with close logits, and the running variances would underflow.
    fn forward(&self, input: Tensor<4>) -> Tensor<4> {
        let (dtype, Conv2d { weight, bias, stride, kernel_size, .. }) = (input.dtype(), &self.conv);
        let options = ConvOptions::new(*stride, kernel_size.map(|side| side / 2), [1; 2], 1);
        let Some(norm) = &self.norm else {
            return conv2d(input, weight.val(), bias.as_ref().map(Param::val), options);
        };
        let sums = conv2d(input.cast(DType::F32), weight.val().cast(DType::F32), None, options);
        norm.forward(sums).cast(dtype)
    }

    fn fold_norm(self, dtype: DType) -> Self {
        let Self { mut conv, norm } = self;
        let Some(norm) = norm else { return Self { conv, norm } };
        let gain = norm.gamma.val() / (norm.running_var.value() + norm.epsilon).sqrt();
        let bias = norm.beta.val() - norm.running_mean.value() * gain.clone();
        let weight = conv.weight.val().cast(DType::F32) * gain.unsqueeze_dims(&[1, 2, 3]);
        // Burn's GPU convolutions require channels-last weights, and copy other layouts on each call.
        let channels_last = weight.cast(dtype).permute([0, 2, 3, 1]);
        let weight =
            Tensor::<4>::from_data(channels_last.to_data(), (&channels_last.device(), dtype));
        conv.weight = Param::from_tensor(weight.permute([0, 3, 1, 2]));
        conv.bias = Some(Param::from_tensor(bias.cast(dtype)));
        Self { conv, norm: None }
    }
}
