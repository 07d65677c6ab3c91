//! The entry points of warps, grid sampling and remapping.

use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::warp::{WarpLayout, WarpPlan};
use imgproc_plan::{Error, Result};

use super::bytes::warp_bytes;
use super::positions::Coordinates;
use super::select::{WarpAlgorithm, WarpProblem, select_max_vector_size, select_warp_algorithm};
use super::shared_tile::warp_shared_tile;
use super::values::warp_values;
use crate::device::KernelClient;
use crate::primitives::image::Image;
use crate::primitives::store::pack_if_needed;

/// Samples `images` of shape `[.., H, W]` at the positions of `plan`. `coordinates` is the tensor
/// that `plan.source` describes; a grid may have any strides, and be f32, f16 or bf16. No tensor may
/// be empty.
pub fn warp(
    client: &KernelClient,
    images: TensorHandle,
    coordinates: Option<TensorHandle>,
    plan: &WarpPlan,
) -> TensorHandle {
    let coordinates = Coordinates::new(client, coordinates, plan);
    let problem = describe_problem(client, &images, &coordinates, plan);
    let algorithm = select_warp_algorithm(&problem, &client.limits);
    launch_warp(client, images, &coordinates, plan, problem, algorithm)
}

/// [`warp`] with a given `algorithm`.
///
/// # Errors
///
/// If `algorithm` does not support the dtype or the layout of `images`.
pub fn warp_with_algorithm(
    client: &KernelClient,
    images: TensorHandle,
    coordinates: Option<TensorHandle>,
    plan: &WarpPlan,
    algorithm: WarpAlgorithm,
) -> Result<TensorHandle> {
    let coordinates = Coordinates::new(client, coordinates, plan);
    let problem = describe_problem(client, &images, &coordinates, plan);
    if !algorithm.supports_problem(&problem, &client.limits) {
        let allowed = format_args!("one that supports {problem:?}");
        return Err(Error::new("`algorithm`", format_args!("{algorithm:?}"), allowed));
    }
    Ok(launch_warp(client, images, &coordinates, plan, problem, algorithm))
}

fn describe_problem(
    client: &KernelClient,
    images: &TensorHandle,
    coordinates: &Coordinates,
    plan: &WarpPlan,
) -> WarpProblem {
    let (input, elem) = (Image::new(images.clone()), images.dtype);
    WarpProblem {
        layout: WarpLayout::new(&input.layout, coordinates.set_count),
        elem,
        has_vector_rows: input.supports_vector_loads(select_max_vector_size(elem, &client.limits)),
        filter: plan.filter,
        output_size: coordinates.output_size,
    }
}

fn launch_warp(
    client: &KernelClient,
    tensor: TensorHandle,
    coordinates: &Coordinates,
    plan: &WarpPlan,
    WarpProblem { layout, elem, .. }: WarpProblem,
    algorithm: WarpAlgorithm,
) -> TensorHandle {
    let input = &Image { tensor, layout: layout.images.clone() };
    let output = match algorithm {
        WarpAlgorithm::Values => warp_values(client, input, &layout, coordinates, plan),
        WarpAlgorithm::SharedTile => warp_shared_tile(client, input, &layout, coordinates, plan),
        WarpAlgorithm::PackedBytes => warp_bytes(client, input, coordinates, plan),
    };
    pack_if_needed(client, output, elem).tensor
}
