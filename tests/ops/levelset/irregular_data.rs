//! Degenerate volumes, and values whose sums overflow.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{LevelSetOptions, Segmentation};
use fastrand::Rng;

use super::reference::create_noisy_box;
use crate::support::{Host, devices};

const SHAPE: [usize; 4] = [1, 2, 40, 50];

/// One layer for the GPU's fused kernel, and one whose radius exceeds its limit.
fn create_layers(iterations: usize) -> [LevelSet; 2] {
    [2.0, 5.0].map(|sigma| LevelSet {
        options: LevelSetOptions {
            spacing: vec![20.0, 1.0, 1.0],
            sigma,
            iterations,
            ..Default::default()
        },
    })
}

fn upload_batch(volumes: &[&Host], device: &Device) -> Tensor<4> {
    let values = volumes.iter().flat_map(|volume| volume.values.clone()).collect();
    Host { shape: [volumes.len(), SHAPE[1], SHAPE[2], SHAPE[3]], values }.upload(DType::F32, device)
}

/// φ, the mask, the two means and the iteration count of one volume.
fn download_volume(output: &Segmentation<4>, index: usize) -> [Host; 5] {
    let Segmentation { phi, mask, inside, outside, iterations } = output.clone();
    [phi, mask.float(), inside, outside, iterations.float()]
        .map(|tensor| Host::download(tensor.narrow(0, index, 1)))
}

#[test]
fn level_set_marks_blank_volumes_and_keeps_others() {
    let volume = create_noisy_box(SHAPE, 9, &mut Rng::with_seed(99));
    let [zeros, constant] = [0.0, 0.1].map(|value| Host::from_fn(SHAPE, |_| value));
    for (name, device) in devices() {
        // After 3 iterations, the region in a blank volume has not yet filled it.
        for layer in create_layers(100).into_iter().chain(create_layers(3)) {
            let context = (name, &layer.options);
            let batch =
                layer.try_forward(upload_batch(&[&zeros, &volume, &constant], device)).unwrap();
            assert_eq!(
                Host::download(batch.is_degenerate()).values,
                [1.0, 0.0, 1.0],
                "{context:?}"
            );
            let expected = download_volume(&layer.forward(upload_batch(&[&volume], device)), 0);
            for (actual, expected) in download_volume(&batch, 1).iter().zip(&expected) {
                actual.assert_close(expected, 1e-4, context);
            }
            for index in [0, 2] {
                for (actual, value) in
                    download_volume(&batch, index).iter().zip([-1.0, 0.0, f64::NAN, f64::NAN])
                {
                    actual.assert_close(&Host::from_fn(actual.shape, |_| value), 0.0, context);
                }
            }
        }
    }
}

#[test]
fn level_set_marks_volume_without_background() {
    let volume = create_noisy_box(SHAPE, 9, &mut Rng::with_seed(99));
    for (name, device) in devices() {
        for mut layer in create_layers(100) {
            layer.options.sphere_scale = 9.0;
            let output = layer.try_forward(upload_batch(&[&volume], device)).unwrap();
            assert!(output.is_degenerate().into_scalar::<bool>(), "{name}");
            assert!(!output.mask.any().into_scalar::<bool>(), "{name}");
        }
    }
}

#[test]
fn level_set_of_large_values_matches_unscaled_data() {
    let (volume, scale) = (create_noisy_box(SHAPE, 9, &mut Rng::with_seed(99)), -(2f64.powi(120)));
    let large = Host::from_fn(SHAPE, |index| volume.get(index) * scale);
    for (name, device) in devices() {
        for layer in create_layers(20) {
            let data = upload_batch(&[&volume, &large], device);
            let batch = layer.forward(data.clone());
            let [expected, mut actual] = [0, 1].map(|index| download_volume(&batch, index));
            actual[2..4].iter_mut().for_each(|mean| mean.values[0] /= scale);
            for (actual, expected) in actual.iter().zip(&expected) {
                actual.assert_close(expected, 1e-4, (name, &layer.options));
            }
            let stepped = layer.step(data, batch.phi).unwrap();
            let [expected, actual] =
                [0, 1].map(|index| Host::download(stepped.clone().narrow(0, index, 1)));
            actual.assert_close(&expected, 1e-4, (name, &layer.options));
        }
    }
}

#[test]
fn level_set_mean_of_lowest_f32_is_finite() {
    let is_valid = |[.., y, x]: [usize; 4]| (8..32).contains(&y) && (10..40).contains(&x);
    let volume = Host::from_fn(SHAPE, |index| if is_valid(index) { 5.0 } else { f32::MIN.into() });
    let layer = LevelSet::new([1.0; 3]).sigma(0.0);
    for (name, device) in devices() {
        let data = upload_batch(&[&volume], device);
        let output = layer.try_from_mask(data.clone(), data.greater_elem(0.0)).unwrap();
        let [_, mask, inside, outside, _] = download_volume(&output, 0);
        mask.assert_close(&Host::from_fn(SHAPE, |index| is_valid(index).into()), 0.0, name);
        inside.assert_close(&Host::row(&[5.0]), 1e-5, name);
        outside.assert_close(&Host::row(&[f32::MIN.into()]), 1e-6 * f64::from(f32::MAX), name);
    }
}
