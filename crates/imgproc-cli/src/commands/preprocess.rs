use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use burn::tensor::{DType, TensorData};
use burn_imgproc::{
    Batch, Frames, ImageKind, Placement, Preprocess, ProcessorConfig, TimmInputSize,
    read_pretrained_config,
};
use clap::Args;

use crate::files::{
    OUTPUT_TENSOR_NAME, OutputFile, concatenate_bytes, download_tensor, read_frames,
};
use crate::settings::Settings;

#[derive(Args)]
pub struct Arguments {
    /// Images, which can differ in size. Each page of a stack becomes one row of the batch
    #[arg(required = true, value_name = "IMAGE")]
    images: Vec<PathBuf>,
    /// A timm or transformers model: its directory, its name on the Hugging Face Hub, or its config file
    #[arg(long, value_name = "FILE|DIR|NAME")]
    config: PathBuf,
    /// Use timm's test_input_size and test_crop_pct
    #[arg(long)]
    test_size: bool,
    /// A .safetensors file for the pixel values, named `output`, and for the processor's other tensors
    #[arg(long, value_name = "OUT")]
    output: PathBuf,
}

/// The results for some of the frames, on the host.
struct ChunkOutput {
    pixel_values: TensorData,
    pixel_mask: Option<TensorData>,
    placements: Vec<Placement>,
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let output = OutputFile::for_tensors(&self.output)?;
        let input_size = if self.test_size { TimmInputSize::Test } else { TimmInputSize::Train };
        let config = read_pretrained_config(&self.config)
            .and_then(|json| ProcessorConfig::parse(&json, input_size))
            .with_context(|| format!("cannot use {}", self.config.display()))?;
        let default_dtype = if config.has_u8_output() { DType::U8 } else { DType::F32 };
        let dtype = settings.dtype().unwrap_or(default_dtype);
        let device = settings.open_device()?;

        // Padding depends on the sizes of all frames. Without it, only a few are in memory at once.
        let chunk_size = match config.options.depends_on_batch() {
            true => self.images.len(),
            false => 2 * rayon::current_num_threads(),
        };
        let (mut chunks, mut error_count) = (Vec::new(), 0);
        for paths in self.images.chunks(chunk_size) {
            let (frames, chunk_error_count) = read_frames(paths);
            error_count += chunk_error_count;
            if error_count == 0 {
                let frames = Frames::upload(frames.into_iter().flatten(), &device)?;
                chunks.push(process_frames(&config, frames, dtype)?);
            }
        }
        // A missing row would shift the index of every later row.
        ensure!(error_count == 0, "no output was written, because {error_count} inputs failed");

        let mut tensors = vec![(OUTPUT_TENSOR_NAME, concatenate_pixel_values(&chunks, dtype)?)];
        let mut placements = Vec::new();
        for chunk in chunks {
            tensors.extend(chunk.pixel_mask.map(|mask| ("pixel_mask", mask)));
            placements.extend(chunk.placements);
        }
        let metadata = config.compute_metadata(&placements).into_iter();
        tensors.extend(metadata.map(|t| (t.name, TensorData::new(t.values, t.shape))));
        output.write_tensors(&tensors)
    }
}

fn process_frames(config: &ProcessorConfig, frames: Frames, dtype: DType) -> Result<ChunkOutput> {
    let preprocess = Preprocess::from(config).dtype(dtype);
    let Some(layout) = config.options.patches else {
        return match dtype {
            DType::U8 => download_batch(config, preprocess.try_forward_u8(frames)?),
            _ => download_batch(config, preprocess.try_forward(frames)?),
        };
    };
    let batch = preprocess.try_forward_patches(frames)?;
    let pixel_values = match layout.padded_count {
        Some(_) => download_tensor(batch.patches)?,
        None => download_tensor(batch.patches.squeeze_dim::<2>(0))?,
    };
    Ok(ChunkOutput { pixel_values, pixel_mask: None, placements: batch.placements })
}

fn download_batch<K: ImageKind>(config: &ProcessorConfig, batch: Batch<K>) -> Result<ChunkOutput> {
    let pixel_mask = config.has_pixel_mask().then(|| batch.pixel_mask().try_into_data_as::<bool>());
    Ok(ChunkOutput {
        pixel_values: download_tensor(batch.images)?,
        pixel_mask: pixel_mask.transpose()?,
        placements: batch.placements,
    })
}

fn concatenate_pixel_values(chunks: &[ChunkOutput], dtype: DType) -> Result<TensorData> {
    let parts = chunks.iter().map(|chunk| &chunk.pixel_values);
    let mut shape = chunks[0].pixel_values.shape().to_vec();
    ensure!(
        parts.clone().all(|part| part.shape()[1..] == shape[1..]),
        "the resized images differ in size, and the config neither crops nor pads them"
    );
    shape[0] = parts.clone().map(|part| part.shape()[0]).sum();
    concatenate_bytes(parts.map(|part| part.as_bytes()), &shape, dtype)
}
