//! The ops as custom operations in Burn's fusion IR.

use burn::backend::Backend;
use burn::backend::tensor::IntTensor;
use burn::tensor::DType;
use imgproc_plan::ops::reduce::{HistogramPlan, QuantilePlan, ReducePlan, Statistic};

use super::backend::ReduceOps;
use super::outputs::{PerStatistic, ReduceOutputs, get_output_dtype, get_quantile_dtype};
use super::requests;
use crate::extension::fusion::{Operands, Primitive, Slots, custom_ops, describe_images};
use crate::extension::{Image, Optional};

custom_ops! {
    impl ReduceOps, prefix = "imgproc::", register_handlers for [Cube: "gpu", Flex: "flex"];

    fn reduce(image: Image<Self>, mask: Optional<Self>; plan: ReducePlan) -> ReduceOutputs<Self> {
        validate: requests::validate_reduce,
        outputs: Statistic::ALL.map(|statistic| {
            plan.requested.contains(statistic).then(|| {
                let dtype = get_output_dtype(&plan, statistic);
                describe_images(&image, plan.get_output_size(statistic), dtype)
            })
        }),
    }

    fn histogram(image: Image<Self>, mask: Optional<Self>; plan: HistogramPlan) -> IntTensor<Self> {
        validate: requests::validate_histogram,
        outputs: [describe_images(&image, [1, plan.bin_count], DType::I32)],
    }

    fn quantiles(image: Image<Self>, mask: Optional<Self>; plan: QuantilePlan) -> Image<Self> {
        validate: requests::validate_quantiles,
        outputs: [
            describe_images(&image, [1, plan.probabilities.len()], get_quantile_dtype(image.dtype)),
        ],
    }
}

impl<T: Primitive, B> Operands<T> for ReduceOutputs<B>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
{
    fn flatten(self, slots: &mut Slots<T>) {
        slots.extend(
            PerStatistic::<Image<B>>::from(self).map(|output| output.map(Image::into_inner)),
        );
    }

    fn unflatten(slots: &mut impl Iterator<Item = Option<T>>) -> Self {
        Statistic::ALL.map(|_| slots.next().flatten().map(Image::<B>::new)).into()
    }
}
