use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use burn::tensor::DType;
use burn_imgproc::LevelSetOptions;
use burn_imgproc::prelude::*;
use clap::{ArgAction, Args};
use indicatif::ProgressBar;
use ndarray::{Array3, ArrayView3};

use crate::console::print_message;
use crate::draw::draw_slices;
use crate::files::{DeviceArray, OutputFile, Volume, download_tensor, resolve_output_path};
use crate::number::format_number;
use crate::settings::Settings;

#[derive(Args)]
#[command(allow_negative_numbers = true, args_override_self = true)]
pub struct Arguments {
    /// A NIfTI volume (.nii, .nii.gz, .hdr), a TIFF stack, an image, or a tensor [H, W] or [D, H, W]
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// A NIfTI or .safetensors file for the level-set function, or an image file for the mask
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Write a binary u8 mask of 0 and 1 instead of the level-set function
    #[arg(short, long)]
    binarize: bool,
    /// Gaussian smoothing sigma, in millimeters, or in pixels if the file is not NIfTI
    #[arg(short = 's', long, value_name = "SIGMA", default_value_t = LevelSetOptions::default().sigma)]
    filter_sigma: f64,
    /// Time step of each iteration
    #[arg(short, long, default_value_t = LevelSetOptions::default().delta)]
    delta: f64,
    /// Clamp the level-set function to the range from -T to T
    #[arg(short = 't', long, value_name = "T", default_value_t = LevelSetOptions::default().threshold)]
    levelset_threshold: f64,
    /// Maximum number of iterations
    #[arg(short = 'n', long, value_name = "N", default_value_t = LevelSetOptions::default().iterations)]
    iterations: usize,
    /// Run all iterations, without stopping at convergence
    #[arg(short, long)]
    force_iterations: bool,
    /// Scale factor for the radius of the initial sphere
    #[arg(long, value_name = "FACTOR", default_value_t = LevelSetOptions::default().sphere_scale)]
    scale_initial_sphere: f64,
    /// Image file for a preview of the contour on three orthogonal slices
    #[arg(long, value_name = "FILE")]
    preview: Option<PathBuf>,
    /// Print the iteration count and the foreground and background means
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,
    /// Any level above 0 is the same as --verbose
    #[arg(long, value_name = "LEVEL", default_value_t = 0)]
    verbose_level: u32,
    /// Number of CPU threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        if let Some(threads) = self.threads {
            let threads = threads.min(std::thread::available_parallelism()?);
            rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
        }
        let output = OutputFile::for_array(&self.output)?;
        let preview = self.open_preview()?;
        let (input, device) = (Volume::read(&self.input)?, settings.open_device()?);
        input.validate_output(&output)?;
        let dtype = settings.dtype().unwrap_or(DType::F32);
        let DeviceArray::Float(voxels) = input.to_array()?.upload(Some(dtype), &device)? else {
            unreachable!("`dtype` is a float type");
        };

        let progress = ProgressBar::new(self.iterations as u64);
        let level_set = LevelSet { options: self.build_options(input.spacing) };
        let result =
            level_set.try_with_progress(voxels, |count| progress.set_position(count as u64));
        progress.finish_and_clear();
        let result = result.with_context(|| {
            let [z, y, x] = input.spacing.map(format_number);
            format!("cannot segment {}, with a spacing of {x}x{y}x{z}", self.input.display())
        })?;
        ensure!(
            !result.is_degenerate().try_into_scalar::<bool>()?,
            "cannot segment {}: it is blank, or has an empty foreground or background; \
             change --scale-initial-sphere or reduce --filter-sigma ({})",
            self.input.display(),
            self.filter_sigma
        );
        if self.verbose > 0 || self.verbose_level > 0 {
            let iterations: i32 = result.iterations.try_into_scalar()?;
            let inside = format_number(result.inside.try_into_scalar()?);
            let outside = format_number(result.outside.try_into_scalar()?);
            print_message(format_args!(
                "{iterations} iterations; the mean is {inside} inside and {outside} outside"
            ));
        }

        let writes_mask = self.binarize || output.is_image();
        let download_mask = || -> Result<Array3<u8>> {
            let values = download_tensor(result.mask)?.iter::<bool>().map(u8::from).collect();
            Ok(Array3::from_shape_vec(input.voxels.dim(), values)?)
        };
        let mask = (writes_mask || preview.is_some()).then(download_mask).transpose()?;
        // Both files are complete before either replaces its destination.
        let staged_preview = (preview.zip(mask.as_ref()))
            .map(|(preview, mask)| preview.stage_drawing(draw_slices(&input, mask.view())))
            .transpose()?;
        match mask.filter(|_| writes_mask) {
            Some(mask) => input.write_result(mask.view(), &output)?,
            None => {
                let phi = download_tensor(result.phi)?;
                let phi = ArrayView3::from_shape(input.voxels.dim(), phi.as_slice::<f32>()?)?;
                input.write_result(phi, &output)?;
            }
        }
        staged_preview.map_or(Ok(()), |preview| preview.commit())
    }

    fn open_preview(&self) -> Result<Option<OutputFile<'_>>> {
        let Some(path) = &self.preview else { return Ok(None) };
        let resolved_path = Some(resolve_output_path(path)?);
        let output_path = Some(resolve_output_path(&self.output)?);
        for (name, other_path) in [("IN", self.input.canonicalize().ok()), ("OUT", output_path)] {
            ensure!(resolved_path != other_path, "--preview and {name} are the same file");
        }
        OutputFile::for_image(path).map(Some)
    }

    fn build_options(&self, spacing: [f64; 3]) -> LevelSetOptions {
        LevelSetOptions {
            spacing: spacing.into(),
            sigma: self.filter_sigma,
            delta: self.delta,
            threshold: self.levelset_threshold,
            iterations: self.iterations,
            force_iterations: self.force_iterations,
            sphere_scale: self.scale_initial_sphere,
        }
    }
}
