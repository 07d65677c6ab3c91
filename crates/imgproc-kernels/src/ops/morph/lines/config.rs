//! The blueprint and launch size of the lines kernel.

use std::sync::Arc;

use imgproc_plan::ops::morph::Footprint;

use crate::device::DeviceLimits;
use crate::ops::morph::keys::KeyFormat;
use crate::ops::morph::problem::{PassProblem, to_kernel_layout};
use crate::ops::morph::program::{Program, ProgramBuilder};
use crate::ops::morph::reader::{LoadConfig, get_max_tile_bytes};
use crate::ops::morph::strips::{StripLayout, select_strip_height};
use crate::ops::morph::writer::StoreConfig;

/// The longest side in one launch: each row of the window takes a register. Two launches cover 151.
pub const MAX_LINES_SIDE: usize = 79;

/// The number of consecutive outputs that a unit computes in the horizontal pass. It is also the
/// batch height, so that a batch has about one run for each unit.
pub const RUN_LEN: usize = 8;

/// The number of registers for both windows. With more they spill, which costs ten times as much.
const MAX_WINDOW_REGISTER_COUNT: usize = 2 * (MAX_LINES_SIDE - 1);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LinesBlueprint {
    pub load: LoadConfig,
    pub store: StoreConfig,
    pub vertical_program: Arc<Program>,
    pub horizontal_program: Arc<Program>,
    pub unit_count: usize,
    /// `[[up, down], [left, right]]`, in rows and columns.
    pub halo: [[usize; 2]; 2],
}

impl LinesBlueprint {
    /// The number of columns in a window, besides its first.
    pub fn halo_width(&self) -> usize {
        self.halo[1][0] + self.halo[1][1]
    }

    /// The number of output runs in one row of a cube.
    pub fn runs_per_row(&self) -> usize {
        (self.unit_count - self.halo_width()) / RUN_LEN
    }

    /// The number of words in a row of the shared tile. It is an odd number of four-word vectors,
    /// which spreads pairs of rows over all banks.
    pub fn tile_pitch(&self) -> usize {
        4 * (self.unit_count / 4 + 1)
    }

    /// Whether each unit stores its own run. Otherwise the results pass through a second tile.
    pub fn stores_runs(&self) -> bool {
        self.store.column_count == RUN_LEN
    }

    /// The number of words in the shared tiles.
    pub fn shared_len(&self) -> usize {
        self.load.batch_height * self.tile_pitch() * if self.stores_runs() { 1 } else { 2 }
    }
}

#[derive(Debug)]
pub struct LinesConfig {
    pub blueprint: LinesBlueprint,
    pub strips: StripLayout,
    /// The number of columns in a row of one image, including the halo.
    pub padded_width: usize,
    pub cubes_per_band: usize,
    /// The number of interleaved channels that are separate images. Their cubes are consecutive, so
    /// that they share cache lines.
    pub channel_count: usize,
}

impl LinesConfig {
    /// The pass must be one rectangle with no side above [`MAX_LINES_SIDE`].
    pub fn new(problem: &PassProblem, limits: &DeviceLimits) -> Self {
        let &PassProblem { pass, layout, .. } = problem;
        let [row_halo, pixel_halo] = pass.halo();
        let (row_delay, halo_pixel_count) =
            (row_halo[0] + row_halo[1], pixel_halo[0] + pixel_halo[1]);
        let max_channel_count = (MAX_WINDOW_REGISTER_COUNT - row_delay)
            .checked_div(halo_pixel_count)
            .unwrap_or(usize::MAX);
        let pixel_stride = problem.select_pixel_stride(max_channel_count);
        let channel_count = layout.channels.len / pixel_stride;
        let (store_width, tile_count) = if channel_count > 1 { (1, 2) } else { (RUN_LEN, 1) };
        let halo_width = halo_pixel_count * pixel_stride;

        // A long window leaves registers for one cube at a time, and at most 384 units fit.
        let target_unit_count: usize = if row_delay.max(halo_width) > 32 { 384 } else { 256 };
        // At `WEBGPU_MINIMUM` this allows 256 units with one tile, whose halo is at most 156 columns,
        // and 128 units with two tiles, whose halo is at most 78.
        let max_tile_pitch = get_max_tile_bytes(limits) / (tile_count * RUN_LEN * size_of::<u32>());
        let unit_count =
            target_unit_count.min((max_tile_pitch - 4) / 128 * 128).min(limits.max_units_per_cube);

        let load = LoadConfig {
            format: KeyFormat::new(problem, limits),
            column_count: 1,
            pixel_stride,
            batch_height: RUN_LEN,
            is_vectorized: false,
            inverts_keys: pass.stages[0].is_erosion,
            compared_bit_count: problem.compared_bit_count,
        };
        let build_program = |height, input_width: usize, halo, output_width: usize| {
            let mut builder = ProgramBuilder::new(pixel_stride, false);
            let input = builder.declare_inputs(height, 0..input_width as isize);
            let output = builder.dilate(&input, &Footprint::rect(halo), 0..output_width as isize);
            builder.build([output])
        };
        let horizontal_halo = [[0; 2], [0, halo_pixel_count]];
        let blueprint = LinesBlueprint {
            load,
            store: StoreConfig::new(problem, load, store_width),
            vertical_program: build_program(load.batch_height, 1, [row_halo, [0; 2]], 1),
            horizontal_program: build_program(1, RUN_LEN + halo_width, horizontal_halo, RUN_LEN),
            unit_count,
            halo: [row_halo, pixel_halo.map(|side| side * pixel_stride)],
        };

        let [height, width] = pass.output_size;
        let padded_width = (width * pixel_stride + halo_width).next_multiple_of(RUN_LEN);
        let images_per_channel =
            to_kernel_layout(layout, pixel_stride).image_count() / channel_count;
        let cubes_per_band = channel_count
            * (images_per_channel * padded_width).div_ceil(blueprint.runs_per_row() * RUN_LEN);
        // Each strip loads its halo rows again, which this height limits to an eighth of its loads.
        let max_height = 64 + 8 * row_delay;
        let strip_height =
            select_strip_height(height, load, row_delay, cubes_per_band * unit_count, max_height);
        let strips = StripLayout::new(pass, load, strip_height, row_halo);
        Self { blueprint, strips, padded_width, cubes_per_band, channel_count }
    }
}
