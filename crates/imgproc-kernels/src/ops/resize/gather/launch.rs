//! The tables and the launch of the gather kernel.

use cubecl::prelude::ElemType;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::preprocess::{Format, FrameLayout, Normalization};
use imgproc_plan::ops::resize::{Rounding, Step};

use super::blueprint::{GatherBlueprint, GatherParamsLaunch, LoadMode};
use super::columns::{bind_load_params, compute_fraction_bits, pad_windows};
use super::kernel::gather_kernel;
use crate::device::launch::{bind_buffer, get_launch_size, select_address_type};
use crate::device::types::U8;
use crate::device::{DeviceLimits, KernelClient, TableUploader};
use crate::ops::resize::column_windows::encode_column_windows;
use crate::ops::resize::problem::{InputFormat, MAX_PIXEL_CHANNELS, OutputSpec, ResizeProblem};
use crate::ops::resize::row_groups::{GROUP_LEN, encode_row_groups};
use crate::ops::resize::tables::TableHandles;
use crate::primitives::frames::{bind_normalizations, encode_chroma_layout};
use crate::primitives::image::Image;
use crate::primitives::view::bind_view;

/// 64 were no faster, and 256 were 15% slower.
const UNITS_PER_CUBE: usize = 128;

/// The gather kernel with its tables on the device.
pub struct Gather {
    /// The row table has a record `[row groups, column windows, offset, pitch]` for each frame, in
    /// which the first two are table indices. Each frame's chroma layout follows, then the groups.
    tables: TableHandles,
    frame_count: usize,
    rounding: Rounding,
    rounded_elem: ElemType,
    load_mode: LoadMode,
    fraction_bits: u32,
    frame_format: Format,
}

/// The tensor that the kernel writes.
pub struct GatherOutput<'a> {
    pub tensor: &'a TensorHandle,
    pub size: [usize; 2],
    /// The strides of images, rows, columns and channels.
    pub strides: [usize; 4],
    /// One for each channel that a unit computes.
    pub normalizations: &'a [Normalization],
}

impl Gather {
    /// Uploads the tables for a tensor of images.
    pub fn new(uploader: &mut TableUploader, problem: &ResizeProblem, load_mode: LoadMode) -> Self {
        let (steps, frame) = (std::slice::from_ref(problem.step), (0, &FrameLayout::default()));
        let gather = Self::upload(uploader, steps, [frame].into_iter(), problem.input, load_mode);
        Self { rounded_elem: problem.rounded_elem(), ..gather }
    }

    /// Uploads the tables for `frames`, each with its index in `steps`. All steps have the same
    /// output size.
    pub fn for_frames<'a>(
        uploader: &mut TableUploader,
        limits: &DeviceLimits,
        steps: &[Step],
        frames: impl ExactSizeIterator<Item = (usize, &'a FrameLayout)>,
        input: InputFormat,
    ) -> Self {
        Self::upload(uploader, steps, frames, input, LoadMode::select(steps, input, limits))
    }

    /// Images beyond the last of `frames` use the record of that frame.
    fn upload<'a>(
        uploader: &mut TableUploader,
        steps: &[Step],
        frames: impl ExactSizeIterator<Item = (usize, &'a FrameLayout)>,
        input: InputFormat,
        load_mode: LoadMode,
    ) -> Self {
        let fraction_bits = steps.iter().map(|step| compute_fraction_bits(&step.columns)).min();
        let (fraction_bits, frame_count) = (fraction_bits.expect("there is a frame"), frames.len());
        let has_row_pairs = load_mode.needs_row_pairs();
        let (mut rows, mut columns) = (vec![[0; 4]; 2 * frame_count], Vec::new());
        let mut table_starts = Vec::new();
        for step in steps {
            table_starts.push([rows.len(), columns.len()]);
            encode_row_groups(&step.rows, has_row_pairs, &mut rows);
            let windows = pad_windows(&step.columns, load_mode, fraction_bits);
            columns.extend(encode_column_windows(&windows));
        }
        for (frame_index, (step_index, layout)) in frames.enumerate() {
            let [row_start, column_start] = table_starts[step_index];
            rows[frame_index] = [row_start, column_start, layout.offset, layout.pitch]
                .map(|field| u32::try_from(field).expect("frames total under 4 GiB"));
            rows[frame_count + frame_index] = encode_chroma_layout(layout);
        }
        Self {
            tables: TableHandles::upload(uploader, &rows, &columns, &steps[0].columns),
            frame_count,
            rounding: steps[0].rounding,
            rounded_elem: U8,
            load_mode,
            fraction_bits,
            frame_format: input.frame_format.unwrap_or(Format::Rgb),
        }
    }

    /// Resizes `input`, whose size must be the source size of the tables.
    pub fn resize(&self, client: &KernelClient, input: &Image, spec: OutputSpec) -> Image {
        let storage_type = client.limits.get_storage_type(spec.elem);
        let output = input.empty_like(client, spec.size, storage_type, 1);
        let channel_count = input.layout.channels.len;
        let identity: [_; MAX_PIXEL_CHANNELS] = std::array::from_fn(|output_channel| {
            Normalization { output_channel, gain: 1.0, bias: 0.0, fill: spec.fill }
        });
        let loads_pixels = matches!(self.load_mode, LoadMode::Pixels { .. });
        let gather_output = GatherOutput {
            tensor: &output.tensor,
            size: spec.size,
            strides: [spec.size[0] * output.pitch(), output.pitch(), channel_count, 1],
            normalizations: &identity[..if loads_pixels { channel_count } else { 1 }],
        };
        self.launch(client, input, gather_output);
        output
    }

    /// The tables must be for the size of `input`, or for frames within its buffer.
    pub fn launch(&self, client: &KernelClient, input: &Image, output: GatherOutput) {
        let [height, width] = output.size;
        let [image_stride, row_stride, column_stride, channel_stride] = output.strides;
        let (image_count, group_count) = (input.layout.image_count(), height.div_ceil(GROUP_LEN));
        let units_per_pixel = input.layout.channels.len / output.normalizations.len();
        let unit_count = image_count * group_count * width * units_per_pixel;
        let (cube_count, cube_dim) =
            get_launch_size(client, unit_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);

        let elem = input.tensor.dtype;
        let item_type = self.load_mode.get_item_type(elem, &client.limits);
        // SAFETY: windows are within the source, as both callers check, and the indices of words
        // beyond a window are clamped to the buffer. Writes are to existing rows of existing images.
        unsafe {
            gather_kernel::launch_unchecked(
                client,
                cube_count,
                cube_dim,
                select_address_type(&input.tensor, output.tensor),
                bind_buffer(&input.tensor.handle, item_type.size()),
                bind_buffer(&output.tensor.handle, output.tensor.dtype.size()),
                self.tables.bind(),
                bind_view(&input.layout),
                GatherParamsLaunch {
                    units_per_row: width * units_per_pixel,
                    units_per_pixel,
                    group_count,
                    image_count,
                    last_frame_index: self.frame_count - 1,
                    output_height: height,
                    output_image_stride: image_stride,
                    output_row_stride: row_stride,
                    output_column_stride: column_stride,
                },
                bind_load_params(input, self.frame_format, self.fraction_bits, None),
                bind_normalizations(output.normalizations, channel_stride),
                GatherBlueprint {
                    channel_count: output.normalizations.len(),
                    load_mode: self.load_mode,
                    is_always_finite: !elem.is_float(),
                    has_u64: client.limits.has_u64,
                    rounding: self.rounding,
                    rounded_elem: self.rounded_elem,
                    is_gray: false,
                    has_border: false,
                },
                [item_type, output.tensor.dtype],
            );
        }
    }
}
