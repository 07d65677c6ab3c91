//! The outputs of a reduction as tensors, without gradients.

use burn::backend::Dispatch;
use burn::tensor::{Int, Shape, Tensor, TensorData};
use imgproc_plan::ops::reduce::{ReducePlan, Statistic};
use imgproc_plan::with_size;

use super::backend::ReduceOps;
use super::masked::Masked;
use super::outputs::get_output_dtype;
use crate::ImageKind;
use crate::extension::Image;

/// The requested statistics. The others are `None`.
///
/// Reduced axes are kept with a length of 1, so that the outputs broadcast against the images. Integers
/// are i32. Floats are f32, except that those of f64 images are f64, and that the minimum and the
/// maximum of f16 and bf16 images have that dtype.
#[derive(Clone, Debug)]
pub struct Statistics<const D: usize> {
    /// The sum, or 0 if no pixel is selected.
    pub sum: Option<Tensor<D>>,
    /// The mean, or NaN if no pixel is selected.
    pub mean: Option<Tensor<D>>,
    /// The population variance, or NaN if no pixel is selected or a pixel is not finite.
    pub variance: Option<Tensor<D>>,
    /// The minimum, NaN if a pixel is NaN, or +∞ if no pixel is selected.
    pub min: Option<Tensor<D>>,
    /// The maximum, NaN if a pixel is NaN, or −∞ if no pixel is selected.
    pub max: Option<Tensor<D>>,
    /// The argmin: the first position of the minimum in row-major order, or -1 if no pixel is
    /// selected. For an image it is `[.., 1, 2]`, with `[y, x]` on the last axis. For a column or a
    /// row it is one index. For a volume it is `[.., 1, 1, 3]`, with `[z, y, x]`.
    pub min_at: Option<Tensor<D, Int>>,
    /// The argmax, in the same form.
    pub max_at: Option<Tensor<D, Int>>,
    /// The number of nonzero pixels, which includes NaN.
    pub nonzero: Option<Tensor<D, Int>>,
    /// The number of selected pixels.
    pub count: Option<Tensor<D, Int>>,
}

pub fn unwrap_output<T>(output: Option<T>) -> T {
    output.expect("the statistic was requested")
}

/// The statistics of a validated `input`. An empty tensor needs no launch.
pub fn compute_detached<const D: usize, K: ImageKind>(
    input: Masked<D, K>,
    plan: ReducePlan,
) -> Statistics<D> {
    let (shape, device) = (input.images.dims(), input.images.device());
    let fill_with_empty_value = |statistic: Statistic| {
        let shape = Shape::from(with_size(&shape, plan.get_output_size(statistic)));
        let (value, options) =
            (statistic.empty_value(), (&device, get_output_dtype(&plan, statistic)));
        match statistic.is_float() {
            // This uploads the values, because WGSL has no literal for infinity or NaN.
            true => {
                Image::from_tensor(Tensor::<D>::from_data(TensorData::full(shape, value), options))
            }
            false => Image::from_tensor(Tensor::<D, Int>::full(shape, value as i32, options)),
        }
    };
    let outputs = if shape.contains(&0) {
        Statistic::ALL.map(|statistic| {
            plan.requested.contains(statistic).then(|| fill_with_empty_value(statistic))
        })
    } else {
        let (image, mask) = input.into_arguments();
        <Dispatch as ReduceOps>::reduce(image, mask, plan).into()
    };
    let [sum, mean, variance, min, max, min_at, max_at, nonzero, count] = outputs;
    let [sum, mean, variance, min, max] =
        [sum, mean, variance, min, max].map(|output| output.map(Image::into_tensor));
    let [min_at, max_at, nonzero, count] =
        [min_at, max_at, nonzero, count].map(|output| output.map(Image::into_tensor));
    Statistics { sum, mean, variance, min, max, min_at, max_at, nonzero, count }
}
