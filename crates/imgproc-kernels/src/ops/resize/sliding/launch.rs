//! The tables and the launch of the sliding-window kernel.

use cubecl::std::tensor::TensorHandle;
use imgproc_plan::Taps;
use imgproc_plan::ops::resize::{Rounding, Step};

use super::blueprint::{LaneLayout, SlidingBlueprint, SlidingParamsLaunch, UNITS_PER_CUBE};
use super::epilogue::{ResizeEpilogue, bind_epilogue};
use super::kernel::sliding_window_kernel;
use super::sample_run::LANE_COUNT;
use super::strips::{BATCH_LEN, StripTable, encode_strips};
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type};
use crate::device::types::F32;
use crate::device::{DeviceLimits, KernelClient, TableUploader};
use crate::ops::resize::problem::{OutputSpec, ResizeProblem};
use crate::ops::resize::tables::{TableHandles, get_padded_weight};
use crate::primitives::image::Image;
use crate::primitives::load::VectorFormat;
use crate::primitives::view::bind_view;

/// The sliding-window kernel with its tables on the device.
pub struct SlidingWindow {
    tables: TableHandles,
    strip_count: usize,
    output_depth: usize,
    records_per_strip: usize,
    batches_per_strip: usize,
    blueprint: SlidingBlueprint,
}

impl SlidingWindow {
    /// Uploads the tables. `lane_layout` must have been selected for `problem`. With `depth`, the
    /// input must be planar, and no window of `depth` may be empty or have a zero weight.
    pub fn new(
        uploader: &mut TableUploader,
        limits: &DeviceLimits,
        problem: &ResizeProblem,
        lane_layout: LaneLayout,
        depth: Option<&Taps>,
    ) -> Self {
        let ResizeProblem { step: Step { rows, columns, rounding }, input, output_elem, .. } =
            *problem;
        let LaneLayout { lane_count, lanes_per_load, vertical_tap_count, run, is_copy } =
            lane_layout;
        let StripTable { mut records, records_per_strip, batches_per_strip } =
            encode_strips(rows, vertical_tap_count, output_elem.size());
        let strip_count = records.len() / records_per_strip;
        let depth_tap_count = depth.map_or(0, |depth| depth.max_window_len().next_power_of_two());
        for window in depth.iter().flat_map(|depth| depth.windows()) {
            records.extend((0..depth_tap_count).map(|tap| {
                let slice = (window.first + tap).min(window.span().end - 1);
                [
                    slice as u32,
                    get_padded_weight(Some(&window), tap, depth_tap_count).to_bits(),
                    0,
                    0,
                ]
            }));
        }
        let blueprint = SlidingBlueprint {
            depth_tap_count,
            lane_count,
            batch_len: if rows.source_len() == 1 { 1 } else { BATCH_LEN },
            vertical_tap_count,
            run,
            is_copy,
            pixel_stride: input.pixel_stride().filter(|_| columns.fits_padded_window(run.len)),
            has_strided_lanes: run.is_shared && input.channel_count > 1,
            load_format: VectorFormat::new(limits, input.elem, lanes_per_load),
            is_always_finite: !input.elem.is_float(),
            has_out_of_bounds: rows.has_out_of_bounds() || columns.has_out_of_bounds(),
            is_output_packed: limits.get_storage_type(output_elem) != output_elem
                && lane_count == LANE_COUNT,
            records_per_unit: records_per_strip.div_ceil(UNITS_PER_CUBE).next_power_of_two(),
            rounding: if is_copy { Rounding::Never } else { *rounding },
            rounded_elem: problem.rounded_elem(),
        };
        Self {
            tables: TableHandles::upload(uploader, &records, &run.encode_table(columns), columns),
            strip_count,
            output_depth: depth.map_or(1, Taps::output_len),
            records_per_strip,
            batches_per_strip,
            blueprint,
        }
    }

    /// Resizes `input`, whose size must be the source size of the tables. The addend of `epilogue`
    /// must have dense rows, and the shape, dtype and channel layout of the output.
    pub fn resize(
        &self,
        client: &KernelClient,
        input: &Image,
        spec: OutputSpec,
        epilogue: Option<&ResizeEpilogue>,
    ) -> Image {
        self.launch(client, input, 0, spec, epilogue)
    }

    /// Resizes the volumes `input`, whose size must be the source size of the tables.
    pub fn resize_volumes(
        &self,
        client: &KernelClient,
        input: TensorHandle,
        spec: OutputSpec,
    ) -> Image {
        // The image of each output slice is the first slice of its volume.
        let (mut shape, mut strides) = (input.shape().to_vec(), input.strides().to_vec());
        let depth_axis = shape.len() - 3;
        shape[depth_axis] = self.output_depth;
        let slice_stride = std::mem::take(&mut strides[depth_axis]);
        let first_slices = Image::new(TensorHandle::new(input.handle, shape, strides, input.dtype));
        self.launch(client, &first_slices, slice_stride, spec, None)
    }

    fn launch(
        &self,
        client: &KernelClient,
        input: &Image,
        slice_stride: usize,
        spec: OutputSpec,
        epilogue: Option<&ResizeEpilogue>,
    ) -> Image {
        let SlidingBlueprint {
            lane_count,
            is_copy,
            is_output_packed,
            has_strided_lanes,
            load_format,
            ..
        } = self.blueprint;
        let (image_count, channel_count) = (input.layout.image_count(), input.layout.channels.len);
        let output_item = client.limits.get_storage_type(spec.elem);
        let output_elem = if is_output_packed { spec.elem } else { output_item };
        let row_alignment = if has_strided_lanes { lane_count * channel_count } else { lane_count };
        let output = input.empty_like(client, spec.size, output_elem, row_alignment);
        let vectors_per_row = output.pitch() / lane_count;
        let cubes_per_strip = (image_count * vectors_per_row).div_ceil(UNITS_PER_CUBE);
        let (cube_count, cube_dim) =
            get_launch_size(client, cubes_per_strip * self.strip_count, UNITS_PER_CUBE);

        let register_type =
            if is_copy { client.limits.get_storage_type(input.tensor.dtype) } else { F32 };
        let store_vector_size = if is_output_packed || has_strided_lanes { 1 } else { lane_count };
        let table_vector_size =
            if channel_count == 1 || has_strided_lanes { lane_count } else { 1 };
        let epilogue = bind_epilogue(epilogue, input, self.blueprint);
        // SAFETY: the slices and the rows of each strip are within the source, whose size the caller has checked,
        // and runs either fit in a row or are clamped. A unit writes only its own strip of an
        // existing image, and reads the addend only there.
        unsafe {
            sliding_window_kernel::launch_unchecked(
                client,
                cube_count,
                cube_dim,
                select_address_type(&input.tensor, &output.tensor).max(epilogue.address_type),
                load_format.vector_size(),
                lane_count,
                store_vector_size,
                table_vector_size,
                epilogue.vector_size,
                load_format.bind(&input.tensor),
                bind_buffer(&output.tensor.handle, output_item.size()),
                self.tables.bind(),
                bind_view(&input.layout),
                SlidingParamsLaunch {
                    strip_count: self.strip_count,
                    records_per_strip: self.records_per_strip,
                    batches_per_strip: self.batches_per_strip,
                    vectors_per_row,
                    channel_count_divisor: channel_count,
                    channel_count,
                    image_count,
                    output_height: spec.size[0],
                    output_row_len: output.row_len(),
                    output_pitch: if has_strided_lanes { output.pitch() } else { vectors_per_row },
                    last_source_column: input.layout.columns.len - 1,
                    run_len: self.blueprint.run.len,
                    fill: spec.fill,
                    first_depth_record: self.strip_count * self.records_per_strip,
                    output_depth: self.output_depth,
                    slice_stride,
                },
                epilogue.params,
                self.blueprint,
                [load_format.item, register_type, output_item],
            );
        }
        output
    }
}
