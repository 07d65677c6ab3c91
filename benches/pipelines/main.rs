//! Whole pipelines from 1080p frames, with our ops and without. `docs/performance.md` has the method.

mod baseline;
mod comparison;
mod convolutions;
#[cfg(feature = "remote")]
mod remote;
mod streaming;

use std::time::Duration;

use burn::module::{ModuleMapper, Param};
use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{IMAGENET_MEAN, IMAGENET_STD};
use burn_imgproc_models::{Depth, ResNet, UNet};
use criterion::Criterion;
use image::RgbImage;

use self::comparison::{Comparison, FRAME_SIZE, create_classifier_preprocess};

/// The U-Net's input size.
const UNET_SIZE: [usize; 2] = [288, 512];

struct ToF16;

impl ModuleMapper for ToF16 {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        param.map(|tensor| tensor.cast(DType::F16))
    }
}

fn upload(frames: &[RgbImage], device: &Device) -> Frames {
    let frames = frames.iter().map(|frame| (frame.as_raw(), FRAME_SIZE));
    Frames::upload(frames, device).expect("the frames are valid")
}

fn time_classification(comparison: &mut Comparison, frames: &[RgbImage]) {
    let device = comparison.device;
    let network = ResNet::new(Depth::ResNet50, 1000, device).folded(DType::F16);
    let compute_labels = |images| network.forward(images).argmax(1).into_data();
    let preprocess = create_classifier_preprocess();
    let resident = upload(frames, device);
    let preprocessed = preprocess.forward(resident.clone()).images;
    comparison.time("network", || compute_labels(preprocessed.clone()));
    comparison.time(
        "convolutions",
        convolutions::prepare_convolutions(
            &convolutions::list_resnet50_layers(),
            frames.len(),
            [224, 224],
            device,
        ),
    );
    comparison.time("ours", || compute_labels(preprocess.forward(resident.clone()).images));
    comparison
        .time("ours-upload", || compute_labels(preprocess.forward(upload(frames, device)).images));

    let resize_on_host = || baseline::resize_and_crop(frames, [256, 455], [224, 224]);
    let small = baseline::upload(resize_on_host(), device);
    comparison.time("baseline", || {
        (resize_on_host(), compute_labels(baseline::normalize(small.clone())))
    });
    comparison.time("baseline-upload", || {
        compute_labels(baseline::normalize(baseline::upload(resize_on_host(), device)))
    });
}

fn time_segmentation(comparison: &mut Comparison, frames: &[RgbImage]) {
    let device = comparison.device;
    let network = UNet::new(3, 16, device).map(&mut ToF16);
    let preprocess =
        Preprocess::new(UNET_SIZE).normalize(IMAGENET_MEAN, IMAGENET_STD).dtype(DType::F16);
    let argmax = &ResizeArgmax::new(FRAME_SIZE).dtype(DType::U8);
    let compute_masks = |frames| network.segment(preprocess.forward(frames).images, argmax);
    let resident = upload(frames, device);
    let preprocessed = preprocess.forward(resident.clone()).images;
    comparison.time("network", || network.forward(preprocessed.clone()));
    comparison.time(
        "convolutions",
        convolutions::prepare_convolutions(&convolutions::UNET, frames.len(), UNET_SIZE, device),
    );
    comparison.time("ours", || compute_masks(resident.clone()));
    comparison.time("ours-upload", || compute_masks(upload(frames, device)));

    let resize_on_host = || baseline::resize_and_crop(frames, UNET_SIZE, UNET_SIZE);
    let compute_masks = |small| baseline::segment(&network, baseline::normalize(small), FRAME_SIZE);
    let small = baseline::upload(resize_on_host(), device);
    comparison.time("baseline", || (resize_on_host(), compute_masks(small.clone())));
    comparison
        .time("baseline-upload", || compute_masks(baseline::upload(resize_on_host(), device)));
}

#[cfg(feature = "wgpu")]
fn time_wgpu_uploads(criterion: &mut Criterion) {
    use burn_imgproc::stream::FramePool;

    let setup = burn_imgproc_workspace::create_wgpu_setup();
    let device = &Device::wgpu_options().setup(setup.clone()).init().expect("the setup is valid");
    let comparison = &mut Comparison { criterion, name: "stream".into(), device };
    let mapped = FramePool::with_wgpu_setup(streaming::SLOT_COUNT, device, &setup)
        .expect("the device is wgpu");
    streaming::time_copying_uploads(comparison, "/wgpu");
    streaming::time_uploads(comparison, &mapped, "/wgpu-mapped");
    streaming::time_uploads(comparison, &streaming::create_pool(device), "/wgpu");
}

fn main() {
    let (name, device) = &burn_imgproc_workspace::find_fastest_device();
    eprintln!("timing on {name}");
    let criterion = &mut Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(1))
        .measurement_time(Duration::from_millis(300))
        .configure_from_args();
    let pool = streaming::create_pool(device);
    let comparison = &mut Comparison { criterion, name: "stream".into(), device };
    streaming::time_uploads(comparison, &pool, "");
    streaming::time_copying_uploads(comparison, "");
    #[cfg(feature = "wgpu")]
    if std::env::var_os("BENCH_WGPU_UPLOADS").is_some() {
        time_wgpu_uploads(criterion);
    }
    for batch in [1, 32] {
        if burn_imgproc::extension::has_kernels(device) {
            streaming::time_replays(
                &mut Comparison { criterion, name: format!("resnet50-{batch}"), device },
                batch,
            );
        }
        let mut frames = vec![RgbImage::new(FRAME_SIZE[1] as u32, FRAME_SIZE[0] as u32); batch];
        frames.iter_mut().for_each(|frame| fastrand::fill(frame));
        time_classification(
            &mut Comparison { criterion, name: format!("resnet50-{batch}"), device },
            &frames,
        );
        time_segmentation(
            &mut Comparison { criterion, name: format!("unet-{batch}"), device },
            &frames,
        );
    }
    // A server changes how the whole process reads tensors, so it starts last.
    #[cfg(feature = "remote")]
    {
        remote::time_calls(&mut Comparison { criterion, name: "local".into(), device });
        let device = &remote::connect(device);
        remote::time_calls(&mut Comparison { criterion, name: "remote".into(), device });
    }
}
