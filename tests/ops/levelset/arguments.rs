use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::LevelSetOptions;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use super::reference::create_noisy_box;
use crate::support::devices;

#[test]
fn level_set_names_invalid_arguments() {
    let volume = create_noisy_box([1, 1, 20, 30], 5, &mut Rng::with_seed(97));
    for (name, device) in devices() {
        let (layer, image) = (LevelSet::new([1.0; 2]), volume.upload::<Float>(DType::F32, device));
        let run_with = |options| LevelSet { options }.try_forward(image.clone());
        let defaults = || layer.options.clone();
        for (result, argument) in [
            (run_with(LevelSetOptions { threshold: 0.5, ..defaults() }), "`threshold`"),
            (run_with(LevelSetOptions { sigma: 40.0, ..defaults() }), "`sigma`"),
            (run_with(LevelSetOptions { spacing: vec![1.0, 0.0], ..defaults() }), "`spacing`"),
            (
                run_with(LevelSetOptions { spacing: vec![1.0], ..defaults() }),
                "the length of `spacing`",
            ),
            (layer.try_from_phi(image.clone(), image.clone() * 1e30), "a value of `phi`"),
            (layer.try_from_phi(image.clone(), image.clone().transpose()), "the shape of `phi`"),
            (
                layer.try_from_mask(image.clone(), image.clone().transpose().bool()),
                "the shape of `mask`",
            ),
        ] {
            assert_eq!(
                result.err().as_ref().map(|error| error.argument()),
                Some(argument),
                "{name}"
            );
        }
    }
}

#[test]
fn level_set_rejects_non_finite_input() {
    let mut volume = create_noisy_box([1, 1, 20, 30], 5, &mut Rng::with_seed(97));
    // The radius for the larger σ exceeds the limit of the GPU's fused kernel.
    for (sigma, value) in
        [(2.0, f64::NAN), (2.0, f64::INFINITY), (5.0, f64::NAN), (5.0, f64::INFINITY)]
    {
        volume.values[0] = value;
        for (name, device) in devices() {
            let layer = LevelSet::new([1.0; 2]).sigma(sigma);
            let error = layer.try_forward(volume.upload::<Float>(DType::F32, device)).unwrap_err();
            assert_eq!(error.argument(), "a value of `volumes`", "{name}");
        }
    }
}
