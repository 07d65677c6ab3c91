//! The op on CubeCL runtimes.

use burn::tensor::DType;
use burn_cubecl::CubeBackend;
use imgproc_kernels::ops::distance as kernels;
use imgproc_plan::ops::distance::DistancePlan;

use super::backend::{DistanceOps, DistanceOutputs};
use crate::extension::Image;
use crate::extension::cube::{KernelContext, into_handle};

impl DistanceOps for CubeBackend {
    fn compute_distances(mask: Image<Self>, plan: DistancePlan) -> DistanceOutputs<Self> {
        let context = KernelContext::new(mask.as_inner());
        let (distances, indices) =
            kernels::compute_distances(&context.client, into_handle(mask.into_inner()), &plan);
        DistanceOutputs {
            distances: Image::Float(context.wrap(distances, DType::F32)),
            indices: indices.map(|indices| Image::Int(context.wrap(indices, DType::I32))).into(),
        }
    }
}
