//! Each tile against the reference, and selection under WebGPU's minimum limits.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::LevelSetOptions;
use fastrand::Rng;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::device::KernelClient;
use imgproc_kernels::ops::levelset::{
    LevelSetAlgorithm, LevelSetState, run_level_set, run_level_set_with,
};
use imgproc_plan::ops::levelset::{LevelSetPlan, ProgressField};

use super::reference::{compute_reference, create_noisy_box, create_sphere};
use crate::support::kernels::{gpu_devices, resolve_handle, run_kernel, to_webgpu_minimum};

fn check_kernel(
    depth: usize,
    sigma: f64,
    op: impl Fn(
        &KernelClient,
        &TensorHandle,
        &dyn Fn() -> LevelSetState,
        &LevelSetPlan,
    ) -> LevelSetState,
) {
    let volume = create_noisy_box([1, depth, 37, 45], 6, &mut Rng::with_seed(94));
    let options =
        LevelSetOptions { sigma, iterations: 3, force_iterations: true, ..Default::default() };
    let (sigmas, radii) = options.compute_smoothing([depth, 37, 45]).unwrap();
    let plan = LevelSetPlan::new(&options, &sigmas.into_iter().zip(radii).collect::<Vec<_>>());
    let (expected, _) = compute_reference(&volume, &options);
    for (name, device) in gpu_devices() {
        let phi = resolve_handle(
            create_sphere(volume.shape, &options).upload::<Float>(DType::F32, device),
        );
        let means = resolve_handle(Tensor::<1>::zeros([2], (device, DType::F32)));
        let progress =
            resolve_handle(Tensor::<1, Int>::zeros([ProgressField::COUNT], (device, DType::I32)));
        let create_state =
            || LevelSetState { phi: phi.clone(), means: means.clone(), progress: progress.clone() };
        let actual =
            run_kernel(volume.upload::<Float>(DType::F32, device), DType::F32, |client, data| {
                op(client, &data, &create_state, &plan).phi
            });
        actual.assert_close(&expected, 1e-4, (name, depth, sigma));
    }
}

#[test]
fn each_level_set_tile_matches_reference() {
    use LevelSetAlgorithm::*;
    for (depth, algorithm) in [(9, SquareTile), (9, HalfTile), (1, RowTile)] {
        check_kernel(depth, 1.0, |client, data, create_state, plan| {
            run_level_set_with(client, data, create_state(), plan, algorithm).unwrap()
        });
    }
}

#[test]
fn level_set_with_large_radius_fits_minimum_shared_memory() {
    for sigma in [3.2, 4.0] {
        check_kernel(9, sigma, |client, data, create_state, plan| {
            let client = &to_webgpu_minimum(client);
            let square = run_level_set_with(
                client,
                data,
                create_state(),
                plan,
                LevelSetAlgorithm::SquareTile,
            );
            assert!(square.is_err(), "radius {}", plan.max_radius());
            run_level_set(client, data, create_state(), plan)
        });
    }
}
