//! The ops on CubeCL runtimes.

use burn::tensor::DType;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use imgproc_kernels::ops::reduce as kernels;
use imgproc_plan::ops::reduce::{HistogramPlan, QuantilePlan, ReducePlan, Statistic};

use super::backend::ReduceOps;
use super::outputs::{ReduceOutputs, get_output_dtype, get_quantile_dtype};
use crate::extension::cube::{KernelContext, into_handle, into_optional_handle, launch};
use crate::extension::{Image, Optional};

impl ReduceOps for CubeBackend {
    fn reduce(image: Image<Self>, mask: Optional<Self>, plan: ReducePlan) -> ReduceOutputs<Self> {
        let (image, mask) = (image.into_inner(), into_optional_handle(mask));
        let context = KernelContext::new(&image);
        let mut outputs =
            kernels::compute_statistics(&context.client, &into_handle(image), mask.as_ref(), &plan);
        let take_output = |statistic: Statistic| {
            let tensor = outputs[statistic as usize].take()?;
            Some(Image::new(context.wrap(tensor, get_output_dtype(&plan, statistic))))
        };
        Statistic::ALL.map(take_output).into()
    }

    fn histogram(image: Image<Self>, mask: Optional<Self>, plan: HistogramPlan) -> CubeTensor {
        launch(image.into_inner(), DType::I32, |client, input| {
            kernels::compute_histogram(client, &input, into_optional_handle(mask).as_ref(), &plan)
        })
    }

    fn quantiles(image: Image<Self>, mask: Optional<Self>, plan: QuantilePlan) -> Image<Self> {
        let dtype = get_quantile_dtype(image.as_inner().dtype);
        Image::new(launch(image.into_inner(), dtype, |client, input| {
            kernels::compute_quantiles(client, &input, into_optional_handle(mask).as_ref(), &plan)
        }))
    }
}
