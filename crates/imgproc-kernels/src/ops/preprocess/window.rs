//! Filter windows that a unit computes itself, because the host does not know the boxes.

use std::f64::consts::PI;

use cubecl::prelude::*;
use imgproc_plan::ops::preprocess::crops::{
    CropAxis, CropFilter, CropGeometry, CropKernel, SampleGrid, get_sample_grid,
};
use imgproc_plan::ops::resize::NearestMode;
use imgproc_plan::point::evaluate_cubic;

/// Keeps the sum of an area filter's weights positive where f32 rounds an overlap to zero.
const MIN_COVERAGE: f32 = 1e-6;

/// The Taylor series of `sinc` has an error below 4e-8 on -0.5..0.5 with this many terms.
const SINC_TERM_COUNT: usize = 6;

/// The taps `first..end` of one output along one axis. An output in the padding has the window of
/// the nearest output in the content.
#[derive(CubeType)]
pub struct Window {
    pub first: usize,
    pub end: usize,
    /// Whether the output is in the content, and not in the padding.
    pub is_content: bool,
    /// The tap index of the frame's first pixel. It keeps taps before the frame unsigned.
    halo: usize,
    /// For a curve, the sample position as a tap index.
    center: f32,
    /// For a curve, the reciprocal of the filter's width.
    inverse_width: f32,
    /// For an area filter, the start of the output pixel, from the start of tap `first`.
    low: f32,
    /// For an area filter, the end of the output pixel, from the start of tap `first`.
    high: f32,
}

#[cube]
impl Window {
    /// The window of output `index` of the crop, in a frame of length `side`. `is_enlarged` says
    /// whether the crop enlarges either axis of its box.
    pub fn new(
        axis: &CropAxis,
        geometry: &CropGeometry,
        index: usize,
        side: u32,
        is_enlarged: bool,
        #[comptime] filter: CropFilter,
    ) -> Window {
        let content_index = index as f32 - axis.offset;
        let is_content = content_index >= axis.visible_start && content_index < axis.visible_end;
        let clamped_index = max(min(content_index, axis.visible_end - 1.0), axis.visible_start);
        // Constants keep the arithmetic of the other coordinate modes out of the common kernel.
        let grid = if comptime!(filter.is_half_pixel) {
            SampleGrid {
                shift: 0.0f32.runtime(),
                phase: 0.5f32.runtime(),
                extent: axis.extent,
                len: max(axis.len, 1.0f32),
            }
        } else {
            get_sample_grid(axis, geometry)
        };
        let side = side as f32;
        if comptime!(filter.kernel.is_curve()) {
            create_curve_window(axis, &grid, clamped_index, side, is_content, filter)
        } else {
            create_area_window(axis, &grid, clamped_index, side, is_content, is_enlarged, filter)
        }
    }

    /// The weight of `tap`, which is zero outside the window. Weights are not normalized.
    pub fn get_weight(&self, tap: usize, #[comptime] filter: CropFilter) -> f32 {
        if comptime!(filter.kernel.is_curve()) {
            let distance = (tap as f32 - self.center).abs() * self.inverse_width;
            evaluate_curve(distance, comptime!(filter.kernel))
        } else {
            let weight = if comptime!(matches!(filter.kernel, CropKernel::Coverage { .. })) {
                let tap_start = tap as f32 - self.first as f32;
                let tap_end = select(tap + 1 == self.end, self.high, tap_start + 1.0);
                max(tap_end - max(self.low, tap_start), MIN_COVERAGE)
            } else {
                1.0f32.runtime()
            };
            select(tap >= self.first && tap < self.end, weight, 0.0f32)
        }
    }

    /// The index of the pixel that `tap` reads, in a frame of length `side`.
    pub fn get_source_index(&self, tap: usize, side: u32, #[comptime] filter: CropFilter) -> usize {
        if comptime!(filter.replicates_border) {
            min(max(tap, self.halo) - self.halo, side as usize - 1)
        } else {
            tap
        }
    }
}

/// The window of a bilinear, bicubic or Lanczos filter.
#[cube]
fn create_curve_window(
    axis: &CropAxis,
    grid: &SampleGrid,
    index: f32,
    side: f32,
    is_content: bool,
    #[comptime] filter: CropFilter,
) -> Window {
    let width = if comptime!(filter.widens) {
        max(axis.extent / max(axis.len, 1.0f32), 1.0f32)
    } else {
        1.0f32.runtime()
    };
    let radius = width * comptime!(filter.kernel.support() as f32);
    let mut center = axis.start + (index + grid.phase) * (grid.extent / grid.len);
    if comptime!(!filter.is_half_pixel) {
        // One pixel past the outermost centers all weights are zero, and f32 may round to there.
        center = clamp(center + grid.shift, -0.499f32, side + 0.499);
    }
    let mut halo = 0.0f32;
    if comptime!(filter.replicates_border) {
        halo = radius.floor() + 2.0;
        center += halo;
    }
    let padded_side = if comptime!(filter.replicates_border) { side + 2.0 * halo } else { side };
    Window {
        first: clamp(center - radius + 0.5, 0.0f32, padded_side - 1.0) as usize,
        end: clamp(center + radius + 0.5, 1.0f32, padded_side) as usize,
        is_content,
        halo: halo as usize,
        center: center - 0.5,
        inverse_width: 1.0 / width,
        low: 0.0f32.runtime(),
        high: 0.0f32.runtime(),
    }
}

/// The window of a nearest or an area filter.
///
/// These filters are discontinuous where a position lies exactly on a pixel boundary, which is
/// common for boxes of whole pixels. So positions are numerators over `grid.len`, measured from the
/// box's first pixel, which f32 holds exactly for such boxes.
#[cube]
fn create_area_window(
    axis: &CropAxis,
    grid: &SampleGrid,
    index: f32,
    side: f32,
    is_content: bool,
    is_enlarged: bool,
    #[comptime] filter: CropFilter,
) -> Window {
    let (origin, pixel) = (axis.start.floor(), grid.len);
    let center = (axis.start - origin + grid.shift) * pixel + (index + grid.phase) * grid.extent;
    let radius = 0.5 * select(axis.len > pixel, axis.extent * pixel / axis.len, axis.extent);
    let kernel = comptime!(filter.kernel);
    let is_two_tap = if comptime!(kernel == CropKernel::Coverage { has_two_tap_mode: true }) {
        is_enlarged
    } else {
        false.runtime()
    };
    let (first, end) = if comptime!(matches!(kernel, CropKernel::Nearest(_))) {
        let nearest = find_nearest(center, pixel, kernel);
        (nearest, nearest + 1.0)
    } else {
        find_covered_taps(center, radius, pixel, is_two_tap, kernel)
    };
    let clipped_first = clamp(origin + first, 0.0f32, side - 1.0);
    let clipped_end = clamp(origin + end, clipped_first + 1.0, side);
    let high = (center + radius) / pixel + (origin - clipped_first);
    Window {
        first: clipped_first as usize,
        end: clipped_end as usize,
        is_content,
        halo: 0usize.runtime(),
        center: 0.0f32.runtime(),
        inverse_width: 0.0f32.runtime(),
        low: (center - radius) / pixel + (origin - clipped_first),
        high: select(is_two_tap, high, min(high, clipped_end - clipped_first)),
    }
}

/// The pixel that a nearest filter reads at the position `center / pixel`.
#[cube]
fn find_nearest(center: f32, pixel: f32, #[comptime] kernel: CropKernel) -> f32 {
    let (offset, sign) = comptime!(match kernel {
        CropKernel::Nearest(NearestMode::RoundPreferFloor) => (1.0f32, -1.0f32),
        CropKernel::Nearest(NearestMode::Floor) => (0.5, 1.0),
        CropKernel::Nearest(NearestMode::Ceil) => (0.5, -1.0),
        _ => (0.0, 1.0),
    });
    // With a negative sign, this rounds up.
    divide_floor((center - pixel * offset) * sign, pixel) * sign
}

/// The first tap and the end of an area filter from `center - radius` to `center + radius`.
#[cube]
fn find_covered_taps(
    center: f32,
    radius: f32,
    pixel: f32,
    is_two_tap: bool,
    #[comptime] kernel: CropKernel,
) -> (f32, f32) {
    if comptime!(kernel == CropKernel::Box) {
        let (shifted, radius) = (center + 0.5 * pixel, max(radius, 0.5 * pixel));
        (divide_floor(shifted - radius, pixel), divide_floor(shifted + radius, pixel))
    } else {
        let first = divide_floor(center - radius, pixel);
        let end = -divide_floor(-(center + radius), pixel);
        (first, select(is_two_tap, min(end, first + 2.0), end))
    }
}

/// The quotient, rounded down. The remainder corrects it, because a GPU's division is not exact.
#[cube]
fn divide_floor(numerator: f32, denominator: f32) -> f32 {
    let quotient = (numerator / denominator).floor();
    let remainder = numerator - quotient * denominator;
    quotient + f32::cast_from(remainder >= denominator) - f32::cast_from(remainder < 0.0)
}

/// The weight of a bilinear, bicubic or Lanczos filter at `distance`, which is not negative.
#[cube]
fn evaluate_curve(distance: f32, #[comptime] kernel: CropKernel) -> f32 {
    let support = comptime!(kernel.support() as f32);
    if comptime!(kernel == CropKernel::Triangle) {
        max(1.0 - distance, 0.0f32)
    } else {
        let weight = if comptime!(matches!(kernel, CropKernel::Lanczos { .. })) {
            evaluate_sinc(distance) * evaluate_sinc(distance * comptime!(1.0 / support))
        } else {
            evaluate_cubic(distance, comptime!(get_cubic_coefficient(kernel)))
        };
        select(distance < support, weight, 0.0f32)
    }
}

fn get_cubic_coefficient(kernel: CropKernel) -> f32 {
    match kernel {
        CropKernel::Cubic { coefficient_bits } => f32::from_bits(coefficient_bits),
        _ => unreachable!("{kernel:?} is not cubic"),
    }
}

/// `sin(πx) / (πx)` for `x >= 0`, as a polynomial. WGSL's `sin` may have only 11 correct bits, and
/// CUDA's needs the toolkit's libdevice at run time.
#[cube]
fn evaluate_sinc(x: f32) -> f32 {
    let nearest = (x + 0.5).floor();
    let remainder = x - nearest;
    let mut series = 1.0f32;
    #[unroll]
    for step in 1..SINC_TERM_COUNT {
        let term_ratio = comptime!(get_sinc_term_ratio(SINC_TERM_COUNT - step));
        series = 1.0 - series * remainder * remainder * term_ratio;
    }
    let signed_remainder = select(nearest as u32 & 1 == 0, remainder, -remainder);
    series * select(nearest == 0.0, 1.0f32, signed_remainder / max(x, 0.25f32))
}

/// The magnitude of coefficient `index` of the series of `sinc` in x², relative to the one before.
fn get_sinc_term_ratio(index: usize) -> f32 {
    (PI * PI / (2 * index * (2 * index + 1)) as f64) as f32
}
