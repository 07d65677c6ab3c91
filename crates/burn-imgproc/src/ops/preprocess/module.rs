//! The module that preprocesses a batch of frames.

use std::path::Path;
use std::sync::Arc;

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Float, Int, Tensor};
use imgproc_plan::ops::preprocess::{
    Align, Canvas, Fill, FramePadding, OutputChannels, PatchLayout, PreprocessOptions,
    PreprocessPlan, ProcessorConfig, SideLimit, SizeRule, VerticalFirstPlans,
};
use imgproc_plan::{Error, Result};
use serde::{Deserialize, Serialize};

use super::backend::PreprocessOps;
use super::batch::Batch;
use super::frames::Frames;
use super::patches::PatchBatch;
use super::pretrained::read_pretrained_config;
use crate::extension::{ImageKind, check_tensor, unwrap_or_panic};
use crate::ops::resize::Resize;

/// Converts 8-bit frames to a network's input in one launch: it resizes, crops or pads, orders the
/// channels, and computes `(intensity * scale - mean) / std`. It has no gradient.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let (wide, tall) = (vec![0; 360 * 640 * 3], vec![0; 400 * 300 * 3]);
/// let frames = Frames::upload([(wide, [360, 640]), (tall, [400, 300])], &device)?;
///
/// let batch = Preprocess::letterbox([320, 320]).forward(frames);
/// assert_eq!(batch.images.dims(), [2, 3, 320, 320]);
/// assert_eq!(batch.placements[0].to_source([160.0, 160.0]), [180.0, 320.0]);
/// # Ok::<(), burn_imgproc::Error>(())
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[doc(alias = "blobFromImages")]
pub struct Preprocess {
    /// All options except the dtype.
    #[module(skip)]
    pub options: PreprocessOptions,
    /// The dtype of the output: f32, f16 or bf16.
    #[module(skip)]
    pub dtype: DType,
}

impl Preprocess {
    /// Resizes, and scales intensities to 0..1 in f32.
    pub fn new(resize: impl Into<Resize>) -> Self {
        PreprocessOptions { resize: resize.into().options, ..Default::default() }.into()
    }

    /// The letterbox that YOLO models are trained with. See [`PreprocessOptions::letterbox`].
    pub fn letterbox(size: [usize; 2]) -> Self {
        PreprocessOptions::letterbox(size).into()
    }

    /// The input of PaddleOCR's text detector. See [`PreprocessOptions::paddle_detector`].
    #[doc(alias = "DetResizeForTest")]
    pub fn paddle_detector(limit: SideLimit) -> Self {
        PreprocessOptions::paddle_detector(limit).into()
    }

    /// The input of PaddleOCR's text recognizer, whose usual `size` is `[48, 320]`. See
    /// [`PreprocessOptions::paddle_recognizer`].
    #[doc(alias = "resize_norm_img")]
    pub fn paddle_recognizer(size: [usize; 2]) -> Self {
        PreprocessOptions::paddle_recognizer(size).into()
    }

    /// Loads the preprocessing of a timm or `transformers` model. `model` is a directory, a config file,
    /// or with the Cargo feature `hub` a name on the Hugging Face Hub.
    ///
    /// # Errors
    ///
    /// As for [`read_pretrained_config`] and [`from_config`](Self::from_config).
    #[doc(alias = "AutoImageProcessor")]
    pub fn from_pretrained(model: impl AsRef<Path>) -> Result<Self> {
        Self::from_config(&read_pretrained_config(model)?)
    }

    /// Parses the text of timm's `config.json` or Hugging Face's `preprocessor_config.json`.
    ///
    /// # Errors
    ///
    /// If `json` is neither, or has an unsupported processor or setting.
    ///
    /// # Example
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_imgproc::prelude::*;
    ///
    /// # let device = Device::flex();
    /// let json = r#"{ "size": { "height": 32, "width": 48 }, "do_resize": true, "resample": 2,
    ///     "do_rescale": true, "do_normalize": false, "image_processor_type": "ViTImageProcessor" }"#;
    /// let frames = Frames::upload([(vec![0; 360 * 640 * 3], [360, 640])], &device)?;
    /// assert_eq!(Preprocess::from_config(json)?.forward(frames).images.dims(), [1, 3, 32, 48]);
    /// # Ok::<(), burn_imgproc::Error>(())
    /// ```
    pub fn from_config(json: &str) -> Result<Self> {
        PreprocessOptions::from_config(json).map(Self::from)
    }

    /// Crops resized frames to `size`. A smaller frame is padded.
    pub fn crop(mut self, size: [usize; 2]) -> Self {
        self.options.canvas = Canvas::Crop(size);
        self
    }

    /// Pads resized frames to `size`. A larger frame is an error.
    pub fn pad(mut self, size: [usize; 2]) -> Self {
        self.options.canvas = Canvas::Pad(size);
        self
    }

    /// Pads resized frames to the smallest multiple of `multiple` that holds them all.
    pub fn pad_to_multiple(mut self, multiple: usize) -> Self {
        self.options.canvas = Canvas::PadToMultiple(multiple);
        self
    }

    /// Sets the position of a frame that is cropped or padded. The default is the center.
    pub fn align(mut self, align: Align) -> Self {
        self.options.align = align;
        self
    }

    /// Sets the value of padding. The default is black.
    pub fn fill(mut self, fill: Fill) -> Self {
        self.options.fill = fill;
        self
    }

    /// Computes the size of each resized frame with `rule`, instead of the target of the resize.
    pub fn size_rule(mut self, rule: SizeRule) -> Self {
        self.options.size_rule = Some(rule);
        self
    }

    /// Pads each frame before the resize.
    pub fn pad_frames(mut self, padding: FramePadding) -> Self {
        self.options.frame_padding = Some(padding);
        self
    }

    /// Makes the output one gray channel, as Pillow's `convert("L")` before the resize does.
    pub fn grayscale(mut self) -> Self {
        self.options.channels = OutputChannels::Gray;
        self
    }

    /// Sets the layout for [`forward_patches`](Self::forward_patches).
    pub fn patches(mut self, layout: PatchLayout) -> Self {
        self.options.patches = Some(layout);
        self
    }

    /// Never enlarges a frame.
    pub fn only_shrink(mut self) -> Self {
        self.options.resize.only_shrink = true;
        self
    }

    /// Makes the output BGR instead of RGB, for frames of any [`Format`](crate::Format).
    ///
    /// With `Format::Bgr` frames, this equals OpenCV's `swapRB=False`, and the default equals
    /// `swapRB=True`.
    pub fn swap_channels(mut self) -> Self {
        self.options.swap_channels = true;
        self
    }

    /// Sets the factor of each intensity. The default is 1/255.
    pub fn scale(mut self, scale: f64) -> Self {
        self.options.scale = scale;
        self
    }

    /// Sets the mean and the standard deviation of each output channel, after scaling.
    pub fn normalize(mut self, mean: [f64; 3], std: [f64; 3]) -> Self {
        (self.options.mean, self.options.std) = (mean, std);
        self
    }

    /// Sets the dtype of the output: f32, f16 or bf16.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }

    /// Preprocesses `frames`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward(&self, frames: impl Into<Frames>) -> Batch {
        unwrap_or_panic("preprocess", self.try_forward(frames))
    }

    /// Preprocesses `N` frames into images of shape `[N, C, H, W]` and dtype `self.dtype`. `C` is 3,
    /// or 1 with [`grayscale`](Self::grayscale).
    ///
    /// # Errors
    ///
    /// - An option is out of range, or the dtype is not f32, f16 or bf16, or the device lacks it.
    /// - `frames` is a tensor that is not u8, or does not have 1, 3 or 4 channels.
    /// - The resized frames differ in size and are not cropped or padded, or exceed the padded size.
    /// - The filter window of one output has more than 2¹⁷ pixels.
    /// - The output exceeds the device's buffer limit, or one image has more than 2³¹ values.
    /// - The options have `patches`, which needs [`try_forward_patches`](Self::try_forward_patches).
    pub fn try_forward(&self, frames: impl Into<Frames>) -> Result<Batch> {
        compute_images(&self.options, frames.into(), self.validate_dtype()?)
    }

    /// Preprocesses `frames` into u8 intensities.
    ///
    /// # Panics
    ///
    /// If [`try_forward_u8`](Self::try_forward_u8) returns an error.
    #[track_caller]
    pub fn forward_u8(&self, frames: impl Into<Frames>) -> Batch<Int> {
        unwrap_or_panic("preprocess", self.try_forward_u8(frames))
    }

    /// As [`try_forward`](Self::try_forward), but the images are u8 intensities. `scale`, `mean`, `std`
    /// and `dtype` do not apply, and the values of [`Fill::Value`] are rounded and clamped. The
    /// horizontal pass is first for every frame.
    ///
    /// # Errors
    ///
    /// As for [`try_forward`](Self::try_forward).
    pub fn try_forward_u8(&self, frames: impl Into<Frames>) -> Result<Batch<Int>> {
        compute_images(&self.options.without_normalization(), frames.into(), DType::U8)
    }

    /// Preprocesses `frames` into flattened patches.
    ///
    /// # Panics
    ///
    /// If [`try_forward_patches`](Self::try_forward_patches) returns an error.
    #[track_caller]
    pub fn forward_patches(&self, frames: impl Into<Frames>) -> PatchBatch {
        unwrap_or_panic("preprocess", self.try_forward_patches(frames))
    }

    /// Preprocesses frames into flattened patches of dtype `self.dtype`, in the same launch. The
    /// resized frames may differ in size.
    ///
    /// # Errors
    ///
    /// - The options have no `patches`.
    /// - A resized frame does not split into whole patches, or has more than `padded_count`.
    /// - As for [`try_forward`](Self::try_forward).
    pub fn try_forward_patches(&self, frames: impl Into<Frames>) -> Result<PatchBatch> {
        let Some(PatchLayout { size: patch_size, .. }) = self.options.patches else {
            return Err(Error::new("`patches`", "None", "set for `forward_patches`"));
        };
        let (output, plan) =
            run_options::<Float>(&self.options, frames.into(), self.validate_dtype()?)?;
        let get_grid_size = |size: [usize; 2]| size.map(|side| side / patch_size);
        Ok(PatchBatch {
            patches: output.squeeze_dim(1),
            grid_sizes: plan.get_image_sizes().into_iter().map(get_grid_size).collect(),
            placements: plan.placements(),
            patch_size,
        })
    }

    pub(crate) fn validate_dtype(&self) -> Result<DType> {
        match self.dtype {
            DType::F32 | DType::F16 | DType::BF16 => Ok(self.dtype),
            other => Err(Error::new("`dtype`", other.name(), "f32, f16 or bf16")),
        }
    }
}

fn compute_images<K: ImageKind>(
    options: &PreprocessOptions,
    frames: Frames,
    dtype: DType,
) -> Result<Batch<K>> {
    if options.patches.is_some() {
        let allowed = "`None` for images; call `forward_patches` for patches";
        return Err(Error::new("`patches`", "set", allowed));
    }
    let (images, plan) = run_options(options, frames, dtype)?;
    Ok(Batch { images, placements: plan.placements() })
}

/// Validates `options`, and returns the output with its plan.
fn run_options<K: ImageKind>(
    options: &PreprocessOptions,
    frames: Frames,
    dtype: DType,
) -> Result<(Tensor<4, K>, Arc<PreprocessPlan>)> {
    let (device, (frames, frame_set)) = (frames.device(), frames.into_parts()?);
    let plan = Arc::new(options.plan(frame_set)?);
    check_tensor(&device, &plan.output_shape(), dtype)?;
    if let Some(rotated) = plan.get_rotated_frames()? {
        check_tensor(&device, &[rotated.byte_count() / 4], DType::U32)?;
    }
    // Burn cannot assign slices of u8 on every device.
    let narrow_frame_plans =
        if dtype == DType::U8 { Vec::new() } else { plan.split_vertical_first() };
    for plans in &narrow_frame_plans {
        check_tensor(&device, &plans.vertical.output_shape(), DType::U8)?;
    }
    let run = <Dispatch as PreprocessOps>::preprocess;
    if narrow_frame_plans.is_empty() {
        return Ok((run(frames, plan.clone(), dtype).into_tensor(), plan));
    }
    let mut images: Tensor<4, K> = run(frames.clone(), plan.clone(), dtype).into_tensor();
    for VerticalFirstPlans { frame_indices, vertical, horizontal } in narrow_frame_plans {
        let shortened: Tensor<4, Int> =
            run(frames.clone(), vertical.into(), DType::U8).into_tensor();
        let stacked = shortened.permute([0, 2, 3, 1]).into_dispatch();
        let outputs: Tensor<4, K> = run(stacked, horizontal.into(), dtype).into_tensor();
        for (index, output) in frame_indices.into_iter().zip(outputs.iter_dim(0)) {
            images = images.slice_assign(index..index + 1, output);
        }
    }
    Ok((images, plan))
}

impl From<PreprocessOptions> for Preprocess {
    fn from(options: PreprocessOptions) -> Self {
        Self { options, dtype: DType::F32 }
    }
}

impl From<&ProcessorConfig> for Preprocess {
    fn from(config: &ProcessorConfig) -> Self {
        config.options.into()
    }
}
