//! A pretrained DETR with its preprocessing and post-processing.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::{Frames, Nms, NmsOptions, Predictions, Preprocess, ScoreActivation};
use serde::Serialize;

use super::config::DetrConfig;
use super::network::Detr;
use crate::error::Error;
use crate::files::{CONFIG_FILENAME, PREPROCESSOR_FILENAME, WEIGHTS_FILENAME, read_text};
use crate::weights::{resolve_model_directory, validate_model_dtype};

/// A pretrained object detector: DETR, its preprocessing and its class labels.
#[derive(Clone, Debug)]
pub struct Detector {
    /// Converts frames to the network's input.
    pub preprocess: Preprocess,
    /// The network.
    pub network: Detr,
    /// The label of each class.
    pub labels: Vec<String>,
}

/// An object in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct DetectedObject<'a> {
    /// The class index.
    pub class: usize,
    /// The class label.
    pub label: &'a str,
    /// The softmax probability of the class.
    pub score: f32,
    /// The bounding box `[x, y, width, height]`, in the pixels of the frame. As in transformers, it
    /// is not clipped to the frame.
    #[serde(rename = "box")]
    pub bounds: [f32; 4],
}

impl Detector {
    /// Loads transformers' `DetrForObjectDetection` with a ResNet-50, such as
    /// `facebook/detr-resnet-50`. `dtype` (f32 or f16) is that of the input and of the backbone's
    /// activations.
    ///
    /// `model` is a directory with `config.json`, `preprocessor_config.json` and
    /// `model.safetensors`. With the Cargo feature `hub`, it may also be a name on the Hugging Face
    /// Hub.
    ///
    /// # Errors
    ///
    /// - `dtype` is not f32 or f16, or `device` does not support it.
    /// - A file is missing or corrupt, or its download fails.
    /// - A config describes an unsupported network or preprocessing step.
    pub fn load(model: &str, dtype: DType, device: &Device) -> Result<Self, Error> {
        validate_model_dtype(dtype, device)?;
        let directory = resolve_model_directory(model, &[PREPROCESSOR_FILENAME], |path| {
            DetrConfig::read(path).map(drop)
        })?;
        let config = DetrConfig::read(&directory.join(CONFIG_FILENAME))?;
        let path = directory.join(PREPROCESSOR_FILENAME);
        let preprocess = Preprocess::from_config(&read_text(&path)?)
            .map_err(|error| Error::file(&path, error))?;
        let network = Detr::load(&config, &directory.join(WEIGHTS_FILENAME), device)?;
        Ok(Self { preprocess: preprocess.dtype(dtype), network, labels: config.into_labels() })
    }

    /// Returns the objects of each frame whose score is greater than `threshold`, in descending
    /// order of score. It synchronizes the device.
    ///
    /// Frames of different shapes are padded to one size, which changes the results slightly, as it
    /// does in transformers.
    ///
    /// # Errors
    ///
    /// - `threshold` is NaN, or the preprocessing rejects a frame.
    /// - The device fails, or the network's output is not finite.
    pub fn detect(
        &self,
        frames: Frames,
        threshold: f32,
    ) -> Result<Vec<Vec<DetectedObject<'_>>>, Error> {
        let frame_sizes = frames.sizes();
        self.read_objects(self.compute_table(frames, threshold)?, &frame_sizes)
    }

    /// The first half of [`detect`](Self::detect), which stays on the device and can be replayed.
    ///
    /// # Errors
    ///
    /// `threshold` is NaN, or the preprocessing rejects `frames`.
    pub fn compute_table(&self, frames: Frames, threshold: f32) -> burn_imgproc::Result<Tensor<1>> {
        if threshold.is_nan() {
            return Err(burn_imgproc::Error::new("`threshold`", threshold, "a number"));
        }
        let batch = self.preprocess.try_forward(frames)?;
        let (boxes, logits) = self.network.forward(batch.images.clone(), batch.pixel_mask());
        let output_sum = boxes.clone().sum() + logits.clone().sum();
        let max_detections = boxes.dims()[1];
        // DETR predicts each object once, so nothing is suppressed.
        let nms = Nms::new(NmsOptions {
            iou_threshold: 1.0,
            score_threshold: Some(threshold),
            max_detections,
            ..Default::default()
        });
        let detections =
            nms.try_forward(Predictions::from_detr(boxes, logits, ScoreActivation::Softmax))?;
        let columns = [detections.scores, detections.classes.float().cast(DType::F32)];
        let [scores, classes] = columns.map(|column| column.unsqueeze_dim(2));
        let table = Tensor::cat(vec![detections.boxes, scores, classes], 2).flatten(0, 2);
        Ok(Tensor::cat(vec![table, output_sum], 0))
    }

    /// The second half of [`detect`](Self::detect), which downloads the `table` of frames with these
    /// sizes.
    ///
    /// # Errors
    ///
    /// The device fails, or the network's output is not finite.
    pub fn read_objects(
        &self,
        table: Tensor<1>,
        frame_sizes: &[[usize; 2]],
    ) -> Result<Vec<Vec<DetectedObject<'_>>>, Error> {
        let mut values: Vec<f32> =
            table.try_into_vec_as().map_err(|error| Error::Device(error.into()))?;
        if !values.pop().is_some_and(f32::is_finite) {
            return Err(Error::Device("the network's output is not finite".into()));
        }

        let rows = values.as_chunks().0;
        let tables = rows.chunks((rows.len() / frame_sizes.len().max(1)).max(1)).zip(frame_sizes);
        let objects = tables.map(|(rows, frame_size)| {
            let [height, width] = frame_size.map(|side| side as f32);
            let create_object = |&[left, top, right, bottom, score, class]: &[f32; 6]| {
                (class >= 0.0).then(|| DetectedObject {
                    class: class as usize,
                    label: self.labels.get(class as usize).map_or("", String::as_str),
                    score,
                    bounds: [
                        left * width,
                        top * height,
                        (right - left) * width,
                        (bottom - top) * height,
                    ],
                })
            };
            rows.iter().map_while(create_object).collect()
        });
        Ok(objects.collect())
    }
}
