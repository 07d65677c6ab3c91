//! The launch of the argmax kernel.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::resize::{ResizePlan, VolumeResizePlan};

use super::kernel::{ArgmaxBlueprint, ArgmaxParamsLaunch, UNITS_PER_CUBE, argmax_kernel};
use super::tables::ArgmaxTables;
use crate::device::launch::{allocate_tensor, bind_buffer, get_launch_size, select_address_type};
use crate::device::types::F32;
use crate::device::{KernelClient, get_tables};
use crate::ops::resize::launch::resize_and_convert;
use crate::ops::resize::select::{
    ArgmaxAlgorithm, ArgmaxProblem, is_window_unrolled, select_argmax_algorithm,
    select_class_batch_len, select_volume_batch_len,
};
use crate::ops::resize::volume::run_steps;
use crate::primitives::image::Image;
use crate::primitives::store::pack_if_needed;
use crate::primitives::view::bind_view;

/// This amortizes a unit's setup if one batch has all classes. With a quarter as many, the kernel
/// took up to 40% longer.
const LABELS_PER_UNIT_FOR_FEW_CLASSES: usize = 32;

/// Computes labels `[.., 1, H, W]` of `elem`, u8 or i32, from `logits` `[.., C, h, w]`.
///
/// # Panics
///
/// If `[h, w]` is not the source size of `plan`.
pub fn resize_argmax(
    client: &KernelClient,
    logits: TensorHandle,
    plan: &ResizePlan,
    elem: ElemType,
) -> TensorHandle {
    let problem = ArgmaxProblem::new(plan, logits.shape()[logits.shape().len() - 3]);
    let algorithm = select_argmax_algorithm(&problem, &client.limits);
    resize_argmax_with_algorithm(client, logits, plan, elem, algorithm)
}

/// [`resize_argmax`] with `algorithm`, instead of the selected one. It is meant for tests.
pub fn resize_argmax_with_algorithm(
    client: &KernelClient,
    logits: TensorHandle,
    plan: &ResizePlan,
    elem: ElemType,
    algorithm: ArgmaxAlgorithm,
) -> TensorHandle {
    match algorithm {
        ArgmaxAlgorithm::Fused => launch_fused(client, logits, plan, None, elem),
        ArgmaxAlgorithm::TwoPass => {
            let resized = resize_and_convert(client, logits, plan, F32);
            launch_fused(client, resized, &ResizePlan::identity(plan.output_size()), None, elem)
        }
    }
}

/// Computes labels `[.., 1, D, H, W]` of `elem`, u8 or i32, from `logits` `[.., C, d, h, w]`.
///
/// # Panics
///
/// If `[d, h, w]` is not the source size of `plan`.
pub fn resize_volume_argmax(
    client: &KernelClient,
    logits: TensorHandle,
    plan: &VolumeResizePlan,
    elem: ElemType,
) -> TensorHandle {
    let problem = ArgmaxProblem::for_volume(plan, logits.shape()[logits.shape().len() - 4]);
    let (logits, plan) = match select_argmax_algorithm(&problem, &client.limits) {
        ArgmaxAlgorithm::Fused => (logits, *plan),
        ArgmaxAlgorithm::TwoPass => {
            (run_steps(client, logits, plan, F32), VolumeResizePlan::identity(plan.output_size()))
        }
    };
    launch_fused(client, logits, &plan.slices, Some(&plan), elem)
}

/// With `volume`, `plan` is that of its slices.
fn launch_fused(
    client: &KernelClient,
    logits: TensorHandle,
    plan: &ResizePlan,
    volume: Option<&VolumeResizePlan>,
    elem: ElemType,
) -> TensorHandle {
    let (source_size, output_size): (Vec<_>, Vec<_>) = match volume {
        Some(volume) => (volume.source_size().into(), volume.output_size().into()),
        None => (plan.source_size().into(), plan.output_size().into()),
    };
    let (mut shape, strides) = (logits.shape().to_vec(), logits.metadata.strides().clone());
    let (class_axis, row_axis) = (shape.len() - source_size.len() - 1, shape.len() - 2);
    // The kernel's unchecked reads depend on this.
    assert_eq!(shape[class_axis + 1..], source_size);
    let (class_count, class_stride) = (shape[class_axis], strides[class_axis]);
    let slice_stride = volume.map_or(0, |_| strides[class_axis + 1]);
    shape[class_axis..row_axis].fill(1);
    let output_shape = [&shape[..=class_axis], &output_size].concat();
    let first_class = &Image::new(TensorHandle::new(logits.handle, shape, strides, logits.dtype));

    let [height, width] = plan.output_size();
    let item_type = client.limits.get_storage_type(elem);
    // A word must not span two rows.
    let is_output_packed = item_type != elem && width.is_multiple_of(4);
    // Packing needs adjacent columns in adjacent units, and vectors of classes take too many registers.
    let allows_column_runs = item_type == elem && class_stride != 1;
    let tables = get_tables(client, (*plan, volume.copied(), allows_column_runs), |uploader| {
        let depth_taps = volume.map(VolumeResizePlan::build_depth_taps);
        ArgmaxTables::upload(uploader, &plan.build_taps(), depth_taps.as_ref(), allows_column_runs)
    });
    let (config, run_count) = (tables.config, tables.run_count);
    let batch_len = match volume {
        Some(_) if class_stride != 1 => select_volume_batch_len(class_count, config.label_count()),
        _ => select_class_batch_len(class_count, class_stride == 1),
    };
    let supports_vector_size = |vector_size: &usize| {
        let axes = first_class.outer_axes().chain([&first_class.layout.columns]);
        let mut lens =
            axes.map(|axis| axis.stride as usize).chain([class_count, batch_len, slice_stride]);
        class_stride == 1 && lens.all(|len| len.is_multiple_of(*vector_size))
    };
    let vector_size = [4, 2].into_iter().find(supports_vector_size).unwrap_or(1);
    let is_unrolled =
        is_window_unrolled([config.depth_tap_count(), config.tap_counts[0], config.tap_counts[1]]);
    let has_several_runs = is_unrolled && batch_len == class_count;
    let max_runs_per_unit = if has_several_runs {
        (LABELS_PER_UNIT_FOR_FEW_CLASSES / config.label_count()).max(1)
    } else {
        1
    };
    let units_per_column = run_count.div_ceil(max_runs_per_unit);

    let labels = Image::new(allocate_tensor(
        client,
        output_shape,
        if is_output_packed { elem } else { item_type },
    ));
    let image_count = first_class.layout.image_count();
    let cube_count =
        (image_count * tables.depth_run_count * units_per_column * tables.units_per_row)
            .div_ceil(UNITS_PER_CUBE);
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, UNITS_PER_CUBE);
    // SAFETY: each sample index is clamped to its window, and each batch to the classes. Writes are
    // to the outputs of a run, in an existing image.
    unsafe {
        argmax_kernel::launch_unchecked(
            client,
            cube_count,
            cube_dim,
            select_address_type(&first_class.tensor, &labels.tensor),
            vector_size,
            bind_buffer(&first_class.tensor.handle, first_class.tensor.dtype.size()),
            bind_buffer(&labels.tensor.handle, item_type.size()),
            tables.handles.bind(),
            bind_view(&first_class.layout),
            ArgmaxParamsLaunch {
                units_per_row: tables.units_per_row,
                units_per_column,
                runs_per_unit: run_count.div_ceil(units_per_column),
                image_count,
                height,
                width,
                run_count,
                class_count,
                class_stride,
                depth: volume.map_or(1, |volume| volume.output_size()[0]),
                depth_run_count: tables.depth_run_count,
                first_column_record: tables.column_starts[0],
                first_column_weight: tables.column_starts[1],
                slice_stride,
            },
            ArgmaxBlueprint {
                config,
                is_unrolled,
                batch_len,
                has_several_runs,
                is_output_packed,
                allows_fast_math: client.limits.allows_fast_math(),
            },
            [first_class.tensor.dtype, item_type],
        );
    }
    pack_if_needed(client, labels, elem).tensor
}
