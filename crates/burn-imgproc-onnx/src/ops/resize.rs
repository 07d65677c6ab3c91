//! `Resize` and `Upsample`, on any axes. Three axes are one volume, and otherwise each pass resizes two.

use burn::tensor::DType;
use burn_imgproc::{Coordinates, NearestMode, Resize, ResizeOptions, Target};

use super::common::{Inputs, Op, create_op};
use super::resize_geometry::{AxisGeometry, Geometry, ResizeNode};
use crate::array::{
    Array, Binary, Chain, DeviceTensor, Number, Unary, count_elements, get_integer_range,
    move_axes_last, permute_if_needed,
};
use crate::context::Context;
use crate::error::Result;
use crate::proto::NodeReader;

/// An axis of at most this length after a resized axis is assumed to hold a pixel's channels.
const MAX_CHANNEL_COUNT: usize = 4;

pub fn build_resize(node: &mut NodeReader) -> Op {
    let node = ResizeNode::new(node);
    create_op(move |inputs, context| run_resize(&node, inputs, context))
}

fn run_resize(node: &ResizeNode, inputs: &Inputs, context: &Context) -> Result<Array> {
    let input = inputs.get_array(0)?;
    let Geometry { axes, aspect_ratio_target } =
        node.compute_geometry(&input.shape, |index| inputs.read_numbers(index, context))?;
    let shape: Vec<_> = axes.iter().map(|axis| axis.output_len).collect();
    if count_elements(&shape)? == 0 {
        return Array::full(shape, input.dtype, Number::ZERO, context);
    }
    ensure!(
        input.element_count() > 0,
        "cannot resize the empty shape {:?} to {shape:?}",
        input.shape
    );
    if let Some((pair, target)) = aspect_ratio_target {
        return run_pass(node, input, &pair, &axes, Some(target), context);
    }
    let resized_axes: Vec<_> = (0..input.rank())
        .filter(|&axis| axes[axis] != AxisGeometry::identity(input.shape[axis]))
        .collect();
    // The legacy nearest mode rounds up on an axis that shrinks, and down on one that grows.
    let shrinks = |axis: usize| axes[axis].ratio > 1.0;
    let is_mixed = resized_axes.iter().any(|&axis| shrinks(axis) != shrinks(resized_axes[0]));
    let crops = matches!(node.options.coordinates, Some(Coordinates::CropAndResize { .. }));
    if let Ok(volume_axes) = resized_axes[..].try_into()
        && !(crops || (node.is_legacy && is_mixed))
    {
        return run_volume_pass(node, input, volume_axes, &axes, context);
    }
    let axes_per_pass = if node.is_legacy && is_mixed { 1 } else { 2 };
    // Several passes over integers run in f32, so that the result is rounded once.
    let uses_f32 = is_intensity(input.dtype) && resized_axes.len() > axes_per_pass;
    let mut result = input.cast(if uses_f32 { DType::F32 } else { input.dtype }, context)?;
    for pass_axes in resized_axes.rchunks(axes_per_pass) {
        result = run_pass(node, &result, pass_axes, &axes, None, context)?;
    }
    if uses_f32 { quantize(&result, input.dtype, context) } else { Ok(result) }
}

/// Resizes `pass_axes`, which are one or two axes.
fn run_pass(
    node: &ResizeNode,
    input: &Array,
    pass_axes: &[usize],
    axes: &[AxisGeometry],
    target: Option<Target>,
    context: &Context,
) -> Result<Array> {
    let pair = match *pass_axes {
        [y, x] => [y, x],
        _ if input.rank() == 1 => {
            let row = input.reshape(vec![1, input.element_count()], context)?;
            let row_axes = [AxisGeometry::identity(1), axes[0]];
            let resized = run_pass(node, &row, &[1], &row_axes, None, context)?;
            return resized.reshape(vec![axes[0].output_len], context);
        }
        // A single axis is paired with the other spatial axis, and not with the channels.
        [x] if x + 1 == input.rank() || (x > 0 && input.shape[x + 1] <= MAX_CHANNEL_COUNT) => {
            [x - 1, x]
        }
        _ => [pass_axes[0], pass_axes[0] + 1],
    };
    let geometry = pair.map(|axis| match pass_axes.contains(&axis) {
        true => axes[axis],
        false => AxisGeometry::identity(input.shape[axis]),
    });
    let (size, mut options) = (geometry.map(|axis| axis.output_len), node.options);
    options.target = target.unwrap_or(Target::Size(size));
    let ratio = geometry.map(|axis| axis.ratio);
    let size_ratio = [0, 1].map(|index| input.shape[pair[index]] as f64 / size[index] as f64);
    options.ratio = (target.is_none() && ratio != size_ratio).then_some(ratio);
    if let Some(Coordinates::CropAndResize { start, end, .. }) = &mut options.coordinates {
        [*start, *end] = [0, 1].map(|bound| geometry.map(|axis| axis.roi[bound]));
    }
    let resize = create_resize(node, options, &ratio);
    let chain =
        input.get_chain().and_then(|chain| chain.append_resize(pair, &resize, size, input.dtype));
    defer_resize(input, pair, size, resize, chain, context)
}

/// Resizes `pass_axes` as the depth, the height and the width of volumes.
fn run_volume_pass(
    node: &ResizeNode,
    input: &Array,
    pass_axes: [usize; 3],
    axes: &[AxisGeometry],
    context: &Context,
) -> Result<Array> {
    let (size, ratio) =
        (pass_axes.map(|axis| axes[axis].output_len), pass_axes.map(|axis| axes[axis].ratio));
    let size_ratio = pass_axes.map(|axis| input.shape[axis] as f64 / axes[axis].output_len as f64);
    let target = match ratio == size_ratio {
        true => Target::VolumeSize(size),
        false => Target::Spacing { source: [1.0; 3], output: ratio, size: Some(size) },
    };
    let resize = create_resize(node, ResizeOptions { target, ..node.options }, &ratio);
    defer_resize(input, pass_axes, size, resize, None, context)
}

fn create_resize(node: &ResizeNode, mut options: ResizeOptions, ratio: &[f64]) -> Resize {
    if node.is_legacy {
        let shrinks = ratio.iter().any(|&ratio| ratio > 1.0);
        options.nearest_mode = Some(if shrinks { NearestMode::Ceil } else { NearestMode::Floor });
    }
    options.into()
}

/// The result of `resize` on `axes`, whose lengths become `size`.
fn defer_resize<const N: usize>(
    input: &Array,
    axes: [usize; N],
    size: [usize; N],
    resize: Resize,
    chain: Option<Chain>,
    context: &Context,
) -> Result<Array> {
    let mut shape = input.shape.clone();
    axes.into_iter().zip(size).for_each(|(axis, len)| shape[axis] = len);
    input.defer(chain, (shape.clone(), input.dtype), context, move |input, context| {
        let [permutation, inverse] = move_axes_last(&axes.map(|axis| input.to_device_axis(axis)));
        let (tensor, dtype) = match input.to_device_tensor(context)? {
            // The kernels do not interpolate an intensity that is stored as i32.
            DeviceTensor::Int(tensor)
                if is_intensity(input.dtype) && tensor.dtype() != input.dtype =>
            {
                (DeviceTensor::Int(tensor).cast(DType::F32), DType::F32)
            }
            tensor => (tensor, input.dtype),
        };
        // `Resize` checks that the device can allocate its result.
        let output = map_tensor!(tensor, |tensor| permute_if_needed(
            resize.try_forward(permute_if_needed(tensor, permutation))?,
            inverse
        ));
        let output = Array::from_device_tensor(shape.clone(), dtype, output);
        if dtype == input.dtype { Ok(output) } else { quantize(&output, input.dtype, context) }
    })
}

/// Whether `dtype` is an integer type that can be interpolated.
fn is_intensity(dtype: DType) -> bool {
    matches!(dtype, DType::U8 | DType::U16 | DType::I16)
}

/// Rounds as the kernels do: halves up, and clamped to the range of `dtype`.
fn quantize(floats: &Array, dtype: DType, context: &Context) -> Result<Array> {
    (floats.clamp(get_integer_range(dtype).map(|bound| bound as f64), context)?.apply_scalar(
        Binary::Add,
        0.5,
        context,
    )?)
    .apply_unary(Unary::Floor, context)?
    .cast(dtype, context)
}
