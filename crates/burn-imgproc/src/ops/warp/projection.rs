//! Matrices applied to points with Burn's own ops, which have gradients.

use burn::tensor::{DType, Device, Tensor};
use imgproc_plan::ops::warp::validate_warp_size;
use imgproc_plan::point::INVALID_POSITION;
use imgproc_plan::{Error, Result};

use crate::extension::{check_tensor, create_indices};

/// A point whose denominator is closer to zero is at infinity.
const MIN_DENOMINATOR: f32 = 1e-12;

/// Applies f32 `matrices` `[S, 2, 3]` or `[S, 3, 3]` to points whose `xs` and `ys` broadcast to
/// `[S, h, w, 1]`. The result is `[S, h, w, 2]`. A point at infinity gets an invalid position.
pub(super) fn project_points(matrices: Tensor<3>, xs: Tensor<4>, ys: Tensor<4>) -> Tensor<4> {
    let [count, row_count, _] = matrices.dims();
    let get_column = |index| matrices.clone().narrow(2, index, 1).reshape([count, 1, 1, row_count]);
    let points = get_column(1) * ys + (get_column(0) * xs + get_column(2));
    if row_count == 2 {
        return points;
    }
    let (numerators, denominators) = (points.clone().narrow(3, 0, 2), points.narrow(3, 2, 1));
    let is_infinite = denominators.clone().abs().lower_elem(MIN_DENOMINATOR);
    let shape = numerators.dims();
    (numerators / denominators.mask_fill(is_infinite.clone(), 1.0))
        .mask_fill(is_infinite.expand(shape), INVALID_POSITION)
}

/// The f32 indices `0..len`, along `axis` of a grid.
pub(super) fn create_axis(len: usize, axis: usize, device: &Device) -> Tensor<4> {
    let shape: [usize; 4] = std::array::from_fn(|index| if index == axis { len } else { 1 });
    create_indices(len, device).float().cast(DType::F32).reshape(shape)
}

/// The grid of affine transforms for [`GridSample`](crate::GridSample), as PyTorch's `affine_grid`.
///
/// `theta` is `[N, 2, 3]`, and maps the normalized `(x, y)` of the output to those of the input. The
/// grid is `[N, size[0], size[1], 2]`, with the dtype of `theta`. It has a gradient.
///
/// # Errors
///
/// - `theta` has another shape, or a side of `size` is zero or above 2²⁴.
/// - The grid exceeds the device's buffer limit.
#[doc(alias = "affine_grid")]
pub fn create_affine_grid(
    theta: Tensor<3>,
    size: [usize; 2],
    align_corners: bool,
) -> Result<Tensor<4>> {
    let [count, 2, 3] = theta.dims() else {
        return Err(Error::new(
            "the shape of `theta`",
            format_args!("{:?}", theta.dims()),
            "[N, 2, 3]",
        ));
    };
    validate_warp_size("`size`", size)?;
    let (device, dtype, shape) = (theta.device(), theta.dtype(), [count, size[0], size[1], 2]);
    check_tensor(&device, &shape, DType::F32)?;
    if count == 0 {
        return Ok(Tensor::empty(shape, (&device, dtype)));
    }
    let [ys, xs] = [0, 1].map(|axis| {
        let (len, last) = (size[axis], (size[axis] - 1) as f32);
        let span = if align_corners { last.max(1.0) } else { len as f32 };
        (create_axis(len, 1 + axis, &device) * 2.0 - last) / span
    });
    Ok(project_points(theta.cast(DType::F32), xs, ys).cast(dtype))
}
