//! The memory layout of frames.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::format::{CHANNEL_COUNT, Format};
use crate::{Error, Extent, Layout, Result, validate_size, validate_that};

/// The size of a frame and the padding of its storage. A plain `[height, width]` has no padding.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{Format, FrameShape, prelude::*};
///
/// # let device = Device::flex();
/// let shape = FrameShape::from([2, 2]).pitch(3);
/// let frame = Frames::upload_as(Format::Grey, [([1, 2, 99, 3, 4, 99], shape)], &device).unwrap();
/// let images = Preprocess::new([2, 2]).scale(1.0).forward(frame).images;
/// assert_eq!(images.into_data(), TensorData::from([[[[1f32, 2.0], [3.0, 4.0]]; 3]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameShape {
    size: [usize; 2],
    pitch: Option<usize>,
    chroma_pitch: Option<usize>,
    stored_rows: Option<usize>,
}

impl From<[usize; 2]> for FrameShape {
    fn from(size: [usize; 2]) -> Self {
        Self { size, pitch: None, chroma_pitch: None, stored_rows: None }
    }
}

impl FrameShape {
    /// Sets the row stride of the first plane, in bytes.
    #[must_use]
    #[doc(alias = "stride", alias = "linesize")]
    pub fn pitch(self, bytes: usize) -> Self {
        Self { pitch: Some(bytes), ..self }
    }

    /// Sets the row stride of the chroma planes, in bytes. The default is the pitch for NV12, and
    /// half of the pitch, rounded up, for I420.
    #[must_use]
    pub fn chroma_pitch(self, bytes: usize) -> Self {
        Self { chroma_pitch: Some(bytes), ..self }
    }

    /// Sets the number of allocated rows of the first plane, such as a decoder's 1088 for 1080.
    #[must_use]
    #[doc(alias = "coded_height", alias = "slice_height")]
    pub fn stored_rows(self, rows: usize) -> Self {
        Self { stored_rows: Some(rows), ..self }
    }

    /// The layout of frame `index` of a batch, which starts `offset` bytes into the buffer.
    fn to_layout(self, format: Format, offset: usize, index: usize) -> Result<FrameLayout> {
        let Self { size: size @ [height, width], .. } = self;
        validate_size(&format!("the size of frame {index}"), size)?;
        let resolve = |name: &str, requested: Option<usize>, min: usize| match requested {
            Some(value) if !(min..1 << 31).contains(&value) => Err(Error::new(
                format_args!("`{name}` of frame {index}"),
                value,
                format_args!("at least {min} and below 2^31"),
            )),
            _ => Ok(requested.unwrap_or(min)),
        };
        let row_len = width * format.pixel_bytes();
        let pitch = resolve("pitch", self.pitch, row_len)?;
        let row_count = resolve("stored_rows", self.stored_rows, height)?;
        let u_offset = row_count * pitch;

        let chroma_stride = format.chroma().map_or(0, |(_, stride)| stride);
        let chroma_row_len = chroma_stride * width.div_ceil(2);
        let default_pitch = chroma_row_len.max((chroma_stride * pitch).div_ceil(2));
        let chroma_pitch =
            resolve("chroma_pitch", self.chroma_pitch.or(Some(default_pitch)), chroma_row_len)?;
        let chroma_len = row_count.div_ceil(2) * chroma_pitch;
        let min_chroma_len = (height.div_ceil(2) - 1) * chroma_pitch + chroma_row_len;
        let (v_offset, min_len, len) = match format {
            Format::Nv12(_) => (u_offset + 1, u_offset + min_chroma_len, u_offset + chroma_len),
            Format::I420(_) => {
                let v_offset = u_offset + chroma_len;
                (v_offset, v_offset + min_chroma_len, v_offset + chroma_len)
            }
            _ => (u_offset, (height - 1) * pitch + row_len, u_offset),
        };
        Ok(FrameLayout { size, offset, pitch, u_offset, v_offset, chroma_pitch, min_len, len })
    }
}

/// The offsets and pitches of one frame, in bytes. They are added to the tensor's own [`Layout`], so
/// they are zero for stacked frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FrameLayout {
    /// The height and width.
    pub size: [usize; 2],
    /// The offset of the frame.
    pub offset: usize,
    /// The row stride of the first plane.
    pub pitch: usize,
    /// The offset of the first U from the start of the frame.
    pub u_offset: usize,
    /// The offset of the first V from the start of the frame.
    pub v_offset: usize,
    /// The row stride of U and V.
    pub chroma_pitch: usize,
    /// The length without the padding after the last pixel.
    pub min_len: usize,
    /// The length with all padding.
    pub len: usize,
}

/// The position of one plane of a frame in the buffer of its batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlaneLayout {
    /// The bytes of the plane, with its padding.
    pub range: Range<usize>,
    /// The row stride in bytes.
    pub pitch: usize,
}

/// A batch of frames: concatenated in a tensor of rank 1, or stacked as `[N, H, W, C]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FrameSet {
    format: Format,
    #[serde(with = "run_length")]
    layouts: Vec<FrameLayout>,
}

/// Serializes consecutive frames of one shape as the first layout and a count. Each call encodes its
/// frames in Burn's IR, at a cost that grows with the length of the encoding.
mod run_length {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{FrameLayout, validate_frame_count};

    fn advance_layout(layout: &FrameLayout, frame_count: usize) -> FrameLayout {
        FrameLayout { offset: layout.offset + frame_count * layout.len, ..*layout }
    }

    pub fn serialize<S: Serializer>(layouts: &[FrameLayout], output: S) -> Result<S::Ok, S::Error> {
        let runs = layouts.chunk_by(|previous, next| advance_layout(previous, 1) == *next);
        runs.map(|run| (run[0], run.len())).collect::<Vec<_>>().serialize(output)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<FrameLayout>, D::Error> {
        let expand_run = |(first, len)| (0..len).map(move |index| advance_layout(&first, index));
        let runs = Vec::<(FrameLayout, usize)>::deserialize(input)?;
        let frame_count = runs.iter().map(|run| run.1).fold(0, usize::saturating_add);
        validate_frame_count(frame_count).map_err(serde::de::Error::custom)?;
        Ok(runs.into_iter().flat_map(expand_run).collect())
    }
}

/// Each frame has a layout on the host, of 72 bytes.
const MAX_FRAME_COUNT: usize = 1 << 24;

fn validate_frame_count(count: usize) -> Result<()> {
    let allowed = format_args!("at most {MAX_FRAME_COUNT}");
    validate_that(count <= MAX_FRAME_COUNT, "the number of `frames`", count, allowed)
}

impl FrameSet {
    /// Checks decoded frames against the `shape` of the tensor that holds them.
    pub fn validate(&self, shape: &[usize]) -> Result<()> {
        if let Ok(shape) = shape.try_into() {
            let is_valid = *self == Self::from_stacked(shape)?;
            return validate_that(is_valid, "the shape of `frames`", shape, "that of the plan");
        }
        let is_valid = !self.layouts.is_empty() && matches!(shape, [0..=0xffff_ffff]);
        validate_that(is_valid, "the shape of `frames`", shape, "[N, H, W, C] or [length]")?;
        self.layouts.iter().enumerate().try_for_each(|(index, layout)| {
            let FrameLayout { size, offset, pitch, u_offset, chroma_pitch, len, .. } = *layout;
            let frame_shape = FrameShape::from(size).pitch(pitch).chroma_pitch(chroma_pitch);
            let frame_shape = frame_shape.stored_rows(u_offset / pitch.max(1));
            let is_valid = *layout == frame_shape.to_layout(self.format, offset, index)?
                && offset.saturating_add(len) <= shape[0];
            validate_that(is_valid, "the layout of a frame", layout, "within `frames`")
        })
    }

    /// Concatenated frames, which must total less than 4 GiB.
    pub fn from_concatenated(
        format: Format,
        shapes: impl Iterator<Item = FrameShape>,
    ) -> Result<Self> {
        let mut frames = Self { format, layouts: Vec::new() };
        for (index, shape) in shapes.enumerate() {
            validate_frame_count(index + 1)?;
            frames.layouts.push(shape.to_layout(format, frames.byte_count(), index)?);
            if u32::try_from(frames.byte_count()).is_err() {
                let value = format_args!("{} bytes up to frame {index}", frames.byte_count());
                return Err(Error::new("`frames`", value, "less than 4 GiB in total"));
            }
        }
        frames.reject_empty()
    }

    /// Stacked frames, which are grayscale, RGB or RGBA according to their channel count.
    pub fn from_stacked(
        shape @ [frame_count, height, width, channel_count]: [usize; 4],
    ) -> Result<Self> {
        let formats = [Format::Grey, Format::Rgb, Format::Rgba];
        let Some(format) = formats.into_iter().find(|format| format.pixel_bytes() == channel_count)
        else {
            let allowed = "[N, H, W, C] with C of 1, 3 or 4";
            return Err(Error::new("the shape of `frames`", format_args!("{shape:?}"), allowed));
        };
        validate_size("the size of `frames`", [height, width])?;
        validate_frame_count(frame_count)?;
        let layout = FrameLayout { size: [height, width], ..Default::default() };
        Self { format, layouts: vec![layout; frame_count] }.reject_empty()
    }

    /// The frames of `size`, in the same tensor.
    pub(super) fn select_size(&self, size: [usize; 2]) -> Self {
        let layouts = self.layouts.iter().copied().filter(|layout| layout.size == size).collect();
        Self { layouts, ..*self }
    }

    fn reject_empty(self) -> Result<Self> {
        match self.layouts.is_empty() {
            true => Err(Error::new("`frames`", "empty", "at least one frame")),
            false => Ok(self),
        }
    }

    /// The pixel format of all frames.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The layout of each frame.
    pub fn frame_layouts(&self) -> &[FrameLayout] {
        &self.layouts
    }

    /// The planes of concatenated frame `index`: one, or Y and UV, or Y, U and V.
    pub fn list_planes(&self, index: usize) -> Vec<PlaneLayout> {
        let FrameLayout { offset, pitch, u_offset, v_offset, chroma_pitch, len, .. } =
            self.layouts[index];
        let bounds = match self.format {
            Format::Nv12(_) => vec![0, u_offset, len],
            Format::I420(_) => vec![0, u_offset, v_offset, len],
            _ => vec![0, len],
        };
        let to_plane = |&[start, end]: &[usize; 2]| PlaneLayout {
            range: offset + start..offset + end,
            pitch: if start == 0 { pitch } else { chroma_pitch },
        };
        bounds.array_windows().map(to_plane).collect()
    }

    /// The `[height, width]` of each frame.
    pub fn sizes(&self) -> impl ExactSizeIterator<Item = [usize; 2]> + Clone {
        self.layouts.iter().map(|layout| layout.size)
    }

    /// The length of the tensor of concatenated frames. It is zero for stacked frames.
    pub fn byte_count(&self) -> usize {
        self.layouts.last().map_or(0, |layout| layout.offset + layout.len)
    }

    /// The layout of the first plane, with three channels, in a tensor of `shape` and `strides`.
    /// Each [`FrameLayout`] is added to it.
    ///
    /// # Panics
    ///
    /// If such a tensor does not hold these frames.
    pub fn get_tensor_layout(
        &self,
        shape: &[usize],
        strides: impl IntoIterator<Item = isize>,
    ) -> Layout {
        let axes: Vec<_> =
            shape.iter().zip(strides).map(|(&len, stride)| Extent { len, stride }).collect();
        let (frame_count, pixel_bytes) = (self.layouts.len(), self.format.pixel_bytes());
        let [frames, rows, columns, channels] = match axes[..] {
            [bytes] => {
                assert!(bytes.len >= self.byte_count() && (bytes.stride == 1 || bytes.len == 1));
                [(frame_count, 0), (0, 0), (0, pixel_bytes as isize), (pixel_bytes, 1)]
                    .map(|(len, stride)| Extent { len, stride })
            }
            [frames, rows, columns, channels] => {
                let expected = [frame_count, pixel_bytes, 0];
                assert_eq!([frames.len, channels.len, self.byte_count()], expected);
                assert_eq!(self.layouts[0].size, [rows.len, columns.len]);
                [frames, rows, columns, channels]
            }
            _ => panic!("the tensor of frames has shape {shape:?}; expected rank 1 or 4"),
        };
        let stride = if pixel_bytes > 1 { channels.stride } else { 0 };
        let channels = Extent { len: CHANNEL_COUNT, stride };
        Layout { batch_axes: vec![frames], rows, columns, channels }
    }
}
