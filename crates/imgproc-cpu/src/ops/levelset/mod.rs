//! Level-set segmentation.

mod iterations;
mod passes;
mod smoothing;

use imgproc_plan::ops::levelset::LevelSetPlan;

pub use self::iterations::LevelSetState;
use crate::dispatch_type;
use crate::primitives::tensor::TensorView;

/// Runs the plan's iterations on the `[N, D, H, W]` volumes in `data`, of f32, f16 or bf16.
pub fn run_level_set(data: TensorView, state: LevelSetState, plan: &LevelSetPlan) {
    let (layout, depth) = (&data.get_layout().to_planar(), data.shape[1]);
    dispatch_type!(data.dtype.to_unsigned(), [U32 => f32, U16 => u16], |T| {
        iterations::run_iterations::<T>(&data.as_image(layout), depth, state, plan)
    });
}
