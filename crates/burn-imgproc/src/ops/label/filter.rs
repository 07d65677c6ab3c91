//! Filters that keep or fill whole components.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{Int, Tensor};
use imgproc_plan::ops::label::{Connectivity, Criterion, FilterPlan};
use imgproc_plan::{Foreground, Result};
use serde::{Deserialize, Serialize};

use super::backend::LabelOps;
use super::components::{ConnectedComponents, plan_labeling};
use crate::extension::{Image, ImageKind, unwrap_or_panic};

/// What a [`ComponentFilter`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ComponentOperation {
    /// Keeps the components that have at least this number of pixels.
    RemoveSmall(usize),
    /// Keeps this number of the largest components. Among equal areas, it keeps those that come
    /// first in raster order.
    KeepLargest(usize),
    /// Removes the components that have a pixel on the border of the image.
    ClearBorder,
    /// Sets to true, or to 1, the components of zeros that have no pixel on the border. The
    /// connectivity is that of the zeros.
    FillHoles,
}

/// A filter of connected components as a module. [`LabelExt`](crate::LabelExt) has the same filters
/// as tensor methods. Components are defined as in
/// [`ConnectedComponents`], and there may be any number of them.
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComponentFilter {
    /// The operation.
    #[module(skip)]
    pub operation: ComponentOperation,
    /// The neighbours of a pixel. It also selects between images and volumes.
    #[module(skip)]
    pub connectivity: Connectivity,
}

impl ComponentFilter {
    /// A module for `operation`.
    pub fn new(operation: ComponentOperation, connectivity: Connectivity) -> Self {
        Self { operation, connectivity }
    }

    /// Applies the filter.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(&self, mask: Tensor<D, K>) -> Tensor<D, K> {
        unwrap_or_panic("component filter", self.try_forward(mask))
    }

    /// Applies the filter to each image or volume of `mask`, without synchronizing.
    ///
    /// `mask` is a Bool mask or an integer label map. The output has its shape and dtype. Removed
    /// pixels become zero, and the others keep their values.
    ///
    /// # Errors
    ///
    /// - Those of [`ConnectedComponents::try_forward`].
    /// - `mask` has 2³² or more pixels in all.
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        mask: Tensor<D, K>,
    ) -> Result<Tensor<D, K>> {
        let mut labeling = plan_labeling(&mask, self.connectivity)?;
        let criterion = match self.operation {
            ComponentOperation::RemoveSmall(min_area) => Criterion::MinArea(min_area),
            ComponentOperation::KeepLargest(count) => Criterion::Largest(count),
            ComponentOperation::ClearBorder => Criterion::Interior,
            ComponentOperation::FillHoles => {
                labeling.foreground = Foreground::Zero;
                Criterion::Interior
            }
        };
        let (plan, dtype) = (FilterPlan::new(labeling, criterion)?, mask.dtype());
        if labeling.batch.is_empty() {
            return Ok(mask);
        }
        let input = match Image::from_tensor(mask) {
            Image::Int(labels) if !matches!(dtype.size(), 1 | 4) => {
                let output = self.filter_wide_labels::<D>(Tensor::from_dispatch(labels))?;
                return Ok(Image::from_tensor(output).into_tensor());
            }
            input => input,
        };
        Ok(<Dispatch as LabelOps>::filter_components(input, None.into(), plan).into_tensor())
    }

    /// Filters a label map of 16 or 64 bits, through a tensor of a dtype that the kernels copy.
    fn filter_wide_labels<const D: usize>(&self, labels: Tensor<D, Int>) -> Result<Tensor<D, Int>> {
        if self.operation == ComponentOperation::FillHoles {
            let mask = labels.clone().not_equal_elem(0);
            let holes = self.try_forward(mask.clone())?.bool_and(mask.bool_not());
            return Ok(labels.mask_fill(holes, 1));
        }
        let components = ConnectedComponents::new(self.connectivity).try_forward(labels.clone())?;
        Ok(labels.mask_fill(self.try_forward(components.labels)?.equal_elem(0), 0))
    }
}
