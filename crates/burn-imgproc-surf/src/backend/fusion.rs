//! The ops as custom operations in Burn's fusion IR.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::tensor::DType;
use burn_imgproc::extension::fusion::{custom_ops, describe_tensor};
use burn_imgproc::extension::{Image, Optional};

use super::backend::SurfOps;
use super::requests;
use super::specs::{describe_descriptors, describe_keypoints, describe_keys, describe_prepared};
use crate::math::intensity::IntensityMapping;
use crate::math::scale_space::ScaleSpace;
use crate::options::SurfOptions;

custom_ops! {
    impl SurfOps, prefix = "imgproc::surf_", register_handlers for [Cube: "gpu", Flex: "flex"];

    fn prepare_images(
        images: Image<Self>;
        shape: [usize; 3],
        mapping: IntensityMapping
    ) -> (IntTensor<Self>, IntTensor<Self>) {
        validate: requests::validate_prepare_images,
        outputs: describe_prepared(shape),
    }

    fn compute_responses(integrals: IntTensor<Self>; scale_space: ScaleSpace) -> FloatTensor<Self> {
        validate: requests::validate_compute_responses,
        outputs: [describe_tensor([integrals.shape[0], scale_space.response_count()], DType::F32)],
    }

    fn find_peaks(
        responses: FloatTensor<Self>,
        integrals: IntTensor<Self>,
        mask_integrals: Optional<Self>;
        scale_space: ScaleSpace,
        threshold: f32
    ) -> (IntTensor<Self>, IntTensor<Self>) {
        validate: requests::validate_find_peaks,
        outputs: describe_keys(responses.shape[0], scale_space),
    }

    fn unpack_keypoints(
        keys: IntTensor<Self>,
        key_counts: IntTensor<Self>;
        row_count: usize
    ) -> (FloatTensor<Self>, IntTensor<Self>) {
        validate: requests::validate_unpack_keypoints,
        outputs: describe_keypoints(keys.shape[0], row_count),
    }

    fn assign_orientations(
        keypoints: FloatTensor<Self>,
        integrals: IntTensor<Self>;
        scale_space: ScaleSpace,
        upright: bool
    ) -> FloatTensor<Self> {
        validate: requests::validate_assign_orientations,
        outputs: [keypoints],
    }

    fn compute_descriptors(
        keypoints: FloatTensor<Self>,
        quads: IntTensor<Self>;
        scale_space: ScaleSpace,
        options: SurfOptions
    ) -> FloatTensor<Self> {
        validate: requests::validate_compute_descriptors,
        outputs: [describe_descriptors(keypoints.shape[0], keypoints.shape[1], options)],
    }

    fn prepare_and_detect(
        images: Image<Self>;
        image_count: usize,
        mapping: IntensityMapping,
        scale_space: ScaleSpace,
        threshold: f32
    ) -> (IntTensor<Self>, IntTensor<Self>, IntTensor<Self>, IntTensor<Self>) {
        validate: requests::validate_prepare_and_detect,
        outputs: describe_prepared([image_count, scale_space.height, scale_space.width])
            .into_iter()
            .chain(describe_keys(image_count, scale_space)),
    }

    fn unpack_and_describe(
        quads: IntTensor<Self>,
        integrals: IntTensor<Self>,
        keys: IntTensor<Self>,
        key_counts: IntTensor<Self>;
        row_count: usize,
        scale_space: ScaleSpace,
        options: SurfOptions
    ) -> (FloatTensor<Self>, IntTensor<Self>, FloatTensor<Self>) {
        validate: requests::validate_unpack_and_describe,
        outputs: describe_keypoints(keys.shape[0], row_count)
            .into_iter()
            .chain([describe_descriptors(keys.shape[0], row_count, options)]),
    }

    fn find_nearest(
        query_keypoints: FloatTensor<Self>,
        query_descriptors: FloatTensor<Self>,
        candidate_keypoints: FloatTensor<Self>,
        candidate_descriptors: FloatTensor<Self>;
        ratio: f32,
        same_sign: bool
    ) -> (IntTensor<Self>, FloatTensor<Self>) {
        validate: requests::validate_find_nearest,
        outputs: [DType::I32, DType::F32]
            .map(|dtype| describe_tensor(query_keypoints.shape[..2].to_vec(), dtype)),
    }

    fn keep_mutual_matches(
        rows: IntTensor<Self>,
        reverse_rows: IntTensor<Self>;
    ) -> IntTensor<Self> {
        validate: requests::validate_keep_mutual_matches,
        outputs: [rows],
    }
}
