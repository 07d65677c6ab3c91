//! The backend extension trait. Its arguments are already validated.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, backend_extension};
use burn::tensor::DType;
use imgproc_plan::ops::detect::{NmsPlan, PastePlan};

use crate::extension::{Image, Optional};

#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Flex: cfg(feature = "flex"), Autodiff)]
pub trait DetectOps: Backend {
    /// The boxes, scores, classes, indices and counts, all detached. Without `scores`, those are
    /// channels of `boxes`.
    #[allow(clippy::type_complexity, reason = "the macro must see the tuple")]
    fn suppress_boxes(
        boxes: FloatTensor<Self>,
        #[extension_type] scores: Optional<Self>,
        #[extension_type] classes: Optional<Self>,
        plan: NmsPlan,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>, IntTensor<Self>, IntTensor<Self>);

    /// Detached masks of `dtype`: f32, or Bool with a threshold. With `coefficients`, `masks` are
    /// prototypes. `boxes` and `table` are f32.
    fn paste_masks(
        masks: FloatTensor<Self>,
        #[extension_type] coefficients: Optional<Self>,
        #[extension_type] boxes: Optional<Self>,
        #[extension_type] table: Optional<Self>,
        plan: PastePlan,
        dtype: DType,
    ) -> Image<Self>;
}
