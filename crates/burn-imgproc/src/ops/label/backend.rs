//! The backend extension trait. Its arguments are already validated, and not empty.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, backend_extension};
use imgproc_plan::ops::label::{FilterPlan, LabelPlan, Property, RegionPlan};

use crate::extension::{Image, Optional};

#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Flex: cfg(feature = "flex"), Autodiff)]
pub trait LabelOps: Backend {
    /// The labels and the counts. `mask` has values of 8 or 32 bits.
    fn label(
        #[extension_type] mask: Image<Self>,
        plan: LabelPlan,
    ) -> (IntTensor<Self>, IntTensor<Self>);

    /// `mask` and `markers` have one shape, and values of 8 or 32 bits.
    fn filter_components(
        #[extension_type] mask: Image<Self>,
        #[extension_type] markers: Optional<Self>,
        plan: FilterPlan,
    ) -> Image<Self>;

    /// The counts, areas and bounding boxes of i32 `labels`.
    fn measure_boxes(
        labels: IntTensor<Self>,
        plan: RegionPlan,
    ) -> (IntTensor<Self>, IntTensor<Self>, IntTensor<Self>);

    /// The detached table of `property`. `values` is f32, and has the shape of `labels`.
    fn measure_property(
        labels: IntTensor<Self>,
        areas: IntTensor<Self>,
        boxes: IntTensor<Self>,
        #[extension_type] values: Optional<Self>,
        plan: RegionPlan,
        property: Property,
    ) -> FloatTensor<Self>;

    /// The last bin of the lower class of each histogram.
    fn find_otsu_bins(histograms: IntTensor<Self>) -> IntTensor<Self>;
}
