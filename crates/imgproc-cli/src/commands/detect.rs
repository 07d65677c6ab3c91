use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use burn::tensor::DType;
use burn_imgproc::stream::{FramePool, Replay, ReplayOptions};
use burn_imgproc_models::{DetectedObject, Detector};
use clap::Args;
use image::RgbImage;
use serde::Serialize;

use super::listing::{FileResult, Listing, Source};
use super::streaming::{should_fold_norms, upload_frame};
use crate::console::escape_control_characters;
use crate::dispatch::{Worker, dispatch_jobs};
use crate::draw::draw_objects;
use crate::files::{Frame, Image, Metadata, OutputFile, OutputPaths, find_images, read_image};
use crate::settings::Settings;

/// A recording costs four forward passes and keeps their memory, so only a frequent size gets one.
const REPLAY_OPTIONS: ReplayOptions = ReplayOptions { capacity: 2, direct_run_count: 8 };

#[derive(Args)]
pub struct Arguments {
    /// Image files, or directories to search recursively
    #[arg(required = true, value_name = "IMAGE")]
    images: Vec<PathBuf>,
    /// A DETR with a ResNet-50: its name on the Hugging Face Hub, or a local directory
    #[arg(long, value_name = "NAME|DIR", default_value = "facebook/detr-resnet-50")]
    model: String,
    /// Keep the objects whose score is greater than T, from 0 to 1
    #[arg(long, value_name = "T", default_value = "0.5", value_parser = parse_threshold)]
    threshold: f32,
    /// Print one JSON array
    #[arg(long)]
    json: bool,
    /// Draw the labelled boxes into this image file, or for several images into this directory
    #[arg(long, value_name = "OUT")]
    output: Option<PathBuf>,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    source: Source,
    objects: Vec<DetectedObject<'a>>,
}

fn parse_threshold(text: &str) -> Result<f32, &'static str> {
    let threshold = text.parse().ok().filter(|threshold| (0.0..=1.0).contains(threshold));
    threshold.ok_or("expected a number from 0 to 1, such as 0.9")
}

/// A decoded file, and the file for its drawing.
struct DecodedFile<'a> {
    frames: Vec<Frame>,
    stack_shape: Vec<usize>,
    metadata: Metadata,
    output: Option<OutputFile<'a>>,
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let inputs: Vec<_> = (self.images.iter())
            .flat_map(|root| find_images(root).into_iter().map(move |path| (root.as_path(), path)))
            .collect();
        ensure!(!inputs.is_empty(), "there are no images in {}", self.images[0].display());
        let outputs =
            self.output.as_ref().map(|path| OutputPaths::new(path, &inputs)).transpose()?;
        let paths: Vec<_> = inputs.into_iter().map(|(_, path)| path).collect();
        let (mut listing, dtype) =
            (Listing::new(paths.len(), self.json), settings.dtype().unwrap_or(DType::F32));
        dispatch_jobs(
            settings.devices(),
            paths.len(),
            move |worker| self.detect_in_files(&worker, &paths, outputs.as_ref(), dtype),
            |file| listing.print_file(file),
        )?;
        listing.finish("processed")
    }

    /// Runs the network on each page alone, so that no result depends on the padding of a batch.
    fn detect_in_files(
        &self,
        worker: &Worker<FileResult>,
        paths: &[PathBuf],
        outputs: Option<&OutputPaths>,
        dtype: DType,
    ) -> Result<()> {
        let mut detector = Detector::load(&self.model, dtype, &worker.device)?;
        if should_fold_norms(dtype, &worker.device, worker.is_local) {
            detector.network = detector.network.folded(dtype);
        }
        let pool = FramePool::new(2, &worker.device)?;
        let capacity = if worker.can_record { REPLAY_OPTIONS.capacity } else { 0 };
        let mut replay =
            Replay::with_options(ReplayOptions { capacity, ..REPLAY_OPTIONS }, |frames| {
                detector.compute_table(frames, self.threshold)
            });
        let decode = |index: usize| {
            let output_path = outputs.map(|outputs| outputs.prepare_path(index)).transpose()?;
            DecodedFile::read(&paths[index], output_path)
        };
        worker.run_jobs(decode, |index, file| {
            let (path, mut entries) = (&paths[index], Vec::new());
            let file = match file {
                Ok(file) => file,
                Err(error) => return Ok(Err(error)),
            };
            for (source, frame) in Source::list_pages(path, file.frames.len()).zip(&file.frames) {
                let objects = match upload_frame(frame, &pool).and_then(|frames| replay.run(frames))
                {
                    Ok(table) => detector.read_objects(table, &[frame.1]),
                    Err(error) => Err(error.into()),
                };
                match objects.with_context(|| format!("cannot use {}", path.display())) {
                    Ok(objects) => entries.push(Entry { source, objects: objects.concat() }),
                    // If the device has failed, that ends this worker, and not only this file.
                    Err(error) => return Ok(worker.device.sync().map(|()| Err(error))?),
                }
            }
            let lines = entries.iter().map(|entry| entry.format(self.json));
            Ok(file.write_drawing(&entries).and_then(|()| lines.collect()))
        })
    }
}

impl<'a> DecodedFile<'a> {
    fn read(path: &Path, output_path: Option<&'a Path>) -> Result<Self> {
        let output = output_path.map(OutputFile::for_image).transpose()?;
        let image = read_image(path)?;
        let (stack_shape, metadata) = (image.stack_shape().to_vec(), image.metadata.clone());
        if let Some(output) = &output {
            output.validate_output(&stack_shape, image.size(), &metadata)?;
        }
        let frames =
            image.into_frames().with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Self { frames, stack_shape, metadata, output })
    }

    fn write_drawing(self, entries: &[Entry]) -> Result<()> {
        let Some(output) = self.output else { return Ok(()) };
        let draw_page = |((pixels, [height, width]), entry): (Frame, &Entry)| {
            let page = RgbImage::from_raw(width as u32, height as u32, pixels);
            draw_objects(page.expect("a frame is RGB"), &entry.objects)
        };
        let pages: Vec<_> = self.frames.into_iter().zip(entries).map(draw_page).collect();
        let image =
            Image { metadata: self.metadata, ..Image::from_rgb_pages(&pages, &self.stack_shape)? };
        output.stage_image(image)?.commit()
    }
}

impl Entry<'_> {
    fn format(&self, is_json: bool) -> Result<String> {
        if is_json {
            return Ok(serde_json::to_string(self)?);
        }
        let lines = self.objects.iter().map(|object| {
            let [x, y, width, height] = object.bounds.map(|value| value.round() as i64);
            let (percent, label) = (100.0 * object.score, escape_control_characters(object.label));
            format!("  {percent:5.1}%  {label}: {width}x{height} at {x},{y}\n")
        });
        Ok(self.source.format_heading() + &lines.collect::<String>())
    }
}
