//! Border modes: what an op reads at out-of-bounds coordinates.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

/// The border mode, or padding mode: what an op reads outside the image.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[1.0, 2.0, 3.0]], &device);
/// let erode = |border| row.clone().erode(MorphOptions::new(Element::rect([1, 3])).border(border));
/// assert_eq!(erode(Border::Ignore).into_data(), TensorData::from([[1f32, 1.0, 2.0]]));
/// assert_eq!(erode(Border::Constant(0.0)).into_data(), TensorData::from([[0f32, 1.0, 0.0]]));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(alias("BorderMode", "BorderType", "PaddingMode"))]
#[non_exhaustive]
pub enum Border {
    /// Out-of-bounds pixels do not contribute.
    #[default]
    Ignore,
    /// This value. For integers it is rounded and clamped, and for Bool any nonzero value is true.
    Constant(f64),
    /// The nearest edge pixel, `aaa|abc|ccc`: SciPy's `nearest`.
    #[doc(alias("Clamp", "Edge"))]
    Replicate,
    /// A mirror image that repeats the edge pixel, `cba|abc|cba`: SciPy's `reflect`.
    #[doc(alias = "Symmetric")]
    Reflect,
    /// A mirror image about the edge pixel, `dcb|abcd|cba`: SciPy's `mirror`.
    #[doc(alias = "Mirror")]
    Reflect101,
    /// The opposite side of the image, `abc|abc|abc`. Morphology does not support it.
    #[doc(alias("Periodic", "Circular"))]
    Wrap,
}

impl Border {
    /// The index that `coordinate` reads on an axis of length `len`, which is at least 1.
    ///
    /// It is `None` for an out-of-bounds `coordinate` under `Ignore` and `Constant`.
    #[inline]
    pub fn get_source_index(self, coordinate: isize, len: usize) -> Option<usize> {
        let last = len as isize - 1;
        if (0..=last).contains(&coordinate) {
            return Some(coordinate as usize);
        }
        // An index and its mirror image add up to `mirror_sum`.
        let reflect = |period: isize, mirror_sum: isize| {
            let phase = coordinate.rem_euclid(period.max(1));
            (if phase > last { mirror_sum - phase } else { phase }) as usize
        };
        match self {
            Self::Ignore | Self::Constant(_) => None,
            Self::Replicate => Some(coordinate.clamp(0, last) as usize),
            Self::Reflect => Some(reflect(2 * last + 2, 2 * last + 1)),
            Self::Reflect101 => Some(reflect(2 * last, 2 * last)),
            Self::Wrap => Some(coordinate.rem_euclid(last + 1) as usize),
        }
    }
}

/// The value of a constant is not hashed, because `f64` has no hash.
impl Hash for Border {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_index_follows_each_border_for_more_than_one_period() {
        for (border, len, expected) in [
            (Border::Ignore, 3, ".......012......."),
            (Border::Constant(1.0), 3, ".......012......."),
            (Border::Replicate, 3, "00000000122222222"),
            (Border::Reflect, 3, "00122100122100122"),
            (Border::Reflect101, 3, "12101210121012101"),
            (Border::Wrap, 3, "20120120120120120"),
            (Border::Reflect101, 1, "00000000000000000"),
        ] {
            let format_index = |coordinate| match border.get_source_index(coordinate, len) {
                Some(index) => index.to_string(),
                None => ".".into(),
            };
            assert_eq!((-7..10).map(format_index).collect::<String>(), expected, "{border:?}");
        }
    }
}
