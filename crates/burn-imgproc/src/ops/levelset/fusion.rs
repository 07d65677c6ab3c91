//! The ops as custom operations in Burn's fusion IR.

use std::sync::Arc;

use burn::backend::tensor::{FloatTensor, IntTensor};
use imgproc_plan::ops::levelset::LevelSetPlan;

use super::backend::LevelSetOps;
use super::requests;
use crate::extension::fusion::custom_ops;

custom_ops! {
    impl LevelSetOps, prefix = "imgproc::", register_handlers for [Cube: "gpu", Flex: "flex"];

    fn level_set(
        data: FloatTensor<Self>,
        phi: FloatTensor<Self>,
        means: FloatTensor<Self>,
        progress: IntTensor<Self>;
        plan: Arc<LevelSetPlan>
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>) {
        validate: requests::validate_level_set,
        outputs: [phi, means, progress],
    }
}
