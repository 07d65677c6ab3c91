use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::extension::has_kernels;
use burn_imgproc::stream::{FramePool, Replay, ReplayOptions};
use burn_imgproc::{Frames, Preprocess};
use burn_imgproc_models::Prediction;
use clap::Args;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use serde::Serialize;

use super::listing::{FileResult, Listing, Source};
use super::model::ModelOption;
use super::streaming::{should_fold_norms, upload_frame};
use crate::console::escape_control_characters;
use crate::dispatch::{Worker, dispatch_jobs};
use crate::files::{find_images, read_file_frames};
use crate::settings::Settings;

/// The number of images in one forward pass. ResNet-50 needs about 15 MB for each.
const BATCH_SIZE: usize = 32;

/// A recording costs four forward passes, so a shorter run does without it.
const MIN_REPLAYED_BATCH_COUNT: usize = 16;

/// An upload takes a small part of the time to decode its image, so few slots serve all threads.
const SLOT_COUNT: usize = 4;

#[derive(Args)]
pub struct Arguments {
    /// Image files, or directories to search recursively
    #[arg(required = true, value_name = "IMAGE")]
    images: Vec<PathBuf>,
    #[command(flatten)]
    model: ModelOption,
    /// Number of top classes to print for each image (top-k)
    #[arg(long, value_name = "K", default_value = "5")]
    top: NonZeroUsize,
    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

/// The preprocessed input `[1, 3, H, W]` for each page of a file.
type PreparedFile = Result<Vec<Tensor<4>>>;

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    source: Source,
    top: Vec<Prediction<'a>>,
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let paths: Vec<_> = self.images.iter().flat_map(|path| find_images(path)).collect();
        ensure!(!paths.is_empty(), "there are no images in {}", self.images[0].display());
        let (devices, dtype) = (settings.devices(), settings.dtype().unwrap_or(DType::F32));
        let batch_size = BATCH_SIZE.min(paths.len().div_ceil(devices.len()));
        let batches: Vec<Vec<_>> = paths.chunks(batch_size).map(Into::into).collect();
        let (mut listing, batch_count) = (Listing::new(paths.len(), self.json), batches.len());
        dispatch_jobs(
            devices,
            batch_count,
            move |worker| self.classify_batches(&worker, &batches, dtype),
            |files| files.into_iter().try_for_each(|file| listing.print_file(file)),
        )?;
        listing.finish("classified")
    }

    fn classify_batches(
        &self,
        worker: &Worker<Vec<FileResult>>,
        batches: &[Vec<PathBuf>],
        dtype: DType,
    ) -> Result<()> {
        let device = &worker.device;
        let mut classifier = self.model.load_classifier(dtype, device)?;
        if should_fold_norms(dtype, device, worker.is_local) {
            classifier.network = classifier.network.folded(dtype);
        }
        let pool = (worker.is_local && has_kernels(device))
            .then(|| FramePool::new(SLOT_COUNT, device))
            .transpose()?;
        let (pool, preprocess) = (pool.as_ref(), &classifier.preprocess);
        let options = ReplayOptions { capacity: 1, ..Default::default() };
        let mut replay =
            Replay::with_options(options, |images| classifier.compute_probabilities(images));
        // The recording precedes the decoding threads, whose uploads would interrupt it.
        let mut recorded_shape = None;
        if worker.can_record && batches.len() >= MIN_REPLAYED_BATCH_COUNT {
            let image = preprocess.try_forward(Frames::upload([([0; 3], [1, 1])], device)?)?.images;
            let images = image.repeat_dim(0, BATCH_SIZE);
            recorded_shape = Some(images.dims());
            replay.run(images);
        }

        // A thread that waits for an unresponsive server must not be one that the other devices need.
        let threads = ThreadPoolBuilder::new().build()?;
        let prepare_batch = |index: usize| -> Vec<_> {
            threads.install(|| {
                batches[index]
                    .par_iter()
                    .map(|path| prepare_file(path, preprocess, pool, device))
                    .collect()
            })
        };
        worker.run_jobs(prepare_batch, |index, files| {
            let images: Vec<_> = files.iter().flatten().flatten().cloned().collect();
            let mut predictions = Vec::new();
            // With stacks, there are more images than files.
            for images in images.chunks(BATCH_SIZE).map(|images| Tensor::cat(images.to_vec(), 0)) {
                let probabilities = match recorded_shape == Some(images.dims()) {
                    true => replay.run(images),
                    false => classifier.compute_probabilities(images),
                };
                predictions.extend(classifier.read_top(probabilities, self.top.get())?);
            }
            let mut predictions = predictions.into_iter();
            let format_file = |(path, pages): (&PathBuf, PreparedFile)| {
                let entries = Source::list_pages(path, pages?.len()).zip(&mut predictions);
                entries.map(|(source, top)| Entry { source, top }.format(self.json)).collect()
            };
            Ok(batches[index].iter().zip(files).map(format_file).collect())
        })
    }
}

/// Each file is preprocessed as soon as it is decoded, so a thread holds only one at full resolution.
fn prepare_file(
    path: &Path,
    preprocess: &Preprocess,
    pool: Option<&FramePool>,
    device: &Device,
) -> PreparedFile {
    let prepare_frame = |frame| {
        let frames = match pool {
            Some(pool) => upload_frame(&frame, pool),
            None => Frames::upload([frame], device),
        };
        let batch = frames.and_then(|frames| preprocess.try_forward(frames));
        Ok(batch.with_context(|| format!("cannot preprocess {}", path.display()))?.images)
    };
    read_file_frames(path)?.into_iter().map(prepare_frame).collect()
}

impl Entry<'_> {
    fn format(&self, is_json: bool) -> Result<String> {
        if is_json {
            return Ok(serde_json::to_string(self)?);
        }
        let lines = self.top.iter().map(|Prediction { label, probability, .. }| {
            format!("  {:5.1}%  {}\n", 100.0 * probability, escape_control_characters(label))
        });
        Ok(self.source.format_heading() + &lines.collect::<String>())
    }
}
