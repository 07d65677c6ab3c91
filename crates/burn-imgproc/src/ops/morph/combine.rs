//! The elementwise steps of the morphology of volumes as Burn's ops, for the CPU and for autodiff.
//! They follow the kernels: NaN propagates, and a difference of integers saturates.

use burn::backend::Dispatch;
use burn::tensor::{Bool, Int, Tensor};
use imgproc_plan::Pixel;

use crate::extension::{Image, ImageKind};

/// Applies the function for their kind to two tensors of one dtype.
fn combine<const D: usize, K: ImageKind>(
    operands: [Tensor<D, K>; 2],
    combine_floats: impl FnOnce([Tensor<D>; 2]) -> Tensor<D>,
    combine_integers: impl FnOnce([Tensor<D, Int>; 2]) -> Tensor<D, Int>,
    combine_masks: impl FnOnce([Tensor<D, Bool>; 2]) -> Tensor<D, Bool>,
) -> Tensor<D, K> {
    let (dtype, operands) = (operands[0].dtype(), operands.map(Image::<Dispatch>::from_tensor));
    let output = if dtype.is_float() {
        Image::from_tensor(combine_floats(operands.map(Image::into_tensor)))
    } else if dtype.is_bool() {
        Image::from_tensor(combine_masks(operands.map(Image::into_tensor)))
    } else {
        Image::from_tensor(combine_integers(operands.map(Image::into_tensor)))
    };
    output.into_tensor()
}

/// The minimum if `is_erosion`, and otherwise the maximum. The gradient of a tie goes to `first`.
pub fn select_extremum<const D: usize, K: ImageKind>(
    first: Tensor<D, K>,
    second: Tensor<D, K>,
    is_erosion: bool,
) -> Tensor<D, K> {
    combine(
        [first, second],
        |[a, b]| {
            let [low, high] = if is_erosion { [&b, &a] } else { [&a, &b] };
            let is_only_second_nan = b.clone().is_nan().bool_and(a.clone().is_nan().bool_not());
            let takes_second = low.clone().lower(high.clone()).bool_or(is_only_second_nan);
            a.mask_where(takes_second, b)
        },
        |[a, b]| if is_erosion { a.min_pair(b) } else { a.max_pair(b) },
        |[a, b]| if is_erosion { a.bool_and(b) } else { a.bool_or(b) },
    )
}

/// The difference of two tensors of `pixel`.
pub fn subtract<const D: usize, K: ImageKind>(
    minuend: Tensor<D, K>,
    subtrahend: Tensor<D, K>,
    pixel: Pixel,
) -> Tensor<D, K> {
    combine(
        [minuend, subtrahend],
        |[a, b]| a - b,
        |[a, b]| {
            let [lowest, highest] = pixel.range().map(|bound| bound as i64);
            let (low, high) = (b.clone().clamp_min(0) + lowest, b.clone().clamp_max(0) + highest);
            a.max_pair(low).min_pair(high) - b
        },
        |[a, b]| a.bool_and(b.bool_not()),
    )
}
