//! The ops on CubeCL runtimes.

use burn::tensor::DType;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use burn_imgproc::extension::cube::{
    KernelContext, into_dense_handle, into_handle, into_optional_handle, launch,
};
use burn_imgproc::extension::{Image, Optional};

use super::backend::SurfOps;
use crate::gpu;
use crate::math::intensity::IntensityMapping;
use crate::math::scale_space::ScaleSpace;
use crate::options::SurfOptions;

impl SurfOps for CubeBackend {
    fn prepare_images(
        images: Image<Self>,
        shape: [usize; 3],
        mapping: IntensityMapping,
    ) -> (CubeTensor, CubeTensor) {
        let images = images.into_inner();
        let context = KernelContext::new(&images);
        let (quads, integrals) =
            gpu::prepare_images(&context.client, into_handle(images), shape, mapping);
        (context.wrap(quads, DType::U32), context.wrap(integrals, DType::U32))
    }

    fn compute_responses(integrals: CubeTensor, scale_space: ScaleSpace) -> CubeTensor {
        launch(integrals, DType::F32, |client, integrals| {
            gpu::compute_responses(client, &integrals, scale_space)
        })
    }

    fn find_peaks(
        responses: CubeTensor,
        integrals: CubeTensor,
        mask_integrals: Optional<Self>,
        scale_space: ScaleSpace,
        threshold: f32,
    ) -> (CubeTensor, CubeTensor) {
        let context = KernelContext::new(&integrals);
        let (keys, key_counts) = gpu::find_peaks(
            &context.client,
            &into_dense_handle(responses),
            &into_handle(integrals),
            into_optional_handle(mask_integrals).as_ref(),
            scale_space,
            threshold,
        );
        (context.wrap(keys, DType::U32), context.wrap(key_counts, DType::I32))
    }

    fn unpack_keypoints(
        keys: CubeTensor,
        key_counts: CubeTensor,
        row_count: usize,
    ) -> (CubeTensor, CubeTensor) {
        let context = KernelContext::new(&keys);
        let (keys, key_counts) = (into_handle(keys), into_handle(key_counts));
        let (keypoints, counts) =
            gpu::unpack_keypoints(&context.client, &keys, &key_counts, row_count);
        (context.wrap(keypoints, DType::F32), context.wrap(counts, DType::I32))
    }

    fn assign_orientations(
        keypoints: CubeTensor,
        integrals: CubeTensor,
        scale_space: ScaleSpace,
        upright: bool,
    ) -> CubeTensor {
        let keypoints = into_dense_handle(keypoints);
        launch(integrals, DType::F32, |client, integrals| {
            gpu::assign_orientations(client, &keypoints, &integrals, scale_space, upright)
        })
    }

    fn compute_descriptors(
        keypoints: CubeTensor,
        quads: CubeTensor,
        scale_space: ScaleSpace,
        options: SurfOptions,
    ) -> CubeTensor {
        let keypoints = into_dense_handle(keypoints);
        launch(quads, DType::F32, |client, quads| {
            gpu::compute_descriptors(client, &keypoints, &quads, scale_space, options)
        })
    }

    fn find_nearest(
        query_keypoints: CubeTensor,
        query_descriptors: CubeTensor,
        candidate_keypoints: CubeTensor,
        candidate_descriptors: CubeTensor,
        ratio: f32,
        same_sign: bool,
    ) -> (CubeTensor, CubeTensor) {
        let context = KernelContext::new(&query_keypoints);
        let queries = [query_keypoints, query_descriptors].map(into_dense_handle);
        let candidates = [candidate_keypoints, candidate_descriptors].map(into_dense_handle);
        let (rows, distances) =
            gpu::find_nearest(&context.client, &queries, &candidates, ratio, same_sign);
        (context.wrap(rows, DType::I32), context.wrap(distances, DType::F32))
    }

    fn keep_mutual_matches(rows: CubeTensor, reverse_rows: CubeTensor) -> CubeTensor {
        launch(rows, DType::I32, |client, rows| {
            gpu::keep_mutual_matches(client, &rows, &into_handle(reverse_rows))
        })
    }
}
