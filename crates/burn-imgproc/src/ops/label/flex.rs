//! The ops on the CPU.

use burn::backend::flex::{Flex, FlexTensor};
use burn::tensor::DType;
use imgproc_cpu::ops::label as cpu;
use imgproc_plan::ops::label::{FilterPlan, LabelPlan, Property, RegionPlan};

use super::backend::LabelOps;
use crate::extension::flex::{as_view, into_flex};
use crate::extension::{Image, Optional};

impl LabelOps for Flex {
    fn label(mask: Image<Self>, plan: LabelPlan) -> (FlexTensor, FlexTensor) {
        let (labels, counts) = cpu::label(as_view(mask.as_inner()), &plan);
        (into_flex(labels, DType::I32), into_flex(counts, DType::I32))
    }

    fn filter_components(
        mask: Image<Self>,
        markers: Optional<Self>,
        plan: FilterPlan,
    ) -> Image<Self> {
        let markers = markers.into_inner();
        mask.map(|mask: FlexTensor| {
            let output =
                cpu::filter_components(as_view(&mask), markers.as_ref().map(as_view), &plan);
            into_flex(output, mask.dtype())
        })
    }

    fn measure_boxes(labels: FlexTensor, plan: RegionPlan) -> (FlexTensor, FlexTensor, FlexTensor) {
        cpu::measure_boxes(as_view(&labels), &plan).map(|table| into_flex(table, DType::I32)).into()
    }

    fn measure_property(
        labels: FlexTensor,
        _areas: FlexTensor,
        _boxes: FlexTensor,
        values: Optional<Self>,
        plan: RegionPlan,
        property: Property,
    ) -> FlexTensor {
        let values = values.into_inner();
        let table =
            cpu::measure_property(as_view(&labels), values.as_ref().map(as_view), &plan, property);
        into_flex(table, DType::F32)
    }

    fn find_otsu_bins(histograms: FlexTensor) -> FlexTensor {
        into_flex(cpu::find_otsu_bins(as_view(&histograms)), DType::I32)
    }
}
