//! The ops on the CPU.

use burn::backend::flex::{Flex, FlexTensor};
use burn::tensor::{DType, Element, Shape, TensorData};
use burn_imgproc::extension::flex::{as_view, into_dense, into_flex};
use burn_imgproc::extension::{Image, Optional};

use super::backend::SurfOps;
use crate::cpu;
use crate::field::FIELD_COUNT;
use crate::math::intensity::IntensityMapping;
use crate::math::peaks::WORDS_PER_KEY;
use crate::math::scale_space::ScaleSpace;
use crate::options::SurfOptions;

impl SurfOps for Flex {
    fn prepare_images(
        images: Image<Self>,
        shape: [usize; 3],
        mapping: IntensityMapping,
    ) -> (FlexTensor, FlexTensor) {
        let (quads, integrals) = cpu::prepare_images(as_view(images.as_inner()), shape, mapping);
        (create_tensor(quads, shape), into_flex(integrals, DType::U32))
    }

    fn compute_responses(integrals: FlexTensor, scale_space: ScaleSpace) -> FlexTensor {
        let responses = cpu::compute_responses(integrals.storage(), &scale_space);
        create_tensor(responses, [get_shape(&integrals)[0], scale_space.response_count()])
    }

    fn find_peaks(
        responses: FlexTensor,
        integrals: FlexTensor,
        mask_integrals: Optional<Self>,
        scale_space: ScaleSpace,
        threshold: f32,
    ) -> (FlexTensor, FlexTensor) {
        let (keys, key_counts) = cpu::find_peaks(
            responses.to_contiguous().storage(),
            integrals.storage(),
            mask_integrals.into_inner().as_ref().map(FlexTensor::storage),
            &scale_space,
            threshold,
        );
        let image_count = key_counts.len();
        let keys = create_tensor(keys, [image_count, scale_space.key_capacity(), WORDS_PER_KEY]);
        (keys, create_tensor(key_counts, [image_count]))
    }

    fn unpack_keypoints(
        keys: FlexTensor,
        key_counts: FlexTensor,
        row_count: usize,
    ) -> (FlexTensor, FlexTensor) {
        let (keypoints, counts) =
            cpu::unpack_keypoints(keys.storage(), key_counts.storage(), row_count);
        let image_count = counts.len();
        let keypoints = create_tensor(keypoints, [image_count, row_count, FIELD_COUNT]);
        (keypoints, create_tensor(counts, [image_count]))
    }

    fn assign_orientations(
        keypoints: FlexTensor,
        integrals: FlexTensor,
        scale_space: ScaleSpace,
        upright: bool,
    ) -> FlexTensor {
        let mut keypoints = into_dense(keypoints);
        cpu::assign_orientations(
            keypoints.storage_mut(),
            integrals.storage(),
            &scale_space,
            upright,
        );
        keypoints
    }

    fn compute_descriptors(
        keypoints: FlexTensor,
        quads: FlexTensor,
        scale_space: ScaleSpace,
        options: SurfOptions,
    ) -> FlexTensor {
        let keypoints = into_dense(keypoints);
        let [image_count, row_count, _] = get_shape(&keypoints).dims();
        let descriptors =
            cpu::compute_descriptors(keypoints.storage(), quads.storage(), &scale_space, &options);
        create_tensor(descriptors, [image_count, row_count, options.descriptor_len()])
    }

    fn find_nearest(
        query_keypoints: FlexTensor,
        query_descriptors: FlexTensor,
        candidate_keypoints: FlexTensor,
        candidate_descriptors: FlexTensor,
        ratio: f32,
        same_sign: bool,
    ) -> (FlexTensor, FlexTensor) {
        let [image_count, query_count, _] = get_shape(&query_keypoints).dims();
        let queries = [query_keypoints, query_descriptors].map(into_dense);
        let candidates = [candidate_keypoints, candidate_descriptors].map(into_dense);
        let (rows, distances) = cpu::find_nearest(
            queries.each_ref().map(FlexTensor::storage),
            candidates.each_ref().map(FlexTensor::storage),
            image_count,
            ratio,
            same_sign,
        );
        let shape = [image_count, query_count];
        (create_tensor(rows, shape), create_tensor(distances, shape))
    }

    fn keep_mutual_matches(rows: FlexTensor, reverse_rows: FlexTensor) -> FlexTensor {
        let shape @ [image_count, _] = get_shape(&rows).dims();
        let rows = cpu::keep_mutual_matches(rows.storage(), reverse_rows.storage(), image_count);
        create_tensor(rows, shape)
    }
}

fn get_shape(tensor: &FlexTensor) -> &Shape {
    tensor.layout().shape()
}

fn create_tensor<E: Element, const D: usize>(values: Vec<E>, shape: [usize; D]) -> FlexTensor {
    FlexTensor::from_data(TensorData::new(values, shape))
}
