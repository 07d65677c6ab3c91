//! The ops on the CPU.

use burn::backend::flex::{Flex, FlexTensor};
use burn::tensor::DType;
use imgproc_cpu::ops::warp as cpu;
use imgproc_plan::ops::warp::{EstimatePlan, PositionSource, RoiPlan, WarpCropPlan, WarpPlan};

use super::backend::WarpOps;
use crate::extension::flex::{as_view, into_dense, into_flex, to_data_type};
use crate::extension::{Image, Optional};
use crate::ops::preprocess::into_readable_flex_frames;

/// A grid may have any strides, but matrices must be contiguous.
fn into_coordinates(tensor: Optional<Flex>, plan: &WarpPlan) -> Option<FlexTensor> {
    let is_grid = matches!(plan.source, PositionSource::Grid(_));
    tensor.into_inner().map(|tensor| if is_grid { tensor } else { tensor.to_contiguous() })
}

impl WarpOps for Flex {
    fn warp(images: Image<Self>, coordinates: Optional<Self>, plan: WarpPlan) -> Image<Self> {
        let coordinates = into_coordinates(coordinates, &plan);
        images.map(|images: FlexTensor| {
            let output = cpu::warp(as_view(&images), coordinates.as_ref().map(as_view), &plan);
            into_flex(output, images.dtype())
        })
    }

    fn warp_image_backward(
        gradient: FlexTensor,
        coordinates: Optional<Self>,
        plan: WarpPlan,
        input_size: [usize; 2],
    ) -> FlexTensor {
        let (gradient, coordinates) =
            (gradient.to_contiguous(), into_coordinates(coordinates, &plan));
        let coordinates = coordinates.as_ref().map(as_view);
        let output =
            cpu::compute_image_gradient(as_view(&gradient), coordinates, &plan, input_size);
        into_flex(output, gradient.dtype())
    }

    fn warp_grid_backward(
        gradient: FlexTensor,
        images: FlexTensor,
        grid: FlexTensor,
        plan: WarpPlan,
    ) -> FlexTensor {
        let (gradient, images) = (gradient.to_contiguous(), images.to_contiguous());
        let output =
            cpu::compute_grid_gradient(as_view(&gradient), as_view(&images), as_view(&grid), &plan);
        into_flex(output, grid.dtype())
    }

    fn resolve_matrices(matrices: FlexTensor, is_inverse: bool) -> FlexTensor {
        let (row_count, matrices) = (matrices.layout().shape()[1], into_dense(matrices));
        into_flex(cpu::resolve_matrices(matrices.storage(), row_count, is_inverse), DType::F32)
    }

    fn warp_crops(
        frames: FlexTensor,
        regions: FlexTensor,
        plan: WarpCropPlan,
        dtype: DType,
    ) -> (FlexTensor, FlexTensor) {
        let (frames, regions) = (into_readable_flex_frames(frames), into_dense(regions));
        let (images, records) =
            cpu::warp_crops(as_view(&frames), regions.storage(), &plan, to_data_type(dtype));
        (into_flex(images, dtype), into_flex(records, DType::F32))
    }

    fn estimate_transforms(
        source: FlexTensor,
        target: FlexTensor,
        plan: EstimatePlan,
    ) -> FlexTensor {
        let (source, target) = (into_dense(source), into_dense(target));
        into_flex(cpu::estimate_transforms(source.storage(), target.storage(), &plan), DType::F32)
    }

    fn roi_align(features: FlexTensor, boxes: FlexTensor, plan: RoiPlan) -> FlexTensor {
        let output = cpu::roi_align(as_view(&features), into_dense(boxes).storage(), &plan);
        into_flex(output, features.dtype())
    }

    fn roi_align_backward(gradient: FlexTensor, boxes: FlexTensor, plan: RoiPlan) -> FlexTensor {
        let (gradient, boxes) = (gradient.to_contiguous(), into_dense(boxes));
        let output = cpu::compute_roi_gradient(as_view(&gradient), boxes.storage(), &plan);
        into_flex(output, gradient.dtype())
    }
}
