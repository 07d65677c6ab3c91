//! The options of crops.

use serde::{Deserialize, Serialize};

use crate::ops::resize::Filter;

/// The meaning of the four values of a box, in pixels from the top left corner of an image.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{BoxFormat, Format, prelude::*};
///
/// # let device = Device::flex();
/// let row = Frames::upload_as(Format::Grey, [([0, 0, 255, 0], [1, 4])], &device).unwrap();
/// let third_pixel = Tensor::<3>::from_floats([[[2.5, 0.5, 1.0, 1.0]]], &device);
/// let (crop, _) = Crops::new([1, 1], BoxFormat::Cxcywh).forward(row, third_pixel);
/// assert_eq!(crop.into_data(), TensorData::from([[[[1f32]]; 3]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BoxFormat {
    /// Left, top, right and bottom, as in torchvision.
    Xyxy,
    /// Left, top, width and height, as in COCO and OpenCV.
    Xywh,
    /// The x and y of the center, width and height, as in YOLO.
    Cxcywh,
    /// Top, left, bottom and right, as in TensorFlow.
    Yxyx,
    /// Top, left, height and width, as elsewhere in this library.
    Yxhw,
}

impl BoxFormat {
    /// The index of the vertical value in each of the two pairs of a box.
    pub fn y_index(self) -> usize {
        usize::from(!matches!(self, Self::Yxyx | Self::Yxhw))
    }

    /// The matrix that maps the two pairs of a box to its top left and bottom right corners. Its
    /// determinant is 1.
    pub fn corner_matrix(self) -> [[f32; 2]; 2] {
        match self {
            Self::Xyxy | Self::Yxyx => [[1.0, 0.0], [0.0, 1.0]],
            Self::Xywh | Self::Yxhw => [[1.0, 0.0], [1.0, 1.0]],
            Self::Cxcywh => [[1.0, -0.5], [1.0, 0.5]],
        }
    }
}

/// How a box is scaled to the size of a crop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fit {
    /// The box fills the crop.
    #[default]
    Stretch,
    /// The box is centered: it keeps its aspect ratio, and is padded on both sides.
    #[doc(alias = "Center", alias = "Letterbox")]
    Centre,
    /// The box keeps its aspect ratio, and is padded at the right or the bottom, as text
    /// recognizers expect.
    TopLeft,
}

/// The geometry and the filter of crops.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::{BoxFormat, Fit, prelude::*};
///
/// # let device = Device::flex();
/// let white = Frames::upload([([255; 6], [1, 2])], &device).unwrap();
/// let whole = Tensor::<3>::from_floats([[[0.0, 0.0, 2.0, 1.0]]], &device);
/// let (crop, _) = Crops::new([1, 4], BoxFormat::Xyxy).fit(Fit::Centre).forward(white, whole);
/// assert_eq!(crop.into_data(), TensorData::from([[[[0f32, 1.0, 1.0, 0.0]]; 3]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CropOptions {
    /// The height and width of each crop.
    pub size: [usize; 2],
    /// The format of the boxes.
    pub boxes: BoxFormat,
    /// How a box is scaled to `size`.
    pub fit: Fit,
    /// Whether the filter widens when it shrinks a box. `None` keeps the filter's own setting.
    pub antialias: Option<bool>,
    /// A filter of the standard convention. `None` selects the filter of the preprocessing that
    /// also gives the normalization, with its convention. Serialized options without this field
    /// are bilinear.
    #[serde(default = "get_default_stored_filter")]
    pub filter: Option<Filter>,
    /// Whether a box keeps its part outside the frame, which becomes padding. Otherwise the box is
    /// clipped to the frame.
    #[serde(default)]
    pub unclipped: bool,
}

fn get_default_stored_filter() -> Option<Filter> {
    Some(Filter::Bilinear)
}
