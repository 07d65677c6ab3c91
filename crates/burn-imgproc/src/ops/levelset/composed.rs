//! Iterations that are composed of the blur, masked reductions and Burn's ops. They support any σ.

use burn::tensor::{Bool, DType, FloatDType, Int, IntDType, Tensor};
use imgproc_plan::ops::levelset::{CONVERGENCE_CHECK_INTERVAL, LevelSetOptions};

use super::segmentation::BatchOutput;
use crate::{Blur, ReduceExt, Result, Statistic};

/// The state of an iteration before its update. Each pair is the foreground and the background, as
/// `[N, 1, 1, 1]`.
struct Iteration {
    smoothed: Tensor<4>,
    means: [Tensor<4>; 2],
    counts: [Tensor<4, Int>; 2],
}

impl Iteration {
    /// Whether a volume has an empty foreground or background.
    fn has_empty_region(&self) -> Tensor<4, Bool> {
        let [inside_count, outside_count] = self.counts.clone();
        inside_count.min_pair(outside_count).equal_elem(0)
    }

    /// Replaces the state of each volume that `has_stopped` by its state in `previous`.
    fn restore_stopped(self, has_stopped: &Tensor<4, Bool>, previous: Self) -> Self {
        let voxel_has_stopped = has_stopped.clone().expand(self.smoothed.dims());
        Self {
            smoothed: self.smoothed.mask_where(voxel_has_stopped, previous.smoothed),
            means: [0, 1].map(|i| {
                self.means[i].clone().mask_where(has_stopped.clone(), previous.means[i].clone())
            }),
            counts: [0, 1].map(|i| {
                self.counts[i].clone().mask_where(has_stopped.clone(), previous.counts[i].clone())
            }),
        }
    }
}

pub struct ComposedSolver<'a> {
    /// `[N, D, H, W]`.
    data: &'a Tensor<4>,
    /// The same as `[N, 1, D × H, W]`, so that an image reduction covers a volume.
    stacked_slices: Tensor<4>,
    blur: &'a Blur,
    options: &'a LevelSetOptions,
}

impl<'a> ComposedSolver<'a> {
    pub fn new(data: &'a Tensor<4>, blur: &'a Blur, options: &'a LevelSetOptions) -> Self {
        let [volume_count, depth, height, width] = data.dims();
        let stacked_slices = data.clone().reshape([volume_count, 1, depth * height, width]);
        Self { data, stacked_slices, blur, options }
    }

    /// φ after one iteration.
    pub fn run_step(&self, phi: Tensor<4>) -> Result<Tensor<4>> {
        Ok(self.update_phi(&self.start_iteration(phi)?))
    }

    /// Runs at least one iteration. `report` receives the number of iterations that have started.
    pub fn run_iterations(
        &self,
        phi: Tensor<4>,
        report: &mut dyn FnMut(usize),
    ) -> Result<BatchOutput> {
        let mut last = self.start_iteration(phi)?;
        let mut iteration_counts = last.counts[0].ones_like();
        let (mut previous_count, mut has_stopped) =
            (iteration_counts.clone(), last.has_empty_region());
        for iteration in 1..self.options.iterations {
            if !self.options.force_iterations {
                has_stopped = has_stopped.bool_or(last.counts[0].clone().equal(previous_count));
            }
            if iteration % CONVERGENCE_CHECK_INTERVAL == 0
                && has_stopped.clone().all().into_scalar::<bool>()
            {
                break;
            }
            previous_count = last.counts[0].clone();
            last =
                self.start_iteration(self.update_phi(&last))?.restore_stopped(&has_stopped, last);
            iteration_counts =
                iteration_counts + has_stopped.clone().bool_not().cast(IntDType::I32);
            has_stopped = has_stopped.bool_or(last.has_empty_region());
            report(iteration + 1);
        }
        Ok(BatchOutput { phi: self.update_phi(&last), means: last.means, iteration_counts })
    }

    /// Smooths `phi`, and reduces the data in each of its regions.
    fn start_iteration(&self, phi: Tensor<4>) -> Result<Iteration> {
        let smoothed = self.blur.try_forward(phi)?;
        let is_inside = smoothed.clone().greater_elem(0.0).reshape(self.stacked_slices.dims());
        let [(inside_mean, inside_count), (outside_mean, outside_count)] =
            [is_inside.clone(), is_inside.bool_not()].map(|region| {
                let outputs = self
                    .stacked_slices
                    .clone()
                    .masked(region)
                    .statistics([Statistic::Mean, Statistic::Count]);
                outputs.mean.zip(outputs.count).expect("both statistics were requested")
            });
        Ok(Iteration {
            smoothed,
            means: [inside_mean, outside_mean],
            counts: [inside_count, outside_count],
        })
    }

    /// Moves φ at each voxel towards the region whose mean is nearer to the voxel's value.
    fn update_phi(&self, iteration: &Iteration) -> Tensor<4> {
        let LevelSetOptions { delta, threshold, .. } = *self.options;
        let [inside_count, outside_count] =
            iteration.counts.clone().map(|count| count.cast(FloatDType::F32));
        let [inside_distance, outside_distance] =
            iteration.means.clone().map(|mean| (self.data.clone().cast(DType::F32) - mean).abs());
        let (phi, ratio) = (iteration.smoothed.clone(), inside_count / outside_count);
        let (decreased, increased) =
            (phi.clone() - ratio.clone() * delta, phi + ratio.recip() * delta);
        increased
            .mask_where(inside_distance.greater(outside_distance), decreased)
            .clamp(-threshold, threshold)
    }
}
