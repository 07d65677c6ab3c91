//! The blueprint and launch size of the rectangle kernel.

use imgproc_plan::ops::morph::MorphPlan;
use imgproc_plan::{Border, Layout, Pixel};

use crate::device::DeviceLimits;
use crate::device::launch::FULL_OCCUPANCY_UNIT_COUNT;

/// The number of consecutive windows that a unit processes together: the rows of a batch in the
/// vertical passes, and the columns of a *run* in the horizontal passes.
pub const RUN_LEN: usize = 8;

/// Each row of the element takes two registers, and each pixel one comparison for each row and column.
const MAX_SIDE: usize = 33;

const MAX_UNIT_COUNT: usize = 256;

/// Whether one launch computes the backward pass of `plan`, which has one stage.
pub fn supports_rect_backward(plan: &MorphPlan) -> bool {
    let (stage, footprint) = (&plan.stages[0], &plan.stages[0].footprint);
    // The kernel reflects a coordinate only once, and only to a pixel in the same window.
    let supports_border = get_reflection_sum(plan.border()).is_none()
        || (plan.is_border_redundant(stage)
            && (0..2).all(|axis| footprint.halo()[axis][0] < plan.input_size[axis]));
    footprint.is_rect()
        && footprint.max_side() <= MAX_SIDE
        && plan.pixel != Pixel::F64
        && supports_border
}

/// The sum of a negative coordinate and its source index, if `border` reflects.
fn get_reflection_sum(border: Border) -> Option<i32> {
    match border {
        Border::Reflect => Some(-1),
        Border::Reflect101 => Some(0),
        _ => None,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RectBlueprint {
    /// The height of the rectangle minus one.
    pub halo_height: usize,
    /// The width of the rectangle minus one.
    pub halo_width: usize,
    /// The number of columns that a cube loads from each of its images.
    pub tile_width: usize,
    /// The number of images whose units alternate, as the channels of a pixel do in memory.
    pub coalesced_channel_count: usize,
    /// See [`get_reflection_sum`].
    pub reflection_sum: Option<i32>,
}

impl RectBlueprint {
    pub fn unit_count(self) -> usize {
        self.tile_width * self.coalesced_channel_count
    }

    /// The number of columns that a cube stores. A pixel's gradient depends on the windows that
    /// contain it, and so on a halo at both sides.
    pub fn output_width(self) -> usize {
        (self.tile_width - 2 * self.halo_width) / RUN_LEN * RUN_LEN
    }

    /// The number of rows in a tile: those of a batch, for each image.
    pub fn tile_height(self) -> usize {
        RUN_LEN * self.coalesced_channel_count
    }

    /// The number of words in a row of a tile. It is an odd number of four-word vectors, which
    /// spreads eight rows over all banks.
    pub fn tile_pitch(self) -> usize {
        self.tile_width + 4
    }

    /// The number of words in a tile. The window of the last run can end beyond its row.
    pub fn tile_len(self) -> usize {
        self.tile_height() * self.tile_pitch() + RUN_LEN
    }

    /// The number of rows for which the horizontal argmax indices are kept.
    pub fn ring_height(self) -> usize {
        self.halo_height + RUN_LEN
    }

    /// The number of words in a row of the ring buffer, which has one byte for each column.
    pub fn ring_pitch(self) -> usize {
        self.tile_width / 4 + RUN_LEN
    }

    pub fn ring_len(self) -> usize {
        self.ring_height() * self.coalesced_channel_count * self.ring_pitch()
    }

    fn fits_limits(self, limits: &DeviceLimits) -> bool {
        let shared_bytes = (2 * self.tile_len() + self.ring_len()) * size_of::<u32>();
        self.unit_count() <= MAX_UNIT_COUNT.min(limits.max_units_per_cube)
            && shared_bytes <= limits.max_shared_memory_bytes
    }
}

#[derive(Debug)]
pub struct RectConfig {
    pub blueprint: RectBlueprint,
    /// The number of columns in a row of one image, including the halos.
    pub padded_width: usize,
    pub cubes_per_strip: usize,
    pub strip_height: usize,
    pub strip_count: usize,
}

impl RectConfig {
    /// `plan` must pass [`supports_rect_backward`], and `layout` is that of its input.
    pub fn new(plan: &MorphPlan, layout: &Layout, limits: &DeviceLimits) -> Self {
        let [halo_height, halo_width] = plan.stages[0].footprint.size().map(|side| side - 1);
        let reflection_sum = get_reflection_sum(plan.border());
        // At least half of the columns are then outputs.
        let min_tile_width = (4 * halo_width + RUN_LEN).next_power_of_two().clamp(32, 128);
        // The narrower tile is 5% faster at 3 × 3, and 7% slower at 15 × 15.
        let max_tile_width = if halo_width <= 4 { 128 } else { 256 };
        let list_blueprints = |coalesced_channel_count| {
            let is_allowed = |width: &usize| (min_tile_width..=max_tile_width).contains(width);
            let widths = [256, 128, 64, 32].into_iter().filter(is_allowed);
            widths.map(move |tile_width| RectBlueprint {
                halo_height,
                halo_width,
                tile_width,
                coalesced_channel_count,
                reflection_sum,
            })
        };
        let blueprint = (1..=layout.channels.len.min(MAX_UNIT_COUNT / 32))
            .rev()
            .flat_map(list_blueprints)
            .find(|blueprint| blueprint.fits_limits(limits))
            .expect("128 columns of one image fit `WEBGPU_MINIMUM`");

        let [height, width] = plan.input_size;
        let padded_width = (width + 2 * halo_width).next_multiple_of(RUN_LEN);
        let group_count =
            layout.to_planar().image_count().div_ceil(blueprint.coalesced_channel_count);
        let cubes_per_strip = (group_count * padded_width).div_ceil(blueprint.output_width());

        let row_delay = 2 * halo_height;
        let occupancy_height =
            height * cubes_per_strip * blueprint.unit_count() / FULL_OCCUPANCY_UNIT_COUNT;
        // Each strip loads its halo rows again. Half or twice this height was 2 to 8% slower at 15 × 15.
        let max_height = 100 + 6 * row_delay;
        let max_height = occupancy_height.max(row_delay.max(RUN_LEN)).min(max_height);
        let even_height = height.div_ceil(height.div_ceil(max_height));
        let strip_height = (even_height + row_delay).next_multiple_of(RUN_LEN) - row_delay;
        let strip_count = height.div_ceil(strip_height);
        Self { blueprint, padded_width, cubes_per_strip, strip_height, strip_count }
    }
}

#[cfg(test)]
mod tests {
    use imgproc_plan::ops::morph::{Element, MorphOptions, Operation};

    use super::*;

    #[test]
    fn each_supported_rectangle_has_blueprint_with_output_columns() {
        for (side, channel_count) in
            (1..=MAX_SIDE).flat_map(|side| [1, 3, 64].map(|count| (side, count)))
        {
            let options = MorphOptions::new(Element::rect([MAX_SIDE, side]));
            let plan = options.plan(Operation::Dilate, [100, 100], Pixel::F32).unwrap();
            assert!(supports_rect_backward(&plan));
            let strides = [1, 100 * channel_count, channel_count].map(|stride| stride as isize);
            let layout = Layout::new(&[channel_count, 100, 100], strides);
            for limits in &DeviceLimits::PROFILES {
                let blueprint = RectConfig::new(&plan, &layout, limits).blueprint;
                assert!(2 * blueprint.output_width() >= blueprint.tile_width, "{blueprint:?}");
            }
        }
    }
}
