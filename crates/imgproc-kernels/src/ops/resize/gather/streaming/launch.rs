//! The tables and the launch of the streaming kernel.

use std::ops::Range;

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::Taps;
use imgproc_plan::ops::preprocess::{CHANNEL_COUNT, Format, FrameLayout, PreprocessPlan};
use imgproc_plan::ops::resize::{Rounding, Step};

use super::kernel::{RECORDS_PER_STRIP, StreamingParamsLaunch, streaming_kernel};
use super::schedule::encode_strip;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type};
use crate::device::types::U8;
use crate::device::{DeviceLimits, KernelClient, TableUploader};
use crate::ops::resize::column_windows::encode_column_windows;
use crate::ops::resize::gather::blueprint::{GatherBlueprint, LoadMode};
use crate::ops::resize::gather::columns::{bind_load_params, compute_fraction_bits, pad_windows};
use crate::ops::resize::problem::InputFormat;
use crate::primitives::frames::{bind_normalizations, encode_chroma_layout};
use crate::primitives::image::Image;
use crate::primitives::view::bind_view;

/// As for the gather kernel, which has the same loads.
const UNITS_PER_CUBE: usize = 128;

/// Strips branch at different rows, so each starts on a multiple of the usual plane size.
const STRIP_ALIGNMENT: usize = 32;

/// The tables omit the weights of a border, so they do not bound the sum. With this many fraction bits,
/// weights whose magnitudes total up to 4 do not overflow it.
const MAX_FRACTION_BITS_WITH_BORDER: u32 = 21;

/// The streaming kernel with its tables on the device. See [`RECORDS_PER_STRIP`] for their layout.
pub struct Streaming {
    rows: Handle,
    columns: Handle,
    strip_count: usize,
    units_per_strip: usize,
    rounding: Rounding,
    load_mode: LoadMode,
    fraction_bits: u32,
    frame_format: Format,
}

impl Streaming {
    /// Uploads the tables for the `steps` of `plan`, on frames with `layouts`. A unit computes
    /// `strip_len` rows.
    pub fn new(
        uploader: &mut TableUploader,
        limits: &DeviceLimits,
        (plan, steps): (&PreprocessPlan, &[Step]),
        (input, layouts): (InputFormat, &[FrameLayout]),
        strip_len: usize,
    ) -> Self {
        let load_mode = LoadMode::select(steps, input, limits);
        let max_fraction_bits = plan.border_color().map(|_| MAX_FRACTION_BITS_WITH_BORDER);
        let fraction_bits = steps.iter().map(|step| compute_fraction_bits(&step.columns));
        let fraction_bits = fraction_bits.chain(max_fraction_bits).min().expect("there is a frame");
        let count_strips = |&index: &usize| steps[index].rows.output_len().div_ceil(strip_len);
        let strip_count: usize = plan.step_indices().iter().map(count_strips).sum();

        let (mut rows, mut columns) = (vec![[0; 4]; RECORDS_PER_STRIP * strip_count], Vec::new());
        let mut encode_step = |step: &Step| {
            let [row_offsets, column_offsets] = plan.compute_output_offsets(step);
            let column_start = columns.len();
            columns.extend(encode_columns(
                &step.columns,
                &column_offsets,
                load_mode,
                fraction_bits,
            ));
            let encode_rows = |top: usize| {
                let outputs = top..row_offsets.len().min(top + strip_len);
                encode_strip_rows(&step.rows, outputs, &row_offsets, load_mode, &mut rows)
            };
            let strips: Vec<_> =
                (0..row_offsets.len()).step_by(strip_len).map(encode_rows).collect();
            (column_start, column_offsets.len(), strips)
        };
        let encoded_steps: Vec<_> = steps.iter().map(&mut encode_step).collect();

        let mut headers = rows.as_chunks_mut::<RECORDS_PER_STRIP>().0.iter_mut();
        let (image_alignment, mut image_start) = (plan.output_shape()[3], 0);
        for (index, image_len) in plan.iterate_image_lens().enumerate() {
            let (column_start, width, strips) = &encoded_steps[plan.step_indices()[index]];
            let layout = &layouts[index];
            let image = to_record([index, *column_start, *width, image_len]);
            let offsets =
                to_record([layout.offset, layout.pitch, image_start / image_alignment, 0]);
            for (&ranges, header) in strips.iter().zip(&mut headers) {
                *header = [ranges, image, offsets, encode_chroma_layout(layout)];
            }
            image_start += image_len;
        }
        let max_width = steps.iter().map(|step| step.columns.output_len()).fold(0, usize::max);
        Self {
            rows: uploader.upload(&rows),
            columns: uploader.upload(&columns),
            strip_count,
            units_per_strip: max_width.next_multiple_of(STRIP_ALIGNMENT),
            rounding: steps[0].rounding,
            load_mode,
            fraction_bits,
            frame_format: input.frame_format.unwrap_or(Format::Rgb),
        }
    }

    /// Writes `output`, which is contiguous and has the shape of `plan`. The tables must be for `plan`
    /// and for frames within the buffer of `input`.
    pub fn launch(
        &self,
        client: &KernelClient,
        input: &Image,
        plan: &PreprocessPlan,
        output: &TensorHandle,
    ) {
        let unit_count = self.strip_count * self.units_per_strip;
        let (cube_count, cube_dim) =
            get_launch_size(client, unit_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
        let (gray, border_color) = (plan.gray_coefficients(), plan.border_color());
        let blueprint = GatherBlueprint {
            channel_count: if gray.is_some() { 1 } else { CHANNEL_COUNT },
            load_mode: self.load_mode,
            is_always_finite: true,
            has_u64: client.limits.has_u64,
            rounding: self.rounding,
            rounded_elem: U8,
            is_gray: gray.is_some(),
            has_border: border_color.is_some(),
        };
        let mut border = SequenceArg::new();
        for intensity in border_color.into_iter().flatten() {
            border.push(f32::from(intensity) / blueprint.intensity_scale());
        }
        let item_type = self.load_mode.get_item_type(U8, &client.limits);
        // SAFETY: windows are within their frames, and the indices of words beyond a window are clamped
        // to the buffer. The plan's offsets put every channel of a stored pixel within its image.
        unsafe {
            streaming_kernel::launch_unchecked(
                client,
                cube_count,
                cube_dim,
                select_address_type(&input.tensor, output),
                bind_buffer(&input.tensor.handle, item_type.size()),
                bind_buffer(&output.handle, output.dtype.size()),
                bind_buffer(&self.rows, 4),
                bind_buffer(&self.columns, 4),
                bind_view(&input.layout),
                StreamingParamsLaunch {
                    units_per_strip: self.units_per_strip,
                    strip_count: self.strip_count,
                    image_alignment: plan.output_shape()[3],
                    border,
                    normalizations: bind_normalizations(
                        &plan.normalizations(),
                        plan.channel_stride(),
                    ),
                },
                bind_load_params(input, self.frame_format, self.fraction_bits, gray),
                blueprint,
                [item_type, output.dtype],
            );
        }
    }
}

fn to_record(fields: [usize; 4]) -> [u32; 4] {
    fields.map(|field| u32::try_from(field).expect("the plan limits frames and images to 32 bits"))
}

/// Appends the blocks and the output rows of one strip to `table`, and returns their ranges.
fn encode_strip_rows(
    taps: &Taps,
    outputs: Range<usize>,
    output_offsets: &[usize],
    load_mode: LoadMode,
    table: &mut Vec<[u32; 4]>,
) -> [u32; 4] {
    let first_block = table.len();
    encode_strip(taps, outputs.clone(), load_mode.needs_row_pairs(), table);
    let first_output = table.len();
    let is_padding = |y| usize::from(taps.window(y).weights.is_empty());
    table.extend(outputs.map(|y| to_record([output_offsets[y], is_padding(y), 0, 0])));
    to_record([first_block, first_output, first_output, table.len()])
}

fn encode_columns(
    taps: &Taps,
    output_offsets: &[usize],
    load_mode: LoadMode,
    fraction_bits: u32,
) -> Vec<[u32; 4]> {
    let mut table = encode_column_windows(&pad_windows(taps, load_mode, fraction_bits));
    for ((header, window), &offset) in table.iter_mut().zip(taps.windows()).zip(output_offsets) {
        let border_weight = 1.0 - window.weights.iter().sum::<f32>();
        (header[2], header[3]) = (offset as u32, border_weight.to_bits());
    }
    table
}
