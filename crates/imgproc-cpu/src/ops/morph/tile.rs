//! One erosion or dilation of one tile. A tile is stored flat, so each step is an elementwise
//! maximum of shifted slices.

use std::mem::MaybeUninit;
use std::ops::Range;

use imgproc_plan::ops::morph::{MorphPlan, Pass, TableStep};

use super::keys::{KeyFormat, PixelBits};
use crate::primitives::image::{Image, SingleImage};
use crate::primitives::memory::ensure_len;

/// The image that is subtracted from the result of a pass, or from which that result is subtracted
/// if `is_minuend`. Its pixel at `origin` corresponds to the first output pixel.
#[derive(Clone, Copy)]
pub struct DifferenceOperand<'a, T> {
    pub image: &'a Image<'a, T>,
    pub origin: [usize; 2],
    pub is_minuend: bool,
}

/// What all tiles of a pass have in common.
pub struct TileParams<'a, T> {
    pub plan: &'a MorphPlan,
    pub pass: &'a Pass,
    pub steps: Vec<TableStep>,
    pub key_format: KeyFormat<T>,
    /// The key of a coordinate for which the border has no source index.
    pub fill_key: T,
    pub operand: Option<DifferenceOperand<'a, T>>,
}

/// Writes `output_rows`, the tile at `tile_origin` of output image `image_index`.
///
/// 1. Reads the tile and its halo into a table of keys.
/// 2. Runs the table steps, two extensions or four lookups at a time.
/// 3. Converts the maxima to pixels, and computes the difference with the operand.
///
/// It is compiled once for each instruction set, with all callees inlined.
#[macerator::with_simd]
#[allow(clippy::extra_unused_type_parameters, reason = "it selects the instruction set")]
pub fn run_tile<S: macerator::Simd, T: PixelBits>(
    params: &TileParams<'_, T>,
    input: &Image<'_, T>,
    image_index: usize,
    tile_origin: [usize; 2],
    output_rows: Vec<&mut [MaybeUninit<T>]>,
    scratch: &mut Vec<u64>,
) {
    let (pass, image) = (params.pass, &input.get_image(image_index));
    let channel_count = input.layout.channels.len;
    let operand = params.operand.map(|operand| (operand.image.get_image(image_index), operand));
    let (stage, [tile_y, tile_x]) = (&pass.stages[0], tile_origin);
    let [[up, down], [left, right]] = pass.halo();
    let (height, width) = (output_rows.len(), output_rows[0].len() / channel_count);
    let pitch = (left + width + right) * channel_count;
    let mut table_len = (up + height + down) * pitch;
    let word_count = (table_len * size_of::<T>()).div_ceil(size_of::<u64>());
    let mut buffers =
        ensure_len(scratch, 3 * word_count).chunks_mut(word_count).map(bytemuck::cast_slice_mut);
    let [mut table, mut next_table, mut maxima]: [&mut [T]; 3] =
        [(); 3].map(|()| buffers.next().expect("`scratch` holds three buffers"));

    let first_y = (pass.origin[0] + tile_y) as isize - up as isize;
    let first_x = (pass.origin[1] + tile_x) as isize - left as isize;
    for (y, row) in (first_y..).zip(table[..table_len].chunks_exact_mut(pitch)) {
        read_keys(params, image, y, first_x..first_x + (left + width + right) as isize, row);
    }

    let maxima_len = (height - 1) * pitch + width * channel_count;
    let get_offset = |&(TableStep::Extend([y, x]) | TableStep::Lookup([y, x])): &TableStep| {
        y * pitch + x * channel_count
    };
    let mut has_maxima = false;
    for steps in
        params.steps.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b))
    {
        match steps {
            [TableStep::Extend(_), ..] => {
                for pair in steps.chunks(2) {
                    let (first, second) = (get_offset(&pair[0]), pair.get(1).map_or(0, get_offset));
                    table_len -= first + second;
                    let offsets = [0, first, second, first + second];
                    compute_maxima(&mut next_table[..table_len], table, offsets, false);
                    std::mem::swap(&mut table, &mut next_table);
                }
            }
            _ if stage.footprint.is_rect() => std::mem::swap(&mut table, &mut maxima),
            _ => {
                for lookups in steps.chunks(4) {
                    let offsets = [0, 1, 2, 3].map(|i| get_offset(&lookups[i % lookups.len()]));
                    let accumulates = std::mem::replace(&mut has_maxima, true);
                    compute_maxima(&mut maxima[..maxima_len], table, offsets, accumulates);
                }
            }
        }
    }

    let key_format = params.key_format;
    for (y, (row, keys)) in (tile_y..).zip(output_rows.into_iter().zip(maxima.chunks(pitch))) {
        let outputs = row.iter_mut().zip(keys);
        let Some((image, DifferenceOperand { origin, is_minuend, .. })) = &operand else {
            outputs.for_each(|(output, key)| _ = output.write(key.to_pixel(key_format)));
            continue;
        };
        let row_buffer = &mut next_table[..width * channel_count];
        let operand_row = image.read_pixels(origin[0] + y, origin[1] + tile_x, row_buffer);
        let is_minuend = *is_minuend;
        let differences = outputs.zip(operand_row).map(move |((output, key), &other)| {
            let pixel = key.to_pixel(key_format);
            (output, if is_minuend { [other, pixel] } else { [pixel, other] })
        });
        T::write_differences(params.plan.pixel, differences);
    }
}

/// Sets `output[i]` to the maximum of `table[i + offset]` over `offsets`, and of its own value if
/// `accumulates`.
#[inline(always)]
fn compute_maxima<T: PixelBits>(
    output: &mut [T],
    table: &[T],
    offsets: [usize; 4],
    accumulates: bool,
) {
    let [a, b, c, d] = offsets.map(|offset| &table[offset..][..output.len()]);
    for (i, output) in output.iter_mut().enumerate() {
        let maximum = a[i].max(b[i]).max(c[i].max(d[i]));
        *output = if accumulates { maximum.max(*output) } else { maximum };
    }
}

/// Reads the keys at `columns` of row `y`. Both may be out of bounds.
#[inline(always)]
fn read_keys<T: PixelBits>(
    params: &TileParams<T>,
    image: &SingleImage<T>,
    y: isize,
    columns: Range<isize>,
    keys: &mut [T],
) {
    let &TileParams { plan, pass, key_format, fill_key, .. } = params;
    let channel_count = image.layout.channels.len;
    let [height, width] = pass.input_size;
    let Some(y) = plan.border().get_source_index(y, height) else { return keys.fill(fill_key) };

    let in_bounds = columns.start.max(0)..columns.end.min(width as isize);
    let indices = in_bounds.start as usize * channel_count..in_bounds.end as usize * channel_count;
    let mut copied = columns.end..columns.end;
    if let Some(pixels) = image.get_dense_row(y, indices) {
        let keys = keys[(in_bounds.start - columns.start) as usize * channel_count..].iter_mut();
        keys.zip(pixels).for_each(|(key, pixel)| *key = pixel.to_key(key_format));
        copied = in_bounds;
    }
    for x in (columns.start..copied.start).chain(copied.end..columns.end) {
        let keys = &mut keys[(x - columns.start) as usize * channel_count..][..channel_count];
        let Some(x) = plan.border().get_source_index(x, width) else {
            keys.fill(fill_key);
            continue;
        };
        keys.iter_mut()
            .enumerate()
            .for_each(|(channel, key)| *key = image.get_value(y, x, channel).to_key(key_format));
    }
}
