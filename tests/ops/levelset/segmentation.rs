use std::io::Read;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::LevelSetOptions;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::reference::{compute_reference, create_noisy_box};
use crate::support::{Host, devices, get_fast_devices};

/// One of the NIfTI fixtures, whose headers all have 352 bytes.
fn decode_volume(file: &[u8], dtype: DType) -> Host {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    let shape = [1, 63, 117, 99];
    Host {
        shape,
        values: TensorData::from_bytes_vec(bytes.split_off(352), shape, dtype).iter().collect(),
    }
}

fn check_against_cmtk(options: LevelSetOptions, phi: &[u8], iterations: i32) {
    let brain = decode_volume(include_bytes!("../../fixtures/levelset/mni_t1.nii.gz"), DType::U8);
    let (expected, layer) = (
        decode_volume(phi, DType::F32),
        LevelSet { options: LevelSetOptions { spacing: vec![3.0, 2.0, 2.0], ..options } },
    );
    for (name, device) in get_fast_devices() {
        let actual = layer.forward(brain.upload::<Float>(DType::F32, device));
        assert_eq!(actual.iterations.into_scalar::<i32>(), iterations, "{name}");
        Host::download(actual.phi).assert_close(&expected, 1e-3, name);
        let masks = Host::download(actual.mask)
            .values
            .into_iter()
            .zip(&expected.values)
            .map(|(actual, &phi)| (actual, f64::from(phi > 0.5)));
        let (intersection, total) = masks.fold((0.0, 0.0), |(intersection, total), (a, b)| {
            (intersection + a * b, total + a + b)
        });
        assert!(2.0 * intersection / total >= 0.9995, "{name}");
    }
}

#[test]
fn level_set_with_defaults_matches_cmtk() {
    check_against_cmtk(
        LevelSetOptions::default(),
        include_bytes!("../../fixtures/levelset/mni_t1.default.phi.nii.gz"),
        100,
    );
}

#[test]
fn level_set_with_other_options_matches_cmtk() {
    let options = LevelSetOptions {
        sigma: 3.5,
        delta: 0.4,
        threshold: 2.0,
        sphere_scale: 0.7,
        ..Default::default()
    };
    check_against_cmtk(
        options,
        include_bytes!("../../fixtures/levelset/mni_t1.fast.phi.nii.gz"),
        56,
    );
}

#[test]
fn level_set_stops_each_volume_at_its_own_iteration() {
    let rng = &mut Rng::with_seed(95);
    for (sides @ [depth, height, width], spacing, sigma, dtype) in [
        ([9, 21, 33], vec![3.1, 1.3, 0.7], 1.5, DType::F32),
        ([1, 37, 50], vec![1.0, 2.0], 1.0, DType::F16),
        ([70, 35, 40], vec![1.0, 9.0, 2.0], 1.2, DType::F32),
        ([1, 150, 300], vec![1.0; 2], 2.0, DType::F32),
        // These radii exceed the limit of the GPU's fused kernel.
        ([1, 60, 90], vec![1.0; 2], 5.0, DType::F32),
        ([7, 45, 61], vec![4.0, 3.0, 1.0], 5.0, DType::F32),
        ([6, 15, 31], vec![1.0; 3], 0.0, DType::F32),
    ] {
        let layer = LevelSet {
            options: LevelSetOptions { spacing, sigma, delta: 0.3, ..Default::default() },
        };
        let volumes =
            [2, 7, 12].map(|margin| create_noisy_box([1, depth, height, width], margin, rng));
        let (phis, iterations): (Vec<_>, Vec<_>) =
            volumes.iter().map(|volume| compute_reference(volume, &layer.options)).unzip();
        assert!(
            sigma == 0.0 || iterations.iter().any(|&count| count != iterations[0]),
            "{sides:?}: {iterations:?}"
        );
        let stack_volumes = |volumes: &[Host]| Host {
            shape: [3, depth, height, width],
            values: volumes.iter().flat_map(|volume| volume.values.clone()).collect(),
        };
        for (name, device) in devices() {
            let actual = layer.forward(stack_volumes(&volumes).upload::<Float>(dtype, device));
            let counts: Vec<_> =
                actual.iterations.into_data().iter::<i64>().map(|count| count as usize).collect();
            assert_eq!(counts, iterations, "{name}: {sides:?}");
            Host::download(actual.phi).assert_close(&stack_volumes(&phis), 1e-4, (name, sides));
        }
    }
}

#[test]
fn level_set_steps_match_forced_run() {
    for (depth, spacing) in [(1, vec![1.0; 2]), (11, vec![2.0, 1.5, 1.0])] {
        let volume = create_noisy_box([1, depth, 20, 30], 5, &mut Rng::with_seed(96));
        let options = LevelSetOptions { spacing, force_iterations: true, ..Default::default() };
        let layer = LevelSet { options: LevelSetOptions { iterations: 3, ..options } };
        for (name, device) in devices() {
            let image = volume.upload::<Float>(DType::F32, device);
            let (mask, logits) = (image.clone().greater_elem(130.0), image.clone() / 20.0 - 4.0);
            for (initial_phi, actual) in [
                (mask.clone().float() * 2.0 - 1.0, layer.try_from_mask(image.clone(), mask)),
                (logits.clone(), layer.try_from_phi(image.clone(), logits)),
            ] {
                let stepped =
                    (0..3).fold(initial_phi, |phi, _| layer.step(image.clone(), phi).unwrap());
                let actual = actual.unwrap();
                Host::download(actual.phi).assert_close(
                    &Host::download(stepped),
                    1e-6,
                    (name, depth),
                );
                assert!((actual.inside - actual.outside).into_scalar::<f32>() > 50.0, "{name}");
            }
        }
    }
}

#[test]
fn level_set_without_iterations_returns_sphere() {
    let volume = create_noisy_box([1, 9, 20, 30], 5, &mut Rng::with_seed(98));
    let layer =
        LevelSet { options: LevelSetOptions { iterations: 0, ..LevelSet::new([1.0; 3]).options } };
    for (name, device) in devices() {
        let actual = layer.forward(volume.upload::<Float>(DType::F32, device));
        assert!(!actual.is_degenerate().into_scalar::<bool>(), "{name}");
        assert_eq!(actual.iterations.into_scalar::<i32>(), 0);
        Host::download(actual.phi).assert_close(
            &compute_reference(&volume, &layer.options).0,
            0.0,
            name,
        );
    }
}
