//! The ops as custom operations in Burn's fusion IR.

use burn::backend::Backend;
use burn::tensor::DType;
use imgproc_plan::ops::distance::DistancePlan;

use super::backend::{DistanceOps, DistanceOutputs};
use super::requests;
use crate::extension::Image;
use crate::extension::fusion::{Operands, Primitive, Slots, custom_ops, describe_tensor};

custom_ops! {
    impl DistanceOps, prefix = "imgproc::", register_handlers for [Cube: "gpu", Flex: "flex"];

    fn compute_distances(mask: Image<Self>; plan: DistancePlan) -> DistanceOutputs<Self> {
        validate: requests::validate_compute_distances,
        outputs: [
            Some(describe_tensor(mask.shape.clone(), DType::F32)),
            plan.has_indices.then(|| describe_tensor(mask.shape.clone(), DType::I32)),
        ],
    }
}

impl<T: Primitive, B> Operands<T> for DistanceOutputs<B>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
{
    fn flatten(self, slots: &mut Slots<T>) {
        (self.distances, self.indices).flatten(slots);
    }

    fn unflatten(slots: &mut impl Iterator<Item = Option<T>>) -> Self {
        let (distances, indices) = Operands::unflatten(slots);
        Self { distances, indices }
    }
}
