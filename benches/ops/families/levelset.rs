//! The level set, with σ = 1.5 voxels. A call is a whole run of forced iterations.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::LevelSetOptions;
use burn_imgproc::prelude::*;

use crate::harness::inputs::create_floats;
use crate::harness::{Suite, Workload};

fn create_workload(id: &str, shape: [usize; 4], iterations: usize) -> Workload {
    let options =
        LevelSetOptions { sigma: 1.5, iterations, force_iterations: true, ..Default::default() };
    let (layer, foreground) = (LevelSet { options }, shape.map(|side| side / 5..side - side / 4));
    let create_volume = move |device: &Device| {
        let noise = create_floats(shape, DType::F32)(device);
        noise.zeros_like().slice_fill(foreground.clone(), 1.0) + noise
    };
    Workload::new(id, create_volume, move |volume| layer.forward(volume))
}

pub fn register(suite: &mut Suite) {
    suite.gpu_workloads.extend([
        create_workload("levelset/run-256/f32", [1, 256, 256, 256], 100),
        create_workload("levelset/run-512/f32", [1, 512, 512, 512], 100),
        create_workload("levelset/run-odd/f32", [2, 181, 217, 181], 100),
        create_workload("levelset/run-flat/f32", [1, 1, 4001, 4001], 100),
    ]);
    suite.cpu_workloads.push(create_workload("cpu-levelset/five-256/f32", [1, 256, 256, 256], 5));
}
