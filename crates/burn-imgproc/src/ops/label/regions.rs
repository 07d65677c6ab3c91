//! Tables of region statistics.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{DType, Int, Shape, Tensor};
use imgproc_plan::ops::label::{Property, RegionPlan};
use imgproc_plan::{Error, Result};
use serde::{Deserialize, Serialize};

use super::backend::LabelOps;
use super::convert::{convert_to_f32, convert_to_i32};
use crate::extension::{
    Image, ImageKind, check_tensor, has_kernels, unwrap_or_panic, validate_mask_dtype,
    validate_same_device,
};

/// Region statistics of any label map as a module. A region is the set of pixels with one label,
/// whether or not they are connected. For components, see
/// [`Components::regions`](crate::Components::regions).
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[doc(alias("regionprops", "find_objects"))]
pub struct RegionProperties {
    /// The number of rows for each image, which are for the labels from 1 to `capacity`.
    pub capacity: usize,
    /// The number of spatial axes: 2 for images, or 3 for volumes.
    pub axis_count: usize,
}

/// A table of the regions of a label map, on its device.
///
/// `N` is the product of the leading axes, `K` the capacity, and `A` the number of spatial axes.
/// Row `i` of an image is for label `i + 1`. A row without pixels is zero in every table. All
/// tables have the same bits on every run, and none has a gradient.
#[derive(Clone, Debug)]
pub struct Regions<const D: usize> {
    /// The largest label of each image: `[N]` of i32. If it exceeds `K`, the table has overflowed,
    /// and holds the first `K` labels.
    pub counts: Tensor<1, Int>,
    /// The number of pixels: `[N, K]` of i32.
    pub areas: Tensor<2, Int>,
    /// The bounding boxes: `[N, K, 2 * A]` of i32. A row is `[y, x, height, width]`, or
    /// `[z, y, x, depth, height, width]`.
    pub boxes: Tensor<3, Int>,
    /// The inputs of further statistics, which changes to the public fields must not affect.
    tables: (Tensor<D, Int>, Tensor<2, Int>, Tensor<3, Int>),
    plan: RegionPlan,
}

/// Statistics of a second image over each region. Each is `[N, K]` of f32.
#[derive(Clone, Debug)]
pub struct RegionIntensities {
    /// The mean.
    pub mean: Tensor<2>,
    /// The minimum.
    pub min: Tensor<2>,
    /// The maximum.
    pub max: Tensor<2>,
}

impl RegionProperties {
    /// A module for 2-D label maps.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, axis_count: 2 }
    }

    /// Measures the regions of `labels`.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize, K: ImageKind>(&self, labels: Tensor<D, K>) -> Regions<D> {
        unwrap_or_panic("regions", self.try_forward(labels))
    }

    /// Measures the regions of each image or volume of `labels`, without synchronizing.
    ///
    /// `labels` is `[.., H, W]` or `[.., D, H, W]` with any strides. It has integers in the range of
    /// i32, of which zero and negative ones are background. A Bool mask is one region.
    ///
    /// # Errors
    ///
    /// - `axis_count` is not 2 or 3, or `capacity` is 0 or gives the batch 2³¹ rows or more.
    /// - `labels` has too few axes, is a float tensor, or has 2³¹ or more pixels in an image.
    /// - A table exceeds the device's buffer limit.
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        labels: Tensor<D, K>,
    ) -> Result<Regions<D>> {
        validate_mask_dtype("`labels`", labels.dtype())?;
        let plan = RegionPlan::new(&labels.dims(), self.axis_count, self.capacity)?;
        let (device, box_shape @ [image_count, capacity, box_len]) =
            (labels.device(), plan.box_shape());
        check_tensor(&device, &labels.dims(), DType::I32)?;
        check_tensor(&device, &[image_count, capacity, box_len + 2], DType::I32)?;
        let options = (&device, DType::I32);
        let (labels, counts, areas, boxes) = if plan.batch.is_empty() {
            (
                Tensor::zeros(labels.shape(), options),
                Tensor::zeros([image_count], options),
                Tensor::<2, Int>::zeros([image_count, capacity], options),
                Tensor::<3, Int>::zeros(box_shape, options),
            )
        } else {
            let labels = convert_to_i32(labels);
            let (counts, areas, boxes) =
                <Dispatch as LabelOps>::measure_boxes(labels.clone().into_dispatch(), plan);
            let counts = Tensor::from_dispatch(counts);
            (labels, counts, Tensor::from_dispatch(areas), Tensor::from_dispatch(boxes))
        };
        Ok(Regions { counts, tables: (labels, areas.clone(), boxes.clone()), areas, boxes, plan })
    }
}

impl<const D: usize> Regions<D> {
    /// The mean coordinates: `[N, K, A]` of f32. A row is `[y, x]` or `[z, y, x]`.
    ///
    /// # Errors
    ///
    /// If the table exceeds the device's buffer limit.
    #[doc(alias = "center_of_mass")]
    pub fn centroids(&self) -> Result<Tensor<3>> {
        self.measure_property(Property::Centroids, || None)
    }

    /// The second central moments divided by the area, which are the covariance matrices of the
    /// coordinates: `[N, K, A, A]` of f32, with the axes in the order of
    /// [`centroids`](Self::centroids).
    ///
    /// # Errors
    ///
    /// If an image's pixel count times its squared longest side is 2⁶⁴ or more, or the table
    /// exceeds the device's buffer limit.
    #[doc(alias("moments", "inertia_tensor"))]
    pub fn covariances(&self) -> Result<Tensor<4>> {
        self.measure_property(Property::Covariances, || None)
    }

    /// The minimum-area rectangles around the pixel centers, as from OpenCV 5's `minAreaRect`:
    /// `[N, K, 5]` of f32. A row is `[center x, center y, width, height, angle]`, with an angle in
    /// degrees from -90 up to, but not including, 0.
    ///
    /// # Errors
    ///
    /// If the regions are 3-D, an image has a side above
    /// [`MAX_ROTATED_BOX_SIDE`](crate::MAX_ROTATED_BOX_SIDE), or the scratch memory exceeds the
    /// device's buffer limit.
    #[doc(alias = "minAreaRect")]
    pub fn rotated_boxes(&self) -> Result<Tensor<3>> {
        self.measure_property(Property::RotatedBoxes, || None)
    }

    /// The mean, minimum and maximum of `values` in each region. A NaN propagates to all three.
    ///
    /// `values` has the shape of the label map, any strides, and any dtype. It is converted to f32.
    ///
    /// # Errors
    ///
    /// If `values` has another shape or device, or a table exceeds the device's buffer limit.
    pub fn intensities<K: ImageKind>(&self, values: Tensor<D, K>) -> Result<RegionIntensities> {
        let labels = &self.tables.0;
        validate_same_device("the device of `values`", &values.device(), &labels.device())?;
        if values.dims() != labels.dims() {
            let allowed = format_args!("that of the labels, {:?}", labels.dims());
            return Err(Error::new(
                "the shape of `values`",
                format_args!("{:?}", values.dims()),
                allowed,
            ));
        }
        let get_values = || Some(Image::from_tensor(convert_to_f32(values)));
        let table: Tensor<3> = self.measure_property(Property::Intensities, get_values)?;
        let shape = [self.plan.batch.image_count, self.plan.capacity];
        let [mean, min, max] = [0, 1, 2].map(|index| match self.plan.batch.is_empty() {
            true => Tensor::zeros(shape, (&table.device(), DType::F32)),
            false => table.clone().narrow(0, index, 1).reshape(shape),
        });
        Ok(RegionIntensities { mean, min, max })
    }

    fn measure_property<const R: usize>(
        &self,
        property: Property,
        get_values: impl FnOnce() -> Option<Image<Dispatch>>,
    ) -> Result<Tensor<R>> {
        let ((labels, areas, boxes), plan) = (self.tables.clone(), self.plan);
        let (device, shape) = (labels.device(), plan.get_shape(property));
        plan.validate_property(property)?;
        // A GPU accumulates each value of the table in at most two words.
        check_tensor(
            &device,
            &[2 * shape.iter().product::<usize>() + plan.batch.image_count],
            DType::I32,
        )?;
        if property == Property::RotatedBoxes && has_kernels(&device) {
            check_tensor(&device, &[plan.batch.image_count, plan.hull_word_count()], DType::I32)?;
        }
        if plan.batch.is_empty() {
            return Ok(Tensor::zeros(Shape::from(shape), (&device, DType::F32)));
        }
        Ok(Tensor::from_dispatch(<Dispatch as LabelOps>::measure_property(
            labels.into_dispatch(),
            areas.into_dispatch(),
            boxes.into_dispatch(),
            get_values().into(),
            plan,
            property,
        )))
    }
}
