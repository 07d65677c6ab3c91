//! The gradients of statistics. Each float output gets its derivative in every pixel of the input.

use burn::backend::Dispatch;
use burn::tensor::{Bool, FloatDType, Int, Tensor};
use imgproc_plan::ops::reduce::{ReducePlan, Scope, Statistic};

use super::backend::ReduceOps;
use super::masked::Masked;
use super::outputs::get_output_dtype;
use super::statistics::{Statistics, compute_detached, unwrap_output};
use crate::ImageKind;
use crate::extension::create_indices;

/// The statistics of a validated `input` that autodiff tracks.
pub fn compute_tracked<const D: usize, K: ImageKind>(
    input: Masked<D, K>,
    plan: ReducePlan,
) -> Statistics<D> {
    use Statistic::*;
    let get_dependencies = |statistic| match statistic {
        Mean | Variance => [statistic, Mean, Count],
        Min => [Min, MinAt, MinAt],
        Max => [Max, MaxAt, MaxAt],
        other => [other; 3],
    };
    let images = Tensor::<D>::from_dispatch(input.images.clone().into_dispatch());
    let (shape, mask) = (images.dims(), input.mask.clone());
    let is_empty = shape.contains(&0);
    let is_masked_out = mask.filter(|_| !is_empty).map(Tensor::bool_not);
    let requested = plan.requested.iter().flat_map(get_dependencies).collect();
    let outputs = compute_detached(input, ReducePlan { requested, ..plan });

    let sum_dtype = FloatDType::from(get_output_dtype(&plan, Sum));
    let get_reciprocal_count = || unwrap_output(outputs.count.clone()).cast(sum_dtype).recip();
    let select_position = |position: &Option<Tensor<D, Int>>| {
        encode_one_hot(unwrap_output(position.clone()), shape, plan.scope).cast(sum_dtype)
    };
    let compute_local_gradient = |statistic, value: &Tensor<D>| {
        let gradient = match statistic {
            Sum => value.ones_like(),
            Mean => get_reciprocal_count(),
            Variance => {
                // A deviation can overflow, but half of it cannot.
                let half_deviations = images.clone().detach().cast(sum_dtype) * 0.5
                    - unwrap_output(outputs.mean.clone()) * 0.5;
                half_deviations * (get_reciprocal_count() * 4.0)
            }
            Min => select_position(&outputs.min_at),
            Max => select_position(&outputs.max_at),
            other => unreachable!("{other:?} has no gradient"),
        };
        match is_masked_out.clone() {
            Some(is_masked_out) => gradient.expand(shape).mask_fill(is_masked_out, 0.0),
            None => gradient.expand(shape),
        }
    };
    let track_output = |statistic, value: &Option<Tensor<D>>| {
        let value = value.clone().filter(|_| plan.requested.contains(statistic))?;
        let local_gradient = match is_empty {
            true => images.clone().detach(),
            false => compute_local_gradient(statistic, &value),
        };
        let [images, value, local_gradient] =
            [images.clone(), value, local_gradient].map(Tensor::into_dispatch);
        Some(Tensor::from_dispatch(<Dispatch as ReduceOps>::attach_gradient(
            images,
            value,
            local_gradient,
        )))
    };
    let keep_if_requested = |statistic, value: &Option<Tensor<D, Int>>| {
        value.clone().filter(|_| plan.requested.contains(statistic))
    };
    Statistics {
        sum: track_output(Sum, &outputs.sum),
        mean: track_output(Mean, &outputs.mean),
        variance: track_output(Variance, &outputs.variance),
        min: track_output(Min, &outputs.min),
        max: track_output(Max, &outputs.max),
        min_at: keep_if_requested(MinAt, &outputs.min_at),
        max_at: keep_if_requested(MaxAt, &outputs.max_at),
        nonzero: keep_if_requested(Nonzero, &outputs.nonzero),
        count: keep_if_requested(Count, &outputs.count),
    }
}

/// A mask of `shape` that is true at each `position`, an argmin or argmax output for `scope`.
fn encode_one_hot<const D: usize>(
    position: Tensor<D, Int>,
    shape: [usize; D],
    scope: Scope,
) -> Tensor<D, Bool> {
    let match_coordinate = |axis: usize, coordinate: Tensor<D, Int>| {
        let lens: [usize; D] =
            std::array::from_fn(|other| if other == axis { shape[axis] } else { 1 });
        let indices = create_indices(shape[axis], &coordinate.device());
        indices.reshape(lens).expand(shape).equal(coordinate.expand(shape))
    };
    match scope {
        Scope::Column => match_coordinate(D - 2, position),
        Scope::Row => match_coordinate(D - 1, position),
        _ => {
            let [y, x] = [0, 1].map(|index| position.clone().narrow(D - 1, index, 1));
            match_coordinate(D - 2, y).bool_and(match_coordinate(D - 1, x))
        }
    }
}
