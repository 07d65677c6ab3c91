//! The ops on the CPU.

use std::sync::Arc;

use burn::backend::flex::{Flex, FlexTensor};
use imgproc_cpu::ops::levelset::{LevelSetState, run_level_set};
use imgproc_plan::ops::levelset::LevelSetPlan;

use super::backend::LevelSetOps;
use crate::extension::flex::{as_view, into_dense};

impl LevelSetOps for Flex {
    fn level_set(
        data: FlexTensor,
        phi: FlexTensor,
        means: FlexTensor,
        progress: FlexTensor,
        plan: Arc<LevelSetPlan>,
    ) -> (FlexTensor, FlexTensor, FlexTensor) {
        let [mut phi, mut means, mut progress] = [phi, means, progress].map(into_dense);
        let state = LevelSetState {
            phi: phi.storage_mut(),
            means: means.storage_mut(),
            progress: progress.storage_mut(),
        };
        run_level_set(as_view(&data), state, &plan);
        (phi, means, progress)
    }
}
