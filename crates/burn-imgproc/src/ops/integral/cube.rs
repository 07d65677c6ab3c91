//! The ops on CubeCL runtimes.

use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use imgproc_kernels::ops::integral as kernels;
use imgproc_plan::ops::integral::IntegralPlan;

use super::backend::{IntegralOps, to_dtype};
use crate::extension::Image;
use crate::extension::cube::launch;

impl IntegralOps for CubeBackend {
    fn integral(image: Image<Self>, plan: IntegralPlan) -> Image<Self> {
        image.map(|tensor: CubeTensor| {
            launch(tensor, to_dtype(plan.output_type()), |client, input| {
                kernels::integral(client, input, &plan)
            })
        })
    }
}
