//! One pass of the distance transform along the height or the depth.
//!
//! The position that minimizes `offset² + cost` never decreases along a column. So the minimizers of
//! two positions bound those of all positions between them. The pass finds the minimizers of a few
//! positions first, and each further level those of [`RADIX`] times as many. The ranges of a level
//! add up to about `RADIX` times the column's length, whatever the data, and no unit needs a stack.

use cubecl::prelude::*;
use cubecl::server::Handle;
use imgproc_plan::ops::distance::INFINITE_COST;

use crate::device::KernelClient;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type_for_lens};
use crate::primitives::quads::{ItemGrid, bind_grid};

const UNITS_PER_CUBE: usize = 256;

const RADIX: usize = 8;

/// Each position of the first level may search its whole column.
const MAX_FIRST_LEVEL_LEN: usize = 2 * RADIX;

/// The number of loads that a unit has in flight for each direction of a search.
const BATCH_LEN: usize = 4;

/// The input or the output of a pass. Each buffer is `[block_count, len, row_len]`.
pub struct CostImage {
    /// The f32 costs, or after the last pass the distances.
    pub costs: Handle,
    /// The linear index of each pixel's nearest site so far, if those are requested.
    pub indices: Option<Handle>,
}

impl CostImage {
    pub fn allocate(client: &KernelClient, len: usize, has_indices: bool) -> Self {
        Self { costs: client.empty(4 * len), indices: has_indices.then(|| client.empty(4 * len)) }
    }

    /// The indices as a kernel's output. A placeholder may not alias another output.
    pub fn bind_output_indices(&self, client: &KernelClient) -> BufferArg {
        bind_buffer(&self.indices.clone().unwrap_or_else(|| client.empty(16)), 4)
    }
}

/// The output of a pass over the middle axis of `shape`. `scale` is that of the plan.
pub fn run_column_pass(
    client: &KernelClient,
    input: CostImage,
    shape @ [block_count, len, row_len]: [usize; 3],
    scale: f32,
    is_last: bool,
) -> CostImage {
    let value_count = shape.iter().product();
    let address_type = select_address_type_for_lens([value_count]);
    let bind_level = |bounds: Option<&Handle>, stride: usize, bound_stride: usize| {
        let shape = [block_count, len.div_ceil(stride), row_len];
        let cube_count = shape.iter().product::<usize>().div_ceil(UNITS_PER_CUBE);
        let level = LevelLaunch {
            costs: bind_buffer(&input.costs, 4),
            bounds: bind_buffer(bounds.unwrap_or(&input.costs), 4),
            bound_count: bounds.map_or(0, |_| len.div_ceil(bound_stride)),
            grid: bind_grid(shape),
            len,
            row_len,
        };
        (get_launch_size(client, cube_count, UNITS_PER_CUBE), level)
    };

    let mut stride = RADIX;
    while len.div_ceil(stride) > MAX_FIRST_LEVEL_LEN {
        stride *= RADIX;
    }
    let mut bounds = None;
    while stride > 1 {
        let minimizers = client.empty(4 * block_count * len.div_ceil(stride) * row_len);
        let ((cube_count, cube_dim), level) = bind_level(bounds.as_ref(), stride, stride * RADIX);
        let output = bind_buffer(&minimizers, 4);
        search_kernel::launch(client, cube_count, cube_dim, address_type, level, stride, output);
        (bounds, stride) = (Some(minimizers), stride / RADIX);
    }

    let output = CostImage::allocate(client, value_count, input.indices.is_some());
    let ((cube_count, cube_dim), level) = bind_level(bounds.as_ref(), RADIX, RADIX);
    minimize_kernel::launch(
        client,
        cube_count,
        cube_dim,
        address_type,
        level,
        MinimizeParamsLaunch {
            indices: bind_buffer(input.indices.as_ref().unwrap_or(&input.costs), 4),
            scale,
            is_last,
            has_indices: input.indices.is_some(),
        },
        MinimizeOutputsLaunch {
            costs: bind_buffer(&output.costs, 4),
            indices: output.bind_output_indices(client),
        },
    );
    output
}

#[derive(CubeType, CubeLaunch)]
struct Level {
    costs: Box<[f32]>,
    /// The `bound_count` minimizers of each column that the previous level found.
    bounds: Box<[u32]>,
    bound_count: usize,
    grid: ItemGrid,
    len: usize,
    row_len: usize,
}

#[cube]
impl Level {
    /// The first and the last candidate for the positions from bound `index` to the next one.
    fn load_range(&self, block: usize, index: usize, x: usize) -> (i32, i32) {
        let mut first = 0u32;
        let mut last = self.len as u32 - 1;
        let offset = (block * self.bound_count + index) * self.row_len + x;
        if index < self.bound_count {
            first = self.bounds[offset];
        }
        if index + 1 < self.bound_count {
            last = self.bounds[offset + self.row_len];
        }
        // Rounding can reverse two minimizers whose sums are nearly equal.
        (min(first, last) as i32, max(first, last) as i32)
    }

    fn load_cost(&self, column_start: usize, position: i32) -> f32 {
        self.costs[column_start + position as usize * self.row_len]
    }
}

#[cube]
fn square(offset: i32) -> f32 {
    f32::cast_from(offset) * f32::cast_from(offset)
}

/// Each unit finds the first minimizer of one position, a multiple of `stride`. It searches outwards
/// within its range, until the squared offset alone exceeds the minimum so far.
#[cube(launch, address_type = "dynamic")]
fn search_kernel(level: &Level, stride: usize, minimizers: &mut [u32]) {
    if ABSOLUTE_POS >= level.grid.item_count {
        terminate!();
    }
    let (block, index, x) = level.grid.get_coordinates(ABSOLUTE_POS);
    let (first, last) = level.load_range(block, index / RADIX, x);
    let (column_start, position) = (block * level.len * level.row_len + x, (index * stride) as i32);
    let mut best = clamp(position, first, last);
    let mut minimum = square(position - best) + level.load_cost(column_start, best);
    let mut above = best - 1;
    let mut below = best + 1;
    while (above >= first && square(position - above) <= minimum)
        || (below <= last && square(position - below) < minimum)
    {
        #[unroll]
        for _i in 0..BATCH_LEN {
            let (upper, lower) = (max(above, first), min(below, last));
            let upper_sum = square(position - upper) + level.load_cost(column_start, upper);
            let lower_sum = square(position - lower) + level.load_cost(column_start, lower);
            best = select(upper_sum <= minimum, upper, best);
            minimum = min(minimum, upper_sum);
            best = select(lower_sum < minimum, lower, best);
            minimum = min(minimum, lower_sum);
            above -= 1;
            below += 1;
        }
    }
    minimizers[ABSOLUTE_POS] = best as u32;
}

#[derive(CubeType, CubeLaunch)]
struct MinimizeParams {
    indices: Box<[u32]>,
    scale: f32,
    #[cube(comptime)]
    is_last: bool,
    #[cube(comptime)]
    has_indices: bool,
}

#[derive(CubeType, CubeLaunch)]
struct MinimizeOutputs {
    /// The bits of f32 values, since WGSL has no infinity.
    costs: Box<[u32]>,
    indices: Box<[u32]>,
}

/// The square root, which is exact for a square. A shader's may be wrong in the last bits.
#[cube]
fn compute_root(value: f32) -> f32 {
    let root = value.sqrt();
    let integer = root.round();
    select(integer * integer == value, integer, root)
}

/// The last level. Each unit has the `RADIX` positions from one bound, and loads each candidate of
/// their range once for all of them.
#[cube(launch, address_type = "dynamic")]
fn minimize_kernel(level: &Level, params: &MinimizeParams, outputs: &mut MinimizeOutputs) {
    if ABSOLUTE_POS >= level.grid.item_count {
        terminate!();
    }
    let (block, index, x) = level.grid.get_coordinates(ABSOLUTE_POS);
    let (first, last) = level.load_range(block, index, x);
    let (column_start, top) = (block * level.len * level.row_len + x, index * RADIX);
    let mut minima = Array::<f32>::new(RADIX);
    let mut minimizers = Array::<i32>::new(RADIX);
    #[unroll]
    for i in 0..RADIX {
        minima[i] = INFINITE_COST;
        minimizers[i] = first;
    }
    let mut next = first;
    while next <= last {
        #[unroll]
        for _step in 0..BATCH_LEN {
            let candidate = min(next, last);
            let cost = level.load_cost(column_start, candidate);
            let first_offset = f32::cast_from(top as i32 - candidate);
            #[unroll]
            for i in 0..RADIX {
                let offset = first_offset + comptime!(i as f32);
                let sum = offset * offset + cost;
                if comptime!(params.has_indices) {
                    minimizers[i] = select(sum < minima[i], candidate, minimizers[i]);
                }
                minima[i] = min(minima[i], sum);
            }
            next += 1;
        }
    }
    #[unroll]
    for i in 0..RADIX {
        if top + i < level.len {
            let (offset, is_finite) =
                (column_start + (top + i) * level.row_len, minima[i] < INFINITE_COST);
            outputs.costs[offset] = if comptime!(params.is_last) {
                select(
                    is_finite,
                    u32::reinterpret(compute_root(minima[i]) * params.scale),
                    0x7f80_0000u32,
                )
            } else {
                u32::reinterpret(select(is_finite, minima[i] * params.scale, INFINITE_COST))
            };
            if comptime!(params.has_indices) {
                outputs.indices[offset] =
                    params.indices[column_start + minimizers[i] as usize * level.row_len];
            }
        }
    }
}
