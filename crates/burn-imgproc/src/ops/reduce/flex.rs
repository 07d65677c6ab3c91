//! The ops on the CPU.

use burn::backend::flex::{Flex, FlexTensor};
use burn::backend::ops::FloatTensorOps;
use burn::tensor::DType;
use imgproc_cpu::ops::reduce as cpu;
use imgproc_plan::ops::reduce::{HistogramPlan, QuantilePlan, ReducePlan, Statistic};

use super::backend::ReduceOps;
use super::outputs::{ReduceOutputs, get_output_dtype, get_quantile_dtype};
use crate::extension::flex::{as_view, into_flex};
use crate::extension::{Image, Optional};

impl ReduceOps for Flex {
    fn reduce(image: Image<Self>, mask: Optional<Self>, plan: ReducePlan) -> ReduceOutputs<Self> {
        let (image, mask) = (image.into_inner(), mask.into_inner());
        let mut outputs =
            cpu::compute_statistics(as_view(&image), mask.as_ref().map(as_view), &plan).into_iter();
        let mut take_output = |statistic: Statistic| {
            let output = outputs.next().expect("each requested statistic has an output");
            let dtype = get_output_dtype(&plan, statistic);
            let computed_dtype = if dtype.size() < 4 { DType::F32 } else { dtype };
            let tensor = into_flex(output, computed_dtype);
            Image::new(match dtype == computed_dtype {
                true => tensor,
                false => Self::float_cast(tensor, dtype.into()),
            })
        };
        Statistic::ALL
            .map(|statistic| plan.requested.contains(statistic).then(|| take_output(statistic)))
            .into()
    }

    fn histogram(image: Image<Self>, mask: Optional<Self>, plan: HistogramPlan) -> FlexTensor {
        let (image, mask) = (image.into_inner(), mask.into_inner());
        into_flex(
            cpu::compute_histogram(as_view(&image), mask.as_ref().map(as_view), &plan),
            DType::I32,
        )
    }

    fn quantiles(image: Image<Self>, mask: Optional<Self>, plan: QuantilePlan) -> Image<Self> {
        let (image, mask): (FlexTensor, _) = (image.into_inner(), mask.into_inner());
        let output = cpu::compute_quantiles(as_view(&image), mask.as_ref().map(as_view), &plan);
        Image::new(into_flex(output, get_quantile_dtype(image.dtype())))
    }
}
