//! Quads of intensities, and their integral images.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;
use imgproc_kernels::TensorHandle;
use imgproc_kernels::device::KernelClient;
use imgproc_kernels::device::launch::{
    allocate_tensor, bind_buffer, get_launch_size, select_address_type,
};
use imgproc_kernels::device::types::{U8, U32};
use imgproc_kernels::ops::integral::integral;
use imgproc_kernels::primitives::image::get_layout;
use imgproc_kernels::primitives::load::load_value;
use imgproc_kernels::primitives::store::insert_packed;
use imgproc_kernels::primitives::view::{View, bind_view};
use imgproc_plan::ops::integral::{IntegralPlan, Sums};

use super::common::{bind_words, fits_webgpu_minimum};
use crate::math::intensity::{IntensityMapping, IntensityMappingLaunch, quantize_intensity};

const UNITS_PER_CUBE: usize = 256;

const _: () = assert!(fits_webgpu_minimum(UNITS_PER_CUBE, 0));

/// Returns the quads and the integrals.
pub fn prepare_images(
    client: &KernelClient,
    images: TensorHandle,
    shape @ [image_count, height, width]: [usize; 3],
    mapping: IntensityMapping,
) -> (TensorHandle, TensorHandle) {
    let quads = allocate_tensor(client, shape, U32);
    let storage_type = client.limits.get_storage_type(images.dtype);
    let pixel_count = image_count * height * width;
    let (cube_count, cube_dim) =
        get_launch_size(client, pixel_count.div_ceil(UNITS_PER_CUBE), UNITS_PER_CUBE);
    quads_kernel::launch(
        client,
        cube_count,
        cube_dim,
        select_address_type(&images, &quads),
        QuadsParamsLaunch {
            images: bind_buffer(&images.handle, storage_type.size()),
            view: bind_view(&get_layout(&images).to_planar()),
            mapping: IntensityMappingLaunch { black: mapping.black, scale: mapping.scale },
            width,
            height,
            pixel_count,
            max_x: width - 1,
            max_y: height - 1,
        },
        bind_words(&quads),
        storage_type != images.dtype,
        storage_type,
    );
    // The intensity of a pixel is the first byte of its quad.
    let intensities = match images.dtype == U8 {
        true => images,
        false => {
            TensorHandle::new(quads.handle.clone(), shape, [4 * height * width, 4 * width, 4], U8)
        }
    };
    let plan = IntegralPlan { source: [height, width], padded: true, sums: Sums::WrappingU32 };
    let integrals = integral(client, intensities, &plan);
    let pitch = integrals.strides()[integrals.shape().len() - 2];
    let (shape, strides) = ([image_count, height + 1, width + 1], [(height + 1) * pitch, pitch, 1]);
    (quads, TensorHandle::new(integrals.handle, shape, strides, U32))
}

#[derive(CubeType, CubeLaunch)]
struct QuadsParams<I: Numeric> {
    images: Box<[I]>,
    view: View,
    mapping: IntensityMapping,
    width: FastDivmod<usize>,
    height: FastDivmod<usize>,
    pixel_count: usize,
    max_x: usize,
    max_y: usize,
}

/// Each unit quantizes 2 × 2 pixels, with a replicated border, and packs them into one quad.
#[cube(launch, address_type = "dynamic")]
fn quads_kernel<I: Numeric>(
    params: &QuadsParams<I>,
    quads: &mut [u32],
    #[comptime] is_packed: bool,
    #[define(I)] _storage_type: ElemType,
) {
    if ABSOLUTE_POS < params.pixel_count {
        let (row, x) = params.width.div_mod(ABSOLUTE_POS);
        let (image, y) = params.height.div_mod(row);
        let mut quad = 0u32;
        #[unroll]
        for pixel in 0..4usize {
            let offset = min(y + pixel / 2, params.max_y) * params.view.row_stride
                + min(x + pixel % 2, params.max_x) * params.view.column_stride;
            let index = params.view.get_image_offset(image) + offset;
            let value = load_value::<I, f32>(&params.images, index, is_packed);
            quad = insert_packed(quad, quantize_intensity(value, &params.mapping), pixel, 8usize);
        }
        quads[ABSOLUTE_POS] = quad;
    }
}
