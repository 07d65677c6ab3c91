//! The sequence of launches.

use cubecl::ir::UIntKind;
use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::reduce::QuantilePlan;
use imgproc_plan::with_size;

use super::count::{CountBlueprint, CountParamsLaunch, count_digits_kernel};
use super::keys::{TARGET_COUNT, bind_digit, get_max_digit_bits, list_digits};
use super::select::{
    NeighboursLaunch, SelectParamsLaunch, UNITS_PER_CUBE, bind_probability,
    interpolate_neighbours_kernel, select_digits_kernel,
};
use crate::device::KernelClient;
use crate::device::launch::{
    allocate_tensor, bind_buffer, get_buffer_len, get_launch_size, select_address_type_for_lens,
};
use crate::device::types::{F32, F64};
use crate::ops::reduce::layout::ReduceProblem;
use crate::ops::reduce::select::histogram::{CubeLimits, HistogramLayout, partition_images};
use crate::primitives::store::allocate_zeros;

/// The `[.., 1, Q]` quantiles of the pixels of `image` where `mask`, of the same shape, is nonzero.
/// They are f64 for an image of f64, which needs a device with u64, and otherwise f32.
pub fn compute_quantiles(
    client: &KernelClient,
    image: &TensorHandle,
    mask: Option<&TensorHandle>,
    plan: &QuantilePlan,
) -> TensorHandle {
    let (elem, quantile_count) = (image.dtype, plan.probabilities.len());
    let (item, output_elem) =
        if elem == F64 { (ElemType::UInt(UIntKind::U64), F64) } else { (elem, F32) };
    let image = &TensorHandle { dtype: item, ..image.clone() };
    let output =
        allocate_tensor(client, with_size(image.shape(), [1, quantile_count]), output_elem);
    let output_len = output.shape().num_elements();
    let image_count = output_len / quantile_count;
    let digits = list_digits(elem, image.shape().num_elements() / image_count, &client.limits);
    let counters_per_image =
        1 + (TARGET_COUNT << digits.iter().map(|bits| bits.len()).fold(0, usize::max));
    let counts = allocate_zeros(client, image_count * counters_per_image);
    let [targets, values, fractions] =
        [16 * TARGET_COUNT * image_count, 2 * output_elem.size() * output_len, 8 * output_len]
            .map(|bytes| client.empty(bytes));
    let address_type = select_address_type_for_lens([
        get_buffer_len(image),
        mask.map_or(0, get_buffer_len),
        image_count * counters_per_image,
        4 * output_len,
    ]);
    let HistogramLayout { layout, partition, load } =
        partition_images(&ReduceProblem::new(image, mask), CubeLimits::new(1), &client.limits);
    let (image_format, mask_format) = (layout.load.image, layout.load.mask_format());

    for first_quantile in (0..quantile_count).step_by(TARGET_COUNT / 2) {
        for (pass, bits) in digits.iter().enumerate() {
            let (cube_count, cube_dim) = partition.get_launch_size(client);
            count_digits_kernel::launch(
                client,
                cube_count,
                cube_dim,
                address_type,
                image_format.vector_size(),
                mask_format.vector_size(),
                layout.bind_input(image, mask),
                CountParamsLaunch {
                    targets: bind_buffer(&targets, 4),
                    digit: bind_digit(bits),
                    counters_per_image,
                    unit_groups: partition.bind(),
                    output_axes: layout.bind_output_axes(),
                },
                bind_buffer(&counts, 4),
                CountBlueprint {
                    load,
                    max_bin_count: 1 << get_max_digit_bits(&client.limits),
                    is_first_pass: pass == 0,
                    elem,
                },
                [image_format.item, mask_format.item],
            );
            let mut probabilities = SequenceArg::new();
            for index in first_quantile..first_quantile + TARGET_COUNT / 2 {
                probabilities
                    .push(bind_probability(plan.probabilities[index.min(quantile_count - 1)]));
            }
            let (cube_count, cube_dim) = get_launch_size(client, image_count, UNITS_PER_CUBE);
            select_digits_kernel::launch(
                client,
                cube_count,
                cube_dim,
                address_type,
                SelectParamsLaunch {
                    digit: bind_digit(bits),
                    probabilities,
                    image_count,
                    counters_per_image,
                    first_quantile,
                    quantile_count,
                    is_first_pass: (pass == 0).into(),
                },
                bind_buffer(&counts, 4),
                bind_buffer(&targets, 4),
                NeighboursLaunch {
                    values: bind_buffer(&values, 4),
                    fractions: bind_buffer(&fractions, 4),
                },
                elem,
            );
        }
    }
    let (cube_count, cube_dim) =
        get_launch_size(client, output_len.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    interpolate_neighbours_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        bind_buffer(&values, output_elem.size()),
        bind_buffer(&fractions, 4),
        bind_buffer(&output.handle, output_elem.size()),
        output_len,
        output_elem,
    );
    output
}
