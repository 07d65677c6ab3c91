//! Brute-force matching.

use cubecl::prelude::*;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::device::launch::{
    MAX_WGPU_LOOP_ITERATIONS, allocate_tensor, get_buffer_len, get_launch_size,
    select_address_type, select_address_type_for_lens,
};
use imgproc_kernels::device::types::{F32, I32};
use imgproc_kernels::device::{DeviceLimits, KernelClient};

use super::common::{bind_words, fits_webgpu_minimum};
use crate::field::{FIELD_COUNT, LAPLACIAN};
use crate::math::nearest::{
    add_candidate, has_descriptor, select_match, select_mutual_match, start_search,
};

const UNITS_PER_CUBE: usize = 256;

/// A group is then one plane of an NVIDIA GPU, so one load serves all of its units.
const DEFAULT_GROUP_COUNT: usize = 8;

const _: () = assert!(fits_webgpu_minimum(UNITS_PER_CUBE, 3 * UNITS_PER_CUBE));

type Float4 = Vector<f32, Const<4>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Blueprint {
    vectors_per_descriptor: usize,
    /// The number of groups in a cube, among which the candidates are divided.
    group_count: usize,
    same_sign: bool,
}

/// A unit takes one loop iteration for each candidate of its group.
fn select_group_count(candidate_count: usize, limits: &DeviceLimits) -> usize {
    let min_count =
        if limits.is_wgpu { candidate_count.div_ceil(MAX_WGPU_LOOP_ITERATIONS) } else { 1 };
    min_count.next_power_of_two().clamp(DEFAULT_GROUP_COUNT, UNITS_PER_CUBE)
}

/// Returns the matching row and the nearest distance for each query.
pub fn find_nearest(
    client: &KernelClient,
    [query_keypoints, query_descriptors]: &[TensorHandle; 2],
    [candidate_keypoints, candidate_descriptors]: &[TensorHandle; 2],
    ratio: f32,
    same_sign: bool,
) -> (TensorHandle, TensorHandle) {
    let [image_count, query_count, descriptor_len] = query_descriptors.shape().dims();
    let candidate_count = candidate_keypoints.shape()[1];
    let [rows, distances] =
        [I32, F32].map(|elem| allocate_tensor(client, [image_count, query_count], elem));
    let group_count = select_group_count(candidate_count, &client.limits);
    let cubes_per_image = query_count.div_ceil(UNITS_PER_CUBE / group_count);
    let (cube_count, cube_dim) =
        get_launch_size(client, image_count * cubes_per_image, UNITS_PER_CUBE);
    nearest_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens(
            [query_descriptors, candidate_descriptors].map(get_buffer_len),
        ),
        NearestParamsLaunch {
            query_keypoints: bind_words(query_keypoints),
            query_descriptors: bind_words(query_descriptors),
            candidate_keypoints: bind_words(candidate_keypoints),
            candidate_descriptors: bind_words(candidate_descriptors),
            image_count,
            query_count,
            candidate_count,
            ratio,
        },
        NearestOutputsLaunch { rows: bind_words(&rows), distances: bind_words(&distances) },
        Blueprint { vectors_per_descriptor: descriptor_len / 4, group_count, same_sign },
    );
    (rows, distances)
}

#[derive(CubeType, CubeLaunch)]
struct NearestParams {
    query_keypoints: Box<[f32]>,
    query_descriptors: Box<[Float4]>,
    candidate_keypoints: Box<[f32]>,
    candidate_descriptors: Box<[Float4]>,
    image_count: usize,
    query_count: usize,
    candidate_count: usize,
    ratio: f32,
}

#[derive(CubeType, CubeLaunch)]
struct NearestOutputs {
    rows: Box<[i32]>,
    distances: Box<[f32]>,
}

/// Finds the two nearest candidates. All groups of a cube have the same queries, one for each unit.
///
/// 1. Each unit loads its query into registers.
/// 2. Each group searches a strided range of the candidates. Its units all read the same one.
/// 3. The first group merges the results of the others from shared memory, and tests the matches.
///
/// Step 3 has a barrier, so surplus units repeat the last query.
#[cube(launch, address_type = "dynamic")]
fn nearest_kernel(
    params: &NearestParams,
    outputs: &mut NearestOutputs,
    #[comptime] blueprint: Blueprint,
) {
    let mut shared_rows = Shared::<[i32]>::new_slice(UNITS_PER_CUBE);
    let mut shared_distances = Shared::<[f32]>::new_slice(comptime!(2 * UNITS_PER_CUBE));
    let (vector_count, group_count) =
        comptime!((blueprint.vectors_per_descriptor, blueprint.group_count));
    let group_size = comptime!(UNITS_PER_CUBE / group_count);
    let (unit, cubes_per_image) = (UNIT_POS as usize, params.query_count.div_ceil(group_size));
    let image = min(CUBE_POS / cubes_per_image, params.image_count - 1);
    let query_row = CUBE_POS % cubes_per_image * group_size + unit % group_size;
    let query = image * params.query_count + min(query_row, params.query_count - 1);
    let mut descriptor = Sequence::<Float4>::new();
    #[unroll]
    for i in 0..vector_count {
        descriptor.push(params.query_descriptors[query * vector_count + i]);
    }

    let is_valid_query = has_descriptor(&params.query_keypoints, query);
    let first_candidate = image * params.candidate_count;
    let mut nearest = start_search();
    for row in range_stepped(unit / group_size, params.candidate_count, group_count) {
        let candidate = first_candidate + row;
        if is_valid_query && has_descriptor(&params.candidate_keypoints, candidate) {
            let mut squares = Float4::new(0.0f32);
            #[unroll]
            for i in 0..vector_count {
                let difference =
                    descriptor[i] - params.candidate_descriptors[candidate * vector_count + i];
                squares += difference * difference;
            }
            add_candidate(&mut nearest, row as i32, squares.vector_sum());
        }
    }
    shared_rows[unit] = nearest.row;
    shared_distances[2 * unit] = nearest.distance;
    shared_distances[2 * unit + 1] = nearest.second_distance;
    sync_cube();

    if unit < group_size {
        for other in range_stepped(unit + group_size, UNITS_PER_CUBE, group_size) {
            add_candidate(&mut nearest, shared_rows[other], shared_distances[2 * other]);
            nearest.second_distance = min(nearest.second_distance, shared_distances[2 * other + 1]);
        }
        outputs.rows[query] = select_match(
            &nearest,
            params.query_keypoints[query * FIELD_COUNT + LAPLACIAN],
            &params.candidate_keypoints,
            first_candidate,
            params.ratio,
            comptime!(blueprint.same_sign),
        );
        outputs.distances[query] = nearest.distance.sqrt();
    }
}

pub fn keep_mutual_matches(
    client: &KernelClient,
    rows: &TensorHandle,
    reverse_rows: &TensorHandle,
) -> TensorHandle {
    let shape @ [image_count, query_count] = rows.shape().dims();
    let (output, len) = (allocate_tensor(client, shape, I32), image_count * query_count);
    let (cube_count, cube_dim) =
        get_launch_size(client, len.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    cross_check_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type(reverse_rows, &output),
        CrossCheckParamsLaunch {
            rows: bind_words(rows),
            reverse_rows: bind_words(reverse_rows),
            len,
            query_count,
            candidate_count: reverse_rows.shape()[1],
        },
        bind_words(&output),
    );
    output
}

#[derive(CubeType, CubeLaunch)]
struct CrossCheckParams {
    rows: Box<[i32]>,
    reverse_rows: Box<[i32]>,
    len: usize,
    query_count: usize,
    candidate_count: usize,
}

/// Each unit cross-checks one match. Burn's ops would need `arange`, which under fusion takes
/// quadratic time, and is wrong above 65,534 on Mesa's software driver.
#[cube(launch, address_type = "dynamic")]
fn cross_check_kernel(params: &CrossCheckParams, output: &mut [i32]) {
    if ABSOLUTE_POS < params.len {
        output[ABSOLUTE_POS] = select_mutual_match(
            &params.rows,
            &params.reverse_rows,
            ABSOLUTE_POS,
            params.query_count,
            params.candidate_count,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn select_group_count_grows_only_to_bound_shader_loops() {
        let candidate_counts = [1, 480_000, 480_001, 1 << 23];
        let select = |limits| candidate_counts.map(|count| select_group_count(count, &limits));
        assert_eq!(select(DeviceLimits::H100), [8; 4]);
        assert_eq!(select(DeviceLimits::WEBGPU_MINIMUM), [8, 8, 16, 256]);
    }
}
