//! The kernels that combine prototypes into masks, and paste masks into frames.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::detect::{
    MaskTaps, MaskWindow, PasteAxis, PasteAxisLaunch, PastePlan, get_mask_taps, interpolate_taps,
    locate_mask, to_score_key,
};

use crate::device::KernelClient;
use crate::device::launch::{
    allocate_tensor, bind_buffer, get_buffer_len, get_launch_size, select_address_type_for_lens,
};
use crate::device::types::{F32, Record, VECTOR_BYTES};
use crate::primitives::store::insert_packed;

const UNITS_PER_CUBE: usize = 256;

/// The number of vectors that a cube stores. Most are zeros, and this many amortize the loads of
/// the box. On an H100, 100 masks at 1080p take 70 µs, against 77 with 2048 and 81 with 4096.
const VECTORS_PER_BAND: usize = 1024;

/// The tensors of a [`PastePlan`].
pub struct PasteInputs {
    /// Float masks `[N, K, h, w]`, or prototypes `[N, P, h, w]`, with any strides.
    pub masks: TensorHandle,
    /// The float coefficients `[N, K, P]` of prototypes, with any strides.
    pub coefficients: Option<TensorHandle>,
    /// Contiguous f32 boxes `[N, K, 4]`.
    pub boxes: Option<TensorHandle>,
    /// A contiguous mapping table.
    pub table: Option<TensorHandle>,
}

/// The output of `plan`, which is not empty, with rows that are padded to whole vectors. `elem` is
/// f32, or with a threshold the integer type that stores a boolean.
pub fn paste_masks(
    client: &KernelClient,
    inputs: &PasteInputs,
    plan: &PastePlan,
    elem: ElemType,
) -> TensorHandle {
    let combined = (inputs.coefficients.as_ref())
        .map(|coefficients| combine_prototypes(client, inputs, coefficients, plan));
    let masks = combined.as_ref().unwrap_or(&inputs.masks);
    let shape @ [image_count, masks_per_image, height, width] = plan.output_shape();
    let lane_count = VECTOR_BYTES / elem.size();
    let (mask_count, vectors_per_row) = (image_count * masks_per_image, width.div_ceil(lane_count));
    let pitch = vectors_per_row * lane_count;
    let strides = [masks_per_image * height * pitch, height * pitch, pitch, 1];
    let handle = client.empty(mask_count * height * pitch * elem.size());
    let output = TensorHandle::new(handle, shape, strides, elem);

    let band_height = (VECTORS_PER_BAND / vectors_per_row).max(1);
    let bands_per_mask = height.div_ceil(band_height);
    let (cube_count, cube_dim) =
        get_launch_size(client, mask_count * bands_per_mask, UNITS_PER_CUBE);
    paste_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([get_buffer_len(masks), mask_count * height * pitch / 4]),
        bind_buffer(&masks.handle, masks.dtype.size()),
        bind_mask_layout(inputs, masks, plan, bands_per_mask, vectors_per_row),
        PasteParamsLaunch {
            height,
            band_height,
            vectors_per_row,
            threshold_key: plan.threshold.map_or(0, to_score_key),
            pixels_per_word: lane_count / 4,
            is_boolean: plan.threshold.is_some(),
        },
        bind_buffer(&output.handle, 4),
        masks.dtype,
    );
    output
}

/// The f32 masks at the resolution of the prototypes. They are only defined near their boxes.
fn combine_prototypes(
    client: &KernelClient,
    inputs: &PasteInputs,
    coefficients: &TensorHandle,
    plan: &PastePlan,
) -> TensorHandle {
    let (prototypes, [height, width]) = (&inputs.masks, plan.mask_size);
    let shape = [plan.image_count, plan.masks_per_image, height, width];
    let masks = allocate_tensor(client, shape, F32);
    let cube_count = shape.iter().product::<usize>().div_ceil(UNITS_PER_CUBE);
    let (cube_count, cube_dim) = get_launch_size(client, cube_count, UNITS_PER_CUBE);
    combine_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type_for_lens([prototypes, coefficients, &masks].map(get_buffer_len)),
        bind_buffer(&prototypes.handle, prototypes.dtype.size()),
        bind_buffer(&coefficients.handle, coefficients.dtype.size()),
        bind_mask_layout(inputs, prototypes, plan, height * width, width),
        CoefficientLayoutLaunch {
            image_stride: coefficients.strides()[0],
            mask_stride: coefficients.strides()[1],
            prototype_stride: coefficients.strides()[2],
            prototype_count: coefficients.shape()[2],
        },
        bind_buffer(&masks.handle, 4),
        [prototypes.dtype, coefficients.dtype],
    );
    masks
}

fn bind_mask_layout(
    inputs: &PasteInputs,
    masks: &TensorHandle,
    plan: &PastePlan,
    items_per_mask: usize,
    items_per_row: usize,
) -> MaskLayoutLaunch {
    let bind_optional =
        |tensor: &Option<TensorHandle>| bind_buffer(&tensor.as_ref().unwrap_or(masks).handle, 4);
    let axes = plan.get_axes(inputs.table.is_some(), inputs.boxes.is_some());
    let [vertical, horizontal] = axes.map(|axis| PasteAxisLaunch {
        index: axis.index,
        mask_len: axis.mask_len,
        input_len: axis.input_len,
        frame_len: axis.frame_len,
        has_table: axis.has_table,
        has_boxes: axis.has_boxes,
        covers_box: axis.covers_box,
    });
    MaskLayoutLaunch {
        table: bind_optional(&inputs.table),
        boxes: bind_optional(&inputs.boxes),
        vertical,
        horizontal,
        items_per_mask,
        items_per_row,
        masks_per_image: plan.masks_per_image,
        mask_count: plan.image_count * plan.masks_per_image,
        image_stride: masks.strides()[0],
        channel_stride: masks.strides()[1],
        row_stride: masks.strides()[2],
        column_stride: masks.strides()[3],
    }
}

/// The geometry of the masks, the division of each into work items, and the strides of the input.
#[derive(CubeType, CubeLaunch)]
struct MaskLayout {
    table: Box<[f32]>,
    boxes: Box<[f32]>,
    vertical: PasteAxis,
    horizontal: PasteAxis,
    items_per_mask: FastDivmod<usize>,
    items_per_row: FastDivmod<usize>,
    masks_per_image: FastDivmod<usize>,
    mask_count: usize,
    image_stride: usize,
    channel_stride: usize,
    row_stride: usize,
    column_stride: usize,
}

#[derive(CubeType, CubeLaunch)]
struct CoefficientLayout {
    image_stride: usize,
    mask_stride: usize,
    prototype_stride: usize,
    prototype_count: usize,
}

#[derive(CubeType, CubeLaunch)]
struct PasteParams {
    height: usize,
    band_height: usize,
    vectors_per_row: usize,
    threshold_key: u32,
    #[cube(comptime)]
    pixels_per_word: usize,
    #[cube(comptime)]
    is_boolean: bool,
}

/// Whether a frame pixel of `window` may read mask pixel `index`. The margin of one pixel allows
/// for different rounding in the two kernels.
#[cube]
fn is_sampled(index: usize, window: &MaskWindow, axis: &PasteAxis) -> bool {
    let first = get_mask_taps(window, window.first, axis).before;
    let last = get_mask_taps(window, max(window.end, 1) - 1, axis).after;
    window.first < window.end && index + 1 >= first && index <= last + 1
}

/// Each unit computes one pixel of one mask as a weighted sum of the prototypes, if it is sampled.
#[cube(launch, address_type = "dynamic")]
fn combine_kernel<P: Numeric, C: Numeric>(
    prototypes: &[P],
    coefficients: &[C],
    layout: &MaskLayout,
    coefficient_layout: &CoefficientLayout,
    masks: &mut [f32],
    #[define(P, C)] _types: [ElemType; 2],
) {
    let (mask, pixel) = layout.items_per_mask.div_mod(ABSOLUTE_POS);
    if mask >= layout.mask_count {
        terminate!();
    }
    let (image, mask_in_image) = layout.masks_per_image.div_mod(mask);
    let (y, x) = layout.items_per_row.div_mod(pixel);
    let rows = locate_mask(&layout.table, image, &layout.boxes, mask, &layout.vertical);
    if !is_sampled(y, &rows, &layout.vertical) {
        terminate!();
    }
    let columns = locate_mask(&layout.table, image, &layout.boxes, mask, &layout.horizontal);
    if is_sampled(x, &columns, &layout.horizontal) {
        let start = image * layout.image_stride + y * layout.row_stride + x * layout.column_stride;
        let coefficient_start = image * coefficient_layout.image_stride
            + mask_in_image * coefficient_layout.mask_stride;
        let mut sum = 0.0f32;
        for i in 0..coefficient_layout.prototype_count {
            let coefficient =
                coefficients[coefficient_start + i * coefficient_layout.prototype_stride];
            sum += f32::cast_from(coefficient)
                * f32::cast_from(prototypes[start + i * layout.channel_stride]);
        }
        masks[ABSOLUTE_POS] = sum;
    }
}

/// Bilinear resampling of each mask to its window of a frame. A cube has a band of rows of one frame.
///
/// 1. Its units store zeros to the vectors outside the window.
/// 2. They divide the vectors that overlap the window among them, so few are idle for a small box.
#[cube(launch, address_type = "dynamic")]
fn paste_kernel<M: Numeric>(
    masks: &[M],
    layout: &MaskLayout,
    params: &PasteParams,
    output: &mut [Record],
    #[define(M)] _type: ElemType,
) {
    let (mask, band) = layout.items_per_mask.div_mod(CUBE_POS);
    if mask >= layout.mask_count {
        terminate!();
    }
    let (image, mask_in_image) = layout.masks_per_image.div_mod(mask);
    let rows = locate_mask(&layout.table, image, &layout.boxes, mask, &layout.vertical);
    let columns = locate_mask(&layout.table, image, &layout.boxes, mask, &layout.horizontal);
    let vector_len = comptime!(4 * params.pixels_per_word);
    let top = band * params.band_height;
    let bottom = min(top + params.band_height, params.height);
    let (first_row, first_column) = (max(top, rows.first), columns.first / vector_len);
    let row_count = max(min(bottom, rows.end), first_row) - first_row;
    let end_column = columns.end.div_ceil(vector_len);
    let column_count = select(columns.first < columns.end, end_column - first_column, 0usize);
    let frame_start = mask * params.height * params.vectors_per_row;
    let (unit, unit_count) = (UNIT_POS as usize, CUBE_DIM as usize);

    for index in range_stepped(unit, (bottom - top) * params.vectors_per_row, unit_count) {
        let (row, column) = layout.items_per_row.div_mod(index);
        // A difference wraps for a vector before the window.
        if top + row - first_row >= row_count || column - first_column >= column_count {
            output[frame_start + top * params.vectors_per_row + index] = Record::new(0u32);
        }
    }

    let mask_start = image * layout.image_stride + mask_in_image * layout.channel_stride;
    for index in range_stepped(unit, row_count * column_count, unit_count) {
        let (y, column) = (first_row + index / column_count, first_column + index % column_count);
        let vertical = get_mask_taps(&rows, y, &layout.vertical);
        let mut vector = Record::new(0u32);
        // Unrolling this loop takes so many registers that step 1 has too few stores in flight.
        for word_index in 0..4usize {
            let left = (4 * column + word_index) * comptime!(params.pixels_per_word);
            let word =
                sample_word::<M>(masks, mask_start, layout, params, &vertical, &columns, left);
            #[unroll]
            for lane in 0..4usize {
                vector.insert(lane, select(word_index == lane, word, vector.extract(lane)));
            }
        }
        output[frame_start + y * params.vectors_per_row + column] = vector;
    }
}

/// The word of the output whose first pixel is at column `left`, for the mask at `mask_start`.
#[cube]
fn sample_word<M: Numeric>(
    masks: &[M],
    mask_start: usize,
    layout: &MaskLayout,
    params: &PasteParams,
    vertical: &MaskTaps,
    columns: &MaskWindow,
    left: usize,
) -> u32 {
    let upper = mask_start + vertical.before * layout.row_stride;
    let lower = mask_start + vertical.after * layout.row_stride;
    let mut word = 0u32;
    #[unroll]
    for i in 0..comptime!(params.pixels_per_word) {
        let horizontal = get_mask_taps(columns, left + i, &layout.horizontal);
        let before = horizontal.before * layout.column_stride;
        let after = horizontal.after * layout.column_stride;
        let upper_value = interpolate_taps(
            f32::cast_from(masks[upper + before]),
            f32::cast_from(masks[upper + after]),
            &horizontal,
        );
        let lower_value = interpolate_taps(
            f32::cast_from(masks[lower + before]),
            f32::cast_from(masks[lower + after]),
            &horizontal,
        );
        let value = interpolate_taps(upper_value, lower_value, vertical);
        let bits = if comptime!(params.is_boolean) {
            u32::cast_from(to_score_key(value) > params.threshold_key)
        } else {
            value.to_bits()
        };
        let is_inside = left + i >= columns.first && left + i < columns.end;
        word = insert_packed(word, select(is_inside, bits, 0u32), i, 8usize);
    }
    word
}
