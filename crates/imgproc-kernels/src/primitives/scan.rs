//! A segmented exclusive scan (prefix sum) across the units of a cube.
//!
//! It is a raking scan in shared memory. That takes the fewest additions, and no plane operations.

use cubecl::prelude::*;

use super::math::clear_top_bit;

/// The number of consecutive values that one raking unit scans.
const RAKE_LEN: usize = 32;

/// The number of loads that a raking unit has in flight. With all `RAKE_LEN` unrolled, the loads
/// would take all registers of a large cube.
const UNROLL_LEN: usize = 8;

/// The smallest cube that can call [`exclusive_scan()`].
pub const MIN_UNITS_PER_CUBE: usize = RAKE_LEN * UNROLL_LEN;

/// The largest cube that can call [`exclusive_scan()`].
pub const MAX_UNITS_PER_CUBE: usize = RAKE_LEN * RAKE_LEN;

/// The number of values in shared memory that [`exclusive_scan()`] needs for each of a unit's values.
///
/// Each rake has one more value as padding against bank conflicts, and one for its total.
pub const fn get_shared_len(units_per_cube: usize) -> usize {
    units_per_cube / RAKE_LEN * (RAKE_LEN + 2)
}

/// An associative operation on values of `T`.
#[cube]
pub trait ScanOperator<T: CubePrimitive>: CubeType {
    /// The value that [`combine`](Self::combine) ignores, such as zero for addition.
    fn get_identity(this: &Self) -> T;

    /// Applies the operation.
    fn combine(this: &Self, left: T, right: T) -> T;
}

/// How the units of a cube are ordered and divided into segments.
#[derive(CubeType)]
pub struct ScanLayout {
    /// This unit's position in the scan: `UNIT_POS`, or any permutation of it.
    pub rank: usize,
    /// The scan restarts at each multiple of this power of two.
    pub segment_len: usize,
    /// A zero from a launch argument. Added to a loop bound, it prevents unrolling.
    pub opaque_zero: usize,
    /// A power of two from [`MIN_UNITS_PER_CUBE`] to [`MAX_UNITS_PER_CUBE`].
    #[cube(comptime)]
    pub units_per_cube: usize,
}

/// Runs an independent scan for each of up to 32 `values`. Result `i` combines value `i` of all
/// units of lower rank in this unit's segment.
///
/// 1. Each unit stores its values in `shared`, which holds [`get_shared_len`] values for each.
/// 2. One unit for each `RAKE_LEN` values scans them sequentially, and stores their total.
/// 3. One unit for each scan scans those totals.
/// 4. Each unit combines its entries from steps 3 and 2.
///
/// There are barriers between the steps, so all units of the cube must call this. A further barrier
/// is needed before `shared` is reused, except by another call with the same number of values.
#[cube]
pub fn exclusive_scan<T: CubePrimitive, S: ScanOperator<T>>(
    values: &Sequence<T>,
    shared: &mut [T],
    layout: &ScanLayout,
    operator: &S,
) -> Sequence<T> {
    let scan_count = comptime!(values.len());
    let rake_count = comptime!(layout.units_per_cube / RAKE_LEN);
    let scan_stride = comptime!(rake_count * (RAKE_LEN + 1));
    let (unit, totals_start) = (UNIT_POS as usize, comptime!(scan_count * scan_stride));
    let (segment_len, opaque_zero) = (layout.segment_len, layout.opaque_zero);
    let padded_rank = layout.rank + layout.rank / RAKE_LEN;
    #[unroll]
    for scan in 0..scan_count {
        shared[padded_rank + comptime!(scan * scan_stride)] = values[scan];
    }
    sync_cube();
    if unit < comptime!(scan_count * rake_count) {
        let start = unit * comptime!(RAKE_LEN + 1);
        let total =
            scan_sequentially::<T, S>(shared, start, segment_len, opaque_zero, operator, RAKE_LEN);
        shared[totals_start + unit] = total;
    }
    sync_cube();
    if unit < scan_count {
        let start = totals_start + unit * rake_count;
        let segment_len = max(segment_len / RAKE_LEN, 1);
        scan_sequentially::<T, S>(shared, start, segment_len, opaque_zero, operator, rake_count);
    }
    sync_cube();
    let mut prefixes = Sequence::<T>::new();
    #[unroll]
    for scan in 0..scan_count {
        let rake_prefix =
            shared[totals_start + comptime!(scan * rake_count) + layout.rank / RAKE_LEN];
        let prefix_in_rake = shared[padded_rank + comptime!(scan * scan_stride)];
        prefixes.push(S::combine(operator, rake_prefix, prefix_in_rake));
    }
    prefixes
}

/// Scans `len` values from `start` in place, and returns the total of the last segment.
#[cube]
fn scan_sequentially<T: CubePrimitive, S: ScanOperator<T>>(
    shared: &mut [T],
    start: usize,
    segment_len: usize,
    opaque_zero: usize,
    operator: &S,
    #[comptime] len: usize,
) -> T {
    let mut total = S::get_identity(operator);
    for chunk in 0..comptime!(len / UNROLL_LEN) + opaque_zero {
        let chunk_start = clear_top_bit(start + chunk * UNROLL_LEN);
        let mut values = Sequence::<T>::new();
        #[unroll]
        for i in 0..UNROLL_LEN {
            values.push(shared[chunk_start + i]);
        }
        #[unroll]
        for i in 0..UNROLL_LEN {
            let is_segment_start = (chunk * UNROLL_LEN + i) & (segment_len - 1) == 0;
            let prefix = select(is_segment_start, S::get_identity(operator), total);
            shared[chunk_start + i] = prefix;
            total = S::combine(operator, prefix, values[i]);
        }
    }
    total
}
