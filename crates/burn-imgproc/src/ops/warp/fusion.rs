//! The ops as custom operations in Burn's fusion IR.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::tensor::DType;
use imgproc_plan::ops::warp::{EstimatePlan, RECORD_LEN, RoiPlan, WarpCropPlan, WarpPlan};

use super::backend::WarpOps;
use super::requests::{self, get_shape};
use crate::extension::fusion::{custom_ops, describe_images, describe_tensor};
use crate::extension::{Image, Optional};

custom_ops! {
    impl WarpOps, prefix = "imgproc::", register_handlers for [Cube: "gpu", Flex: "flex"];

    fn warp(images: Image<Self>, coordinates: Optional<Self>; plan: WarpPlan) -> Image<Self> {
        validate: requests::validate_warp,
        outputs: [
            describe_images(&images, plan.get_output_size(get_shape(&coordinates)), images.dtype),
        ],
    }

    fn warp_image_backward(
        gradient: FloatTensor<Self>,
        coordinates: Optional<Self>;
        plan: WarpPlan,
        input_size: [usize; 2]
    ) -> FloatTensor<Self> {
        validate: requests::validate_warp_image_backward,
        outputs: [describe_images(&gradient, input_size, gradient.dtype)],
    }

    fn warp_grid_backward(
        gradient: FloatTensor<Self>,
        images: FloatTensor<Self>,
        grid: FloatTensor<Self>;
        plan: WarpPlan
    ) -> FloatTensor<Self> {
        validate: requests::validate_warp_grid_backward,
        outputs: [grid],
    }

    fn resolve_matrices(matrices: FloatTensor<Self>; is_inverse: bool) -> FloatTensor<Self> {
        validate: requests::validate_resolve_matrices,
        outputs: [describe_tensor([matrices.shape[0], 3, 3], DType::F32)],
    }

    fn warp_crops(
        frames: IntTensor<Self>,
        regions: FloatTensor<Self>;
        plan: WarpCropPlan,
        dtype: DType
    ) -> (FloatTensor<Self>, FloatTensor<Self>) {
        validate: requests::validate_warp_crops,
        outputs: [
            describe_tensor(plan.output_shape(), dtype),
            describe_tensor([plan.output_shape()[0], RECORD_LEN], DType::F32),
        ],
    }

    fn estimate_transforms(
        source: FloatTensor<Self>,
        target: FloatTensor<Self>;
        plan: EstimatePlan
    ) -> FloatTensor<Self> {
        validate: requests::validate_estimate_transforms,
        outputs: [describe_tensor([plan.transform_count, plan.row_count, 3], DType::F32)],
    }

    fn roi_align(
        features: FloatTensor<Self>,
        boxes: FloatTensor<Self>;
        plan: RoiPlan
    ) -> FloatTensor<Self> {
        validate: requests::validate_roi_align,
        outputs: [describe_tensor(plan.output_shape, features.dtype)],
    }

    fn roi_align_backward(
        gradient: FloatTensor<Self>,
        boxes: FloatTensor<Self>;
        plan: RoiPlan
    ) -> FloatTensor<Self> {
        validate: requests::validate_roi_align_backward,
        outputs: [describe_tensor(plan.feature_shape, gradient.dtype)],
    }
}
