//! The blueprint and launch size of the registers kernel.
//!
//! A *segment* is the run of up to four columns that one unit processes.

use std::sync::Arc;

use imgproc_plan::Pixel;
use imgproc_plan::ops::morph::{Chord, Footprint, Pass};

use super::small_image::{is_single_strip, select_single_batch_height, should_omit_halo};
use crate::device::DeviceLimits;
use crate::ops::morph::epilogue::Epilogue;
use crate::ops::morph::keys::KeyFormat;
use crate::ops::morph::problem::{PassProblem, to_kernel_layout};
use crate::ops::morph::program::{Program, ProgramBuilder};
use crate::ops::morph::reader::{LoadConfig, get_max_tile_bytes};
use crate::ops::morph::strips::{StripLayout, select_strip_height};
use crate::ops::morph::writer::StoreConfig;

const MAX_SEGMENT_WIDTH: usize = 4;

/// The widest halo of interleaved channels that a unit keeps in registers: that of 17 RGB pixels.
const MAX_HALO_COLUMN_COUNT: usize = 48;

/// The number of segments that such a halo may span, which is a quarter of a cube.
const MAX_HALO_SEGMENT_COUNT: usize = 64;

/// The size of the channels of one pixel that consecutive units load. Half of it was 20% slower.
const MAX_COALESCED_BYTES: usize = 64;

/// The number of registers for a batch whose loads are in flight. Twice as many were up to 40% slower.
const MAX_PREFETCH_REGISTER_COUNT: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RegistersBlueprint {
    pub load: LoadConfig,
    pub store: StoreConfig,
    pub program: Arc<Program>,
    pub unit_count: usize,
    /// The number of images whose units alternate, as the channels of a pixel do in memory.
    pub coalesced_channel_count: usize,
    /// The number of segments that a window covers to the left and to the right.
    pub segment_halo: [usize; 2],
    /// The number of rows that are read above and below a strip.
    pub row_halo: [usize; 2],
    /// Whether rows have no halo segments. One segment of fill values in the tile replaces them.
    pub omits_halo: bool,
}

impl RegistersBlueprint {
    /// The number of units that store. Those at either end of a cube only load for their neighbours.
    pub fn output_unit_count(&self) -> usize {
        self.unit_count
            - (self.segment_halo[0] + self.segment_halo[1]) * self.coalesced_channel_count
    }

    /// The number of segments in a row of the shared tile.
    pub fn tile_pitch(&self) -> usize {
        self.unit_count + usize::from(self.omits_halo)
    }

    /// The number of segments in the shared tile.
    pub fn tile_len(&self) -> usize {
        self.load.batch_height * self.tile_pitch()
    }
}

#[derive(Debug)]
pub struct RegistersConfig {
    pub blueprint: RegistersBlueprint,
    pub strips: StripLayout,
    /// The number of segments in a row of one image, including any halo segments.
    pub segments_per_row: usize,
    pub cubes_per_band: usize,
}

impl RegistersConfig {
    pub fn new(problem: &PassProblem, limits: &DeviceLimits) -> Self {
        let &PassProblem { plan, pass, layout, epilogue, .. } = problem;
        let ([height, width], [[up, down], column_halo]) = (pass.output_size, pass.halo());
        let segment_width = select_segment_width(pass);
        let pixel_stride = problem.select_pixel_stride(get_max_channel_count(pass));
        let segment_halo = column_halo.map(|side| (side * pixel_stride).div_ceil(segment_width));
        let halo_segment_count = segment_halo[0] + segment_halo[1];
        let image_count = to_kernel_layout(layout, pixel_stride).image_count();
        let is_single_strip = is_single_strip(pass, plan.border());
        let format = KeyFormat::new(problem, limits);
        let format =
            if is_single_strip { format.across_images(image_count, limits) } else { format };

        // The number of interleaved channels that the kernel processes as separate images.
        let channel_count = layout.channels.len / pixel_stride;
        // Larger cubes are slower, unless they amortize a wide halo.
        let unit_count =
            if pixel_stride > MAX_SEGMENT_WIDTH || segment_width == 1 { 256 } else { 128 };
        let coalesced_channel_count = channel_count
            .min(MAX_COALESCED_BYTES * 8 / format.bit_count)
            .div_ceil(format.image_count())
            .min(unit_count / 4 / halo_segment_count.max(1))
            .max(1);
        let is_vectorized = channel_count == 1
            && (format.pixels_per_word()..=layout.row_len()).contains(&segment_width)
            && layout.has_aligned_rows(segment_width)
            && (pass.origin[1] * pixel_stride).is_multiple_of(segment_width);

        let max_tile_height =
            get_max_tile_bytes(limits) / ((unit_count + 1) * segment_width * size_of::<u32>());
        let single_batch_height =
            select_single_batch_height(pass, (halo_segment_count + 1) * segment_width)
                .filter(|&height| is_single_strip && height <= max_tile_height);
        let mut load = LoadConfig {
            format,
            column_count: segment_width,
            pixel_stride,
            batch_height: 1 << max_tile_height.ilog2(),
            is_vectorized,
            inverts_keys: pass.stages[0].is_erosion,
            compared_bit_count: problem.compared_bit_count,
        };
        load.batch_height = single_batch_height.unwrap_or_else(|| select_batch_height(pass, load));
        let row_halo = match single_batch_height {
            Some(_) => [0, 0],
            None => [if is_single_strip { 0 } else { up }, down],
        };

        let output_segment_count = (width * pixel_stride).div_ceil(segment_width);
        let omits_halo = should_omit_halo(pass, plan.border(), output_segment_count, segment_halo);
        let blueprint = RegistersBlueprint {
            load,
            store: StoreConfig::new(problem, load, segment_width),
            program: build_program(
                pass,
                load,
                segment_halo,
                epilogue,
                single_batch_height.is_some(),
            ),
            unit_count,
            coalesced_channel_count,
            segment_halo,
            row_halo,
            omits_halo,
        };
        let segments_per_row =
            output_segment_count + if omits_halo { 0 } else { halo_segment_count };
        let packed_image_count =
            image_count.div_ceil(format.image_count()).next_multiple_of(coalesced_channel_count);
        let cubes_per_band =
            (packed_image_count * segments_per_row).div_ceil(blueprint.output_unit_count());
        let strip_height = if is_single_strip {
            height
        } else {
            let max_height = get_max_strip_height(up + down, format, channel_count);
            select_strip_height(height, load, up + down, cubes_per_band * unit_count, max_height)
        };
        let strips = StripLayout::new(pass, load, strip_height, row_halo);
        Self { blueprint, strips, segments_per_row, cubes_per_band }
    }
}

/// Each column of a segment takes one register for each row of the element.
fn select_segment_width(pass: &Pass) -> usize {
    match pass.stages.iter().map(|stage| stage.footprint.max_side()).max() {
        Some(..=33) => MAX_SEGMENT_WIDTH,
        Some(..=65) => 2,
        _ => 1,
    }
}

/// The maximum number of interleaved channels that can count as columns. A segment keeps no more
/// channels in registers than it has columns.
pub fn get_max_channel_count(pass: &Pass) -> usize {
    let halo_width = pass.halo()[1].iter().sum::<usize>().max(1);
    match MAX_HALO_COLUMN_COUNT / halo_width {
        // Each channel would widen what one stage carries for the next, which was up to 50% slower.
        _ if pass.stages.len() > 1 => 1,
        MAX_SEGMENT_WIDTH.. => MAX_HALO_SEGMENT_COUNT * select_segment_width(pass) / halo_width,
        channel_count => channel_count,
    }
}

/// The number of partial maxima that a unit carries between batches. Each takes a register.
pub fn count_carried_values(pass: &Pass, epilogue: Epilogue) -> usize {
    let segment_width = select_segment_width(pass);
    let (mut count, mut stage_width) = (0, segment_width);
    for stage in pass.stages.iter().rev() {
        let [halo_height, halo_width] = stage.footprint.size().map(|side| side - 1);
        count += halo_height * stage_width;
        stage_width += halo_width;
    }
    match epilogue {
        Epilogue::SubtractErosion => 2 * count,
        Epilogue::SubtractInput { .. } => count + pass.halo()[0][1] * segment_width,
        _ => count,
    }
}

/// A batch height of at most `load.batch_height`. Taller batches share more of the vertical maxima,
/// up to the limits of the registers and the image.
fn select_batch_height(pass: &Pass, load: LoadConfig) -> usize {
    let format = load.format;
    let carry_limit = match count_carried_values(pass, Epilogue::None) {
        // The window of many channels takes more registers.
        9..=24 if load.pixel_stride > MAX_SEGMENT_WIDTH => 4,
        ..=24 => 8,
        25..=64 if format.pixel == Pixel::Bool && pass.stages.len() == 1 => 8,
        25..=64 => 4,
        _ => 2,
    };
    let prefetch_limit =
        (MAX_PREFETCH_REGISTER_COUNT / (format.strip_count * load.registers_per_row())).max(2);
    let input_row_count = pass.output_size[0].div_ceil(format.strips_per_image())
        + pass.halo()[0].iter().sum::<usize>();
    load.batch_height.min(carry_limit).min(prefetch_limit).min(input_row_count.next_power_of_two())
}

/// Short strips access memory in order, and keep their common rows in the cache. With a longer
/// `row_delay`, fewer bytes in a word of keys, or channels that take scalar loads, reloading those
/// rows and the setup of each strip cost more than that saves.
fn get_max_strip_height(row_delay: usize, format: KeyFormat, channel_count: usize) -> usize {
    let height = match row_delay {
        ..=2 => 14,
        3..=6 if channel_count == 1 => 34,
        3..=6 => 76,
        _ => 10 + 2 * row_delay * row_delay,
    };
    let scale = if format.strip_count == 1 { format.pixels_per_word() } else { 1 };
    (height * scale).min(256.max(6 * row_delay))
}

/// The program for all stages of `pass` on one segment, and for the second result of `epilogue`.
fn build_program(
    pass: &Pass,
    LoadConfig { batch_height, pixel_stride, column_count, .. }: LoadConfig,
    segment_halo: [usize; 2],
    epilogue: Epilogue,
    is_single_batch: bool,
) -> Arc<Program> {
    let get_columns = |[left, right]: [usize; 2]| -(left as isize)..(column_count + right) as isize;
    let mut builder = ProgramBuilder::new(pixel_stride, is_single_batch);
    let input = builder
        .declare_inputs(batch_height, get_columns(segment_halo.map(|side| side * column_count)));
    let mut emit_stages = |inverts_input: bool| {
        let (mut grid, mut remaining_halo) = (input.clone(), pass.halo()[1]);
        for (index, stage) in pass.stages.iter().enumerate() {
            let needs_inversion = index.checked_sub(1).map_or(inverts_input, |previous| {
                pass.stages[previous].is_erosion != stage.is_erosion
            });
            if needs_inversion {
                grid = builder.invert(&grid);
            }
            if needs_inversion || index > 0 {
                grid = builder.mask_out_of_bounds(&grid);
            }
            remaining_halo =
                [0, 1].map(|side| remaining_halo[side] - stage.footprint.halo()[1][side]);
            let columns = get_columns(remaining_halo.map(|side| side * pixel_stride));
            grid = builder.dilate(&grid, &stage.footprint, columns);
        }
        grid
    };
    let mut outputs = vec![emit_stages(false)];
    match epilogue {
        Epilogue::SubtractErosion => outputs.push(emit_stages(true)),
        Epilogue::SubtractInput { .. } => {
            // A dilation by one offset above the anchor delays the input as much as the result.
            let row_delay = if is_single_batch { 0 } else { pass.halo()[0][1] };
            let footprint =
                Footprint::new(vec![Chord { dy: -(row_delay as isize), dx: 0, len: 1 }]);
            let delayed = builder.dilate(&input, &footprint, get_columns([0; 2]));
            outputs.push(if pass.stages[0].is_erosion {
                delayed
            } else {
                builder.invert(&delayed)
            });
        }
        _ => {}
    }
    builder.build(outputs)
}
