//! Connected-component labeling.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Int, Tensor};
use imgproc_plan::ops::label::{Connectivity, LabelPlan};
use imgproc_plan::{Foreground, Result};
use serde::{Deserialize, Serialize};

use super::backend::LabelOps;
use super::convert::convert_to_i32;
use super::regions::{RegionProperties, Regions};
use crate::extension::{
    Image, ImageKind, TensorContainer, TensorVisitor, check_tensor, unwrap_or_panic,
    validate_mask_dtype,
};

/// Connected-component labeling as a module.
///
/// In a Bool mask, true pixels connect. In an integer label map, nonzero pixels of equal value
/// connect. Components are numbered from 1 in the raster order of their first pixels, as in SciPy
/// and scikit-image, and the background is 0.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let classes = Tensor::<2, Int>::from_ints([[7, 0, 7, 3], [7, 0, 0, 3]], &device);
/// let components = ConnectedComponents::new(Connectivity::Four).forward(classes);
/// assert_eq!(components.labels.to_data(), TensorData::from([[1, 0, 2, 3], [1, 0, 0, 3]]));
/// assert_eq!(components.regions(4).areas.into_data(), TensorData::from([[2, 1, 2, 0]]));
/// ```
#[derive(Module, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(alias("label", "connectedComponents", "CCL"))]
pub struct ConnectedComponents {
    /// The neighbours of a pixel. It also selects between images and volumes.
    #[module(skip)]
    pub connectivity: Connectivity,
}

/// The output of [`ConnectedComponents`].
#[derive(Clone, Debug)]
pub struct Components<const D: usize> {
    /// The i32 label of each pixel, with the shape of the input.
    pub labels: Tensor<D, Int>,
    /// The i32 number of components in each image or volume: `[N]`, where `N` is the product of the
    /// leading axes.
    pub counts: Tensor<1, Int>,
    axis_count: usize,
}

impl<const D: usize> Components<D> {
    /// The table of the first `capacity` components of each image or volume.
    ///
    /// # Panics
    ///
    /// If [`try_regions`](Self::try_regions) returns an error.
    #[track_caller]
    #[doc(alias = "connectedComponentsWithStats")]
    pub fn regions(&self, capacity: usize) -> Regions<D> {
        unwrap_or_panic("regions", self.try_regions(capacity))
    }

    /// The table of the first `capacity` components of each image or volume.
    ///
    /// # Errors
    ///
    /// Those of [`RegionProperties::try_forward`].
    pub fn try_regions(&self, capacity: usize) -> Result<Regions<D>> {
        RegionProperties { capacity, axis_count: self.axis_count }.try_forward(self.labels.clone())
    }
}

impl ConnectedComponents {
    /// A module with `connectivity`.
    pub fn new(connectivity: Connectivity) -> Self {
        Self { connectivity }
    }

    /// Labels the components of `mask`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(&self, mask: Tensor<D, K>) -> Components<D> {
        unwrap_or_panic("connected_components", self.try_forward(mask))
    }

    /// Labels the components of each image or volume of `mask`, without synchronizing.
    ///
    /// `mask` is `[.., H, W]`, or `[.., D, H, W]` for a 3-D connectivity, with any strides. Its
    /// dtype is Bool or an integer type.
    ///
    /// # Errors
    ///
    /// - `mask` has too few axes, or is a float tensor.
    /// - An image has a side above [`MAX_SIDE`](crate::MAX_SIDE), or 2³¹ pixels or more after its
    ///   width is rounded up to a multiple of 32.
    /// - The output exceeds the device's buffer limit.
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        mask: Tensor<D, K>,
    ) -> Result<Components<D>> {
        let plan = plan_labeling(&mask, self.connectivity)?;
        let (labels, counts) = if plan.batch.is_empty() {
            let options = (&mask.device(), DType::I32);
            (Tensor::zeros(mask.shape(), options), Tensor::zeros([plan.batch.image_count], options))
        } else {
            let input = match mask.dtype().size() {
                2 => Image::from_tensor(convert_to_i32(mask)),
                _ => Image::from_tensor(mask),
            };
            let (labels, counts) = <Dispatch as LabelOps>::label(input, plan);
            (Tensor::from_dispatch(labels), Tensor::from_dispatch(counts))
        };
        Ok(Components { labels, counts, axis_count: plan.batch.axis_count })
    }
}

/// Validates the labeling of `mask`, and checks that its device can hold the labels and the forest.
pub(super) fn plan_labeling<const D: usize, K: ImageKind>(
    mask: &Tensor<D, K>,
    connectivity: Connectivity,
) -> Result<LabelPlan> {
    validate_mask_dtype("`mask`", mask.dtype())?;
    let foreground = if mask.dtype().is_bool() { Foreground::Nonzero } else { Foreground::Labels };
    let mut shape = mask.dims();
    let plan = LabelPlan::new(&shape, connectivity, foreground)?;
    if foreground == Foreground::Labels && shape[D - 1] > 32 {
        shape[D - 1] = shape[D - 1].next_multiple_of(32);
    }
    check_tensor(&mask.device(), &shape, DType::I32)?;
    Ok(plan)
}

impl<const D: usize> TensorContainer for Components<D> {
    fn visit_tensors(&mut self, visitor: &mut TensorVisitor) {
        self.labels.visit_tensors(visitor);
        self.counts.visit_tensors(visitor);
        visitor.visit_host_value(&self.axis_count);
    }
}
