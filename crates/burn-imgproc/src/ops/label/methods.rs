//! The tensor methods.

use burn::tensor::{Bool, Tensor};
use imgproc_plan::ops::label::Connectivity;

use super::components::{Components, ConnectedComponents};
use super::filter::{ComponentFilter, ComponentOperation};
use super::regions::{RegionProperties, Regions};
use super::threshold::{Hysteresis, Otsu};
use crate::extension::ImageKind;

/// Connected components and their filters as methods of Bool masks and integer label maps.
///
/// # Panics
///
/// If `try_forward` of [`ConnectedComponents`], [`RegionProperties`] or [`ComponentFilter`] returns
/// an error.
pub trait LabelExt<const D: usize>: Sized {
    /// Labels the connected components.
    #[doc(alias = "label")]
    fn connected_components(self, connectivity: Connectivity) -> Components<D>;

    /// Measures the labels from 1 to `capacity` of a 2-D label map.
    #[doc(alias = "regionprops")]
    fn regions(self, capacity: usize) -> Regions<D>;

    /// Applies `operation` to the components.
    #[must_use]
    fn filter_components(self, operation: ComponentOperation, connectivity: Connectivity) -> Self;

    /// Removes the components that have fewer than `min_area` pixels.
    #[doc(alias("area_opening", "bwareaopen"))]
    #[must_use]
    #[track_caller]
    fn remove_small_objects(self, min_area: usize, connectivity: Connectivity) -> Self {
        self.filter_components(ComponentOperation::RemoveSmall(min_area), connectivity)
    }

    /// Keeps the `count` largest components of each image or volume.
    #[must_use]
    #[track_caller]
    fn keep_largest(self, count: usize, connectivity: Connectivity) -> Self {
        self.filter_components(ComponentOperation::KeepLargest(count), connectivity)
    }

    /// Removes the components that touch the border.
    #[must_use]
    #[track_caller]
    fn clear_border(self, connectivity: Connectivity) -> Self {
        self.filter_components(ComponentOperation::ClearBorder, connectivity)
    }

    /// Fills the background that is not connected to the border. `connectivity` is that of the
    /// background; SciPy's default is [`Connectivity::Four`].
    #[doc(alias = "binary_fill_holes")]
    #[must_use]
    #[track_caller]
    fn fill_holes(self, connectivity: Connectivity) -> Self {
        self.filter_components(ComponentOperation::FillHoles, connectivity)
    }
}

impl<const D: usize, K: ImageKind> LabelExt<D> for Tensor<D, K> {
    #[track_caller]
    fn connected_components(self, connectivity: Connectivity) -> Components<D> {
        ConnectedComponents::new(connectivity).forward(self)
    }

    #[track_caller]
    fn regions(self, capacity: usize) -> Regions<D> {
        RegionProperties::new(capacity).forward(self)
    }

    #[track_caller]
    fn filter_components(self, operation: ComponentOperation, connectivity: Connectivity) -> Self {
        ComponentFilter::new(operation, connectivity).forward(self)
    }
}

/// Thresholds as tensor methods.
///
/// # Panics
///
/// If `try_forward` of [`Otsu`] or [`Hysteresis`] returns an error.
pub trait ThresholdExt<const D: usize> {
    /// Otsu's threshold of each image, as `[.., 1, 1]` of f32. The foreground is above it.
    #[doc(alias = "threshold_otsu")]
    fn otsu_threshold(self) -> Tensor<D>;

    /// The pixels above `low` that are connected to a pixel above `high`.
    fn hysteresis_threshold(
        self,
        low: f32,
        high: f32,
        connectivity: Connectivity,
    ) -> Tensor<D, Bool>;
}

impl<const D: usize, K: ImageKind> ThresholdExt<D> for Tensor<D, K> {
    #[track_caller]
    fn otsu_threshold(self) -> Tensor<D> {
        Otsu::default().forward(self)
    }

    #[track_caller]
    fn hysteresis_threshold(
        self,
        low: f32,
        high: f32,
        connectivity: Connectivity,
    ) -> Tensor<D, Bool> {
        Hysteresis::new(low, high, connectivity).forward(self)
    }
}
