//! Operations on interleaved samples, `[.., H, W, C]`.

use anyhow::{Result, bail};
use burn::tensor::{DType, TensorData};
use bytemuck::Pod;

use super::data::{create_data, reshape_data};

/// The sample value of white and of opaque alpha.
pub fn get_white_level(dtype: DType) -> f32 {
    match dtype {
        DType::U8 => 255.0,
        DType::U16 => 65535.0,
        _ => 1.0,
    }
}

/// Splits a shape into its leading axes and its last three.
fn split_shape(data: &TensorData) -> (&[usize], [usize; 3]) {
    let (leading, last) = data.shape().split_last_chunk().expect("samples have three axes");
    (leading, *last)
}

/// Converts `[.., H, W, C]` to `[.., C, H, W]`.
pub fn deinterleave_channels(data: TensorData) -> Result<TensorData> {
    let (leading, [height, width, channel_count]) = split_shape(&data);
    let shape = [leading, &[channel_count, height, width]].concat();
    transpose_matrices(data, [height * width, channel_count], &shape)
}

/// Converts `[.., C, H, W]` to `[.., H, W, C]`.
pub fn interleave_channels(data: TensorData) -> Result<TensorData> {
    let (leading, [channel_count, height, width]) = split_shape(&data);
    let shape = [leading, &[height, width, channel_count]].concat();
    transpose_matrices(data, [channel_count, height * width], &shape)
}

/// Transposes each consecutive matrix of `size` in `data`.
fn transpose_matrices(data: TensorData, size: [usize; 2], shape: &[usize]) -> Result<TensorData> {
    fn transpose<E: Pod>(input: &[u8], output: &mut [u8], [row_count, column_count]: [usize; 2]) {
        let inputs = bytemuck::cast_slice::<u8, E>(input).chunks(row_count * column_count);
        let outputs =
            bytemuck::cast_slice_mut::<u8, E>(output).chunks_mut(row_count * column_count);
        for (input, output) in inputs.zip(outputs) {
            // The inner loop runs along the long axis, as the other has only a few channels.
            if row_count > column_count {
                for (column, output_row) in output.chunks_mut(row_count).enumerate() {
                    let pairs = output_row.iter_mut().zip(input.chunks_exact(column_count));
                    pairs.for_each(|(element, input_row)| *element = input_row[column]);
                }
            } else {
                for (row, input_row) in input.chunks(column_count).enumerate() {
                    let pairs = output.chunks_exact_mut(row_count).zip(input_row);
                    pairs.for_each(|(output_row, &element)| output_row[row] = element);
                }
            }
        }
    }
    if size.contains(&1) {
        return Ok(reshape_data(data, shape));
    }
    create_data(shape, data.dtype(), |output| {
        match data.dtype().size() {
            1 => transpose::<u8>(data.as_bytes(), output, size),
            2 => transpose::<u16>(data.as_bytes(), output, size),
            4 => transpose::<u32>(data.as_bytes(), output, size),
            _ => transpose::<u64>(data.as_bytes(), output, size),
        }
        Ok(())
    })
}

/// Whether the EXIF `orientation` swaps the height and the width.
pub fn is_transposed(orientation: u32) -> bool {
    (5..=8).contains(&orientation)
}

/// Rotates and flips each image as the EXIF `orientation` specifies. Invalid values are ignored.
pub fn apply_orientation(data: TensorData, orientation: u32) -> Result<TensorData> {
    /// Inlined, so that a constant `pixel_size` makes the copy of a pixel a few instructions.
    #[inline(always)]
    fn copy_pixels(
        input: &[u8],
        output: &mut [u8],
        [height, width]: [usize; 2],
        orientation: u32,
        pixel_size: usize,
    ) {
        let output_width = if is_transposed(orientation) { height } else { width };
        for (y, output_row) in output.chunks_mut(output_width * pixel_size).enumerate() {
            for (x, pixel) in output_row.chunks_exact_mut(pixel_size).enumerate() {
                let (row, column) = if is_transposed(orientation) { (x, y) } else { (y, x) };
                let row = if matches!(orientation, 3 | 4 | 6 | 7) { height - 1 - row } else { row };
                let column =
                    if matches!(orientation, 2 | 3 | 7 | 8) { width - 1 - column } else { column };
                pixel.copy_from_slice(&input[(row * width + column) * pixel_size..][..pixel_size]);
            }
        }
    }
    if !(2..=8).contains(&orientation) {
        return Ok(data);
    }
    let (leading, [height, width, channel_count]) = split_shape(&data);
    let (size, pixel_size) = ([height, width], channel_count * data.dtype().size());
    let output_size = if is_transposed(orientation) { [width, height] } else { size };
    create_data(&[leading, &output_size, &[channel_count]].concat(), data.dtype(), |output| {
        let page_size = height * width * pixel_size;
        for (input, output) in data.as_bytes().chunks(page_size).zip(output.chunks_mut(page_size)) {
            match pixel_size {
                3 => copy_pixels(input, output, size, orientation, 3),
                _ => copy_pixels(input, output, size, orientation, pixel_size),
            }
        }
        Ok(())
    })
}

/// Maps each pixel of `I` channels to one of `O` channels. The data type is u8, u16 or f32 and does
/// not change. Integer results are rounded half up and saturated.
pub fn map_pixels<const I: usize, const O: usize>(
    data: &TensorData,
    function: impl Fn([f64; I]) -> [f64; O],
) -> Result<TensorData> {
    fn map<E: Pod + Into<f64>, const I: usize, const O: usize>(
        input: &[u8],
        output: &mut [u8],
        function: impl Fn([f64; I]) -> [f64; O],
        cast: impl Fn(f64) -> E,
    ) {
        let inputs = bytemuck::cast_slice::<u8, E>(input).as_chunks::<I>().0;
        let outputs = bytemuck::cast_slice_mut::<u8, E>(output).as_chunks_mut::<O>().0;
        for (output, input) in outputs.iter_mut().zip(inputs) {
            *output = function(input.map(Into::into)).map(&cast);
        }
    }
    let (leading, [height, width, channel_count]) = split_shape(data);
    assert_eq!(channel_count, I);
    create_data(&[leading, &[height, width, O]].concat(), data.dtype(), |output| {
        let input = data.as_bytes();
        match data.dtype() {
            DType::U8 => map(input, output, function, |value| (value + 0.5) as u8),
            DType::U16 => map(input, output, function, |value| (value + 0.5) as u16),
            DType::F32 => map(input, output, function, |value| value as f32),
            other => {
                bail!("color conversion requires u8, u16 or f32 samples, not {}", other.name())
            }
        }
        Ok(())
    })
}

/// Iterates over the samples of a row that has `bit_depth` (1, 2, 4 or 8) bits for each, with the
/// most significant bits first.
pub fn unpack_samples(row: &[u8], bit_depth: usize) -> impl Iterator<Item = u8> {
    row.iter().flat_map(move |&byte| {
        (0..8).step_by(bit_depth).map(move |offset| byte << offset >> (8 - bit_depth))
    })
}
