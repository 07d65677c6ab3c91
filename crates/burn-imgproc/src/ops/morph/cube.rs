//! The ops on CubeCL runtimes.

use std::sync::Arc;

use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use imgproc_kernels::ops::morph as kernels;
use imgproc_plan::ops::morph::{BitStage, MergePlan, MorphPlan, Stage};

use super::backend::{MergeOps, MorphOps};
use super::backward::backpropagate;
use crate::extension::Image;
use crate::extension::cube::{into_handle, launch, map_image};

impl MorphOps for CubeBackend {
    fn morph(image: Image<Self>, plan: Arc<MorphPlan>) -> Image<Self> {
        map_image(image, |client, input| kernels::morph(client, input, &plan))
    }

    fn morph_backward(input: CubeTensor, gradient: CubeTensor, plan: Arc<MorphPlan>) -> CubeTensor {
        if plan.stages[0].is_separable() && !kernels::supports_rect_backward(&plan) {
            return backpropagate::<Self>(
                input,
                gradient,
                plan.create_separated_plans(&plan.stages),
            );
        }
        let dtype = input.dtype;
        launch(input, dtype, |client, input| {
            kernels::morph_backward(client, input, into_handle(gradient), &plan)
        })
    }

    fn morph_bits(mask: CubeTensor, stages: Vec<BitStage>) -> CubeTensor {
        let dtype = mask.dtype;
        launch(mask, dtype, |client, mask| kernels::morph_bits(client, mask, &stages))
    }
}

impl MergeOps for CubeBackend {
    fn merge_volumes(target: Image<Self>, source: Image<Self>, plan: MergePlan) -> Image<Self> {
        let tensor: &CubeTensor = target.as_inner();
        let target = if tensor.can_mut() && tensor.is_nonoverlapping() {
            target
        } else {
            // Burn cannot copy u8 on WGSL.
            let size = *tensor.meta.shape().last_chunk().expect("a volume has three axes");
            Self::morph(target, Arc::new(plan.depth.with_stage(Stage::identity(), size)))
        };
        let source = into_handle(source.into_inner());
        map_image(target, |client, target| {
            kernels::merge_volumes(client, &target, &source, &plan);
            target
        })
    }
}
