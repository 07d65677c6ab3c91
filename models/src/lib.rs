//! Networks that use `burn-imgproc`: pretrained ResNets, DETR and a small U-Net.
//!
//! ```no_run
//! use burn::prelude::*;
//! use burn::tensor::DType;
//! use burn_imgproc::Frames;
//! use burn_imgproc_models::Classifier;
//!
//! # let (device, pixels) = (Device::default(), vec![0; 480 * 640 * 3]);
//! let classifier = Classifier::load("timm/resnet18.a1_in1k", DType::F32, &device)?;
//! let frames = Frames::upload([(pixels, [480, 640])], &device)?;
//! let images = classifier.preprocess.forward(frames).images;
//! println!("{}", classifier.top(images, 1)?[0][0].label);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Cargo features
//!
//! - `hub` (default): [`Classifier::load`] and [`Detector::load`] download models by name from the
//!   Hugging Face Hub. Without it, models load only from directories.

mod classifier;
mod detr;
mod error;
mod files;
#[cfg(feature = "hub")]
mod hub;
mod locate;
mod resnet;
pub mod shapes;
mod timm_config;
mod unet;
mod weights;

pub use classifier::{Classifier, Prediction};
pub use detr::{DetectedObject, Detector, Detr};
pub use error::Error;
pub use files::read_text;
pub use locate::Location;
pub use resnet::{Depth, ResNet};
pub use unet::UNet;
