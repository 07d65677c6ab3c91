//! Frames that are already on the device.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::{Format, Frames};

use super::support::{FORMATS, SIZE, compute_expected, convert_frames, create_bytes};
use crate::support::devices;

#[test]
fn separate_planes_give_same_images_as_upload() {
    for (name, device) in devices() {
        for &(format, plane_lens) in &FORMATS[1..] {
            let frame_len: usize = plane_lens.iter().sum();
            let (bytes, mut start) = (create_bytes(2 * frame_len, 1), 0);
            let upload_plane = |&len: &usize| {
                let frames = bytes.chunks(frame_len).flat_map(|frame| &frame[start..][..len]);
                let data = TensorData::new(frames.copied().collect(), [2 * len]);
                let height = if start == 0 { SIZE[0] } else { SIZE[0].div_ceil(2) };
                start += len;
                Tensor::<1, Int>::from_data(data, (device, DType::U8)).reshape([
                    2,
                    height,
                    len / height,
                ])
            };
            let mut chroma: Vec<_> = plane_lens.iter().map(upload_plane).collect();
            let luma = chroma.remove(0);
            let frames = Frames::from_planes(format, luma.clone(), chroma.clone()).unwrap();
            assert_eq!(
                convert_frames(frames).into_data(),
                compute_expected(format, &bytes, device),
                "{name}"
            );

            assert!(Frames::from_planes(Format::Rgb, luma.clone(), chroma.clone()).is_err());
            assert!(Frames::from_planes(format, luma, chroma.into_iter().skip(1)).is_err());
        }
    }
}

#[test]
#[cfg(feature = "wgpu")]
fn frames_written_to_wgpu_buffer_give_same_images_as_upload() {
    let Some((device, setup)) = super::support::create_shared_wgpu_device() else { return };
    let (format, _) = FORMATS[2];
    let frames = burn_imgproc::stream::DeviceFrames::new(format, [SIZE; 2], &device).unwrap();
    let planes = frames.planes(1).into_iter().map(|plane| (plane.range, plane.pitch));
    assert_eq!(planes.collect::<Vec<_>>(), [(59..94, 7), (94..106, 4), (106..118, 4)]);
    let (bytes, (buffer, offset)) = (create_bytes(120, 2), frames.wgpu_buffer().unwrap());
    setup.queue.write_buffer(buffer, offset, &bytes);
    setup.queue.submit([]);
    let images = convert_frames(frames.into_frames()).into_data();
    assert_eq!(images, compute_expected(format, &bytes[..118], &device));
}

#[test]
#[cfg(feature = "cuda")]
fn frames_written_to_cuda_pointer_give_same_images_as_upload() {
    use cudarc::driver::{CudaContext, result};

    let Some((_, device)) = devices().iter().find(|(name, _)| *name == "cuda") else { return };
    let (format, _) = FORMATS[1];
    let frames = burn_imgproc::stream::DeviceFrames::new(format, [SIZE; 2], device).unwrap();
    let (bytes, context) = (create_bytes(118, 3), CudaContext::new(0).unwrap());
    for plane in [0, 1].into_iter().flat_map(|index| frames.planes(index)) {
        let pointer = frames.cuda_pointer().unwrap() + plane.range.start as u64;
        // SAFETY: the allocation holds this plane, and nothing else uses it yet.
        unsafe { result::memcpy_htod_sync(pointer, &bytes[plane.range]) }.unwrap();
    }
    context.synchronize().unwrap();
    let images = convert_frames(frames.into_frames()).into_data();
    assert_eq!(images, compute_expected(format, &bytes, device));
}
