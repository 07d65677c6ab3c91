//! The options of preprocessing.

use serde::{Deserialize, Serialize};

use super::channels::OutputChannels;
use super::frame_steps::{FrameOrientation, FramePadding, Prefilter};
use super::patches::PatchLayout;
use super::size_rule::SizeRule;
use crate::MAX_SIDE;
use crate::ops::resize::{Convention, ResizeOptions, Rounding, Target};

/// The options of preprocessing: resize, crop or pad, then `(intensity * scale - mean) / std`.
///
/// The steps run in the order of the fields. Per-channel values are in the channel order of the output.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let pixel = Frames::upload([([110; 3], [1, 1])], &device).unwrap();
/// let padded = Preprocess::new([1, 1]).pad([1, 2]).scale(1.0).normalize([100.0; 3], [2.0; 3]);
/// let images = padded.forward(pixel).images; // The black padding is normalized too.
/// assert_eq!(images.into_data(), TensorData::from([[[[5f32, -50.0]]; 3]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PreprocessOptions {
    /// The channels of the output.
    pub channels: OutputChannels,
    /// Rotates each frame of the other orientation clockwise by 90°, as Donut does.
    pub rotate_to: Option<FrameOrientation>,
    /// Padding before the resize. `fill` must then be a color or a mirror.
    pub frame_padding: Option<FramePadding>,
    /// A filter before the resize.
    pub prefilter: Option<Prefilter>,
    /// Replaces the `target` of `resize`.
    pub size_rule: Option<SizeRule>,
    /// The resize of each frame, including its rounding of intensities.
    pub resize: ResizeOptions,
    /// How resized frames are cropped or padded to a common size.
    pub canvas: Canvas,
    /// The position of a frame on the canvas.
    pub align: Align,
    /// The value of padding.
    pub fill: Fill,
    /// Whether the output is BGR instead of RGB.
    pub swap_channels: bool,
    /// The factor of each intensity.
    pub scale: f64,
    /// The mean that is subtracted after scaling.
    pub mean: [f64; 3],
    /// The standard deviation that the difference is divided by.
    pub std: [f64; 3],
    /// Splits each image into flattened patches.
    pub patches: Option<PatchLayout>,
}

impl Default for PreprocessOptions {
    fn default() -> Self {
        Self {
            channels: OutputChannels::Color,
            rotate_to: None,
            frame_padding: None,
            prefilter: None,
            size_rule: None,
            resize: ResizeOptions::default(),
            canvas: Canvas::Exact,
            align: Align::Centre,
            fill: Fill::Level([0; 3]),
            swap_channels: false,
            scale: 1.0 / 255.0,
            mean: [0.0; 3],
            std: [1.0; 3],
            patches: None,
        }
    }
}

impl PreprocessOptions {
    /// The letterbox of Ultralytics: OpenCV's bilinear filter without antialiasing, centered, padded
    /// with 114 and scaled to 0..1.
    pub fn letterbox(size: [usize; 2]) -> Self {
        Self {
            resize: ResizeOptions {
                target: Target::Fit(size),
                like: Convention::OpenCv,
                ..Default::default()
            },
            canvas: Canvas::Pad(size),
            fill: Fill::Level([114; 3]),
            ..Self::default()
        }
    }

    /// Whether a frame is padded, or its result otherwise depends on the other frames of its batch.
    pub fn depends_on_batch(&self) -> bool {
        !matches!(self.canvas, Canvas::Exact | Canvas::Crop(_))
            || matches!(self.size_rule, Some(SizeRule::TextLine { .. }))
    }

    /// The options whose outputs are the intensities, as integers from 0 to 255.
    pub fn without_normalization(mut self) -> Self {
        (self.scale, self.mean, self.std) = (1.0, [0.0; 3], [1.0; 3]);
        if let Fill::Value(values) = self.fill {
            self.fill = Fill::Level(values.map(|value| value.round() as u8));
        }
        if self.resize.rounding == Some(Rounding::Never) {
            self.resize.rounding = Some(Rounding::Once);
        }
        self
    }
}

/// How resized frames are cropped or padded to a common size.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let frames = Frames::upload([(vec![0; 30], [2, 5]), (vec![0; 36], [3, 4])], &device).unwrap();
/// let exact = Preprocess::new(Resize::scale(1.0));
/// assert!(exact.try_forward(frames.clone()).is_err());
/// assert_eq!(exact.clone().crop([3, 3]).forward(frames.clone()).images.dims(), [2, 3, 3, 3]);
/// assert_eq!(exact.pad_to_multiple(4).forward(frames).images.dims(), [2, 3, 4, 8]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Canvas {
    /// No crop or padding. All resized frames must have the same size, unless they become patches.
    Exact,
    /// Cropped to this size. A smaller frame is padded.
    Crop([usize; 2]),
    /// Padded to this size. A larger frame is an error.
    Pad([usize; 2]),
    /// Padded to the batch's maximum height and width, rounded up to a multiple of this.
    PadToMultiple(usize),
    /// As `PadToMultiple`, but a side that is already a multiple gets one more, as in Swin2SR.
    PadToNextMultiple(usize),
    /// Padded to the batch's maximum height and width, and at least to this size.
    PadToAtLeast([usize; 2]),
}

/// The position of a frame on the canvas. The centered variants differ if the margin is odd.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{Align, Format, prelude::*};
///
/// # let device = Device::flex();
/// let row = Frames::upload_as(Format::Grey, [([1, 2, 3, 4], [1, 4])], &device).unwrap();
/// let crop = Preprocess::new([1, 4]).crop([1, 1]).scale(1.0);
/// let crop_with = |align| crop.clone().align(align).forward(row.clone()).images.into_data();
/// assert_eq!(crop_with(Align::Centre), TensorData::from([[[[2f32]]; 3]]));
/// assert_eq!(crop_with(Align::Torchvision), TensorData::from([[[[3f32]]; 3]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Align {
    /// In the top left corner.
    TopLeft,
    /// Centered. An odd pixel is removed or added at the end, as in ONNX and Ultralytics.
    #[doc(alias = "Center")]
    Centre,
    /// Centered. The offset of a crop is rounded half to even, as in torchvision and timm.
    Torchvision,
    /// Centered. An odd pixel is removed at the end but added at the start, as in the Pillow backend
    /// of Hugging Face's processors. Their default backend matches `Centre`.
    HuggingFace,
    /// Centered. An odd pixel is removed at the start but added at the end, as in Donut.
    CentreFloor,
    /// With its top left corner at this `[y, x]`, which is negative if the frame is cropped.
    At([isize; 2]),
}

impl Align {
    /// The position on `canvas` of the top left corner of a frame of `size`. It is negative if the
    /// frame is cropped.
    pub fn corner(self, size: [usize; 2], canvas: [usize; 2]) -> [isize; 2] {
        [0, 1].map(|axis| {
            let margin = (canvas[axis] as f64 - size[axis] as f64) / 2.0;
            match self {
                Self::TopLeft => 0,
                Self::Torchvision if margin < 0.0 => margin.round_ties_even() as isize,
                Self::Centre | Self::Torchvision => margin.trunc() as isize,
                Self::HuggingFace => margin.ceil() as isize,
                Self::CentreFloor => margin.floor() as isize,
                // A larger offset also leaves the whole frame outside the canvas.
                Self::At(corner) => corner[axis].clamp(-(MAX_SIDE as isize), MAX_SIDE as isize),
            }
        })
    }
}

/// The value of padding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fill {
    /// A color of 8-bit intensities, which is normalized like the frame.
    #[doc(alias = "Color", alias = "Intensity")]
    Level([u8; 3]),
    /// Zero after normalization, as in DETR.
    Zero,
    /// These values after normalization.
    Value([f64; 3]),
    /// A mirror image that repeats the edge pixel, `abc|cba`: NumPy's `symmetric`. Crops use black
    /// instead.
    #[doc(alias = "Symmetric")]
    Reflect,
    /// A mirror image about the edge pixel, `abcd|cba`: NumPy's `reflect`. Crops use black instead.
    #[doc(alias = "Mirror")]
    Reflect101,
}
