//! The copy of frames from the caller's memory to a device.

use burn::tensor::{DType, Device, Int, Tensor, TensorData};
use imgproc_plan::ops::preprocess::FrameSet;
use rayon::prelude::*;

use crate::extension::allocate_staging;

/// The length of one thread's copy into a staging buffer. A single thread copies several times slower
/// than the bus transfers.
const COPY_CHUNK_BYTES: usize = 1 << 20;

/// A u8 tensor that has the bytes of each frame of `frame_set`. None may be longer than its layout.
pub fn upload_frames<'a>(
    frames: impl Iterator<Item = &'a [u8]>,
    frame_set: &FrameSet,
    device: &Device,
) -> Tensor<1, Int> {
    let len = frame_set.byte_count();
    let mut staging = allocate_staging(device, len);
    let (mut remaining, mut copies) = (&mut staging[..], Vec::new());
    for (pixels, layout) in frames.zip(frame_set.frame_layouts()) {
        let destination =
            remaining.split_off_mut(..layout.len).expect("the buffer holds every frame");
        copies.extend(
            destination[..pixels.len()]
                .chunks_mut(COPY_CHUNK_BYTES)
                .zip(pixels.chunks(COPY_CHUNK_BYTES)),
        );
    }
    copies.into_par_iter().for_each(|(destination, source)| destination.copy_from_slice(source));
    Tensor::from_data(TensorData::from_bytes(staging, [len], DType::U8), (device, DType::U8))
}
