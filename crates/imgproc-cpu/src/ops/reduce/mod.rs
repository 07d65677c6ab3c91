//! Statistics and histograms.

mod accumulator;
mod double_precision;
mod histogram;
mod input;
mod lanes;
mod layout;
mod quantiles;
mod run;
mod statistics;

pub use self::quantiles::compute_quantiles;
use imgproc_plan::ops::reduce::{HistogramPlan, ReducePlan, Scope, Statistic};

use self::input::Input;
use crate::dispatch_storage;
use crate::primitives::reorder::deinterleave;
use crate::primitives::tensor::{DataType, OwnedTensor, TensorView};

/// The requested statistics of `image`, in the order of [`Statistic::ALL`]. Integers are i32.
/// Floats are f64 for an f64 image, and otherwise f32.
pub fn compute_statistics(
    image: TensorView,
    mask: Option<TensorView>,
    plan: &ReducePlan,
) -> Vec<OwnedTensor> {
    if image.dtype == DataType::F64 {
        return double_precision::compute_statistics(Input::new(image, mask), plan);
    }
    // Other statistics are fastest with interleaved channels.
    let prefers_planar = plan.scope == Scope::Image && plan.requested.contains(Statistic::Variance);
    let planar = prefers_planar.then(|| deinterleave(image)).flatten();
    let image = planar.as_ref().map_or(image, |planar| planar.as_view(image.dtype));
    dispatch_storage!(image.dtype, |T| {
        statistics::compute_statistics::<T>(Input::new(image, mask), plan)
    })
}

/// The `[.., 1, bins]` histograms of `image`, as i32.
pub fn compute_histogram(
    image: TensorView,
    mask: Option<TensorView>,
    plan: &HistogramPlan,
) -> OwnedTensor {
    if image.dtype == DataType::F64 {
        return double_precision::compute_histogram(Input::new(image, mask), plan);
    }
    let planar = deinterleave(image);
    let image = planar.as_ref().map_or(image, |planar| planar.as_view(image.dtype));
    dispatch_storage!(image.dtype, |T| {
        histogram::compute_histogram::<T>(Input::new(image, mask), plan)
    })
}
