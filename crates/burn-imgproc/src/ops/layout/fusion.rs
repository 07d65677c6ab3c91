//! The ops as custom operations in Burn's fusion IR.

use burn::backend::tensor::IntTensor;
use burn::tensor::DType;

use super::backend::LayoutOps;
use super::requests;
use crate::extension::Image;
use crate::extension::fusion::{TensorSpec, custom_ops, describe_images, describe_tensor};

custom_ops! {
    impl LayoutOps, prefix = "imgproc::", register_handlers for [Cube: "gpu"];

    fn reorder_bytes(bytes: IntTensor<Self>;) -> IntTensor<Self> {
        validate: requests::validate_reorder_bytes,
        outputs: [bytes],
    }

    fn widen_bytes(images: IntTensor<Self>;) -> IntTensor<Self> {
        validate: requests::validate_widen_bytes,
        outputs: [describe_tensor(images.shape, DType::I32)],
    }

    fn narrow_to_bytes(images: IntTensor<Self>;) -> IntTensor<Self> {
        validate: requests::validate_narrow_to_bytes,
        outputs: [describe_tensor(images.shape, DType::U8)],
    }

    fn stack_slices(volumes: Image<Self>;) -> Image<Self> {
        validate: requests::validate_stack_slices,
        outputs: [describe_stacked(&volumes)],
    }
}

fn describe_stacked(volumes: &TensorSpec) -> TensorSpec {
    let &[depth, height, width] = volumes.shape.last_chunk().expect("a volume has three axes");
    describe_images(volumes, [1, depth * height, width], volumes.dtype)
}
