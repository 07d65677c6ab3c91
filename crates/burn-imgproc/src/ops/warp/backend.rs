//! The backend extension trait. Its arguments are already validated, and no tensor is empty.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, backend_extension};
use burn::tensor::DType;
use imgproc_plan::ops::warp::{EstimatePlan, RoiPlan, WarpCropPlan, WarpPlan};

use crate::extension::{Image, Optional};

#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Flex: cfg(feature = "flex"), Autodiff)]
pub trait WarpOps: Backend {
    /// `coordinates` is the tensor that `plan.source` describes. Only a grid gets a gradient.
    fn warp(
        #[extension_type] images: Image<Self>,
        #[extension_type] coordinates: Optional<Self>,
        plan: WarpPlan,
    ) -> Image<Self>;

    /// The gradient for images of `input_size`, given the `gradient` for their warp.
    fn warp_image_backward(
        gradient: FloatTensor<Self>,
        #[extension_type] coordinates: Optional<Self>,
        plan: WarpPlan,
        input_size: [usize; 2],
    ) -> FloatTensor<Self>;

    /// The gradient for `grid`, given the `gradient` for the warp of `images`.
    fn warp_grid_backward(
        gradient: FloatTensor<Self>,
        images: FloatTensor<Self>,
        grid: FloatTensor<Self>,
        plan: WarpPlan,
    ) -> FloatTensor<Self>;

    /// The transforms `[S, 3, 3]` from the output to the input, for f32 `matrices` `[S, R, 3]`.
    fn resolve_matrices(matrices: FloatTensor<Self>, is_inverse: bool) -> FloatTensor<Self>;

    /// The crops, and their records.
    fn warp_crops(
        frames: IntTensor<Self>,
        regions: FloatTensor<Self>,
        plan: WarpCropPlan,
        dtype: DType,
    ) -> (FloatTensor<Self>, FloatTensor<Self>);

    /// The matrices `[N, R, 3]` that map the `source` points to the `target` points.
    fn estimate_transforms(
        source: FloatTensor<Self>,
        target: FloatTensor<Self>,
        plan: EstimatePlan,
    ) -> FloatTensor<Self>;

    fn roi_align(
        features: FloatTensor<Self>,
        boxes: FloatTensor<Self>,
        plan: RoiPlan,
    ) -> FloatTensor<Self>;

    /// The gradient for the features, given the `gradient` for the output.
    fn roi_align_backward(
        gradient: FloatTensor<Self>,
        boxes: FloatTensor<Self>,
        plan: RoiPlan,
    ) -> FloatTensor<Self>;
}
