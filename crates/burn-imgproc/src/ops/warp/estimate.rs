//! Matrices from corresponding points.

use burn::backend::Dispatch;
use burn::tensor::{DType, Shape, Tensor};
use imgproc_plan::ops::warp::{EstimatePlan, MAX_POINT_COUNT};
use imgproc_plan::{Error, Result, with_size};

use super::backend::WarpOps;
use crate::extension::{check_tensor, validate_same_device};

/// The `(x, y)` of the eyes, the nose and the corners of the mouth in a face of 112 × 112, from left
/// to right in the image. InsightFace's ArcFace models expect this alignment.
pub const ARCFACE_TEMPLATE: [[f32; 2]; 5] = [
    [38.2946, 51.6963],
    [73.5318, 51.5014],
    [56.0252, 71.7366],
    [41.5493, 92.3655],
    [70.7299, 92.2041],
];

/// The similarity transforms (rotation, uniform scale and translation) that map the `source` points
/// closest to the `target` points, by least squares. This is Umeyama's method, without reflections.
///
/// `source` is `[.., P, 2]`, with points `(x, y)` of any float dtype. `target` has the same shape, or
/// is one template `[P, 2]`. The result is f32 `[.., 2, 3]`, and has no gradient. Points that are all
/// equal or not finite give a matrix of zeros, for which a warp gives its fill value.
///
/// # Errors
///
/// If the shapes or the devices differ from those, or `P` is not from 2 to 16,384.
#[doc(alias("estimateAffinePartial2D", "SimilarityTransform", "umeyama", "procrustes"))]
pub fn estimate_similarity<const D: usize, const T: usize>(
    source: Tensor<D>,
    target: Tensor<T>,
) -> Result<Tensor<D>> {
    match source.dims()[..] {
        [.., point_count @ 2..=MAX_POINT_COUNT, 2] => {
            estimate_transforms(source, target, point_count, 2)
        }
        ref shape => {
            let allowed = format_args!("[.., P, 2] with P from 2 to {MAX_POINT_COUNT}");
            Err(Error::new("the shape of `source`", format_args!("{shape:?}"), allowed))
        }
    }
}

/// The perspective transforms (homographies) that map four `source` points to four `target` points.
///
/// `source` is `[.., 4, 2]`, with points `(x, y)` of any float dtype. `target` has the same shape, or
/// is `[4, 2]`. The result is f32 `[.., 3, 3]`, and has no gradient. A matrix is scaled so that its
/// last value is 1, unless that value is zero. If three points are on a line, or a point is not
/// finite, the matrix is zeros, for which a warp gives its fill value.
///
/// # Errors
///
/// If the shapes or the devices differ from those.
#[doc(alias = "getPerspectiveTransform")]
pub fn estimate_homography<const D: usize, const T: usize>(
    source: Tensor<D>,
    target: Tensor<T>,
) -> Result<Tensor<D>> {
    match source.dims()[..] {
        [.., 4, 2] => estimate_transforms(source, target, 4, 3),
        ref shape => {
            Err(Error::new("the shape of `source`", format_args!("{shape:?}"), "[.., 4, 2]"))
        }
    }
}

fn estimate_transforms<const D: usize, const T: usize>(
    source: Tensor<D>,
    target: Tensor<T>,
    point_count: usize,
    row_count: usize,
) -> Result<Tensor<D>> {
    let (shape, target_shape, device) = (source.dims(), target.dims(), source.device());
    let is_template = target_shape[..] == [point_count, 2];
    if !is_template && target_shape[..] != shape[..] {
        let allowed = format_args!("{shape:?} or [{point_count}, 2]");
        return Err(Error::new("the shape of `target`", format_args!("{target_shape:?}"), allowed));
    }
    validate_same_device("the device of `target`", &target.device(), &device)?;
    let output_shape = Shape::from(with_size(&shape, [row_count, 3]));
    check_tensor(&device, &output_shape, DType::F32)?;
    let plan = EstimatePlan {
        transform_count: shape[..D - 2].iter().product(),
        point_count,
        row_count,
        target_stride: if is_template { 0 } else { 2 * point_count },
    };
    if plan.transform_count == 0 {
        return Ok(Tensor::empty(output_shape, (&device, DType::F32)));
    }
    let (source, target) =
        (source.cast(DType::F32).into_dispatch(), target.cast(DType::F32).into_dispatch());
    let matrices = <Dispatch as WarpOps>::estimate_transforms(source, target, plan);
    Ok(Tensor::<3>::from_dispatch(matrices).reshape(output_shape))
}
