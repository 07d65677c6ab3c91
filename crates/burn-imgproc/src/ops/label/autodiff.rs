//! The ops under automatic differentiation. None has a gradient.

use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{AutodiffBackend, Backend};
use imgproc_plan::ops::label::{FilterPlan, LabelPlan, Property, RegionPlan};

use super::backend::LabelOps;
use crate::extension::autodiff::{into_inner_image, into_inner_optional, into_untracked};
use crate::extension::{Image, Optional};

impl<B: Backend + LabelOps, C: CheckpointStrategy> LabelOps for Autodiff<B, C> {
    fn label(mask: Image<Self>, plan: LabelPlan) -> (IntTensor<Self>, IntTensor<Self>) {
        B::label(into_inner_image(mask), plan)
    }

    fn filter_components(
        mask: Image<Self>,
        markers: Optional<Self>,
        plan: FilterPlan,
    ) -> Image<Self> {
        let markers = into_inner_optional::<B, C>(markers);
        into_untracked(B::filter_components(into_inner_image(mask), markers, plan))
    }

    fn measure_boxes(
        labels: IntTensor<Self>,
        plan: RegionPlan,
    ) -> (IntTensor<Self>, IntTensor<Self>, IntTensor<Self>) {
        B::measure_boxes(labels, plan)
    }

    fn measure_property(
        labels: IntTensor<Self>,
        areas: IntTensor<Self>,
        boxes: IntTensor<Self>,
        values: Optional<Self>,
        plan: RegionPlan,
        property: Property,
    ) -> FloatTensor<Self> {
        let values = into_inner_optional::<B, C>(values);
        Self::from_inner(B::measure_property(labels, areas, boxes, values, plan, property))
    }

    fn find_otsu_bins(histograms: IntTensor<Self>) -> IntTensor<Self> {
        B::find_otsu_bins(histograms)
    }
}
