//! The ops under automatic differentiation. Their outputs have no gradient.

use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{AutodiffBackend, Backend};
use burn::tensor::DType;
use imgproc_plan::ops::detect::{NmsPlan, PastePlan};

use super::backend::DetectOps;
use crate::extension::autodiff::{into_inner_optional, into_untracked};
use crate::extension::{Image, Optional};

impl<B: Backend + DetectOps, C: CheckpointStrategy> DetectOps for Autodiff<B, C> {
    fn suppress_boxes(
        boxes: FloatTensor<Self>,
        scores: Optional<Self>,
        classes: Optional<Self>,
        plan: NmsPlan,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>, IntTensor<Self>, IntTensor<Self>)
    {
        let [scores, classes] = [scores, classes].map(into_inner_optional);
        let (boxes, scores, classes, indices, counts) =
            B::suppress_boxes(boxes.into_primitive(), scores, classes, plan);
        (Self::from_inner(boxes), Self::from_inner(scores), classes, indices, counts)
    }

    fn paste_masks(
        masks: FloatTensor<Self>,
        coefficients: Optional<Self>,
        boxes: Optional<Self>,
        table: Optional<Self>,
        plan: PastePlan,
        dtype: DType,
    ) -> Image<Self> {
        let [coefficients, boxes, table] = [coefficients, boxes, table].map(into_inner_optional);
        let masks = masks.into_primitive();
        into_untracked(B::paste_masks(masks, coefficients, boxes, table, plan, dtype))
    }
}
