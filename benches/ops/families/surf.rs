//! SURF with a threshold of 400, on a checkerboard of two images.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc_surf::{Matcher, Surf, SurfOptions};

use crate::harness::{Suite, Workload};

fn create_frames([count, height, width]: [usize; 3]) -> impl Fn(&Device) -> Tensor<3, Int> + Copy {
    move |device| {
        let tiles = [
            &include_bytes!("../../../tests/fixtures/surf/camera.png")[..],
            include_bytes!("../../../tests/fixtures/surf/astronaut.png"),
        ];
        let tiles =
            tiles.map(|file| image::load_from_memory(file).expect("it is a PNG").into_luma8());
        let frame = image::GrayImage::from_fn(width as u32, height as u32, |x, y| {
            tiles[(x / 512 + y / 512) as usize % 2][(x % 512, y % 512)]
        });
        let data = TensorData::new(frame.repeat(count), [count, height, width]);
        Tensor::from_data(data, (device, DType::U8))
    }
}

pub fn register(suite: &mut Suite) {
    suite.gpu_workloads.extend(create_workloads("surf"));
    suite.cpu_workloads.extend(create_workloads("cpu-surf"));
}

fn create_workloads(group: &str) -> Vec<Workload> {
    let default = SurfOptions { threshold: 400.0, ..Default::default() };
    let limit_features = |max_count| SurfOptions { max_features: Some(max_count), ..default };
    let cases = [
        ("1080p", [1, 1080, 1920], default),
        ("1080p-capped", [1, 1080, 1920], limit_features(9000)),
        ("1080p-extended", [1, 1080, 1920], SurfOptions { extended: true, ..default }),
        ("480p", [1, 480, 640], default),
        ("480p-capped", [1, 480, 640], limit_features(1500)),
        ("480p-batch32", [32, 480, 640], default),
        ("odd-threshold10", [1, 1333, 1001], SurfOptions { threshold: 10.0, ..default }),
        ("8k", [1, 4320, 7680], default),
    ];
    let mut workloads = Vec::from(cases.map(|(name, shape, options)| {
        let surf = Surf::new(options);
        Workload::new(format!("{group}/{name}"), create_frames(shape), move |x| surf.forward(x))
    }));

    let (surf, frame) = (Surf::new(limit_features(9000)), create_frames([1, 1080, 1920]));
    let run_stages = move |device: &Device| {
        let (surf, frame) = (surf.clone(), frame(device));
        let images = surf.prepare(frame.clone()).expect("the input is valid");
        let responses = surf.responses(&images).expect("the input is valid");
        (surf.clone(), frame.clone(), images, responses, surf.forward(frame))
    };
    let format_id = |stage| format!("{group}/stage-{stage}");
    workloads.extend([
        Workload::new(format_id("prepare"), run_stages.clone(), |(surf, frame, ..)| {
            surf.prepare(frame)
        }),
        Workload::new(format_id("responses"), run_stages.clone(), |(surf, _, x, ..)| {
            surf.responses(&x)
        }),
        Workload::new(format_id("detect"), run_stages.clone(), |(surf, .., x, _)| surf.detect(&x)),
        Workload::new(format_id("orient"), run_stages.clone(), |(surf, _, x, _, features)| {
            surf.orient(&x, features.keypoints)
        }),
        Workload::new(format_id("describe"), run_stages.clone(), |(surf, _, x, _, features)| {
            surf.describe(&x, features.keypoints)
        }),
        Workload::new(format_id("match"), run_stages, |(.., features)| {
            Matcher::default().forward(&features, &features)
        }),
    ]);
    workloads
}
