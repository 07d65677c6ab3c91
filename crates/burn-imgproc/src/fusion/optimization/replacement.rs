//! Burn's ops as plans of this crate, with Burn's coordinates and edge rules.

use burn::tensor::DType;
use burn_ir::{
    GridSample2dOpIr, GridSamplePaddingModeIr, InterpolateModeIr, InterpolateOptionsIr,
    MaxPool2dOpIr,
};
use imgproc_plan::ops::morph::{Element, MorphOptions, MorphPlan, Operation};
use imgproc_plan::ops::resize::{
    Convention, Coordinates, Filter, ResizeOptions, ResizePlan, Target,
};
use imgproc_plan::ops::warp::{
    GridPadding, GridSampleOptions, WarpFilter, WarpPlan, validate_warp_size,
};

use crate::extension::{get_pixel_type, validate_float};
use crate::ops::resize::get_sample_kind;

/// Planning a dilated window visits each of its entries on every call, so larger ones stay with Burn.
const MAX_POOL_WINDOW_SIDE: usize = 127;

/// The options that compute Burn's `interpolate`. Its nearest modes ignore `align_corners`.
pub fn convert_interpolate_options(options: &InterpolateOptionsIr) -> ResizeOptions {
    let coordinates =
        if options.align_corners { Coordinates::AlignCorners } else { Coordinates::HalfPixel };
    let (filter, coordinates) = match options.mode {
        InterpolateModeIr::Nearest => (Filter::Nearest, Coordinates::Asymmetric),
        InterpolateModeIr::NearestExact => (Filter::Nearest, Coordinates::HalfPixel),
        InterpolateModeIr::Bilinear => (Filter::Bilinear, coordinates),
        InterpolateModeIr::Bicubic => (Filter::Bicubic, coordinates),
        InterpolateModeIr::Lanczos3 => (Filter::Lanczos3, coordinates),
    };
    ResizeOptions {
        filter,
        coordinates: Some(coordinates),
        antialias: Some(false),
        cubic_coefficient: Some(-0.75),
        exclude_outside: Some(filter == Filter::Lanczos3),
        ..Default::default()
    }
}

/// The options that compute `adaptive_avg_pool2d`.
pub fn get_adaptive_pool_options() -> ResizeOptions {
    ResizeOptions { filter: Filter::Area, like: Convention::Torch, ..Default::default() }
}

/// The plan of `options` from `source_size` to `output_size`, if a resize supports them and `dtype`.
pub fn plan_resize(
    options: ResizeOptions,
    [source_size, output_size]: [[usize; 2]; 2],
    dtype: DType,
) -> Option<ResizePlan> {
    let options = ResizeOptions { target: Target::Size(output_size), ..options };
    options.plan(source_size, get_sample_kind(dtype).ok()?).ok()
}

/// The dilation that computes a `max_pool2d` of stride 1. There is none if padding makes the output
/// larger than the input.
pub fn plan_max_pool(
    op: &MaxPool2dOpIr,
    [source_size, output_size]: [[usize; 2]; 2],
) -> Option<MorphPlan> {
    let size @ [_, width] = [0, 1].map(|axis| (op.kernel_size[axis] - 1) * op.dilation[axis] + 1);
    if (0..2).any(|axis| size[axis] > MAX_POOL_WINDOW_SIDE) {
        return None;
    }
    let is_tap = |index: usize| {
        (index / width).is_multiple_of(op.dilation[0])
            && (index % width).is_multiple_of(op.dilation[1])
    };
    let element = match op.dilation {
        [1, 1] => Element::rect(size),
        _ => Element::mask(size, (0..size[0] * width).map(is_tap)),
    };
    let options = MorphOptions::new(element.anchor(op.padding)).region([0; 2], output_size);
    options.plan(Operation::Dilate, source_size, get_pixel_type(op.x.dtype).ok()?).ok()
}

/// The plan that computes `grid_sample_2d` from images of `sizes[0]` to images of `sizes[1]`.
pub fn plan_grid_sample(op: &GridSample2dOpIr, sizes: [[usize; 2]; 2]) -> Option<WarpPlan> {
    let filter = match op.options.mode {
        InterpolateModeIr::Nearest => WarpFilter::Nearest,
        InterpolateModeIr::Bilinear => WarpFilter::Bilinear,
        InterpolateModeIr::Bicubic => WarpFilter::Bicubic,
        InterpolateModeIr::NearestExact | InterpolateModeIr::Lanczos3 => return None,
    };
    let padding = match op.options.padding_mode {
        GridSamplePaddingModeIr::Zeros => GridPadding::Zeros,
        GridSamplePaddingModeIr::Border => GridPadding::Border,
        GridSamplePaddingModeIr::Reflection => GridPadding::Reflection,
    };
    let is_supported =
        [&op.tensor, &op.grid].iter().all(|tensor| validate_float(tensor.dtype).is_ok())
            && sizes.iter().all(|&size| validate_warp_size("the size", size).is_ok())
            && op.tensor.shape[0] == op.grid.shape[0];
    let options = GridSampleOptions { filter, padding, align_corners: op.options.align_corners };
    is_supported.then(|| options.plan())
}
