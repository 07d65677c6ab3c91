//! The ops on CubeCL runtimes.

use burn::tensor::DType;
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use imgproc_kernels::ops::label::{self as kernels, RegionTables};
use imgproc_plan::ops::label::{FilterPlan, LabelPlan, Property, RegionPlan};

use super::backend::LabelOps;
use crate::extension::cube::{
    KernelContext, into_dense_handle, into_handle, into_optional_handle, launch, map_image,
};
use crate::extension::{Image, Optional};

impl LabelOps for CubeBackend {
    fn label(mask: Image<Self>, plan: LabelPlan) -> (CubeTensor, CubeTensor) {
        let context = KernelContext::new(mask.as_inner());
        let (labels, counts) =
            kernels::label(&context.client, into_handle(mask.into_inner()), &plan);
        (context.wrap(labels, DType::I32), context.wrap(counts, DType::I32))
    }

    fn filter_components(
        mask: Image<Self>,
        markers: Optional<Self>,
        plan: FilterPlan,
    ) -> Image<Self> {
        map_image(mask, |client, mask| {
            kernels::filter_components(client, mask, into_optional_handle(markers), &plan)
        })
    }

    fn measure_boxes(labels: CubeTensor, plan: RegionPlan) -> (CubeTensor, CubeTensor, CubeTensor) {
        let context = KernelContext::new(&labels);
        let tables = kernels::measure_boxes(&context.client, into_handle(labels), &plan);
        tables.map(|table| context.wrap(table, DType::I32)).into()
    }

    fn measure_property(
        labels: CubeTensor,
        areas: CubeTensor,
        boxes: CubeTensor,
        values: Optional<Self>,
        plan: RegionPlan,
        property: Property,
    ) -> CubeTensor {
        launch(labels, DType::F32, |client, labels| {
            let [areas, boxes] = [areas, boxes].map(into_dense_handle);
            let tables = RegionTables { labels, areas, boxes };
            kernels::measure_property(client, tables, into_optional_handle(values), &plan, property)
        })
    }

    fn find_otsu_bins(histograms: CubeTensor) -> CubeTensor {
        launch(into_contiguous(histograms), DType::I32, kernels::find_otsu_bins)
    }
}
