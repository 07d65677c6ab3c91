//! Many threads, many calls and very large tensors.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use crate::support::{Host, devices};

/// Upsamples a random mask by integer factors, opens it and downsamples it, which restores the mask.
fn run_round_trip(rng: &mut Rng, device: &Device, verifies: bool) {
    let [height, width, scale_y, scale_x] =
        [1..40, 1..40, 3..9, 3..9].map(|range| rng.usize(range));
    let pixels = Host::from_fn([1, 1, height, width], |_| f64::from(rng.bool()));
    let large = pixels
        .upload::<Float>(DType::F32, device)
        .resize(Resize::to([height * scale_y, width * scale_x]).nearest());
    let opened = large.open(Element::rect([3, 3]));
    let (sum, small) =
        (opened.clone().image_sum(), opened.resize(Resize::to([height, width]).area()));
    if verifies {
        assert_eq!(
            sum.into_scalar::<f64>(),
            pixels.values.iter().sum::<f64>() * (scale_y * scale_x) as f64
        );
        Host::download(small).assert_close(&pixels, 1e-5, [scale_y, scale_x]);
    }
}

#[test]
fn eight_threads_share_a_device() {
    for (_, device) in devices() {
        std::thread::scope(|scope| {
            for mut rng in (0..8).map(Rng::with_seed) {
                scope.spawn(move || (0..25).for_each(|_| run_round_trip(&mut rng, device, true)));
            }
        });
    }
}

#[test]
#[ignore = "it takes minutes, and reads Linux's count of the whole process's memory"]
fn memory_stays_flat_over_100_000_calls() {
    let get_resident_megabytes = || {
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
        pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap() / 256
    };
    for (name, device) in devices() {
        let rng = &mut Rng::with_seed(160);
        // Each round has four calls.
        let [early, late] = [10_000, 15_000].map(|rounds| {
            (1..=rounds).for_each(|round| run_round_trip(rng, device, round % 10 == 0));
            get_resident_megabytes()
        });
        println!("{name}: {early} MB, and then {late}");
        assert!(late < early + 100, "{name}");
    }
}

#[test]
#[ignore = "it takes 20 GB"]
fn tensor_above_2_to_the_31_values_is_correct_or_rejected() {
    const SCALE: usize = 1 << 12;
    let pixels = Host::from_fn([3, 1, 8, 8], |[n, _, y, x]| ((n + 3 * y + 5 * x) % 7) as f64);
    let reduce_each_image = |reduce: &dyn Fn(&[f64]) -> f64| Host {
        shape: [3, 1, 1, 1],
        values: pixels.values.chunks(64).map(reduce).collect(),
    };
    for (name, device) in devices() {
        let small = pixels.upload::<Float>(DType::F16, device);
        let large = match Resize::to([8 * SCALE; 2]).nearest().try_forward(small.clone()) {
            Ok(large) => large.open(Element::rect([5, 5])),
            Err(error) => {
                assert_eq!((*name, error.argument()), ("wgpu", "the tensor"));
                continue;
            }
        };
        Host::download(large.clone().resize(Resize::to([8, 8]).area()))
            .assert_close(&pixels, 1e-2, name);
        let mean = reduce_each_image(&|image| image.iter().sum::<f64>() / 64.0);
        Host::download(large.clone().image_mean()).assert_close(&mean, 1e-4, name);
        let zeros = reduce_each_image(&|image| {
            (image.iter().filter(|&&pixel| pixel == 0.0).count() * SCALE * SCALE) as f64
        });
        Host::download(large.clone().histogram(1, [0.0, 0.5])).assert_close(&zeros, 0.0, name);
        let get_labels = |logits: Tensor<4>| {
            Host::download(logits.swap_dims(0, 1).resize_argmax(Resize::to([8, 8]).nearest()))
        };
        get_labels(large).assert_close(&get_labels(small), 0.0, name);
    }
}
