//! The shapes and dtypes of the tensors that pass between the ops.

use burn::tensor::DType;
use burn_imgproc::extension::fusion::{TensorSpec, describe_tensor};

use crate::field::FIELD_COUNT;
use crate::math::peaks::WORDS_PER_KEY;
use crate::math::scale_space::ScaleSpace;
use crate::options::SurfOptions;

pub fn describe_prepared(shape @ [image_count, height, width]: [usize; 3]) -> [TensorSpec; 2] {
    [shape, [image_count, height + 1, width + 1]].map(|shape| describe_tensor(shape, DType::U32))
}

pub fn describe_keys(image_count: usize, scale_space: ScaleSpace) -> [TensorSpec; 2] {
    [
        describe_tensor([image_count, scale_space.key_capacity(), WORDS_PER_KEY], DType::U32),
        describe_tensor([image_count], DType::I32),
    ]
}

pub fn describe_keypoints(image_count: usize, row_count: usize) -> [TensorSpec; 2] {
    [
        describe_tensor([image_count, row_count, FIELD_COUNT], DType::F32),
        describe_tensor([image_count], DType::I32),
    ]
}

pub fn describe_descriptors(
    image_count: usize,
    row_count: usize,
    options: SurfOptions,
) -> TensorSpec {
    describe_tensor([image_count, row_count, options.descriptor_len()], DType::F32)
}
