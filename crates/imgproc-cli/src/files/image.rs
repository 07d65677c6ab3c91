//! A decoded image or stack of images, and its color conversions.

use anyhow::{Result, bail, ensure};
use burn::tensor::{DType, TensorData};
use image::RgbImage;

use super::data::{concatenate_bytes, convert_data, scale_to_integers};
use super::metadata::Metadata;
use super::samples::{get_white_level, map_pixels};
use crate::memory::check_available_memory;

/// 16384 × 16384, which is above the 200 megapixels of the largest cameras. It rejects
/// decompression bombs before any allocation.
const MAX_PIXEL_COUNT: usize = 1 << 28;

/// How far a float image can exceed the range from 0 to 1, as it does after a sharp resize filter.
/// Values beyond that are in another unit, such as meters or 0 to 255.
const MAX_OVERSHOOT: f32 = 0.5;

/// OpenCV's weights of red, green and blue for grayscale conversion. They are exact in f64.
const LUMA_WEIGHTS: [f64; 3] = [9798.0 / 32768.0, 19235.0 / 32768.0, 3735.0 / 32768.0];

/// The input of a model: interleaved 8-bit RGB pixels, and their `[height, width]`.
pub type Frame = (Vec<u8>, [usize; 2]);

pub struct Image {
    /// `[H, W, C]`, or `[.., H, W, C]` for a stack.
    pub samples: TensorData,
    pub color: ColorModel,
    pub metadata: Metadata,
}

/// The meaning of an image's channels. Alpha is not premultiplied.
#[derive(Clone, PartialEq)]
pub enum ColorModel {
    Gray,
    GrayAlpha,
    Rgb,
    Rgba,
    /// This number of channels, which are not colors.
    Multiband(usize),
    /// One u8 index into the palette.
    Indexed(Palette),
}

#[derive(Clone, PartialEq)]
pub struct Palette {
    /// RGB triples.
    pub colors: Vec<u8>,
    /// The alpha of the first entries. The other entries are opaque.
    pub alphas: Option<Vec<u8>>,
}

impl Palette {
    /// Returns the index of the color whose channels are all zero, and appends it if it is missing.
    /// With alpha, any transparent entry counts. Returns `None` if the palette is full.
    pub fn find_or_append_zero(&mut self) -> Option<u8> {
        let colors = self.colors.as_chunks::<3>().0;
        let entry_count = colors.len();
        let existing = match &self.alphas {
            Some(alphas) => alphas.iter().take(entry_count).position(|&alpha| alpha == 0),
            None => colors.iter().position(|&color| color == [0; 3]),
        };
        let index = u8::try_from(existing.unwrap_or(entry_count)).ok()?;
        if existing.is_none() {
            self.colors.truncate(3 * entry_count);
            self.colors.extend([0; 3]);
            if let Some(alphas) = &mut self.alphas {
                alphas.resize(entry_count, u8::MAX);
                alphas.push(0);
            }
        }
        Some(index)
    }
}

impl ColorModel {
    pub fn from_channel_count(channel_count: usize) -> Self {
        match channel_count {
            1 => Self::Gray,
            2 => Self::GrayAlpha,
            3 => Self::Rgb,
            4 => Self::Rgba,
            _ => Self::Multiband(channel_count),
        }
    }

    pub fn channel_count(&self) -> usize {
        match self {
            Self::Gray | Self::Indexed(_) => 1,
            Self::GrayAlpha => 2,
            Self::Rgb => 3,
            Self::Rgba => 4,
            Self::Multiband(channel_count) => *channel_count,
        }
    }

    pub fn has_alpha(&self) -> bool {
        matches!(self, Self::GrayAlpha | Self::Rgba)
    }

    pub fn is_rgb(&self) -> bool {
        matches!(self, Self::Rgb | Self::Rgba | Self::Indexed(_))
    }

    /// Rejects channels that cannot be converted to gray or RGB.
    pub fn validate_displayable(&self) -> Result<()> {
        if let Self::Multiband(channel_count) = self {
            bail!("the image has {channel_count} bands that are neither gray nor RGB");
        }
        Ok(())
    }
}

/// Rejects an image that is empty or has more than [`MAX_PIXEL_COUNT`] pixels.
pub fn validate_image_size([height, width]: [usize; 2]) -> Result<()> {
    ensure!(
        (1..=MAX_PIXEL_COUNT).contains(&height.saturating_mul(width)),
        "the image size is {width}x{height}; expected 1 to {MAX_PIXEL_COUNT} pixels"
    );
    Ok(())
}

/// Rejects an image's samples if [`get_white_level`] does not apply to them.
pub fn validate_white_level(samples: &TensorData) -> Result<()> {
    let dtype = samples.dtype();
    if dtype.is_float() {
        let range = -MAX_OVERSHOOT..=1.0 + MAX_OVERSHOOT;
        let outlier = samples.iter::<f32>().find(|value| !range.contains(value));
        if let Some(value) = outlier {
            bail!("the float image has the value {value}, but its intensities must be from 0 to 1");
        }
    } else if !matches!(dtype, DType::U8 | DType::U16 | DType::Bool(_)) {
        bail!("{} samples have no defined white level", dtype.name());
    }
    Ok(())
}

impl Image {
    pub fn new(samples: TensorData, color: ColorModel) -> Self {
        Self { samples, color, metadata: Metadata::default() }
    }

    /// Stacks `pages`, which have one size. `stack_shape` is empty for a single image.
    pub fn from_rgb_pages(pages: &[RgbImage], stack_shape: &[usize]) -> Result<Self> {
        let (width, height) = pages[0].dimensions();
        let shape = [stack_shape, &[height as usize, width as usize, 3]].concat();
        let pages = pages.iter().map(|page| page.as_raw().as_slice());
        Ok(Self::new(concatenate_bytes(pages, &shape, DType::U8)?, ColorModel::Rgb))
    }

    /// `[height, width]`.
    pub fn size(&self) -> [usize; 2] {
        let [height, width, _] = *self.samples.shape().last_chunk().expect("it has three axes");
        [height, width]
    }

    /// The axes before the height. It is empty for a single image.
    pub fn stack_shape(&self) -> &[usize] {
        &self.samples.shape()[..self.samples.rank() - 3]
    }

    /// The ICC profile, if its color space is that of the pixels. A CMYK profile never is.
    pub fn icc_profile(&self) -> Option<&[u8]> {
        let color_space = if self.color.is_rgb() { b"RGB " } else { b"GRAY" };
        let profile = self.metadata.icc_profile.as_deref();
        profile.filter(|profile| profile.get(16..20) == Some(color_space))
    }

    /// Removes the alpha channel by compositing over white.
    pub fn composite_over_white(self) -> Result<Self> {
        let white = f64::from(get_white_level(self.samples.dtype()));
        self.remove_alpha(|value, alpha| white - (white - value) * (alpha / white))
    }

    /// Removes the alpha channel, and sets the fully transparent pixels to zero.
    pub fn mask_by_alpha(self) -> Result<Self> {
        self.remove_alpha(|value, alpha| if alpha > 0.0 { value } else { 0.0 })
    }

    /// Replaces each color sample with `blend(sample, alpha)`.
    fn remove_alpha(self, blend: impl Fn(f64, f64) -> f64) -> Result<Self> {
        let (samples, color) = match self.color {
            ColorModel::GrayAlpha => {
                (map_pixels(&self.samples, |[gray, alpha]| [blend(gray, alpha)])?, ColorModel::Gray)
            }
            ColorModel::Rgba => {
                let blend_pixel =
                    |[rgb @ .., alpha]: [f64; 4]| rgb.map(|value| blend(value, alpha));
                (map_pixels(&self.samples, blend_pixel)?, ColorModel::Rgb)
            }
            _ => return Ok(self),
        };
        Ok(Self { samples, color, ..self })
    }

    /// Rescales the samples to the full range of `dtype`, which is u8 or u16.
    pub fn quantize(self, dtype: DType) -> Result<Self> {
        if self.samples.dtype() == dtype {
            return Ok(self);
        }
        let scale = get_white_level(dtype) / get_white_level(self.samples.dtype());
        Ok(Self { samples: scale_to_integers(&self.samples, scale, dtype)?, ..self })
    }

    /// Converts to grayscale with the weights and rounding of OpenCV.
    pub fn into_gray(self) -> Result<Self> {
        self.color.validate_displayable()?;
        ensure!(
            !self.metadata.calibration.has_channel_pages(),
            "the pages of the stack are separate channels; save one channel in a file of its own"
        );
        let image = self.composite_over_white()?;
        if image.color == ColorModel::Gray {
            return Ok(image);
        }
        let samples = match image.samples.dtype() {
            DType::U8 | DType::U16 => image.samples,
            _ => convert_data(image.samples, DType::F32)?,
        };
        let compute_luma = |rgb: [f64; 3]| {
            [rgb.iter().zip(LUMA_WEIGHTS).map(|(value, weight)| value * weight).sum()]
        };
        Ok(Self { samples: map_pixels(&samples, compute_luma)?, color: ColorModel::Gray, ..image })
    }

    /// Converts each page to 8-bit RGB, composited over white.
    pub fn into_frames(self) -> Result<Vec<Frame>> {
        self.color.validate_displayable()?;
        validate_white_level(&self.samples)?;
        let (size, is_stack) = (self.size(), !self.stack_shape().is_empty());
        let image = self.composite_over_white()?.quantize(DType::U8)?;
        let rgb = match image.color {
            ColorModel::Gray => map_pixels(&image.samples, |[gray]| [gray; 3])?,
            _ => image.samples,
        };
        if !is_stack {
            return Ok(vec![(rgb.try_into_vec()?, size)]);
        }
        check_available_memory(rgb.as_bytes().len())?;
        Ok(rgb.as_bytes().chunks(size[0] * size[1] * 3).map(|page| (page.into(), size)).collect())
    }
}
