//! Responses, and the keypoints at their peaks.

use cubecl::prelude::*;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::device::KernelClient;
use imgproc_kernels::device::launch::{
    allocate_tensor, get_buffer_len, get_launch_size, select_address_type,
    select_address_type_for_lens,
};
use imgproc_kernels::device::types::{F32, I32, Record, U32};
use imgproc_kernels::primitives::sort::{self, sort_segments_descending};

use super::common::{
    bind_scale_space, bind_table, bind_words, fits_webgpu_minimum, get_integral, slice_from,
};
use crate::field::FIELD_COUNT;
use crate::math::hessian::{compute_response, get_response_index};
use crate::math::peaks::{
    Key, ScaleSpaceIndex, WORDS_PER_KEY, is_in_mask, is_peak, refine_peak, unpack_key,
};
use crate::math::scale_space::ScaleSpace;
use crate::math::table::{Octave, get_filter, get_octave};

const UNITS_PER_CUBE: usize = 256;

const _: () = assert!(fits_webgpu_minimum(UNITS_PER_CUBE, 0));
const _: () = assert!(WORDS_PER_KEY == sort::WORDS_PER_KEY);

fn get_elementwise_launch_size(client: &KernelClient, unit_count: usize) -> (CubeCount, CubeDim) {
    get_launch_size(client, unit_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE)
}

pub fn compute_responses(
    client: &KernelClient,
    integrals: &TensorHandle,
    scale_space: ScaleSpace,
) -> TensorHandle {
    let image_count = integrals.shape()[0];
    let responses = allocate_tensor(client, [image_count, scale_space.response_count()], F32);
    let (cube_count, cube_dim) =
        get_elementwise_launch_size(client, image_count * scale_space.position_count);
    responses_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type(integrals, &responses),
        ResponsesParamsLaunch {
            integrals: bind_words(integrals),
            table: bind_table(client, scale_space),
            scale_space: bind_scale_space(scale_space, integrals),
            image_count,
        },
        bind_words(&responses),
    );
    responses
}

/// Returns the sorted keys and their count for each image.
pub fn find_peaks(
    client: &KernelClient,
    responses: &TensorHandle,
    integrals: &TensorHandle,
    mask_integrals: Option<&TensorHandle>,
    scale_space: ScaleSpace,
    threshold: f32,
) -> (TensorHandle, TensorHandle) {
    let (image_count, key_capacity) = (integrals.shape()[0], scale_space.key_capacity());
    let keys = allocate_tensor(client, [image_count, key_capacity, WORDS_PER_KEY], U32);
    let key_counts = allocate_tensor(client, [image_count], I32);
    let (cube_count, cube_dim) = get_elementwise_launch_size(client, image_count);
    clear_kernel::launch(client, cube_count, cube_dim, bind_words(&key_counts), image_count);
    let (cube_count, cube_dim) =
        get_elementwise_launch_size(client, image_count * scale_space.position_count);
    peaks_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([responses, integrals, &keys].map(get_buffer_len)),
        PeaksParamsLaunch {
            responses: bind_words(responses),
            integrals: bind_words(integrals),
            mask_integrals: bind_words(mask_integrals.unwrap_or(integrals)),
            table: bind_table(client, scale_space),
            scale_space: bind_scale_space(scale_space, integrals),
            image_count,
            mask_count: mask_integrals.map_or(0, |masks| masks.shape()[0]),
            key_capacity,
            threshold,
        },
        PeaksOutputsLaunch { keys: bind_words(&keys), key_counts: bind_words(&key_counts) },
    );
    (sort_segments_descending(client, keys, &key_counts), key_counts)
}

/// Returns the keypoint table and the count for each image.
pub fn unpack_keypoints(
    client: &KernelClient,
    keys: &TensorHandle,
    key_counts: &TensorHandle,
    row_count: usize,
) -> (TensorHandle, TensorHandle) {
    let [image_count, key_capacity, _] = keys.shape().dims();
    let keypoints = allocate_tensor(client, [image_count, row_count, FIELD_COUNT], F32);
    let counts = allocate_tensor(client, [image_count], I32);
    let (cube_count, cube_dim) = get_elementwise_launch_size(client, image_count * row_count);
    unpack_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type(keys, &keypoints),
        UnpackParamsLaunch {
            keys: bind_words(keys),
            key_counts: bind_words(key_counts),
            image_count,
            key_capacity,
            row_count,
        },
        UnpackOutputsLaunch { keypoints: bind_words(&keypoints), counts: bind_words(&counts) },
    );
    (keypoints, counts)
}

/// The octave, row and column of this unit.
#[cube]
fn get_unit_position(table: &[u32], scale_space: &ScaleSpace) -> (Octave, usize, usize) {
    let position = ABSOLUTE_POS % scale_space.position_count;
    let mut octave_index = 0usize;
    for index in 1..scale_space.octave_count {
        octave_index += usize::cast_from(position >= get_octave(table, index).first_position);
    }
    let octave = get_octave(table, octave_index);
    let offset = position - octave.first_position;
    let (row, column) = (offset / octave.width, offset % octave.width);
    (octave, row, column)
}

#[derive(CubeType, CubeLaunch)]
struct ResponsesParams {
    integrals: Box<[u32]>,
    table: Box<[u32]>,
    scale_space: ScaleSpace,
    image_count: usize,
}

/// Each unit applies the box filters of all layers at one position of one octave.
#[cube(launch, address_type = "dynamic")]
fn responses_kernel(params: &ResponsesParams, responses: &mut [f32]) {
    let scale_space = &params.scale_space;
    let image = ABSOLUTE_POS / scale_space.position_count;
    if image < params.image_count {
        let (octave, row, column) = get_unit_position(&params.table, scale_space);
        for layer in 0..scale_space.layer_count + 2 {
            let filter = get_filter(&params.table, octave.index, layer);
            let index = get_response_index(scale_space, &octave, layer, row, column);
            let image_start = image * scale_space.position_count * (scale_space.layer_count + 2);
            let integral = get_integral(&params.integrals, scale_space, image);
            responses[image_start + index] =
                compute_response(integral, scale_space, &octave, &filter, row, column);
        }
    }
}

#[cube(launch)]
fn clear_kernel(counts: &mut [u32], len: usize) {
    if ABSOLUTE_POS < len {
        counts[ABSOLUTE_POS] = 0;
    }
}

#[derive(CubeType, CubeLaunch)]
struct PeaksParams {
    responses: Box<[f32]>,
    integrals: Box<[u32]>,
    mask_integrals: Box<[u32]>,
    table: Box<[u32]>,
    scale_space: ScaleSpace,
    image_count: usize,
    /// 0, 1 or `image_count`.
    mask_count: usize,
    key_capacity: usize,
    threshold: f32,
}

#[derive(CubeType, CubeLaunch)]
struct PeaksOutputs {
    keys: Box<[u32]>,
    key_counts: Box<[Atomic<u32>]>,
}

/// Non-maximum suppression. For each layer at one position of one octave, a unit:
///
/// 1. Compares the response with the threshold and its neighbours.
/// 2. Refines a peak, and tests it against the mask.
/// 3. Appends its key to those of the image, with an atomic counter.
///
/// The counters must start at zero. The order of the keys is unspecified.
#[cube(launch, address_type = "dynamic")]
fn peaks_kernel(params: &PeaksParams, outputs: &mut PeaksOutputs) {
    let (scale_space, table) = (&params.scale_space, &params.table);
    let image = ABSOLUTE_POS / scale_space.position_count;
    if image < params.image_count {
        let (octave, row, column) = get_unit_position(table, scale_space);
        let image_start = image * scale_space.position_count * (scale_space.layer_count + 2);
        let responses = slice_from::<f32>(&params.responses, image_start);
        for layer in 1..scale_space.layer_count + 1 {
            let position = ScaleSpaceIndex { layer, row, column };
            if is_peak(responses, table, scale_space, &octave, &position, params.threshold) {
                let integral = get_integral(&params.integrals, scale_space, image);
                let key = refine_peak(responses, integral, table, scale_space, &octave, &position);
                let mut is_accepted = key.response != 0;
                if is_accepted && params.mask_count > 0 {
                    let mask_index = image % params.mask_count;
                    let mask = get_integral(&params.mask_integrals, scale_space, mask_index);
                    is_accepted = is_in_mask(mask, table, scale_space, &octave, &position, &key);
                }
                if is_accepted {
                    let key_index = outputs.key_counts[image].fetch_add(1) as usize;
                    let start = (image * params.key_capacity + key_index) * WORDS_PER_KEY;
                    outputs.keys[start] = key.response;
                    outputs.keys[start + 1] = key.size_and_octave;
                    outputs.keys[start + 2] = key.y;
                    outputs.keys[start + 3] = key.x_and_sign;
                }
            }
        }
    }
}

#[derive(CubeType, CubeLaunch)]
struct UnpackParams {
    keys: Box<[Record]>,
    key_counts: Box<[u32]>,
    image_count: usize,
    key_capacity: usize,
    row_count: usize,
}

#[derive(CubeType, CubeLaunch)]
struct UnpackOutputs {
    keypoints: Box<[f32]>,
    counts: Box<[u32]>,
}

/// Each unit writes one row of the keypoint table. The first unit of an image also writes its count.
#[cube(launch, address_type = "dynamic")]
fn unpack_kernel(params: &UnpackParams, outputs: &mut UnpackOutputs) {
    let (image, row) = (ABSOLUTE_POS / params.row_count, ABSOLUTE_POS % params.row_count);
    if image < params.image_count {
        let words = params.keys[image * params.key_capacity + row];
        let key = Key {
            response: words.extract(0usize),
            size_and_octave: words.extract(1usize),
            y: words.extract(2usize),
            x_and_sign: words.extract(3usize),
        };
        let key_count = params.key_counts[image];
        unpack_key(&key, row < key_count as usize, &mut outputs.keypoints, ABSOLUTE_POS);
        if row == 0 {
            outputs.counts[image] = min(key_count, params.row_count as u32);
        }
    }
}
