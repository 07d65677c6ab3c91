//! Quads of intensities, and their integral images.

use imgproc_cpu::ops::integral::integral;
use imgproc_cpu::primitives::memory::allocate_zeroed;
use imgproc_cpu::primitives::storage::Storage;
use imgproc_cpu::{DataType, OwnedTensor, TensorView, dispatch_storage};
use imgproc_plan::ops::integral::{IntegralPlan, Sums};
use rayon::prelude::*;

use crate::math::intensity::{IntensityMapping, quantize_intensity};

pub fn prepare_images(
    images: TensorView,
    shape @ [_, height, width]: [usize; 3],
    mapping: IntensityMapping,
) -> (Vec<u32>, OwnedTensor) {
    let intensities =
        dispatch_storage!(images.dtype, |T| quantize_images::<T>(images, shape, mapping));
    let mut quads = allocate_zeroed(intensities.len());
    quads.par_chunks_mut(width).enumerate().for_each(|(row, quads)| {
        let next_row = if (row + 1) % height == 0 { row } else { row + 1 };
        let [upper, lower] = [row, next_row].map(|row| &intensities[row * width..][..width]);
        for (x, quad) in quads.iter_mut().enumerate() {
            let right = (x + 1).min(width - 1);
            *quad = u32::from_le_bytes([upper[x], upper[right], lower[x], lower[right]]);
        }
    });
    let intensities = OwnedTensor::from_row_major(intensities, shape);
    let plan = IntegralPlan { source: [height, width], padded: true, sums: Sums::WrappingU32 };
    (quads, integral(intensities.as_view(DataType::U8), &plan))
}

fn quantize_images<T: Storage>(
    images: TensorView,
    [image_count, height, width]: [usize; 3],
    mapping: IntensityMapping,
) -> Vec<u8> {
    let layout = images.get_layout().to_planar();
    let images = images.as_image::<T>(&layout);
    let mut intensities: Vec<u8> = allocate_zeroed(image_count * height * width);
    let rows = intensities.par_chunks_mut(width).enumerate();
    rows.for_each_init(
        || vec![0.0; width],
        |buffer, (row, intensities)| {
            let image = images.get_image(row / height);
            let values = image.read_row(row % height, 0..width, buffer);
            for (intensity, &value) in intensities.iter_mut().zip(values) {
                *intensity = quantize_intensity(value, &mapping) as u8;
            }
        },
    );
    intensities
}
