//! 2-D and 3-D `MaxPool`, as a dilation followed by subsampling with the strides.

use burn::tensor::DType;
use burn_imgproc::{
    Coordinates, Element, MAX_ELEMENT_SIDE, MAX_VOLUME_ELEMENT_SIDE, Morph, MorphOptions,
    Operation, Resize, Target,
};

use super::common::{Op, create_op};
use crate::array::{Array, DeviceTensor, Fold};
use crate::context::Context;
use crate::error::Result;
use crate::proto::NodeReader;

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Explicit,
    /// One output for each stride. If the total padding is odd, the extra pixel is at the end.
    SameUpper,
    /// The same, with the extra pixel at the start.
    SameLower,
}

/// The attributes for one spatial axis.
#[derive(Clone, Copy)]
struct PoolAxis {
    kernel_len: usize,
    dilation: usize,
    stride: usize,
    pads: [usize; 2],
}

/// The positions of the windows along one axis.
#[derive(Clone, Copy)]
struct WindowLayout {
    leading_pad: usize,
    output_len: usize,
}

impl PoolAxis {
    fn window_len(&self) -> usize {
        (self.kernel_len - 1) * self.dilation + 1
    }

    fn compute_layout(
        &self,
        len: usize,
        padding: Padding,
        ceil_mode: bool,
    ) -> Result<WindowLayout> {
        let window_len = self.window_len();
        if padding != Padding::Explicit {
            let output_len = len.div_ceil(self.stride);
            let total_pad = ((output_len - 1) * self.stride + window_len).saturating_sub(len);
            let leading_pad = (total_pad + usize::from(padding == Padding::SameLower)) / 2;
            return Ok(WindowLayout { leading_pad, output_len });
        }
        let padded_len = len + self.pads[0] + self.pads[1];
        let rounding = if ceil_mode { self.stride - 1 } else { 0 };
        let last_start = (padded_len + rounding).checked_sub(window_len).ok_or_else(|| {
            error!("the window has length {window_len}, but the padded axis has only {padded_len}")
        })?;
        let count = last_start / self.stride + 1;
        // `ceil_mode` drops a window that starts in the trailing padding.
        let drops_last = ceil_mode && (count - 1) * self.stride >= len + self.pads[0];
        Ok(WindowLayout { leading_pad: self.pads[0], output_len: count - usize::from(drops_last) })
    }
}

/// Reads `count` values of at least `minimum`, which is also their default.
fn read_lengths(node: &mut NodeReader, name: &str, count: usize, minimum: i64) -> Vec<usize> {
    let values = node.read_ints(name).unwrap_or(vec![minimum; count]);
    validate_lengths(node, name, &values, count, minimum)
}

/// The `count` values of the attribute `name`, or ones after an error.
fn validate_lengths(
    node: &mut NodeReader,
    name: &str,
    values: &[i64],
    count: usize,
    minimum: i64,
) -> Vec<usize> {
    let allowed = minimum..=MAX_ELEMENT_SIDE as i64;
    let is_valid = values.len() == count && values.iter().all(|value| allowed.contains(value));
    node.require(
        is_valid,
        &format!(
            "{name} is {values:?}; expected {count} values from {minimum} to {MAX_ELEMENT_SIDE}"
        ),
    );
    (0..count).map(|index| if is_valid { values[index] as usize } else { 1 }).collect()
}

pub fn build_max_pool(node: &mut NodeReader) -> Op {
    node.require_input_count(1..=1);
    let used_output_count = node.outputs().iter().filter(|name| !name.is_empty()).count();
    node.require(used_output_count == 1, "the `Indices` output is not supported");
    // This attribute affects only that output.
    node.read_int("storage_order");
    let kernel_shape = node.read_ints("kernel_shape").unwrap_or_default();
    let axis_count = kernel_shape.len().clamp(2, 3);
    let kernel_shape = validate_lengths(node, "kernel_shape", &kernel_shape, axis_count, 1);
    let dilations = read_lengths(node, "dilations", axis_count, 1);
    let strides = read_lengths(node, "strides", axis_count, 1);
    let pads = read_lengths(node, "pads", 2 * axis_count, 0);
    let get_axis = |index: usize| PoolAxis {
        kernel_len: kernel_shape[index],
        dilation: dilations[index],
        stride: strides[index],
        pads: [pads[index], pads[axis_count + index]],
    };
    let axes: Vec<_> = (0..axis_count).map(get_axis).collect();
    let window_size: Vec<_> = axes.iter().map(PoolAxis::window_len).collect();
    let max_side = if axis_count == 3 { MAX_VOLUME_ELEMENT_SIDE } else { MAX_ELEMENT_SIDE };
    node.require(
        window_size.iter().all(|&len| len <= max_side),
        &format!("the dilated window is {window_size:?}; the limit is {max_side} per side"),
    );
    let paddings = [
        ("NOTSET", Padding::Explicit),
        ("VALID", Padding::Explicit),
        ("SAME_UPPER", Padding::SameUpper),
        ("SAME_LOWER", Padding::SameLower),
    ];
    let padding = node.read_enum("auto_pad", &paddings);
    let ceil_mode = node.read_bool("ceil_mode", false);

    create_op(move |inputs, context| {
        let input = inputs.get_array(0)?;
        ensure!(
            input.rank() == 2 + axis_count && input.element_count() > 0,
            "the input has shape {:?}; expected a nonempty {}",
            input.shape,
            if axis_count == 3 { "[N, C, D, H, W]" } else { "[N, C, H, W]" }
        );
        let compute_layout =
            |(axis, &len): (&PoolAxis, _)| axis.compute_layout(len, padding, ceil_mode);
        let layouts: Result<Vec<_>> =
            axes.iter().zip(&input.shape[2..]).map(compute_layout).collect();
        run_max_pool(input, &axes, &layouts?, context)
    })
}

fn create_element(axes: &[PoolAxis], anchor: &[usize]) -> Element {
    let size: Vec<_> = axes.iter().map(PoolAxis::window_len).collect();
    let is_full = axes.iter().all(|axis| axis.dilation == 1);
    let is_tap = |mut index: usize| {
        axes.iter().rev().all(|axis| {
            let coordinate = index % axis.window_len();
            index /= axis.window_len();
            coordinate.is_multiple_of(axis.dilation)
        })
    };
    let entries = (0..size.iter().product()).map(is_tap);
    match (&size[..], anchor) {
        (&[depth, height, width], &[z, y, x]) => match is_full {
            true => Element::cuboid([depth, height, width]),
            false => Element::mask_3d([depth, height, width], entries),
        }
        .anchor_3d([z, y, x]),
        _ => match is_full {
            true => Element::rect([size[0], size[1]]),
            false => Element::mask([size[0], size[1]], entries),
        }
        .anchor([anchor[0], anchor[1]]),
    }
}

fn run_max_pool(
    input: &Array,
    axes: &[PoolAxis],
    layouts: &[WindowLayout],
    context: &Context,
) -> Result<Array> {
    let output_size: Vec<_> = layouts.iter().map(|layout| layout.output_len).collect();
    let get_dilated_len = |index: usize| (output_size[index] - 1) * axes[index].stride + 1;
    let mut anchor: Vec<_> = layouts.iter().map(|layout| layout.leading_pad).collect();
    let mut image = input.clone();
    // A dilation has no more outputs than inputs, and its anchor must be inside the element.
    let needs_padding = |index: usize| {
        get_dilated_len(index) > input.shape[2 + index] || anchor[index] >= axes[index].window_len()
    };
    if (0..axes.len()).any(needs_padding) {
        let mut ranges = input.get_full_ranges();
        for (index, axis) in axes.iter().enumerate() {
            let start = -(anchor[index] as i64);
            ranges[2 + index] =
                start..start + (get_dilated_len(index) + axis.window_len() - 1) as i64;
        }
        image = input.crop_or_pad(ranges, Fold::Max.get_identity(input.dtype), context)?;
        anchor.fill(0);
    }
    let options = MorphOptions::new(create_element(axes, &anchor));
    let get_ratio = |index: usize| axes[index].stride.min(get_dilated_len(index)) as f64;
    let (options, subsample) = match output_size[..] {
        [depth, height, width] => {
            let (output, size) = ([0, 1, 2].map(get_ratio), Some([depth, height, width]));
            (options, Resize::from(Target::Spacing { source: [1.0; 3], output, size }))
        }
        _ => (
            options.region([0; 2], [0, 1].map(get_dilated_len)),
            Resize::to([output_size[0], output_size[1]]).ratio([0, 1].map(get_ratio)),
        ),
    };
    let (dilate, subsample) = (
        Morph::new(Operation::Dilate, options),
        subsample.nearest().coordinates(Coordinates::Asymmetric),
    );
    let (tensor, dtype) = match image.to_device_tensor(context)? {
        // The kernels support neither i8, nor u8 that is stored as i32.
        DeviceTensor::Int(tensor) if input.dtype.size() == 1 && tensor.dtype() != DType::U8 => {
            Array::check_result_allocation(&[&image], (&image.shape, DType::F32), context)?;
            (DeviceTensor::Int(tensor).cast(DType::F32), DType::F32)
        }
        tensor => (tensor, input.dtype),
    };
    let pooled = map_tensor!(tensor, |tensor| match dilate.try_forward(tensor)? {
        dilated if dilated.dims().ends_with(&output_size) => dilated,
        dilated => subsample.try_forward(dilated)?,
    });
    let shape = [&input.shape[..2], &output_size].concat();
    Array::from_device_tensor(shape, dtype, pooled).cast(input.dtype, context)
}
