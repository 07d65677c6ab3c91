//! The ops as custom operations in Burn's fusion IR.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::tensor::DType;
use imgproc_plan::ops::label::{FilterPlan, LabelPlan, Property, RegionPlan};

use super::backend::LabelOps;
use super::requests;
use crate::extension::fusion::{custom_ops, describe_images, describe_tensor};
use crate::extension::{Image, Optional};

custom_ops! {
    impl LabelOps, prefix = "imgproc::", register_handlers for [Cube: "gpu", Flex: "flex"];

    fn label(mask: Image<Self>; plan: LabelPlan) -> (IntTensor<Self>, IntTensor<Self>) {
        validate: requests::validate_label,
        outputs: [
            describe_tensor(mask.shape, DType::I32),
            describe_tensor([plan.batch.image_count], DType::I32),
        ],
    }

    fn filter_components(
        mask: Image<Self>,
        markers: Optional<Self>;
        plan: FilterPlan
    ) -> Image<Self> {
        validate: requests::validate_filter_components,
        outputs: [mask],
    }

    fn measure_boxes(
        labels: IntTensor<Self>;
        plan: RegionPlan
    ) -> (IntTensor<Self>, IntTensor<Self>, IntTensor<Self>) {
        validate: requests::validate_measure_boxes,
        outputs: [1, 2, 3].map(|rank| describe_tensor(plan.box_shape()[..rank].to_vec(), DType::I32)),
    }

    fn measure_property(
        labels: IntTensor<Self>,
        areas: IntTensor<Self>,
        boxes: IntTensor<Self>,
        values: Optional<Self>;
        plan: RegionPlan,
        property: Property
    ) -> FloatTensor<Self> {
        validate: requests::validate_measure_property,
        outputs: [describe_tensor(plan.get_shape(property), DType::F32)],
    }

    fn find_otsu_bins(histograms: IntTensor<Self>;) -> IntTensor<Self> {
        validate: requests::validate_find_otsu_bins,
        outputs: [describe_images(&histograms, [1, 1], DType::I32)],
    }
}
