//! The `--model` option of the commands that run a classifier.

use anyhow::Result;
use burn::tensor::{DType, Device};
use burn_imgproc_models::Classifier;
use clap::Args;

#[derive(Args)]
pub struct ModelOption {
    /// A timm ResNet-18 or ResNet-50: its name on the Hugging Face Hub, or a local directory
    #[arg(long, value_name = "NAME|DIR", default_value = "timm/resnet18.a1_in1k")]
    model: String,
}

impl ModelOption {
    pub fn load_classifier(&self, dtype: DType, device: &Device) -> Result<Classifier> {
        Ok(Classifier::load(&self.model, dtype, device)?)
    }
}
