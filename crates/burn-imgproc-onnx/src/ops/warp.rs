//! `GridSample`, `AffineGrid` and `RoiAlign`, in two dimensions.

use burn::tensor::{DType, Int, Tensor};
use burn_imgproc::{
    GridPadding, GridSample, GridSampleOptions, RoiAlign, RoiAlignOptions, RoiPooling, WarpFilter,
    create_affine_grid,
};

use super::common::{Op, create_op, to_lengths};
use crate::array::{Array, Number};
use crate::context::Context;
use crate::error::Result;
use crate::proto::NodeReader;

/// Rejects `input` unless it has `rank`, and is a float if `needs_float`.
fn validate_input(name: &str, input: &Array, rank: usize, needs_float: bool) -> Result<()> {
    let (shape, dtype) = (&input.shape, input.dtype);
    ensure!(input.rank() == rank, "{name} has the shape {shape:?}; expected rank {rank}");
    ensure!(!needs_float || dtype.is_float(), "{name} is {}; expected a float", dtype.name());
    Ok(())
}

/// The kernels interpolate in f32, so they do not take f64.
fn to_float_tensor<const D: usize>(input: &Array, context: &Context) -> Result<Tensor<D>> {
    let keeps_dtype = input.dtype.is_float() && input.dtype != DType::F64;
    input.cast(if keeps_dtype { input.dtype } else { DType::F32 }, context)?.to_tensor(context)
}

pub fn build_grid_sample(node: &mut NodeReader) -> Op {
    use {GridPadding::*, WarpFilter::*};
    node.require_input_count(2..=2);
    let [linear, cubic] =
        if node.opset < 20 { ["bilinear", "bicubic"] } else { ["linear", "cubic"] };
    let paddings = [("zeros", Zeros), ("border", Border), ("reflection", Reflection)];
    let sample = GridSample::from(GridSampleOptions {
        filter: node
            .read_enum("mode", &[(linear, Bilinear), ("nearest", Nearest), (cubic, Bicubic)]),
        padding: node.read_enum("padding_mode", &paddings),
        align_corners: node.read_bool("align_corners", false),
    });
    create_op(move |inputs, context| {
        let (images, grid) = (inputs.get_array(0)?, inputs.get_array(1)?);
        validate_input("X", images, 4, false)?;
        validate_input("grid", grid, 4, true)?;
        let (image_count, grid_shape) = (images.shape[0], &grid.shape);
        ensure!(
            grid_shape[0] == image_count && grid_shape[3] == 2,
            "grid has the shape {grid_shape:?}; expected [{image_count}, H, W, 2]"
        );
        let shape = vec![image_count, images.shape[1], grid_shape[1], grid_shape[2]];
        if shape.contains(&0) {
            return Array::full(shape, images.dtype, Number::ZERO, context);
        }
        let grid = to_float_tensor::<4>(grid, context)?;
        if sample.options.filter == Nearest && !images.dtype.is_float() && !images.dtype.is_bool() {
            let output = sample.try_forward(images.to_tensor::<4, Int>(context)?, grid)?;
            let mut output = Array::from_tensor(output);
            // The device may store the values in another integer type.
            output.dtype = images.dtype;
            return Ok(output);
        }
        // ONNX interpolates other types as floats, and casts the result.
        let output = sample.try_forward(to_float_tensor::<4>(images, context)?, grid)?;
        Array::from_tensor(output).cast(images.dtype, context)
    })
}

pub fn build_affine_grid(node: &mut NodeReader) -> Op {
    node.require_input_count(2..=2);
    let align_corners = node.read_bool("align_corners", false);
    create_op(move |inputs, context| {
        let (theta, size) = (inputs.get_array(0)?, to_lengths(&inputs.read_integers(1, context)?)?);
        let [count, _, height, width] = size[..] else {
            return Err(error!("size is {size:?}; expected [N, C, H, W]"));
        };
        validate_input("theta", theta, 3, true)?;
        let theta_shape = &theta.shape;
        ensure!(
            theta_shape[..] == [count, 2, 3],
            "theta has the shape {theta_shape:?}; expected [{count}, 2, 3]"
        );
        let shape = vec![count, height, width, 2];
        if shape.contains(&0) {
            return Array::full(shape, theta.dtype, Number::ZERO, context);
        }
        let grid =
            create_affine_grid(to_float_tensor(theta, context)?, [height, width], align_corners)?;
        Array::from_tensor(grid).cast(theta.dtype, context)
    })
}

/// Reads the attributes of a `RoiAlign` node.
pub fn read_roi_options(node: &mut NodeReader) -> RoiAlignOptions {
    let mut read_count = |name: &str, default: usize| {
        let count = node.read_int(name).map_or(Ok(default), usize::try_from);
        node.require(count.is_ok(), &format!("{name} is negative"));
        count.unwrap_or(default)
    };
    let size = [read_count("output_height", 1), read_count("output_width", 1)];
    let sampling_ratio = read_count("sampling_ratio", 0);
    let alignments = [("half_pixel", true), ("output_half_pixel", false)];
    let modes = [("avg", RoiPooling::Average), ("max", RoiPooling::MaxWeightedTap)];
    RoiAlignOptions {
        size,
        sampling_ratio,
        spatial_scale: node.read_float("spatial_scale").unwrap_or(1.0),
        aligned: node.opset >= 16 && node.read_enum("coordinate_transformation_mode", &alignments),
        pooling: node.read_enum("mode", &modes),
    }
}

pub fn build_roi_align(node: &mut NodeReader) -> Op {
    node.require_input_count(3..=3);
    let roi_align = RoiAlign::from(read_roi_options(node));
    create_op(move |inputs, context| {
        let (features, boxes, indices) =
            (inputs.get_array(0)?, inputs.get_array(1)?, inputs.get_array(2)?);
        validate_input("X", features, 4, true)?;
        validate_input("batch_indices", indices, 1, false)?;
        let (box_count, box_shape) = (indices.shape[0], &boxes.shape);
        ensure!(
            box_shape[..] == [box_count, 4],
            "rois has the shape {box_shape:?}; expected [{box_count}, 4]"
        );
        let [height, width] = roi_align.options.size;
        let shape = vec![box_count, features.shape[1], height, width];
        if shape.contains(&0) || features.element_count() == 0 {
            return Array::full(shape, features.dtype, Number::ZERO, context);
        }
        let indices = indices.cast(DType::F32, context)?.reshape(vec![box_count, 1], context)?;
        let rows = Array::concat(&[indices, boxes.cast(DType::F32, context)?], 1, context)?;
        let (input, rows) =
            (to_float_tensor(features, context)?, to_float_tensor::<2>(&rows, context)?);
        Array::from_tensor(roi_align.try_forward(input, rows)?).cast(features.dtype, context)
    })
}
