//! What a kernel combines with its result before the store.

use crate::primitives::image::Image;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Epilogue {
    None,
    /// The result minus the [`EpilogueOperand`], or the operand minus the result if `is_reversed`.
    SubtractOperand {
        is_reversed: bool,
        has_dense_rows: bool,
        /// Whether the part that is read of each operand row starts on a word.
        is_word_aligned: bool,
    },
    /// The result minus the erosion by the same stages, which the kernel computes too.
    SubtractErosion,
    /// The result minus the kernel's input, which is not loaded again, or the reverse.
    SubtractInput {
        is_reversed: bool,
    },
    /// The maximum, or for an erosion the minimum, of the result and the [`EpilogueOperand`]. Only
    /// the chords kernel supports it.
    MergeOperand,
}

impl Epilogue {
    /// Whether the kernel's program computes the second operand of the subtraction.
    pub fn has_second_result(self) -> bool {
        matches!(self, Self::SubtractErosion | Self::SubtractInput { .. })
    }

    pub fn reads_operand(self) -> bool {
        matches!(self, Self::SubtractOperand { .. } | Self::MergeOperand)
    }

    pub fn is_subtraction(self) -> bool {
        !matches!(self, Self::None | Self::MergeOperand)
    }

    pub fn is_reversed(self) -> bool {
        matches!(
            self,
            Self::SubtractOperand { is_reversed: true, .. }
                | Self::SubtractInput { is_reversed: true }
        )
    }
}

/// The second image of an [`Epilogue`]. Its pixel at `origin` corresponds to the first output pixel.
#[derive(Clone, Copy)]
pub struct EpilogueOperand<'a> {
    pub image: &'a Image,
    pub origin: [usize; 2],
}

impl EpilogueOperand<'_> {
    pub fn to_subtraction(self, is_reversed: bool) -> Epilogue {
        let (layout, values_per_word) = (&self.image.layout, 4 / self.image.tensor.dtype.size());
        let is_word_aligned = self.image.has_aligned_rows(values_per_word)
            && (self.origin[1] * layout.channels.len).is_multiple_of(values_per_word);
        let has_dense_rows = layout.has_dense_rows();
        Epilogue::SubtractOperand { is_reversed, has_dense_rows, is_word_aligned }
    }
}
