//! The checks of each op's arguments that a server repeats for a request.

use burn::tensor::DType;
use burn_imgproc::extension::fusion::{SpecExt, TensorSpec};
use imgproc_plan::{Pixel, Result, validate_equal, validate_pixel_count, validate_that};

use super::specs::{describe_keypoints, describe_prepared};
use crate::field::FIELD_COUNT;
use crate::math::intensity::IntensityMapping;
use crate::math::peaks::WORDS_PER_KEY;
use crate::math::scale_space::ScaleSpace;
use crate::options::SurfOptions;
use crate::validation::MAX_SIDE;

fn validate_image_size(size: [usize; 2]) -> Result<()> {
    let is_valid = size.iter().all(|side| (1..=MAX_SIDE).contains(side));
    let allowed = format_args!("from 1 to {MAX_SIDE} on each side");
    validate_that(is_valid, "the size of `images`", size, allowed)?;
    validate_pixel_count(size)
}

/// Checks `scale_space`, and returns the quads and the integrals of its images.
fn describe_inputs(image_count: usize, scale_space: &ScaleSpace) -> Result<[TensorSpec; 2]> {
    let ScaleSpace { height, width, octave_count: octaves, layer_count: layers, .. } = *scale_space;
    validate_image_size([height, width])?;
    let (options, shape) =
        (SurfOptions { octaves, layers, ..Default::default() }, [image_count, height, width]);
    validate_equal("the scale space", *scale_space, options.get_scale_space(shape)?)?;
    Ok(describe_prepared(shape))
}

fn validate_integrals(
    integrals: &TensorSpec,
    count: usize,
    scale_space: &ScaleSpace,
) -> Result<()> {
    let [_, expected] = describe_inputs(count, scale_space)?;
    integrals.validate("`integrals`", &expected.shape, expected.dtype)
}

/// Returns the number of images and of rows.
fn validate_keypoints(keypoints: &TensorSpec) -> Result<[usize; 2]> {
    let [image_count, row_count, _] = keypoints.get_dims("`keypoints`")?;
    keypoints.validate("`keypoints`", &[image_count, row_count, FIELD_COUNT], DType::F32)?;
    Ok([image_count, row_count])
}

pub fn validate_prepare_images(
    images: &TensorSpec,
    &[image_count, height, width]: &[usize; 3],
    _: &IntensityMapping,
) -> Result<()> {
    images.get_pixel_type(&[Pixel::INTENSITIES.as_slice(), &[Pixel::Bool]].concat())?;
    validate_image_size([height, width])?;
    validate_equal("the size of `images`", images.get_size("`images`")?, [height, width])?;
    validate_equal(
        "the number of `images`",
        images.shape.iter().rev().skip(2).product(),
        image_count,
    )
}

pub fn validate_compute_responses(integrals: &TensorSpec, scale_space: &ScaleSpace) -> Result<()> {
    validate_integrals(integrals, integrals.get_dims::<3>("`integrals`")?[0], scale_space)
}

pub fn validate_find_peaks(
    responses: &TensorSpec,
    integrals: &TensorSpec,
    mask_integrals: &Option<TensorSpec>,
    scale_space: &ScaleSpace,
    _: &f32,
) -> Result<()> {
    validate_compute_responses(integrals, scale_space)?;
    let image_count = integrals.shape[0];
    responses.validate("`responses`", &[image_count, scale_space.response_count()], DType::F32)?;
    mask_integrals.iter().try_for_each(|mask| {
        let is_shared = mask.shape.first() == Some(&1);
        validate_integrals(mask, if is_shared { 1 } else { image_count }, scale_space)
    })
}

pub fn validate_unpack_keypoints(
    keys: &TensorSpec,
    key_counts: &TensorSpec,
    row_count: &usize,
) -> Result<()> {
    let [image_count, capacity, _] = keys.get_dims("`keys`")?;
    keys.validate("`keys`", &[image_count, capacity, WORDS_PER_KEY], DType::U32)?;
    key_counts.validate("`key_counts`", &[image_count], DType::I32)?;
    let allowed = format_args!("from 1 to {capacity}");
    validate_that((1..=capacity).contains(row_count), "`row_count`", row_count, allowed)
}

pub fn validate_assign_orientations(
    keypoints: &TensorSpec,
    integrals: &TensorSpec,
    scale_space: &ScaleSpace,
    _: &bool,
) -> Result<()> {
    validate_integrals(integrals, validate_keypoints(keypoints)?[0], scale_space)
}

pub fn validate_compute_descriptors(
    keypoints: &TensorSpec,
    quads: &TensorSpec,
    scale_space: &ScaleSpace,
    _: &SurfOptions,
) -> Result<()> {
    let [expected, _] = describe_inputs(validate_keypoints(keypoints)?[0], scale_space)?;
    quads.validate("`quads`", &expected.shape, expected.dtype)
}

pub fn validate_prepare_and_detect(
    images: &TensorSpec,
    &image_count: &usize,
    mapping: &IntensityMapping,
    scale_space: &ScaleSpace,
    _: &f32,
) -> Result<()> {
    describe_inputs(image_count, scale_space)?;
    validate_prepare_images(images, &[image_count, scale_space.height, scale_space.width], mapping)
}

pub fn validate_unpack_and_describe(
    quads: &TensorSpec,
    integrals: &TensorSpec,
    keys: &TensorSpec,
    key_counts: &TensorSpec,
    row_count: &usize,
    scale_space: &ScaleSpace,
    options: &SurfOptions,
) -> Result<()> {
    validate_unpack_keypoints(keys, key_counts, row_count)?;
    let [keypoints, _] = describe_keypoints(keys.shape[0], *row_count);
    validate_assign_orientations(&keypoints, integrals, scale_space, &options.upright)?;
    validate_compute_descriptors(&keypoints, quads, scale_space, options)
}

pub fn validate_find_nearest(
    query_keypoints: &TensorSpec,
    query_descriptors: &TensorSpec,
    candidate_keypoints: &TensorSpec,
    candidate_descriptors: &TensorSpec,
    _: &f32,
    _: &bool,
) -> Result<()> {
    let [image_count, _, len] = query_descriptors.get_dims("`descriptors`")?;
    validate_that(matches!(len, 64 | 128), "the length of a descriptor", len, "64 or 128")?;
    for (keypoints, descriptors) in
        [(query_keypoints, query_descriptors), (candidate_keypoints, candidate_descriptors)]
    {
        let [actual_count, row_count] = validate_keypoints(keypoints)?;
        validate_equal("the number of images", actual_count, image_count)?;
        descriptors.validate("`descriptors`", &[image_count, row_count, len], DType::F32)?;
    }
    Ok(())
}

pub fn validate_keep_mutual_matches(rows: &TensorSpec, reverse_rows: &TensorSpec) -> Result<()> {
    let [image_count, _] = rows.get_dims("`rows`")?;
    [rows, reverse_rows].into_iter().try_for_each(|rows| {
        let [_, row_count] = rows.get_dims("`rows`")?;
        rows.validate("`rows`", &[image_count, row_count], DType::I32)
    })
}
