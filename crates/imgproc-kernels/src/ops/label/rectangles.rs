//! Minimum-area rectangles, from the leftmost and rightmost pixel in each row of each region.
//!
//! Each region gets a *segment* of a scratch buffer: a counter, and the two lists of points of
//! [`fit_rectangle()`]. A list has an entry for each row of the region's box. A *sparse* region,
//! which has fewer pixels than rows, lists all its pixels instead. So the buffer needs at most two
//! entries for each pixel of any label map.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::label::{
    NO_LEFT_POINT, NO_RIGHT_POINT, RegionPlan, encode_point, fit_rectangle,
};

use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type_for_lens};
use crate::primitives::quads::{ItemGrid, SliceView, Slices, bind_grid};
use crate::primitives::store::allocate_zeros;

const UNITS_PER_CUBE: usize = 256;

/// A unit has long serial loops, so small cubes spread a few regions over more multiprocessors.
const REGIONS_PER_CUBE: usize = 32;

/// Writes the `[N, K, 5]` rectangles of the regions of `labels`, given their areas and boxes.
pub fn fit_rectangles(
    client: &KernelClient,
    labels: &Slices,
    [areas, boxes]: [&TensorHandle; 2],
    plan: &RegionPlan,
    output: &TensorHandle,
) {
    let (row_count, image_count) = (plan.row_count(), plan.batch.image_count);
    let words_per_image = plan.hull_word_count();
    let points = client.empty(4 * image_count * words_per_image);
    let (offsets, used_counts) = (client.empty(4 * row_count), allocate_zeros(client, image_count));
    let address_type = select_address_type_for_lens([
        labels.buffer_len(),
        image_count * words_per_image,
        5 * row_count,
    ]);
    let bind_table = || RegionTableLaunch {
        areas: bind_buffer(&areas.handle, 4),
        boxes: bind_buffer(&boxes.handle, 4),
        capacity: plan.capacity,
        row_count,
        words_per_image,
    };
    let get_region_launch_size =
        || get_launch_size(client, row_count.div_ceil(REGIONS_PER_CUBE), REGIONS_PER_CUBE);

    let (cube_count, cube_dim) = get_region_launch_size();
    allocate_segments_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        bind_table(),
        SegmentBuffersLaunch {
            used_counts: bind_buffer(&used_counts, 4),
            offsets: bind_buffer(&offsets, 4),
            points: bind_buffer(&points, 4),
        },
    );
    let pixel_count: usize = labels.size().iter().product();
    let (cube_count, cube_dim) =
        get_launch_size(client, pixel_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    collect_points_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        bind_table(),
        CollectParamsLaunch {
            labels: labels.bind_words(),
            view: labels.bind_scalar_view(),
            grid: bind_grid(labels.size()),
            offsets: bind_buffer(&offsets, 4),
        },
        bind_buffer(&points, 4),
    );
    let (cube_count, cube_dim) = get_region_launch_size();
    fit_rectangles_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        bind_table(),
        bind_buffer(&offsets, 4),
        bind_buffer(&points, 4),
        bind_buffer(&output.handle, 4),
    );
}

#[derive(CubeType, CubeLaunch)]
struct RegionTable {
    areas: Box<[u32]>,
    boxes: Box<[u32]>,
    capacity: usize,
    row_count: usize,
    words_per_image: usize,
}

#[cube]
impl RegionTable {
    /// The length of each list of the region in `row`, and whether the region is sparse.
    fn get_list_len(&self, row: usize) -> (usize, bool) {
        let (area, height) = (self.areas[row], self.boxes[4 * row + 2]);
        (min(area, height) as usize, area < height)
    }

    /// The index of the first list of the region in `row`, whose segment is at `offset` in its image.
    fn get_list_start(&self, row: usize, offset: u32) -> usize {
        row / self.capacity * self.words_per_image + offset as usize + 1
    }
}

#[derive(CubeType, CubeLaunch)]
struct SegmentBuffers {
    /// The number of words that are allocated for each image. They start as zeros.
    used_counts: Box<[Atomic<u32>]>,
    offsets: Box<[u32]>,
    points: Box<[u32]>,
}

/// Each unit allocates and clears the segment of one region. The order of segments has no effect.
#[cube(launch, address_type = "dynamic")]
fn allocate_segments_kernel(table: &RegionTable, buffers: &mut SegmentBuffers) {
    if ABSOLUTE_POS >= table.row_count {
        terminate!();
    }
    let (len, _) = table.get_list_len(ABSOLUTE_POS);
    if len > 0 {
        let offset =
            buffers.used_counts[ABSOLUTE_POS / table.capacity].fetch_add(2 * len as u32 + 1);
        let start = table.get_list_start(ABSOLUTE_POS, offset);
        buffers.offsets[ABSOLUTE_POS] = offset;
        buffers.points[start - 1] = 0u32;
        for index in start..start + len {
            buffers.points[index] = NO_LEFT_POINT;
            buffers.points[index + len] = NO_RIGHT_POINT;
        }
    }
}

#[derive(CubeType, CubeLaunch)]
struct CollectParams {
    labels: Box<[u32]>,
    view: SliceView,
    grid: ItemGrid,
    offsets: Box<[u32]>,
}

/// Each unit has one pixel. It enters it in its region's lists if it ends a run, or appends it to
/// the first list if the region is sparse.
#[cube(launch, address_type = "dynamic")]
fn collect_points_kernel(table: &RegionTable, params: &CollectParams, points: &mut [Atomic<u32>]) {
    if ABSOLUTE_POS >= params.grid.item_count {
        terminate!();
    }
    let (image_index, y, x) = params.grid.get_coordinates(ABSOLUTE_POS);
    let stride = params.view.strides.column_stride;
    let index = params.view.get_row_offset(image_index, y) + x * stride;
    let label = params.labels[index];
    if label != 0 && label as usize <= table.capacity {
        let row = image_index * table.capacity + label as usize - 1;
        let (len, is_sparse) = table.get_list_len(row);
        let start = table.get_list_start(row, params.offsets[row]);
        let point = encode_point(y as u32, x as u32);
        if is_sparse {
            let position = points[start - 1].fetch_add(1u32);
            points[start + position as usize].store(point);
        } else {
            let entry = start + y - table.boxes[4 * row] as usize;
            if x == 0 || params.labels[index - stride] != label {
                points[entry].fetch_min(point);
            }
            if x + 1 == params.view.width || params.labels[index + stride] != label {
                points[entry + len].fetch_max(point);
            }
        }
    }
}

/// Shell sort of `len` points from `start`.
#[cube]
fn sort_points(points: &mut [u32], start: usize, len: usize) {
    let mut gap = len;
    while gap > 1 {
        gap = max(gap * 3 / 7, 1usize);
        for end in start + gap..start + len {
            let point = points[end];
            let mut index = end;
            while index >= start + gap && points[index - gap] > point {
                points[index] = points[index - gap];
                index -= gap;
            }
            points[index] = point;
        }
    }
}

/// Each unit fits the rectangle of one region.
#[cube(launch, address_type = "dynamic")]
fn fit_rectangles_kernel(
    table: &RegionTable,
    offsets: &[u32],
    points: &mut [u32],
    output: &mut [f32],
) {
    if ABSOLUTE_POS >= table.row_count {
        terminate!();
    }
    let (len, is_sparse) = table.get_list_len(ABSOLUTE_POS);
    if len == 0 {
        #[unroll]
        for i in 0..5usize {
            output[5 * ABSOLUTE_POS + i] = 0.0f32;
        }
    } else {
        let start = table.get_list_start(ABSOLUTE_POS, offsets[ABSOLUTE_POS]);
        if is_sparse {
            sort_points(points, start, len);
            for index in start..start + len {
                points[index + len] = points[index];
            }
        }
        fit_rectangle(points, start, len, output, 5 * ABSOLUTE_POS);
    }
}
