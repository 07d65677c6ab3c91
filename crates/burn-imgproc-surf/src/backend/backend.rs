//! The backend extension trait. Its arguments are already validated, and never have autodiff.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, backend_extension};
use burn_imgproc::extension::{Image, Optional};

use crate::math::intensity::IntensityMapping;
use crate::math::scale_space::ScaleSpace;
use crate::options::SurfOptions;

#[backend_extension(Cube: cfg(feature = "gpu"), Remote: cfg(feature = "remote"), Flex: cfg(feature = "flex"))]
pub trait SurfOps: Backend {
    /// Returns the quads and the integrals of a `Prepared`.
    fn prepare_images(
        #[extension_type] images: Image<Self>,
        shape: [usize; 3],
        mapping: IntensityMapping,
    ) -> (IntTensor<Self>, IntTensor<Self>);

    /// Returns the values of `Responses`.
    fn compute_responses(integrals: IntTensor<Self>, scale_space: ScaleSpace) -> FloatTensor<Self>;

    /// Returns the sorted keys of each image's keypoints, and their counts.
    fn find_peaks(
        responses: FloatTensor<Self>,
        integrals: IntTensor<Self>,
        #[extension_type] mask_integrals: Optional<Self>,
        scale_space: ScaleSpace,
        threshold: f32,
    ) -> (IntTensor<Self>, IntTensor<Self>);

    /// Returns the table and the counts of `Keypoints`, for the first `row_count` keys of each image.
    fn unpack_keypoints(
        keys: IntTensor<Self>,
        key_counts: IntTensor<Self>,
        row_count: usize,
    ) -> (FloatTensor<Self>, IntTensor<Self>);

    /// Returns `keypoints` with their angles.
    fn assign_orientations(
        keypoints: FloatTensor<Self>,
        integrals: IntTensor<Self>,
        scale_space: ScaleSpace,
        upright: bool,
    ) -> FloatTensor<Self>;

    /// Returns the descriptors of `Features`.
    fn compute_descriptors(
        keypoints: FloatTensor<Self>,
        quads: IntTensor<Self>,
        scale_space: ScaleSpace,
        options: SurfOptions,
    ) -> FloatTensor<Self>;

    /// Runs the first three ops as one, because the host time of an op equals the kernel time for a
    /// small image. Returns the quads, integrals, keys and key counts.
    fn prepare_and_detect(
        #[extension_type] images: Image<Self>,
        image_count: usize,
        mapping: IntensityMapping,
        scale_space: ScaleSpace,
        threshold: f32,
    ) -> (IntTensor<Self>, IntTensor<Self>, IntTensor<Self>, IntTensor<Self>) {
        let shape = [image_count, scale_space.height, scale_space.width];
        let (quads, integrals) = Self::prepare_images(images, shape, mapping);
        let responses = Self::compute_responses(integrals.clone(), scale_space);
        let (keys, key_counts) = Self::find_peaks(
            responses,
            integrals.clone(),
            Optional::Absent,
            scale_space,
            threshold,
        );
        (quads, integrals, keys, key_counts)
    }

    /// Runs the next three ops as one. Returns the keypoint table, counts and descriptors.
    fn unpack_and_describe(
        quads: IntTensor<Self>,
        integrals: IntTensor<Self>,
        keys: IntTensor<Self>,
        key_counts: IntTensor<Self>,
        row_count: usize,
        scale_space: ScaleSpace,
        options: SurfOptions,
    ) -> (FloatTensor<Self>, IntTensor<Self>, FloatTensor<Self>) {
        let (keypoints, counts) = Self::unpack_keypoints(keys, key_counts, row_count);
        let keypoints =
            Self::assign_orientations(keypoints, integrals, scale_space, options.upright);
        let descriptors = Self::compute_descriptors(keypoints.clone(), quads, scale_space, options);
        (keypoints, counts, descriptors)
    }

    /// Returns the rows and the distances of `Matches`, before any cross-check.
    fn find_nearest(
        query_keypoints: FloatTensor<Self>,
        query_descriptors: FloatTensor<Self>,
        candidate_keypoints: FloatTensor<Self>,
        candidate_descriptors: FloatTensor<Self>,
        ratio: f32,
        same_sign: bool,
    ) -> (IntTensor<Self>, FloatTensor<Self>);

    /// Returns `rows`, with -1 for each match that `reverse_rows` does not map back to its query.
    /// Both are outputs of `find_nearest`.
    fn keep_mutual_matches(rows: IntTensor<Self>, reverse_rows: IntTensor<Self>)
    -> IntTensor<Self>;
}
