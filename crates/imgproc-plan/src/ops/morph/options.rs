//! The options of a morphological operation.

use serde::{Deserialize, Serialize};

use super::element::Element;
use super::footprint::Footprint;
use crate::{Border, Error, Result};

/// The maximum of [`MorphOptions::iterations`](field@MorphOptions::iterations).
pub const MAX_ITERATIONS: usize = 4096;

/// Above this side or this number of chords, the registers kernel spills and takes over a second
/// to compile. A taller element may have one chord for each row.
const MAX_REGISTERS_SIDE: usize = 127;
const MAX_REGISTERS_CHORD_COUNT: usize = 64;

/// The nested chords kernel keeps a partial maximum for each row in a register, and has 255.
const MAX_NESTED_CHORDS_SIDE: usize = 181;

/// A morphological operation.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[0.0, 9.0, 0.0, 5.0, 5.0]], &device);
/// let apply = |operation| row.clone().morph(operation, Element::rect([1, 2])).into_data();
/// assert_eq!(apply(Operation::Open), TensorData::from([[0f32, 0.0, 0.0, 5.0, 5.0]]));
/// assert_eq!(apply(Operation::TopHat), TensorData::from([[0f32, 9.0, 0.0, 0.0, 0.0]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(alias("MorphOperation", "MorphTypes"))]
#[non_exhaustive]
pub enum Operation {
    /// Erosion: the minimum under the element.
    Erode,
    /// Dilation: the maximum under the element, which is not reflected, as in OpenCV.
    Dilate,
    /// Opening: an erosion, then a dilation by the reflected element.
    Open,
    /// Closing: a dilation, then an erosion by the reflected element.
    Close,
    /// The morphological gradient: the dilation minus the erosion.
    Gradient,
    /// The white top-hat: the image minus its opening.
    TopHat,
    /// The black top-hat: the closing minus the image.
    BlackHat,
}

impl Operation {
    /// The stages of the output or of its minuend, and those of a subtrahend. `create_stages` gets
    /// whether they are erosions, and whether their element is reflected.
    pub(super) fn list_stages<S: Clone>(
        self,
        create_stages: impl Fn(bool, bool) -> Vec<S>,
    ) -> (Vec<S>, Option<Vec<S>>) {
        let (erode, dilate) = (|| create_stages(true, false), || create_stages(false, false));
        let open = || [erode(), create_stages(false, true)].concat();
        let close = || [dilate(), create_stages(true, true)].concat();
        match self {
            Self::Erode => (erode(), None),
            Self::Dilate => (dilate(), None),
            Self::Open => (open(), None),
            Self::Close => (close(), None),
            Self::Gradient => (dilate(), Some(erode())),
            Self::TopHat => (Vec::new(), Some(open())),
            Self::BlackHat => (close(), Some(Vec::new())),
        }
    }
}

/// A GPU algorithm for morphology. All give the same result, and by default the fastest is selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(alias = "MorphAlgorithm")]
#[non_exhaustive]
pub enum Method {
    /// Partial maxima in registers. It supports elements of up to 127 × 127 that have at most 64
    /// horizontal runs, or at most one for each row.
    Registers,
    /// The separable van Herk algorithm, for rectangles. With a reflecting border, a rectangle of
    /// over 79 on a side whose anchor is not at its center uses `Chords` instead.
    Lines,
    /// Urbach and Wilkinson's tables of horizontal runs in shared memory, for any element.
    Chords,
    /// Each horizontal run extends the maximum of the next shorter one. It supports elements of up
    /// to 181 × 181 in which each run spans the columns of all shorter runs, such as discs,
    /// ellipses, diamonds and crosses.
    NestedChords,
}

impl Method {
    /// Whether this method can be forced for `footprint`.
    #[doc(hidden)]
    pub fn supports_footprint(self, footprint: &Footprint) -> bool {
        match self {
            Self::Registers => {
                let max_chord_count = footprint.size()[0].max(MAX_REGISTERS_CHORD_COUNT);
                footprint.max_side() <= MAX_REGISTERS_SIDE
                    && footprint.chords().len() <= max_chord_count
            }
            Self::Lines => footprint.is_rect(),
            Self::Chords => true,
            Self::NestedChords => {
                footprint.max_side() <= MAX_NESTED_CHORDS_SIDE
                    && footprint.to_nested_chords().is_some()
            }
        }
    }

    pub(super) fn validate_footprint(self, footprint: &Footprint) -> Result<()> {
        if self.supports_footprint(footprint) {
            return Ok(());
        }
        let ([height, width], chord_count) = (footprint.size(), footprint.chords().len());
        let requirement = match self {
            Self::Lines => "a full rectangle".to_string(),
            Self::NestedChords => format!(
                "at most {MAX_NESTED_CHORDS_SIDE} on each side, and that each run spans the \
                 columns of all shorter runs"
            ),
            _ => format!(
                "at most {MAX_REGISTERS_SIDE} on each side, and at most \
                 {MAX_REGISTERS_CHORD_COUNT} horizontal runs or one for each row"
            ),
        };
        let allowed = format_args!(
            "one that supports `element`, which spans {height} × {width} in {chord_count} \
             horizontal runs; `Method::{self:?}` requires {requirement}"
        );
        Err(Error::new("`method`", format_args!("{self:?}"), allowed))
    }
}

/// A structuring element with its options. An [`Element`] converts to this with the defaults.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let row = Tensor::<2>::from_floats([[1.0, 0.0, 0.0, 0.0, 0.0]], &device);
/// let options = MorphOptions::new(Element::rect([1, 3])).iterations(2).region([0, 1], [1, 3]);
/// assert_eq!(row.dilate(options).into_data(), TensorData::from([[1f32, 1.0, 0.0]]));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MorphOptions {
    /// The structuring element.
    pub element: Element,
    /// How many times each erosion and dilation is applied, from 0 to [`MAX_ITERATIONS`].
    pub iterations: usize,
    /// The border mode.
    pub border: Border,
    /// The region of interest as `[[y, x], [height, width]]`, or `None` for the whole image.
    pub region: Option<[[usize; 2]; 2]>,
    /// The GPU algorithm to force, for tests and benchmarks.
    pub method: Option<Method>,
}

impl MorphOptions {
    /// One iteration over the whole image, with [`Border::Ignore`].
    pub fn new(element: Element) -> Self {
        Self { element, iterations: 1, border: Border::Ignore, region: None, method: None }
    }

    /// Repeats each erosion and dilation. An opening with two iterations is erode, erode, dilate,
    /// dilate. With zero, each erosion and dilation is a copy.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    /// Sets the border mode.
    pub fn border(self, border: Border) -> Self {
        Self { border, ..self }
    }

    /// Computes only the region of interest of `size` whose top left corner is `origin`. The
    /// element still reads the pixels around that region.
    #[doc(alias = "roi")]
    pub fn region(self, origin: [usize; 2], size: [usize; 2]) -> Self {
        Self { region: Some([origin, size]), ..self }
    }

    /// Forces a GPU algorithm. It has no effect on the CPU.
    pub fn method(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }
}

impl From<Element> for MorphOptions {
    fn from(element: Element) -> Self {
        Self::new(element)
    }
}

impl From<&Self> for MorphOptions {
    fn from(options: &Self) -> Self {
        options.clone()
    }
}
