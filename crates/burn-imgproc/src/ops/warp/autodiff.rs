//! The ops under automatic differentiation.

use burn::backend::autodiff::Autodiff;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind, unary};
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{AutodiffBackend, Backend, TensorMetadata};
use burn::tensor::{DType, FloatDType, Slice};
use imgproc_plan::ops::warp::{EstimatePlan, PositionSource, RoiPlan, WarpCropPlan, WarpPlan};

use super::backend::WarpOps;
use crate::extension::autodiff::record_step;
use crate::extension::{Image, Optional};

fn into_float<B: Backend>(tensor: Optional<B>) -> Option<FloatTensor<B>> {
    Option::<Image<B>>::from(tensor).map(Image::into_float)
}

fn from_float<B: Backend>(tensor: Option<FloatTensor<B>>) -> Optional<B> {
    tensor.map(Image::Float).into()
}

impl<B: Backend + WarpOps, C: CheckpointStrategy> WarpOps for Autodiff<B, C> {
    fn warp(images: Image<Self>, coordinates: Optional<Self>, plan: WarpPlan) -> Image<Self> {
        let coordinates = into_float(coordinates);
        let inner = coordinates.as_ref().map(|tensor| tensor.primitive().clone());
        let run = |images| B::warp(images, from_float(inner.clone()), plan);
        let save_state = |images: &FloatTensor<B>, saves_images: bool| WarpState {
            input_size: *images.shape().last_chunk().expect("an image has two axes"),
            images: saves_images.then(|| images.clone()),
            coordinates: inner.clone(),
            plan,
        };
        let is_grid = matches!(plan.source, PositionSource::Grid(_));
        match (images, coordinates.filter(|grid| is_grid && grid.is_tracked())) {
            (Image::Float(images), Some(grid)) => {
                let nodes = [images.node(), grid.node()];
                let step = Backward::<B, 2>::prepare::<C>(WarpBackward, nodes);
                let images = images.into_primitive();
                let output = run(Image::Float(images.clone())).into_float();
                Image::Float(match step.compute_bound().stateful() {
                    OpsKind::Tracked(step) => step.finish(save_state(&images, true), output),
                    OpsKind::UnTracked(step) => step.finish(output),
                })
            }
            (images, _) => {
                record_step(images, WarpBackward, |images| save_state(images, false), run)
            }
        }
    }

    fn warp_image_backward(
        gradient: FloatTensor<Self>,
        coordinates: Optional<Self>,
        plan: WarpPlan,
        input_size: [usize; 2],
    ) -> FloatTensor<Self> {
        let coordinates = from_float(into_float(coordinates).map(|tensor| tensor.into_primitive()));
        Self::from_inner(B::warp_image_backward(
            gradient.into_primitive(),
            coordinates,
            plan,
            input_size,
        ))
    }

    fn warp_grid_backward(
        gradient: FloatTensor<Self>,
        images: FloatTensor<Self>,
        grid: FloatTensor<Self>,
        plan: WarpPlan,
    ) -> FloatTensor<Self> {
        let [gradient, images, grid] =
            [gradient, images, grid].map(|tensor| tensor.into_primitive());
        Self::from_inner(B::warp_grid_backward(gradient, images, grid, plan))
    }

    fn resolve_matrices(matrices: FloatTensor<Self>, is_inverse: bool) -> FloatTensor<Self> {
        let resolved = B::resolve_matrices(matrices.primitive().clone(), is_inverse);
        let inverses = (!is_inverse).then(|| resolved.clone());
        let save_state = |matrices: &FloatTensor<B>| (inverses, matrices.shape()[1]);
        record_step(Image::<Self>::Float(matrices), ResolveBackward, save_state, |_| {
            Image::Float(resolved)
        })
        .into_float()
    }

    fn warp_crops(
        frames: IntTensor<Self>,
        regions: FloatTensor<Self>,
        plan: WarpCropPlan,
        dtype: DType,
    ) -> (FloatTensor<Self>, FloatTensor<Self>) {
        let (images, records) = B::warp_crops(frames, regions.into_primitive(), plan, dtype);
        (Self::from_inner(images), Self::from_inner(records))
    }

    fn estimate_transforms(
        source: FloatTensor<Self>,
        target: FloatTensor<Self>,
        plan: EstimatePlan,
    ) -> FloatTensor<Self> {
        Self::from_inner(B::estimate_transforms(
            source.into_primitive(),
            target.into_primitive(),
            plan,
        ))
    }

    fn roi_align(
        features: FloatTensor<Self>,
        boxes: FloatTensor<Self>,
        plan: RoiPlan,
    ) -> FloatTensor<Self> {
        let boxes = boxes.into_primitive();
        let run = |features: Image<B>| {
            Image::Float(B::roi_align(features.into_float(), boxes.clone(), plan))
        };
        record_step(Image::<Self>::Float(features), RoiBackward, |_| (boxes.clone(), plan), run)
            .into_float()
    }

    fn roi_align_backward(
        gradient: FloatTensor<Self>,
        boxes: FloatTensor<Self>,
        plan: RoiPlan,
    ) -> FloatTensor<Self> {
        Self::from_inner(B::roi_align_backward(
            gradient.into_primitive(),
            boxes.into_primitive(),
            plan,
        ))
    }
}

#[derive(Clone, Debug)]
struct WarpState<T> {
    input_size: [usize; 2],
    /// Saved only for the gradient of a grid.
    images: Option<T>,
    coordinates: Option<T>,
    plan: WarpPlan,
}

/// The parents are the images, and then a grid if it is tracked.
#[derive(Debug)]
struct WarpBackward;

impl<B: Backend + WarpOps, const N: usize> Backward<B, N> for WarpBackward {
    type State = WarpState<FloatTensor<B>>;

    fn backward(self, ops: Ops<Self::State, N>, grads: &mut Gradients, _: &mut Checkpointer) {
        let WarpState { input_size, images, coordinates, plan } = ops.state;
        let gradient = grads.consume::<B>(&ops.node);
        // The backward ops accumulate in f32, and take no wider type.
        let is_f64 = gradient.dtype() == DType::F64;
        let cast = |tensor, dtype| if is_f64 { B::float_cast(tensor, dtype) } else { tensor };
        let gradient = cast(gradient, FloatDType::F32);
        if let Some(node) = &ops.parents[0] {
            let coordinates = from_float(coordinates.clone());
            let output = B::warp_image_backward(gradient.clone(), coordinates, plan, input_size);
            grads.register::<B>(node.id, cast(output, FloatDType::F64));
        }
        if let (Some(Some(node)), Some(images), Some(grid)) =
            (ops.parents.get(1), images, coordinates)
        {
            let images = cast(images, FloatDType::F32);
            grads.register::<B>(node.id, B::warp_grid_backward(gradient, images, grid, plan));
        }
    }
}

/// With the gradient `G` for the inverse `A` of a matrix, that for the matrix is `-Aᵀ G Aᵀ`.
#[derive(Debug)]
struct ResolveBackward;

impl<B: Backend + WarpOps> Backward<B, 1> for ResolveBackward {
    /// The inverses, if the matrices were inverted, and the number of rows of a matrix.
    type State = (Option<FloatTensor<B>>, usize);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (inverses, row_count) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |mut gradient| {
            if let Some(inverses) = inverses {
                // Burn's `matmul` may round its inputs to TF32, so these products are broadcast.
                let count = gradient.shape()[0];
                let reshape = |tensor, [a, b, c]: [usize; 3]| {
                    B::float_reshape(tensor, [count, a, b, c].into())
                };
                let terms = B::float_mul(
                    reshape(inverses.clone(), [3, 3, 1]),
                    reshape(gradient, [3, 1, 3]),
                );
                let left_product = reshape(B::float_sum_dim(terms, 1), [3, 1, 3]);
                let terms = B::float_mul(left_product, reshape(inverses, [1, 3, 3]));
                let product = B::float_reshape(B::float_sum_dim(terms, 3), [count, 3, 3].into());
                gradient = B::float_neg(product);
            }
            B::float_slice(gradient, &[Slice::full(), Slice::from(..row_count), Slice::full()])
        });
    }
}

#[derive(Debug)]
struct RoiBackward;

impl<B: Backend + WarpOps> Backward<B, 1> for RoiBackward {
    /// The boxes, and the plan.
    type State = (FloatTensor<B>, RoiPlan);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (boxes, plan) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |gradient| {
            B::roi_align_backward(gradient, boxes, plan)
        });
    }
}
