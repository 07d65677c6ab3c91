//! The launches of a sequence of iterations.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::levelset::{LevelSetPlan, ProgressField};
use imgproc_plan::{Error, Result};

use super::params::{InputLaunch, TilingLaunch, VolumeStridesLaunch};
use super::progress::{ProgressInputLaunch, ProgressOutputLaunch, progress_kernel};
use super::select::{
    ACCUMULATOR_WORD_COUNT, LevelSetAlgorithm, LevelSetProblem, LevelSetSelection, UNITS_PER_CUBE,
    configure_level_set, select_level_set,
};
use super::smooth::{SmoothOutputLaunch, TapsLaunch, smooth_kernel};
use super::update::update_kernel;
use crate::device::KernelClient;
use crate::device::launch::{
    allocate_tensor, bind_buffer, get_buffer_len, get_launch_size, select_address_type_for_lens,
};

/// The state of a batch of volumes between iterations.
pub struct LevelSetState {
    /// `[N, D, H, W]` of f32: the initial φ, and after an iteration the smoothed φ.
    pub phi: TensorHandle,
    /// `[2 N]` of f32: each volume's foreground and background means.
    pub means: TensorHandle,
    /// `[4 N]` of i32: each volume's record of [`ProgressField`]s.
    pub progress: TensorHandle,
}

/// Runs the plan's iterations on the `[N, D, H, W]` volumes in `data`. A volume stops early if one of
/// its means is not finite, which includes the overflow of a sum.
///
/// # Panics
///
/// If a radius of the plan exceeds [`MAX_KERNEL_RADIUS`](imgproc_plan::ops::levelset::MAX_KERNEL_RADIUS),
/// or the shapes of `state` do not match `data`.
pub fn run_level_set(
    client: &KernelClient,
    data: &TensorHandle,
    state: LevelSetState,
    plan: &LevelSetPlan,
) -> LevelSetState {
    let selection = select_level_set(&describe_problem(data, plan), &client.limits)
        .expect("the caller checks the radius against `MAX_KERNEL_RADIUS`");
    Launcher { client, data, plan, selection }.run_iterations(state)
}

/// [`run_level_set`] with the given `algorithm`.
///
/// # Errors
///
/// If `algorithm` does not support the shape of `data`, or the plan's radii on this device.
pub fn run_level_set_with(
    client: &KernelClient,
    data: &TensorHandle,
    state: LevelSetState,
    plan: &LevelSetPlan,
    algorithm: LevelSetAlgorithm,
) -> Result<LevelSetState> {
    let problem = describe_problem(data, plan);
    let Some(selection) = configure_level_set(&problem, algorithm, &client.limits) else {
        let allowed = format_args!("one that supports {problem:?} on this device");
        return Err(Error::new("`algorithm`", format_args!("{algorithm:?}"), allowed));
    };
    Ok(Launcher { client, data, plan, selection }.run_iterations(state))
}

fn describe_problem(data: &TensorHandle, plan: &LevelSetPlan) -> LevelSetProblem {
    LevelSetProblem { shape: data.shape().dims(), tap_counts: plan.taps.each_ref().map(Vec::len) }
}

struct Launcher<'a> {
    client: &'a KernelClient,
    data: &'a TensorHandle,
    plan: &'a LevelSetPlan,
    selection: LevelSetSelection,
}

impl Launcher<'_> {
    fn run_iterations(&self, mut state: LevelSetState) -> LevelSetState {
        let volume_count = self.volume_count();
        // The unchecked loads of `smooth_kernel` depend on these.
        assert_eq!(state.phi.shape(), self.data.shape());
        assert_eq!(state.means.shape().num_elements(), 2 * volume_count);
        assert_eq!(state.progress.shape().num_elements(), ProgressField::COUNT * volume_count);

        let partials =
            self.client.empty(2 * ACCUMULATOR_WORD_COUNT * self.cube_count() * size_of::<u32>());
        for _ in 0..self.plan.iteration_count {
            let next = LevelSetState {
                phi: self.allocate_like(&state.phi),
                means: self.allocate_like(&state.means),
                progress: self.allocate_like(&state.progress),
            };
            let (cube_count, cube_dim) =
                get_launch_size(self.client, self.cube_count(), UNITS_PER_CUBE);
            // SAFETY: the kernel replaces the offset of each voxel outside the volumes by 0, and the
            // buffers have the sizes that the tiling implies.
            unsafe {
                smooth_kernel::launch_unchecked(
                    self.client,
                    cube_count,
                    cube_dim,
                    select_address_type_for_lens(
                        [self.data, &state.phi, &next.phi].map(get_buffer_len),
                    ),
                    self.bind_input(&state),
                    self.bind_tiling(),
                    TapsLaunch { z: self.bind_taps(1), y: self.bind_taps(2), x: self.bind_taps(3) },
                    SmoothOutputLaunch {
                        phi: bind_buffer(&next.phi.handle, 4),
                        partials: bind_buffer(&partials, 4),
                    },
                    self.selection.tile,
                    self.data.dtype,
                );
            }
            let (cube_count, cube_dim) = get_launch_size(self.client, volume_count, UNITS_PER_CUBE);
            progress_kernel::launch(
                self.client,
                cube_count,
                cube_dim,
                ProgressInputLaunch {
                    partials: bind_buffer(&partials, 4),
                    means: bind_buffer(&state.means.handle, 4),
                    progress: bind_buffer(&state.progress.handle, 4),
                    volume_count,
                    cubes_per_volume: self.selection.cubes_per_volume,
                    force_iterations: u32::from(self.plan.force_iterations),
                },
                ProgressOutputLaunch {
                    means: bind_buffer(&next.means.handle, 4),
                    progress: bind_buffer(&next.progress.handle, 4),
                },
            );
            state = next;
        }
        if self.plan.applies_final_update {
            state.phi = self.apply_update(&state);
        }
        state
    }

    fn apply_update(&self, state: &LevelSetState) -> TensorHandle {
        let phi = self.allocate_like(&state.phi);
        let (cube_count, cube_dim) =
            get_launch_size(self.client, self.cube_count(), UNITS_PER_CUBE);
        update_kernel::launch(
            self.client,
            cube_count,
            cube_dim,
            select_address_type_for_lens([self.data, &state.phi, &phi].map(get_buffer_len)),
            self.bind_input(state),
            self.bind_tiling(),
            bind_buffer(&phi.handle, 4),
            self.selection.tile,
            self.data.dtype,
        );
        phi
    }

    fn volume_count(&self) -> usize {
        self.data.shape()[0]
    }

    fn cube_count(&self) -> usize {
        self.volume_count() * self.selection.cubes_per_volume
    }

    fn allocate_like(&self, tensor: &TensorHandle) -> TensorHandle {
        allocate_tensor(self.client, tensor.shape().clone(), tensor.dtype)
    }

    fn bind_input<I: Numeric>(&self, state: &LevelSetState) -> InputLaunch<I> {
        let bind_strides = |tensor: &TensorHandle| {
            let [volume, slice, row, column] =
                self.selection.axis_order.map(|axis| tensor.strides()[axis]);
            VolumeStridesLaunch { volume, slice, row, column }
        };
        InputLaunch {
            data: bind_buffer(&self.data.handle, self.data.dtype.size()),
            phi: bind_buffer(&state.phi.handle, 4),
            means: bind_buffer(&state.means.handle, 4),
            progress: bind_buffer(&state.progress.handle, 4),
            data_strides: bind_strides(self.data),
            phi_strides: bind_strides(&state.phi),
            delta: self.plan.delta,
            threshold: self.plan.threshold,
        }
    }

    fn bind_tiling(&self) -> TilingLaunch {
        let selection = &self.selection;
        let [volume_count, depth, height, width] =
            selection.axis_order.map(|axis| self.data.shape()[axis]);
        TilingLaunch {
            volume_count,
            depth,
            height,
            width,
            tile_column_count: selection.tile_column_count,
            tile_row_count: selection.tile_row_count,
            cubes_per_volume: selection.cubes_per_volume,
            slices_per_cube: selection.slices_per_cube,
        }
    }

    /// The taps along axis 1, 2 or 3 of the kernels.
    fn bind_taps(&self, axis: usize) -> SequenceArg<f32> {
        let mut taps = SequenceArg::new();
        self.plan.taps[self.selection.axis_order[axis] - 1].iter().for_each(|&tap| taps.push(tap));
        taps
    }
}
