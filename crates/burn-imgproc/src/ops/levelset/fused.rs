//! Iterations that run as the backend's fused op.

use std::sync::Arc;

use burn::backend::Dispatch;
use burn::tensor::{DType, Int, Tensor};
use imgproc_plan::ops::levelset::{CONVERGENCE_CHECK_INTERVAL, LevelSetPlan, ProgressField};

use super::backend::LevelSetOps;
use super::segmentation::BatchOutput;

/// `means` and `progress` have one axis, so that they have no row padding.
struct State {
    phi: Tensor<4>,
    means: Tensor<1>,
    progress: Tensor<1, Int>,
}

impl State {
    fn run_plan(self, data: &Tensor<4>, plan: LevelSetPlan) -> Self {
        let (phi, means, progress) = <Dispatch as LevelSetOps>::level_set(
            data.clone().into_dispatch(),
            self.phi.into_dispatch(),
            self.means.into_dispatch(),
            self.progress.into_dispatch(),
            Arc::new(plan),
        );
        Self {
            phi: Tensor::from_dispatch(phi),
            means: Tensor::from_dispatch(means),
            progress: Tensor::from_dispatch(progress),
        }
    }

    fn have_all_stopped(&self) -> bool {
        let fields = self.progress.to_data();
        let flags = fields.iter::<i32>().skip(ProgressField::HasStopped as usize);
        flags.step_by(ProgressField::COUNT).all(|flag| flag == 1)
    }
}

/// Runs `plan` on `[N, D, H, W]` volumes. `report` receives the number of iterations that have started.
pub fn run_fused(
    data: &Tensor<4>,
    phi: Tensor<4>,
    plan: &LevelSetPlan,
    report: &mut dyn FnMut(usize),
) -> BatchOutput {
    let (volume_count, device) = (data.dims()[0], data.device());
    let mut state = State {
        phi,
        means: Tensor::zeros([2 * volume_count], (&device, DType::F32)),
        progress: Tensor::zeros([ProgressField::COUNT * volume_count], (&device, DType::I32)),
    };
    for first_iteration in (0..plan.iteration_count).step_by(CONVERGENCE_CHECK_INTERVAL) {
        if first_iteration > 0 && !plan.force_iterations && state.have_all_stopped() {
            break;
        }
        let iteration_count =
            CONVERGENCE_CHECK_INTERVAL.min(plan.iteration_count - first_iteration);
        state = state.run_plan(
            data,
            LevelSetPlan { iteration_count, applies_final_update: false, ..plan.clone() },
        );
        report(first_iteration + iteration_count);
    }
    let State { phi, means, progress } =
        state.run_plan(data, LevelSetPlan { iteration_count: 0, ..plan.clone() });
    let progress = progress.reshape([volume_count, ProgressField::COUNT, 1, 1]);
    BatchOutput {
        phi,
        means: [0, 1]
            .map(|region| means.clone().reshape([volume_count, 2, 1, 1]).narrow(1, region, 1)),
        iteration_counts: progress.narrow(1, ProgressField::IterationCount as usize, 1),
    }
}
