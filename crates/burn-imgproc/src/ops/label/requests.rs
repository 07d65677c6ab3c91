//! The checks of each op's arguments that a server repeats for a request.

use burn::tensor::DType;
use imgproc_plan::ops::label::{
    Criterion, FilterPlan, LabelPlan, MAX_OTSU_BINS, Property, RegionPlan,
};
use imgproc_plan::{Result, validate_equal, validate_that};

use crate::extension::fusion::{SpecExt, TensorSpec};

pub fn validate_label(mask: &TensorSpec, plan: &LabelPlan) -> Result<()> {
    // Labels of 64 bits are compared whole.
    if matches!(mask.dtype, DType::I64 | DType::U64) {
        mask.get_size::<2>("`mask`")?;
    } else {
        mask.validate_mask("`mask`")?;
    }
    validate_equal(
        "the plan",
        *plan,
        LabelPlan::new(&mask.shape, plan.connectivity, plan.foreground)?,
    )
}

pub fn validate_filter_components(
    mask: &TensorSpec,
    markers: &Option<TensorSpec>,
    plan: &FilterPlan,
) -> Result<()> {
    mask.validate_mask("`mask`")?;
    validate_label(mask, &plan.labeling)?;
    validate_equal("the plan", *plan, FilterPlan::new(plan.labeling, plan.criterion)?)?;
    let has_markers = plan.criterion == Criterion::Marked;
    validate_equal("the presence of `markers`", markers.is_some(), has_markers)?;
    markers.iter().try_for_each(|markers| {
        markers.validate_mask("`markers`")?;
        validate_equal("the shape of `markers`", &markers.shape, &mask.shape)
    })
}

pub fn validate_measure_boxes(labels: &TensorSpec, plan: &RegionPlan) -> Result<()> {
    labels.validate_mask("`labels`")?;
    validate_equal("the dtype of `labels`", labels.dtype, DType::I32)?;
    let expected = RegionPlan::new(&labels.shape, plan.batch.axis_count, plan.capacity)?;
    validate_equal("the plan", *plan, expected)
}

pub fn validate_measure_property(
    labels: &TensorSpec,
    areas: &TensorSpec,
    boxes: &TensorSpec,
    values: &Option<TensorSpec>,
    plan: &RegionPlan,
    property: &Property,
) -> Result<()> {
    validate_measure_boxes(labels, plan)?;
    plan.validate_property(*property)?;
    areas.validate("`areas`", &plan.box_shape()[..2], DType::I32)?;
    boxes.validate("`boxes`", &plan.box_shape(), DType::I32)?;
    let has_values = *property == Property::Intensities;
    validate_equal("the presence of `values`", values.is_some(), has_values)?;
    values.iter().try_for_each(|values| values.validate("`values`", &labels.shape, DType::F32))
}

pub fn validate_find_otsu_bins(histograms: &TensorSpec) -> Result<()> {
    let is_valid = histograms.dtype == DType::I32
        && matches!(histograms.get_size("`histograms`")?, [1, 2..=MAX_OTSU_BINS]);
    let allowed = format_args!("i32 rows of 2 to {MAX_OTSU_BINS} bins");
    validate_that(is_valid, "`histograms`", histograms, allowed)
}
