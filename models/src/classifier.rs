use burn::prelude::*;
use burn::tensor::DType;
use burn::tensor::activation::softmax;
use burn_imgproc::Preprocess;
use serde::Serialize;

use crate::error::Error;
use crate::files::{CONFIG_FILENAME, WEIGHTS_FILENAME};
use crate::resnet::ResNet;
use crate::timm_config::TimmConfig;
use crate::weights::{resolve_model_directory, validate_model_dtype};

/// A pretrained image classifier: the network, its preprocessing and its class labels.
#[derive(Clone, Debug)]
pub struct Classifier {
    /// Converts frames to the network's input.
    pub preprocess: Preprocess,
    /// The network.
    pub network: ResNet,
    /// The label of each class.
    pub labels: Vec<String>,
}

/// A predicted class of one image.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Prediction<'a> {
    /// The class index.
    pub class: usize,
    /// The class label.
    pub label: &'a str,
    /// The softmax probability.
    pub probability: f32,
}

impl Classifier {
    /// Loads a timm ResNet-18 or ResNet-50 for input of `dtype` (f32 or f16).
    ///
    /// `model` is a directory with `config.json` and `model.safetensors`. With the Cargo feature
    /// `hub`, it may also be a name on the Hugging Face Hub. A model in the Hub's default cache
    /// loads without network access.
    ///
    /// # Errors
    ///
    /// - `dtype` is not f32 or f16, or `device` does not support it.
    /// - A file is missing or corrupt, or its download fails.
    /// - The config describes an unsupported network or preprocessing step.
    pub fn load(model: &str, dtype: DType, device: &Device) -> Result<Self, Error> {
        validate_model_dtype(dtype, device)?;
        let directory =
            resolve_model_directory(model, &[], |path| TimmConfig::read(path).map(drop))?;
        let TimmConfig { depth, labels, preprocess } =
            TimmConfig::read(&directory.join(CONFIG_FILENAME))?;
        let network = ResNet::new(depth, labels.len(), device)
            .load_timm(&directory.join(WEIGHTS_FILENAME), dtype)?;
        Ok(Self { preprocess: preprocess.dtype(dtype), network, labels })
    }

    /// Returns the top-k predictions for each of the preprocessed `images` `[N, 3, H, W]`: the
    /// `count` most probable classes, in descending order. It synchronizes the device.
    ///
    /// # Errors
    ///
    /// The device fails, or the network's output is not finite.
    #[doc(alias = "topk", alias = "predict")]
    pub fn top(&self, images: Tensor<4>, count: usize) -> Result<Vec<Vec<Prediction<'_>>>, Error> {
        self.read_top(self.compute_probabilities(images), count)
    }

    /// The first half of [`top`](Self::top): the probabilities `[N, classes]`, on the device.
    pub fn compute_probabilities(&self, images: Tensor<4>) -> Tensor<2> {
        softmax(self.network.forward(images), 1)
    }

    /// The second half of [`top`](Self::top), which downloads `probabilities`.
    ///
    /// # Errors
    ///
    /// As for [`top`](Self::top).
    pub fn read_top(
        &self,
        probabilities: Tensor<2>,
        count: usize,
    ) -> Result<Vec<Vec<Prediction<'_>>>, Error> {
        let probabilities: Vec<f32> =
            probabilities.try_into_vec_as().map_err(|error| Error::Device(error.into()))?;
        if probabilities.iter().any(|probability| probability.is_nan()) {
            return Err(Error::Device("the network's output is not finite".into()));
        }
        let select_top_classes = |row: &[f32]| {
            let mut classes: Vec<_> = (self.labels.iter().zip(row).enumerate())
                .map(|(class, (label, &probability))| Prediction { class, label, probability })
                .collect();
            classes.sort_by(|a, b| b.probability.total_cmp(&a.probability));
            classes[..count.min(classes.len())].to_vec()
        };
        Ok(probabilities.chunks(self.labels.len()).map(select_top_classes).collect())
    }
}
