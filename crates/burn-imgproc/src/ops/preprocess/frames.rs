//! Batches of 8-bit frames on a device.

use std::any::Any;
use std::iter::repeat_n;
use std::sync::Arc;

use burn::backend::DispatchTensor;
use burn::tensor::{DType, Device, Int, Tensor};
use imgproc_plan::ops::preprocess::{Format, FrameSet, FrameShape};
use imgproc_plan::{Error, Result, validate_equal};

use super::upload::upload_frames;
use crate::extension::{
    TensorContainer, TensorVisitor, check_tensor, validate_same_device, validate_upload,
};
use crate::ops::layout::{restore_dtype, widen_if_needed};

/// A batch of 8-bit frames on a device.
///
/// Create it with [`upload`](Self::upload), [`upload_as`](Self::upload_as) or
/// [`on_device`](Self::on_device), or from a u8 tensor `[N, H, W, C]` of grayscale, RGB or RGBA. For
/// video, a [`FramePool`](crate::stream::FramePool) avoids the copy that `upload` makes.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
/// use burn_imgproc::{Format, FrameShape, Matrix, Yuv, YuvRange};
///
/// # let device = Device::flex();
/// let decoded = vec![128; 2048 * 1088 * 3 / 2];
/// let format = Format::Nv12(Yuv { matrix: Matrix::Bt709, range: YuvRange::Limited });
/// let shape = FrameShape::from([1080, 1920]).pitch(2048).stored_rows(1088);
/// let frames = Frames::upload_as(format, [(decoded, shape)], &device)?;
/// assert_eq!(Preprocess::letterbox([64, 64]).forward(frames).images.dims(), [1, 3, 64, 64]);
/// # Ok::<(), burn_imgproc::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Frames {
    storage: Storage,
    /// The slot of the pool that these frames came from.
    reservation: Option<Arc<dyn Any + Send + Sync>>,
}

#[derive(Clone, Debug)]
enum Storage {
    Stacked(Tensor<4, Int>),
    Concatenated(Tensor<1, Int>, Arc<FrameSet>),
}

impl Frames {
    /// Uploads RGB frames to one buffer. Each item is the bytes of a frame and its
    /// `[height, width]`. Sizes may differ.
    ///
    /// # Errors
    ///
    /// - `frames` is empty, or the length of a frame does not match its size.
    /// - The frames total 4 GiB or more, or exceed the device's buffer limit.
    pub fn upload<P: AsRef<[u8]>>(
        frames: impl IntoIterator<Item = (P, [usize; 2])>,
        device: &Device,
    ) -> Result<Self> {
        Self::upload_as(Format::Rgb, frames, device)
    }

    /// Uploads frames of any `format`, with any padding. A frame may omit the padding after its last
    /// pixel.
    ///
    /// # Errors
    ///
    /// As for [`upload`](Self::upload), or if a pitch or `stored_rows` is too small for a frame.
    pub fn upload_as<P: AsRef<[u8]>>(
        format: Format,
        frames: impl IntoIterator<Item = (P, impl Into<FrameShape>)>,
        device: &Device,
    ) -> Result<Self> {
        let (pixels, shapes): (Vec<P>, Vec<_>) = frames.into_iter().unzip();
        let frame_set = FrameSet::from_concatenated(format, shapes.into_iter().map(Into::into))?;
        for (index, (pixels, layout)) in
            pixels.iter().map(P::as_ref).zip(frame_set.frame_layouts()).enumerate()
        {
            if !(layout.min_len..=layout.len).contains(&pixels.len()) {
                let allowed = format_args!("{} for {:?} of {format:?}", layout.len, layout.size);
                return Err(Error::new(
                    format_args!("the length of frame {index}"),
                    pixels.len(),
                    allowed,
                ));
            }
        }
        validate_upload(device, frame_set.byte_count())?;
        let bytes = upload_frames(pixels.iter().map(P::as_ref), &frame_set, device);
        Ok(Self::from_parts(bytes, frame_set.into()))
    }

    /// Wraps frames that are concatenated in the u8 tensor `bytes`, each with all its padding. The
    /// tensor may have any shape. Nothing is copied if it is contiguous, as a tensor of rank 1 is.
    ///
    /// # Errors
    ///
    /// If `bytes` is not u8 or its length differs from that of the frames, or as for
    /// [`upload_as`](Self::upload_as).
    pub fn on_device<const D: usize>(
        format: Format,
        bytes: Tensor<D, Int>,
        shapes: impl IntoIterator<Item = impl Into<FrameShape>>,
    ) -> Result<Self> {
        let frame_set = FrameSet::from_concatenated(format, shapes.into_iter().map(Into::into))?;
        if bytes.dtype() != DType::U8 || bytes.shape().num_elements() != frame_set.byte_count() {
            let value = format_args!("{} {:?}", bytes.dtype().name(), bytes.dims());
            let allowed = format_args!("{} values of u8", frame_set.byte_count());
            return Err(Error::new("`bytes`", value, allowed));
        }
        Ok(Self::from_parts(bytes.reshape([frame_set.byte_count()]), frame_set.into()))
    }

    /// Joins YUV planes from separate u8 tensors, with a copy on the device.
    ///
    /// `luma` is `[N, H, W]`. For NV12, `chroma` is one tensor `[N, h, 2 * w]`. For I420, it is U and
    /// V, each `[N, h, w]`. `h` and `w` are half of `H` and `W`, rounded up.
    ///
    /// # Errors
    ///
    /// If `format` is not YUV, or a plane has another shape, dtype or device.
    pub fn from_planes(
        format: Format,
        luma: Tensor<3, Int>,
        chroma: impl IntoIterator<Item = Tensor<3, Int>>,
    ) -> Result<Self> {
        let Some((_, chroma_stride)) = format.chroma() else {
            return Err(Error::new("`format`", format_args!("{format:?}"), "Nv12 or I420"));
        };
        let ([count, height, width], device) = (luma.dims(), luma.device());
        let frame_set =
            FrameSet::from_concatenated(format, repeat_n([height, width].into(), count))?;
        let planes: Vec<_> = [luma].into_iter().chain(chroma).collect();
        let chroma_shape = [count, height.div_ceil(2), chroma_stride * width.div_ceil(2)];
        let expected =
            [[count, height, width]].into_iter().chain(repeat_n(chroma_shape, 2 / chroma_stride));
        validate_equal(
            "the list of planes",
            planes.iter().map(|plane| (plane.dims(), plane.dtype())).collect::<Vec<_>>(),
            expected.map(|shape| (shape, DType::U8)).collect(),
        )?;
        for plane in &planes {
            validate_same_device("the device of a plane", &plane.device(), &device)?;
        }
        check_tensor(&device, &[frame_set.byte_count()], DType::U8)?;
        let rows = planes.into_iter().map(|plane| widen_if_needed(plane).flatten::<2>(1, 2));
        let bytes = restore_dtype(Tensor::cat(rows.collect(), 1).reshape([1, -1]), DType::U8);
        Ok(Self::from_parts(bytes.reshape([-1]), frame_set.into()))
    }

    /// `bytes` must hold `frame_set`.
    pub(crate) fn from_parts(bytes: Tensor<1, Int>, frame_set: Arc<FrameSet>) -> Self {
        Self { storage: Storage::Concatenated(bytes, frame_set), reservation: None }
    }

    /// Keeps `reservation` until the last clone of these frames is dropped.
    pub(crate) fn with_reservation(self, reservation: Arc<dyn Any + Send + Sync>) -> Self {
        Self { reservation: Some(reservation), ..self }
    }

    /// The `[height, width]` of each frame.
    pub fn sizes(&self) -> Vec<[usize; 2]> {
        match &self.storage {
            Storage::Stacked(tensor) => {
                let [frame_count, height, width, _] = tensor.dims();
                vec![[height, width]; frame_count]
            }
            Storage::Concatenated(_, frame_set) => frame_set.sizes().collect(),
        }
    }

    /// The device that holds the frames.
    pub fn device(&self) -> Device {
        match &self.storage {
            Storage::Stacked(tensor) => tensor.device(),
            Storage::Concatenated(tensor, _) => tensor.device(),
        }
    }

    pub(crate) fn into_parts(self) -> Result<(DispatchTensor, Arc<FrameSet>)> {
        match self.storage {
            Storage::Stacked(tensor) if tensor.dtype() != DType::U8 => {
                Err(Error::new("the dtype of `frames`", tensor.dtype().name(), "u8"))
            }
            Storage::Stacked(tensor) => {
                let frame_set = FrameSet::from_stacked(tensor.dims())?;
                Ok((tensor.into_dispatch(), frame_set.into()))
            }
            Storage::Concatenated(tensor, frame_set) => Ok((tensor.into_dispatch(), frame_set)),
        }
    }
}

impl From<Tensor<4, Int>> for Frames {
    fn from(tensor: Tensor<4, Int>) -> Self {
        Self { storage: Storage::Stacked(tensor), reservation: None }
    }
}

impl TensorContainer for Frames {
    fn visit_tensors(&mut self, visitor: &mut TensorVisitor) {
        // A recording keeps a copy of its input, which must not occupy a slot of a pool.
        self.reservation = None;
        match &mut self.storage {
            Storage::Stacked(tensor) => tensor.visit_tensors(visitor),
            Storage::Concatenated(tensor, frame_set) => {
                visitor.visit_host_value(frame_set);
                tensor.visit_tensors(visitor);
            }
        }
    }
}
