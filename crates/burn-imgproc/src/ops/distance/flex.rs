//! The op on the CPU.

use burn::backend::flex::Flex;
use burn::tensor::DType;
use imgproc_cpu::ops::distance as cpu;
use imgproc_plan::ops::distance::DistancePlan;

use super::backend::{DistanceOps, DistanceOutputs};
use crate::extension::Image;
use crate::extension::flex::{as_view, into_flex};

impl DistanceOps for Flex {
    fn compute_distances(mask: Image<Self>, plan: DistancePlan) -> DistanceOutputs<Self> {
        let (distances, indices) = cpu::compute_distances(as_view(mask.as_inner()), &plan);
        DistanceOutputs {
            distances: Image::Float(into_flex(distances, DType::F32)),
            indices: indices.map(|indices| Image::Int(into_flex(indices, DType::I32))).into(),
        }
    }
}
