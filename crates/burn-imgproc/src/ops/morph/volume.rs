//! Runs the morphology of volumes: on bits for a mask, and otherwise as passes over images.

use std::sync::Arc;

use burn::backend::Dispatch;
use burn::tensor::Tensor;
use imgproc_plan::Result;
use imgproc_plan::ops::morph::{
    MergeOperation, MergePlan, MorphPlan, VolumeMorphPlan, VolumeStage, VolumeTerm,
};

use super::backend::{MergeOps, MorphOps};
use super::combine::{select_extremum, subtract};
use crate::extension::{Image, ImageKind, check_tensor, has_kernels};

/// Applies `plan` to the last three axes of `volumes`.
pub fn morph_volumes<const D: usize, K: ImageKind>(
    volumes: Tensor<D, K>,
    plan: &VolumeMorphPlan,
) -> Result<Tensor<D, K>> {
    check_tensor(&volumes.device(), &volumes.dims(), volumes.dtype())?;
    if volumes.dims().contains(&0) {
        return Ok(volumes);
    }
    if Image::is_tracked(&volumes) {
        // All stages have the same element or its reflection, so one stands for them.
        let stages = plan.stages.iter().chain(plan.subtrahend_stages.iter().flatten()).take(1);
        let terms = stages.flat_map(|stage| plan.list_terms(stage, true));
        terms
            .flat_map(|term| [term.slices, term.depth])
            .flatten()
            .try_for_each(|plan| plan.validate_backward())?;
    }
    let Some(subtrahend_stages) = &plan.subtrahend_stages else {
        return Ok(run_stages(volumes, plan, &plan.stages));
    };
    let minuend = run_stages(volumes.clone(), plan, &plan.stages);
    let subtrahend = run_stages(volumes, plan, subtrahend_stages);
    if !can_merge_in_place(&minuend) {
        return Ok(subtract(minuend, subtrahend, plan.pixel()));
    }
    // The target is the operand that is not the input.
    let (target, source, operation) = match plan.stages.is_empty() {
        true => (subtrahend, minuend, MergeOperation::SubtractTarget),
        false => (minuend, subtrahend, MergeOperation::SubtractSource),
    };
    Ok(merge_volumes(target, source, plan.create_merge_plan(operation, false)))
}

fn can_merge_in_place<const D: usize, K: ImageKind>(volumes: &Tensor<D, K>) -> bool {
    has_kernels(&volumes.device()) && !Image::is_tracked(volumes)
}

fn run_stages<const D: usize, K: ImageKind>(
    volumes: Tensor<D, K>,
    plan: &VolumeMorphPlan,
    stages: &[VolumeStage],
) -> Tensor<D, K> {
    if let Some(stages) = plan.to_bit_stages(stages).filter(|stages| !stages.is_empty()) {
        return Tensor::from_dispatch(<Dispatch as MorphOps>::morph_bits(
            volumes.into_dispatch(),
            stages,
        ));
    }
    stages.iter().fold(volumes, |volumes, stage| run_stage(volumes, plan, stage))
}

fn run_stage<const D: usize, K: ImageKind>(
    volumes: Tensor<D, K>,
    plan: &VolumeMorphPlan,
    stage: &VolumeStage,
) -> Tensor<D, K> {
    let mut terms = plan.list_terms(stage, Image::is_tracked(&volumes));
    let is_in_place = can_merge_in_place(&volumes);
    if is_in_place {
        // Every later term has a pass along the depth anyway, so the first should be one without.
        terms.sort_by_key(|term| (term.slices.is_none(), term.depth.is_some()));
    }
    let mut terms = terms.into_iter();
    let first = run_term(volumes.clone(), terms.next().expect("an element has a slice"));
    terms.fold(first, |extremum, term| {
        if !is_in_place {
            return select_extremum(extremum, run_term(volumes.clone(), term), stage.is_erosion);
        }
        let operation = MergeOperation::Extremum;
        let merge_plan = match term.depth {
            Some(depth) => MergePlan { operation, depth },
            None => plan.create_merge_plan(operation, stage.is_erosion),
        };
        merge_volumes(extremum, term.slices.into_iter().fold(volumes.clone(), run_plan), merge_plan)
    })
}

fn run_term<const D: usize, K: ImageKind>(volumes: Tensor<D, K>, term: VolumeTerm) -> Tensor<D, K> {
    let swap = |volumes: Tensor<D, K>| volumes.swap_dims(D - 3, D - 2);
    let volumes = term.slices.into_iter().fold(volumes, run_plan);
    term.depth.into_iter().fold(volumes, |volumes, plan| swap(run_plan(swap(volumes), plan)))
}

fn run_plan<const D: usize, K: ImageKind>(images: Tensor<D, K>, plan: MorphPlan) -> Tensor<D, K> {
    <Dispatch as MorphOps>::morph(Image::from_tensor(images), Arc::new(plan)).into_tensor()
}

fn merge_volumes<const D: usize, K: ImageKind>(
    target: Tensor<D, K>,
    source: Tensor<D, K>,
    plan: MergePlan,
) -> Tensor<D, K> {
    let [target, source] = [target, source].map(Image::from_tensor);
    <Dispatch as MergeOps>::merge_volumes(target, source, plan).into_tensor()
}
