use burn::prelude::*;
use burn_imgproc::prelude::*;
use burn_imgproc::{Format, Matrix, Yuv, YuvRange};

pub const YUV: Yuv = Yuv { matrix: Matrix::Bt709, range: YuvRange::Limited };

/// An odd size, so that no plane starts or ends on a word.
pub const SIZE: [usize; 2] = [5, 7];

/// The formats, with the length of each plane of a frame of [`SIZE`].
pub const FORMATS: [(Format, &[usize]); 3] =
    [(Format::Rgb, &[105]), (Format::Nv12(YUV), &[35, 24]), (Format::I420(YUV), &[35, 12, 12])];

pub fn create_bytes(len: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// The intensities of `frames` of [`SIZE`].
pub fn convert_frames(frames: Frames) -> Tensor<4> {
    Preprocess::new(SIZE).scale(1.0).forward(frames).images
}

/// What `Frames::upload_as` gives for the two frames in `bytes`.
pub fn compute_expected(format: Format, bytes: &[u8], device: &Device) -> TensorData {
    let frames = bytes.chunks(bytes.len() / 2).map(|frame| (frame, SIZE));
    convert_frames(Frames::upload_as(format, frames, device).unwrap()).into_data()
}

/// A wgpu device that shares the application's queue, if there is an adapter.
#[cfg(feature = "wgpu")]
pub fn create_shared_wgpu_device() -> Option<(Device, burn::tensor::wgpu::WgpuSetup)> {
    use std::sync::LazyLock;

    use burn::tensor::wgpu::WgpuSetup;

    static SHARED: LazyLock<(Device, WgpuSetup)> = LazyLock::new(|| {
        let setup = burn_imgproc_workspace::create_wgpu_setup();
        (Device::wgpu_options().setup(setup.clone()).init().unwrap(), setup)
    });
    crate::support::devices().iter().any(|(name, _)| *name == "wgpu").then(|| SHARED.clone())
}
