//! The ops on CubeCL runtimes.

use std::sync::Arc;

use burn::tensor::DType;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use imgproc_kernels::ops::levelset::{LevelSetState, run_level_set};
use imgproc_plan::ops::levelset::LevelSetPlan;

use super::backend::LevelSetOps;
use crate::extension::cube::{KernelContext, into_handle};

impl LevelSetOps for CubeBackend {
    fn level_set(
        data: CubeTensor,
        phi: CubeTensor,
        means: CubeTensor,
        progress: CubeTensor,
        plan: Arc<LevelSetPlan>,
    ) -> (CubeTensor, CubeTensor, CubeTensor) {
        let context = KernelContext::new(&data);
        let [phi, means, progress] = [phi, means, progress].map(into_handle);
        let state = LevelSetState { phi, means, progress };
        let LevelSetState { phi, means, progress } =
            run_level_set(&context.client, &into_handle(data), state, &plan);
        (
            context.wrap(phi, DType::F32),
            context.wrap(means, DType::F32),
            context.wrap(progress, DType::I32),
        )
    }
}
