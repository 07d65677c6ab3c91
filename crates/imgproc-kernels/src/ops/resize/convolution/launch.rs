//! The tables and the launches of the convolution kernel.

use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::Layout;
use imgproc_plan::ops::resize::{Convolution, ResizePlan};

use super::kernel::{
    BLOCK_LEN, ConvolutionBlueprint, ConvolutionParamsLaunch, ConvolutionTablesLaunch, GROUP_LEN,
    UNITS_PER_CUBE, convolution_kernel,
};
use crate::device::launch::{allocate_tensor, bind_buffer, get_launch_size, select_address_type};
use crate::device::types::F32;
use crate::device::{KernelClient, TableUploader, get_tables};
use crate::primitives::image::Image;
use crate::primitives::view::bind_view;

/// Blurs `input`, whose size must be the source size of `plan`, which must be a blur or its gradient.
///
/// The vertical pass writes a transposed f32 image, so that the horizontal pass reads and computes in
/// the same way.
pub fn convolve(
    client: &KernelClient,
    input: &Image,
    plan: &ResizePlan,
    output_elem: ElemType,
) -> TensorHandle {
    let passes = get_tables(client, *plan, |uploader| {
        let convolutions = plan.build_convolutions().expect("`plan` is a blur");
        convolutions.map(|convolution| Pass::new(uploader, &convolution, plan.is_gradient()))
    });
    let [vertical, horizontal] = &*passes;
    let size @ [height, width] = plan.source_size();
    let output = input.empty_like(client, size, output_elem, 1);
    let to_planar =
        |image: &Image| Image { tensor: image.tensor.clone(), layout: image.layout.to_planar() };
    let (source, destination) = (to_planar(input), to_planar(&output));
    if horizontal.radius == 0 {
        vertical.launch(client, &source, &destination, false);
    } else {
        let transposed = Image {
            tensor: allocate_tensor(client, [source.layout.image_count(), width, height], F32),
            layout: source.layout.to_dense([width, height], height),
        };
        vertical.launch(client, &source, &transpose_view(&transposed), true);
        horizontal.launch(client, &transposed, &transpose_view(&destination), true);
    }
    output.tensor
}

/// The buffer of `image` with a layout whose rows and columns are swapped.
fn transpose_view(Image { tensor, layout }: &Image) -> Image {
    Image {
        tensor: tensor.clone(),
        layout: Layout { rows: layout.columns, columns: layout.rows, ..layout.clone() },
    }
}

/// The convolution along one axis, with its tables on the device.
struct Pass {
    first_weight: f32,
    weights: Handle,
    scales: Handle,
    scale_count: usize,
    radius: usize,
    scales_input: bool,
}

impl Pass {
    fn new(uploader: &mut TableUploader, convolution: &Convolution, scales_input: bool) -> Self {
        let mut weights = convolution.weights[1..].to_vec();
        weights.resize(weights.len().max(1).next_multiple_of(BLOCK_LEN), 0.0);
        Self {
            first_weight: convolution.weights[0],
            weights: uploader.upload(&weights),
            scales: uploader.upload(&convolution.scales),
            scale_count: convolution.scales.len(),
            radius: convolution.radius(),
            scales_input,
        }
    }

    /// Convolves the columns of `input` into `output`. Both layouts are planar and have the same size.
    fn launch(
        &self,
        client: &KernelClient,
        input: &Image,
        output: &Image,
        is_output_transposed: bool,
    ) {
        let (image_count, height, width) =
            (input.layout.image_count(), input.layout.rows.len, input.layout.columns.len);
        let (group_count, tile_count) =
            (height.div_ceil(GROUP_LEN), width.div_ceil(UNITS_PER_CUBE));
        let (cube_count, cube_dim) =
            get_launch_size(client, image_count * group_count * tile_count, UNITS_PER_CUBE);
        // SAFETY: loads are clamped to the image, and stores are clamped or guarded. `weights` has whole blocks,
        // and `scales` was built for this height.
        unsafe {
            convolution_kernel::launch_unchecked(
                client,
                cube_count,
                cube_dim,
                select_address_type(&input.tensor, &output.tensor),
                bind_buffer(&input.tensor.handle, input.tensor.dtype.size()),
                bind_buffer(&output.tensor.handle, output.tensor.dtype.size()),
                ConvolutionTablesLaunch {
                    first_weight: self.first_weight,
                    weights: bind_buffer(&self.weights, 4),
                    scales: bind_buffer(&self.scales, 4),
                    radius: self.radius,
                    omitted_scale_count: height - self.scale_count,
                },
                ConvolutionParamsLaunch {
                    input: bind_view(&input.layout),
                    output: bind_view(&output.layout),
                    group_count,
                    tile_count,
                    image_count,
                    height,
                    width,
                },
                ConvolutionBlueprint { is_output_transposed, scales_input: self.scales_input },
                [input.tensor.dtype, output.tensor.dtype],
            );
        }
    }
}
