//! Morphology on f64 images, whose keys do not fit the words of the other kernels.
//!
//! One kernel takes the maximum over a list of offsets. A small element is one launch of it. A
//! larger one runs Urbach and Wilkinson's algorithm on tiles in global memory, with one launch to
//! load a tile with its halo, and one for each extension and each group of lookups.

use std::ops::Range;

use cubecl::prelude::*;
use cubecl::server::Handle;
use imgproc_plan::Layout;
use imgproc_plan::ops::morph::{MorphPlan, Pass, Stage, TableStep};

use super::keys::SIGN_BIT;
use super::window::{iterate_window_offsets, upload_source_indices};
use crate::device::launch::{allocate_tensor, bind_buffer, get_launch_size, select_address_type};
use crate::device::types::F64;
use crate::device::{KernelClient, TableUploader, get_tables};
use crate::primitives::border::OUT_OF_BOUNDS;
use crate::primitives::image::Image;
use crate::primitives::view::{DenseShape, View, bind_dense_shape, bind_view};

const UNITS_PER_CUBE: usize = 256;

/// Up to this, the cached loads of a direct scan cost less than the passes over a table.
const MAX_DIRECT_OFFSET_COUNT: usize = 32;

/// These bound the memory of the two tables, whatever the size of the batch and of the element.
const MIN_TILE_SIDE: usize = 2048;
const TARGET_TABLE_LEN: usize = 1 << 23;

/// The low and the high word of an f64. Comparing them needs neither floats nor 64-bit integers.
type Words = Vector<u32, Const<2>>;

/// Runs `plan` on `input`. The output has no padding.
pub fn morph_f64(client: &KernelClient, input: &Image, plan: &MorphPlan) -> Image {
    let run_stages = |stages: &[Stage]| {
        let plans = plan.create_separated_plans(stages);
        let first = run_stage(client, input, &plans[0]);
        plans[1..].iter().fold(first, |image, plan| run_stage(client, &image, plan))
    };
    let output = run_stages(&plan.stages);
    if let Some(subtrahend) = plan.subtrahend_stages.as_deref().map(run_stages) {
        let value_count = output.tensor.shape().num_elements();
        let (cube_count, cube_dim) =
            get_launch_size(client, value_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
        subtract_kernel::launch(
            client,
            cube_count,
            cube_dim,
            select_address_type(&subtrahend.tensor, &output.tensor),
            bind_buffer(&subtrahend.tensor.handle, F64.size()),
            bind_buffer(&output.tensor.handle, F64.size()),
            value_count,
        );
    }
    output
}

/// One launch on a table.
struct TablePass {
    /// The entries of `StageTables::offsets` that it scans.
    offsets: Range<usize>,
    /// The offset of an extension, or `None` for lookups.
    extension: Option<[usize; 2]>,
}

struct StageTables {
    source_indices: [Handle; 2],
    offsets: Handle,
    /// The offsets of the launch that reads the input: the element's, or `[0, 0]` to load a table.
    input_offsets: Range<usize>,
    /// Empty for a direct scan.
    table_passes: Vec<TablePass>,
}

impl StageTables {
    fn new(uploader: &mut TableUploader, plan: &MorphPlan, pass: &Pass) -> Self {
        let footprint = &pass.stages[0].footprint;
        let is_direct = footprint.offsets().nth(MAX_DIRECT_OFFSET_COUNT).is_none();
        let (mut offsets, steps) = match is_direct {
            true => (iterate_window_offsets(footprint).collect(), Vec::new()),
            false => (vec![[0; 2]], footprint.to_table_steps()),
        };
        let (input_offsets, mut table_passes) = (0..offsets.len(), Vec::new());
        for group in
            steps.chunk_by(|a, b| matches!([a, b], [TableStep::Lookup(_), TableStep::Lookup(_)]))
        {
            let (start, mut extension) = (offsets.len(), None);
            for &step in group {
                let (TableStep::Extend(offset) | TableStep::Lookup(offset)) = step;
                offsets.push(offset.map(|field| field as u32));
                if matches!(step, TableStep::Extend(_)) {
                    offsets.push([0; 2]);
                    extension = Some(offset);
                }
            }
            table_passes.push(TablePass { offsets: start..offsets.len(), extension });
        }
        let source_indices = upload_source_indices(uploader, plan.border(), pass);
        Self { source_indices, offsets: uploader.upload(&offsets), input_offsets, table_passes }
    }
}

/// An image batch, and the planar image index, row and column at which a launch starts in it.
type Operand<'a> = (&'a Image, [usize; 3]);

/// The launches of a plan of one stage.
struct StageLauncher<'a> {
    client: &'a KernelClient,
    plan: &'a MorphPlan,
    tables: &'a StageTables,
}

fn run_stage(client: &KernelClient, input: &Image, plan: &MorphPlan) -> Image {
    let pass = plan.create_pass(plan.stages.clone());
    let tables =
        &*get_tables(client, plan.clone(), |uploader| StageTables::new(uploader, plan, &pass));
    let launcher = StageLauncher { client, plan, tables };
    let output = input.empty_like(client, plan.output_size, F64, 1);
    if tables.table_passes.is_empty() {
        launcher.launch((input, [0; 3]), (&output, [0; 3]), &output.layout, None, false);
    } else {
        launcher.run_tiles(input, &output);
    }
    output
}

impl StageLauncher<'_> {
    fn run_tiles(&self, input: &Image, output: &Image) {
        let (window, [height, width]) =
            (self.plan.stages[0].footprint.size(), self.plan.output_size);
        let add_halo = |size: [usize; 2]| [0, 1].map(|axis| size[axis] + window[axis] - 1);
        let tile_size =
            [0, 1].map(|axis| window[axis].max(MIN_TILE_SIDE).min(self.plan.output_size[axis]));
        let ([table_height, table_width], image_count) =
            (add_halo(tile_size), output.layout.to_planar().image_count());
        let group_len = (TARGET_TABLE_LEN / (table_height * table_width)).clamp(1, image_count);
        let table_shape = [group_len, table_height, table_width];
        let buffers = [(); 2].map(|()| Image::new(allocate_tensor(self.client, table_shape, F64)));

        let run_tile = |origin @ [first_image, top, left]: [usize; 3]| {
            let count = group_len.min(image_count - first_image);
            let to_layout = |[height, width]: [usize; 2]| {
                Layout::new(
                    &[count, height, width],
                    [height * width, width, 1].map(|stride| stride as isize),
                )
            };
            let size = [tile_size[0].min(height - top), tile_size[1].min(width - left)];
            let (mut table, mut next_table) = ((&buffers[0], [0; 3]), (&buffers[1], [0; 3]));
            let (mut table_size, mut has_maxima) = (add_halo(size), false);
            self.launch((input, origin), table, &to_layout(table_size), None, false);
            for pass in &self.tables.table_passes {
                if let Some(offset) = pass.extension {
                    table_size = [0, 1].map(|axis| table_size[axis] - offset[axis]);
                    self.launch(table, next_table, &to_layout(table_size), Some(pass), false);
                    std::mem::swap(&mut table, &mut next_table);
                } else {
                    self.launch(table, (output, origin), &to_layout(size), Some(pass), has_maxima);
                    has_maxima = true;
                }
            }
        };
        for first_image in (0..image_count).step_by(group_len) {
            for top in (0..height).step_by(tile_size[0]) {
                (0..width)
                    .step_by(tile_size[1])
                    .for_each(|left| run_tile([first_image, top, left]));
            }
        }
    }

    /// Computes a part of `target` that has the shape of `region`. Without a `table_pass`, `source`
    /// is the input.
    fn launch(
        &self,
        source: Operand,
        target: Operand,
        region: &Layout,
        table_pass: Option<&TablePass>,
        merges: bool,
    ) {
        let Self { client, plan, tables } = *self;
        let offsets = table_pass.map_or(&tables.input_offsets, |pass| &pass.offsets);
        let bind_part = |(image, [image_index, y, x]): Operand| ImagePartLaunch {
            view: bind_view(&image.layout.to_planar()),
            image_index,
            y,
            x,
        };
        let value_count = region.image_count() * region.rows.len * region.row_len();
        let (cube_count, cube_dim) =
            get_launch_size(client, value_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
        let fill_bits = plan.get_fill_bits(&plan.stages[0]);
        maximum_kernel::launch(
            client,
            cube_count,
            cube_dim,
            select_address_type(&source.0.tensor, &target.0.tensor),
            MaximumParamsLaunch {
                values: bind_buffer(&source.0.tensor.handle, 4),
                source: bind_part(source),
                target: bind_part(target),
                shape: bind_dense_shape(region),
                source_rows: bind_buffer(&tables.source_indices[0], 4),
                source_columns: bind_buffer(&tables.source_indices[1], 4),
                offsets: bind_buffer(&tables.offsets, 4),
                first_offset: offsets.start,
                end_offset: offsets.end,
                fill_low: fill_bits as u32,
                fill_high: (fill_bits >> 32) as u32,
                inversion_mask: if plan.stages[0].is_erosion { u32::MAX } else { 0 },
                merges: merges.into(),
                applies_border: table_pass.is_none(),
            },
            bind_buffer(&target.0.tensor.handle, 4),
        );
    }
}

/// An [`Operand`] in a kernel.
#[derive(CubeType, CubeLaunch)]
struct ImagePart {
    view: View,
    image_index: usize,
    y: usize,
    x: usize,
}

#[derive(CubeType, CubeLaunch)]
struct MaximumParams {
    values: Box<[Words]>,
    source: ImagePart,
    target: ImagePart,
    shape: DenseShape,
    source_rows: Box<[u32]>,
    source_columns: Box<[u32]>,
    offsets: Box<[u32]>,
    first_offset: usize,
    end_offset: usize,
    fill_low: u32,
    fill_high: u32,
    /// All ones for an erosion, and otherwise zero.
    inversion_mask: u32,
    /// Nonzero if the previous value of the output is a candidate too.
    merges: u32,
    /// Whether coordinates are indices into `source_rows` and `source_columns`.
    #[cube(comptime)]
    applies_border: bool,
}

/// The value with the highest key so far. Keys have the order that the `keys` module defines.
#[derive(CubeType)]
struct Maximum {
    words: Words,
    key_low: u32,
    key_high: u32,
}

#[cube]
impl Maximum {
    fn add_candidate(&mut self, words: Words, inversion_mask: u32) {
        let (low, high) = (words.extract(0usize), words.extract(1usize));
        let sign_mask = u32::reinterpret(i32::reinterpret(high) >> 31);
        let is_nan = (high & comptime!(!SIGN_BIT)) + u32::cast_from(low != 0) > 0x7ff0_0000u32;
        let key_low = low ^ sign_mask ^ inversion_mask;
        let key_high =
            select(is_nan, 0xffff_ffffu32, high ^ (sign_mask | SIGN_BIT) ^ inversion_mask);
        if key_high > self.key_high || (key_high == self.key_high && key_low > self.key_low) {
            self.words = words;
            self.key_low = key_low;
            self.key_high = key_high;
        }
    }
}

/// Each unit scans the offsets for one output, and stores the maximum, or the minimum for an erosion.
#[cube(launch, address_type = "dynamic")]
fn maximum_kernel(params: &MaximumParams, output: &mut [Words]) {
    if ABSOLUTE_POS >= params.shape.value_count {
        terminate!();
    }
    let (image_index, y, x) = params.shape.get_coordinates();
    let (source, target) = (&params.source, &params.target);
    let image_offset = source.view.get_image_offset(source.image_index + image_index);
    let output_index = target.view.get_image_offset(target.image_index + image_index)
        + (target.y + y) * target.view.row_stride
        + (target.x + x) * target.view.column_stride;
    let mut maximum = Maximum { words: Words::new(0u32), key_low: 0, key_high: 0 };
    if params.merges != 0 {
        maximum.add_candidate(output[output_index], params.inversion_mask);
    }
    for i in params.first_offset..params.end_offset {
        let mut row = (source.y + y) as u32 + params.offsets[2 * i];
        let mut column = (source.x + x) as u32 + params.offsets[2 * i + 1];
        if comptime!(params.applies_border) {
            row = params.source_rows[row as usize];
            column = params.source_columns[column as usize];
        }
        let mut words = Words::new(params.fill_low);
        words.insert(1usize, params.fill_high);
        if row != OUT_OF_BOUNDS && column != OUT_OF_BOUNDS {
            words = params.values[image_offset
                + row as usize * source.view.row_stride
                + column as usize * source.view.column_stride];
        }
        maximum.add_candidate(words, params.inversion_mask);
    }
    output[output_index] = maximum.words;
}

/// Subtracts `subtrahend` from `output`, which has the same dense layout.
#[cube(launch, address_type = "dynamic")]
fn subtract_kernel(subtrahend: &[f64], output: &mut [f64], value_count: usize) {
    if ABSOLUTE_POS < value_count {
        output[ABSOLUTE_POS] -= subtrahend[ABSOLUTE_POS];
    }
}
